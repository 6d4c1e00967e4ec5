//! Results as Arrow batches.

use std::io;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};

use super::Kind;
use super::parquet::{Cells, list_of, places_of};

pub(super) fn batch(cells: &Cells, columns: &[(String, Kind)]) -> io::Result<RecordBatch> {
    let (places, widths) = places_of(columns);
    let array = |(kind, place): (Kind, usize)| -> ArrayRef {
        let width = widths[list_of(kind)];
        let wholes = cells.wholes.iter().skip(place).step_by(width).copied();
        match kind {
            Kind::Text => {
                let texts =
                    cells.texts(place, width).map(|text| (!text.is_empty()).then(|| String::from_utf8_lossy(text)));
                Arc::new(StringArray::from_iter(texts))
            }
            Kind::Number => {
                let numbers = cells.numbers.iter().skip(place).step_by(width);
                Arc::new(Float32Array::from_iter(numbers.map(|&number| (!number.is_nan()).then_some(number))))
            }
            Kind::Whole => Arc::new(Int64Array::from_iter(wholes)),
            Kind::Time => Arc::new(TimestampMicrosecondArray::from_iter(wholes)),
            Kind::Truth => Arc::new(BooleanArray::from_iter(wholes.map(|cell| Some(cell? != 0)))),
            Kind::Double => {
                Arc::new(Float64Array::from_iter(wholes.map(|cell| Some(f64::from_bits(cell?.cast_unsigned())))))
            }
        }
    };
    let arrays = columns.iter().zip(places).map(|((name, _), place)| (name, array(place), true));
    RecordBatch::try_from_iter_with_nullable(arrays).map_err(io::Error::other)
}
