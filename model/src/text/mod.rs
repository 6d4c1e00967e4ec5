//! Models as text that a person can read, in column names and real values.

mod words;

pub use words::{counted, printable, with_commas};
