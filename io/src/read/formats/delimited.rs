//! CSV and its kin.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use jam_table::cell::trim;

use super::records::{Record, Records, whole_records};
use super::{Request, header, separators, strays};
use crate::FileKind;
use crate::read::block::{Block, Grid};
use crate::read::lines::{Lines, PASSAGE_BYTES, Passage};
use crate::read::part::{Chunk, Chunks, Heading, Layout, Locale, Rows};
use crate::read::stored_part::StoredPart;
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

#[derive(Clone)]
struct Dialect {
    origin: Origin,
    delimiter: u8,
    width: usize,
    /// A row may leave out the unnamed columns at the end.
    named_width: usize,
    keeps_empty_rows: bool,
    /// As it was written. It stands among the rows again where exports have been joined.
    header: Option<Arc<str>>,
}

struct Delimited {
    lines: Lines,
    dialect: Dialect,
    has_given_rows: bool,
    has_passed_total: bool,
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

fn sniff_delimiter(head: &str, kind: Option<FileKind>, expected: &[String]) -> u8 {
    if let Some(&[delimiter, b'\r' | b'\n', ..]) = head.strip_prefix("sep=").map(str::as_bytes) {
        return delimiter;
    }
    if kind == Some(FileKind::Tsv) && head.contains('\t') {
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
    // R's `write.table` puts spaces between quoted names, and has one name too few for the sniffer.
    if sample.starts_with('"') && sample.split('"').nth(2) == Some(" ") {
        return b' ';
    }
    let sniffed = csv_nose::Sniffer::new().sniff_bytes(sample.as_bytes());
    sniffed.map(|found| found.dialect.delimiter).ok().filter(is_known).unwrap_or(b',')
}

/// With a `body`, the rows are those, and `lines` gives only the header.
pub(super) fn open(
    mut lines: Lines,
    body: Option<Lines>,
    origin: Origin,
    source: &StoredPart,
    request: Request<'_>,
) -> Result<(Layout, Rows), ReadError> {
    let head = lines.peek()?;
    let delimiter = match origin {
        Origin::Text => {
            let first_line = head.lines().next().unwrap_or_default().as_bytes();
            // The usual ones are found anyway.
            let is_rare_and_there = |byte: &u8| {
                !USUAL_DELIMITERS.contains(byte)
                    && first_line.contains(byte)
                    && only_delimiter(head.lines().next().unwrap_or_default()).is_none()
            };
            let told = request.options.delimiter.or(request.options.trained.delimiter.filter(is_rare_and_there));
            told.unwrap_or_else(|| sniff_delimiter(head, source.kind(), request.expected))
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
            is_data: false,
            is_doubtful: false,
        }
    } else {
        header::find(&rows, origin == Origin::Sheet, request).map_err(|(row, error)| error.at_line(places[row].0))?
    };
    let (line, start, end) = places[header.row];
    let width = header.headings.len();
    let header_line = (!header.is_data && origin != Origin::Query && width > 1).then(|| head[start..end].trim().into());
    lines.skip(if header.is_data { start } else { end });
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
    let dialect = Dialect {
        origin,
        delimiter,
        width,
        named_width,
        keeps_empty_rows: request.keeps_empty_rows,
        header: header_line,
    };
    let lines = body.unwrap_or(lines);
    Ok((layout, Rows::new(Delimited { lines, dialect, has_given_rows: false, has_passed_total: false })))
}

/// Each column of a passage has a fixed cost, so a wide table needs longer ones to hold enough rows.
fn passage_bytes(width: usize) -> usize {
    (256 * width).clamp(PASSAGE_BYTES, 4 * PASSAGE_BYTES)
}

impl Chunks for Delimited {
    fn next(&mut self, _: &[bool]) -> Result<Option<Chunk>, ReadError> {
        let dialect = self.dialect.clone();
        // Rows that stop short are padded, so a few bytes can become many cells.
        let padding = dialect.width - if dialect.origin == Origin::Sheet { 0 } else { dialect.named_width };
        let size = 16 * limits::CHUNK_CELLS / padding.max(1);
        let (has_total, has_given_rows) = (Cell::new(false), self.has_given_rows);
        let cut = |bytes: &[u8], is_last: bool| {
            let end = dialect.cut(bytes, is_last)?;
            let is_below_rows =
                |&start: &usize| has_given_rows || memchr::memchr_iter(b'\n', &bytes[..start]).count() > 1;
            let may_have_total = is_last && dialect.origin != Origin::Query;
            let total = may_have_total.then(|| strays::start_of_total(&bytes[..end], dialect.delimiter));
            Some(total.flatten().filter(is_below_rows).inspect(|_| has_total.set(true)).unwrap_or(end))
        };
        let passage = self.lines.take(size.min(passage_bytes(dialect.width)), cut)?;
        (self.has_given_rows, self.has_passed_total) = (true, self.has_passed_total || has_total.get());
        Ok(passage.map(|passage| Box::new(move || dialect.split(passage).map(Block::Rows)) as Chunk))
    }

    fn notices(&self) -> Vec<String> {
        let total = self.has_passed_total.then(|| "its last row is a total, and was passed over".into());
        self.lines.encoding_notice().into_iter().chain(total).collect()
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
        let repeats_header = |header: &str| memchr::memmem::find(text.as_bytes(), header.as_bytes()).is_some();
        let is_plain = self.delimiter != b' ' && !self.header.as_deref().is_some_and(repeats_header);
        let index = is_plain.then(|| separators::index(text.as_bytes(), self.delimiter, self.width));
        match index.flatten() {
            Some(index) => Ok(Grid::over(text, index.starts, self.width, first_line, index.has_quotes_or_returns)),
            None => Grid::filled(self.width, |grid| self.split_irregular(&text, first_line, grid)),
        }
    }

    fn split_irregular(&self, text: &str, first_line: u64, grid: &mut Grid) -> Result<(), ReadError> {
        let (mut records, mut record) = (Records::new(text, self.delimiter, first_line), Record::new());
        let mut end = 0;
        while let Some(line) = records.next(&mut record)? {
            let written = &text[std::mem::replace(&mut end, records.position)..records.position];
            let is_short = record.len() < self.named_width;
            let is_header = self.header.as_deref() == Some(written.trim_start_matches('\u{feff}').trim());
            if is_header || (is_blank(&record) && (is_short || !self.keeps_empty_rows)) {
                continue;
            }
            let has_line_breaks = self.origin == Origin::Text && records.line > line + 1;
            if has_line_breaks && record.iter().any(|cell| strays::holds_rows(cell, self.delimiter, self.width)) {
                let last = records.line - 1;
                let problem = format!(
                    "a quote opens a cell that takes in the rows down to line {last}; remove or double the stray quotes"
                );
                return Err(ReadError::new(problem).at_line(line));
            }
            if (is_short && self.origin != Origin::Sheet) || !is_blank(record.get(self.width..).unwrap_or_default()) {
                return Err(self.wrong_width(record.len(), written).at_line(line));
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

    fn wrong_width(&self, cells: usize, written: &str) -> ReadError {
        let remedy = match (self.origin, cells > self.width) {
            (Origin::Sheet, _) => "name every column that is filled",
            _ if written.contains("\\\"") => "a backslash escapes one of its quotes, so export it with quotes doubled",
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
            let mut lines = Lines::new(Box::new(std::io::Cursor::new(writer.into_inner().unwrap())), &Default::default()).unwrap();
            let dialect = Dialect { origin: Origin::Text, delimiter: b',', width: 3, named_width: 3, keeps_empty_rows: false, header: None };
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
