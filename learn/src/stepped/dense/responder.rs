//! A shard's side of fitting a network: forward and backward over one batch.

use jam_model::forms::{Layer, Network, multiply};
use jam_model::{Unsound, math, require};
use jam_table::bins::{BLOCK_ROWS, Block};
use rayon::prelude::*;

use super::sums::BatchSums;
use super::{Ask, Sample};
use crate::hash::mix;
use crate::holdout::Fit;
use crate::kernels::{RUN_STEP, add_dots, sum};
use crate::shard::Shard;

/// Up to a block of one batch's rows, padded with weightless ones.
struct Piece {
    /// One run for each dimension of the view.
    inputs: Vec<f32>,
    labels: Vec<u8>,
    weights: Vec<f32>,
    /// Where each is in the shard.
    rows: Vec<u32>,
}

pub struct Responder {
    width: usize,
    batch_rows: f32,
    batches: Vec<Vec<Piece>>,
}

pub fn answer(state: &mut Option<Responder>, shard: &Shard, ask: &Ask, sums: &mut Vec<i64>) -> Result<(), Unsound> {
    if let Some(sample) = &ask.start {
        *state = Some(Responder::new(shard, sample)?);
    }
    let responder = state.as_ref().ok_or(Unsound("the network's rows have not been chosen"))?;
    let pieces = responder.batches.get(ask.batch as usize).ok_or(Unsound("there is no such batch"))?;
    for (_, layers) in &ask.models {
        Network::check_layers(layers, responder.width, shard.classes)?;
    }
    let sum_model = |(fit, layers): &(Fit, Vec<Layer>)| sum_batch(shard, pieces, *fit, layers);
    let answers: Vec<BatchSums> = match rayon::current_num_threads() {
        1 => ask.models.iter().map(sum_model).collect(),
        _ => ask.models.par_iter().map(sum_model).collect(),
    };
    answers.iter().for_each(|answer| answer.write(responder.batch_rows, sums));
    Ok(())
}

impl Responder {
    fn new(shard: &Shard, sample: &Sample) -> Result<Self, Unsound> {
        sample.view.check(shard.shape())?;
        require(
            [&sample.shares, &sample.weight_scales].iter().all(|each| each.len() == shard.classes),
            "a sample has the wrong number of classes",
        )?;
        require((1..=1 << 16).contains(&sample.batches), "a sample has a wrong number of batches")?;
        let mut batches = vec![Vec::new(); sample.batches as usize];
        for row in shard.sample(&sample.shares, sample.salt) {
            batches[(mix(shard.keys[row as usize] ^ !sample.salt) % sample.batches) as usize].push(row);
        }
        let weight = |row: usize| shard.weights[row] * sample.weight_scales[usize::from(shard.labels[row])];
        let piece = |rows: &[u32]| {
            let length = rows.len().next_multiple_of(RUN_STEP);
            let bins = shard.bins.select(rows);
            let mut piece = Piece {
                inputs: sample.view.project(Block { rows: length, ..bins.block(0) }),
                labels: rows.iter().map(|&row| shard.labels[row as usize]).collect(),
                weights: rows.iter().map(|&row| weight(row as usize)).collect(),
                rows: rows.to_vec(),
            };
            piece.labels.resize(length, 0);
            piece.weights.resize(length, 0.0);
            piece
        };
        let batches = batches.iter().map(|rows| rows.chunks(BLOCK_ROWS).map(piece).collect()).collect();
        Ok(Self { width: sample.view.width(), batch_rows: sample.batch_rows, batches })
    }
}

