//! Numbers as programs, spreadsheets and accountants write them.

use serde::{Deserialize, Serialize};

use super::currency::split_currency;
use super::undisputed;

/// What stands before the fraction. The other of the two may group thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DecimalMark {
    Point,
    Comma,
}

/// What is known about how a column writes its numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberForm {
    Known(DecimalMark),
    /// `1.234` is a fraction, as programs write it, but `1,234` could be either.
    LikelyPoint,
    /// Only cells that can be read in just one way count.
    Unknown,
}

impl NumberForm {
    /// `text` must be trimmed.
    pub fn parse(self, text: &str) -> Option<f64> {
        match self {
            Self::Known(mark) => parse(text, mark),
            Self::LikelyPoint if text.contains(',') && parse(text, DecimalMark::Comma).is_some() => None,
            Self::LikelyPoint => parse(text, DecimalMark::Point),
            Self::Unknown => undisputed(parse(text, DecimalMark::Point), parse(text, DecimalMark::Comma)),
        }
    }
}

/// A number as programs write it.
pub fn plain(text: &str) -> Option<f64> {
    fast_float2::parse(text).ok().filter(|number: &f64| !number.is_nan())
}

fn parse(text: &str, mark: DecimalMark) -> Option<f64> {
    if mark == DecimalMark::Point
        && let Some(number) = plain(text)
    {
        return Some(number);
    }
    // A quote before a sign keeps a spreadsheet from running the cell.
    let text = text.strip_prefix('\'').filter(|rest| rest.starts_with(['-', '+'])).unwrap_or(text);
    if !text.bytes().any(|byte| byte.is_ascii_digit()) {
        return plain(text);
    }
    let (text, percent) = text.strip_suffix('%').map_or((text, false), |rest| (rest, true));
    let (text, negative) = without_sign(split_currency(text).0);
    let number = unsigned(split_currency(text).0, mark)?;
    Some(if negative { -number } else { number } / if percent { 100.0 } else { 1.0 })
}

/// The currency that a number is written with, on either side of its sign.
pub fn currency_of(text: &str) -> Option<&str> {
    let (rest, outer) = split_currency(text.trim_start_matches('\''));
    outer.or_else(|| split_currency(without_sign(rest).0).1)
}

fn without_sign(text: &str) -> (&str, bool) {
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    match text.strip_prefix(['-', '−', '–']).or_else(|| text.strip_suffix('-')).or_else(bracketed) {
        Some(rest) => (rest.trim(), true),
        None => (text.strip_prefix('+').unwrap_or(text).trim_start(), false),
    }
}

fn unsigned(text: &str, mark: DecimalMark) -> Option<f64> {
    let (mark, other) = if mark == DecimalMark::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    let is_separator =
        |&letter: &char| letter == other || matches!(letter, ' ' | '\'' | '’' | '\u{a0}' | '\u{202f}' | '\u{2009}');
    let separator = whole.chars().find(is_separator);
    if !text.starts_with(|letter: char| letter.is_ascii_digit() || letter == mark)
        || separator.is_some_and(|separator| !is_grouped(whole, separator))
    {
        return None;
    }
    let mut buffer = [0; 64];
    let point = text.contains(mark).then_some('.');
    let letters = whole.chars().filter(|&letter| Some(letter) != separator).chain(point).chain(fraction.chars());
    let mut length = 0;
    for letter in letters {
        *buffer.get_mut(length)? = u8::try_from(letter).ok()?;
        length += 1;
    }
    fast_float2::parse(&buffer[..length]).ok()
}

/// Groups of three digits, or with commas the Indian `12,34,567`.
fn is_grouped(whole: &str, separator: char) -> bool {
    let Some((leading, last)) = whole.rsplit_once(separator) else { return false };
    let mut groups = leading.split(separator).map(str::len);
    let first = groups.next().unwrap_or(0);
    let is_indian = separator == ',' && first <= 2 && groups.clone().all(|length| length == 2);
    (1..=3).contains(&first)
        && !whole.starts_with('0')
        && last.len() == 3
        && (is_indian || groups.all(|length| length == 3))
        && whole.chars().all(|letter| letter == separator || letter.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_has_its_value_under_each_mark() {
        let cases = [
            ("1,234.5", Some(1234.5), None),
            ("1.234,5", None, Some(1234.5)),
            ("1\u{a0}234,5", None, Some(1234.5)),
            ("1'234.5", Some(1234.5), None),
            ("12,34,567", Some(1_234_567.0), None),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,234", None, Some(0.234)),
            ("1,5E-3", None, Some(0.0015)),
            ("-$5.25", Some(-5.25), None),
            ("'-R$5", Some(-5.0), Some(-5.0)),
            ("$ (5.25)", Some(-5.25), None),
            ("−5,25 €", None, Some(-5.25)),
            ("- € 5", Some(-5.0), Some(-5.0)),
            ("+ HK$5", Some(5.0), Some(5.0)),
            ("-USD 12.50", Some(-12.5), None),
            ("12,50 zł", None, Some(12.5)),
            ("7-", Some(-7.0), Some(-7.0)),
            ("12.5%", Some(0.125), None),
            (".7", Some(0.7), None),
            ("-inf", Some(f64::NEG_INFINITY), Some(f64::NEG_INFINITY)),
        ];
        for (text, point, comma) in cases {
            assert_eq!((parse(text, DecimalMark::Point), parse(text, DecimalMark::Comma)), (point, comma), "{text}");
        }
        for word in
            ["12..5", "1,2,3", "--5", "5 kg", "10.0.0.1", "2024-01-02", "555 1234", "$", "3+", "1-2", "CAD101", "5 DR"]
        {
            assert_eq!((parse(word, DecimalMark::Point), parse(word, DecimalMark::Comma)), (None, None), "{word}");
        }
    }
}
