//! Typed columns, what a cell and a column mean, and bins. This crate knows nothing of files or of learning.

pub mod bins;
pub mod cell;
mod identifiers;
mod lone_cell;
mod memory;
mod names;
mod options;
mod printing;
mod role;
mod spread;
mod suspects;
mod table;
pub mod tape;
mod truth;
mod vectorised;
pub mod zone;

pub use cell::{DateOrder, DecimalMark, NEVER_A_VALUE, as_inert_text, parse_category, parse_number, parse_time};
pub use identifiers::Identifiers;
pub use lone_cell::CellParser;
pub use memory::{check_memory, free_memory, release_memory};
pub use names::{
    canonical_category, category_key, did_you_mean, is_among, name_key, nearest_name, other_cases,
    without_leading_zeros,
};
pub use options::{Conventions, DataShare, ReadOptions};
pub use printing::{escaped, printable};
pub use role::{Declared, Role, SERIAL_DATES, UNIX_SECONDS};
pub use spread::Spread;
pub use suspects::suspect_columns;
pub use table::{
    Categories, Column, ColumnType, Period, SideColumns, SideNames, Spilled, Table, Values, epoch_seconds, written_time,
};
pub use truth::{means_fraud, positive_by_spelling, truth_of};
pub use zone::Zone;
