//! Parquet, through Arrow's reader. Only the wanted columns and rows are fetched, and columns are decoded side by side.

mod window;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, TimeUnit};
use jam_table::ReadOptions;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Encoding, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use rayon::prelude::*;

use self::window::Window;
use super::arrow::columns::{Budget, Leaf};
use super::arrow::{chunk_rows, unless_damaged};
use crate::read::blob::Blob;
use crate::read::block::Block;
use crate::read::part::{Chunk, Chunks, Layout, Rows, wave_size};
use crate::read::share::Portion;
use crate::read::stored::Stored;
use crate::read::{ReadError, limits};

struct Parquet {
    blob: Blob,
    metadata: ArrowReaderMetadata,
    /// Each with the file's columns that hold it.
    leaves: Vec<(Leaf, Range<usize>)>,
    /// The rows of each row group.
    groups: Vec<u64>,
    next_group: usize,
    /// The row that the next group starts with.
    group_end: u64,
    /// For the current row group, each with the places of its leaves.
    readers: Vec<(Vec<usize>, ParquetRecordBatchReader)>,
    unread: Range<u64>,
    budget: Budget,
}

/// `cause` may wrap a failure to fetch the bytes, which says more.
fn unreadable(cause: &(dyn std::error::Error + 'static)) -> ReadError {
    let mut causes = std::iter::successors(Some(cause), |&cause| cause.source());
    let own = causes.find_map(|cause| cause.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref::<ReadError>());
    own.cloned()
        .unwrap_or_else(|| ReadError::caused("the Parquet file is damaged or cannot be read; write it again", cause))
}

impl From<ParquetError> for ReadError {
    fn from(cause: ParquetError) -> Self {
        unreadable(&cause)
    }
}

pub(super) fn open(blob: Blob, portion: Option<Portion>, options: &ReadOptions) -> Result<(Layout, Rows), ReadError> {
    let file = ParquetMetaDataReader::new().parse_and_finish(&Window::new(blob.clone(), []))?;
    let count = |number: i64| u64::try_from(number).unwrap_or(0);
    let groups: Vec<u64> = file.row_groups().iter().map(|group| count(group.num_rows())).collect();
    let rows = groups.iter().copied().fold(0, u64::saturating_add);
    let unpacked = file.row_groups().iter().map(|group| count(group.total_byte_size()));
    limits::check_expansion(blob.size(), unpacked.fold(0, u64::saturating_add))?;
    let metadata = unless_damaged(|| with_chosen_types(Arc::new(file)))?;
    let leaves = Leaf::all_in(metadata.schema().fields());
    limits::check_expansion(blob.size(), rows.saturating_mul(leaves.len().max(1) as u64))?;
    let unread = portion.map_or(0..rows, |portion| portion.of_groups(&groups));
    let layout = Layout {
        headings: leaves.iter().map(Leaf::heading).collect(),
        counts_rows: true,
        expected_chunks: ((unread.end - unread.start) as usize).div_ceil(chunk_rows(leaves.len())),
        ..Layout::default()
    };
    let mut end = 0;
    let placed = |mut leaf: Leaf| {
        leaf.keeps_counts = options.predates_conventions;
        end += leaf.stored_columns;
        let columns = end - leaf.stored_columns..end;
        (leaf, columns)
    };
    let (leaves, budget) = (leaves.into_iter().map(placed).collect(), Budget::default());
    budget.stored_bytes.store(blob.size(), Relaxed);
    let chunks =
        Parquet { blob, metadata, leaves, groups, next_group: 0, group_end: 0, readers: Vec::new(), unread, budget };
    Ok((layout, Rows::new(chunks)))
}

/// Asks for text as codes or as views, neither of which copies a value for each row that has it.
fn with_chosen_types(file: Arc<ParquetMetaData>) -> Result<ArrowReaderMetadata, ReadError> {
    let stated = ArrowReaderMetadata::try_new(file.clone(), ArrowReaderOptions::new())?;
    let mut column = 0;
    let fields = Vec::from_iter(stated.schema().fields().iter().map(|field| chosen_type(field, &file, &mut column)));
    Ok(ArrowReaderMetadata::try_new(file, ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields))))?)
}

