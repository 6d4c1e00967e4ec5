//! Moves a large table's cells to a temporary file while it is read, and stops before the memory runs out.

use std::sync::Arc;

use jam_table::tape::Scratch;
use jam_table::{check_memory, free_memory};

use super::ReadError;
use super::draft::DraftColumn;

/// How much is read between two looks at the memory.
const MOST_STEP_BYTES: u64 = 16 << 20;
/// For the next step, and the blocks that are being parsed.
const MARGIN_BYTES: u64 = 3 * MOST_STEP_BYTES;
/// What a job needs for each row before it has binned any.
const BYTES_PER_ROW: u64 = 20;
/// What a dictionary takes for each of its spellings, when it next grows.
const BYTES_PER_SPELLING: u64 = 64;
const BYTES_PER_CELL: u64 = 4;

pub(super) struct Spiller {
    most_held_bytes: u64,
    read_bytes: u64,
    /// Since the last look.
    new_bytes: u64,
    is_spilling: bool,
    scratch: Option<Arc<Scratch>>,
}

impl Spiller {
    pub fn new(most_held_bytes: u64) -> Self {
        Self { most_held_bytes, read_bytes: 0, new_bytes: 0, is_spilling: false, scratch: None }
    }

    fn start(&mut self) {
        if !std::mem::replace(&mut self.is_spilling, true) {
            self.scratch = Scratch::create();
        }
    }

    /// Told about how many rows and columns come next, it says for how many rows to make room.
    pub fn expect(&mut self, rows: usize, columns: usize) -> usize {
        if self.read_bytes + (rows as u64).saturating_mul(columns as u64 * BYTES_PER_CELL) > self.most_held_bytes {
            self.start();
        }
        if self.is_spilling { 0 } else { rows }
    }

    /// After each block, with all the `rows` so far.
    pub fn look(&mut self, columns: &mut [DraftColumn], new_cells: usize, rows: usize) -> Result<(), ReadError> {
        self.new_bytes += new_cells as u64 * BYTES_PER_CELL;
        if self.new_bytes < MOST_STEP_BYTES.min(self.most_held_bytes) {
            return Ok(());
        }
        self.read_bytes += std::mem::take(&mut self.new_bytes);
        let free = free_memory();
        if self.read_bytes > self.most_held_bytes.min(free / 4) {
            self.start();
        }
        if self.is_spilling {
            columns.iter_mut().for_each(DraftColumn::drop_if_identifier);
            columns.iter_mut().for_each(|column| self.spill(column));
        }
        let spellings = columns.iter().map(DraftColumn::spellings).sum::<usize>() as u64;
        match MARGIN_BYTES + rows as u64 * BYTES_PER_ROW + spellings * BYTES_PER_SPELLING {
            needed if needed > free => check_memory(&format!("the first {rows} rows"), needed).map_err(ReadError::new),
            _ => Ok(()),
        }
    }

    pub fn spill(&self, column: &mut DraftColumn) {
        column.spill(self.scratch.as_ref());
    }
}
