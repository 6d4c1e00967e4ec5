//! Losses and gradients for the two combiners that read a row's columns. Only their sums leave the site.

use jam_model::forms::{Chair, Layer, Network, View};
use jam_model::{ScoreLane, Unsound, math, require};
use jam_table::bins::{BLOCK_ROWS, Block};
use serde::{Deserialize, Serialize};

use super::held_out::Piece;
use super::{HeldOut, Rows};
use crate::fixed::to_fixed;
use crate::guard::{Layout, MOST_LOSS, Word};
use crate::kernels::{add_dots, squared_lengths, sum, within};
use crate::shard::Shard;

/// Answered, for each point, by the loss, its gradient, and the total of the gate's weights for each candidate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slopes {
    pub objective: Objective,
    pub candidates: Vec<u32>,
    pub view: View,
    /// The parameters are a layer's weights, its biases, and any that the objective adds.
    pub points: Vec<(Rows, Vec<f32>)>,
    /// `None` for exact sums.
    pub limits: Option<SlopeLimits>,
}

/// How much of a row enters a gradient. Neither limit depends on the label, so they bias no fit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SlopeLimits {
    /// A row's point in the view is shortened to this length.
    pub length: f32,
    /// A candidate's evidence is held within this.
    pub reach: f32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Objective {
    /// The layer gives each class a logit, and each candidate adds its evidence times a parameter of its own.
    ClassAttribute,
    /// The layer gives each candidate a logit, whose softmax mixes the candidates' opinions.
    Experts { prior: Vec<f32> },
}

impl Slopes {
    /// The layer's outputs, and the parameters after the layer's.
    fn sizes(&self, classes: usize) -> (usize, usize) {
        match self.objective {
            Objective::ClassAttribute => (classes, self.candidates.len()),
            Objective::Experts { .. } => (self.candidates.len(), 0),
        }
    }

    pub fn parameters(&self, classes: usize) -> usize {
        let (outputs, further) = self.sizes(classes);
        outputs * (self.view.width() + 1) + further
    }

    /// Of the answer for one point.
    pub fn length(&self, classes: usize) -> usize {
        1 + self.parameters(classes) + self.candidates.len()
    }

    pub fn layout(&self, classes: usize, most_weight: f64) -> Layout {
        let ((outputs, further), word) = (self.sizes(classes), |most: fn(SlopeLimits) -> f32| {
            Word::real_if(self.limits.map(|limits| f64::from(most(limits)) * most_weight))
        });
        // A row's errors are a difference of two distributions, whose length is at most √2.
        let of_point = Layout::of([word(|_| MOST_LOSS)], 1)
            .then([word(|limits| std::f32::consts::SQRT_2 * limits.length)], outputs * self.view.width())
            .then([word(|_| 1.0)], outputs)
            .then([word(|limits| 2.0 * limits.reach)], further)
            .then([word(|_| 1.0)], self.candidates.len());
        std::iter::repeat_n(of_point, self.points.len()).collect()
    }

