//! Files to typed columns. Every command reads through this module.
//!
//! A [`source`] gives bytes, one of the [`formats`] cuts them into chunks, and any thread turns a chunk into a
//! [`block`] of untyped cells. [`load`] then infers types and keeps every row, while [`scan`] is told the types and
//! keeps none.

mod block;
mod dictionary;
mod error;
mod formats;
mod limits;
mod lines;
mod load;
mod options;
mod part;
mod reading;
mod scan;
mod side;
mod source;
mod survey;
#[cfg(test)]
mod tests;

pub use block::Cells;
pub use error::{ReadError, escaped, printable};
pub use load::{Loaded, column_names, read_table};
pub use options::ReadOptions;
pub use scan::{Batch, Scan};
pub use source::site_name;
