//! Fitted models: their forms, their file format and fast scoring. This crate does not know how they were fitted.

mod bin_set;
pub mod detect;
mod file;
#[cfg(test)]
mod fixtures;
pub mod forms;
mod lines;
pub mod math;
mod oddities;
mod oddity_counts;
mod onnx;
mod outputs;
#[cfg(test)]
mod plain;
pub mod points;
mod reasons;
mod scorer;
mod split;
mod stack;
mod summary;
pub mod text;

pub use bin_set::BinSet;
pub use file::{Model, ModelError, seal, unseal, write_atomically};
pub use forms::{Classifier, Evidence, Member};
use jam_table::bins::{BLOCK_ROWS, Feature};
pub use jam_table::vectorised;
pub use lines::end_torn_line;
pub use oddities::{Expectation, Oddity};
pub use oddity_counts::{OddityCounter, OddityCounts};
pub use onnx::OnnxError;
pub use outputs::{Answer, Answers, Output, OutputType, Prepared, likeliest};
pub use reasons::Reasons;
pub use scorer::Scorer;
pub use split::{LatestRows, Split};
pub use stack::Stack;
pub use summary::*;

/// One class's scores for one block of rows.
pub type ScoreLane = [f32; BLOCK_ROWS];

/// A label fits in a byte.
pub const MAX_CLASSES: usize = 255;

/// What a form must fit: the features it may read and the classes it scores.
#[derive(Clone, Copy, Debug)]
pub struct Shape<'a> {
    pub features: &'a [Feature],
    pub classes: usize,
}

impl Shape<'_> {
    /// The number of bins of a feature that must exist.
    pub fn bin_count(&self, feature: u32) -> Result<usize, Unsound> {
        self.features.get(feature as usize).map(Feature::bin_count).ok_or(Unsound("it reads an unknown feature"))
    }
}

/// Why a model from a file or from another site cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unsound(pub &'static str);

pub fn require(holds: bool, otherwise: &'static str) -> Result<(), Unsound> {
    if holds { Ok(()) } else { Err(Unsound(otherwise)) }
}

fn require_finite<'a>(values: impl IntoIterator<Item = &'a f32>) -> Result<(), Unsound> {
    require(values.into_iter().all(|value| value.is_finite()), "it holds a number that is not finite")
}
