//! The questions that fit a detector.

use jam_model::detect::{Ensemble, Scaling};
use jam_table::bins::Input;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum DetectAsk {
    /// Answered by the means of a sample, whose coordinates are first held within `limits`.
    Means { view: View, limits: Vec<[f32; 2]> },
    /// Score a sample, and count the scores in the first level of the grid.
    Score { view: View, ensemble: Ensemble },
    /// Count the children of these cells.
    Refine(Vec<u32>),
}

/// How rows become points, and the share of them to use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct View {
    pub inputs: Vec<Input>,
    pub scaling: Scaling,
    pub share: f32,
}

impl DetectAsk {
    /// A word for the audit log.
    pub fn kind(&self) -> &'static str {
        if matches!(self, Self::Means { .. }) { "detector" } else { "threshold" }
    }
}
