//! Minimises a smooth loss of the margins, plus half of `l2` times the squared weights, by L-BFGS. Biases go free.

use jam_model::forms::Layer;
use jam_model::{ScoreLane, math, vectorised};
use jam_table::bins::BLOCK_ROWS;
use rayon::prelude::*;

use super::Design;
use crate::Context;
use crate::kernels::{add_dots, sum};
use crate::stepped::dense::{Lbfgs, layers_from};

const MOST_STEPS: usize = 200;
/// About how many numbers one thread sums at a time. It is fixed, so that sums do not depend on the threads.
const TASK_NUMBERS: usize = 250_000;

pub struct Objective {
    /// Takes each class's margins with the rows' labels and weights, leaves the derivatives in the margins' places,
    /// and returns the loss.
    pub loss: fn(&mut [ScoreLane], &[u8], &[f32]) -> f32,
    pub l2: f32,
    /// It stops when a step promises under this share of the objective.
    pub tolerance: f64,
}

impl Objective {
    /// Two classes get one output, that of the second.
    pub fn minimise(&self, design: &Design<'_>, weights: &[f32], context: &Context<'_>) -> Layer {
        let widths = [design.width, if design.classes() == 2 { 1 } else { design.classes() }];
        let share = 1.0 / weights.iter().sum::<f32>().max(1e-9);
        let pieces: Vec<usize> = (0..design.pieces.len()).collect();
        let task_pieces = TASK_NUMBERS.div_ceil(design.width * design.piece_rows);
        let mut optimiser = Lbfgs::new(vec![0.0; (widths[0] + 1) * widths[1]]);
        for _ in 0..MOST_STEPS {
            let Some(point) = optimiser.proposal.as_ref().filter(|_| !context.is_stopped()) else { break };
            let layer = layers_from(point, &widths).remove(0);
            let sums: Vec<_> =
                pieces.par_chunks(task_pieces).map(|pieces| self.sums(design, weights, &layer, pieces)).collect();

            let mut value: f64 = layer.weights.iter().map(|weight| f64::from(0.5 * self.l2 * weight * weight)).sum();
            let mut gradient: Vec<f32> = layer.weights.iter().map(|weight| self.l2 * weight).collect();
            gradient.resize(point.len(), 0.0);
            for (loss, slopes) in sums {
                value += loss;
                gradient.iter_mut().zip(slopes).for_each(|(total, slope)| *total += slope);
            }
            gradient.iter_mut().for_each(|slope| *slope *= share);
            optimiser.absorb(value * f64::from(share), gradient, self.tolerance);
        }
        layers_from(&optimiser.point, &widths).remove(0)
    }

    /// The loss on some pieces, and its gradient.
    fn sums(&self, design: &Design<'_>, weights: &[f32], layer: &Layer, pieces: &[usize]) -> (f64, Vec<f32>) {
        let (mut loss, mut gradient) = (0.0, vec![0.0; layer.weights.len() + layer.biases.len()]);
        let (by_weights, by_biases) = gradient.split_at_mut(layer.weights.len());
        let mut lanes = vec![[0.0; BLOCK_ROWS]; design.classes()];
        for &piece in pieces {
            let rows = design.rows_of(piece);
            design.margins(layer, piece, &mut lanes);
            loss += f64::from((self.loss)(&mut lanes, &design.labels[rows.clone()], &weights[rows.clone()]));
            let outputs = lanes[design.classes() - by_biases.len()..].iter().map(|lane| &lane[..rows.len()]);
            for ((errors, by_weights), by_bias) in outputs.zip(by_weights.chunks_mut(design.width)).zip(&mut *by_biases)
            {
                add_dots(errors, &design.pieces[piece], by_weights);
                *by_bias += sum(errors);
            }
        }
        (loss, gradient)
    }
}

vectorised! {
    /// A [loss](Objective::loss): the cross-entropy of a softmax against targets that put each row's `doubts` on the
    /// other classes.
    pub fn log_loss(lanes: &mut [ScoreLane], labels: &[u8], weights: &[f32], doubts: &[f32]) -> f32 {
        math::log_softmax(lanes, labels.len());
        let (mut losses, spread): (ScoreLane, f32) = ([0.0; _], 1.0 / (lanes.len() - 1) as f32);
        for (class, lane) in lanes.iter_mut().enumerate() {
            let rows = labels.iter().zip(weights).zip(doubts);
            for ((logit, loss), ((&label, weight), doubt)) in lane.iter_mut().zip(&mut losses).zip(rows) {
                let target = if label == class as u8 { 1.0 - doubt } else { doubt * spread };
                *loss -= weight * target * *logit;
                *logit = weight * (math::exp(*logit) - target);
            }
        }
        sum(&losses)
    }
}