    /// The layer and the further parameters.
    pub fn split<'a>(&self, point: &'a [f32], classes: usize) -> (Layer, &'a [f32]) {
        let outputs = self.sizes(classes).0;
        let (weights, rest) = point.split_at(outputs * self.view.width());
        (Layer { weights: weights.into(), biases: rest[..outputs].into() }, &rest[outputs..])
    }

    pub(super) fn sums(&self, shard: &Shard, held_out: &HeldOut) -> Result<Vec<i64>, Unsound> {
        let (classes, length) = (shard.classes, self.length(shard.classes));
        self.view.check(shard.shape())?;
        held_out.check_candidates(self.candidates.iter().copied())?;
        let fits =
            self.points.len() <= 3 && self.points.iter().all(|(_, point)| point.len() == self.parameters(classes));
        require(fits, "a combiner has the wrong number of parameters")?;
        if let Objective::Experts { prior } = &self.objective {
            require(prior.len() == classes, "a prior has the wrong number of classes")?;
        }
        let points: Vec<_> = self.points.iter().map(|(rows, point)| (rows, self.split(point, classes))).collect();
        for (_, (layer, _)) in &points {
            Network::check_layers(std::slice::from_ref(layer), self.view.width(), self.sizes(classes).0)?;
        }
        Ok(held_out.sum_pieces(points.len() * length, |piece, totals| {
            let bins = shard.bins.slice(piece.rows.clone());
            let inputs = self.view.project(Block { rows: piece.labels.len(), ..bins.block(0) });
            let chances = match &self.objective {
                Objective::ClassAttribute => None,
                Objective::Experts { prior } => Some(chances_of_labels(piece, &self.candidates, prior)),
            };
            for ((rows, (layer, further)), totals) in points.iter().zip(totals.chunks_mut(length)) {
                if rows.include(piece.half) {
                    let sums = self.piece_sums(piece, &inputs, chances.as_deref(), layer, further);
                    totals.iter_mut().zip(sums).for_each(|(total, sum)| *total = to_fixed(sum.into()));
                }
            }
        }))
    }

    fn piece_sums(
        &self,
        piece: &Piece,
        inputs: &[f32],
        chances: Option<&[ScoreLane]>,
        layer: &Layer,
        further: &[f32],
    ) -> Vec<f32> {
        let (length, width) = (piece.labels.len(), self.view.width());
        let mut lanes = vec![[0.0; BLOCK_ROWS]; layer.biases.len()];
        let logits = layer.apply(inputs, length);
        lanes.iter_mut().zip(logits.chunks(length)).for_each(|(lane, logits)| lane[..length].copy_from_slice(logits));
        let (most_loss, reach) = self.limits.map_or((f32::INFINITY, f32::INFINITY), |limits| (MOST_LOSS, limits.reach));
        let (loss, tail) = match chances {
            Some(chances) => expect(piece, chances, &mut lanes, most_loss),
            None => add_members(piece, &self.candidates, further, &mut lanes, [most_loss, reach]),
        };
        let shortened = self.limits.map(|limits| shortened(inputs, length, limits.length));
        let inputs = shortened.as_deref().unwrap_or(inputs);
        let mut sums = vec![0.0; 1 + layer.weights.len()];
        sums[0] = loss;
        for (output, errors) in lanes.iter().enumerate() {
            add_dots(&errors[..length], inputs, &mut sums[1 + output * width..][..width]);
        }
        sums.into_iter().chain(lanes.iter().map(|errors| sum(&errors[..length]))).chain(tail).collect()
    }
}

/// The runs of `inputs`, with no row's point longer than `most`.
fn shortened(inputs: &[f32], length: usize, most: f32) -> Vec<f32> {
    let scales: Vec<f32> =
        squared_lengths(inputs, length).iter().map(|square| (most / square.sqrt()).min(1.0)).collect();
    inputs.iter().zip(scales.iter().cycle()).map(|(input, scale)| input * scale).collect()
}

/// For each candidate, the probability that it gives each row's own class.
fn chances_of_labels(piece: &Piece, candidates: &[u32], prior: &[f32]) -> Vec<ScoreLane> {
    let mut opinion = vec![[0.0; BLOCK_ROWS]; prior.len()];
    let of_candidate = |&candidate: &u32| {
        piece.testify(candidate, &mut opinion);
        Chair::form_opinion(prior, &mut opinion, piece.labels.len());
        std::array::from_fn(|row| piece.labels.get(row).map_or(0.0, |&label| opinion[usize::from(label)][row]))
    };
    candidates.iter().map(of_candidate).collect()
}

