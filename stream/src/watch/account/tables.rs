//! The three tables of the account model, and their fit by EM.
//!
//! State `2v + s` has the account compromised if `v` is 1, and a fraudster active if `s` is 1.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::watch::chain::{Chain, normalise, times};

pub const STATES: usize = 4;
/// The belief before an account's first slot.
pub const CLEAN: [f64; STATES] = [1.0, 0.0, 0.0, 0.0];
/// What is seen in a slot with no payment. Buckets of amounts follow from 1.
pub const QUIET: u8 = 0;
/// EM ends when a round gains less than this, in nats.
const LEAST_GAIN: f64 = 0.01;

#[derive(Clone, Copy)]
pub struct Step {
    pub seen: u8,
    pub is_compromised: Option<bool>,
}

/// Chances, or the counts that they are made from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tables {
    /// v after each v.
    compromise: [[f64; 2]; 2],
    /// s after each s, while v is 1. While v is 0, so is s.
    activity: [[f64; 2]; 2],
    /// What is seen, for each s and each thing seen before.
    payments: Vec<f64>,
    symbols: usize,
}

impl Tables {
    /// Takeovers are rare and last, and a fraudster pays in bursts, and large amounts as often as small ones.
    fn first_guess(histories: &[Vec<Step>], symbols: usize) -> Self {
        let mut owner = vec![1.0; symbols];
        let owners_steps = histories.iter().flatten().filter(|step| step.is_compromised != Some(true));
        owners_steps.for_each(|step| owner[usize::from(step.seen)] += 1.0);
        normalise(&mut owner);
        let quiet = 0.3 * owner[usize::from(QUIET)];
        let mut fraudster = vec![(1.0 - quiet) / (symbols - 1) as f64; symbols];
        fraudster[usize::from(QUIET)] = quiet;
        Self {
            compromise: [[0.9999, 0.0001], [0.02, 0.98]],
            activity: [[0.7, 0.3], [0.2, 0.8]],
            payments: [owner.repeat(symbols), fraudster.repeat(symbols)].concat(),
            symbols,
        }
    }

    /// The first guess counts as one observation in each row of each table, so a row with no others keeps it.
    pub fn fit(histories: &[Vec<Step>], symbols: usize, rounds: usize) -> Self {
        let prior = Self::first_guess(histories, symbols);
        let (mut tables, mut objective) = (prior.clone(), f64::NEG_INFINITY);
        for _ in 0..rounds {
            let (next, reached) = tables.improved(&prior, histories);
            tables = next;
            if reached - std::mem::replace(&mut objective, reached) < LEAST_GAIN {
                break;
            }
        }
        // Rows that are all known to be good would teach that there are no takeovers.
        if histories.iter().flatten().all(|step| step.is_compromised == Some(false)) {
            tables.compromise = prior.compromise;
        }
        tables
    }

    /// One round of EM, and the log posterior of the tables before it.
    fn improved(&self, prior: &Self, histories: &[Vec<Step>]) -> (Self, f64) {
        let chain = self.chain();
        let counted: Vec<_> = histories.par_chunks(64).map(|histories| self.count(&chain, histories)).collect();
        let mut next = prior.clone();
        let mut objective: f64 = prior.cells().zip(self.cells()).map(|(count, chance)| count * chance.ln()).sum();
        for (counts, log_likelihood) in &counted {
            next.rows().flatten().zip(counts.cells()).for_each(|(total, count)| *total += count);
            objective += log_likelihood;
        }
        next.rows().for_each(|row| _ = normalise(row));
        (next, objective)
    }

