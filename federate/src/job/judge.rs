//! The figures of the held-out rows, and the thresholds that are chosen on them.

use jam_learn::guard::MOST_LOSS;
use jam_learn::metrics::{
    Curve, Measured, NO_POSITIVE, Ranking, Request, Summed, Tallying, adopt_rules, thresholds_at,
};
use jam_learn::stacking::{Verdict, Weights};
use jam_model::{Decisions, Model, Rule, Rules, Summary, Thresholds, Validation};

use super::JobError;
use super::agree::Agreement;
use super::sites::Sites;
use crate::JobSpec;
use crate::protocol::{Answer, Comparison, Question, Step};

/// A rule of money that carries over from `serving` brings its column with it.
pub fn with_inherited_amount(spec: &JobSpec, serving: Option<&Model>) -> Result<JobSpec, JobError> {
    let earlier = serving.and_then(|model| model.summary.thresholds.as_ref());
    let earlier = earlier.map(|decisions| decisions.common.rules.clone()).unwrap_or_default();
    let rules = spec.rules.applied_to(&earlier, spec.rows.side.amount.as_deref()).map_err(data)?;
    let mut spec = spec.clone();
    if rules.review == Rule::Cost || spec.rules.review_cost.is_some() {
        spec.rows.side.amount = rules.cost.map(|cost| cost.amount);
    }
    Ok(spec)
}

fn data(problem: &str) -> JobError {
    JobError::Data(problem.into())
}

/// Puts the rules in the summary, before any fitting. If no rows are held out, their thresholds are final.
pub fn agree_on_rules(
    spec: &JobSpec,
    serving: Option<&Model>,
    holds_out: bool,
    summary: &mut Summary,
) -> Result<(), JobError> {
    let is_alike = |old: &&Summary| old.scores_the_same_class(summary);
    let inherited = serving.map(|model| &model.summary).filter(is_alike).and_then(|old| old.thresholds.clone());
    if spec.rules.is_empty() && inherited.is_none() && (summary.classes.len() != 2 || summary.positive.is_none()) {
        return Ok(());
    } else if summary.positive_class().is_none() {
        return Err(data(NO_POSITIVE));
    }
    let (mut decisions, amount) = (inherited.unwrap_or(Decisions::new(Thresholds::default())), &spec.rows.side.amount);
    let rules = &mut decisions.common.rules;
    *rules = spec.rules.applied_to(rules, amount.as_deref()).map_err(data)?;
    rules.cost.take_if(|_| amount.is_none());
    if amount.is_some() && rules.cost.is_none() {
        summary.notices.push("--amount gives figures of money only with --review-cost".into());
    }
    if matches!(spec.rules.review, Some(Rule::DailyBudget(_))) && summary.split.latest.is_none() {
        return Err(data(
            "a budget for each day needs rows that are held out by time; give --time, or a share such as 2%",
        ));
    } else if holds_out {
        summary.thresholds = Some(decisions);
        return Ok(());
    }
    let asked = spec.rules.applied_to(&Rules::default(), amount.as_deref()).map_err(data)?;
    let unmet = |problem| data(&format!("the thresholds' rule cannot be applied, as {problem}; give --review-score"));
    Curve::default().choose(asked, summary).map_err(unmet)?;
    let notices = adopt_rules(summary, decisions);
    summary.notices.extend(notices);
    Ok(())
}

