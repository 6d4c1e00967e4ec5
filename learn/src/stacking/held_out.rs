//! A site's held-out rows as the stack sees them: each scored only by members that did not learn from it.

use std::sync::Arc;

use jam_model::forms::Chair;
use jam_model::{Evidence, ScoreLane, Unsound, math, require, vectorised};
use jam_table::bins::BLOCK_ROWS;
use rayon::prelude::*;

use super::{Candidate, Rows, Weights};
use crate::fixed::{add_into, to_fixed};
use crate::guard::{Layout, MOST_LOSS, Word};
use crate::kernels::{RUN_STEP, add_dots, sum, within};
use crate::shard::Shard;

/// Up to a block of rows of one fold and half, padded with weightless ones.
pub(super) struct Piece {
    pub half: u8,
    /// Where its rows are in the shard.
    pub rows: std::ops::Range<usize>,
    pub labels: Vec<u8>,
    pub weights: Vec<f32>,
    /// For each candidate and each class after the first, a run of its evidence less the first class's.
    evidence: Vec<f32>,
    /// For each scored candidate, the [doubts](jam_model::Classifier::doubts) of its first member in this fold.
    doubts: Arc<[Vec<f32>]>,
}

pub struct HeldOut {
    pub(super) classes: usize,
    pub(super) candidates: usize,
    pub(super) pieces: Vec<Piece>,
}

impl HeldOut {
    pub fn score(shard: &Shard, candidates: &[Candidate]) -> Result<Self, Unsound> {
        for (share, classifiers) in candidates.iter().flat_map(|candidate| &candidate.members) {
            require(share.is_finite() && classifiers.len() == shard.folds(), "a member lacks a fold")?;
            classifiers.iter().try_for_each(|classifier| classifier.check(shard.shape()))?;
        }
        let mut pieces = Vec::new();
        for (fold, halves) in
            shard.parts.chunks_exact(2).enumerate().filter(|(_, halves)| halves[0].start < halves[1].end)
        {
            let compile = |candidate: &Candidate| {
                candidate.members.iter().map(|(share, classifiers)| (*share, classifiers[fold].compile())).collect()
            };
            let compiled: Vec<Vec<(f32, Evidence)>> = candidates.iter().map(compile).collect();
            let doubts_of = |candidate: &Candidate| candidate.members.first().map(|(_, folds)| folds[fold].doubts());
            let doubts: Arc<[Vec<f32>]> = candidates.iter().map(|own| doubts_of(own).unwrap_or_default()).collect();
            let blocks = halves.iter().zip(0..).flat_map(|(part, half)| {
                part.clone().step_by(BLOCK_ROWS).map(move |start| (half, start..part.end.min(start + BLOCK_ROWS)))
            });
            let blocks: Vec<_> = blocks.collect();
            pieces.par_extend(
                blocks.into_par_iter().map(|(half, rows)| Piece::score(shard, &compiled, doubts.clone(), half, rows)),
            );
        }
        Ok(Self { classes: shard.classes, candidates: candidates.len(), pieces })
    }

    pub fn check(&self, weights: &Weights) -> Result<(), Unsound> {
        require(weights.bias.len() == self.classes - 1, "the stack has the wrong number of classes")?;
        self.check_candidates(weights.candidates.iter().map(|&(candidate, _)| candidate))
    }

    pub(super) fn check_candidates(&self, mut named: impl ExactSizeIterator<Item = u32>) -> Result<(), Unsound> {
        let fits = named.len() <= self.candidates && named.all(|candidate| (candidate as usize) < self.candidates);
        require(fits, "the stack's weights do not fit its members")
    }

    /// The total of what `write` puts into `length` zeros for each piece.
    pub(super) fn sum_pieces(&self, length: usize, write: impl Fn(&Piece, &mut [i64]) + Sync) -> Vec<i64> {
        let sum_piece = |piece| {
            let mut sums = vec![0; length];
            write(piece, &mut sums);
            sums
        };
        self.pieces.par_iter().map(sum_piece).reduce(|| vec![0; length], added)
    }

