//! A stream of bytes as passages of whole lines in UTF-8, which can then be parsed in parallel.

use std::io::{Cursor, ErrorKind, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use jam_table::{ReadOptions, printable};

use super::ReadError;
use super::block::Grid;
use super::limits::{self, MAX_LINE_BYTES};
use super::stored_part::Stream;

/// Small enough that a passage and its index stay in a core's cache while each column is taken from them.
pub(crate) const PASSAGE_BYTES: usize = 256 << 10;
const ENCODING_SAMPLE_BYTES: usize = 32 << 10;
/// What a pipe holds on Linux.
const PIPE_BYTES: usize = 64 << 10;

pub(crate) struct Passage {
    bytes: Vec<u8>,
    pub first_line: u64,
    keeps_bad_rows: bool,
}

impl Passage {
    pub fn into_text(self) -> Result<String, ReadError> {
        String::from_utf8(self.bytes).map_err(|error| not_utf8(error.as_bytes(), error.utf8_error(), self.first_line))
    }

    /// The rows that `split` finds, given the text and its first line. An error keeps the sound rows above it.
    pub fn into_rows(self, split: impl Fn(String, u64) -> Result<Grid, ReadError>) -> Result<Grid, ReadError> {
        if self.keeps_bad_rows {
            return self.with_bad_rows(split);
        }
        let error = match String::from_utf8(self.bytes) {
            Ok(text) => return split(text, self.first_line),
            Err(error) => error,
        };
        let fault = not_utf8(error.as_bytes(), error.utf8_error(), self.first_line);
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let Some(length) = whole_lines(valid) else { return Err(fault) };
        let above = split(String::from_utf8_lossy(&valid[..length]).into_owned(), self.first_line);
        Err(above.map_or_else(|mut error| error.take_rows_above(), Some).into_iter().fold(fault, ReadError::below))
    }

    /// If the whole cannot be split, each line is by itself, so that a bad one costs no other.
    fn with_bad_rows(&self, split: impl Fn(String, u64) -> Result<Grid, ReadError>) -> Result<Grid, ReadError> {
        let rows_of = |bytes: Vec<u8>, first_line| {
            Self { bytes, first_line, keeps_bad_rows: false }.into_text().and_then(|text| split(text, first_line))
        };
        if let Ok(grid) = rows_of(self.bytes.clone(), self.first_line) {
            return Ok(grid);
        }
        let end = line_end_of(&self.bytes);
        let lines: Vec<&[u8]> = self.bytes.split_inclusive(|&byte| byte == end).collect();
        let has_odd_quotes = |line: &&[u8]| memchr::memchr_iter(b'"', line).count() % 2 == 1;
        let (mut grid, mut next) = (split(String::new(), self.first_line)?.emptied(), 0);
        while next < lines.len() {
            let (first, line) = (next, self.first_line + next as u64);
            let mut rows = rows_of(lines[first].to_vec(), line);
            next += 1;
            // A quoted cell may hold line breaks.
            if rows.is_err()
                && has_odd_quotes(&lines[first])
                && let Some(further) = lines[next..].iter().position(has_odd_quotes)
            {
                let joined = rows_of(lines[first..=next + further].concat(), line);
                // Another fault at the same line shows that the quote did close, so the lines are one bad row.
                if joined != rows && joined.as_ref().err().is_none_or(|error| error.line() == Some(line)) {
                    (rows, next) = (joined, next + further + 1);
                }
            }
            grid.push_split(line, rows);
        }
        Ok(grid)
    }
}

fn not_utf8(bytes: &[u8], error: std::str::Utf8Error, first_line: u64) -> ReadError {
    ReadError::new("the text is not UTF-8, unlike what comes before; save it in one encoding, or pass --encoding")
        .at_line(first_line + count_lines(&bytes[..error.valid_up_to()]))
}

/// Old Mac files end their lines in a carriage return alone.
fn line_end_of(bytes: &[u8]) -> u8 {
    if memchr::memchr(b'\n', bytes).is_some() { b'\n' } else { b'\r' }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(line_end_of(bytes), bytes).count() as u64
}

/// The length of the whole lines that `bytes` starts with.
pub(crate) fn whole_lines(bytes: &[u8]) -> Option<usize> {
    // A carriage return at the very end may be half of a line end.
    let last_return = || memchr::memrchr(b'\r', bytes.split_last()?.1);
    memchr::memrchr(b'\n', bytes).or_else(last_return).map(|position| position + 1)
}

pub(crate) struct Lines {
    input: Stream,
    pending: Vec<u8>,
    /// The number of the line that `pending` starts with.
    line: u64,
    is_drained: bool,
    /// Unknown while all has been ASCII, which reads the same in every candidate.
    encoding: Option<&'static Encoding>,
    was_told_encoding: bool,
    /// Of a model's training rows. It takes the place of a guess.
    trained_encoding: Option<&'static Encoding>,
    /// Input is waited for only while no whole line is at hand.
    is_live: bool,
    /// A line that cannot be split becomes a row of empty cells, which knows why.
    pub keeps_bad_rows: bool,
}

impl Lines {
    pub fn new(input: Stream, options: &ReadOptions) -> Result<Self, ReadError> {
        Self::open(input, options, false)
    }

    pub fn open(input: Stream, options: &ReadOptions, is_live: bool) -> Result<Self, ReadError> {
        let encoding = options.encoding.as_deref();
        let trained = options.trained.encoding.as_ref().and_then(|name| Encoding::for_label(name.as_bytes()));
        let was_told_encoding = encoding.is_some();
        let mut lines = Self {
            input,
            pending: Vec::new(),
            line: 1,
            is_drained: false,
            encoding: None,
            was_told_encoding,
            trained_encoding: trained.filter(|encoding| !encoding.name().starts_with("UTF")),
            is_live,
            keeps_bad_rows: false,
        };
        if let Some(name) = encoding {
            let unknown = format!("`{}` is not an encoding; try --encoding windows-1252 or utf-16", printable(name));
            lines.decode_from(0, Encoding::for_label_no_replacement(name.as_bytes()).ok_or(ReadError::new(unknown))?);
        }
        lines.fill(PASSAGE_BYTES)?;
        if lines.pending.starts_with("\u{feff}".as_bytes()) {
            lines.pending.drain(.."\u{feff}".len());
        }
        Ok(lines)
    }

    /// `None` unless the encoding had to be guessed from the text.
    pub fn encoding_notice(&self) -> Option<String> {
        let is_guess = |encoding: &&Encoding| !self.was_told_encoding && Some(*encoding) != self.trained_encoding;
        let name = self.encoding.filter(is_guess).map(Encoding::name).filter(|name| !name.starts_with("UTF"))?;
        Some(format!("read as {name} text; if its accents look wrong, pass --encoding"))
    }

    pub fn line(&self) -> u64 {
        self.line
    }

    fn read_more(&mut self, count: usize) -> Result<(), ReadError> {
        if self.is_live {
            return self.read_arrived(count.min(PIPE_BYTES));
        }
        self.pending.reserve(count);
        self.is_drained =
            self.is_drained || self.input.by_ref().take(count as u64).read_to_end(&mut self.pending)? < count;
        Ok(())
    }

    /// Waits for one byte, and takes up to `count`.
    fn read_arrived(&mut self, count: usize) -> Result<(), ReadError> {
        let start = self.pending.len();
        while count > 0 && !self.is_drained && self.pending.len() == start {
            self.pending.resize(start + count, 0);
            let outcome = self.input.read(&mut self.pending[start..]);
            self.pending.truncate(start + outcome.as_ref().unwrap_or(&0));
            match outcome {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                outcome => self.is_drained = outcome? == 0,
            }
        }
        Ok(())
    }

    /// The text from a little before the first byte that is not ASCII. On a live input it is what has arrived.
    fn encoding_sample(&mut self) -> Result<&[u8], ReadError> {
        let first = Encoding::ascii_valid_up_to(&self.pending);
        let (from, ends_line) =
            (first.saturating_sub(256), |bytes: &[u8]| memchr::memchr2(b'\n', b'\r', bytes).is_some());
        let end = from + ENCODING_SAMPLE_BYTES;
        while !self.is_drained && self.pending.len() < end && !(self.is_live && ends_line(&self.pending[first..])) {
            self.read_more(ENCODING_SAMPLE_BYTES)?;
        }
        let sample = &self.pending[from..self.pending.len().min(end)];
        // Ends the sample between two characters.
        let last =
            sample.iter().rposition(|&byte| byte < b'0').filter(|_| !self.is_drained || self.pending.len() > end);
        Ok(last.map_or(sample, |last| &sample[..=last]))
    }

    fn fill(&mut self, size: usize) -> Result<(), ReadError> {
        let start = self.pending.len();
        self.read_more(size.saturating_sub(start))?;
        if self.encoding.is_some() || self.pending[start..].is_ascii() {
            return Ok(());
        }
        let name = csv_nose::detect_encoding(self.encoding_sample()?).name;
        let guess = Encoding::for_label(name.as_bytes()).unwrap_or(UTF_8);
        let encoding = self.trained_encoding.filter(|_| !guess.name().starts_with("UTF")).unwrap_or(guess);
        self.decode_from(start, encoding);
        if encoding == UTF_8 { Ok(()) } else { self.fill(size) }
    }

    fn decode_from(&mut self, start: usize, encoding: &'static Encoding) {
        self.encoding = Some(encoding);
        if encoding != UTF_8 {
            let rest = std::mem::replace(&mut self.input, Box::new(std::io::empty()));
            let encoded = Cursor::new(self.pending.split_off(start)).chain(rest);
            self.input = Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).build(encoded));
            self.is_drained = false;
        }
    }

    /// How many pending bytes come before the place where `cut` ends them, reading on until it finds one.
    /// `cut` is also told whether it sees the end of the input.
    fn measure(&mut self, mut size: usize, cut: impl Fn(&[u8], bool) -> Option<usize>) -> Result<usize, ReadError> {
        loop {
            if !self.is_live {
                self.fill(size)?;
            }
            let is_last = self.is_drained && self.pending.len() <= size;
            match cut(&self.pending[..size.min(self.pending.len())], is_last) {
                Some(length) => return Ok(length),
                None if is_last => return Ok(self.pending.len()),
                None if self.pending.len() < size => self.fill(size)?,
                None if size >= MAX_LINE_BYTES => return Err(limits::line_too_long().at_line(self.line)),
                None => size = MAX_LINE_BYTES.min(2 * size),
            }
        }
    }

    /// The next lines, which stay in place. Empty at the end. If bad rows are kept, they end above one that is not text.
    pub fn peek(&mut self) -> Result<&str, ReadError> {
        let length = self.measure(PASSAGE_BYTES, |bytes, is_last| whole_lines(bytes).filter(|_| !is_last))?;
        let (bytes, line, keeps_bad_rows) = (&self.pending[..length], self.line, self.keeps_bad_rows);
        std::str::from_utf8(bytes).or_else(|error| {
            let above = whole_lines(&bytes[..error.valid_up_to()]).filter(|_| keeps_bad_rows);
            let text = above.and_then(|length| std::str::from_utf8(&bytes[..length]).ok());
            text.ok_or_else(|| not_utf8(bytes, error, line))
        })
    }

    /// On a live input, waits until the lines that [`Lines::peek`] shows are `enough`, or as many as a file's would be.
    pub fn wait_for(&mut self, enough: impl Fn(&str) -> bool) -> Result<(), ReadError> {
        while self.is_live && !self.is_drained && self.pending.len() < PASSAGE_BYTES && !enough(self.peek()?) {
            // Nothing below a bad byte is ever shown.
            if std::str::from_utf8(&self.pending).is_err_and(|error| error.error_len().is_some()) {
                break;
            }
            self.fill(PASSAGE_BYTES)?;
        }
        Ok(())
    }

    /// Passes over whole lines that [`Lines::peek`] showed.
    pub fn skip(&mut self, bytes: usize) {
        self.line += count_lines(&self.pending[..bytes]);
        self.pending.drain(..bytes);
    }

    /// Takes about `size` bytes, ending where `cut` says. Without a cut the last passage runs to the end.
    pub fn take(
        &mut self,
        size: usize,
        cut: impl Fn(&[u8], bool) -> Option<usize>,
    ) -> Result<Option<Passage>, ReadError> {
        let length = self.measure(size, cut)?;
        let mut rest = Vec::with_capacity(if self.is_live { 0 } else { size + 1 });
        rest.extend_from_slice(&self.pending[length..]);
        let (mut bytes, first_line) = (std::mem::replace(&mut self.pending, rest), self.line);
        bytes.truncate(length);
        self.line += count_lines(&bytes);
        Ok((length > 0).then_some(Passage { bytes, first_line, keeps_bad_rows: self.keeps_bad_rows }))
    }

    /// Takes lines of a format in which a short line may stand for `columns` cells.
    pub fn take_sparse(&mut self, columns: usize) -> Result<Option<Passage>, ReadError> {
        let size = (16 * limits::CHUNK_CELLS / columns.max(1)).min(PASSAGE_BYTES);
        self.take(size, |bytes, is_last| whole_lines(bytes).filter(|_| !is_last))
    }
}

/// Each line of `text` that is not blank, trimmed, with its number.
pub(crate) fn numbered(text: &str, first_line: u64) -> impl Iterator<Item = (u64, &str)> {
    let lines = text.split(char::from(line_end_of(text.as_bytes()))).map(str::trim);
    (first_line..).zip(lines).filter(|(_, line)| !line.is_empty())
}
