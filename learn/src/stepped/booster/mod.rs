//! Histogram gradient boosting, after Friedman (2001) and Ke et al. (2017).
//!
//! Each round grows one tree for each fit and output. Its first question applies the last round's trees, samples rows
//! by their gradients and returns the roots' histograms. Each further question splits a wave of leaves, and returns
//! the histograms of the smaller children.

mod gradients;
mod grow;
mod histogram;
mod layout;
mod lottery;
mod packed;
mod params;
mod responder;
mod split;
mod stepper;

use jam_model::forms::Split;
pub use params::LEARNERS;
pub use responder::{Responder, answer};
use serde::{Deserialize, Serialize};

use crate::holdout::Fit;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ask {
    /// Answered by the held-out loss, then each tree's [`Totals`](packed::Totals) and root histogram.
    Round(Round),
    /// For each tree. Answered by a histogram for each division.
    Divide(Vec<Vec<Division>>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Round {
    /// In the first round: the fits, and the score at which each output starts.
    start: Option<(Vec<Fit>, Vec<f32>)>,
    /// The splits and leaf values of the last round's trees.
    finished: Vec<(Vec<Split>, Vec<f32>)>,
    columns: Vec<layout::Column>,
    salt: u32,
    /// One for each tree, fit by fit. The later fits drop out once they have stopped.
    scales: Vec<packed::Scale>,
}

/// A split whose feature is a position among the round's columns, and whose bins are that column's cells.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Division {
    split: Split,
    /// Which child's histogram is wanted, if any: the rows that move, or those that stay.
    count_moved: Option<bool>,
}

/// Two classes need only one score, that of the second.
fn outputs_for(classes: usize) -> usize {
    if classes == 2 { 1 } else { classes }
}