    /// That of [`HeldOut::losses_alone`].
    pub fn losses_layout(candidates: usize, reach: Option<f32>, most_weight: f64) -> Layout {
        let word = |most: f32| Word::real_if(reach.map(|_| f64::from(most) * most_weight));
        let half = || {
            Layout::of([word(MOST_LOSS)], candidates.min(1))
                .then([word(reach.unwrap_or(0.0))], candidates.saturating_sub(1))
        };
        [half(), half()].into_iter().collect()
    }

    /// For each half, the loss of each candidate [alone](Weights::alone). With a `reach`, those after the first are given
    /// as differences from the first, which need less noise.
    pub fn losses_alone(&self, prior_bias: &[f32], reach: Option<f32>) -> Result<Vec<i64>, Unsound> {
        self.check(&Weights { candidates: Vec::new(), bias: prior_bias.to_vec() })?;
        let mut sums = vec![0i64; 2 * self.candidates];
        let mut lanes = vec![[0.0; BLOCK_ROWS]; self.classes];
        for piece in &self.pieces {
            let mut first = [0.0; BLOCK_ROWS];
            for (candidate, total) in
                sums[usize::from(piece.half) * self.candidates..][..self.candidates].iter_mut().enumerate()
            {
                piece.log_probabilities(&Weights::alone(candidate, prior_bias), &mut lanes);
                let loss = match reach {
                    None => piece.loss(&lanes, f32::INFINITY),
                    Some(_) if candidate == 0 => {
                        first.iter_mut().zip(piece.losses(&lanes)).for_each(|(first, loss)| *first = loss);
                        piece.loss(&lanes, MOST_LOSS)
                    }
                    Some(reach) => {
                        piece.weighed(piece.losses(&lanes).zip(first).map(|(own, first)| within(own - first, reach)))
                    }
                };
                *total = total.wrapping_add(to_fixed(loss.into()));
            }
        }
        Ok(sums)
    }

    /// The sums that [`Weights::derivatives_layout`] describes.
    pub fn derivatives(&self, rows: Rows, weights: &Weights, reach: Option<f32>) -> Result<Vec<i64>, Unsound> {
        self.check(weights)?;
        let length = weights.derivatives_layout(reach, 1.0).length();
        // Groups of a fixed size keep the rounding the same with any number of threads.
        let sum_group = |pieces: &[Piece]| {
            let mut totals = vec![0.0; length];
            for piece in pieces.iter().filter(|piece| rows.include(piece.half)) {
                add_derivatives(piece, weights, reach, &mut totals);
            }
            totals.into_iter().map(to_fixed).collect()
        };
        Ok(self.pieces.par_chunks(16).map(sum_group).reduce(|| vec![0; length], added))
    }
}

fn added(mut totals: Vec<i64>, more: Vec<i64>) -> Vec<i64> {
    add_into(&mut totals, &more);
    totals
}

impl Piece {
    fn score(
        shard: &Shard,
        candidates: &[Vec<(f32, Evidence)>],
        doubts: Arc<[Vec<f32>]>,
        half: u8,
        rows: std::ops::Range<usize>,
    ) -> Self {
        let length = rows.len().next_multiple_of(RUN_STEP);
        let bins = shard.bins.slice(rows.clone());
        let mut evidence = vec![0.0; candidates.len() * (shard.classes - 1) * length];
        let mut lanes = vec![[0.0; BLOCK_ROWS]; shard.classes];
        for (members, runs) in candidates.iter().zip(evidence.chunks_mut((shard.classes - 1) * length)) {
            for (share, member) in members {
                member.write(bins.block(0), &mut lanes);
                for (run, lane) in runs.chunks_mut(length).zip(&lanes[1..]) {
                    for ((total, own), first) in run[..rows.len()].iter_mut().zip(lane).zip(&lanes[0]) {
                        *total += share * (own - first);
                    }
                }
            }
        }
        let (mut labels, mut weights) =
            (shard.labels[rows.clone()].to_vec(), shard.block_weights(rows.clone()).to_vec());
        labels.resize(length, 0);
        weights.resize(length, 0.0);
        Self { half, rows, labels, weights, evidence, doubts }
    }

