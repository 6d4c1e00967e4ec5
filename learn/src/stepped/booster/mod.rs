//! Histogram gradient boosting, after Friedman (2001) and Ke et al. (2017).
//!
//! Each round grows one tree for each fit and output. Its first question applies the last round's trees, samples rows
//! by their gradients and returns the roots' histograms. Each further question splits a wave of leaves, and returns
//! the histograms of the smaller children. Histograms show rows, so a guarded job boosts as [`proposed`] says.

mod column_sampler;
mod gradients;
mod grow;
mod histogram;
pub mod layout;
pub mod packed;
mod params;
mod planter;
pub mod proposed;
mod responder;
mod split;
mod stepper;
mod stopping;

use jam_model::forms::Split;
pub use params::{LEAST_L2, SETTINGS, greedy, most_rate, random};
pub use responder::{Responder, answer};
use serde::{Deserialize, Serialize};

use crate::guard::{Layout, Word};
use crate::holdout::Fit;
use crate::shard::prior_logits;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ask {
    /// Those of each histogram.
    cells: u32,
    pub stage: Stage,
}

impl Ask {
    pub fn layout(&self) -> Layout {
        let cells = self.cells as usize;
        match &self.stage {
            Stage::Round(round) => {
                Layout::of([Word::Unbounded], 1 + round.scales.len() * (packed::Totals::LENGTH + cells))
            }
            Stage::Divide(wave) => Layout::of([Word::Unbounded], Division::histograms(wave) * cells),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Stage {
    /// Answered by the held-out loss, then each tree's [`Totals`](packed::Totals) and root histogram.
    Round(Round),
    /// For each tree. Answered by a histogram for each division.
    Divide(Vec<Vec<Division>>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    /// In the first round.
    start: Option<Start>,
    /// The splits and leaf values of the last round's trees.
    pub finished: Vec<(Vec<Split>, Vec<f32>)>,
    pub columns: Vec<layout::Column>,
    salt: u32,
    /// One for each tree, fit by fit. The later fits drop out once they have stopped.
    pub scales: Vec<packed::Scale>,
}

/// A split whose feature is a position among the round's columns, and whose bins are that column's cells.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Division {
    split: Split,
    /// Which child's histogram is wanted, if any: the rows that move, or those that stay.
    pub count_moved: Option<bool>,
}

impl Division {
    fn histograms(wave: &[Vec<Self>]) -> usize {
        wave.iter().flatten().filter(|division| division.count_moved.is_some()).count()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Start {
    fits: Vec<Fit>,
    /// Where each output starts.
    scores: Vec<f32>,
}

impl Start {
    fn new(fits: &[Fit], log_prior: &[Option<f32>]) -> Self {
        let logits = prior_logits(log_prior);
        Self {
            fits: fits.to_vec(),
            scores: if let [first, second] = logits[..] { vec![second - first] } else { logits },
        }
    }
}

/// The class of each tree of a round in turn.
fn classes_of_trees(classes: usize) -> impl Iterator<Item = u8> {
    (classes - outputs_for(classes)..classes).map(|class| class as u8).cycle()
}

/// Two classes need only one score, that of the second.
fn outputs_for(classes: usize) -> usize {
    if classes == 2 { 1 } else { classes }
}
