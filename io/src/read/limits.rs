//! Limits far above real use, so that a wrong or hostile file is refused before it fills the memory.

use super::ReadError;

pub const MAX_COLUMNS: usize = 50_000;
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// Rows are numbered in 32 bits.
const MAX_CELLS: u64 = 4_000_000_000;
/// How many bytes or cells one stored byte may stand for, once there are more than [`SMALL`].
const MAX_EXPANSION: u64 = 500;
const SMALL: u64 = 64 << 20;
/// How many cells one chunk may become.
pub(crate) const CHUNK_CELLS: usize = 1 << 20;

pub(crate) fn check_columns(columns: usize) -> Result<(), ReadError> {
    if columns <= MAX_COLUMNS {
        return Ok(());
    }
    Err(ReadError::new(format_args!("there are more than {MAX_COLUMNS} columns; keep fewer, with one row a line")))
}

pub(crate) fn line_too_long() -> ReadError {
    let limit = MAX_LINE_BYTES >> 20;
    ReadError::new(format_args!("the line is longer than {limit} MiB; check for a quote that is never closed"))
}

/// `expanded` counts bytes or cells.
pub(crate) fn check_expansion(stored_bytes: u64, expanded: u64) -> Result<(), ReadError> {
    if expanded <= SMALL.max(stored_bytes.saturating_mul(MAX_EXPANSION)) {
        return Ok(());
    }
    Err(ReadError::new(format_args!(
        "the data expands to more than {MAX_EXPANSION} times its stored size; if it is real, give it as plain CSV"
    )))
}

pub(crate) fn check_cells(rows: usize, columns: usize) -> Result<(), ReadError> {
    if (rows as u64).saturating_mul(columns.max(1) as u64) <= MAX_CELLS {
        return Ok(());
    }
    Err(ReadError::new("there are more than 4 billion cells; divide the rows among several agents"))
}

pub(crate) fn out_of_memory<E>(_: E) -> ReadError {
    ReadError::new("the data does not fit in memory; divide the rows among several agents, or --ignore columns")
}