    /// Expected counts, and the log-likelihood.
    fn count(&self, chain: &Chain, histories: &[Vec<Step>]) -> (Self, f64) {
        let (mut counts, mut log_likelihood) = (self.clone(), 0.0);
        counts.rows().for_each(|row| row.fill(0.0));
        // For each thing seen after each, the expected moves from each state to each.
        let mut moves = vec![[[0.0; STATES]; STATES]; self.symbols * self.symbols];
        let symbols = || 0..self.symbols as u8;
        let by_cell =
            Vec::from_iter(symbols().flat_map(|before| symbols().map(move |seen| self.evidence(before, seen))));
        for steps in histories {
            let seen_before = |step: usize| step.checked_sub(1).map_or(QUIET, |before| steps[before].seen);
            let evidence = |(place, step): (usize, &Step)| {
                let clean = f64::from(step.is_compromised != Some(true));
                let compromised = f64::from(step.is_compromised != Some(false));
                times(by_cell[self.cell(0, seen_before(place), step.seen)], [clean, clean, compromised, compromised])
            };
            let evidence: Vec<_> = steps.iter().enumerate().map(evidence).collect();
            log_likelihood += chain.posteriors(CLEAN, &evidence, |step, pairs| {
                let sums = moves[self.cell(0, seen_before(step), steps[step].seen)].as_flattened_mut();
                sums.iter_mut().zip(pairs.as_flattened()).for_each(|(sum, chance)| *sum += chance);
            });
        }
        for (cell, pairs) in moves.iter().enumerate() {
            for (pair, chance) in pairs.as_flattened().iter().enumerate() {
                let (from, to) = (pair / STATES, pair % STATES);
                counts.compromise[from / 2][to / 2] += chance;
                counts.activity[from % 2][to % 2] += if to >= 2 { *chance } else { 0.0 };
                counts.payments[to % 2 * moves.len() + cell] += chance;
            }
        }
        (counts, log_likelihood)
    }

    fn cells(&self) -> impl Iterator<Item = &f64> {
        self.compromise.as_flattened().iter().chain(self.activity.as_flattened()).chain(&self.payments)
    }

    fn rows(&mut self) -> impl Iterator<Item = &mut [f64]> {
        let pairs = self.compromise.iter_mut().chain(&mut self.activity).map(|row| &mut row[..]);
        pairs.chain(self.payments.chunks_mut(self.symbols))
    }

    fn cell(&self, active: usize, before: u8, seen: u8) -> usize {
        (active * self.symbols + usize::from(before)) * self.symbols + usize::from(seen)
    }

    pub fn chain(&self) -> Chain {
        let activity =
            |from: usize, to: usize| if to >= 2 { self.activity[from % 2][to % 2] } else { f64::from(to == 0) };
        Chain::new(STATES, |from, to| self.compromise[from / 2][to / 2] * activity(from, to))
    }

    #[inline]
    pub fn evidence(&self, before: u8, seen: u8) -> [f64; STATES] {
        std::array::from_fn(|state| self.payments[self.cell(state % 2, before, seen)])
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    /// Takeovers begin in 1 slot of 200 and end in 1 of 20. Owners pay in 1 slot of 10, and active fraudsters in 9.
    fn histories(labelled_share: f64) -> Vec<Vec<Step>> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(4);
        let mut history = || {
            let (mut compromised, mut active) = (false, false);
            let step = |_| {
                compromised = random.random_bool(if compromised { 0.95 } else { 0.005 });
                active = compromised && random.random_bool(if active { 0.85 } else { 0.4 });
                let seen = random.random_bool(if active { 0.9 } else { 0.1 }).into();
                Step { seen, is_compromised: random.random_bool(labelled_share).then_some(compromised) }
            };
            (0..500).map(step).collect()
        };
        (0..60).map(|_| history()).collect()
    }

    #[test]
    fn em_never_loses_and_finds_the_rates_that_made_the_rows() {
        for histories in [0.0, 0.3].map(histories) {
            let prior = Tables::first_guess(&histories, 2);
            let (mut tables, mut objective) = (prior.clone(), f64::NEG_INFINITY);
            for _ in 0..40 {
                let (next, reached) = tables.improved(&prior, &histories);
                assert!(reached >= objective - 1e-6, "{reached} after {objective}");
                (tables, objective) = (next, reached);
            }
            let [owner, fraudster, ..] = tables.evidence(1, 1);
            let onset = tables.compromise[0][1];
            assert!((owner - 0.1).abs() < 0.03 && (fraudster - 0.9).abs() < 0.08, "{owner} {fraudster}");
            assert!((0.003..0.007).contains(&onset), "{onset}");
        }
    }
}
