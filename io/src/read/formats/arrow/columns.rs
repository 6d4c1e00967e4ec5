//! From Arrow's types to a block's.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::types::{self, ArrowPrimitiveType, DecimalType};
use arrow_array::{Array, RecordBatch};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Fields, IntervalUnit, TimeUnit};
use jam_table::zone::rules_of;

use crate::read::block::{Block, Grid};
use crate::read::coded::Coded;
use crate::read::part::Heading;
use crate::read::stored::{Gapped, Moments, Stored, Unit};
use crate::read::{ReadError, limits};

/// Only what a cell has beyond this counts towards the limit on expansion.
const FREE_TEXT_BYTES: u64 = 256;
const DAY: f64 = 86_400.0;
/// As PostgreSQL counts one in an interval.
const MONTH: f64 = 30.0 * DAY;

/// How much text a file has given, against its size. A dictionary lets every row repeat one long value at no cost.
#[derive(Default)]
pub struct Budget {
    pub stored_bytes: AtomicU64,
    text_bytes: AtomicU64,
}

/// A column of a table. A struct's fields are columns such as `card.country`, and a list or a map is one column.
pub struct Leaf {
    /// The names from the outermost struct in.
    path: Vec<String>,
    /// How many of Parquet's columns hold it.
    pub stored_columns: usize,
    /// A duration is its stored count, and not its seconds.
    pub keeps_counts: bool,
}

impl Leaf {
    pub fn all_in(fields: &Fields) -> Vec<Self> {
        let mut leaves = Vec::new();
        for field in fields {
            let inner = match field.data_type() {
                DataType::Struct(inner) => Self::all_in(inner),
                other => vec![Self { path: Vec::new(), stored_columns: stored_columns(other), keeps_counts: false }],
            };
            leaves.extend(
                inner.into_iter().map(|leaf| Self { path: [vec![field.name().clone()], leaf.path].concat(), ..leaf }),
            );
        }
        leaves
    }

    pub fn heading(&self) -> Heading {
        Heading { is_index: self.path[0].starts_with("__index_level_"), ..Heading::named(&self.path.join(".")) }
    }

    pub fn read(&self, batch: &RecordBatch, first_row: u64, budget: &Budget) -> Result<Stored, ReadError> {
        let absent = ReadError::changed_while_read;
        let mut array = batch.column_by_name(&self.path[0]).ok_or_else(absent)?;
        let mut nulls = array.logical_nulls();
        for name in &self.path[1..] {
            array = array.as_struct_opt().and_then(|fields| fields.column_by_name(name)).ok_or_else(absent)?;
            nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref());
        }
        let cells = Cells { array: &**array, nulls: nulls.filter(|nulls| nulls.null_count() > 0), first_row, budget };
        if self.keeps_counts && matches!(array.data_type(), DataType::Duration(_)) {
            return Ok(Stored::Whole(cells.counts()));
        }
        cells.stored().map_err(|error| error.in_column(&self.path.join(".")))
    }
}

fn stored_columns(data_type: &DataType) -> usize {
    match data_type {
        DataType::Struct(fields) => fields.iter().map(|field| stored_columns(field.data_type())).sum(),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _)
        | DataType::Map(item, _) => stored_columns(item.data_type()),
        _ => 1,
    }
}

struct Cells<'a> {
    array: &'a dyn Array,
    nulls: Option<NullBuffer>,
    first_row: u64,
    budget: &'a Budget,
}

