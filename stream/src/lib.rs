//! Rows that arrive in order, with state for each key. This crate has no files, clocks or network.
