//! CSV and its kin.

use std::sync::atomic::Ordering::Relaxed;

use super::records::{Record, Records, whole_records};
use super::{Request, header, separators};
use crate::cell::trim;
use crate::read::block::{Block, Grid};
use crate::read::lines::{Lines, PASSAGE_BYTES, Passage};
use crate::read::part::{Chunk, Chunks, Heading, Layout, Locale, Rows};
use crate::read::source::Source;
use crate::read::{ReadError, limits};

/// The sniffer tries dozens of dialects, so it sees no more than this.
const SNIFFED_LINES: usize = 24;
const SNIFFED_BYTES: usize = 4 << 10;

const USUAL_DELIMITERS: &[u8] = b",;\t|";
const RARE_DELIMITERS: &[u8] = b"^~ ";

/// What wrote the text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Text,
    /// Rows stop at their last filled cell, and line breaks in cells are carriage returns, so that a line is a row.
    Sheet,
    Query,
}

#[derive(Clone, Copy)]
struct Dialect {
    origin: Origin,
    delimiter: u8,
    width: usize,
    /// A row may leave out the unnamed columns at the end.
    named_width: usize,
    keeps_empty_rows: bool,
}

struct Delimited {
    lines: Lines,
    dialect: Dialect,
}

fn is_blank(cells: &[std::borrow::Cow<'_, str>]) -> bool {
    cells.iter().all(|cell| trim(cell).is_empty())
}

fn only_delimiter(line: &str) -> Option<u8> {
    let mut present = USUAL_DELIMITERS.iter().copied().filter(|delimiter| line.as_bytes().contains(delimiter));
    present.next().filter(|_| present.next().is_none())
}

/// A usual delimiter, if it alone cuts the lines into equally many cells. The sniffer takes longer than a small file.
fn evident_delimiter(sample: &str) -> Option<u8> {
    let is_even = |&delimiter: &u8| {
        let (mut records, mut record, mut widths) = (Records::new(sample, delimiter, 1), Record::new(), Vec::new());
        loop {
            match records.next(&mut record) {
                Ok(Some(_)) if record.len() > 1 => widths.push(record.len()),
                Ok(None) => return widths.len() > 1 && widths.iter().all(|&width| width == widths[0]),
                Ok(Some(_)) | Err(_) => return false,
            }
        }
    };
    let mut even = USUAL_DELIMITERS.iter().chain(RARE_DELIMITERS).copied().filter(is_even);
    even.next().filter(|delimiter| USUAL_DELIMITERS.contains(delimiter) && even.next().is_none())
}

fn sniff_delimiter(head: &str, extension: &str, expected: &[String]) -> u8 {
    if let Some(&[delimiter, b'\r' | b'\n', ..]) = head.strip_prefix("sep=").map(str::as_bytes) {
        return delimiter;
    }
    if extension == "tsv" && head.contains('\t') {
        return b'\t';
    }
    let lines = head.split(['\n', '\r']).filter(|line| !line.is_empty());
    // Titles would mislead the sniffer, so it starts at the line that names the expected columns.
    let is_header = |line: &str| header::names_expected(header::rough_cells(line), expected);
    let titles = lines.clone().take(header::HEAD_ROWS).position(is_header);
    let lines = lines.skip(titles.unwrap_or(0)).take(SNIFFED_LINES);
    // A known header needs no rows to show its delimiter, and nor does a line too long for the sniffer.
    let telling = lines.clone().next().filter(|line| titles.is_some() || line.len() > 16 * SNIFFED_BYTES);
    if let Some(delimiter) = telling.and_then(only_delimiter) {
        return delimiter;
    }
    let mut sample = String::new();
    for (count, line) in lines.enumerate() {
        if count < 3 || sample.len() < SNIFFED_BYTES {
            sample.extend([&line[..line.floor_char_boundary(16 * SNIFFED_BYTES)], "\n"]);
        }
    }
    if let Some(delimiter) = evident_delimiter(&sample) {
        return delimiter;
    }
    let is_known = |delimiter: &u8| USUAL_DELIMITERS.contains(delimiter) || RARE_DELIMITERS.contains(delimiter);
    if !sample.as_bytes().iter().any(is_known) {
        return b',';
    }
    let sniffed = csv_nose::Sniffer::new().sniff_bytes(sample.as_bytes());
    sniffed.map(|found| found.dialect.delimiter).ok().filter(is_known).unwrap_or(b',')
}

/// With a `body`, the rows are those, and `lines` gives only the header.
pub(super) fn open(
    mut lines: Lines,
    body: Option<Lines>,
    origin: Origin,
    source: &Source,
    request: Request<'_>,
) -> Result<(Layout, Rows), ReadError> {
    let head = lines.peek()?;
    let delimiter = match origin {
        Origin::Text => {
            request.options.delimiter.unwrap_or_else(|| sniff_delimiter(head, &source.extension(), request.expected))
        }
        Origin::Sheet | Origin::Query => b',',
    };
    // For each row that is not blank: its line, and where it starts and ends.
    let (mut rows, mut places) = (Vec::new(), Vec::new());
    let (mut records, mut record) = (Records::new(head, delimiter, 1), Record::new());
    while rows.len() < header::HEAD_ROWS {
        let start = records.position;
        match records.next(&mut record) {
            Ok(Some(_)) if is_blank(&record) || (start == 0 && record[0].starts_with("sep=")) => {}
            Ok(Some(line)) => {
                rows.push(std::mem::take(&mut record));
                places.push((line, start, records.position));
            }
            Err(error) if rows.is_empty() => return Err(error),
            // The head may end inside a quoted cell. A real fault is met again when the rows are read.
            Ok(None) | Err(_) => break,
        }
    }
    if rows.is_empty() {
        return Err(ReadError::new("there is no header and no row; check the export that wrote it"));
    }
    let header = if origin == Origin::Query {
        header::Header {
            headings: rows[0].iter().map(|name| Heading::named(name)).collect(),
            row: 0,
            is_doubtful: false,
        }
    } else {
        header::find(&rows, origin == Origin::Sheet, request).map_err(|(row, error)| error.at_line(places[row].0))?
    };
    let (line, start, end) = places[header.row];
    lines.skip(if request.options.no_header && origin != Origin::Query { start } else { end });
    let width = header.headings.len();
    let named_width = header.headings.iter().rposition(|heading| !heading.is_unnamed).map_or(0, |last| last + 1);
    let layout = Layout {
        headings: header.headings,
        locale: match (origin, delimiter) {
            (Origin::Text, b';') => Locale::Continental,
            (Origin::Text, _) => Locale::Any,
            _ => Locale::Fixed,
        },
        counts_rows: origin != Origin::Text,
        header_is_doubtful: header.is_doubtful,
        expected_chunks: (source.size().load(Relaxed) / passage_bytes(width) as u64) as usize + 1,
        notices: Vec::from_iter(
            (header.row > 0).then(|| format!("the table starts at line {line}; what is above it was passed over")),
        ),
        ..Layout::default()
    };
    let dialect = Dialect { origin, delimiter, width, named_width, keeps_empty_rows: request.keeps_empty_rows };
    Ok((layout, Rows::new(Delimited { lines: body.unwrap_or(lines), dialect })))
}

/// Each column of a passage has a fixed cost, so a wide table needs longer ones to hold enough rows.
fn passage_bytes(width: usize) -> usize {
    (256 * width).clamp(PASSAGE_BYTES, 4 * PASSAGE_BYTES)
}

impl Chunks for Delimited {
    fn next(&mut self, _: &[bool]) -> Result<Option<Chunk>, ReadError> {
        let dialect = self.dialect;
        // Rows that stop short are padded, so a few bytes can become many cells.
        let padding = dialect.width - if dialect.origin == Origin::Sheet { 0 } else { dialect.named_width };
        let size = 16 * limits::CHUNK_CELLS / padding.max(1);
        let passage =
            self.lines.take(size.min(passage_bytes(dialect.width)), |bytes, is_last| dialect.cut(bytes, is_last))?;
        Ok(passage.map(|passage| Box::new(move || dialect.split(passage).map(Block::Rows)) as Chunk))
    }

    fn guessed_encoding(&self) -> Option<&'static str> {
        self.lines.guessed_encoding()
    }
}

