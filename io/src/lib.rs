//! Sources and sinks: files, folders, pipes, S3, PostgreSQL and Arrow. This crate knows nothing of models.

mod extensions;
mod proxy;
mod read;
mod source;
mod write;

pub use extensions::{FileKind, is_part};
pub use proxy::check_proxy_variables;
pub use read::{
    Arrival, Batch, CellKind, Cells, Feed, Flow, Loaded, ReadError, Scan, TextRows, Wanted, column_names, keep_pipes,
    listing_digest, read_large_table, read_table, visit_cells, written_type,
};
pub use source::{Frame, Place, Source};
pub use write::{Encoded, Format, Kind, Out, Sink, Writer};