    #[inline(always)]
    pub fn evidence(&self, candidate: u32, output: usize, outputs: usize) -> &[f32] {
        &self.evidence[(candidate as usize * outputs + output) * self.labels.len()..][..self.labels.len()]
    }

    /// Fills one lane for each class with a candidate's [testimony](jam_model::forms::Testimony), up to a constant per row.
    pub fn testify(&self, candidate: u32, lanes: &mut [ScoreLane]) {
        let (length, outputs) = (self.labels.len(), lanes.len() - 1);
        lanes[0][..length].fill(0.0);
        for (output, lane) in lanes[1..].iter_mut().enumerate() {
            lane[..length].copy_from_slice(self.evidence(candidate, output, outputs));
        }
        Chair::add(self.doubts.get(candidate as usize).map_or(&[], Vec::as_slice), lanes, length);
    }

    /// Given its evidence for each class.
    pub fn add_candidate(&mut self, lanes: &[ScoreLane]) {
        self.evidence.reserve_exact((lanes.len() - 1) * self.labels.len());
        for lane in &lanes[1..] {
            let differences = lane[..self.rows.len()].iter().zip(&lanes[0]).map(|(own, first)| own - first);
            self.evidence.extend(differences.chain(std::iter::repeat(0.0)).take(self.labels.len()));
        }
    }

    /// Fills one lane for each class.
    #[inline(always)]
    pub fn log_probabilities(&self, weights: &Weights, lanes: &mut [ScoreLane]) {
        let length = self.labels.len();
        lanes[0][..length].fill(0.0);
        for (output, (lane, &bias)) in lanes[1..].iter_mut().zip(&weights.bias).enumerate() {
            lane[..length].fill(bias);
            for &(candidate, weight) in &weights.candidates {
                let evidence = self.evidence(candidate, output, weights.bias.len());
                lane.iter_mut().zip(evidence).for_each(|(logit, evidence)| *logit += weight * evidence);
            }
        }
        math::log_softmax(lanes, length);
    }

    /// Each row's loss, unweighted.
    pub fn losses<'a>(&'a self, log_probabilities: &'a [ScoreLane]) -> impl Iterator<Item = f32> + 'a {
        self.labels.iter().enumerate().map(|(row, &label)| -log_probabilities[usize::from(label)][row])
    }

    /// With no row's counting for more than `most`.
    pub fn loss(&self, log_probabilities: &[ScoreLane], most: f32) -> f32 {
        self.weighed(self.losses(log_probabilities).map(|loss| if loss > most { most } else { loss }))
    }

    /// The weighted sum of one number for each row.
    fn weighed(&self, numbers: impl Iterator<Item = f32>) -> f32 {
        let mut weighted = [0.0; BLOCK_ROWS];
        for ((slot, number), weight) in weighted.iter_mut().zip(numbers).zip(&self.weights) {
            *slot = number * weight;
        }
        sum(&weighted)
    }
}

