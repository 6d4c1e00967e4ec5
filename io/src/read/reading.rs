//! Turns a column's cells into numbers or times once its type is settled, and says what is wrong with a cell.

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Mutex;

use jam_table::cell::{
    NumberForm, TimeForm, column_key, currency_of, is_code, is_gap, long_decimal, short_decimal, trim,
};
use jam_table::zone::{LocalClock, Offsets};
use jam_table::{DateOrder, DecimalMark, ReadOptions, Values, is_among, parse_number, truth_of, vectorised};

use super::ReadError;
use super::block::{Block, Cells};
use super::clock::{Clock, Stamps};
use super::dictionary::{Place, Spellings};
use super::part::Layout;
use super::stored::Stored;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Reading {
    Number(NumberForm),
    Time(Clock),
    Text,
}

impl Reading {
    fn parse(self, text: &str) -> Option<f64> {
        match self {
            Self::Number(form) => form.parse(text),
            Self::Time(clock) => clock.parse(text),
            Self::Text => None,
        }
    }
}

/// One column of one block.
pub(crate) enum Piece {
    Numbers(Vec<f32>),
    Times(Vec<f64>, Offsets),
    Text(Spellings),
}

/// The number and the unit of a cell such as `12.5 kg`, `12.50 DR` or `XOF 12.50`.
pub(crate) fn split_unit(text: &str) -> Option<(&str, &str)> {
    let is_number = |text| NumberForm::LikelyPoint.parse(text).or(NumberForm::Unknown.parse(text)).is_some();
    let (number, unit) = text.split_at(text.rfind(|letter: char| letter.is_ascii_digit())? + 1);
    if unit.trim_start().starts_with(|letter: char| letter.is_alphabetic() || letter == '°') {
        return is_number(number).then_some((number, unit));
    }
    // Without cents it is a name, such as `Zone 12`.
    let (unit, number) = text.split_once(' ')?;
    let has_cents = matches!(number.as_bytes(), [.., b'.' | b',', _, _]);
    (has_cents && unit.len() == 3 && unit.bytes().all(|byte| byte.is_ascii_uppercase()) && is_number(number))
        .then_some((number, unit))
}

vectorised! {
    /// `other` reads a row whose cell is no plain decimal. The error is the first row that it cannot read.
    fn decimals(cells: &Cells<'_>, mark: Option<u8>, other: &dyn Fn(usize) -> Option<f32>) -> Result<Vec<f32>, usize> {
        let mut numbers = vec![0.0; cells.rows()];
        let (text, spans) = cells.spans();
        for (row, (number, (start, end))) in numbers.iter_mut().zip(spans).enumerate() {
            *number = if let Some(number) = short_decimal(text, start, end, mark) {
                number
            } else if let Some(number) = long_decimal(text, start, end, mark) {
                number
            } else if start == end {
                f32::NAN
            } else {
                other(row).ok_or(row)?
            };
        }
        Ok(numbers)
    }
}

pub(crate) struct CellReader {
    pub options: ReadOptions,
    pub missing: Vec<String>,
    /// So that `--missing -200` also takes `-200,0`.
    missing_numbers: Vec<f32>,
    /// The type is a guess from the first rows, which a code such as `007` puts in doubt.
    is_guessing: bool,
    /// The first that each column was seen to have, by the column's key.
    currencies: Mutex<HashMap<String, String>>,
}

impl CellReader {
    pub fn new(options: &ReadOptions, is_guessing: bool) -> Self {
        let missing: Vec<String> = options.missing.iter().map(|text| trim(text).to_owned()).collect();
        let missing_numbers = missing.iter().filter_map(|text| parse_number(text)).collect();
        Self { options: options.clone(), missing, missing_numbers, is_guessing, currencies: Mutex::default() }
    }

    /// The value of a cell, which is NaN for a gap.
    pub fn value(&self, text: &str, parse: impl Fn(&str) -> Option<f64>) -> Option<f64> {
        if text.is_empty() || self.missing.iter().any(|spelling| spelling == text) {
            return Some(f64::NAN);
        }
        parse(text).or_else(|| is_gap(text).then_some(f64::NAN))
    }

    fn without_missing(&self, mut numbers: Vec<f32>) -> Vec<f32> {
        for missing in &self.missing_numbers {
            numbers.iter_mut().filter(|number| *number == missing).for_each(|number| *number = f32::NAN);
        }
        numbers
    }

