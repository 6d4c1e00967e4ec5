//! Files to typed columns, and typed columns to bins. This crate knows nothing of learning.

pub mod bins;
mod names;
mod table;

pub use names::{canonical_category, category_key, name_key, nearest_name};
pub use table::{Categories, Column, ColumnType, Table, Values};
