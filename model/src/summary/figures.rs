//! How well a model finds its positive class. Rows count by their weight, which is 1 unless a column gives it.

use serde::{Deserialize, Serialize};

use super::Cost;

/// A figure with its 95% interval, which is `None` if the rows are too few to give one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub value: f64,
    pub interval: Option<[f64; 2]>,
}

/// Only rows of both kinds have these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub positives: f64,
    pub negatives: f64,
    /// How many days have rows, if rows have times.
    pub days: Option<u32>,
    /// The same, with the first and last counted in part. A budget for each day goes by this.
    #[serde(default)]
    pub full_days: Option<f64>,
    pub log_loss: Estimate,
    pub average_precision: Estimate,
    pub roc_auc: Estimate,
    pub recall_at: Vec<RecallAt>,
    pub precision_at_k: AtK,
    /// The mean over days. `None` unless rows have times and groups.
    pub card_precision_at_k: Option<AtK>,
    pub calibration: Calibration,
    /// Among the 1% of rows with the highest scores.
    pub top_calibration: Calibration,
    /// `None` without thresholds, or if they have been changed to ones that the curve does not describe.
    pub outcome: Option<Outcome>,
    /// `None` without amounts and the cost of a review.
    pub money: Option<Money>,
    /// From the highest threshold to the lowest, which takes in every row.
    pub curve: Vec<CurvePoint>,
}

/// The highest recall among thresholds whose false-positive rate is at most the given one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecallAt {
    pub false_positive_rate: f64,
    /// The rate at that threshold.
    pub reached: f64,
    pub recall: Estimate,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AtK {
    pub k: u32,
    pub precision: Estimate,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Calibration {
    /// The mean gap between `score` and `observed`, over rows.
    pub error: f64,
    /// From the highest scores to the lowest.
    pub bins: Vec<CalibrationBin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CalibrationBin {
    pub weight: f64,
    /// The mean score.
    pub score: f64,
    /// The share of rows that are positive.
    pub observed: f64,
}

/// The confusion matrix of decisions against the truth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub allow: Count,
    pub review: Count,
    pub block: Count,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Count {
    pub positives: f64,
    pub negatives: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Money {
    pub cost: Cost,
    /// The amount of all positive rows.
    pub at_stake: f64,
    /// These add nothing to either sum.
    #[serde(default)]
    pub rows_without_amount: u64,
    /// By the rows that are reviewed or blocked. `None` as for the outcome, or after a change of cost.
    pub saved: Option<Estimate>,
}

/// Totals over the rows whose score is at least `threshold`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CurvePoint {
    pub threshold: f32,
    pub positives: f64,
    pub negatives: f64,
    /// The amount of the positives.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub amount: f64,
    /// By alerting on them all.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub saved: f64,
}

fn is_zero(money: &f64) -> bool {
    *money == 0.0
}

impl CurvePoint {
    pub fn weight(&self) -> f64 {
        self.positives + self.negatives
    }

    pub fn precision(&self) -> f64 {
        self.positives / self.weight()
    }
}
