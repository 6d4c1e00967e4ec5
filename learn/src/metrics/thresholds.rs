//! Turns rules into thresholds.

use jam_model::{Cost, CurvePoint, Rule, Rules, Summary, Thresholds};
use jam_table::{ColumnType, name_key};
use serde::{Deserialize, Serialize};

use super::ranking::is_within;

/// A row that is more likely positive than not is reviewed by default, and by money if its amount is not known.
const LIKELY: f32 = 0.5;
const DEFAULT_REVIEW_RATE: f64 = 0.01;
/// Of the share of positives. Where classes separate well, the rate alone would fill the queue with safe rows.
const LEAST_DEFAULT_REVIEW: f64 = 0.1;
/// Where classes separate well, few false positives alone would block rows that are almost surely negative.
const DEFAULT_BLOCK: (f64, f32) = (0.001, 0.9);

pub(super) const UNKNOWN_AMOUNT: &str =
    "--amount is not a number column that the model reads, nor one of held-out rows";

/// What thresholds are chosen on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Curve {
    /// Empty unless there are rows of both kinds.
    pub points: Vec<CurvePoint>,
    /// How many days' worth of rows it holds, if rows have times.
    pub days: Option<f64>,
}

/// The thresholds for review and for blocking.
pub type Cutoffs = [Option<f32>; 2];

impl Curve {
    /// Every site's held-out rows, which stand in for more days' worth at one `site`.
    pub fn held_out(summary: &Summary, site: Option<&str>) -> Self {
        let Some(figures) = summary.figures() else { return Self::default() };
        let own = summary.sites.iter().find(|other| Some(other.name.as_str()) == site);
        let share = own.map_or(1.0, |own| own.rows.max(1) as f64 / summary.rows.max(1) as f64);
        Self { points: figures.curve.clone(), days: figures.full_days.map(|days| days / share) }
    }

    pub fn cutoffs(&self, rules: &Rules) -> Result<Cutoffs, &'static str> {
        let block = match rules.block {
            Rule::Default => {
                self.at_rate(DEFAULT_BLOCK.0).map_or(Some(DEFAULT_BLOCK.1), |at| Some(at?.max(DEFAULT_BLOCK.1)))
            }
            rule => self.cutoff(rule, 0.0)?,
        };
        let blocked = self.points.iter().rfind(|point| block.is_some_and(|block| point.threshold >= block));
        let review = match (rules.review, &rules.cost) {
            (Rule::Cost, Some(cost)) if self.has_amounts() => self.best_for(cost),
            (Rule::Default | Rule::Cost, _) => Some(self.default_review()),
            (rule, _) => self.cutoff(rule, blocked.map_or(0.0, CurvePoint::weight))?,
        };
        Ok([review, block])
    }

    pub fn choose(&self, rules: Rules, summary: &Summary) -> Result<Thresholds, &'static str> {
        let thresholds = thresholds_at(self.cutoffs(&rules)?, rules, summary);
        match thresholds.rules.review {
            Rule::Cost if thresholds.by_amount.is_none() && !self.has_amounts() => Err(UNKNOWN_AMOUNT),
            _ => Ok(thresholds),
        }
    }

    fn default_review(&self) -> f32 {
        let least = self.points.last().map_or(0.0, |all| LEAST_DEFAULT_REVIEW * all.precision());
        self.at_rate(DEFAULT_REVIEW_RATE).ok().flatten().unwrap_or(LIKELY).max(least as f32).min(LIKELY)
    }

    fn has_amounts(&self) -> bool {
        self.points.last().is_some_and(|all| all.amount > 0.0)
    }

    fn all(&self) -> Result<&CurvePoint, &'static str> {
        self.points.last().ok_or("no held-out rows of both kinds are at hand")
    }

    fn lowest(&self, is_met: impl Fn(&CurvePoint, &CurvePoint) -> bool) -> Result<Option<f32>, &'static str> {
        let all = self.all()?;
        Ok(self.points.iter().rfind(|point| is_met(point, all)).map(|point| point.threshold))
    }

    fn at_rate(&self, rate: f64) -> Result<Option<f32>, &'static str> {
        self.lowest(|point, all| is_within(point.negatives, rate, all.negatives))
    }

    /// Rows that are `blocked` take none of a budget.
    fn cutoff(&self, rule: Rule, blocked: f64) -> Result<Option<f32>, &'static str> {
        match rule {
            Rule::FalsePositiveRate(rate) => self.at_rate(rate),
            Rule::Budget(share) => self.lowest(|point, all| is_within(point.weight() - blocked, share, all.weight())),
            Rule::DailyBudget(rows) => {
                let days = self.all().and(self.days.ok_or("a budget for each day needs rows with times"))?;
                self.lowest(|point, _| is_within(point.weight() - blocked, rows, days))
            }
            Rule::Precision(share) => self.lowest(|point, _| is_within(point.negatives, 1.0 - share, point.weight())),
            Rule::Score(score) => Ok(Some(score as f32)),
            Rule::Never | Rule::Default | Rule::Cost => Ok(None),
        }
    }

    /// For rows whose amount is not known, so that every alert is pursued.
    fn best_for(&self, cost: &Cost) -> Option<f32> {
        let saved = |point: &CurvePoint| point.amount - cost.review_cost * point.weight();
        let best = self.points.iter().rev().max_by(|a, b| saved(a).total_cmp(&saved(b)));
        best.filter(|point| saved(point) > 0.0).map(|point| point.threshold)
    }
}

