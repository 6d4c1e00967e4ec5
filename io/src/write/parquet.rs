//! Gathers batches into Parquet's row groups, and encodes the columns of each side by side.

use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{Compression, LogicalType, Repetition, TimeUnit, Type as PhysicalType};
use parquet::column::writer::{ColumnCloseResult, ColumnWriter, get_column_writer, get_typed_column_writer_mut};
use parquet::data_type::{BoolType, ByteArray, ByteArrayType, DataType, DoubleType, FloatType, Int64Type};
use parquet::errors::Result;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::types::Type;
use rayon::prelude::*;

use super::{Kind, Out};

/// How many cells wait in memory to become one row group.
const GROUP_CELLS: usize = 1 << 20;
/// Fewer are not worth a call to the library, so a pipe's single rows are joined.
const BATCH_CELLS: usize = 1 << 10;

/// The cells of each kind, row by row.
#[derive(Default)]
pub struct Cells {
    text: Vec<u8>,
    /// Where each text ends.
    ends: Vec<usize>,
    pub(super) numbers: Vec<f32>,
    pub(super) wholes: Vec<Option<i64>>,
}

impl Cells {
    pub(super) fn push_text(&mut self, text: &str) {
        self.text.extend_from_slice(text.as_bytes());
        self.ends.push(self.text.len());
    }

    pub(super) fn texts(&self, place: usize, width: usize) -> impl ExactSizeIterator<Item = &[u8]> {
        let start = |cell: usize| cell.checked_sub(1).map_or(0, |before| self.ends[before]);
        (place..self.ends.len()).step_by(width).map(move |cell| &self.text[start(cell)..self.ends[cell]])
    }

    fn count(&self) -> usize {
        self.ends.len() + self.numbers.len() + self.wholes.len()
    }

    fn append(&mut self, later: Self) {
        self.ends.extend(later.ends.iter().map(|end| self.text.len() + end));
        self.text.extend(later.text);
        self.numbers.extend(later.numbers);
        self.wholes.extend(later.wholes);
    }

    /// The column that has this `place` among the `width` of its list.
    fn write(&self, kind: Kind, place: usize, width: usize, writer: &mut ColumnWriter<'_>) -> Result<()> {
        let wholes = || self.wholes.iter().skip(place).step_by(width).copied();
        match kind {
            Kind::Text => {
                let texts = || self.texts(place, width);
                // The library's texts are counted shares of a buffer, so each column gets one that no other thread counts.
                let mut own = Vec::new();
                texts().for_each(|text| own.extend_from_slice(text));
                let mut own = Bytes::from(own);
                let share = |text: &[u8]| (!text.is_empty()).then(|| ByteArray::from(own.split_to(text.len())));
                write_cells::<ByteArrayType>(texts().map(share), writer)
            }
            Kind::Number => {
                let numbers = self.numbers.iter().skip(place).step_by(width);
                write_cells::<FloatType>(numbers.map(|&number| (!number.is_nan()).then_some(number)), writer)
            }
            Kind::Whole | Kind::Time => write_cells::<Int64Type>(wholes(), writer),
            Kind::Truth => write_cells::<BoolType>(wholes().map(|cell| Some(cell? != 0)), writer),
            Kind::Double => {
                write_cells::<DoubleType>(wholes().map(|cell| Some(f64::from_bits(cell?.cast_unsigned()))), writer)
            }
        }
    }
}

/// Which of the three lists in [`Cells`] holds a kind.
pub(super) fn list_of(kind: Kind) -> usize {
    match kind {
        Kind::Text => 0,
        Kind::Number => 1,
        Kind::Whole | Kind::Double | Kind::Truth | Kind::Time => 2,
    }
}

/// Each column's kind and its place within its list, and how many columns each list has.
pub(super) fn places_of(columns: &[(String, Kind)]) -> (Vec<(Kind, usize)>, [usize; 3]) {
    let (mut places, mut widths) = (Vec::new(), [0; 3]);
    for &(_, kind) in columns {
        places.push((kind, widths[list_of(kind)]));
        widths[list_of(kind)] += 1;
    }
    (places, widths)
}