    /// `part` only marks the places of spellings.
    pub fn read(
        &self,
        layout: &Layout,
        block: &Block,
        column: usize,
        reading: Reading,
        part: usize,
    ) -> Result<Piece, ReadError> {
        let heading = &layout.headings[column];
        let stored = match reading {
            _ if heading.constant.is_some() => None,
            Reading::Number(_) => block.numbers(column).map(|numbers| Piece::Numbers(self.without_missing(numbers))),
            Reading::Text => block.coded(column).map(|coded| Piece::Text(coded.spellings(part, &self.missing))),
            _ => None,
        };
        if let Some(piece) = stored {
            return Ok(piece);
        }
        let cells = || layout.cells(block, column, usize::MAX);
        let placed = |error: ReadError, row: usize| error.at_line(block.line(row)).in_column(&heading.name);
        match reading {
            Reading::Number(form) => {
                let numbers = self.numbers(&cells(), form, &heading.name).map_err(|(row, error)| placed(error, row))?;
                Ok(Piece::Numbers(self.without_missing(numbers)))
            }
            Reading::Time(clock) => {
                let stamps = self.stamps(layout, block, column, clock, |_, _, error| Err(error))?;
                let needs_zone = |row| placed(ReadError::about_cell(cells().get(row), LocalClock::NEEDS_ZONE), row);
                let (times, offsets) = stamps.on(&self.options.clock_of(&heading.name)).map_err(needs_zone)?;
                Ok(Piece::Times(times, offsets))
            }
            Reading::Text => Ok(Piece::Text(Spellings::of(&cells(), usize::MAX, part, &self.missing))),
        }
    }

    /// A column of numbers in 64 bits.
    pub fn precise(
        &self,
        layout: &Layout,
        block: &Block,
        column: usize,
        reading: Reading,
    ) -> Result<Vec<f64>, ReadError> {
        self.precise_or(layout, block, column, reading, |_, _, error| Err(error))
    }

    /// The same, where `instead` is given the row, text and error of each cell that cannot be read.
    pub fn precise_or(
        &self,
        layout: &Layout,
        block: &Block,
        column: usize,
        reading: Reading,
        mut instead: impl FnMut(usize, &str, ReadError) -> Result<f64, ReadError>,
    ) -> Result<Vec<f64>, ReadError> {
        let heading = &layout.headings[column];
        let stored = match block {
            Block::Columns { columns, .. } if heading.constant.is_none() => &columns[column],
            _ => &Stored::Unread,
        };
        let mut numbers = match stored {
            Stored::Whole(numbers) => numbers.spread_out(f64::NAN, |&number| number as f64),
            Stored::Doubles(numbers) => numbers.spread_out(f64::NAN, |&number| number),
            _ => {
                let cells = layout.cells(block, column, usize::MAX);
                let mut other_currency = self.other_currency(&heading.name);
                let number = |row| {
                    let text = trim(cells.get(row));
                    if let Some(error) = other_currency(text) {
                        return instead(row, text, error.at_line(cells.line(row)).in_column(&heading.name));
                    }
                    let misfit = || self.misfit(text, reading).at_line(cells.line(row)).in_column(&heading.name);
                    self.value(text, |text| reading.parse(text)).map_or_else(|| instead(row, text, misfit()), Ok)
                };
                (0..cells.rows()).map(number).collect::<Result<_, _>>()?
            }
        };
        let missing: Vec<f64> = self.missing.iter().filter_map(|text| NumberForm::LikelyPoint.parse(text)).collect();
        numbers.iter_mut().filter(|number| missing.contains(number)).for_each(|number| *number = f64::NAN);
        Ok(numbers)
    }

    /// The error is about the first cell that is not a number, and comes with its row.
    fn numbers(&self, cells: &Cells<'_>, form: NumberForm, column: &str) -> Result<Vec<f32>, (usize, ReadError)> {
        let mark = match form {
            NumberForm::Known(DecimalMark::Point) | NumberForm::LikelyPoint => Some(b'.'),
            NumberForm::Known(DecimalMark::Comma) => Some(b','),
            NumberForm::Unknown => None,
        };
        let (is_flag, has_signs) = (is_among(column, &self.options.flags), Cell::new(false));
        let may_be_code = self.is_guessing && !is_among(column, &self.options.numeric);
        let any_number = |row| {
            let text = trim(cells.get(row));
            has_signs.set(has_signs.get() || currency_of(text).is_some());
            let parse = |text: &str| {
                let number = form.parse(text).filter(|_| !(may_be_code && is_code(text)));
                number.or_else(|| truth_of(text).filter(|_| is_flag).map(f64::from))
            };
            self.value(text, parse).map(|number| number as f32)
        };
        let misfit = |row| (row, self.misfit(trim(cells.get(row)), Reading::Number(form)));
        let numbers = decimals(cells, mark, &any_number).map_err(misfit)?;
        let mut other_currency = self.other_currency(column);
        let mut rows = 0..if has_signs.get() { cells.rows() } else { 0 };
        rows.find_map(|row| Some((row, other_currency(trim(cells.get(row)))?))).map_or(Ok(numbers), Err)
    }

