//! Writes rows of results as CSV, Parquet or Arrow. Any thread encodes a batch, and one then appends it.

mod arrow;
mod encoded;
mod parquet;

use std::io::{self, Write};
use std::path::Path;

use arrow_array::RecordBatch;

pub use self::encoded::Encoded;
use self::parquet::{Cells, ParquetWriter};
use crate::FileKind;

#[derive(Clone, Copy)]
pub enum Format {
    Delimited(u8),
    Parquet,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    /// In 32 bits.
    Number,
    Whole,
    Double,
    Truth,
    Time,
}

impl Format {
    /// By the extension of a file's name, and otherwise CSV. `None` if it is that of a format which is only read.
    pub fn of(path: Option<&Path>) -> Option<Self> {
        match path.and_then(FileKind::of) {
            Some(FileKind::Parquet) => Some(Self::Parquet),
            Some(FileKind::Tsv) => Some(Self::Delimited(b'\t')),
            None | Some(FileKind::Csv | FileKind::OtherText) => Some(Self::Delimited(b',')),
            Some(_) => None,
        }
    }

    pub fn batch(self, cells: usize) -> Encoded {
        match self {
            Self::Delimited(delimiter) => Encoded::Delimited { bytes: Vec::with_capacity(12 * cells), delimiter },
            Self::Parquet => Encoded::Parquet(Cells::default()),
        }
    }
}

pub type Out<'a> = &'a mut (dyn Write + Send);

/// Where rows of results go.
pub enum Sink<'a> {
    Stream(Format, Out<'a>),
    /// It gets at least one batch, which has the schema even if there are no rows.
    Batches(&'a mut Vec<RecordBatch>),
}

impl Sink<'_> {
    /// What its rows are to be encoded as.
    pub fn format(&self) -> Format {
        if let Self::Stream(format, _) = self { *format } else { Format::Parquet }
    }
}

pub enum Writer<'a> {
    /// The header waits for the first rows, so that a file which is refused outright prints nothing.
    Delimited {
        out: Out<'a>,
        header: Vec<u8>,
    },
    Parquet(Box<ParquetWriter<'a>>),
    Arrow {
        batches: &'a mut Vec<RecordBatch>,
        columns: Vec<(String, Kind)>,
    },
}

impl<'a> Writer<'a> {
    pub fn new(sink: Sink<'a>, columns: &[(String, Kind)]) -> io::Result<Self> {
        let (format, out) = match sink {
            Sink::Stream(format, out) => (format, out),
            Sink::Batches(batches) => return Ok(Self::Arrow { batches, columns: columns.to_vec() }),
        };
        let mut header = format.batch(columns.len());
        columns.iter().for_each(|(name, _)| header.text(name));
        header.end_row();
        Ok(match header {
            Encoded::Delimited { bytes, .. } => Self::Delimited { out, header: bytes },
            Encoded::Parquet(_) => Self::Parquet(Box::new(ParquetWriter::new(out, columns)?)),
        })
    }

    /// `batch` must come from the same format.
    pub fn append(&mut self, batch: Encoded) -> io::Result<()> {
        match (self, batch) {
            (Self::Delimited { out, header }, Encoded::Delimited { bytes, .. }) => {
                out.write_all(&std::mem::take(header))?;
                out.write_all(&bytes)
            }
            (Self::Parquet(writer), Encoded::Parquet(cells)) => Ok(writer.append(cells)?),
            (Self::Arrow { batches, columns }, Encoded::Parquet(cells)) => {
                arrow::batch(&cells, columns).map(|batch| batches.push(batch))
            }
            _ => unreachable!("a batch of another format"),
        }
    }

    /// Hands the rows so far to whoever reads the output. Parquet can be read only once it is finished.
    pub fn flush(&mut self) -> io::Result<()> {
        if let Self::Delimited { out, .. } = self { out.flush() } else { Ok(()) }
    }

    pub fn finish(self) -> io::Result<()> {
        match self {
            Self::Delimited { out, header } => out.write_all(&header).and_then(|()| out.flush())?,
            Self::Parquet(writer) => writer.finish()?,
            Self::Arrow { batches, columns } if batches.is_empty() => {
                batches.push(arrow::batch(&Cells::default(), &columns)?)
            }
            Self::Arrow { .. } => {}
        }
        Ok(())
    }
}