impl Dialect {
    /// Ends a passage after its last row that is not blank. Spreadsheets leave blank rows below a table, and only
    /// what follows can tell those from rows of it.
    fn cut(&self, bytes: &[u8], is_last: bool) -> Option<usize> {
        let whole = if is_last { bytes.len() } else { whole_records(bytes, self.delimiter)? };
        // A file from DOS may end in Ctrl-Z.
        let is_filler = |byte: &u8| *byte == self.delimiter || b" \t\r\n\x1a".contains(byte);
        let Some(last_filled) = bytes[..whole].iter().rposition(|byte| !is_filler(byte)) else {
            return if is_last { Some(0) } else { (bytes.len() >= limits::MAX_LINE_BYTES).then_some(whole) };
        };
        let Some(line_end) = memchr::memchr2(b'\n', b'\r', &bytes[last_filled..whole]) else { return Some(whole) };
        let end = last_filled + line_end;
        Some(end + if bytes[end..].starts_with(b"\r\n") { 2 } else { 1 })
    }

    fn split(&self, passage: Passage) -> Result<Grid, ReadError> {
        passage.into_rows(|text, first_line| self.split_text(text, first_line))
    }

    fn split_text(&self, mut text: String, first_line: u64) -> Result<Grid, ReadError> {
        if !text.ends_with('\n') {
            text.push('\n');
        }
        let index = (self.delimiter != b' ').then(|| separators::index(text.as_bytes(), self.delimiter, self.width));
        match index.flatten() {
            Some(index) => Ok(Grid::over(text, index.starts, self.width, first_line, index.has_quotes_or_returns)),
            None => Grid::filled(self.width, |grid| self.split_irregular(&text, first_line, grid)),
        }
    }

