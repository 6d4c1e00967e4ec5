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

    /// The belief one step on, given each state's likelihood of what was then seen.
    #[inline]
    pub fn filter(&self, belief: &[f64], evidence: impl Fn(usize) -> f64, next: &mut [f64]) {
        for (to, next) in next.iter_mut().enumerate() {
            let arrivals =
                belief.iter().enumerate().map(|(from, chance)| chance * self.transitions[from * self.states + to]);
            *next = arrivals.sum::<f64>() * evidence(to);
        }
        normalise(next);
    }

    /// For a chain of `N` states.
    pub fn table<const N: usize>(&self) -> [[f64; N]; N] {
        std::array::from_fn(|from| std::array::from_fn(|to| self.transitions[from * N + to]))
    }

    /// Forward and backward over a whole series. Calls `visit` with each step and the posterior chance of each pair of
    /// states before and at it, and returns the log-likelihood.
    pub fn posteriors<const N: usize>(
        &self,
        start: [f64; N],
        evidence: &[[f64; N]],
        mut visit: impl FnMut(usize, &[[f64; N]; N]),
    ) -> f64 {
        let (table, mut belief, mut log_likelihood, mut likelihood) = (self.table::<N>(), start, 0.0, 1.0);
        // For each step, the belief before it and the inverse of the chance of what it saw.
        let mut earlier = Vec::with_capacity(evidence.len());
        for evidence in evidence {
            let next = times(moved(belief, &table), *evidence);
            let chance: f64 = next.iter().sum();
            earlier.push((belief, 1.0 / chance));
            belief = times(next, [1.0 / chance; N]);
            likelihood *= chance;
            if likelihood < 1e-100 {
                log_likelihood += std::mem::replace(&mut likelihood, 1.0).ln();
            }
        }
        let (mut ahead, mut pairs) = ([1.0; N], table);
        let backward = std::array::from_fn(|to| table.map(|row| row[to]));
        for (step, (&evidence, &(belief, scale))) in evidence.iter().zip(&earlier).enumerate().rev() {
            let weighted = times(ahead, times(evidence, [scale; N]));
            ahead = moved(weighted, &backward);
            for from in 0..N {
                pairs[from] = times(times(table[from], weighted), [belief[from]; N]);
                // What follows a state that is ruled out could grow without bound.
                ahead[from] = if belief[from] > 1e-200 { ahead[from] } else { 0.0 };
            }
            visit(step, &pairs);
        }
        log_likelihood + likelihood.ln()
    }
}

/// State by state.
#[inline(always)]
pub fn times<const N: usize>(mut a: [f64; N], b: [f64; N]) -> [f64; N] {
    for state in 0..N {
        a[state] *= b[state];
    }
    a
}

/// `belief` after a step that `table` gives the weights of.
#[inline(always)]
pub fn moved<const N: usize>(belief: [f64; N], table: &[[f64; N]; N]) -> [f64; N] {
    let mut next = [0.0; N];
    for (chance, row) in belief.iter().zip(table) {
        for to in 0..N {
            next[to] += chance * row[to];
        }
    }
    next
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
        let keep = |step: usize, pairs: &[[f64; 4]; 4]| found[step].copy_from_slice(pairs.as_flattened());
        let log_likelihood = chain.posteriors(start.as_chunks().0[0], evidence.as_chunks().0, keep);
        assert!((log_likelihood - total.ln()).abs() < 1e-10);
        assert!(found.as_flattened().iter().zip(expected.as_flattened()).all(|(a, b)| (a - b / total).abs() < 1e-10));
    }
}