/// The E step. It turns the gate's logits into the loss's derivatives by them: an expert's gate less its
/// responsibility, which is its share of the row's likelihood. Returns the loss, and each expert's total gate.
fn expect(piece: &Piece, chances: &[ScoreLane], gates: &mut [ScoreLane], most_loss: f32) -> (f32, Vec<f32>) {
    let length = piece.labels.len();
    math::softmax(gates, length);
    let (mut likelihoods, mut totals) = ([1e-12; BLOCK_ROWS], vec![0.0; gates.len()]);
    for (gates, chances) in gates.iter().zip(chances) {
        likelihoods[..length]
            .iter_mut()
            .zip(gates)
            .zip(chances)
            .for_each(|((sum, gate), chance)| *sum += gate * chance);
    }
    for ((gates, chances), total) in gates.iter_mut().zip(chances).zip(totals.chunks_mut(1)) {
        add_dots(&piece.weights, &gates[..length], total);
        for (((gate, chance), likelihood), weight) in
            gates.iter_mut().zip(chances).zip(&likelihoods).zip(&piece.weights)
        {
            *gate *= weight * (1.0 - chance / likelihood);
        }
    }
    let mut loss = [0.0];
    add_dots(
        &piece.weights,
        &likelihoods.map(|likelihood| (-math::ln(likelihood)).min(most_loss))[..length],
        &mut loss,
    );
    (loss[0], totals)
}

/// Adds the candidates' evidence to the columns' logits, and turns those into the loss's derivatives by them. Returns
/// the loss, and its derivative by each candidate's weight.
fn add_members(
    piece: &Piece,
    candidates: &[u32],
    weights: &[f32],
    lanes: &mut [ScoreLane],
    [most_loss, reach]: [f32; 2],
) -> (f32, Vec<f32>) {
    let (length, outputs) = (piece.labels.len(), lanes.len() - 1);
    for (&candidate, weight) in candidates.iter().zip(weights) {
        for (output, lane) in lanes[1..].iter_mut().enumerate() {
            lane.iter_mut()
                .zip(piece.evidence(candidate, output, outputs))
                .for_each(|(logit, own)| *logit += weight * own);
        }
    }
    math::log_softmax(lanes, length);
    let loss = piece.loss(lanes, most_loss);
    math::exp_lanes(lanes, length);
    for (lane, class) in lanes.iter_mut().zip(0..=u8::MAX) {
        for ((chance, &label), weight) in lane.iter_mut().zip(&piece.labels).zip(&piece.weights) {
            *chance = weight * (*chance - f32::from(label == class));
        }
    }
    let mut slopes = vec![0.0; candidates.len()];
    for (&candidate, slope) in candidates.iter().zip(slopes.chunks_mut(1)) {
        for (output, errors) in lanes[1..].iter().enumerate() {
            let evidence = piece.evidence(candidate, output, outputs).iter().map(|&evidence| within(evidence, reach));
            add_dots(&errors[..length], &Vec::from_iter(evidence), slope);
        }
    }
    (loss, slopes)
}

#[cfg(test)]
mod tests {
    use jam_model::forms::Scale;
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn both_gradients_match_finite_differences() {
        let (mut random, prior) = (Xoshiro256PlusPlus::seed_from_u64(3), vec![-1.0, -2.0, -0.5]);
        let (piece, candidates) = (Piece::random(&mut random), vec![0, 2]);
        let inputs: Vec<f32> = (0..2 * 32).map(|_| random.random_range(-1.0..1.0)).collect();
        let view = View { scales: vec![Scale { feature: 0, values: Vec::new() }; 2], one_hots: Vec::new() };
        let chances = chances_of_labels(&piece, &candidates, &prior);
        for (objective, chances) in [(Objective::ClassAttribute, None), (Objective::Experts { prior }, Some(&*chances))]
        {
            let slopes = Slopes {
                objective,
                candidates: candidates.clone(),
                view: view.clone(),
                points: Vec::new(),
                limits: None,
            };
            let point: Vec<f32> = (0..slopes.parameters(3)).map(|_| random.random_range(-1.0..1.0)).collect();
            let sums = |nudged: usize, by: f32| {
                let mut point = point.clone();
                point[nudged] += by;
                let (layer, further) = slopes.split(&point, 3);
                slopes.piece_sums(&piece, &inputs, chances, &layer, further)
            };
            for parameter in 0..point.len() {
                let slope = (sums(parameter, 0.01)[0] - sums(parameter, -0.01)[0]) / 0.02;
                assert!((sums(0, 0.0)[1 + parameter] - slope).abs() < 0.005, "{parameter} of {:?}", slopes.objective);
            }
        }
    }
}
