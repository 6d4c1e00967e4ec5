//! Rows that arrive in order, with state for each key. This crate has no files, clocks or network.

pub mod features;
mod keys;
mod labels;
pub mod watch;

pub use keys::check_key;
pub use labels::Labels;
