//! Reads a cell that arrives by itself, as a file's cell would be read.

use crate::ReadOptions;
use crate::bins::{Cell, Input};
use crate::cell::{NumberForm, Stated, TimeForm, trim, with_posix_century};
use crate::zone::LocalClock;
use crate::{ColumnType, DateOrder, DecimalMark, is_among, parse_category, parse_number, parse_time, truth_of};

/// For one input of a model.
pub struct CellParser {
    column_type: ColumnType,
    is_flag: bool,
    decimal: Option<DecimalMark>,
    dates: Option<DateOrder>,
    clock: LocalClock,
    predates_conventions: bool,
}

impl CellParser {
    pub fn new(input: &Input, options: &ReadOptions) -> Self {
        Self {
            column_type: input.column_type,
            is_flag: is_among(&input.name, &options.flags),
            decimal: options.trained.decimal,
            dates: options.trained.dates,
            clock: options.clock_of(&input.name),
            predates_conventions: options.predates_conventions,
        }
    }

    /// Passes the cell to `use_cell`. `None` if the text is not of the input's type.
    pub fn parse<T>(&self, text: &str, use_cell: impl FnOnce(Cell<'_>) -> T) -> Option<T> {
        match self.column_type {
            ColumnType::Number => self.number(trim(text)).map(Cell::Number).map(use_cell),
            ColumnType::Time => self.time(trim(text)).map(Cell::Time).map(use_cell),
            ColumnType::Category => {
                Some(use_cell(parse_category(text).as_deref().map_or(Cell::Missing, Cell::Category)))
            }
        }
    }

    /// Whether `text` is a time in UTC, where the model learned from times that stated no zone and may be local.
    pub fn doubts_zone(&self, text: &str) -> bool {
        self.column_type == ColumnType::Time
            && matches!(self.clock, LocalClock::AsWritten)
            && !self.predates_conventions
            && self.time(trim(text)).is_some_and(|time| !time.is_nan())
            && Stated::by(trim(text)) == Stated::Offset(0)
    }

    /// What a cell must be, to follow those words.
    pub fn wanted(&self) -> &'static str {
        match (self.column_type, &self.clock) {
            (ColumnType::Number, _) => "a number",
            (ColumnType::Category, _) => "text or a number",
            (ColumnType::Time, LocalClock::Unknown) => "a local time as text, such as 2026-03-01T14:30:00+01:00",
            (ColumnType::Time, _) => "a time as text, such as 2026-03-01T14:30:00",
        }
    }

    fn number(&self, text: &str) -> Option<f32> {
        let as_trained = self.decimal.and_then(|mark| NumberForm::Known(mark).parse(text)).map(|number| number as f32);
        as_trained.or_else(|| parse_number(text)).or_else(|| truth_of(text).filter(|_| self.is_flag).map(f32::from))
    }

    fn time(&self, text: &str) -> Option<f64> {
        let written = self.dates.and_then(|order| TimeForm::Known(order).parse(text)).or_else(|| parse_time(text))?;
        let written = if self.predates_conventions { with_posix_century(written, text) } else { written };
        let offset = if written.is_nan() { None } else { Stated::by(text).offset() };
        offset.map_or(Some(written), |offset| self.clock.show(written, offset))
    }
}
