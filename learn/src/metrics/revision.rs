//! Gives a trained model other thresholds.

use jam_model::{Count, CurvePoint, Decisions, Estimate, Figures, Outcome, Rule, Rules, Summary, Thresholds};
use jam_table::name_key;
use serde::{Deserialize, Serialize};

use super::thresholds::UNKNOWN_AMOUNT;
use super::{Curve, Cutoffs, RuleChange, thresholds_at};

pub const NO_POSITIVE: &str = "thresholds need a positive class; name one in training, with --positive";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Revision {
    pub change: RuleChange,
    pub amount: Option<String>,
    /// Whose own thresholds to change, in place of the common ones.
    pub site: Option<String>,
    /// Starts from the default rules, or for a site from the common thresholds.
    pub reset: bool,
    /// What the rules gave on other rows than the held-out ones.
    pub cutoffs: Option<Cutoffs>,
}

impl Revision {
    fn start<'a>(&self, summary: &'a Summary) -> Option<&'a Thresholds> {
        let decisions = summary.thresholds.as_ref().filter(|_| !self.reset || self.site.is_some())?;
        Some(decisions.at(self.site.as_deref().filter(|_| !self.reset)))
    }

    /// The rules that it leads to.
    pub fn rules(&self, summary: &Summary) -> Result<Rules, &'static str> {
        let earlier = self.start(summary).map(|thresholds| thresholds.rules.clone()).unwrap_or_default();
        let of_training = summary.split.amount.as_deref().filter(|_| earlier.cost.is_none());
        self.change.applied_to(&earlier, self.amount.as_deref().or(of_training))
    }

    /// Rules that need rows fail unless it `may_see_held_out` ones or has its own `cutoffs`.
    pub fn apply(&self, summary: &mut Summary, may_see_held_out: bool) -> Result<(), String> {
        self.change.check()?;
        summary.positive_class().ok_or(NO_POSITIVE)?;
        self.site.iter().try_for_each(|site| summary.require_site(site))?;
        let rules = self.rules(summary)?;
        let curve = if may_see_held_out { Curve::held_out(summary, self.site.as_deref()) } else { Curve::default() };
        let unmet = |problem| format!("the rule cannot be applied, as {problem}; give labelled rows with --on FILE");
        let cutoffs = self.cutoffs.map_or_else(|| self.choose(&rules, &curve, summary), Ok).map_err(unmet)?;
        let chosen = thresholds_at(cutoffs, rules, summary);
        let money = summary.figures().and_then(|figures| figures.money.as_ref()).filter(|_| may_see_held_out);
        let summed = money.map(|money| name_key(&money.cost.amount));
        let is_known =
            chosen.by_amount.is_some() || chosen.rules.cost.as_ref().map(|cost| name_key(&cost.amount)) == summed;
        let is_new = self.change.review_cost.is_some() || self.amount.is_some();
        if chosen.rules.review == Rule::Cost && is_new && !is_known && self.cutoffs.is_none() {
            return Err(unmet(UNKNOWN_AMOUNT));
        }

        if summary.thresholds.is_none() {
            adopt_rules(summary, Decisions::new(Thresholds::default()));
        }
        let mut decisions = summary.thresholds.clone().expect("it was just given some");
        let only_resets = self.reset && self.change.is_empty() && self.cutoffs.is_none();
        decisions.revision = decisions.revision.saturating_add(1);
        match &self.site {
            Some(site) if only_resets => _ = decisions.sites.remove(site),
            Some(site) => _ = decisions.sites.insert(site.clone(), chosen),
            None => (decisions.common, decisions.common_revision) = (chosen, decisions.revision),
        }
        install(summary, decisions);
        Ok(())
    }

    /// A threshold that the change does not touch stays, since it may have been chosen on other rows.
    fn choose(&self, rules: &Rules, curve: &Curve, summary: &Summary) -> Result<Cutoffs, &'static str> {
        let Some(earlier) = self.start(summary) else { return curve.cutoffs(rules) };
        let kept = |threshold: Option<f32>| threshold.map_or(Rule::Never, |score| Rule::Score(score.into()));
        let shares_with_block = matches!(rules.review, Rule::Budget(_) | Rule::DailyBudget(_));
        let moves_review = self.change.review.is_some()
            || rules.review == Rule::Cost && self.change.review_cost.is_some() && !curve.points.is_empty()
            || shares_with_block && self.change.block.is_some();
        let review = if moves_review { rules.review } else { kept(earlier.review) };
        curve.cutoffs(&Rules { review, block: self.change.block.unwrap_or(kept(earlier.block)), ..rules.clone() })
    }
}

