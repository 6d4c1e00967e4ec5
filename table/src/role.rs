//! Whether a column describes its row, or only names, numbers or dates it. Every command asks here.

use std::ops::Range;

use crate::{ColumnType, Identifiers, Values, is_among, printable};

/// Under this many rows, any column may be distinct by chance.
const FEWEST_ROWS: usize = 20;
/// How many of the first rows show what numbers are.
const HEAD_ROWS: usize = 4096;
/// From 2000 to 2039.
pub const UNIX_SECONDS: Range<f64> = 9.46e8..2.2e9;
/// A spreadsheet counts days from 1900, so these are 1982 to 2064.
pub const SERIAL_DATES: Range<f64> = 30_000.0..60_000.0;
const TIME_WORDS: [&str; 12] =
    ["at", "on", "ts", "date", "datetime", "datum", "day", "dt", "epoch", "time", "timestamp", "when"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Feature,
    /// Numbers that name something which repeats, such as a terminal. Only labels can show what each is worth.
    Code,
    Identifier(Identifiers),
    RowNumber,
    /// Numbers that say when the row happened. Every new row lies beyond those that were learned from.
    Timestamp,
}

/// The columns whose role the user has settled.
#[derive(Clone, Copy, Default)]
pub struct Declared<'a> {
    pub categorical: &'a [String],
    pub numeric: &'a [String],
}

impl Role {
    /// For a column of `rows` cells.
    pub fn of(name: &str, values: &Values, rows: usize, declared: Declared<'_>) -> Self {
        if is_among(name, declared.categorical) || is_among(name, declared.numeric) {
            return Self::Feature;
        }
        let first_rows = Vec::from_iter(0..rows.min(HEAD_ROWS) as u32);
        let head = (values.column_type() == Some(ColumnType::Number)).then(|| values.select(&first_rows));
        let by_numbers =
            if let Some(Values::Numbers(head)) = head { Self::of_numbers(name, head) } else { Self::Feature };
        match values.identifiers(rows) {
            Some(sign) if by_numbers != Self::Timestamp => Self::Identifier(sign),
            _ => by_numbers,
        }
    }

    fn of_numbers(name: &str, mut numbers: Vec<f32>) -> Self {
        // Past this, neighbouring ids round to the same `f32`.
        const EXACT: f64 = (1 << f32::MANTISSA_DIGITS) as f64;
        numbers.retain(|number| number.is_finite());
        let is_in_order = numbers.is_sorted() || numbers.iter().rev().is_sorted();
        numbers.sort_unstable_by(f32::total_cmp);
        // A stray 0 or a repeated row must not change what the rest are.
        let strays = numbers.len() / 100;
        let middle = &numbers[strays..numbers.len() - strays];
        let Some((&least, &most)) = middle.first().zip(middle.last()) else { return Self::Feature };
        let (least, most, is_enough) = (f64::from(least), f64::from(most), numbers.len() >= FEWEST_ROWS);
        let last_word = last_word(name);
        let is_named_time = TIME_WORDS.contains(&&*last_word);
        let lies_in = |range: Range<f64>, unit: f64| range.contains(&(least / unit)) && range.contains(&(most / unit));
        let is_unix = [1.0, 1e3, 1e6, 1e9].into_iter().any(|unit| lies_in(UNIX_SECONDS, unit));
        // Pay and pressure lie in this range too.
        let is_serial = lies_in(SERIAL_DATES, 1.0) && (is_named_time || (is_enough && is_in_order && most > least));
        let is_whole = numbers.iter().all(|number| number.fract() == 0.0);
        let repeats = numbers.windows(2).filter(|pair| pair[0] == pair[1]).count();
        let is_distinct = repeats <= strays;
        // n draws from a range of r values repeat about n² / 2r times.
        let expected_repeats = (numbers.len() as f64).powi(2) / (2.0 * (most - least));
        let is_too_dense = is_whole && is_enough && is_distinct && expected_repeats >= 10.0 * (1 + repeats) as f64;
        if is_whole && ["id", "no", "nr"].contains(&&*last_word) {
            if is_enough && (is_distinct || least >= EXACT) { Self::RowNumber } else { Self::Code }
        } else if (is_unix && (is_enough || is_named_time)) || is_serial {
            Self::Timestamp
        } else if is_too_dense {
            Self::RowNumber
        } else {
            Self::Feature
        }
    }

    /// The notice for a column that is left out, or `None` if it is used.
    pub fn why_left_out(self, name: &str, has_labels: bool) -> Option<String> {
        let (what, remedy) = match self {
            Self::Feature => return None,
            Self::Code if has_labels => return None,
            Self::Identifier(Identifiers::LongNumbers) => {
                (format!("an identifier, as {}", Identifiers::LongNumbers), "--categorical or --numeric keeps it")
            }
            Self::Identifier(sign) => (format!("an identifier, as {sign}"), "--categorical keeps it"),
            Self::Code => ("an identifier".into(), "--categorical or --numeric keeps it"),
            Self::RowNumber => ("an identifier or a row's number".into(), "--numeric keeps it"),
            Self::Timestamp => {
                ("times written as numbers".into(), "--time dates the rows by it, and --numeric keeps it")
            }
        };
        Some(format!("column `{}` looks like {what}, so it is left out; {remedy}", printable(name)))
    }
}

/// In small letters: `id` for `card_id`, `cardId` and `CardID`.
fn last_word(name: &str) -> String {
    let word = name.rsplit(|letter: char| !letter.is_alphanumeric()).find(|word| !word.is_empty()).unwrap_or(name);
    let hump =
        word.as_bytes().windows(2).rposition(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
    word[hump.map_or(0, |before| before + 1)..].to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn role(name: &str, rows: usize, cell: impl Fn(f32) -> f32) -> Role {
        let values = Values::Numbers((0..rows).map(|row| cell(row as f32)).collect());
        Role::of(name, &values, rows, Declared { categorical: &[], numeric: &["kept".into()] })
    }

    #[test]
    fn numbers_that_name_or_date_their_rows_are_no_features() {
        let scattered = |row: f32| (row * 7919.0) % 1009.0;
        assert_eq!(role("serial", 500, |row| row), Role::RowNumber);
        assert_eq!(role("serial", 500, |row| row.max(1.0)), Role::RowNumber);
        assert_eq!(role("txn_no", 500, |row| row * row), Role::RowNumber);
        assert_eq!(role("x", 500, |row| if row == 9.0 { 0.0 } else { 1.7e9 + 1e4 * row }), Role::Timestamp);
        assert_eq!(role("kept", 500, |row| row), Role::Feature);
        assert_eq!(role("terminalId", 5000, scattered), Role::Code);
        assert_eq!(role("CUSTOMER_ID_COUNT", 5000, scattered), Role::Feature);
        assert_eq!(role("x", 500, |row| 1.7e9 + 1e4 * scattered(row)), Role::Timestamp);
        assert_eq!(role("x", 500, |row| 1.7e12 + 1e7 * row), Role::Timestamp);
        assert_eq!(role("paid_at", 1, |_| 45_300.5), Role::Timestamp);
        assert_eq!(role("salary", 500, |row| 45_000.5 + scattered(row)), Role::Feature);
        assert_eq!(role("serial", 15, |row| row), Role::Feature);
    }
}
