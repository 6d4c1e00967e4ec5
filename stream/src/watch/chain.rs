//! The hidden Markov model that `smooth` and `account` share. Each brings its own evidence for the states.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Chain {
    states: usize,
    /// For each state, the chance of each next one.
    transitions: Vec<f64>,
}

/// Scales `chances` to add up to 1, and returns what they added up to.
pub fn normalise(chances: &mut [f64]) -> f64 {
    let total: f64 = chances.iter().sum();
    chances.iter_mut().for_each(|chance| *chance /= total);
    total
}

impl Chain {
    pub fn new(states: usize, chance: impl Fn(usize, usize) -> f64) -> Self {
        Self { states, transitions: (0..states * states).map(|cell| chance(cell / states, cell % states)).collect() }
    }

    /// The belief one step on, before any evidence.
    #[inline]
    pub fn predict(&self, belief: &[f64], next: &mut [f64]) {
        next.fill(0.0);
        for (chance, row) in belief.iter().zip(self.transitions.chunks_exact(self.states)) {
            next.iter_mut().zip(row).for_each(|(next, transition)| *next += chance * transition);
        }
    }

    /// The belief one step on, given each state's likelihood of what was then seen. Returns the chance of seeing it.
    #[inline]
    pub fn filter(&self, belief: &[f64], evidence: &[f64], next: &mut [f64]) -> f64 {
        self.predict(belief, next);
        next.iter_mut().zip(evidence).for_each(|(next, evidence)| *next *= evidence);
        normalise(next)
    }

    /// Forward and backward over a whole series. Calls `visit` with each step and the posterior chance of each pair of
    /// states before and at it, and returns the log-likelihood.
    pub fn posteriors(&self, start: &[f64], evidence: &[f64], mut visit: impl FnMut(usize, &[f64])) -> f64 {
        let states = self.states;
        let (mut beliefs, mut log_likelihood) = (start.to_vec(), 0.0);
        beliefs.resize(states + evidence.len(), 0.0);
        for (step, evidence) in evidence.chunks_exact(states).enumerate() {
            let (belief, later) = beliefs[step * states..].split_at_mut(states);
            log_likelihood += self.filter(belief, evidence, &mut later[..states]).ln();
        }
        let (mut ahead, mut weighted, mut pairs) = (vec![1.0; states], vec![0.0; states], vec![0.0; states * states]);
        for (step, evidence) in evidence.chunks_exact(states).enumerate().rev() {
            (0..states).for_each(|to| weighted[to] = evidence[to] * ahead[to]);
            let rows = pairs.chunks_exact_mut(states).zip(self.transitions.chunks_exact(states));
            for (from, (pairs, transitions)) in rows.enumerate() {
                (0..states).for_each(|to| pairs[to] = transitions[to] * weighted[to]);
                ahead[from] = pairs.iter().sum();
                pairs.iter_mut().for_each(|pair| *pair *= beliefs[step * states + from]);
            }
            normalise(&mut ahead);
            normalise(&mut pairs);
            visit(step, &pairs);
        }
        log_likelihood
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn posteriors_equal_a_sum_over_every_path() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
        let mut numbers = |count| (0..count).map(|_| random.random_range(0.01..1.0)).collect::<Vec<f64>>();
        let (mut transitions, mut start, evidence) = (numbers(16), numbers(4), numbers(4 * 6));
        transitions.chunks_mut(4).chain([&mut start[..]]).for_each(|row| _ = normalise(row));
        let (mut expected, mut total) = ([[0.0; 16]; 6], 0.0);
        for path in 0..4usize.pow(7) {
            let state = |place: usize| path >> (2 * place) & 3;
            let pair = |step: usize| 4 * state(step) + state(step + 1);
            let steps = (0..6).map(|step| transitions[pair(step)] * evidence[4 * step + state(step + 1)]);
            let chance = start[state(0)] * steps.product::<f64>();
            (0..6).for_each(|step| expected[step][pair(step)] += chance);
            total += chance;
        }
        let mut found = [[0.0; 16]; 6];
        let chain = Chain { states: 4, transitions };
        let log_likelihood = chain.posteriors(&start, &evidence, |step, pairs| found[step].copy_from_slice(pairs));
        assert!((log_likelihood - total.ln()).abs() < 1e-10);
        assert!(found.as_flattened().iter().zip(expected.as_flattened()).all(|(a, b)| (a - b / total).abs() < 1e-10));
    }
}