fn write_cells<T: DataType>(
    cells: impl ExactSizeIterator<Item = Option<T::T>>,
    writer: &mut ColumnWriter<'_>,
) -> Result<()> {
    let (mut values, mut levels) = (Vec::with_capacity(cells.len()), Vec::with_capacity(cells.len()));
    for cell in cells {
        levels.push(cell.is_some().into());
        values.extend(cell);
    }
    get_typed_column_writer_mut::<T>(writer).write_batch(&values, Some(&levels), None).map(drop)
}

pub struct ParquetWriter<'a> {
    file: SerializedFileWriter<Out<'a>>,
    /// Each column's kind, and its place among those of the same list.
    places: Vec<(Kind, usize)>,
    /// How many columns there are in each list.
    widths: [usize; 3],
    batches: Vec<Cells>,
    waiting_cells: usize,
}

impl<'a> ParquetWriter<'a> {
    pub(super) fn new(out: Out<'a>, columns: &[(String, Kind)]) -> Result<Self> {
        let field = |(name, kind): &(String, Kind)| {
            let field = match kind {
                Kind::Text => Type::primitive_type_builder(name, PhysicalType::BYTE_ARRAY)
                    .with_logical_type(Some(LogicalType::String)),
                Kind::Number => Type::primitive_type_builder(name, PhysicalType::FLOAT),
                Kind::Whole => Type::primitive_type_builder(name, PhysicalType::INT64),
                Kind::Double => Type::primitive_type_builder(name, PhysicalType::DOUBLE),
                Kind::Truth => Type::primitive_type_builder(name, PhysicalType::BOOLEAN),
                Kind::Time => Type::primitive_type_builder(name, PhysicalType::INT64)
                    .with_logical_type(Some(LogicalType::timestamp(false, TimeUnit::MICROS))),
            };
            field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
        };
        let schema = Type::group_type_builder("scores").with_fields(columns.iter().map(field).collect::<Result<_>>()?);
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).set_dictionary_enabled(false);
        let file = SerializedFileWriter::new(out, Arc::new(schema.build()?), Arc::new(properties.build()))?;
        let (places, widths) = places_of(columns);
        Ok(Self { file, places, widths, batches: Vec::new(), waiting_cells: 0 })
    }

    pub(super) fn append(&mut self, cells: Cells) -> Result<()> {
        self.waiting_cells += cells.count();
        match self.batches.last_mut() {
            Some(last) if last.count() < BATCH_CELLS => last.append(cells),
            _ => self.batches.push(cells),
        }
        if self.waiting_cells >= GROUP_CELLS { self.write_group() } else { Ok(()) }
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.write_group()?;
        self.file.close().map(drop)
    }

    fn write_group(&mut self) -> Result<()> {
        if std::mem::take(&mut self.waiting_cells) == 0 {
            return Ok(());
        }
        let (batches, widths) = (std::mem::take(&mut self.batches), self.widths);
        let (schema, properties) = (self.file.schema_descr(), self.file.properties());
        let encode = |(position, &(kind, place)): (usize, &(Kind, usize))| -> Result<(Bytes, ColumnCloseResult)> {
            let mut bytes = TrackedWrite::new(Vec::new());
            let pages = Box::new(SerializedPageWriter::new(&mut bytes));
            let mut writer = get_column_writer(schema.column(position), properties.clone(), pages);
            batches.iter().try_for_each(|cells| cells.write(kind, place, widths[list_of(kind)], &mut writer))?;
            let closed = writer.close()?;
            Ok((bytes.into_inner()?.into(), closed))
        };
        let columns: Vec<_> = self.places.par_iter().enumerate().with_max_len(1).map(encode).collect::<Result<_>>()?;
        let mut group = self.file.next_row_group()?;
        columns.into_iter().try_for_each(|(bytes, closed)| group.append_column(&bytes, closed))?;
        group.close().map(drop)
    }
}
