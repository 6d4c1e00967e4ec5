//! What the text of one cell means. Files and the scoring service both read cells through this module.

mod currency;
mod formula;
mod number;
mod offset;
mod plain_decimal;
mod time;

use std::borrow::Cow;

pub use formula::as_inert_text;
pub use number::DecimalMark;
pub use number::{NumberForm, currency_of, plain};
pub use offset::Stated;
pub use plain_decimal::{long_decimal, short_decimal};
pub use time::DateOrder;
pub use time::{FIRST_SHORT_YEAR, TimeForm, compact_time, outer_fields, with_century, with_posix_century};
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::canonical_category;
pub use crate::names::is_code;

/// Spellings of "no value" that are never a category of their own.
pub const NEVER_A_VALUE: [&str; 19] = [
    "", "?", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "(null)", "\\N", "#DIV/0!", "#VALUE!",
    "#REF!", "#NAME?", "#NUM!", "#NULL!",
];

/// Further ones, in any case, that mean "no value" among numbers or times but may be a real category.
const NOT_A_QUANTITY: [&str; 14] =
    ["na", "n/a", "n.a.", "nan", "null", "none", "nil", "missing", "-", "--", "–", "—", ".", "0000-00-00"];

/// Without outer spaces, or the NULs that pad fixed-width exports.
#[inline]
pub fn trim(text: &str) -> &str {
    if matches!(text.as_bytes(), [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~']) {
        return text;
    }
    text.trim_matches(|letter: char| letter.is_whitespace() || letter == '\0')
}

/// Whether trimmed text stands for a gap in a column of numbers or times.
pub fn is_gap(text: &str) -> bool {
    NEVER_A_VALUE.contains(&text) || NOT_A_QUANTITY.iter().any(|spelling| spelling.eq_ignore_ascii_case(text))
}

/// What a column is matched by.
pub fn column_key(name: &str) -> String {
    crate::name_key(&composed(trim(name)))
}

/// With accents composed, since macOS stores them as separate characters.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect::<String>().into() }
}

/// The number in `text`: NaN for a spelling of missing, `None` for a word or for the ambiguous `1,234`.
pub fn parse_number(text: &str) -> Option<f32> {
    let text = trim(text);
    let number = number::plain(text).or_else(|| NumberForm::Unknown.parse(text));
    number.map(|number| number as f32).or_else(|| is_gap(text).then_some(f32::NAN))
}

/// Seconds since 1970: NaN for a spelling of missing, `None` for a word or for the ambiguous `01/02/2024`.
pub fn parse_time(text: &str) -> Option<f64> {
    let text = trim(text);
    TimeForm::Unknown.parse(text).or_else(|| is_gap(text).then_some(f64::NAN))
}

/// The category in `text` as tables and models hold it, or `None` for a spelling of missing.
pub fn parse_category(text: &str) -> Option<Cow<'_, str>> {
    let text = canonical_category(trim(text));
    let boolean = ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(text));
    let name = (!NEVER_A_VALUE.contains(&text)).then(|| composed(boolean.unwrap_or(text)))?;
    if !name.contains(['\r', '\'']) {
        return Some(name);
    }
    Some(formula::as_first_written(&name).replace("\r\n", "\n").replace('\r', "\n").into())
}

/// The one value that two ways of reading a cell allow, if there is just one.
fn undisputed(first: Option<f64>, second: Option<f64>) -> Option<f64> {
    match (first, second) {
        (Some(first), Some(second)) if first != second => None,
        _ => first.or(second),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_cell_is_read_only_if_it_is_unambiguous() {
        let numbers = ["1.234", " 12,5", "$1,234.50", "1,234", "twelve"].map(parse_number);
        assert_eq!(numbers, [Some(1.234), Some(12.5), Some(1234.5), None, None]);
        assert!(parse_number("n/a").unwrap().is_nan() && parse_time("NULL").unwrap().is_nan());
        assert_eq!(["13/01/1970", "01/02/1970"].map(parse_time), [Some(12.0 * 86400.0), None]);
    }

    #[test]
    fn categories_have_one_spelling() {
        for (text, name) in [("TRUE", "true"), (" 1.0", "1"), ("Malmo\u{308}\0", "Malmö"), ("NA", "NA"), ("-", "-")] {
            assert_eq!(parse_category(text).as_deref(), Some(name));
        }
        assert_eq!(parse_category(" ? "), None);
    }
}
