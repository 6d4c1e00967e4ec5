//! From Parquet's types to a block's.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::schema::types::ColumnDescriptor;

use crate::read::block::Grid;
use crate::read::coded::Coded;
use crate::read::stored::{Gapped, Moments, Stored, Unit};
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
    fn values<T: DataType>(&self, reader: &mut ColumnReaderImpl<T>) -> Result<Gapped<T::T>, ReadError> {
        let (mut levels, mut values) = (Vec::new(), Vec::with_capacity(self.rows));
        let (rows, ..) = reader.read_records(self.rows, Some(&mut levels), None, &mut values)?;
        if rows != self.rows {
            return Err(ParquetError::EOF("a column has too few rows".to_owned()).into());
        }
        let present = self.column.max_def_level();
        let is_filled = (values.len() < rows).then(|| levels.iter().map(|&level| level == present).collect());
        Ok(Gapped { values, is_filled })
    }

    fn text<'v, T: 'v, D: Display>(
        &self,
        values: impl Iterator<Item = Option<&'v T>>,
        show: impl Fn(&T) -> D,
    ) -> Stored {
        Stored::Text(Grid::of_column(values.map(|value| value.map(&show)), self.first_row))
    }

    fn coded(&self, dictionary: &[impl AsRef<str>], codes: Gapped<u32>) -> Result<Stored, ReadError> {
        let coded = Coded::new(dictionary, codes, self.first_row).map(Box::new).map(Stored::Coded);
        Ok(coded.ok_or_else(|| ParquetError::General("a code is not in its dictionary".to_owned()))?)
    }

    /// With a `dictionary`, the reader gives codes into it.
    pub fn read(&self, reader: &mut ColumnReader, dictionary: Option<&[String]>) -> Result<Stored, ReadError> {
        if let (ColumnReader::Int32ColumnReader(reader), Some(dictionary)) = (&mut *reader, dictionary) {
            return self.coded(dictionary, self.values(reader)?.map(i32::cast_unsigned));
        }
        Ok(match reader {
            ColumnReader::BoolColumnReader(reader) => {
                self.coded(&["false", "true"], self.values(reader)?.map(u32::from))?
            }
            ColumnReader::FloatColumnReader(reader) => Stored::Singles(self.values(reader)?),
            ColumnReader::DoubleColumnReader(reader) => Stored::Doubles(self.values(reader)?),
            ColumnReader::Int32ColumnReader(reader) => {
                let is_unsigned = self.column.converted_type() == ConvertedType::UINT_32;
                let widen = |number: i32| if is_unsigned { number.cast_unsigned().into() } else { number.into() };
                self.whole(self.values(reader)?.map(widen))
            }
            ColumnReader::Int64ColumnReader(reader) => self.whole(self.values(reader)?),
            ColumnReader::Int96ColumnReader(reader) => {
                let counts = self.values(reader)?.map(|time| time.to_micros());
                Stored::Moments(Moments { counts, unit: Unit::Micros, is_clock: false })
            }
            ColumnReader::ByteArrayColumnReader(reader) => {
                self.bytes(self.values(reader)?.iter().map(|value| value.map(|bytes| bytes.data())).collect())?
            }
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                self.bytes(self.values(reader)?.iter().map(|value| value.map(|bytes| bytes.data())).collect())?
            }
        })
    }

    fn whole(&self, numbers: Gapped<i64>) -> Stored {
        let unit_of = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => Unit::Millis,
            TimeUnit::MICROS => Unit::Micros,
            TimeUnit::NANOS => Unit::Nanos,
        };
        let (unit, is_clock) = match (self.column.logical_type_ref(), self.column.converted_type()) {
            (Some(LogicalType::Timestamp(time)), _) => (unit_of(&time.unit), false),
            (Some(LogicalType::Time(time)), _) => (unit_of(&time.unit), true),
            (_, ConvertedType::TIMESTAMP_MILLIS) => (Unit::Millis, false),
            (_, ConvertedType::TIMESTAMP_MICROS) => (Unit::Micros, false),
            (_, ConvertedType::TIME_MILLIS) => (Unit::Millis, true),
            (_, ConvertedType::TIME_MICROS) => (Unit::Micros, true),
            (_, ConvertedType::DATE) => (Unit::Days, false),
            (_, ConvertedType::DECIMAL) => return self.text(numbers.iter(), |&digits| self.decimal(digits.into())),
            (_, ConvertedType::UINT_64) => return self.text(numbers.iter(), |number| number.cast_unsigned()),
            _ => return Stored::Whole(numbers),
        };
        Stored::Moments(Moments { counts: numbers, unit, is_clock })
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
            (_, ConvertedType::DECIMAL) => self.text(values.iter().map(Option::as_ref), |bytes| {
                let sign = bytes.first().map_or(0, |&first| i128::from(first.cast_signed() >> 7));
                self.decimal(bytes.iter().fold(sign, |digits, &byte| digits << 8 | i128::from(byte)))
            }),
            (Some(LogicalType::Float16), _) => {
                let widen = |bytes: &[u8]| Some(half::f16::from_le_bytes(bytes.try_into().ok()?).to_f32());
                let numbers: Vec<Option<f32>> = values.into_iter().map(|bytes| bytes.and_then(widen)).collect();
                let is_filled = Some(numbers.iter().map(Option::is_some).collect());
                Stored::Singles(Gapped { values: numbers.into_iter().flatten().collect(), is_filled })
            }
            (Some(LogicalType::Uuid), _) => self.text(values.iter().map(Option::as_ref), |bytes| {
                let groups = [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(bytes.get(group).unwrap_or_default()));
                groups.join("-")
            }),
            _ => match Grid::of_utf8_column(&values, self.first_row) {
                Some(grid) => Stored::Text(grid),
                None => self.text(values.iter().map(Option::as_ref), |bytes| {
                    std::str::from_utf8(bytes).map_or_else(|_| hex(bytes), str::to_owned)
                }),
            },
        })
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
