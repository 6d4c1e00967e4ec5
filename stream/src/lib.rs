//! Rows that arrive in order, with state for each key. This crate has no files, clocks or network.

pub mod features;
mod keys;
mod labels;
pub mod watch;

pub use keys::check_key;
pub use labels::Labels;

/// A time that lies further than this beyond all before it may have a mistyped year.
const LEAP_SECONDS: f64 = 300.0 * 86_400.0;
