//! How good a model's probabilities are, and the thresholds that follow from that.
//!
//! Every figure of the positive class is worked out from [`Group`]s of rows that share a score. Rows at hand are
//! grouped by their exact scores. Rows at sites are counted in the cells of a public grid, and only the totals are seen.

mod cards;
mod cells;
mod curve;
mod figures;
mod noisy;
pub mod own;
mod ranking;
mod resample;
mod revision;
mod scored;
mod source;
mod stability;
#[cfg(test)]
mod tests;
mod thresholds;

pub use figures::Ranking;
pub use figures::{Difference, Measured, Request, curve_of, figures};
pub use jam_model::likeliest;
pub use ranking::{Group, average_precision, groups_by_score, roc_auc};
pub use revision::NO_POSITIVE;
pub use revision::adopt_rules;
pub use revision::{Revision, adopt_later_rules};
pub use scored::Scored;
pub use scored::{Ask, Limits, ScoredRow};
pub use source::{Summed, Tallying};
pub use stability::{GroupCounts, Stability};
pub use thresholds::thresholds_at;
pub use thresholds::{Curve, Cutoffs, RuleChange};

/// The least probability that a log loss takes at face value, so that one certain mistake is not infinite.
const LEAST_PROBABILITY: f64 = 1e-15;

fn loss(probability: f32) -> f64 {
    -f64::from(probability).max(LEAST_PROBABILITY).ln()
}

/// Scored rows whose classes are known.
#[derive(Clone, Debug)]
pub struct Outcomes {
    classes: usize,
    labels: Vec<u8>,
    weights: Vec<f32>,
    /// Row by row, the probability of each class.
    probabilities: Vec<f32>,
}

impl Outcomes {
    pub fn new(classes: usize) -> Self {
        Self { classes, labels: Vec::new(), weights: Vec::new(), probabilities: Vec::new() }
    }

    pub fn push(&mut self, label: u8, probabilities: &[f32]) {
        self.push_weighted(label, probabilities, 1.0);
    }

    pub fn push_weighted(&mut self, label: u8, probabilities: &[f32], weight: f32) {
        self.labels.push(label);
        self.weights.push(weight);
        self.probabilities.extend_from_slice(probabilities);
    }

    fn rows(&self) -> impl Iterator<Item = (usize, &[f32], f64)> {
        let rows = self.labels.iter().zip(self.probabilities.chunks(self.classes)).zip(&self.weights);
        rows.map(|((&label, probabilities), &weight)| (label.into(), probabilities, weight.into()))
    }

    fn mean(&self, of_row: impl Fn(usize, &[f32]) -> f64) -> f64 {
        let total: f64 = self.rows().map(|(label, probabilities, weight)| weight * of_row(label, probabilities)).sum();
        total / self.weights.iter().copied().map(f64::from).sum::<f64>()
    }

    pub fn log_loss(&self) -> f64 {
        self.mean(|label, probabilities| loss(probabilities[label]))
    }

    /// The mean squared error of the probabilities. It is halved for two classes, as is usual, to lie within 0 and 1.
    pub fn brier_score(&self) -> f64 {
        let squared_error = |label: usize, probabilities: &[f32]| {
            let errors = probabilities.iter().enumerate().map(|(class, &p)| f64::from(p) - f64::from(class == label));
            errors.map(|error| error * error).sum()
        };
        self.mean(squared_error) / if self.classes == 2 { 2.0 } else { 1.0 }
    }

    /// For each true class, how many rows were given each class.
    pub fn confusion(&self) -> Vec<Vec<u64>> {
        self.tabulate(|_| 1)
    }

    /// The same, by weight.
    pub fn weighted_confusion(&self) -> Vec<Vec<f64>> {
        self.tabulate(|weight| weight)
    }

    fn tabulate<T: Clone + Default + std::ops::AddAssign>(&self, count: fn(f64) -> T) -> Vec<Vec<T>> {
        let mut counts = vec![vec![T::default(); self.classes]; self.classes];
        self.rows().for_each(|(label, probabilities, weight)| counts[label][likeliest(probabilities)] += count(weight));
        counts
    }

    /// The rows ranked by the probability of `class`, which is the positive one.
    pub fn groups(&self, class: usize) -> Vec<Group> {
        let score = |row: usize| self.probabilities[row * self.classes + class];
        let group = |row| Group::of(score(row), usize::from(self.labels[row]) == class, self.weights[row].into());
        ranking::grouped(self.labels.len(), score, group)
    }
}
