//! Columns that name people or their accounts. They are known by their values, never by the column's name.

use std::ops::RangeInclusive;

use crate::{Categories, ColumnType, Values};

/// A text column with more values than this is taken for an identifier, even if they repeat as card tokens do.
const MOST_CATEGORIES: usize = 1000;
/// Under this many rows, any column may be distinct by chance.
const FEWEST_ROWS: usize = 20;
/// The lengths of a payment card's number.
const CARD_DIGITS: RangeInclusive<usize> = 13..=19;
/// The numbers that have so many digits.
const CARD_NUMBERS: RangeInclusive<f32> = 1e12..=1e19;
/// How many rows of a column of numbers are examined first.
const SAMPLE_ROWS: usize = 2048;

/// What shows that a column holds identifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identifiers {
    ManyValues,
    EmailAddresses,
    Ibans,
    LongNumbers,
}

impl std::fmt::Display for Identifiers {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::ManyValues => "it has many different values",
            Self::EmailAddresses => "it holds e-mail addresses",
            Self::Ibans => "it holds IBANs",
            Self::LongNumbers => "it holds whole numbers of 13 to 19 digits",
        })
    }
}

impl Identifiers {
    /// The kind that this one value is shaped like, if any.
    pub fn of_text(text: &str) -> Option<Self> {
        if let Some((user, host)) = text.split_once('@') {
            let has_domain = host.rsplit_once('.').is_some_and(|(name, ending)| !name.is_empty() && ending.len() > 1);
            return (!user.is_empty() && has_domain && !host.starts_with(' ')).then_some(Self::EmailAddresses);
        }
        // People write both kinds of number in groups of four.
        let compact: Vec<u8> = text.bytes().filter(|byte| !b" -".contains(byte)).collect();
        let digits = compact.iter().filter(|byte| byte.is_ascii_digit()).count();
        match compact.as_slice() {
            all if digits == all.len() && CARD_DIGITS.contains(&digits) => Some(Self::LongNumbers),
            [b'A'..=b'Z' | b'a'..=b'z', b'A'..=b'Z' | b'a'..=b'z', b'0'..=b'9', b'0'..=b'9', account @ ..] => {
                let is_account = (11..=30).contains(&account.len()) && account.iter().all(u8::is_ascii_alphanumeric);
                (is_account && digits >= 10).then_some(Self::Ibans)
            }
            _ => None,
        }
    }

    /// For a text column of these distinct `names`: over 1,000 of them, or a tenth shaped like identifiers, or at least
    /// 20 `filled` rows that mostly differ.
    pub fn among<'a>(names: impl ExactSizeIterator<Item = &'a String>, filled: impl FnOnce() -> usize) -> Option<Self> {
        let count = names.len();
        if count > MOST_CATEGORIES {
            return Some(Self::ManyValues);
        }
        let shaped: Vec<Self> = names.filter_map(|name| Self::of_text(name)).collect();
        let by_shape = shaped.first().copied().filter(|_| 10 * shaped.len() >= count);
        by_shape.or_else(|| (FEWEST_ROWS..2 * count).contains(&filled()).then_some(Self::ManyValues))
    }
}

impl Categories {
    pub fn identifiers(&self) -> Option<Identifiers> {
        let filled = || self.codes.iter().filter(|&&code| code != Self::MISSING).take(2 * self.names.len()).count();
        Identifiers::among(self.names.iter(), filled)
    }
}

impl Values {
    /// For a column of `rows` cells.
    pub fn identifiers(&self, rows: usize) -> Option<Identifiers> {
        match self.column_type()? {
            ColumnType::Category => self.categories()?.identifiers(),
            ColumnType::Number => self.holds_long_numbers(rows).then_some(Identifiers::LongNumbers),
            ColumnType::Time => None,
        }
    }

    /// Whether most numbers other than 0, which exports write for "none", are as long as a card's.
    fn holds_long_numbers(&self, rows: usize) -> bool {
        let count = |values: &Self| {
            let (mut long, mut filled) = (0, 0);
            values.for_each_run(|_, run| {
                let Self::Numbers(numbers) = run else { return };
                long += numbers.iter().filter(|number| CARD_NUMBERS.contains(number)).count();
                filled += numbers.iter().filter(|number| number.is_normal()).count();
            });
            (long, filled)
        };
        let sample: Vec<u32> = (0..rows as u32).step_by(rows / SAMPLE_ROWS + 1).collect();
        let (long, filled) = match count(&self.select(&sample)) {
            (_, ..FEWEST_ROWS) => count(self),
            counts => counts,
        };
        2 * long > filled
    }
}

#[cfg(test)]
mod tests {
    use super::Identifiers::*;
    use super::*;

    fn in_texts(rows: usize, cell: impl Fn(usize) -> String) -> Option<Identifiers> {
        let cells: Vec<String> = (0..rows).map(cell).collect();
        Categories::from_iter(cells.iter().map(|text| Some(text.as_str()))).identifiers()
    }

    #[test]
    fn identifiers_are_many_or_mostly_distinct() {
        let verdict = |rows, values| in_texts(rows, |row| format!("v{}", row % values)).is_some();
        assert!(verdict(20, 20) && verdict(100, 51) && verdict(50_000, 1001));
        assert!(!verdict(19, 19) && !verdict(100, 50) && !verdict(50_000, 1000));
    }

    /// The IBANs are the registry's examples, and the card numbers the schemes' test numbers.
    #[test]
    fn one_value_is_known_by_its_shape() {
        for (text, kind) in [
            ("a.b+c@example.org", Some(EmailAddresses)),
            ("Shop <shop@example.org>", Some(EmailAddresses)),
            ("DE89370400440532013000", Some(Ibans)),
            ("gb29 nwbk 6016 1331 9268 19", Some(Ibans)),
            ("NO9386011117947", Some(Ibans)),
            ("4111-1111-1111-1111", Some(LongNumbers)),
            ("0004222222222222", Some(LongNumbers)),
            ("123456789012", None),
            ("example.org", None),
            ("3 @ 4.50", None),
            ("UK20standardchartered", None),
        ] {
            assert_eq!(Identifiers::of_text(text), kind, "{text}");
        }
    }

    #[test]
    fn a_few_identifiers_that_repeat_mark_their_column_but_one_slip_does_not() {
        let with = |addresses: usize| {
            in_texts(900, |row| {
                if row % 30 < addresses { format!("u{}@example.org", row % 30) } else { format!("v{}", row % 30) }
            })
        };
        assert_eq!([with(30), with(3), with(1)], [Some(EmailAddresses), Some(EmailAddresses), None]);
    }

    #[test]
    fn card_numbers_are_found_among_zeros_and_gaps() {
        let of = |cell: fn(usize) -> f32| Values::Numbers((0..90_000).map(cell).collect()).identifiers(90_000);
        assert_eq!(of(|row| if row % 3 == 0 { 4.111e15 } else { 0.0 }), Some(LongNumbers));
        assert_eq!(of(|row| if row % 8_800 == 1 { 4.111e15 } else { f32::NAN }), Some(LongNumbers));
        assert_eq!(of(|row| if row % 50 == 0 { 4.111e15 } else { row as f32 }), None);
    }
}
