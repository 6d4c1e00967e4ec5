//! Finds the header among the first rows of a file or sheet, below any titles, notes and group names.

use jam_table::cell::{column_key, is_gap, trim};
use jam_table::{parse_number, parse_time};

use super::Request;
use super::records::Record;
use super::strays::lacks_row_names;
use crate::read::ReadError;
use crate::read::lines::numbered;
use crate::read::part::Heading;

/// How far down a header may be.
pub(super) const HEAD_ROWS: usize = 100;

pub(super) struct Header {
    pub headings: Vec<Heading>,
    /// The first row of the table: the header, or the data if there is no header.
    pub row: usize,
    pub is_data: bool,
    pub is_doubtful: bool,
}

fn filled(row: &Record<'_>) -> usize {
    row.iter().filter(|cell| !trim(cell).is_empty()).count()
}

/// The number of cells up to the last filled one.
fn reach(row: &Record<'_>) -> usize {
    row.iter().rposition(|cell| !trim(cell).is_empty()).map_or(0, |last| last + 1)
}

fn quantity(cell: &str) -> Option<f64> {
    parse_number(cell).map(f64::from).or_else(|| parse_time(cell)).filter(|value| value.is_finite())
}

fn has_quantities(row: &Record<'_>) -> bool {
    row.iter().any(|cell| quantity(cell).is_some())
}

fn median(values: impl Iterator<Item = usize>) -> usize {
    let mut values: Vec<usize> = values.collect();
    values.sort_unstable();
    values.get(values.len() / 2).copied().unwrap_or(0)
}

/// Whether a row names at least half of the expected columns.
pub(super) fn names_expected<'a>(cells: impl Iterator<Item = &'a str>, expected: &[String]) -> bool {
    let keys: std::collections::HashSet<String> = cells.map(column_key).collect();
    !expected.is_empty() && 2 * expected.iter().filter(|key| keys.contains(*key)).count() >= expected.len()
}

/// The cells of a line whose delimiter is not yet known.
pub(super) fn rough_cells(line: &str) -> impl Iterator<Item = &str> {
    line.split([',', ';', '\t', '|', '"'])
}

/// Whether the first lines of a live pipe reach its first row, so that reading can start.
pub(super) fn reaches_a_row(head: &str, request: Request<'_>) -> bool {
    let lines: Vec<&str> = numbered(head, 1).map(|(_, line)| line).take(HEAD_ROWS).collect();
    let Some((last, above)) = lines.split_last() else { return false };
    let has_quantity =
        |line: &str| rough_cells(line).flat_map(str::split_whitespace).any(|cell| quantity(cell).is_some());
    let is_header =
        |line: &&str| names_expected(rough_cells(line), request.expected) || line.eq_ignore_ascii_case("@data");
    let rows_needed = if request.options.no_header || request.expected.is_empty() { 1 } else { 3 };
    let rows = &lines[usize::from(!request.options.no_header)..];
    last.starts_with('{')
        || lines.len() == HEAD_ROWS
        || above.iter().any(is_header)
        || rows.iter().filter(|line| has_quantity(line)).count() >= rows_needed
}

/// `rows` holds no blank row, and at least one other. The rows of a sheet stop at their last filled cell.
pub(super) fn find(rows: &[Record<'_>], is_sheet: bool, request: Request<'_>) -> Result<Header, (usize, ReadError)> {
    let later = || rows.iter().skip(rows.len() / 2);
    let (usual_length, usually_filled) = (median(later().map(Vec::len)), median(later().map(filled)));
    let is_wide = |row: &Record<'_>| 2 * filled(row) > usually_filled && (is_sheet || row.len() + 1 >= usual_length);
    let is_numbering = rows[0].iter().zip(1..).all(|(cell, number): (_, u32)| trim(cell).parse() == Ok(number));
    if request.options.no_header || (request.options.trained.no_header && !is_numbering) {
        // Anything that might be a row stays one, and is an error if it does not fit.
        let row = rows.iter().position(|row| is_sheet || row.len() > 1 || usual_length == 1).unwrap_or(0);
        let width = if is_sheet { rows.iter().map(Vec::len).max().unwrap_or(0) } else { usual_length };
        let widest = rows.iter().map(reach).max().unwrap_or(0);
        let heading =
            |position: usize| Heading { is_unnamed: position >= widest, ..Heading::named(&(position + 1).to_string()) };
        return Ok(Header { headings: (0..width).map(heading).collect(), row, is_data: true, is_doubtful: false });
    }
    let is_expected = |row: &Record<'_>| names_expected(row.iter().map(|cell| &**cell), request.expected);
    let first_wide = rows.iter().position(is_wide).unwrap_or(0);
    // A row of data may hold the label's name, and its cells must not become names, which leave the site.
    let can_be_header = |row: usize| {
        let rivals = rows[..row].iter().filter(|above| filled(above) >= filled(&rows[row])).count();
        let is_over_numbers = rivals <= 2 && rows.get(row + 1).is_some_and(has_quantities);
        row <= first_wide || (!has_quantities(&rows[row]) && (rivals == 0 || is_over_numbers))
    };
    let mut naming = (0..rows.len()).filter(|&row| is_expected(&rows[row]) && can_be_header(row));
    let named = naming.clone().find(|&row| is_wide(&rows[row])).or_else(|| naming.find(|&row| filled(&rows[row]) > 1));
    let row = named.unwrap_or_else(|| first_wide + rows_above_better_header(&rows[first_wide..]));
    let mut names = rows[row].clone();
    if !is_sheet && lacks_row_names(&names, &rows[row + 1..]) {
        names.insert(0, "".into());
    }
    let is_confirmed = named.is_some() && request.expected.iter().any(|key| quantity(key).is_none());
    let is_word = |cell: &str| quantity(cell).is_none() && !is_gap(trim(cell));
    let below = rows.get(row + 1).into_iter().flatten();
    let words_above_numbers = names.iter().zip(below).any(|(name, cell)| is_word(name) && quantity(cell).is_some());
    // Years or wavelengths may name columns, but those come in order.
    let quantities: Vec<f64> = names.iter().filter_map(|cell| quantity(cell)).collect();
    let is_series = quantities.is_sorted_by(|a, b| a < b) && (words_above_numbers || quantities.len() > 3);
    if !(is_confirmed || quantities.is_empty() || is_series) {
        let problem = "this line looks like data, not column names; add a header or pass --no-header";
        return Err((row, ReadError::new(problem)));
    }
    let is_doubtful = !(is_confirmed || (words_above_numbers && quantities.is_empty()));
    let width = if is_sheet { rows[row..].iter().map(Vec::len).max().unwrap_or(0) } else { names.len() };
    let heading = |position: usize| match names.get(position).map_or("", |name| trim(name)) {
        "" | "Unnamed: 0" => {
            Heading { is_unnamed: true, is_index: position == 0, ..Heading::named(&format!("column {}", position + 1)) }
        }
        name => Heading::named(name),
    };
    Ok(Header { headings: (0..width).map(heading).collect(), row, is_data: false, is_doubtful })
}

/// 1 if a fuller row of words lies between the first row and the numbers, so that the first only groups the columns.
fn rows_above_better_header(rows: &[Record<'_>]) -> usize {
    let [first, second, third, ..] = rows else { return 0 };
    usize::from(filled(second) > filled(first) && !has_quantities(second) && has_quantities(third))
}