impl Cells<'_> {
    fn stored(&self) -> Result<Stored, ReadError> {
        use types::*;
        let (array, moments) = (self.array, |counts, unit, is_clock| Moments { counts, unit, is_clock, zone: None });
        Ok(match array.data_type() {
            DataType::Null => self.text(|_| "")?,
            DataType::Boolean => {
                self.coded(&["false", "true"], self.gapped(|row| array.as_boolean().value(row).into()))?
            }
            DataType::Int8 => Stored::Whole(self.values::<Int8Type, _>(i64::from)),
            DataType::Int16 => Stored::Whole(self.values::<Int16Type, _>(i64::from)),
            DataType::Int32 => Stored::Whole(self.values::<Int32Type, _>(i64::from)),
            DataType::Int64 => Stored::Whole(self.values::<Int64Type, _>(i64::from)),
            DataType::UInt8 => Stored::Whole(self.values::<UInt8Type, _>(i64::from)),
            DataType::UInt16 => Stored::Whole(self.values::<UInt16Type, _>(i64::from)),
            DataType::UInt32 => Stored::Whole(self.values::<UInt32Type, _>(i64::from)),
            DataType::UInt64 => self.shown(|row| array.as_primitive::<UInt64Type>().value(row)),
            DataType::Float16 => Stored::Singles(self.values::<Float16Type, _>(f32::from)),
            DataType::Float32 => Stored::Singles(self.values::<Float32Type, _>(f32::from)),
            DataType::Float64 => Stored::Doubles(self.values::<Float64Type, _>(f64::from)),
            DataType::Decimal32(..) => self.decimals::<Decimal32Type>(),
            DataType::Decimal64(..) => self.decimals::<Decimal64Type>(),
            DataType::Decimal128(..) => self.decimals::<Decimal128Type>(),
            DataType::Decimal256(..) => self.decimals::<Decimal256Type>(),
            DataType::Date32 => Stored::Moments(moments(self.counts(), Unit::Days, false)),
            DataType::Date64 => Stored::Moments(moments(self.counts(), Unit::Millis, false)),
            DataType::Time32(unit) | DataType::Time64(unit) => {
                Stored::Moments(moments(self.counts(), unit_of(unit), true))
            }
            DataType::Timestamp(unit, zone) => {
                let unknown =
                    || ReadError::new("its time zone is not known; write the column in UTC or with a usual zone");
                let zone = zone
                    .as_ref()
                    .map(|name| Ok::<_, ReadError>((name.to_string(), rules_of(name).ok_or_else(unknown)?)));
                Stored::Moments(Moments { zone: zone.transpose()?, ..moments(self.counts(), unit_of(unit), false) })
            }
            DataType::Duration(unit) => {
                let per_second = 1e9 / unit_of(unit).nanoseconds() as f64;
                Stored::Doubles(self.counts().map(|count| count as f64 / per_second))
            }
            DataType::Interval(unit) => Stored::Doubles(self.intervals(unit)),
            DataType::Utf8 => self.text(|row| array.as_string::<i32>().value(row))?,
            DataType::LargeUtf8 => self.text(|row| array.as_string::<i64>().value(row))?,
            DataType::Utf8View => {
                let texts = array.as_string_view();
                self.text(|row| texts.value(row))?
            }
            DataType::Binary => self.bytes(|row| array.as_binary::<i32>().value(row))?,
            DataType::LargeBinary => self.bytes(|row| array.as_binary::<i64>().value(row))?,
            DataType::BinaryView => self.bytes(|row| array.as_binary_view().value(row))?,
            DataType::FixedSizeBinary(_) => self.bytes(|row| array.as_fixed_size_binary().value(row))?,
            DataType::Dictionary(..) => self.dictionary()?,
            _ => return Err(ReadError::new("the column holds lists or maps; leave it out with --ignore")),
        })
    }

    fn is_filled(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    fn gapped<T>(&self, value: impl Fn(usize) -> T) -> Gapped<T> {
        match &self.nulls {
            None => Gapped { values: (0..self.array.len()).map(value).collect(), is_filled: None },
            Some(nulls) => {
                Gapped { values: nulls.valid_indices().map(value).collect(), is_filled: Some(nulls.iter().collect()) }
            }
        }
    }

    fn values<T: ArrowPrimitiveType, U>(&self, convert: impl Fn(T::Native) -> U) -> Gapped<U> {
        let values: &[T::Native] = self.array.as_primitive::<T>().values();
        self.gapped(|row| convert(values[row]))
    }

    /// The whole numbers behind dates, times and durations.
    fn counts(&self) -> Gapped<i64> {
        let data = self.array.to_data();
        if self.array.data_type().primitive_width() == Some(4) {
            let counts = data.buffer::<i32>(0);
            self.gapped(|row| counts[row].into())
        } else {
            let counts = data.buffer::<i64>(0);
            self.gapped(|row| counts[row])
        }
    }

    /// In seconds.
    fn intervals(&self, unit: &IntervalUnit) -> Gapped<f64> {
        match unit {
            IntervalUnit::YearMonth => {
                self.values::<types::IntervalYearMonthType, _>(|months| f64::from(months) * MONTH)
            }
            IntervalUnit::DayTime => self.values::<types::IntervalDayTimeType, _>(|span| {
                f64::from(span.days) * DAY + f64::from(span.milliseconds) / 1e3
            }),
            IntervalUnit::MonthDayNano => self.values::<types::IntervalMonthDayNanoType, _>(|span| {
                f64::from(span.months) * MONTH + f64::from(span.days) * DAY + span.nanoseconds as f64 / 1e9
            }),
        }
    }

    /// As text, so that a long whole number keeps its digits.
    fn decimals<T: DecimalType>(&self) -> Stored {
        let decimals = self.array.as_primitive::<T>();
        self.shown(|row| decimals.value_as_string(row))
    }

    fn shown<T: std::fmt::Display>(&self, cell: impl Fn(usize) -> T) -> Stored {
        let cells = (0..self.array.len()).map(|row| self.is_filled(row).then(|| cell(row)));
        Stored::Text(Grid::of_column(cells, self.first_row))
    }

    fn check_length(&self, length: impl Fn(usize) -> usize) -> Result<(), ReadError> {
        let rows = 0..self.array.len();
        let total: u64 = rows.filter(|&row| self.is_filled(row)).map(|row| length(row) as u64).sum();
        let excess = total.saturating_sub(FREE_TEXT_BYTES * self.array.len() as u64);
        let Budget { stored_bytes, text_bytes } = self.budget;
        limits::check_expansion(stored_bytes.load(Relaxed), text_bytes.fetch_add(excess, Relaxed) + excess)?;
        if total > 1 << 30 {
            return Err(ReadError::new("the cells are too long to be categories; leave the column out with --ignore"));
        }
        Ok(())
    }

    fn text<'t>(&self, cell: impl Fn(usize) -> &'t str) -> Result<Stored, ReadError> {
        self.check_length(|row| cell(row).len())?;
        let cells = (0..self.array.len()).map(|row| if self.is_filled(row) { cell(row) } else { "" });
        Ok(Stored::Text(Grid::of_text_column(cells, self.first_row)))
    }

    /// Those that are not text are written in hexadecimal, and 16 of them as a UUID.
    fn bytes<'t>(&self, cell: impl Fn(usize) -> &'t [u8]) -> Result<Stored, ReadError> {
        self.check_length(|row| cell(row).len())?;
        let hex = |bytes: &[u8]| String::from_iter(bytes.iter().map(|byte| format!("{byte:02x}")));
        let is_uuid = *self.array.data_type() == DataType::FixedSizeBinary(16);
        Ok(self.shown(|row| match (std::str::from_utf8(cell(row)), cell(row)) {
            (Ok(text), _) if !(is_uuid && text.contains(char::is_control)) => text.to_owned(),
            (_, bytes) if is_uuid => [0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex(&bytes[group])).join("-"),
            (_, bytes) => hex(bytes),
        }))
    }

    fn coded(&self, dictionary: &[&str], codes: Gapped<u32>) -> Result<Stored, ReadError> {
        let coded = Coded::new(dictionary, codes, self.first_row).map(Box::new).map(Stored::Coded);
        coded.ok_or_else(|| ReadError::new("the file is damaged, as a code is not in its dictionary; write it again"))
    }

    fn dictionary(&self) -> Result<Stored, ReadError> {
        let dictionary = self.array.as_any_dictionary();
        let values = dictionary.values();
        if values.is_empty() {
            return self.text(|_| "");
        }
        let codes = dictionary.normalized_keys();
        let texts: Vec<&str> = match values.as_string_opt::<i32>() {
            Some(texts) if texts.len() > 2 * codes.len() => return self.text(|row| texts.value(codes[row])),
            Some(texts) => texts.iter().map(Option::unwrap_or_default).collect(),
            None => {
                let column =
                    Cells { array: &**values, nulls: values.logical_nulls(), first_row: 1, budget: self.budget };
                let decoded = Block::Columns { first_row: 1, rows: values.len(), columns: vec![column.stored()?] };
                let cells = decoded.cells(0, usize::MAX);
                return self.text(|row| cells.get(codes[row]));
            }
        };
        if texts.iter().any(|text| text.len() as u64 > FREE_TEXT_BYTES) {
            return self.text(|row| texts[codes[row]]);
        }
        self.coded(&texts, self.gapped(|row| codes[row] as u32))
    }
}

fn unit_of(unit: &TimeUnit) -> Unit {
    match unit {
        TimeUnit::Second => Unit::Seconds,
        TimeUnit::Millisecond => Unit::Millis,
        TimeUnit::Microsecond => Unit::Micros,
        TimeUnit::Nanosecond => Unit::Nanos,
    }
}
