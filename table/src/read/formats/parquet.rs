//! Parquet, column by column and only the columns that are wanted.

use std::fmt::Display;
use std::fs::File;

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use crate::read::block::{Block, Grid, Moment, Stored};
use crate::read::part::{Chunk, Chunks, Heading, Layout, Rows};
use crate::read::{ReadError, limits};

const MOST_CHUNK_ROWS: usize = 8192;

struct Parquet {
    file: SerializedFileReader<File>,
    stored_bytes: u64,
    /// For each heading, its position among the file's leaf columns.
    leaves: Vec<(usize, ColumnDescPtr)>,
    next_group: usize,
    /// For the current row group.
    readers: Vec<Option<ColumnReader>>,
    rows_left: usize,
    rows_read: u64,
    text_bytes: u64,
}

impl From<ParquetError> for ReadError {
    fn from(cause: ParquetError) -> Self {
        Self::caused("the Parquet file cannot be read; write it again, compressed with snappy, zstd or gzip", cause)
    }
}

/// A struct's fields are columns such as `card.country`. A list or a map is one column, which cannot be read.
fn name_of(column: &ColumnDescriptor) -> String {
    if column.max_rep_level() > 0 { column.path().parts()[0].clone() } else { column.path().string() }
}

pub(super) fn open(file: File) -> Result<(Layout, Rows), ReadError> {
    let stored_bytes = file.metadata()?.len();
    let file = SerializedFileReader::new(file)?;
    let metadata = file.metadata().file_metadata();
    let mut leaves: Vec<_> = metadata.schema_descr().columns().iter().cloned().enumerate().collect();
    leaves.dedup_by(|a, b| a.1.max_rep_level() > 0 && name_of(&a.1) == name_of(&b.1));
    let rows = u64::try_from(metadata.num_rows()).unwrap_or(0);
    let unpacked = file.metadata().row_groups().iter().map(|group| u64::try_from(group.total_byte_size()).unwrap_or(0));
    limits::check_expansion(stored_bytes, rows.saturating_mul(leaves.len() as u64))?;
    limits::check_expansion(stored_bytes, unpacked.fold(0, u64::saturating_add))?;
    let heading = |(_, column): &(usize, ColumnDescPtr)| Heading {
        is_index: column.name().starts_with("__index_level_"),
        ..Heading::named(&name_of(column))
    };
    let layout = Layout {
        headings: leaves.iter().map(heading).collect(),
        counts_rows: true,
        expected_chunks: (rows as usize).div_ceil(chunk_rows(leaves.len())),
        ..Layout::default()
    };
    let readers = Vec::new();
    let chunks =
        Parquet { file, stored_bytes, leaves, next_group: 0, readers, rows_left: 0, rows_read: 0, text_bytes: 0 };
    Ok((layout, Rows::new(chunks)))
}

fn chunk_rows(columns: usize) -> usize {
    (limits::CHUNK_CELLS / columns.max(1)).clamp(1, MOST_CHUNK_ROWS)
}

impl Chunks for Parquet {
    fn next(&mut self, wanted: &[bool]) -> Result<Option<Chunk>, ReadError> {
        while self.rows_left == 0 {
            if self.next_group == self.file.num_row_groups() {
                return Ok(None);
            }
            let group = self.file.get_row_group(self.next_group)?;
            let readers = self
                .leaves
                .iter()
                .zip(wanted)
                .map(|((leaf, _), wanted)| wanted.then(|| group.get_column_reader(*leaf)).transpose());
            self.readers = readers.collect::<Result<_, _>>()?;
            self.rows_left = usize::try_from(group.metadata().num_rows()).unwrap_or(0);
            self.next_group += 1;
        }
        let (rows, first_row) = (self.rows_left.min(chunk_rows(self.leaves.len())), self.rows_read + 1);
        let mut columns = Vec::new();
        for (reader, (_, column)) in self.readers.iter_mut().zip(&self.leaves) {
            let mut batch =
                Batch { column, rows, first_row, stored_bytes: self.stored_bytes, text_bytes: &mut self.text_bytes };
            let stored = reader.as_mut().map_or(Ok(Stored::Unread), |reader| batch.read(reader));
            columns.push(stored.map_err(|error| error.in_column(&name_of(column)))?);
        }
        self.rows_left -= rows;
        self.rows_read += rows as u64;
        Ok(Some(Box::new(move || Ok(Block::Columns { first_row, rows, columns }))))
    }
}

/// The next rows of one column.
struct Batch<'a> {
    column: &'a ColumnDescriptor,
    rows: usize,
    first_row: u64,
    stored_bytes: u64,
    text_bytes: &'a mut u64,
}

