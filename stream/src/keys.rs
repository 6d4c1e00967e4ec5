//! The cells that tell one card, account or gauge from another.

use std::borrow::Cow;

use jam_table::{Arrival, Cells, ReadError, printable};

/// How a spreadsheet saves a long number, such as `4.11111E+15`.
fn has_lost_digits(key: &str) -> bool {
    matches!(key.as_bytes(), [b'1'..=b'9', b'.' | b',', .., b'E', b'+', b'1'..=b'9', b'0'..=b'9'])
}

/// The keys in `cells`, which `rows` gave for `place`. They stay text, so a card number keeps all its digits.
pub fn keys<'a>(
    rows: &'a Arrival,
    place: usize,
    cells: &'a Cells<'_>,
    column: &str,
) -> Result<Vec<Option<Cow<'a, str>>>, ReadError> {
    let keys = rows.categories(place, cells);
    let Some(row) = keys.iter().position(|key| key.as_deref().is_some_and(has_lost_digits)) else { return Ok(keys) };
    let key = printable(cells.get(row));
    let problem = format!("`{key}` has lost digits, so it may stand for many keys; export the column again, as text");
    Err(rows.fault(row, column, problem))
}
