//! Scores stored models on the sites' current rows.

use jam_learn::metrics::{Difference, Measured, Ranking, Request, Summed, Tallying};
use jam_model::{Cost, LastDay, Loss, Model, SiteState, Split, Thresholds};
use jam_table::{Period, SideNames, is_among, name_key};
use serde::{Deserialize, Serialize};

use super::dating::date_rows;
use super::judge::ask_comparisons;
use super::roll::Roll;
use super::sites::Sites;
use super::{Federation, JobError};
use crate::protocol::{Step, Stored};
use crate::{JobSpec, RowSpec};

/// What it leaves open is as in training.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EvaluationSpec {
    pub label: Option<String>,
    pub side: SideNames,
    pub period: Period,
    pub review_cost: Option<f64>,
    pub k: u32,
    pub seed: u64,
}

/// A model, with the job that trained it.
pub struct Trained {
    pub model: Model,
    pub spec: JobSpec,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evaluation {
    #[serde(flatten)]
    pub measured: Measured,
    /// The common ones, by which the figures' outcome goes.
    pub thresholds: Option<Thresholds>,
    pub against: Option<Measured>,
    pub difference: Option<Difference>,
    pub sites: Vec<SiteEvaluation>,
    pub notices: Vec<String>,
}

/// A site with under 30 rows gives no figures of its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SiteEvaluation {
    pub name: String,
    pub rows: u64,
    pub state: SiteState,
    pub loss: Option<Loss>,
    pub average_precision: Option<f64>,
    pub loss_against: Option<Loss>,
}

/// Every one of `sites` is sent both models, so each must have taken part in both.
pub fn evaluate(
    asked: &EvaluationSpec,
    main: &Trained,
    against: Option<&Trained>,
    sites: &[String],
    federation: &mut dyn Federation,
) -> Result<Evaluation, JobError> {
    let (spec, cost) = reading(asked, main, against).map_err(JobError::Data)?;
    let mut ignore_progress = |_| {};
    let sites = &mut Sites::new(sites, federation, &mut ignore_progress);
    let roll = select_rows(&spec, sites)?;
    let by_card = spec.rows.side.group.is_some();
    let cohort = roll.cohort().max(1);
    let request = Request { k: asked.k.max(cohort), seed: asked.seed, cost, thresholds: None, by_card, cohort };
    if asked.k < cohort {
        sites.notices.add(format!("--top is raised to {cohort}, as a site's --cohort demands"));
    }
    // Counted by its own thresholds, which an analyst can move, a site's scores would show through the masks.
    for site in main.model.summary.thresholds.iter().flat_map(|decisions| decisions.sites.keys()) {
        sites.notices.at_site(site, "its rows are counted by the common thresholds here, not by its own".into());
    }
    let other = against.map(|against| measure(&against.model, &request, &roll, sites)).transpose()?;
    let measured = measure(&main.model, &request, &roll, sites)?;

    let describe = |(name, description): (&String, &crate::protocol::Description)| SiteEvaluation {
        name: name.clone(),
        rows: description.rows,
        state: if description.rows > 0 { SiteState::TookPart } else { SiteState::LeftOut },
        ..SiteEvaluation::default()
    };
    let mut by_site: Vec<SiteEvaluation> = sites.names.iter().zip(&roll.descriptions).map(describe).collect();
    for (site, comparison) in ask_comparisons(&roll.active(), None, sites)? {
        let (Some(comparison), own) = (comparison, &mut by_site[site]) else { continue };
        (own.loss, own.loss_against) = (Some(comparison.together), comparison.alone);
        own.average_precision = comparison.average_precision.map(|precision| precision.together);
    }
    let lost = by_site.iter_mut().enumerate().filter(|&(site, _)| sites.is_lost(site));
    lost.for_each(|(_, own)| own.state = SiteState::Lost);
    let models = against.into_iter().chain([main]).map(|trained| &trained.model);
    let flattery = flattery(models, &measured, asked.period);
    Ok(Evaluation {
        thresholds: thresholds_of(&main.model),
        difference: other.as_ref().map(|other| measured.minus(other)),
        against: other,
        measured,
        sites: by_site,
        notices: flattery.into_iter().chain(sites.notices.lines()).collect(),
    })
}

fn thresholds_of(model: &Model) -> Option<Thresholds> {
    model.summary.thresholds.as_ref().map(|decisions| decisions.common.clone())
}

