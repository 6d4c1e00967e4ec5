//! Rows that arrive in order, with state for each key. This crate has no files, clocks or network.

pub mod features;
mod keys;
mod labels;
pub mod watch;

pub use keys::keys;
pub use labels::Labels;
