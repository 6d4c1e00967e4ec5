//! Arrow's batches in memory, and its IPC files and streams. Parquet is read into Arrow too, and shares the [`columns`].

pub(super) mod columns;

use std::fs::File;
use std::io::BufReader;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::ArrowError;

use self::columns::{Budget, Leaf};
use crate::Frame;
use crate::read::block::Block;
use crate::read::part::{Chunk, Chunks, Layout, Rows};
use crate::read::stored::Stored;
use crate::read::stored_part::Stream;
use crate::read::{ReadError, limits};

const MOST_CHUNK_ROWS: usize = 8192;

pub(super) fn chunk_rows(columns: usize) -> usize {
    (limits::CHUNK_CELLS / columns.max(1)).clamp(1, MOST_CHUNK_ROWS)
}

/// The libraries panic on some damaged files.
pub(super) fn unless_damaged<T>(decode: impl FnOnce() -> Result<T, ReadError>) -> Result<T, ReadError> {
    let damaged = |_| Err(ReadError::new("the file is damaged; write it again"));
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(damaged)
}

fn unreadable(cause: ArrowError) -> ReadError {
    ReadError::caused("the Arrow file cannot be read; write it again", cause)
}

struct Ipc {
    batches: Box<dyn RecordBatchReader + Send>,
    leaves: Arc<[Leaf]>,
    /// What is left of the latest batch.
    rest: Option<RecordBatch>,
    next_row: u64,
    stored_bytes: Arc<AtomicU64>,
    budget: Arc<Budget>,
}

pub(super) fn open_file(file: File, stored_bytes: Arc<AtomicU64>) -> Result<(Layout, Rows), ReadError> {
    unless_damaged(|| open(FileReader::try_new_buffered(file, None).map_err(unreadable)?, stored_bytes))
}

pub(super) fn open_stream(stream: Stream, stored_bytes: Arc<AtomicU64>) -> Result<(Layout, Rows), ReadError> {
    unless_damaged(|| open(StreamReader::try_new(BufReader::new(stream), None).map_err(unreadable)?, stored_bytes))
}

pub(super) fn open_frame(Frame { schema, batches, .. }: Frame) -> Result<(Layout, Rows), ReadError> {
    if batches.iter().any(|batch| batch.schema().fields() != schema.fields()) {
        return Err(ReadError::new("its batches do not all have the frame's schema"));
    }
    let bytes: usize = batches.iter().map(RecordBatch::get_array_memory_size).sum();
    open(RecordBatchIterator::new(batches.into_iter().map(Ok), schema), Arc::new(AtomicU64::new(bytes as u64)))
}

fn open(
    batches: impl RecordBatchReader + Send + 'static,
    stored_bytes: Arc<AtomicU64>,
) -> Result<(Layout, Rows), ReadError> {
    let leaves = Leaf::all_in(batches.schema().fields());
    let layout =
        Layout { headings: leaves.iter().map(Leaf::heading).collect(), counts_rows: true, ..Layout::default() };
    let (batches, leaves) = (Box::new(batches), leaves.into());
    Ok((layout, Rows::new(Ipc { batches, leaves, rest: None, next_row: 1, stored_bytes, budget: Arc::default() })))
}

impl Chunks for Ipc {
    fn next(&mut self, wanted: &[bool]) -> Result<Option<Chunk>, ReadError> {
        let batch = loop {
            match self.rest.take() {
                Some(batch) if batch.num_rows() > 0 => break batch,
                _ => self.rest = unless_damaged(|| self.batches.next().transpose().map_err(unreadable))?,
            }
            let Some(batch) = &self.rest else { return Ok(None) };
            let cells = (self.next_row + batch.num_rows() as u64).saturating_mul(self.leaves.len().max(1) as u64);
            limits::check_expansion(self.stored_bytes.load(Relaxed), cells)?;
        };
        let (rows, first_row) = (chunk_rows(self.leaves.len()).min(batch.num_rows()), self.next_row);
        self.next_row += rows as u64;
        self.rest = Some(batch.slice(rows, batch.num_rows() - rows));
        let (leaves, wanted, budget) = (self.leaves.clone(), wanted.to_vec(), self.budget.clone());
        budget.stored_bytes.store(self.stored_bytes.load(Relaxed), Relaxed);
        Ok(Some(Box::new(move || {
            let batch = batch.slice(0, rows);
            let read = |(leaf, is_wanted): (&Leaf, bool)| {
                if is_wanted { leaf.read(&batch, first_row, &budget) } else { Ok(Stored::Unread) }
            };
            Ok(Block::Columns {
                first_row,
                rows,
                columns: leaves.iter().zip(wanted).map(read).collect::<Result<_, _>>()?,
            })
        })))
    }
}
