//! A site's held-out rows, as the stack scores them and as its own best member does.

use std::ops::Range;

use jam_model::{Classifier, ScoreLane, math};
use jam_table::bins::BLOCK_ROWS;

use super::held_out::Piece;
use super::{HeldOut, Weights};
use crate::holdout::Fit;
use crate::metrics::ScoredRow;
use crate::shard::{Shard, log_prior};

/// Each piece with its log probabilities, under the weights that were fitted on the other half.
pub(super) fn for_each_scored(held_out: &HeldOut, by_half: &[Weights; 2], mut visit: impl FnMut(&Piece, &[ScoreLane])) {
    let mut lanes = vec![[0.0; BLOCK_ROWS]; by_half[0].bias.len() + 1];
    for piece in &held_out.pieces {
        piece.log_probabilities(&by_half[1 - usize::from(piece.half)], &mut lanes);
        visit(piece, &lanes);
    }
}

/// What a site is told, so as to judge its held-out rows.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub struct Verdict {
    pub positive: Option<u8>,
    /// What 1 stands for among the shard's weights.
    pub weight_unit: f64,
    /// Rows that were held out at random give no figures by the day.
    pub holds_whole_days: bool,
}

impl Verdict {
    /// The weights must have been [checked](HeldOut::check).
    pub fn together(self, shard: &Shard, held_out: &HeldOut, by_half: &[Weights; 2]) -> Vec<ScoredRow> {
        let mut scored = Vec::new();
        for_each_scored(held_out, by_half, |piece, lanes| self.extend(&mut scored, shard, piece.rows.clone(), lanes));
        scored
    }

    /// By the best of a site's members, each of which has a classifier for each fold.
    pub fn alone(self, shard: &Shard, own: &[&[Classifier]]) -> Option<Vec<ScoredRow>> {
        let loss = |classifiers: &[Classifier]| {
            let mut loss = 0.0;
            for_each_block(shard, classifiers, |rows, lanes| {
                for (row, (&label, weight)) in
                    shard.labels[rows.clone()].iter().zip(shard.block_weights(rows)).enumerate()
                {
                    loss -= f64::from(weight * lanes[usize::from(label)][row]);
                }
            });
            loss
        };
        let best = match own {
            [only] => only,
            _ => own.iter().map(|member| (loss(member), member)).min_by(|a, b| a.0.total_cmp(&b.0))?.1,
        };
        let mut scored = Vec::new();
        for_each_block(shard, best, |rows, lanes| self.extend(&mut scored, shard, rows, lanes));
        Some(scored)
    }

    fn extend(self, scored: &mut Vec<ScoredRow>, shard: &Shard, rows: Range<usize>, log_probabilities: &[ScoreLane]) {
        let (mut lanes, mut probabilities) = (log_probabilities.to_vec(), vec![0.0; log_probabilities.len()]);
        math::exp_lanes(&mut lanes, rows.len());
        let positive = self.positive.map(usize::from).filter(|&class| class < lanes.len());
        scored.extend(rows.enumerate().map(|(place, row)| {
            probabilities.iter_mut().zip(&lanes).for_each(|(probability, lane)| *probability = lane[place]);
            let plain = ScoredRow::new(&probabilities, shard.labels[row].into(), positive, shard.keys[row].into());
            let (own, weight) = (plain.beside(&shard.side, row), shard.weight(row) * self.weight_unit as f32);
            ScoredRow { weight, day: own.day.filter(|_| self.holds_whole_days), ..own }
        }));
    }
}

/// The held-out rows, with one member's log probabilities for the site's own mix of classes. Most members learn from
/// another mix if rows are weighted or sampled.
fn for_each_block(shard: &Shard, classifiers: &[Classifier], mut visit: impl FnMut(Range<usize>, &[ScoreLane])) {
    let (mut lanes, own_mix) = (vec![[0.0; BLOCK_ROWS]; shard.classes], log_prior(shard.class_weights()));
    for (classifier, fold) in classifiers.iter().zip(0..) {
        let (plan, rows) = (classifier.form.compile(), shard.scored(Fit::Without(fold)));
        for rows in rows.clone().step_by(BLOCK_ROWS).map(|start| start..rows.end.min(start + BLOCK_ROWS)) {
            plan.logits(shard.bins.slice(rows.clone()).block(0), &mut lanes);
            for (lane, (own, learned)) in lanes.iter_mut().zip(own_mix.iter().zip(&classifier.log_prior)) {
                let shift = own.zip(*learned).map_or(0.0, |(own, learned)| own - learned);
                lane[..rows.len()].iter_mut().for_each(|logit| *logit += shift);
            }
            math::log_softmax(&mut lanes, rows.len());
            visit(rows, &lanes);
        }
    }
}
