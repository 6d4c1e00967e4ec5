//! The general way to split delimited text: quotes within quotes, line breaks in cells, spaces before a quote.

use std::borrow::Cow;

use super::separators::is_plainly_quoted;
use crate::read::ReadError;
use crate::read::lines::whole_lines;
use crate::read::part::check_width;

pub(super) type Record<'a> = Vec<Cow<'a, str>>;

/// The position of the quote that closes a cell whose text begins at `from`.
fn closing_quote(bytes: &[u8], mut from: usize) -> Option<usize> {
    loop {
        // Most quoted cells are too short to repay setting up a vector search.
        let near = bytes[from..].iter().take(16).position(|&byte| byte == b'"');
        let quote = from + near.or_else(|| memchr::memchr(b'"', &bytes[from..]))?;
        if bytes.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        from = quote + 2;
    }
}

/// The length of the whole records that `bytes` starts with.
pub(super) fn whole_records(bytes: &[u8], delimiter: u8) -> Option<usize> {
    let mut length = whole_lines(bytes)?;
    if memchr::memchr(b'"', bytes).is_none() || is_plainly_quoted(&bytes[..length], delimiter) {
        return Some(length);
    }
    let (mut quoted, mut from) = (Vec::new(), 0);
    for quote in memchr::memchr_iter(b'"', bytes) {
        let before = || bytes[..quote].iter().rfind(|&&byte| byte != b' ' || delimiter == b' ');
        if quote >= from && before().is_none_or(|&byte| byte == delimiter || byte == b'\n' || byte == b'\r') {
            from = closing_quote(bytes, quote + 1).unwrap_or(bytes.len()) + 1;
            quoted.push(quote..from);
        }
    }
    for cell in quoted.iter().rev() {
        if cell.contains(&(length - 1)) {
            length = whole_lines(&bytes[..=cell.start])?;
        }
    }
    Some(length)
}

pub(super) struct Records<'a> {
    text: &'a str,
    delimiter: u8,
    /// Where the next record starts.
    pub position: usize,
    pub line: u64,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, delimiter: u8, line: u64) -> Self {
        Self { text, delimiter, position: 0, line }
    }

    /// Fills `record` and returns the line that it starts on, or `None` at the end.
    pub fn next(&mut self, record: &mut Record<'a>) -> Result<Option<u64>, ReadError> {
        let (bytes, line) = (self.text.as_bytes(), self.line);
        record.clear();
        if self.position >= bytes.len() {
            return Ok(None);
        }
        loop {
            record.push(self.cell()?);
            check_width(record.len()).map_err(|error| error.at_line(line))?;
            self.position += 1;
            if bytes.get(self.position - 1) != Some(&self.delimiter) {
                let is_pair = bytes.get(self.position - 1..=self.position) == Some(b"\r\n");
                self.position = bytes.len().min(self.position + usize::from(is_pair));
                self.line += 1;
                return Ok(Some(line));
            }
        }
    }

    fn end_of_cell(&self, from: usize) -> usize {
        let rest = &self.text.as_bytes()[from..];
        from + rest
            .iter()
            .position(|&byte| byte == self.delimiter || byte == b'\n' || byte == b'\r')
            .unwrap_or(rest.len())
    }

    /// A quoted cell in which Spark has written `\"` for a quote, if it cannot be read in the usual way.
    fn cell_with_backslashes(&mut self, open: usize) -> Option<String> {
        let bytes = self.text.as_bytes();
        let first_quote = open + 1 + memchr::memchr(b'"', &bytes[open + 1..])?;
        if bytes[first_quote - 1] != b'\\' {
            return None;
        }
        let ends_cell = |close: usize| {
            !self.text[open..close].contains('\n')
                && self.text[close + 1..self.end_of_cell(close + 1)].trim().is_empty()
        };
        if closing_quote(bytes, open + 1).is_some_and(ends_cell) {
            return None;
        }
        let (mut cell, mut letters) = (String::new(), self.text[open + 1..].char_indices().peekable());
        let close = loop {
            match letters.next()? {
                (place, '"') => break open + 1 + place,
                (_, '\n') => return None,
                (_, '\\') => {
                    cell.push(letters.next_if(|(_, next)| matches!(next, '"' | '\\')).map_or('\\', |next| next.1))
                }
                (_, letter) => cell.push(letter),
            }
        };
        ends_cell(close).then_some(())?;
        self.position = self.end_of_cell(close + 1);
        Some(cell)
    }

    /// Leaves the position at the byte that ends the cell.
    fn cell(&mut self) -> Result<Cow<'a, str>, ReadError> {
        let bytes = self.text.as_bytes();
        let first = self.position + bytes[self.position..].iter().take_while(|&&byte| byte == b' ').count();
        // Columns that are lined up with spaces have several between them.
        let start = if self.delimiter == b' ' { first } else { self.position };
        if bytes.get(first) != Some(&b'"') {
            self.position = self.end_of_cell(start);
            return Ok(self.text[start..self.position].into());
        }
        if let Some(cell) = self.cell_with_backslashes(first) {
            return Ok(cell.into());
        }
        let line = self.line;
        let unclosed = || ReadError::new("a quote opens a cell and does not close it; add or remove one").at_line(line);
        let close = closing_quote(bytes, first + 1).ok_or_else(unclosed)?;
        let inner = &self.text[first + 1..close];
        let line_breaks = inner.bytes().filter(|&byte| byte == b'\n').count() as u64;
        self.position = self.end_of_cell(close + 1);
        self.line += line_breaks;
        if self.text[close + 1..self.position].trim().is_empty() {
            Ok(if inner.contains('"') { inner.replace("\"\"", "\"").into() } else { inner.into() })
        } else if line_breaks == 0 {
            // The quotes are part of the text, as in `"Big" Jim`.
            Ok(self.text[start..self.position].into())
        } else {
            Err(unclosed())
        }
    }
}
