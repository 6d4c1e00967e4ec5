//! The way from a member's outputs to its inputs to the stack: a log-softmax, less the prior, clipped.
//!
//! Each step is replaced by its secant between the baseline and the row (the rescale rule of DeepLIFT, Shrikumar et al.
//! 2017), which keeps sums exact. Where nothing is clipped the softmax cancels out of the log-odds, and attributions
//! pass through unchanged.

use crate::forms::{EVIDENCE_LIMIT, Link};

/// A member's outputs for one row, or at its baseline.
pub(super) struct Point {
    logits: Vec<f64>,
    log_shares: Vec<f64>,
    /// Before the clip, and `None` for a class that the member never saw.
    evidence: Vec<Option<f64>>,
}

impl Point {
    pub fn new(logits: impl Iterator<Item = f32>, log_prior: &[Option<f32>]) -> Self {
        let logits: Vec<f64> = logits.map(f64::from).collect();
        let largest = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let log_total = largest + logits.iter().map(|logit| (logit - largest).exp()).sum::<f64>().ln();
        let log_shares: Vec<f64> = logits.iter().map(|logit| logit - log_total).collect();
        let evidence =
            log_shares.iter().zip(log_prior).map(|(share, &prior)| Some(share - f64::from(prior?))).collect();
        Self { logits, log_shares, evidence }
    }

    /// What the stack weighs.
    pub fn input(&self, class: usize) -> f64 {
        self.evidence[class].map_or(0.0, |evidence| evidence.clamp((-EVIDENCE_LIMIT).into(), EVIDENCE_LIMIT.into()))
    }

    /// The factors by which the changes in the outputs since `baseline` add up to the change in one class's input less
    /// the other's.
    pub fn factors_from(&self, baseline: &Self, classes: [usize; 2], link: Link) -> Vec<f32> {
        let [towards, against] = classes.map(|class| match (self.evidence[class], baseline.evidence[class]) {
            (Some(now), Some(before)) if now != before => (self.input(class) - baseline.input(class)) / (now - before),
            (Some(now), _) => f64::from(self.input(class) == now),
            (None, _) => 0.0,
        });
        // The log of the softmax's total moves by the mean of the logits' moves, weighted by these.
        let pulls: Vec<f64> = self.log_shares.iter().zip(&baseline.log_shares).map(secant_of_exp).collect();
        let total: f64 = pulls.iter().sum();
        let mut factors: Vec<f64> = pulls.iter().map(|pull| (against - towards) * pull / total).collect();
        factors[classes[0]] += towards;
        factors[classes[1]] -= against;
        if link == Link::Probabilities {
            let secants = self.logits.iter().zip(&baseline.logits).map(secant_of_exp);
            factors.iter_mut().zip(secants).for_each(|(factor, secant)| *factor /= secant);
        }
        factors.into_iter().map(|factor| factor as f32).collect()
    }
}

fn secant_of_exp((a, b): (&f64, &f64)) -> f64 {
    if (a - b).abs() < 1e-6 { a.exp() } else { (a.exp() - b.exp()) / (a - b) }
}
