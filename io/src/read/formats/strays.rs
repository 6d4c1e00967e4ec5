//! Lines of delimited text that pass for rows and are none, and rows that pass for the text of a cell.

use jam_table::cell::trim;
use jam_table::parse_number;

use super::records::{Record, Records};

const TOTALS: [&str; 14] = [
    "total",
    "subtotal",
    "totalt",
    "totals",
    "grand total",
    "sum",
    "summe",
    "gesamt",
    "gesamtergebnis",
    "totale",
    "totaal",
    "total général",
    "total general",
    "suma",
];

/// Where the last line of `bytes` starts, if it is a total: a word for one that stands nowhere above, then only numbers.
pub(super) fn start_of_total(bytes: &[u8], delimiter: u8) -> Option<usize> {
    let start = memchr::memrchr2(b'\n', b'\r', bytes.trim_ascii_end()).map_or(0, |end| end + 1);
    let mut record = Record::new();
    Records::new(std::str::from_utf8(&bytes[start..]).ok()?, delimiter, 1).next(&mut record).ok()?;
    let mut filled = record.iter().map(|cell| trim(cell)).filter(|cell| !cell.is_empty()).peekable();
    let word = filled.next()?.split([':', '(']).next()?.trim_end();
    let is_total = TOTALS.contains(&&*word.to_lowercase())
        && filled.peek().is_some()
        && filled.all(|cell| {
            parse_number(cell).is_some()
                || cell.contains([',', '.']) && parse_number(&cell.replace([',', '.'], "")).is_some()
        });
    // A chain of filling stations has the same name.
    (is_total && memchr::memmem::find(&bytes[..start], word.as_bytes()).is_none()).then_some(start)
}

/// Whether a cell is rows of `width` cells, which two stray quotes have taken in.
pub(super) fn holds_rows(cell: &str, delimiter: u8, width: usize) -> bool {
    let breaks = memchr::memchr_iter(b'\n', cell.as_bytes()).count();
    let has_number = |text: &str| text.contains(|letter: char| letter.is_ascii_digit());
    if breaks == 0 || width < 2 || delimiter == b' ' || !has_number(cell) {
        return false;
    }
    // In prose a space follows a comma.
    let separators = |text: &str| {
        let bytes = text.as_bytes();
        memchr::memchr_iter(delimiter, bytes)
            .filter(|&place| breaks >= 20 || bytes.get(place + 1) != Some(&b' '))
            .count()
    };
    let whole_rows = cell.lines().filter(|line| separators(line) == width - 1 && has_number(line)).count();
    (width > 2 && breaks > 2 && separators(cell) == breaks * (width - 1))
        || (breaks >= 5 && 5 * whole_rows >= 4 * (breaks - 1))
}

/// Whether the header lacks a name for the first column, which R's `write.table` fills with row numbers.
pub(super) fn lacks_row_names(header: &Record<'_>, rows: &[Record<'_>]) -> bool {
    let numbers: Option<Vec<u64>> = rows.iter().map(|row| trim(&row[0]).parse().ok()).collect();
    rows.len() >= 2
        && rows.iter().all(|row| row.len() == header.len() + 1)
        && rows.iter().any(|row| !trim(&row[header.len()]).is_empty())
        && numbers.is_some_and(|numbers| numbers.is_sorted_by(|a, b| a < b) && numbers[0] <= 1000)
}
