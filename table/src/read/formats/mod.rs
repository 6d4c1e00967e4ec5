//! The formats, told apart by what a file starts with and by its extension.

mod arff;
mod delimited;
mod header;
mod json_lines;
mod parquet;
mod postgres;
mod records;
mod separators;
mod workbook;

use std::io;

use self::delimited::Origin;
use super::lines::Lines;
use super::part::{Heading, Layout, Rows, column_key};
use super::source::{Source, Stream, peek};
use super::{ReadError, ReadOptions};

/// What the caller knows that helps to open a file.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub options: &'a ReadOptions,
    /// The keys of columns that the header should name.
    pub expected: &'a [String],
    /// A row of empty cells between other rows is a row, so that results line up with the file.
    pub keeps_empty_rows: bool,
    /// No row will be read, so a query need not run.
    pub header_only: bool,
}

/// A source, which can be opened again for a second pass.
pub(crate) struct Opener {
    pub source: Source,
    /// What the source was before it became a temporary CSV file.
    origin: Origin,
    notices: Vec<String>,
}

impl Opener {
    pub fn new(source: Source) -> Self {
        Self { source, origin: Origin::Text, notices: Vec::new() }
    }

    pub fn open(&mut self, request: Request<'_>) -> Result<(Layout, Rows), ReadError> {
        let (mut layout, rows) = self.open_format(request).map_err(|error| error.in_file(&self.source.name))?;
        layout.file = self.source.name.clone();
        layout.notices.append(&mut self.notices);
        for (name, value) in &self.source.partition {
            if layout.headings.iter().all(|heading| column_key(&heading.name) != column_key(name)) {
                layout.headings.push(Heading { constant: Some(value.clone()), ..Heading::named(name) });
            }
        }
        Ok((layout, rows))
    }

    fn open_format(&mut self, request: Request<'_>) -> Result<(Layout, Rows), ReadError> {
        if let Some(address) = self.source.database() {
            let copy = postgres::to_csv(address, request.options.query.as_deref(), request.header_only)?;
            self.source.replace(copy);
            self.origin = Origin::Query;
        }
        let (magic, stream) = peek(self.source.stream()?, 8)?;
        if self.origin != Origin::Text {
            return delimited::open(Lines::new(stream, Some("utf-8"))?, self.origin, &self.source, request);
        }
        match magic[..] {
            [b'P', b'A', b'R', b'1', ..b' ', ..] => parquet::open(self.seekable(stream)?),
            [b'P', b'K', 3, 4, ..] => {
                let copy = workbook::to_csv(self.seekable(stream)?, request, &mut self.notices)?;
                self.source.replace(copy);
                self.origin = Origin::Sheet;
                self.open_format(request)
            }
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                Err(ReadError::new("this is an old or password-protected workbook; save it as plain .xlsx or CSV"))
            }
            [b'B', b'Z', b'h', _, b'1', b'A', ..] | [0xfd, b'7', b'z', b'X', ..] | [b'7', b'z', 0xbc, ..] => {
                Err(ReadError::new("only gzip and zstd are read; decompress the file first"))
            }
            _ => self.open_text(stream, request),
        }
    }

    /// The content as a file to seek in, which a pipe or a compressed file must first be copied to.
    fn seekable(&self, mut content: Stream) -> io::Result<std::fs::File> {
        if let Some(file) = self.source.plain_file() {
            return file;
        }
        let mut copy = tempfile::tempfile()?;
        io::copy(&mut content, &mut copy)?;
        Ok(copy)
    }

    fn open_text(&mut self, stream: Stream, request: Request<'_>) -> Result<(Layout, Rows), ReadError> {
        let encoding = request.options.encoding.as_deref();
        let mut lines = Lines::new(stream, encoding)?;
        let head = lines.peek()?.trim_start();
        let extension = self.source.extension();
        let opens_object = |text: &str| text.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
        if head.is_empty() {
            Err(ReadError::new("the file is empty; check the export that wrote it"))
        } else if head
            .lines()
            .next()
            .is_some_and(|line| line.bytes().filter(|&byte| byte == 0).count() * 8 > line.len())
        {
            Err(ReadError::new(
                "this is not CSV, Parquet, xlsx, ARFF or JSON Lines; if it is UTF-16 text, pass --encoding utf-16le",
            ))
        } else if extension == "arff" || arff::starts_header(head) {
            arff::open(lines)
        } else if matches!(&*extension, "json" | "jsonl" | "ndjson") || opens_object(head) {
            let names = json_lines::names(lines)?;
            Ok(json_lines::open(Lines::new(self.source.stream()?, encoding)?, names))
        } else {
            delimited::open(lines, Origin::Text, &self.source, request)
        }
    }
}