vectorised! {
    /// With x a parameter's input to class c, and x̄ its mean under p, the gradient is Σ (p − y) x, and the Hessian of
    /// parameters j and k is Σ p (xⱼ − x̄ⱼ) xₖ, both summed over rows and classes. A bias's input is 1 for its class.
    fn add_derivatives(piece: &Piece, weights: &Weights, reach: Option<f32>, totals: &mut [f64]) {
        let (length, outputs) = (piece.labels.len(), weights.bias.len());
        let members = weights.candidates.len() + usize::from(reach.is_some());
        let mut lanes = vec![[0.0; BLOCK_ROWS]; outputs + 1];
        piece.log_probabilities(weights, &mut lanes);
        let mut sums = vec![0.0; totals.len()];
        sums[0] = piece.loss(&lanes, reach.map_or(f32::INFINITY, |_| MOST_LOSS));
        math::exp_lanes(&mut lanes, length);

        // Each member's runs for all classes lie together, so one dot product sums over rows and classes.
        let span = outputs * length;
        let mut inputs = Vec::with_capacity(members * span);
        for &(candidate, _) in &weights.candidates {
            inputs.extend_from_slice(&piece.evidence[candidate as usize * span..][..span]);
        }
        if let Some(reach) = reach {
            weights.centre(&mut inputs, length, reach);
        }
        let (mut chances, mut weighted, mut errors) = (vec![0.0; span], vec![0.0; span], vec![0.0; span]);
        for (output, lane) in lanes[1..].iter().enumerate() {
            let run = output * length..(output + 1) * length;
            chances[run.clone()].copy_from_slice(&lane[..length]);
            let rows = lane.iter().zip(&piece.labels).zip(&piece.weights);
            for ((weighted, error), ((chance, &label), weight)) in weighted[run.clone()].iter_mut().zip(&mut errors[run]).zip(rows) {
                *weighted = weight * chance;
                *error = *weighted - if usize::from(label) == output + 1 { *weight } else { 0.0 };
            }
        }
        let (gradient, hessian) = sums[1..].split_at_mut(members + outputs);
        add_dots(&errors, &inputs, &mut gradient[..members]);
        for (slope, errors) in gradient[members..].iter_mut().zip(errors.chunks(length)) {
            *slope = sum(errors);
        }

        let row_start = |parameter: usize| parameter * (parameter + 1) / 2;
        let centred = &mut errors;
        for (member, input) in inputs.chunks(span).enumerate() {
            let mut mean = [0.0; BLOCK_ROWS];
            for (input, chances) in input.chunks(length).zip(chances.chunks(length)) {
                mean.iter_mut().zip(input).zip(chances).for_each(|((mean, input), chance)| *mean += input * chance);
            }
            let runs = centred.chunks_mut(length).zip(input.chunks(length)).zip(weighted.chunks(length));
            for (output, ((centred, input), weighted)) in runs.enumerate() {
                for (((centred, input), mean), weighted) in centred.iter_mut().zip(input).zip(&mean).zip(weighted) {
                    *centred = weighted * (input - mean);
                }
                hessian[row_start(members + output) + member] = sum(centred);
            }
            add_dots(centred, &inputs, &mut hessian[row_start(member)..][..=member]);
        }
        for (output, weighted) in weighted.chunks(length).enumerate() {
            let row = &mut hessian[row_start(members + output) + members..][..=output];
            add_dots(weighted, &chances, row);
            row.iter_mut().for_each(|product| *product = -*product);
            row[output] += sum(weighted);
        }
        totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += f64::from(sum));
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    impl Piece {
        /// 32 rows of three classes, and three candidates.
        pub(in crate::stacking) fn random(random: &mut Xoshiro256PlusPlus) -> Self {
            Self {
                half: 0,
                doubts: Arc::new([]),
                rows: 0..32,
                labels: (0..32).map(|_| random.random_range(0..3)).collect(),
                weights: (0..32).map(|_| random.random_range(0.0..2.0)).collect(),
                evidence: (0..3 * 2 * 32).map(|_| random.random_range(-2.0..2.0)).collect(),
            }
        }
    }

    #[test]
    fn the_derivatives_match_finite_differences() {
        let piece = Piece::random(&mut Xoshiro256PlusPlus::seed_from_u64(6));
        let derivatives = |[first, second, biases @ ..]: [f32; 4]| {
            let weights = Weights { candidates: vec![(0, first), (2, second)], bias: biases.to_vec() };
            let mut totals = vec![0.0; weights.derivatives_layout(None, 1.0).length()];
            add_derivatives(&piece, &weights, None, &mut totals);
            totals
        };
        let point = [0.4, 0.7, -0.5, 0.2];
        let found = derivatives(point);
        for row in 0..4 {
            let nudged = |by: f32| derivatives(std::array::from_fn(|at| point[at] + if at == row { by } else { 0.0 }));
            let slopes: Vec<f64> =
                nudged(0.01).iter().zip(nudged(-0.01)).map(|(up, down)| (up - down) / 0.02).collect();
            assert!((found[1 + row] - slopes[0]).abs() < 0.005);
            for column in 0..=row {
                assert!((found[5 + row * (row + 1) / 2 + column] - slopes[1 + column]).abs() < 0.005);
            }
        }
    }
}
