//! Margins as probabilities, after Platt (1999): one slope for all classes and a shift for each, fitted by log loss.

use jam_model::ScoreLane;
use jam_model::forms::Layer;
use jam_table::bins::BLOCK_ROWS;
use rayon::prelude::*;

use super::Design;
use super::descent::log_loss;
use crate::classic::folds::Folds;
use crate::classic::{logs, prior};
use crate::kernels::{dot, sum};
use crate::stepped::dense::Lbfgs;

/// With this many rows for each dimension, margins on the training rows are as good as those on new ones.
const AMPLE_ROWS: usize = 30;
const JUDGING_ROWS: usize = 1_000;

/// One piece's margins. Rows that the margins were fitted on weigh nothing, unless rows are ample.
struct Judged<'a> {
    margins: Vec<ScoreLane>,
    labels: &'a [u8],
    weights: Vec<f32>,
    doubts: Vec<f32>,
}

/// The logits from the margins that `solve` finds, given a weight for each row. `None` if they tell nothing.
pub(super) fn calibrated(design: &Design<'_>, solve: impl Fn(&[f32]) -> Layer + Sync) -> Option<Layer> {
    let labels = &design.examples.labels;
    let (folds, is_ample) = (Folds::new(labels), labels.len() >= AMPLE_ROWS * design.width);
    let without = |fold| {
        let (mut learned, mut held) = (design.weights.clone(), vec![0.0; design.weights.len()]);
        folds
            .divide(fold)
            .0
            .into_iter()
            .for_each(|row| held[row as usize] = std::mem::take(&mut learned[row as usize]));
        judge(design, &solve(&learned), &held)
    };
    let judging = folds.enough_for(if is_ample { 0 } else { JUDGING_ROWS });
    let (layer, held_out) =
        rayon::join(|| solve(&design.weights), || judging.into_par_iter().flat_map_iter(without).collect());
    let judged = if is_ample { judge(design, &layer, &design.weights) } else { held_out };
    let (slope, shifts) = fit_softmax(&judged, logs(&prior(&design.examples.class_weights())));
    let Layer { weights, biases } = design.completed(layer);
    (slope > 0.0).then(|| Layer {
        weights: weights.iter().map(|weight| slope * weight).collect(),
        biases: biases.iter().zip(shifts).map(|(bias, shift)| slope * bias + shift).collect(),
    })
}

fn judge<'a>(design: &'a Design<'_>, layer: &Layer, weights: &[f32]) -> Vec<Judged<'a>> {
    // As if each class had one more row that is right and one that is wrong, so that the slope stays finite.
    let doubts: Vec<f32> = design.examples.class_weights().iter().map(|&weight| 1.0 / (weight as f32 + 2.0)).collect();
    let judge = |piece| {
        let (rows, mut margins) = (design.rows_of(piece), vec![[0.0; BLOCK_ROWS]; design.classes()]);
        design.margins(layer, piece, &mut margins);
        let labels = &design.labels[rows.clone()];
        let doubts = labels.iter().map(|&label| doubts[usize::from(label)]).collect();
        Judged { margins, labels, weights: weights[rows].to_vec(), doubts }
    };
    (0..design.pieces.len()).map(judge).collect()
}

/// The slope and the shifts.
fn fit_softmax(judged: &[Judged<'_>], log_prior: Vec<f32>) -> (f32, Vec<f32>) {
    let total = judged.iter().map(|piece| sum(&piece.weights)).sum::<f32>().max(1e-9);
    let lanes_of = || judged.iter().flat_map(|piece| &piece.margins);
    let rows: usize = judged.iter().map(|piece| piece.labels.len()).sum();
    // The optimiser sees margins of about 1, whatever their scale.
    let unit =
        1.0 / (lanes_of().map(|lane| dot(lane, lane)).sum::<f32>() / (rows * log_prior.len()) as f32).sqrt().max(1e-9);
    let mut lanes = vec![[0.0; BLOCK_ROWS]; log_prior.len()];
    let mut optimiser = Lbfgs::new([vec![0.0], log_prior].concat());
    for _ in 0..60 {
        let Some(point) = &optimiser.proposal else { break };
        let (mut value, mut gradient) = (0.0, vec![0.0; point.len()]);
        for Judged { margins, labels, weights, doubts } in judged {
            for ((lane, margins), shift) in lanes.iter_mut().zip(margins).zip(&point[1..]) {
                lane.iter_mut()
                    .zip(&margins[..labels.len()])
                    .for_each(|(logit, margin)| *logit = point[0] * unit * margin + shift);
            }
            value += f64::from(log_loss(&mut lanes, labels, weights, doubts) / total);
            for (class, (errors, margins)) in lanes.iter().zip(margins).enumerate() {
                gradient[0] += unit * dot(&errors[..labels.len()], margins) / total;
                gradient[1 + class] += sum(&errors[..labels.len()]) / total;
            }
        }
        optimiser.absorb(value, gradient, 1e-5);
    }
    (optimiser.point[0] * unit, optimiser.point[1..].to_vec())
}
