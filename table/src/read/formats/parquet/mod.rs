//! Parquet. Only the wanted columns and rows are fetched, and the columns are decoded side by side.

mod cells;
mod dictionary;
mod window;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use parquet::column::reader::ColumnReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};
use rayon::prelude::*;

use self::cells::Batch;
use self::window::Window;
use crate::read::blob::Blob;
use crate::read::block::Block;
use crate::read::part::{Chunk, Chunks, Heading, Layout, Rows};
use crate::read::share::Portion;
use crate::read::stored::Stored;
use crate::read::{ReadError, limits};

const MOST_CHUNK_ROWS: usize = 8192;

struct Parquet {
    blob: Blob,
    metadata: ParquetMetaData,
    /// For each heading, its position among the file's leaf columns.
    leaves: Vec<(usize, ColumnDescPtr)>,
    /// The rows of each row group.
    groups: Vec<u64>,
    next_group: usize,
    /// The row that the next group starts with.
    group_end: u64,
    /// For the current row group, once they are wanted.
    readers: Vec<Option<Column>>,
    unread: Range<u64>,
    text_bytes: AtomicU64,
}

struct Column {
    reader: ColumnReader,
    /// If the reader gives codes.
    dictionary: Option<Vec<String>>,
}

impl From<ParquetError> for ReadError {
    fn from(cause: ParquetError) -> Self {
        if let ParquetError::External(cause) = &cause
            && let Some(error) = cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref)
            && let Some(error) = error.downcast_ref::<Self>()
        {
            return error.clone();
        }
        Self::caused("the Parquet file cannot be read; write it again, compressed with snappy, zstd or gzip", cause)
    }
}

/// A struct's fields are columns such as `card.country`. A list or a map is one column, which cannot be read.
fn name_of(column: &ColumnDescriptor) -> String {
    if column.max_rep_level() > 0 { column.path().parts()[0].clone() } else { column.path().string() }
}

pub(super) fn open(blob: Blob, portion: Option<Portion>) -> Result<(Layout, Rows), ReadError> {
    let metadata = ParquetMetaDataReader::new().parse_and_finish(&Window::new(blob.clone(), blob.size()))?;
    let mut leaves: Vec<_> = metadata.file_metadata().schema_descr().columns().iter().cloned().enumerate().collect();
    leaves.dedup_by(|a, b| a.1.max_rep_level() > 0 && name_of(&a.1) == name_of(&b.1));
    let count = |number: i64| u64::try_from(number).unwrap_or(0);
    let groups: Vec<u64> = metadata.row_groups().iter().map(|group| count(group.num_rows())).collect();
    let rows = groups.iter().copied().fold(0, u64::saturating_add);
    let unpacked = metadata.row_groups().iter().map(|group| count(group.total_byte_size()));
    limits::check_expansion(blob.size(), rows.saturating_mul(leaves.len().max(1) as u64))?;
    limits::check_expansion(blob.size(), unpacked.fold(0, u64::saturating_add))?;
    let unread = portion.map_or(0..rows, |portion| portion.of_groups(&groups));
    let heading = |(_, column): &(usize, ColumnDescPtr)| Heading {
        is_index: column.name().starts_with("__index_level_"),
        ..Heading::named(&name_of(column))
    };
    let layout = Layout {
        headings: leaves.iter().map(heading).collect(),
        counts_rows: true,
        expected_chunks: ((unread.end - unread.start) as usize).div_ceil(chunk_rows(leaves.len())),
        ..Layout::default()
    };
    let (readers, text_bytes) = (Vec::new(), AtomicU64::new(0));
    let chunks = Parquet { blob, metadata, leaves, groups, next_group: 0, group_end: 0, readers, unread, text_bytes };
    Ok((layout, Rows::new(chunks)))
}

fn chunk_rows(columns: usize) -> usize {
    (limits::CHUNK_CELLS / columns.max(1)).clamp(1, MOST_CHUNK_ROWS)
}