    fn split_irregular(&self, text: &str, first_line: u64, grid: &mut Grid) -> Result<(), ReadError> {
        let (mut records, mut record) = (Records::new(text, self.delimiter, first_line), Record::new());
        while let Some(line) = records.next(&mut record)? {
            let is_short = record.len() < self.named_width;
            if is_blank(&record) && (is_short || !self.keeps_empty_rows) {
                continue;
            }
            if (is_short && self.origin != Origin::Sheet) || !is_blank(record.get(self.width..).unwrap_or_default()) {
                return Err(self.wrong_width(record.len()).at_line(line));
            }
            if self.origin == Origin::Sheet {
                record
                    .iter_mut()
                    .filter(|cell| cell.contains('\r'))
                    .for_each(|cell| *cell = cell.replace('\r', "\n").into());
            }
            grid.push_row(line, record.iter().map(|cell| &**cell));
        }
        Ok(())
    }

    fn wrong_width(&self, cells: usize) -> ReadError {
        let remedy = match (self.origin, cells > self.width) {
            (Origin::Sheet, _) => "name every column that is filled",
            (_, true) => "put quotes around a cell that holds the separator, or pass --delimiter",
            (_, false) => "complete or remove the line, or pass --delimiter",
        };
        let (width, plural) = (self.named_width, if cells == 1 { "" } else { "s" });
        ReadError::new(format_args!("the row has {cells} cell{plural}, and the table has {width} columns; {remedy}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_delimiter_is_evident_only_without_a_rival() {
        assert_eq!(evident_delimiter("a;b c\n1,5;\"x;y\"\n"), Some(b';'));
        for doubtful in ["1,5;2\n3,5;4\n", "1,5 2,5\n3,5 4,5\n", "Title\na,b\n1,2\n", "a,b\n1,2,3\n", "a b\n1 2\n"] {
            assert_eq!(evident_delimiter(doubtful), None, "{doubtful}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        /// Half the tables are plain enough for the fast splitter, and passages end anywhere.
        #[test]
        fn what_the_csv_crate_writes_is_read_back(
            rows in prop_oneof![Just("[a1,é ]{0,9}"), Just("[a,\"\n ]{0,5}")]
                .prop_flat_map(|cell| prop::collection::vec((cell, "x{1,3}", cell), 1..40)),
            quotes_all: bool,
            windows: bool,
            size in 8usize..600,
        ) {
            let mut writer = csv::WriterBuilder::new()
                .quote_style(if quotes_all { csv::QuoteStyle::Always } else { csv::QuoteStyle::Necessary })
                .terminator(if windows { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') })
                .from_writer(Vec::new());
            rows.iter().for_each(|row| writer.serialize(row).unwrap());
            let mut lines = Lines::new(Box::new(std::io::Cursor::new(writer.into_inner().unwrap())), None).unwrap();
            let dialect = Dialect { origin: Origin::Text, delimiter: b',', width: 3, named_width: 3, keeps_empty_rows: false };
            let mut found = Vec::new();
            while let Some(passage) = lines.take(size, |bytes, is_last| dialect.cut(bytes, is_last)).unwrap() {
                let block = Block::Rows(dialect.split(passage).unwrap());
                let cell = |row, column| block.cells(column, usize::MAX).get(row).to_owned();
                found.extend((0..block.rows()).map(|row| (cell(row, 0), cell(row, 1), cell(row, 2))));
            }
            prop_assert_eq!(found, rows);
        }
    }
}