    /// Gives the error for a cell whose currency is not its column's.
    fn other_currency(&self, column: &str) -> impl FnMut(&str) -> Option<ReadError> {
        let mut usual: Option<String> = None;
        move |text| {
            if let [b'0'..=b'9', .., b'0'..=b'9'] = text.as_bytes() {
                return None;
            }
            let currency = currency_of(text)?;
            let first = || {
                let mut currencies = self.currencies.lock().expect("no holder panics");
                currencies.entry(column_key(column)).or_insert_with(|| currency.to_owned()).clone()
            };
            let problem = "is in another currency than the amounts around it; convert them all to one";
            (usual.get_or_insert_with(first) != currency).then(|| ReadError::about_cell(text, problem))
        }
    }

    /// Types a whole column that was read as text. `None` if `reading` leaves it text.
    pub fn convert(
        &self,
        spellings: &Spellings,
        reading: Reading,
        column: &str,
    ) -> Option<Result<(Values, Offsets), (Place, ReadError)>> {
        let (names, places) = (&spellings.cells.names, &spellings.places);
        let mut other_currency = self.other_currency(column);
        let value = |(text, place): (&String, &Place)| {
            let value = self.value(text, |text| reading.parse(text)).ok_or_else(|| self.misfit(text, reading));
            value.and_then(|value| other_currency(text).map_or(Ok(value), Err)).map_err(|error| (*place, error))
        };
        let by_code = || names.iter().zip(places).map(value).collect::<Result<Vec<f64>, _>>();
        let values = |by_code: Vec<f64>| {
            spellings.cells.codes.iter().map(move |&code| *by_code.get(code as usize).unwrap_or(&f64::NAN))
        };
        match reading {
            Reading::Number(_) => Some(by_code().map(|by_code| {
                let numbers = self.without_missing(values(by_code).map(|number| number as f32).collect());
                (Values::Numbers(numbers), Offsets::default())
            })),
            Reading::Time(clock) => Some(by_code().and_then(|by_code| {
                let mut stamps = Stamps::default();
                by_code.into_iter().zip(names).for_each(|(written, text)| stamps.push(written, text, clock));
                let needs_zone =
                    |code: usize| (places[code], ReadError::about_cell(&names[code], LocalClock::NEEDS_ZONE));
                let (by_code, offsets) = stamps.on(&self.options.clock_of(column)).map_err(needs_zone)?;
                Ok((Values::Times(values(by_code).collect()), offsets))
            })),
            Reading::Text => None,
        }
    }

    pub fn misfit(&self, text: &str, reading: Reading) -> ReadError {
        let marks = [DecimalMark::Point, DecimalMark::Comma].map(|mark| NumberForm::Known(mark).parse(text).is_some());
        let dates =
            [DateOrder::DayFirst, DateOrder::MonthFirst].map(|order| TimeForm::Known(order).parse(text).is_some());
        let otherwise = if self.is_guessing { ", or read the column as text with --categorical" } else { "" };
        let problem = match reading {
            Reading::Number(_) if marks == [true; 2] => {
                "could have a decimal mark or a thousands separator; pass --decimal point or --decimal comma".into()
            }
            Reading::Number(_) if marks.contains(&true) => {
                "has another decimal mark than the numbers around it; correct it, or pass --decimal".into()
            }
            Reading::Number(_) if split_unit(text).is_some() => {
                format!(
                    "has a unit or a mark beside its number; move that to the column's name, or make it a sign{otherwise}"
                )
            }
            Reading::Time(Clock::DaysOrSeconds) if marks.contains(&true) => {
                "may be a spreadsheet's date; pass --time-unit 1d if it is, or --time-unit 1s".into()
            }
            Reading::Time(Clock::Count(..) | Clock::SerialDates(_)) => {
                "is not a number like the times around it; correct it, or blank it with --missing TEXT".into()
            }
            Reading::Time(Clock::Dates(TimeForm::LongYearFirst)) if dates.contains(&true) => {
                "may start or end with its year; pass --dates year-first, day-first or month-first".into()
            }
            Reading::Time(_) if marks.contains(&true) => {
                format!(
                    "is a number, and not a date like those around it; if all count time, pass --time-unit{otherwise}"
                )
            }
            Reading::Time(_) if dates == [true; 2] => {
                "can be read in more than one way; pass --dates day-first or --dates month-first".into()
            }
            Reading::Time(_) if dates.contains(&true) => {
                "has its day and month in another order than the dates around it; correct it, or pass --dates".into()
            }
            Reading::Time(_) => {
                format!(
                    "is not a date or time; write it like 2024-01-31 18:30, blank it with --missing TEXT{otherwise}"
                )
            }
            _ if self.is_guessing => format!("is not a number; correct it, blank it with --missing TEXT{otherwise}"),
            _ => "is not a number; correct it, or blank it with --missing TEXT".to_owned(),
        };
        ReadError::about_cell(text, problem)
    }
}