impl Chunks for Parquet {
    fn next(&mut self, wanted: &[bool]) -> Result<Option<Chunk>, ReadError> {
        let Range { start, end } = self.unread;
        if start == end {
            return Ok(None);
        }
        while self.group_end <= start {
            self.group_end += self.groups[self.next_group];
            self.next_group += 1;
            self.readers.clear();
        }
        self.readers.resize_with(self.leaves.len(), || None);
        let (group, group_rows) = (self.metadata.row_group(self.next_group - 1), self.groups[self.next_group - 1]);
        let passed = group_rows - (self.group_end - start);
        let (rows, first_row) =
            (chunk_rows(self.leaves.len()).min((end.min(self.group_end) - start) as usize), start + 1);
        let (blob, text_bytes) = (&self.blob, &self.text_bytes);
        let read = |open: &mut Option<Column>, leaf: usize, column: &ColumnDescriptor| {
            if column.max_rep_level() > 0 {
                return Err(ReadError::new("the column holds lists or maps; leave it out with --ignore"));
            }
            let open = match open {
                Some(open) => open,
                None => open.insert(Column::open(blob, group.column(leaf), group_rows, passed)?),
            };
            let batch = Batch { column, rows, first_row, stored_bytes: blob.size(), text_bytes };
            batch.read(&mut open.reader, open.dictionary.as_deref())
        };
        let columns =
            self.readers.par_iter_mut().zip(&self.leaves).zip(wanted).map(|((open, (leaf, column)), wanted)| {
                let stored = if *wanted { unless_damaged(|| read(open, *leaf, column)) } else { Ok(Stored::Unread) };
                stored.map_err(|error| error.in_column(&name_of(column)))
            });
        // In two steps, so that the error is that of the first column whatever the threads.
        let columns = columns.collect::<Vec<_>>().into_iter().collect::<Result<Vec<Stored>, ReadError>>()?;
        self.unread.start += rows as u64;
        Ok(Some(Box::new(move || Ok(Block::Columns { first_row, rows, columns }))))
    }
}

/// The library panics on some damaged pages.
fn unless_damaged(decode: impl FnOnce() -> Result<Stored, ReadError>) -> Result<Stored, ReadError> {
    let damaged = |_| Err(ParquetError::General("a page is damaged".to_owned()).into());
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(damaged)
}

impl Column {
    /// At the row after the first `passed` of its group's `rows`.
    fn open(blob: &Blob, chunk: &ColumnChunkMetaData, rows: u64, passed: u64) -> Result<Self, ParquetError> {
        if chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset()) < 0 || chunk.compressed_size() < 0 {
            return Err(ParquetError::General("a column lies outside the file".to_owned()));
        }
        let (start, length) = chunk.byte_range();
        let window = Arc::new(Window::new(blob.clone(), start + length));
        let pages = SerializedPageReader::new(window, chunk, rows as usize, None)?;
        let (mut reader, dictionary) = dictionary::open(chunk, Box::new(pages))?;
        // If there are too few to skip, reading says so.
        match &mut reader {
            ColumnReader::BoolColumnReader(reader) => reader.skip_records(passed as usize),
            ColumnReader::Int32ColumnReader(reader) => reader.skip_records(passed as usize),
            ColumnReader::Int64ColumnReader(reader) => reader.skip_records(passed as usize),
            ColumnReader::Int96ColumnReader(reader) => reader.skip_records(passed as usize),
            ColumnReader::FloatColumnReader(reader) => reader.skip_records(passed as usize),
            ColumnReader::DoubleColumnReader(reader) => reader.skip_records(passed as usize),
            ColumnReader::ByteArrayColumnReader(reader) => reader.skip_records(passed as usize),
            ColumnReader::FixedLenByteArrayColumnReader(reader) => reader.skip_records(passed as usize),
        }?;
        Ok(Self { reader, dictionary })
    }
}
