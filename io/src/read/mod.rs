//! Files to typed columns. Every command reads through this module.
//!
//! A [`listing`] finds the parts, or one [`share`] of them.
//! A [`source`] gives bytes, one of the [`formats`] cuts them into chunks, and any thread turns a chunk into a
//! [`block`] of untyped cells. [`load`] then infers types and keeps every row, while [`scan`] is told the types and
//! keeps none. A [`feed`] keeps none either, and gives a pipe's rows as they arrive.

mod blob;
mod block;
mod clock;
mod coded;
mod dictionary;
mod digits;
mod draft;
mod error;
mod feed;
mod formats;
mod lakes;
mod limits;
mod lines;
mod listing;
mod load;
mod part;
mod pipes;
mod reading;
mod s3;
mod scan;
mod settle;
mod share;
mod side;
mod spiller;
mod stored;
mod stored_part;
mod survey;
#[cfg(test)]
mod tests;
mod written;

pub use block::Cells;
pub use error::ReadError;
pub use feed::{Arrival, CellKind, Feed, Flow, Wanted};
pub use listing::listing_digest;
pub use load::{Loaded, column_names, read_large_table, read_table};
pub use pipes::keep_pipes;
pub use scan::{Batch, Scan};
pub use survey::written_type;
pub use written::{TextRows, visit_cells};