impl Batch<'_> {
    fn values<T: DataType>(&self, reader: &mut ColumnReaderImpl<T>) -> Result<Vec<Option<T::T>>, ReadError> {
        let (mut levels, mut values) = (Vec::new(), Vec::with_capacity(self.rows));
        let (rows, ..) = reader.read_records(self.rows, Some(&mut levels), None, &mut values)?;
        if rows != self.rows {
            return Err(ParquetError::EOF("a column has too few rows".to_owned()).into());
        }
        if values.len() == rows {
            return Ok(values.into_iter().map(Some).collect());
        }
        let (mut values, present) = (values.into_iter(), self.column.max_def_level());
        Ok(levels.iter().map(|&level| if level == present { values.next() } else { None }).collect())
    }

    fn text<T, D: Display>(&self, values: &[Option<T>], show: impl Fn(&T) -> D) -> Stored {
        Stored::Text(Grid::of_column(values.iter().map(|value| value.as_ref().map(&show)), self.first_row))
    }

    fn read(&mut self, reader: &mut ColumnReader) -> Result<Stored, ReadError> {
        if self.column.max_rep_level() > 0 {
            return Err(ReadError::new("the column holds lists or maps; leave it out with --ignore"));
        }
        Ok(match reader {
            ColumnReader::BoolColumnReader(reader) => self.text(&self.values(reader)?, |&truth| truth),
            ColumnReader::FloatColumnReader(reader) => Stored::Singles(self.values(reader)?),
            ColumnReader::DoubleColumnReader(reader) => Stored::Doubles(self.values(reader)?),
            ColumnReader::Int32ColumnReader(reader) => {
                let is_unsigned = self.column.converted_type() == ConvertedType::UINT_32;
                let widen = |number: i32| if is_unsigned { number.cast_unsigned().into() } else { number.into() };
                self.whole(self.values(reader)?.into_iter().map(|number| number.map(widen)).collect())
            }
            ColumnReader::Int64ColumnReader(reader) => self.whole(self.values(reader)?),
            ColumnReader::Int96ColumnReader(reader) => {
                self.text(&self.values(reader)?, |time| Moment::DateTime(i128::from(time.to_micros()) * 1000))
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                let values = self.values(reader)?;
                self.bytes(values.iter().map(|value| value.as_ref().map(|bytes| bytes.data())).collect())?
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                let values = self.values(reader)?;
                self.bytes(values.iter().map(|value| value.as_ref().map(|bytes| bytes.data())).collect())?
            }
        })
    }

    fn whole(&self, numbers: Vec<Option<i64>>) -> Stored {
        let nanoseconds = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        let (moment, unit): (fn(i128) -> Moment, i128) =
            match (self.column.logical_type_ref(), self.column.converted_type()) {
                (Some(LogicalType::Timestamp(time)), _) => (Moment::DateTime, nanoseconds(&time.unit)),
                (Some(LogicalType::Time(time)), _) => (Moment::Clock, nanoseconds(&time.unit)),
                (_, ConvertedType::TIMESTAMP_MILLIS) => (Moment::DateTime, 1_000_000),
                (_, ConvertedType::TIMESTAMP_MICROS) => (Moment::DateTime, 1000),
                (_, ConvertedType::TIME_MILLIS) => (Moment::Clock, 1_000_000),
                (_, ConvertedType::TIME_MICROS) => (Moment::Clock, 1000),
                (_, ConvertedType::DATE) => (Moment::Date, 86_400_000_000_000),
                (_, ConvertedType::DECIMAL) => return self.text(&numbers, |&digits| self.decimal(digits.into())),
                (_, ConvertedType::UINT_64) => return self.text(&numbers, |number| number.cast_unsigned()),
                _ => return Stored::Whole(numbers),
            };
        Stored::Moments(numbers.into_iter().map(|count| Some(moment(i128::from(count?) * unit))).collect())
    }

    fn decimal(&self, digits: i128) -> String {
        let scale = self.column.type_scale().clamp(0, 76) as usize;
        let mut text = format!("{:0width$}", digits.unsigned_abs(), width = scale + 1);
        if scale > 0 {
            text.insert(text.len() - scale, '.');
        }
        if digits < 0 { format!("-{text}") } else { text }
    }

    fn bytes(&mut self, values: Vec<Option<&[u8]>>) -> Result<Stored, ReadError> {
        // A dictionary lets every row repeat one long value at no cost.
        let length: u64 = values.iter().flatten().map(|bytes| bytes.len() as u64).sum();
        *self.text_bytes += length.saturating_sub(256 * self.rows as u64);
        limits::check_expansion(self.stored_bytes, *self.text_bytes)?;
        if length > 1 << 30 {
            return Err(ReadError::new("the cells are too long to be categories; leave the column out with --ignore"));
        }
        Ok(match (self.column.logical_type_ref(), self.column.converted_type()) {
            (_, ConvertedType::DECIMAL) => self.text(&values, |bytes| {
                let sign = bytes.first().map_or(0, |&first| i128::from(first.cast_signed() >> 7));
                self.decimal(bytes.iter().fold(sign, |digits, &byte| digits << 8 | i128::from(byte)))
            }),
            (Some(LogicalType::Float16), _) => {
                let widen = |bytes: &[u8]| Some(half::f16::from_le_bytes(bytes.try_into().ok()?).to_f32());
                Stored::Singles(values.into_iter().map(|bytes| bytes.and_then(widen)).collect())
            }
            (Some(LogicalType::Uuid), _) => self.text(&values, |bytes| {
                let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(bytes.get(group).unwrap_or_default()));
                groups.join("-")
            }),
            _ => match Grid::of_utf8_column(&values, self.first_row) {
                Some(grid) => Stored::Text(grid),
                None => {
                    self.text(&values, |bytes| std::str::from_utf8(bytes).map_or_else(|_| hex(bytes), str::to_owned))
                }
            },
        })
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
