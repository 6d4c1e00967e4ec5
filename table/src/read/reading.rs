//! Turns a column's cells into numbers or times once its type is settled, and says what is wrong with a cell.

use super::block::{Block, Cells};
use super::dictionary::{Place, Spellings};
use super::part::Layout;
use super::stored::Stored;
use super::{ReadError, ReadOptions};
use crate::cell::{NumberForm, TimeForm, is_code, is_gap, long_decimal, short_decimal, trim};
use crate::{DateOrder, DecimalMark, Values, parse_number, vectorised};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    Number(NumberForm),
    Time(TimeForm),
    Text,
}

impl Reading {
    fn parse(self, text: &str) -> Option<f64> {
        match self {
            Self::Number(form) => form.parse(text),
            Self::Time(form) => form.parse(text),
            Self::Text => None,
        }
    }
}

/// One column of one block.
pub(crate) enum Piece {
    Numbers(Vec<f32>),
    Times(Vec<f64>),
    Text(Spellings),
}

/// The number and the unit of a cell such as `12.5 kg`.
pub(crate) fn split_unit(text: &str) -> Option<(&str, &str)> {
    let (number, unit) = text.split_at(text.rfind(|letter: char| letter.is_ascii_digit())? + 1);
    let is_unit = unit.trim_start().starts_with(|letter: char| letter.is_alphabetic() || letter == '°');
    (is_unit && NumberForm::LikelyPoint.parse(number).or(NumberForm::Unknown.parse(number)).is_some())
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
    pub missing: Vec<String>,
    /// So that `--missing -200` also takes `-200,0`.
    missing_numbers: Vec<f32>,
    /// The type is a guess from the first rows, which a code such as `007` puts in doubt.
    is_guessing: bool,
}

impl CellReader {
    pub fn new(options: &ReadOptions, is_guessing: bool) -> Self {
        let missing: Vec<String> = options.missing.iter().map(|text| trim(text).to_owned()).collect();
        Self { missing_numbers: missing.iter().filter_map(|text| parse_number(text)).collect(), missing, is_guessing }
    }

    /// The value of a cell, which is NaN for a gap.
    fn value(&self, text: &str, parse: impl Fn(&str) -> Option<f64>) -> Option<f64> {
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
            Reading::Time(_) if self.missing.is_empty() => block.times(column).map(Piece::Times),
            Reading::Text => block.coded(column).map(|coded| Piece::Text(coded.spellings(part, &self.missing))),
            _ => None,
        };
        if let Some(piece) = stored {
            return Ok(piece);
        }
        let cells = layout.cells(block, column, usize::MAX);
        let piece = match reading {
            Reading::Number(form) => {
                self.numbers(&cells, form).map(|numbers| Piece::Numbers(self.without_missing(numbers)))
            }
            Reading::Time(form) => {
                let time = |row| self.value(trim(cells.get(row)), |text| form.parse(text)).ok_or(row);
                let mut times = Vec::with_capacity(cells.rows());
                (0..cells.rows())
                    .try_for_each(|row| time(row).map(|time| times.push(time)))
                    .map(|()| Piece::Times(times))
            }
            Reading::Text => Ok(Piece::Text(Spellings::of(&cells, usize::MAX, part, &self.missing))),
        };
        piece
            .map_err(|row| self.misfit(trim(cells.get(row)), reading).at_line(cells.line(row)).in_column(&heading.name))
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
                let number = |row| {
                    let text = trim(cells.get(row));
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

    /// The error is the row of the first cell that is not a number.
    fn numbers(&self, cells: &Cells<'_>, form: NumberForm) -> Result<Vec<f32>, usize> {
        let mark = match form {
            NumberForm::Known(DecimalMark::Point) | NumberForm::LikelyPoint => Some(b'.'),
            NumberForm::Known(DecimalMark::Comma) => Some(b','),
            NumberForm::Unknown => None,
        };
        decimals(cells, mark, &|row| self.any_number(cells, row, form))
    }

    #[inline(never)]
    fn any_number(&self, cells: &Cells<'_>, row: usize, form: NumberForm) -> Option<f32> {
        let parse = |text: &str| form.parse(text).filter(|_| !(self.is_guessing && is_code(text)));
        self.value(trim(cells.get(row)), parse).map(|number| number as f32)
    }

    /// Types a whole column that was read as text. `None` if `reading` leaves it text.
    pub fn convert(&self, spellings: &Spellings, reading: Reading) -> Option<Result<Values, (Place, ReadError)>> {
        let value = |(text, place): (&String, &Place)| {
            self.value(text, |text| reading.parse(text)).ok_or_else(|| (*place, self.misfit(text, reading)))
        };
        let by_code =
            || spellings.cells.names.iter().zip(&spellings.places).map(value).collect::<Result<Vec<f64>, _>>();
        let values = |by_code: Vec<f64>| {
            spellings.cells.codes.iter().map(move |&code| *by_code.get(code as usize).unwrap_or(&f64::NAN))
        };
        match reading {
            Reading::Number(_) => Some(by_code().map(|by_code| {
                Values::Numbers(self.without_missing(values(by_code).map(|number| number as f32).collect()))
            })),
            Reading::Time(_) => Some(by_code().map(|by_code| Values::Times(values(by_code).collect()))),
            Reading::Text => None,
        }
    }

    fn misfit(&self, text: &str, reading: Reading) -> ReadError {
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
                format!("has a unit after its number; move the unit to the column's name{otherwise}")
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