/// Gives a model the rules of `decisions`, with thresholds that are chosen on its own held-out rows. Returns notices of
/// the rules that could not be applied, which become the default ones.
pub fn adopt_rules(summary: &mut Summary, mut decisions: Decisions) -> Vec<String> {
    let mut notices = Vec::new();
    let sites = decisions.sites.iter_mut().map(|(site, own)| (Some(site.as_str()), own));
    for (site, thresholds) in sites.chain([(None, &mut decisions.common)]) {
        let (curve, rules) = (Curve::held_out(summary, site), thresholds.rules.clone());
        *thresholds = curve.choose(rules.clone(), summary).unwrap_or_else(|problem| {
            let whose = site.map(|site| format!(" of site {site}")).unwrap_or_default();
            let (review, block) = (Rules { review: Rule::Default, ..rules.clone() }, Rule::Default);
            let fallbacks = [
                ("reviews", review.clone()),
                ("blocks", Rules { block, ..rules }),
                ("reviews and blocks", Rules { block, ..review }),
            ];
            let met = |(which, rules)| Some((which, curve.choose(rules, summary).ok()?));
            let (which, chosen) = fallbacks.into_iter().find_map(met).expect("the default rules need no rows");
            notices.push(format!("the {which}{whose} follow the default rule, as {problem}"));
            chosen
        });
    }
    install(summary, decisions);
    notices
}

/// Gives a new model those of `current` rules that were changed after it inherited its own, and returns the notices.
/// The rest stay, as the flags of its job or a site's own rows may have set them.
pub fn adopt_later_rules(summary: &mut Summary, current: &Decisions) -> Vec<String> {
    let Some(own) = summary.thresholds.clone() else { return Vec::new() };
    let common = if current.common_revision > own.revision { &current.common } else { &own.common };
    let notices = adopt_rules(summary, Decisions { common: common.clone(), ..current.clone() });
    for (site, thresholds) in summary.thresholds.iter_mut().flat_map(|decisions| &mut decisions.sites) {
        if let Some(chosen) = own.sites.get(site).filter(|chosen| chosen.rules == thresholds.rules) {
            thresholds.clone_from(chosen);
        }
    }
    notices
}

fn install(summary: &mut Summary, decisions: Decisions) {
    let figures = summary.validation.as_mut().and_then(|validation| validation.figures.as_mut());
    if let Some((figures, earlier)) = figures.zip(summary.thresholds.as_ref()) {
        restate(figures, &earlier.common, &decisions.common);
    }
    summary.thresholds = Some(decisions);
}

/// Works out from the curve what other thresholds do on the held-out rows, or says nothing where it cannot tell.
fn restate(figures: &mut Figures, earlier: &Thresholds, now: &Thresholds) {
    let decides_alike = (earlier.review, earlier.block, &earlier.by_amount) == (now.review, now.block, &now.by_amount);
    let costs_alike = figures.money.as_ref().map(|money| &money.cost) == now.rules.cost.as_ref();
    let point = |threshold: Option<f32>| match threshold {
        Some(threshold) => figures.curve.iter().find(|point| point.threshold == threshold).copied(),
        None => Some(CurvePoint::default()),
    };
    let count = |point: CurvePoint| Count { positives: point.positives, negatives: point.negatives };
    let less = |all: Count, part: Count| Count {
        positives: (all.positives - part.positives).max(0.0),
        negatives: (all.negatives - part.negatives).max(0.0),
    };
    let lowest = [now.review, now.block].into_iter().flatten().reduce(f32::min);
    let alerted = point(lowest).filter(|_| now.by_amount.is_none());
    if !decides_alike {
        let blocked_before = figures.outcome.filter(|_| earlier.block == now.block).map(|outcome| outcome.block);
        let all = Count { positives: figures.positives, negatives: figures.negatives };
        let counts = alerted.map(count).zip(blocked_before.or(point(now.block).map(count)));
        figures.outcome =
            counts.map(|(alerted, block)| Outcome { allow: less(all, alerted), review: less(alerted, block), block });
    }
    if let Some(money) = figures.money.as_mut().filter(|_| !decides_alike || !costs_alike) {
        money.saved = alerted.filter(|_| costs_alike).map(|point| Estimate { value: point.saved, interval: None });
    }
}