/// `column` is the first of the file's columns that the field has, and moves past its last.
fn chosen_type(field: &FieldRef, file: &ParquetMetaData, column: &mut usize) -> FieldRef {
    let retyped = |data_type| Arc::new(Field::clone(field).with_data_type(data_type));
    if let DataType::Struct(fields) = field.data_type() {
        return retyped(DataType::Struct(fields.iter().map(|field| chosen_type(field, file, column)).collect()));
    }
    let first = *column;
    *column += Leaf::all_in(&vec![field.clone()].into())[0].stored_columns;
    let is_coded = || {
        file.row_groups().iter().all(|group| {
            let used = group.column(first).page_encoding_stats_mask();
            used.is_some_and(|used| used.is_only(Encoding::RLE_DICTIONARY) || used.is_only(Encoding::PLAIN_DICTIONARY))
        })
    };
    let is_int96 = || file.file_metadata().schema_descr().column(first).physical_type() == Physical::INT96;
    let values = if let DataType::Dictionary(_, values) = field.data_type() { values } else { field.data_type() };
    retyped(match values {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View if is_coded() => {
            DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into())
        }
        DataType::Utf8 | DataType::LargeUtf8 => DataType::Utf8View,
        DataType::Binary | DataType::LargeBinary => DataType::BinaryView,
        // In nanoseconds, the year 9999 would wrap round.
        DataType::Timestamp(_, zone) if is_int96() => DataType::Timestamp(TimeUnit::Microsecond, zone.clone()),
        other => other.clone(),
    })
}

impl Parquet {
    /// Readers of the current row group from the first unread row on, among which the wanted leaves are shared.
    fn open_group(&mut self, wanted: &[bool]) -> Result<(), ReadError> {
        let group = self.next_group - 1;
        let passed = self.groups[group] - (self.group_end - self.unread.start);
        let places = Vec::from_iter((0..self.leaves.len()).filter(|&place| wanted[place]));
        let open = |places: &[usize]| {
            let columns = || places.iter().flat_map(|&place| self.leaves[place].1.clone());
            let ranges = columns().map(|column| self.metadata.metadata().row_group(group).column(column).byte_range());
            let window =
                Window::new(self.blob.clone(), ranges.map(|(start, length)| start..start.saturating_add(length)));
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(window, self.metadata.clone())
                .with_projection(ProjectionMask::leaves(self.metadata.parquet_schema(), columns()))
                .with_row_groups(vec![group])
                .with_batch_size(chunk_rows(self.leaves.len()));
            Ok((places.to_vec(), if passed > 0 { builder.with_offset(passed as usize) } else { builder }.build()?))
        };
        let shares = places.chunks(places.len().div_ceil(wave_size()).max(1));
        self.readers = unless_damaged(|| shares.map(open).collect())?;
        Ok(())
    }
}

impl Chunks for Parquet {
    fn next(&mut self, wanted: &[bool]) -> Result<Option<Chunk>, ReadError> {
        let Range { start, end } = self.unread;
        if start == end {
            return Ok(None);
        } else if self.group_end <= start {
            while self.group_end <= start {
                self.group_end += self.groups[self.next_group];
                self.next_group += 1;
            }
            self.open_group(wanted)?;
        }
        let rows = chunk_rows(self.leaves.len()).min((end.min(self.group_end) - start) as usize);
        let (leaves, budget, first_row) = (&self.leaves, &self.budget, start + 1);
        let read = |(places, reader): &mut (Vec<usize>, ParquetRecordBatchReader)| {
            let batch =
                reader.next().transpose().map_err(|error| unreadable(&error))?.filter(|batch| batch.num_rows() >= rows);
            let too_few = || unreadable(&ArrowError::ParseError("a column has too few rows".into()));
            let batch = batch.ok_or_else(too_few)?.slice(0, rows);
            places.iter().map(|&place| Ok((place, leaves[place].0.read(&batch, first_row, budget)?))).collect()
        };
        // In two steps, so that the error is that of the first column whatever the threads.
        let shares: Vec<Result<Vec<_>, _>> =
            self.readers.par_iter_mut().map(|reader| unless_damaged(|| read(reader))).collect();
        let mut columns = Vec::from_iter(leaves.iter().map(|_| Stored::Unread));
        for share in shares {
            share?.into_iter().for_each(|(place, stored)| columns[place] = stored);
        }
        self.unread.start += rows as u64;
        Ok(Some(Box::new(move || Ok(Block::Columns { first_row, rows, columns }))))
    }
}
