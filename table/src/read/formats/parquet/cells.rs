//! From Parquet's types to a block's.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::schema::types::ColumnDescriptor;

use crate::read::block::{Grid, Moment, Stored};
use crate::read::coded::Coded;
use crate::read::{ReadError, limits};

/// Only what a cell has beyond this counts towards the limit on expansion.
pub(super) const FREE_TEXT_BYTES: u64 = 256;

/// The next rows of one column.
pub(super) struct Batch<'a> {
    pub column: &'a ColumnDescriptor,
    pub rows: usize,
    pub first_row: u64,
    pub stored_bytes: u64,
    /// Of the whole file so far.
    pub text_bytes: &'a AtomicU64,
}

impl Batch<'_> {
    fn values<T: DataType>(&self, reader: &mut ColumnReaderImpl<T>) -> Result<Vec<Option<T::T>>, ReadError> {
        self.mapped(reader, |value| value)
    }

    fn mapped<T: DataType, U>(
        &self,
        reader: &mut ColumnReaderImpl<T>,
        convert: impl Fn(Option<T::T>) -> U,
    ) -> Result<Vec<U>, ReadError> {
        let (mut levels, mut values) = (Vec::new(), Vec::with_capacity(self.rows));
        let (rows, ..) = reader.read_records(self.rows, Some(&mut levels), None, &mut values)?;
        if rows != self.rows {
            return Err(ParquetError::EOF("a column has too few rows".to_owned()).into());
        }
        if values.len() == rows {
            return Ok(values.into_iter().map(Some).map(convert).collect());
        }
        let (mut values, present) = (values.into_iter(), self.column.max_def_level());
        Ok(levels.iter().map(|&level| if level == present { values.next() } else { None }).map(convert).collect())
    }

    fn text<T, D: Display>(&self, values: &[Option<T>], show: impl Fn(&T) -> D) -> Stored {
        Stored::Text(Grid::of_column(values.iter().map(|value| value.as_ref().map(&show)), self.first_row))
    }

    /// With a `dictionary`, the reader gives codes into it.
    pub fn read(&self, reader: &mut ColumnReader, dictionary: Option<&[String]>) -> Result<Stored, ReadError> {
        if let (ColumnReader::Int32ColumnReader(reader), Some(dictionary)) = (&mut *reader, dictionary) {
            let codes = self.mapped(reader, |code| code.map_or(dictionary.len() as u32 - 1, i32::cast_unsigned))?;
            let coded = Coded::new(dictionary, codes, self.first_row).map(Box::new).map(Stored::Coded);
            return Ok(coded.ok_or_else(|| ParquetError::General("a code is not in its dictionary".to_owned()))?);
        }
        Ok(match reader {
            ColumnReader::BoolColumnReader(reader) => self.text(&self.values(reader)?, |&truth| truth),
            ColumnReader::FloatColumnReader(reader) => Stored::Singles(self.values(reader)?),
            ColumnReader::DoubleColumnReader(reader) => Stored::Doubles(self.values(reader)?),
            ColumnReader::Int32ColumnReader(reader) => {
                let is_unsigned = self.column.converted_type() == ConvertedType::UINT_32;
                let widen = |number: i32| if is_unsigned { number.cast_unsigned().into() } else { number.into() };
                self.whole(self.mapped(reader, |number| number.map(widen))?)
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

    fn bytes(&self, values: Vec<Option<&[u8]>>) -> Result<Stored, ReadError> {
        // A dictionary lets every row repeat one long value at no cost.
        let length: u64 = values.iter().flatten().map(|bytes| bytes.len() as u64).sum();
        let excess = length.saturating_sub(FREE_TEXT_BYTES * self.rows as u64);
        limits::check_expansion(self.stored_bytes, self.text_bytes.fetch_add(excess, Relaxed) + excess)?;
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
