//! The stack's loss, gradient and Hessian as sums.
//!
//! Members' evidence is large and much alike, and the stack learns from their small differences. Noise as large as the
//! evidence would drown those. So a guarded job takes its derivatives by other inputs, each held within a reach: every
//! candidate's difference from their mean, and that mean as a logit. The coordinator turns them back.

use super::Weights;
use crate::agreement::noisy::Noise;
use crate::fixed::from_fixed;
use crate::guard::{Layout, MOST_LOSS, Word};
use crate::kernels::within;

/// By each candidate's weight, and then by each bias.
pub struct Derivatives {
    pub loss: f64,
    pub gradient: Vec<f64>,
    pub hessian: Vec<Vec<f64>>,
    /// The deviation of the noise in the gradient by a weight, or 0.
    pub noise: f64,
}

impl Weights {
    /// Each candidate's share in the mean.
    fn shares(&self) -> Vec<f32> {
        let weights = || self.candidates.iter().map(|&(_, weight)| weight.abs().max(1e-9));
        let total: f32 = weights().sum();
        weights().map(|weight| weight / total).collect()
    }

    /// What makes the mean evidence a logit: the biases for a total weight of 1. They are never scaled up, as every row's
    /// logit would then lie beyond the reach, and say nothing of its label.
    fn offsets(&self) -> impl Iterator<Item = f32> {
        let total = self.candidates.iter().map(|&(_, weight)| weight.abs()).sum::<f32>().max(1.0);
        self.bias.iter().map(move |bias| bias / total)
    }

    /// Turns each candidate's runs of evidence into a guarded job's inputs, and adds the runs of the mean.
    #[inline(always)]
    pub(super) fn centre(&self, inputs: &mut Vec<f32>, length: usize, reach: f32) {
        let mut mean = vec![0.0; self.bias.len() * length];
        for (runs, share) in inputs.chunks(mean.len()).zip(self.shares()) {
            mean.iter_mut().zip(runs).for_each(|(mean, evidence)| *mean += share * evidence);
        }
        for runs in inputs.chunks_mut(mean.len()) {
            runs.iter_mut().zip(&mean).for_each(|(evidence, mean)| *evidence = within(*evidence - mean, reach));
        }
        for (run, offset) in mean.chunks(length).zip(self.offsets()) {
            inputs.extend(run.iter().map(|mean| within(mean + offset, reach)));
        }
    }

    /// For each input of a guarded job, the most that it can differ between two classes of a row.
    fn spans(&self, reach: f32) -> Vec<f64> {
        // The first class's input is always 0.
        let span = f64::from(reach) * if self.bias.len() == 1 { 1.0 } else { 2.0 };
        [vec![span; self.candidates.len() + 1], vec![1.0; self.bias.len()]].concat()
    }

    /// The loss, the gradient, and the lower triangle of the Hessian.
    pub fn derivatives_layout(&self, reach: Option<f32>, most_weight: f64) -> Layout {
        let Some(reach) = reach else {
            return Layout::of(
                [Word::Unbounded],
                1 + self.parameters() + self.parameters() * (self.parameters() + 1) / 2,
            );
        };
        let (spans, word) = (self.spans(reach), |most: f64| Word::Real(most * most_weight));
        let (inputs, gradient) = (self.candidates.len() + 1, Vec::from_iter(spans.iter().map(|&span| word(span))));
        // A row adds a covariance, which is at most a quarter of the product of two spans.
        let row = |(row, span): (usize, &f64)| {
            let by_weights = Layout::of([word(span * spans[0] / 4.0)], inputs.min(row + 1));
            by_weights.then([word(span / 4.0)], (row + 1).saturating_sub(inputs))
        };
        let leading = Layout::of([word(MOST_LOSS.into())], 1).then(gradient, 1);
        std::iter::once(leading).chain(spans.iter().enumerate().map(row)).collect()
    }

    /// From totals with that layout. `noise` is that of a count of the heaviest rows.
    pub fn read_derivatives(&self, sums: &[i64], reach: Option<f32>, noise: Noise) -> Derivatives {
        let inputs = self.parameters() + usize::from(reach.is_some());
        let (gradient, triangle) = sums[1..].split_at(inputs);
        let entry = |row: usize, column: usize| {
            from_fixed(triangle[row.max(column) * (row.max(column) + 1) / 2 + row.min(column)])
        };
        let mut found = Derivatives {
            loss: from_fixed(sums[0]),
            gradient: gradient.iter().copied().map(from_fixed).collect(),
            hessian: (0..inputs).map(|row| (0..inputs).map(|column| entry(row, column)).collect()).collect(),
            noise: 0.0,
        };
        let Some(reach) = reach else { return found };
        // A symmetric matrix of noise has eigenvalues of up to 2 √n times its entries' deviation (Wigner, 1958). A ridge
        // of twice that keeps the Hessian well away from singular.
        let (spans, widest) = (self.spans(reach), 4.0 * (inputs as f64).sqrt() * noise.0);
        for (input, span) in spans.iter().enumerate() {
            found.hessian[input][input] += widest * span * span / 4.0;
        }
        let by_inputs: Vec<Vec<f64>> = found.hessian.iter().map(|row| self.by_parameters(row)).collect();
        let column = |parameter: usize| self.by_parameters(&Vec::from_iter(by_inputs.iter().map(|row| row[parameter])));
        Derivatives {
            loss: found.loss,
            gradient: self.by_parameters(&found.gradient),
            hessian: (0..self.parameters()).map(column).collect(),
            noise: noise.0 * spans[0],
        }
    }

    /// A candidate's evidence is its difference, plus the mean's logit, less the offsets.
    fn by_parameters(&self, by_inputs: &[f64]) -> Vec<f64> {
        let (differences, [logit, biases @ ..]) = by_inputs.split_at(self.candidates.len()) else {
            unreachable!("the mean's logit follows the differences")
        };
        let mean =
            logit - biases.iter().zip(self.offsets()).map(|(by_bias, offset)| by_bias * f64::from(offset)).sum::<f64>();
        differences.iter().map(|difference| difference + mean).chain(biases.iter().copied()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn before_any_weight_is_fitted_the_mean_still_tells_a_rare_class_apart() {
        let weights = Weights { candidates: vec![(0, 0.0), (1, 0.0)], bias: vec![-4.0] };
        let mut evidence = vec![5.0, -1.0, 3.0, -1.0];
        weights.centre(&mut evidence, 2, 6.0);
        assert_eq!(evidence[4..], [0.0, -5.0]);
    }
}
