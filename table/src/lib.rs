//! Files to typed columns, and typed columns to bins. This crate knows nothing of learning.

pub mod bins;
mod cell;
mod identifiers;
mod memory;
mod names;
mod proxy;
mod read;
mod role;
mod side;
mod spilled;
mod spread;
mod suspects;
mod table;
mod tape;
mod truth;
mod vectorised;
mod zone;

pub use cell::{DateOrder, DecimalMark, NEVER_A_VALUE, as_inert_text, parse_category, parse_number, parse_time};
pub use identifiers::Identifiers;
pub use memory::{check_memory, release_memory};
pub use names::{
    canonical_category, category_key, did_you_mean, is_among, name_key, nearest_name, other_cases,
    without_leading_zeros,
};
pub use proxy::check_proxy_variables;
pub use read::{Arrival, CellKind, CellParser, Conventions, Feed, Flow, Wanted, keep_pipes};
pub use read::{
    Batch, Cells, Loaded, ReadError, ReadOptions, Scan, column_names, escaped, printable, read_large_table, read_table,
    site_name,
};
pub use read::{DataShare, TextRows, is_part, listing_digest, visit_cells};
pub use role::{Declared, Role};
pub use side::{Period, SideColumns, SideNames, epoch_seconds, written_time};
pub use spilled::Spilled;
pub use spread::Spread;
pub use suspects::suspect_columns;
pub use table::{Categories, Column, ColumnType, Table, Values};
pub use truth::{means_fraud, positive_by_spelling, truth_of};
pub use zone::Zone;
