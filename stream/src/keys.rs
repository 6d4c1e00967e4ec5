//! The cells that tell one card, account or gauge from another. They stay text, so a card number keeps all its digits.

use jam_io::{Arrival, ReadError};
use jam_table::printable;

/// How a spreadsheet saves a long number, such as `4.11111E+15`.
fn has_lost_digits(key: &str) -> bool {
    matches!(key.as_bytes(), [b'1'..=b'9', b'.' | b',', .., b'E', b'+', b'1'..=b'9', b'0'..=b'9'])
}

/// `key` is what `row` has in `column`.
pub fn check_key(rows: &Arrival, row: usize, column: &str, key: Option<&str>) -> Result<(), ReadError> {
    let Some(key) = key.filter(|key| has_lost_digits(key)).map(printable) else { return Ok(()) };
    let problem = format!("`{key}` has lost digits, so it may stand for many keys; export the column again, as text");
    Err(rows.fault(row, column, problem))
}
