//! What is done with a score: thresholds, and the rules by which they are chosen.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decision {
    Allow,
    Review,
    Block,
}

impl Decision {
    pub const ALL: [Self; 3] = [Self::Allow, Self::Review, Self::Block];

    pub fn name(self) -> &'static str {
        ["allow", "review", "block"][self as usize]
    }
}

/// How one threshold is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// Review at 1% false positives or a score of 0.5, whichever is lower, but no row far safer than the average one.
    /// Block at 0.1% or 0.9, whichever is higher.
    #[default]
    Default,
    /// At most this share of negative rows reach the threshold.
    FalsePositiveRate(f64),
    /// At most this share of rows is reviewed.
    Budget(f64),
    /// At most this many rows are reviewed on an average day.
    DailyBudget(f64),
    /// At least this share of the rows that reach the threshold is positive.
    Precision(f64),
    Score(f64),
    /// A row is reviewed when its expected loss is more than a review costs.
    Cost,
    Never,
}

/// The cost model, after Stolfo et al. (2000).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    /// The column that holds what a missed positive costs.
    pub amount: String,
    pub review_cost: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub review: Rule,
    pub block: Rule,
    /// [`Rule::Cost`] needs it. Under other rules it gives only the money figures.
    pub cost: Option<Cost>,
}

/// A score that reaches a threshold gets its decision. `None` is never reached.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thresholds {
    pub review: Option<f32>,
    pub block: Option<f32>,
    /// Takes the place of `review` in rows that have an amount. The column is one of the model's inputs.
    pub by_amount: Option<Cost>,
    pub rules: Rules,
}

impl Thresholds {
    /// An amount counts by its size, as debits may be negative. A missing one is NaN. One too large for 32 bits is infinite, and outweighs any cost.
    pub fn decide(&self, score: f32, amount: f32) -> Decision {
        let reaches = |threshold: Option<f32>| threshold.is_some_and(|threshold| score >= threshold);
        let is_worth_a_look = match &self.by_amount {
            Some(cost) if !amount.is_nan() => f64::from(score) * f64::from(amount.abs()) > cost.review_cost,
            _ => reaches(self.review),
        };
        match (reaches(self.block), is_worth_a_look) {
            (true, _) => Decision::Block,
            (false, true) => Decision::Review,
            (false, false) => Decision::Allow,
        }
    }

    /// When a row is reviewed and when it is blocked, each to follow that verb. The amount's column is not escaped.
    pub fn describe(&self) -> [String; 2] {
        let describe = |threshold: Option<f32>, rule: Rule| {
            let when = threshold.map_or("never".into(), |threshold| format!("from a score of {}", rounded(threshold)));
            let percent = |share: f64| format!("{}%", rounded(100.0 * share as f32));
            let why = match rule {
                Rule::Default => "the default rule".into(),
                Rule::FalsePositiveRate(rate) => format!("at most {} false positives", percent(rate)),
                Rule::Budget(share) => format!("at most {} of rows", percent(share)),
                Rule::DailyBudget(rows) => format!("at most {rows} a day"),
                Rule::Precision(share) => format!("a precision of at least {}", percent(share)),
                Rule::Cost => "saves most money, up to 0.5".into(),
                Rule::Score(_) | Rule::Never => return when,
            };
            format!("{when} ({why})")
        };
        let review = match &self.by_amount {
            Some(Cost { amount, review_cost }) => {
                let otherwise = self.review.map(|score| format!(", or without one from {}", rounded(score)));
                format!("when score × `{amount}` is over {review_cost}{}", otherwise.unwrap_or_default())
            }
            None => describe(self.review, self.rules.review),
        };
        [review, describe(self.block, self.rules.block)]
    }
}

/// To three digits, counted from the nearer of 0 and 1 if it lies between them.
fn rounded(number: f32) -> String {
    let size = if number < 1.0 { number.min(1.0 - number) } else { number };
    let decimals = (2.0 - size.log10().floor()).clamp(1.0, 9.0) as usize;
    format!("{number:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Decisions {
    #[serde(flatten)]
    pub common: Thresholds,
    /// Those of the sites that have their own.
    pub sites: BTreeMap<String, Thresholds>,
    /// How often the rules have been changed, in this version and in those from which it inherited them.
    pub revision: u32,
    /// The `revision` that last changed the common thresholds.
    #[serde(default)]
    pub common_revision: u32,
}

impl Decisions {
    pub fn new(common: Thresholds) -> Self {
        Self { common, sites: BTreeMap::new(), revision: 0, common_revision: 0 }
    }

    pub fn at(&self, site: Option<&str>) -> &Thresholds {
        site.and_then(|site| self.sites.get(site)).unwrap_or(&self.common)
    }

    /// With the site's thresholds as the only ones.
    pub fn for_site(&self, site: &str) -> Self {
        Self::new(self.at(Some(site)).clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_decides_a_review_and_never_a_block() {
        let by_amount = Some(Cost { amount: "amount".into(), review_cost: 5.0 });
        let thresholds = Thresholds { review: Some(0.25), block: Some(0.75), by_amount, rules: Rules::default() };
        let cases = [(0.01, 900.0), (0.5, 10.0), (0.5, -99.0), (0.25, f32::NAN), (0.2, f32::INFINITY), (0.75, 1.0)];
        let decisions = cases.map(|(score, amount)| thresholds.decide(score, amount).name());
        assert_eq!(decisions, ["review", "allow", "review", "review", "review", "block"]);
    }

    #[test]
    fn a_threshold_keeps_the_digits_that_matter() {
        assert_eq!(
            [0.000_123_45, 0.5, 0.999_877, 0.0, 100.0].map(rounded),
            ["0.000123", "0.5", "0.999877", "0", "100"]
        );
    }
}
