//! Copies of a feed's cells that any reader takes for the same values, with none of the flags that this one was given.

use std::borrow::Cow;

use jam_table::cell::{NumberForm, Stated, TimeForm, is_code, plain, trim};
use jam_table::{DecimalMark, canonical_category, parse_number, parse_time};

use super::Arrival;
use crate::read::block::{Cells, Grid};
use crate::read::clock::Clock;
use crate::read::reading::Reading;
use crate::read::stored::Stored;

/// The narrowest type that holds some cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CellKind {
    Empty,
    Truth,
    Whole,
    Number,
    /// A date, with no zone.
    Time,
    Text,
}

impl CellKind {
    pub fn joined(self, other: Self) -> Self {
        match (self, other) {
            (Self::Empty, kind) | (kind, Self::Empty) => kind,
            (Self::Whole, Self::Number) | (Self::Number, Self::Whole) => Self::Number,
            _ if self == other => self,
            _ => Self::Text,
        }
    }

    fn of(text: &str) -> Self {
        let is_digits = text.trim_start_matches(['-', '+']).bytes().all(|byte| byte.is_ascii_digit());
        if text.is_empty() || text == "NaN" {
            Self::Empty
        } else if is_digits {
            // `+4712345678` is a telephone's number.
            if !is_code(text) && !text.starts_with('+') && text.parse::<i64>().is_ok() {
                Self::Whole
            } else {
                Self::Text
            }
        } else if plain(text).is_some() {
            Self::Number
        } else if ["true", "false"].iter().any(|truth| truth.eq_ignore_ascii_case(text)) {
            Self::Truth
        } else if text.get(4..5) == Some("-") && parse_time(text).is_some() && Stated::by(text) == Stated::Nothing {
            Self::Time
        } else {
            Self::Text
        }
    }
}

impl Arrival {
    /// One of [`Wanted::texts`](super::Wanted::texts), if those are every column. A cell stays as it was written unless
    /// its meaning rests on a flag or on a decimal comma, or `is_typed` says that it will be stored as a number or a time.
    pub fn copy(&self, place: usize, is_typed: bool) -> Cells<'_> {
        let (cells, options) = (self.texts(place), &self.selection.options);
        let reading = match self.copied[place] {
            _ if self.stored(place).is_some_and(|stored| !matches!(stored, Stored::Text(_) | Stored::Coded(_))) => {
                Reading::Text
            }
            reading @ Reading::Number(NumberForm::Known(DecimalMark::Comma)) => reading,
            reading @ Reading::Number(_) if is_typed || options.decimal.is_some() => reading,
            reading @ Reading::Time(Clock::Dates(_)) if is_typed || options.dates.is_some() => reading,
            _ => Reading::Text,
        };
        let missing = &self.selection.reader.missing;
        if reading == Reading::Text && missing.is_empty() {
            return cells;
        }
        let copy = |row: usize| {
            let text = cells.get(row);
            let copy = plainly(trim(text), reading).unwrap_or(text.into());
            let is_gap =
                |gap: &String| [text, &copy].iter().any(|own| canonical_category(gap) == canonical_category(own));
            (!missing.iter().any(is_gap)).then_some(copy)
        };
        Cells::of_column(Grid::of_column((0..self.rows()).map(copy), 1))
    }

    /// That of the typed [copy](Arrival::copy), or that which the format gives the column.
    pub fn kind(&self, place: usize) -> CellKind {
        let cells = self.copy(place, true);
        let found =
            || (0..self.rows()).map(|row| CellKind::of(trim(cells.get(row)))).fold(CellKind::Empty, CellKind::joined);
        match self.stored(place) {
            Some(Stored::Whole(_)) => CellKind::Whole,
            Some(Stored::Singles(_) | Stored::Doubles(_)) => CellKind::Number,
            Some(Stored::Coded(_)) if found() != CellKind::Truth => CellKind::Text,
            _ if self.copied[place] == Reading::Text && found() != CellKind::Truth => CellKind::Text,
            _ => found(),
        }
    }

    fn stored(&self, place: usize) -> Option<&Stored> {
        self.block.stored(self.selection.texts[place])
    }
}

/// As programs write it. `None` if it is to stay as it is.
fn plainly(text: &str, reading: Reading) -> Option<Cow<'_, str>> {
    match reading {
        Reading::Number(form) if !text.bytes().all(|byte| byte.is_ascii_digit() || b"-+".contains(&byte)) => {
            let number = form.parse(text).or_else(|| parse_number(text).filter(|gap| gap.is_nan()).map(f64::from))?;
            Some(if number.is_nan() { "".into() } else { number.to_string().into() })
        }
        Reading::Time(Clock::Dates(form)) if form != TimeForm::DottedClock && !text.get(1..3)?.contains(':') => {
            let written = jiff::SignedDuration::from_micros((form.parse(text)? * 1e6).round() as i64);
            let time = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_duration(written).ok()?);
            let offset = Stated::by(text).offset().map(|ahead| {
                format!("{}{:02}:{:02}", if ahead < 0 { '-' } else { '+' }, ahead.abs() / 3600, ahead.abs() / 60 % 60)
            });
            Some(format!("{time}{}", offset.unwrap_or_default()).into())
        }
        _ => None,
    }
}