/// Fills in the figures over all sites, those of each site, and the thresholds. Returns the weight of the held-out rows,
/// in the unit of the shards.
pub fn judge(
    spec: &JobSpec,
    agreement: &mut Agreement,
    folds: u8,
    by_half: &[Weights; 2],
    sites: &mut Sites<'_>,
) -> Result<f64, JobError> {
    let Agreement { active, summary, cohort, weight_unit, .. } = agreement;
    let (positive, weight_unit) = (summary.positive_class(), *weight_unit);
    let verdict = Verdict {
        positive: positive.map(|class| class as u8),
        weight_unit,
        holds_whole_days: summary.split.latest.is_some(),
    };
    sites.tell(active, Step::Validate(by_half.clone(), verdict))?;

    let rules = summary.thresholds.as_ref().map(|decisions| decisions.common.rules.clone());
    let (cost, by_card) = (rules.as_ref().and_then(|rules| rules.cost.clone()), spec.rows.side.group.is_some());
    let mut request = Request { seed: spec.seed, cost, by_card, cohort: *cohort, ..Request::default() };
    let (noise, most_weight) = (sites.noise(), sites.basis().most_weight);
    let mut source = Summed::new(|asked: Tallying| sites.sum(active, asked.into()), weight_unit, noise)?;
    let (mut weight, mut doubt) = (0.0, None);
    if let Some(ranking) = Ranking::of(&mut source, positive.is_some(), &request)? {
        request.thresholds = rules.and_then(|rules| ranking.curve().choose(rules, summary).ok());
        let measured = ranking.measure(&mut source, &request)?;
        weight = measured.weight / weight_unit;
        doubt = noise_notice(&measured, noise.0 * most_weight * weight_unit);
        summary.validation = Some(Validation {
            rows: measured.rows.min(summary.rows),
            folds: folds.into(),
            log_loss: measured.log_loss.value,
            accuracy: measured.accuracy,
            average_precision: measured.figures.as_ref().map(|figures| figures.average_precision.value),
            roc_auc: measured.figures.as_ref().map(|figures| figures.roc_auc.value),
            figures: measured.figures,
        });
    }
    doubt.filter(|_| noise.is_some()).into_iter().for_each(|notice| sites.notices.add(notice));
    if let Some(decisions) = summary.thresholds.take() {
        adopt_rules(summary, decisions).into_iter().for_each(|notice| sites.notices.add(notice));
    }
    compare_sites(active, summary, sites).map(|()| weight)
}

/// Says so if the figures owe much to the `noise` in a total of weights.
fn noise_notice(measured: &Measured, noise: f64) -> Option<String> {
    let doubt = 2.0 * noise * f64::from(MOST_LOSS) / measured.weight;
    let has_few_positives = measured.figures.as_ref().is_some_and(|figures| figures.positives < 50.0 * noise);
    (has_few_positives || doubt > 0.05 * measured.log_loss.value).then(|| {
        format!(
            "with so few held-out rows, the noise of guarded sums makes the figures rough: log losses can be off by \
             {doubt:.4}. `jam evaluate` on a file is exact"
        )
    })
}

/// A site that has rules of its own is asked by itself, as they are no business of the others.
fn compare_sites(active: &[usize], summary: &mut Summary, sites: &mut Sites<'_>) -> Result<(), JobError> {
    let rules_of = |site: usize| Some(summary.thresholds.as_ref()?.sites.get(&sites.names[site])?.rules.clone());
    let mut groups: Vec<_> = active.iter().filter_map(|&site| Some((vec![site], Some(rules_of(site)?)))).collect();
    groups.push((active.iter().copied().filter(|&site| rules_of(site).is_none()).collect(), None));
    for (group, rules) in groups {
        for (site, comparison) in ask_comparisons(&group, rules.clone(), sites)? {
            let Some(Comparison { alone, together, gain, average_precision, cutoffs }) = comparison else { continue };
            let own = &mut summary.sites[site];
            (own.alone, own.together, own.gain, own.average_precision) =
                (alone, Some(together), gain, average_precision);
            let chosen = cutoffs.zip(rules.clone()).map(|(cutoffs, rules)| thresholds_at(cutoffs, rules, summary));
            if let Some((decisions, chosen)) = summary.thresholds.as_mut().zip(chosen) {
                decisions.sites.insert(sites.names[site].clone(), chosen);
            }
        }
    }
    Ok(())
}

pub fn ask_comparisons(
    group: &[usize],
    rules: Option<Rules>,
    sites: &mut Sites<'_>,
) -> Result<Vec<(usize, Option<Comparison>)>, JobError> {
    let expect = |answer| if let Answer::Comparison(comparison) = answer { Some(comparison) } else { None };
    sites.ask(group, Question::Step(Step::Compare(rules)), expect)
}
