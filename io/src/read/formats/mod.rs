//! The formats, told apart by what a file starts with and by its extension.

mod arff;
mod arrow;
mod delimited;
mod header;
mod java_dates;
mod json_lines;
mod parquet;
mod postgres;
mod records;
mod separators;
mod strays;
mod stretch;
mod workbook;

use std::fs::File;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use jam_table::cell::column_key;
use jam_table::{ColumnType, ReadOptions};

use self::delimited::Origin;
use super::ReadError;
use super::blob::Blob;
use super::lines::Lines;
use super::part::{Heading, Layout, Rows};
use super::share::Sieve;
use super::stored_part::{StoredPart, Stream, peek};
use crate::FileKind;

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
    pub source: StoredPart,
    /// Each row of text is wanted as soon as it has arrived.
    pub is_live: bool,
    /// What the source was before it became a temporary CSV file.
    origin: Origin,
    /// The types that a database gave its columns.
    declared: Vec<Option<ColumnType>>,
    notices: Vec<String>,
    /// Where the rows that are read start, if the format itself has found the source's portion.
    first_byte: Option<u64>,
}

impl Opener {
    pub fn new(source: StoredPart) -> Self {
        Self {
            source,
            is_live: false,
            origin: Origin::Text,
            declared: Vec::new(),
            notices: Vec::new(),
            first_byte: None,
        }
    }

    pub fn open(&mut self, request: Request<'_>) -> Result<(Layout, Rows), ReadError> {
        let (mut layout, mut rows) = self.open_format(request).map_err(|error| error.in_file(&self.place()))?;
        layout.file = self.place();
        layout.headings.iter_mut().zip(&self.declared).for_each(|(heading, &declared)| heading.declared = declared);
        if let (Some(portion), None) = (self.source.portion, self.first_byte) {
            rows = Rows::new(Sieve { chunks: rows.chunks, width: layout.headings.len(), portion });
        }
        layout.notices.append(&mut self.notices);
        for (name, value) in &self.source.partition {
            if layout.headings.iter().all(|heading| column_key(&heading.name) != column_key(name)) {
                layout.headings.push(Heading { constant: Some(value.clone()), ..Heading::named(name) });
            }
        }
        Ok((layout, rows))
    }

    /// The source's name. Lines are counted from the start of a share's stretch, so it says where that is.
    fn place(&self) -> String {
        match self.first_byte {
            Some(byte @ 1..) => format!("{} after byte {byte}", self.source.name),
            _ => self.source.name.clone(),
        }
    }

    fn open_format(&mut self, request: Request<'_>) -> Result<(Layout, Rows), ReadError> {
        if let Some(frame) = self.source.frame() {
            return arrow::open_frame(frame.clone());
        } else if let Some(address) = self.source.database() {
            let (copy, declared) = postgres::to_csv(address, request.options.query.as_deref(), request.header_only)?;
            self.source.replace(copy);
            (self.origin, self.declared) = (Origin::Query, declared);
        }
        let (magic, stream) = peek(self.source.stream()?, 8)?;
        if self.origin != Origin::Text {
            let in_utf8 = ReadOptions { encoding: Some("utf-8".into()), ..ReadOptions::default() };
            return delimited::open(Lines::new(stream, &in_utf8)?, None, self.origin, &self.source, request);
        }
        match magic[..] {
            [b'P', b'A', b'R', b'1', ..b' ', ..] => {
                self.first_byte = Some(0);
                let blob = self.source.blob()?.map_or_else(|| Blob::of_file(copy_of(stream)?), Ok)?;
                parquet::open(blob, self.source.portion, request.options)
            }
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, 0] => arrow::open_file(copy_of(stream)?, self.source.size()),
            [0xff, 0xff, 0xff, 0xff, ..] => arrow::open_stream(stream, self.source.size()),
            [b'P', b'K', 3, 4, ..] => {
                let copy = workbook::to_csv(copy_of(stream)?, request, &mut self.notices)?;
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

    /// The bytes of the source's portion, if they can be found without reading the rest.
    fn stretch(&mut self, has_quoted_lines: bool) -> io::Result<Option<impl Fn() -> Stream + use<>>> {
        let Some(portion) = self.source.portion else { return Ok(None) };
        let Some(blob) = self.source.blob()? else { return Ok(None) };
        let Some(bytes) = stretch::find(&blob, portion, has_quoted_lines)? else { return Ok(None) };
        self.first_byte = Some(bytes.start);
        self.source.size().store(bytes.end - bytes.start, Relaxed);
        Ok(Some(move || blob.stream(bytes.clone())))
    }

    fn open_text(&mut self, stream: Stream, request: Request<'_>) -> Result<(Layout, Rows), ReadError> {
        let options = request.options;
        let mut lines = Lines::open(stream, options, self.is_live)?;
        lines.keeps_bad_rows = request.options.keeps_bad_rows;
        lines.wait_for(|head| header::reaches_a_row(head, request))?;
        let head = lines.peek()?.trim_start();
        let kind = self.source.kind();
        let opens_object = |text: &str| text.strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'));
        if head.is_empty() {
            Err(ReadError::new("the file is empty; check the export that wrote it"))
        } else if head
            .lines()
            .next()
            .is_some_and(|line| line.bytes().filter(|&byte| byte == 0).count() * 8 > line.len())
        {
            Err(ReadError::new(
                "this is not CSV, Parquet, Arrow, xlsx, ARFF or JSON Lines; if it is UTF-16 text, pass --encoding utf-16le",
            ))
        } else if kind == Some(FileKind::Arff) || arff::starts_header(head) {
            arff::open(lines)
        } else if kind == Some(FileKind::Json) || opens_object(head) {
            if self.is_live {
                return json_lines::open_live(lines);
            }
            let Some(stretch) = self.stretch(false)? else {
                let names = json_lines::names(lines)?;
                return Ok(json_lines::open(Lines::new(self.source.stream()?, options)?, names));
            };
            let names = json_lines::names(Lines::new(stretch(), options)?)?;
            Ok(json_lines::open(Lines::new(stretch(), options)?, names))
        } else {
            let stretch = self.stretch(true)?.map(|stretch| Lines::new(stretch(), options)).transpose()?;
            match stretch {
                Some(first) if self.first_byte == Some(0) => {
                    delimited::open(first, None, Origin::Text, &self.source, request)
                }
                later => delimited::open(lines, later, Origin::Text, &self.source, request),
            }
        }
    }
}

/// A file to seek in.
fn copy_of(mut content: Stream) -> io::Result<File> {
    let mut copy = tempfile::tempfile()?;
    io::copy(&mut content, &mut copy)?;
    Ok(copy)
}