/// A row's amount decides only if the model reads it, as callers need not send any other column.
pub fn thresholds_at([review, block]: Cutoffs, rules: Rules, summary: &Summary) -> Thresholds {
    let as_read = |cost: &Cost| {
        let column = summary.columns.iter().find(|column| name_key(&column.name) == name_key(&cost.amount))?;
        (column.column_type == ColumnType::Number).then(|| Cost { amount: column.name.clone(), ..cost.clone() })
    };
    let is_by_money = rules.review == Rule::Cost;
    let by_amount = rules.cost.as_ref().filter(|_| is_by_money).and_then(as_read);
    let review = if is_by_money { Some(review.unwrap_or(LIKELY).min(LIKELY)) } else { review };
    Thresholds { review, block, by_amount, rules }
}

/// What a command says about rules. The rest stays as it was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RuleChange {
    pub review: Option<Rule>,
    pub block: Option<Rule>,
    /// Without a `review`, this makes it [`Rule::Cost`].
    pub review_cost: Option<f64>,
}

impl RuleChange {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn check(&self) -> Result<(), &'static str> {
        let is_sound = |rule: &Rule| match *rule {
            Rule::FalsePositiveRate(share) | Rule::Budget(share) | Rule::Precision(share) | Rule::Score(share) => {
                (0.0..=1.0).contains(&share)
            }
            Rule::DailyBudget(rows) => rows.is_finite() && rows >= 0.0,
            Rule::Default | Rule::Never => true,
            Rule::Cost => false,
        };
        let has_sound_cost = self.review_cost.is_none_or(|cost| cost.is_finite() && cost > 0.0);
        let is_sound = has_sound_cost && self.review.iter().chain(&self.block).all(is_sound);
        is_sound.then_some(()).ok_or("a threshold's rule, or the cost of a review, is out of range")
    }

    pub fn applied_to(&self, rules: &Rules, amount: Option<&str>) -> Result<Rules, &'static str> {
        let amount = amount.or(rules.cost.as_ref().map(|cost| cost.amount.as_str()));
        let cost = match (amount, self.review_cost.or(rules.cost.as_ref().map(|cost| cost.review_cost))) {
            (Some(amount), Some(review_cost)) => Some(Cost { amount: amount.to_owned(), review_cost }),
            (None, Some(_)) => return Err("--review-cost needs --amount, the column of what a missed positive costs"),
            (_, None) => None,
        };
        let review = self.review.or(self.review_cost.map(|_| Rule::Cost)).unwrap_or(rules.review);
        Ok(Rules { review, block: self.block.unwrap_or(rules.block), cost })
    }
}
