//! A network's loss on some rows, and its gradient.

use std::ops::Range;

use jam_model::forms::{Layer, Network, View, multiply};
use jam_model::math;
use jam_table::bins::{BLOCK_ROWS, BinMatrix, Block};

use super::sums::{BatchSums, MOST_WEIGHT};
use crate::guard::MOST_LOSS;
use crate::kernels::{RUN_STEP, add_dots, squared_lengths, sum};

/// Up to a block of rows, padded with weightless ones.
pub struct Piece {
    /// One run for each dimension of the view.
    inputs: Vec<f32>,
    labels: Vec<u8>,
    weights: Vec<f32>,
    /// Where each is in its table.
    pub rows: Vec<u32>,
}

impl Piece {
    /// Takes `rows` of a table's `bins` and `labels`, each with its `weight`.
    pub fn new(view: &View, bins: &BinMatrix, labels: &[u8], weight: impl Fn(usize) -> f32, rows: &[u32]) -> Self {
        let length = rows.len().next_multiple_of(RUN_STEP);
        let mut piece = Self {
            inputs: view.project(Block { rows: length, ..bins.select(rows).block(0) }),
            labels: rows.iter().map(|&row| labels[row as usize]).collect(),
            weights: rows.iter().map(|&row| weight(row as usize)).collect(),
            rows: rows.to_vec(),
        };
        piece.labels.resize(length, 0);
        piece.weights.resize(length, 0.0);
        piece
    }

    /// Adds the rows outside the places `held` to the training sums, and those at `scored` to the held-out sums.
    /// With `most_gradient`, what one row adds to each is limited as [`BatchSums::layout`] says.
    pub fn add_to(
        &self,
        sums: &mut BatchSums,
        layers: &[Layer],
        [held, scored]: [Range<usize>; 2],
        most_gradient: Option<f32>,
    ) {
        let (length, learns) = (self.labels.len(), held.len() < self.rows.len());
        let mut activations = Network::activations(layers, &self.inputs, length);
        let mut errors = activations.pop().unwrap_or_default();
        let mut lanes = vec![[0.0; BLOCK_ROWS]; errors.len() / length];
        lanes.iter_mut().zip(errors.chunks(length)).for_each(|(lane, logits)| lane[..length].copy_from_slice(logits));
        math::log_softmax(&mut lanes, length);

        let loss_of = |row: usize| -self.weights[row] * lanes[usize::from(self.labels[row])][row];
        let mut losses: Vec<f32> = (0..length).map(loss_of).collect();
        let mut weights = self.weights.clone();
        if most_gradient.is_some() {
            losses.iter_mut().for_each(|loss| *loss = loss.min(MOST_LOSS));
            weights.iter_mut().for_each(|weight| *weight = weight.min(MOST_WEIGHT));
        }
        sums.held_out_loss += f64::from(losses[scored.clone()].iter().sum::<f32>());
        sums.held_out_weight += f64::from(weights[scored].iter().sum::<f32>());
        if !learns {
            return;
        }
        losses[held.clone()].fill(0.0);
        weights[held].fill(0.0);
        sums.training_loss += f64::from(sum(&losses));
        math::exp_lanes(&mut lanes, length);
        for ((errors, lane), class) in errors.chunks_mut(length).zip(&lanes).zip(0..=255) {
            for (((error, chance), &label), weight) in errors.iter_mut().zip(lane).zip(&self.labels).zip(&weights) {
                *error = weight * (chance - if label == class { 1.0 } else { 0.0 });
            }
        }
        if let Some(most) = most_gradient {
            shorten_gradients(layers, &self.inputs, &activations, &mut errors, most);
        }
        add_gradient(layers, &self.inputs, &activations, errors, &mut sums.gradient);
    }
}

/// Scales each row's `errors` so that its gradient is no longer than `most`. In a layer that gradient is the outer
/// product of its errors and inputs, so its length is the product of theirs (Goodfellow, 2015).
fn shorten_gradients(layers: &[Layer], inputs: &[f32], hidden: &[Vec<f32>], errors: &mut [f32], most: f32) {
    let length = errors.len() / layers[layers.len() - 1].biases.len();
    let (mut squares, mut own) = (vec![0.0; length], errors.to_vec());
    for (index, layer) in layers.iter().enumerate().rev() {
        let inputs = index.checked_sub(1).map_or(inputs, |below| &hidden[below]);
        let pairs = squared_lengths(&own, length).into_iter().zip(squared_lengths(inputs, length));
        squares.iter_mut().zip(pairs).for_each(|(square, (errors, inputs))| *square += errors * (inputs + 1.0));
        if index > 0 {
            own = errors_below(layer, &own, inputs, length);
        }
    }
    let scales: Vec<f32> =
        squares.iter().map(|square| if square.is_finite() { (most / square.sqrt()).min(1.0) } else { 0.0 }).collect();
    errors.iter_mut().zip(scales.iter().cycle()).for_each(|(error, scale)| *error *= scale);
}

/// The loss's derivatives by what went into the rectifiers that gave a layer its `inputs`.
fn errors_below(layer: &Layer, errors: &[f32], inputs: &[f32], length: usize) -> Vec<f32> {
    let width = inputs.len() / length;
    let transposed = (0..width).flat_map(|input| layer.weights[input..].iter().step_by(width));
    let mut below = vec![0.0; inputs.len()];
    multiply(&transposed.copied().collect::<Vec<_>>(), errors, length, &mut below);
    below.iter_mut().zip(inputs).for_each(|(error, &input)| *error = if input > 0.0 { *error } else { 0.0 });
    below
}

/// Backpropagation, from the loss's derivatives by the logits.
pub(super) fn add_gradient(
    layers: &[Layer],
    inputs: &[f32],
    hidden: &[Vec<f32>],
    mut errors: Vec<f32>,
    mut gradient: &mut [f32],
) {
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
            errors = errors_below(layer, &errors, inputs, length);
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
