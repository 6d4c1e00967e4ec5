//! Classifiers see each cell as one byte, its bin.

mod encoder;
mod encoding;
mod matrix;
mod time_part;

pub use encoder::{Cell, Encoder};
pub use encoding::{Bins, Encoding, Feature, Input};
pub use matrix::{BLOCK_ROWS, BinMatrix, Block, Lane};
pub use time_part::TimePart;

/// The bin of an empty cell, in every feature.
pub const MISSING_BIN: u8 = 0;
/// The bin of a category that the feature does not name.
pub const OTHER_BIN: u8 = 1;
pub const FIRST_CATEGORY_BIN: u8 = 2;
/// The most categories that one feature names. A column with more spills into further features.
pub const MAX_CATEGORIES: usize = 254;
pub const MAX_EDGES: usize = 254;
