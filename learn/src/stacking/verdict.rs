//! How good the stack is on held-out rows: over all sites from sums, and at each site beside its own model.

use jam_model::{Classifier, Loss, ScoreLane, Validation};
use jam_table::bins::BLOCK_ROWS;

use super::held_out::Piece;
use super::{HeldOut, Weights};
use crate::fixed::{from_fixed, to_count, to_fixed};
use crate::holdout::Fit;
use crate::metrics;
use crate::protocol::Comparison;
use crate::shard::Shard;

/// Ranking figures come from a histogram of log-odds between ±16, so that no row's score leaves its site.
const SCORE_CELLS: usize = 2048;
const CELLS_PER_NAT: f32 = 64.0;

/// Fewer held-out rows say too little about a site, and too much about its rows.
const LEAST_COMPARED_ROWS: usize = 30;

/// Each piece with its log probabilities, under the weights that were fitted on the other half.
pub(super) fn for_each_scored(held_out: &HeldOut, by_half: &[Weights; 2], mut visit: impl FnMut(&Piece, &[ScoreLane])) {
    let mut lanes = vec![[0.0; BLOCK_ROWS]; by_half[0].bias.len() + 1];
    for piece in &held_out.pieces {
        piece.log_probabilities(&by_half[1 - usize::from(piece.half)], &mut lanes);
        visit(piece, &lanes);
    }
}

/// The sums behind [`Validation`]: rows, weight, loss, weight classed rightly, then for two classes a histogram.
pub struct Verdict;

impl Verdict {
    pub fn length(classes: usize) -> usize {
        4 + if classes == 2 { 2 * SCORE_CELLS } else { 0 }
    }

    /// The weights must have been [checked](HeldOut::check).
    pub fn sums(held_out: &HeldOut, by_half: &[Weights; 2]) -> Vec<i64> {
        let mut sums = vec![0i64; Self::length(by_half[0].bias.len() + 1)];
        for_each_scored(held_out, by_half, |piece, lanes| {
            sums[0] += piece.rows.len() as i64;
            sums[2] = sums[2].wrapping_add(to_fixed(piece.loss(lanes).into()));
            for (row, (&label, &weight)) in piece.labels.iter().zip(&piece.weights).enumerate() {
                let (label, weight) = (usize::from(label), to_fixed(weight.into()));
                let is_beaten = |(class, lane): (usize, &ScoreLane)| (lane[row], label) > (lanes[label][row], class);
                sums[1] += weight;
                sums[3] += if lanes.iter().enumerate().any(is_beaten) { 0 } else { weight };
                if let [first, second] = lanes {
                    let cell = (second[row] - first[row]) * CELLS_PER_NAT + (SCORE_CELLS / 2) as f32;
                    sums[4 + 2 * (cell as usize).min(SCORE_CELLS - 1) + label] += weight >> 16;
                }
            }
        });
        sums
    }

    pub fn validation(sums: &[i64], folds: u8, positive: Option<usize>) -> Option<Validation> {
        let weight = Some(from_fixed(sums[1])).filter(|&weight| weight > 0.0)?;
        let mut groups: Vec<metrics::Group> = Vec::new();
        if let Some(positive @ (0 | 1)) = positive {
            groups.extend(sums[4..].chunks(2).map(|cell| (to_count(cell[positive]), to_count(cell[1 - positive]))));
            if positive == 1 {
                groups.reverse();
            }
        }
        Some(Validation {
            rows: to_count(sums[0]),
            folds: folds.into(),
            log_loss: from_fixed(sums[2]) / weight,
            accuracy: from_fixed(sums[3]) / weight,
            average_precision: metrics::average_precision(groups.iter().copied()),
            roc_auc: metrics::roc_auc(groups),
        })
    }
}

/// A site's own figures. `own` has each of its members' classifiers for each fold, and the best of them is "alone".
pub fn compare(
    shard: &Shard,
    held_out: &HeldOut,
    by_half: &[Weights; 2],
    own: &[&[Classifier]],
    cohort: usize,
) -> Option<Comparison> {
    if held_out.pieces.iter().map(|piece| piece.rows.len()).sum::<usize>() < LEAST_COMPARED_ROWS.max(cohort) {
        return None;
    }
    let mut together = Moments::default();
    for_each_scored(held_out, by_half, |piece, lanes| together.extend(piece.losses(lanes).zip(&piece.weights)));
    let alone = own.iter().map(|classifiers| loss_alone(shard, classifiers));
    Some(Comparison { alone: alone.min_by(|a, b| a.log_loss.total_cmp(&b.log_loss)), together: together.loss() })
}

fn loss_alone(shard: &Shard, classifiers: &[Classifier]) -> Loss {
    let (mut moments, mut lanes) = (Moments::default(), vec![[0.0; BLOCK_ROWS]; shard.classes]);
    for (classifier, fold) in classifiers.iter().zip(0..) {
        let (plan, rows) = (classifier.form.compile(), shard.scored(Fit::Without(fold)));
        for rows in rows.clone().step_by(BLOCK_ROWS).map(|start| start..rows.end.min(start + BLOCK_ROWS)) {
            plan.logits(shard.bins.slice(rows.clone()).block(0), &mut lanes);
            jam_model::math::log_softmax(&mut lanes, rows.len());
            let losses =
                shard.labels[rows.clone()].iter().enumerate().map(|(row, &label)| -lanes[usize::from(label)][row]);
            moments.extend(losses.zip(&shard.weights[rows]));
        }
    }
    moments.loss()
}

#[derive(Default)]
struct Moments {
    weight: f64,
    squared_weights: f64,
    sum: f64,
    squares: f64,
}

impl Moments {
    fn extend<'a>(&mut self, losses: impl Iterator<Item = (f32, &'a f32)>) {
        for (loss, weight) in losses.map(|(loss, &weight)| (f64::from(loss), f64::from(weight))) {
            self.weight += weight;
            self.squared_weights += weight * weight;
            self.sum += weight * loss;
            self.squares += weight * loss * loss;
        }
    }

    /// With the normal interval of a weighted mean.
    fn loss(&self) -> Loss {
        let mean = self.sum / self.weight;
        let variance = (self.squares / self.weight - mean * mean).max(0.0);
        let reach = 1.96 * (variance * self.squared_weights).sqrt() / self.weight;
        Loss { log_loss: mean, interval: [(mean - reach).max(0.0), mean + reach] }
    }
}