/// How the sites are to read their rows, so that both models find their columns.
fn reading(
    asked: &EvaluationSpec,
    main: &Trained,
    against: Option<&Trained>,
) -> Result<(JobSpec, Option<Cost>), String> {
    let (summary, trained) = (&main.model.summary, &main.spec);
    let or = |given: &Option<String>, own: &Option<String>| given.clone().or(own.clone());
    let own_amount = summary.cost().map(|cost| cost.amount.clone()).or(summary.split.amount.clone());
    let amount = or(&asked.side.amount, &own_amount);
    let cost = match (amount, asked.review_cost.or(summary.cost().map(|cost| cost.review_cost))) {
        (Some(amount), Some(review_cost)) => Some(Cost { amount, review_cost }),
        (None, Some(_)) => return Err("--review-cost needs --amount, a column of what a missed positive costs".into()),
        (_, None) if asked.side.amount.is_some() => {
            return Err("--amount needs --review-cost, for the money saved".into());
        }
        (_, None) => None,
    };
    let side = SideNames {
        time: or(&asked.side.time, &summary.split.time),
        group: or(&asked.side.group, &summary.split.group),
        weight: or(&asked.side.weight, &summary.split.weight),
        amount: cost.as_ref().map(|cost| cost.amount.clone()),
    };
    for own in against.into_iter().chain([main]).filter_map(|trained| thresholds_of(&trained.model)?.by_amount) {
        if side.amount.as_deref().map(name_key) != Some(name_key(&own.amount)) {
            return Err(format!("a version decides by `{}`; give that as --amount, with --review-cost", own.amount));
        }
    }
    let no_time = side.time.is_none() && !asked.period.is_bounded();
    let mut spec = JobSpec {
        label: asked.label.clone().unwrap_or_else(|| trained.label.clone()),
        ignore: trained.ignore.clone(),
        categorical: trained.categorical.clone(),
        missing: trained.missing.clone(),
        seed: asked.seed,
        rows: RowSpec {
            side,
            period: asked.period,
            label_delay: trained.rows.label_delay,
            no_time,
            ..RowSpec::default()
        },
        ..JobSpec::default()
    };
    if let Some(Trained { model, spec: other }) = against {
        let others = &model.summary;
        if (&summary.classes, &summary.positive, &summary.missing)
            != (&others.classes, &others.positive, &others.missing)
        {
            return Err("the two versions differ in their classes or in --missing; evaluate each by itself".into());
        }
        spec.ignore.retain(|name| is_among(name, &other.ignore));
        spec.categorical.extend(other.categorical.iter().filter(|name| !trained.categorical.contains(name)).cloned());
    }
    spec.check().map_err(|error| error.to_string())?;
    Ok((spec, cost))
}

/// Leaves the sites with the rows of the period that are old enough to have their labels.
fn select_rows(spec: &JobSpec, sites: &mut Sites<'_>) -> Result<Roll, JobError> {
    let (mut roll, mut split) = (Roll::call(spec, sites)?, Split::default());
    // Training refuses a delay that takes half of its period, but here a short period is usual.
    let (period, is_delayed) = (spec.rows.period, spec.rows.label_delay > 0);
    let first = RowSpec { period: if is_delayed { Period::default() } else { period }, ..spec.rows.clone() };
    if roll.rows() > 0
        && let Some(dating) = date_rows(&first, &mut roll, &mut split, sites)?
        && first.period != period
    {
        roll.describe_again(Step::Narrow { column: dating.column, period }, sites)?;
    }
    if split.rows_too_new > 0 {
        let rows = jam_model::text::counted(split.rows_too_new, "row");
        sites.notices.add(format!("left out: {rows} within the --label-delay of training, too new to have labels"));
    }
    if roll.rows() == 0 {
        let (label, reasons) = (&spec.label, sites.notices.as_reasons());
        let within = if period.is_bounded() { " in the period" } else { "" };
        return Err(JobError::Data(format!(
            "no site has enough rows{within} with a class in column `{label}`{reasons}"
        )));
    }
    Ok(roll)
}

fn measure(model: &Model, request: &Request, roll: &Roll, sites: &mut Sites<'_>) -> Result<Measured, JobError> {
    let (summary, active) = (&model.summary, roll.active());
    for (&site, input) in active.iter().flat_map(|site| model.encoding.inputs.iter().map(move |input| (site, input))) {
        let (columns, key) = (&roll.descriptions[site].columns, name_key(&input.name));
        if !columns.iter().any(|own| own.column_type == Some(input.column_type) && name_key(&own.name) == key) {
            let notice =
                format!("it offers no {} column `{}`, which is scored as empty", input.column_type, input.name);
            sites.notices.at_site(&sites.names[site], notice);
        }
    }
    let (classes, positive) = (summary.classes.clone(), summary.positive.clone());
    let stored = Stored { classes, positive, encoding: model.encoding.clone(), stack: model.stack.for_sites() };
    sites.tell(&active, Step::ScoreStored(stored))?;

    let request = Request { thresholds: thresholds_of(model), ..request.clone() };
    let weight_unit = summary.class_totals().iter().sum::<f64>() / summary.rows.max(1) as f64;
    let noise = sites.noise();
    let mut source = Summed::new(|asked: Tallying| sites.sum(&active, asked.into()), weight_unit, noise)?;
    match Ranking::of(&mut source, summary.positive.is_some(), &request)? {
        Some(ranking) => ranking.measure(&mut source, &request),
        None => Err(JobError::Data(format!("no site has enough rows of the classes {}", summary.classes.join(", ")))),
    }
}

/// A notice if the rows may be some that a model learned from.
fn flattery<'a>(models: impl Iterator<Item = &'a Model>, measured: &Measured, period: Period) -> Option<String> {
    let last_days = models.filter_map(|model| model.summary.last_day.as_ref());
    match last_days.max_by_key(|last| last.days_since_1970).zip(measured.days.first()) {
        Some((last, &first)) => (first <= last.days_since_1970).then(|| {
            let next = LastDay { days_since_1970: last.days_since_1970.saturating_add(1), ..last.clone() };
            format!("rows up to {last} may have been trained on, which flatters; --since {next} leaves them out")
        }),
        None => period.since.is_none().then(|| "any of these rows that were trained on flatter the figures".into()),
    }
}