fn sum_batch(shard: &Shard, pieces: &[Piece], fit: Fit, layers: &[Layer]) -> BatchSums {
    let parameters = layers.iter().map(|layer| layer.weights.len() + layer.biases.len()).sum();
    let mut sums = BatchSums { gradient: vec![0.0; parameters], ..BatchSums::default() };
    let mut lanes = vec![[0.0; BLOCK_ROWS]; shard.classes];
    let held_out = [shard.held_out(fit), shard.scored(fit)];
    for piece in pieces {
        let length = piece.labels.len();
        let mut activations = Network::activations(layers, &piece.inputs, length);
        let mut errors = activations.pop().unwrap_or_default();
        lanes.iter_mut().zip(errors.chunks(length)).for_each(|(lane, logits)| lane[..length].copy_from_slice(logits));
        math::log_softmax(&mut lanes, length);

        let before = |row: usize| piece.rows.partition_point(|&own| (own as usize) < row);
        let [held, scored] = held_out.clone().map(|rows| before(rows.start)..before(rows.end));
        let loss_of = |row: usize| -piece.weights[row] * lanes[usize::from(piece.labels[row])][row];
        let mut losses: Vec<f32> = (0..length).map(loss_of).collect();
        let mut weights = piece.weights.clone();
        sums.held_out_loss += f64::from(losses[scored.clone()].iter().sum::<f32>());
        sums.held_out_weight += f64::from(weights[scored].iter().sum::<f32>());
        losses[held.clone()].fill(0.0);
        weights[held].fill(0.0);
        sums.training_loss += f64::from(sum(&losses));

        math::exp_lanes(&mut lanes, length);
        for ((errors, lane), class) in errors.chunks_mut(length).zip(&lanes).zip(0..=255) {
            for (((error, chance), &label), weight) in errors.iter_mut().zip(lane).zip(&piece.labels).zip(&weights) {
                *error = weight * (chance - if label == class { 1.0 } else { 0.0 });
            }
        }
        add_gradient(layers, &piece.inputs, &activations, errors, &mut sums.gradient);
    }
    sums
}

/// Backpropagation, from the loss's derivatives by the logits.
fn add_gradient(layers: &[Layer], inputs: &[f32], hidden: &[Vec<f32>], mut errors: Vec<f32>, mut gradient: &mut [f32]) {
    for (index, layer) in layers.iter().enumerate().rev() {
        let (outputs, length) = (layer.biases.len(), errors.len() / layer.biases.len());
        let inputs = index.checked_sub(1).map_or(inputs, |below| &hidden[below]);
        let width = inputs.len() / length;
        let (earlier, own) = gradient.split_at_mut(gradient.len() - layer.weights.len() - outputs);
        let (weights, biases) = own.split_at_mut(layer.weights.len());
        for (output, errors) in errors.chunks(length).enumerate() {
            add_dots(errors, inputs, &mut weights[output * width..][..width]);
            biases[output] += sum(errors);
        }
        if index > 0 {
            let transposed = (0..width).flat_map(|input| layer.weights[input..].iter().step_by(width));
            let mut below = vec![0.0; inputs.len()];
            multiply(&transposed.copied().collect::<Vec<_>>(), &errors, length, &mut below);
            below.iter_mut().zip(inputs).for_each(|(error, &input)| *error = if input > 0.0 { *error } else { 0.0 });
            errors = below;
        }
        gradient = earlier;
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::super::layers_from;
    use super::*;

    #[test]
    fn backpropagation_matches_finite_differences() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
        let mut numbers = |count| (0..count).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f32>>();
        let (widths, inputs, errors, parameters) = ([5, 6, 3], numbers(5 * 16), numbers(3 * 16), numbers(36 + 21));
        let objective = |parameters: &[f32]| -> f32 {
            let activations = Network::activations(&layers_from(parameters, &widths), &inputs, 16);
            activations[1].iter().zip(&errors).map(|(logit, error)| logit * error).sum()
        };
        let (layers, mut gradient) = (layers_from(&parameters, &widths), vec![0.0; parameters.len()]);
        add_gradient(&layers, &inputs, &Network::activations(&layers, &inputs, 16), errors.clone(), &mut gradient);
        for (index, found) in gradient.into_iter().enumerate() {
            let nudged = |by: f32| {
                let mut parameters = parameters.clone();
                parameters[index] += by;
                objective(&parameters)
            };
            let slope = (nudged(1e-3) - nudged(-1e-3)) / 2e-3;
            assert!((found - slope).abs() < 0.01, "parameter {index}: {found} against {slope}");
        }
    }
}
