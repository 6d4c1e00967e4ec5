//! Writes rows of results as CSV or Parquet. Any thread encodes a batch, and one then appends it.

mod encoded;
mod parquet;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jam_table::{name_key, printable};

pub use self::encoded::Encoded;
use self::parquet::{Cells, ParquetWriter};
use crate::WrongCall;
use crate::paths::check_not_an_input;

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
    pub fn of(path: Option<&Path>) -> Result<Self, WrongCall> {
        match &*path.and_then(Path::extension).unwrap_or_default().to_string_lossy().to_lowercase() {
            "parquet" | "parq" | "pq" => Ok(Self::Parquet),
            "tsv" => Ok(Self::Delimited(b'\t')),
            other @ ("xlsx" | "xls" | "json" | "jsonl" | "arff" | "gz" | "zst" | "zip") => {
                Err(WrongCall(format!("--out cannot write .{other}; end its name in .csv, .tsv or .parquet")))
            }
            _ => Ok(Self::Delimited(b',')),
        }
    }

    pub fn batch(self, cells: usize) -> Encoded {
        match self {
            Self::Delimited(delimiter) => Encoded::Delimited { bytes: Vec::with_capacity(12 * cells), delimiter },
            Self::Parquet => Encoded::Parquet(Cells::default()),
        }
    }
}

/// [`check_out`], and then [`deliver`].
pub fn write_to(
    out: Option<&Path>,
    inputs: &[PathBuf],
    write: impl FnOnce(Format, Out<'_>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let format = check_out(out, inputs)?;
    deliver(out, |out| write(format, out))
}

/// The file that `out` names, or `None` for standard output.
pub fn file_of(out: Option<&Path>) -> Option<&Path> {
    out.filter(|path| *path != Path::new("-"))
}

pub fn check_out(out: Option<&Path>, inputs: &[PathBuf]) -> Result<Format, WrongCall> {
    file_of(out).map_or(Ok(()), |path| check_not_an_input("--out", path, inputs))?;
    Format::of(out)
}

/// Calls `write` with standard output, or with a draft that replaces `out` once it is whole.
pub fn deliver<T>(out: Option<&Path>, write: impl FnOnce(Out<'_>) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let Some(path) = file_of(out) else { return write(&mut io::stdout()) };
    let mut written = None;
    match jam_model::write_atomically(path, |out| write(out).map(|value| written = Some(value))) {
        Ok(()) => Ok(written.expect("the draft was written")),
        Err(error) if error.is::<io::Error>() => Err(error.context(format!("cannot write {}", path.display()))),
        Err(error) => Err(error),
    }
}

pub fn reason_columns(reasons: usize) -> impl Iterator<Item = (String, Kind)> {
    (1..=reasons)
        .flat_map(|rank| [(format!("reason_{rank}"), Kind::Text), (format!("contribution_{rank}"), Kind::Number)])
}

/// Refuses a `--keep` that repeats a name among the output's `columns`.
pub fn check_kept_names(columns: &[(String, Kind)]) -> Result<(), WrongCall> {
    let mut seen = HashSet::new();
    match columns.iter().find(|(name, _)| !seen.insert(name_key(name))) {
        Some((name, _)) => Err(WrongCall(format!("--keep would give the output two columns `{}`", printable(name)))),
        None => Ok(()),
    }
}

pub type Out<'a> = &'a mut (dyn Write + Send);

pub enum Writer<'a> {
    /// The header waits for the first rows, so that a file which is refused outright prints nothing.
    Delimited {
        out: Out<'a>,
        header: Vec<u8>,
    },
    Parquet(Box<ParquetWriter<'a>>),
}

impl<'a> Writer<'a> {
    pub fn new(out: Out<'a>, format: Format, columns: &[(String, Kind)]) -> anyhow::Result<Self> {
        let mut header = format.batch(columns.len());
        columns.iter().for_each(|(name, _)| header.text(name));
        header.end_row();
        Ok(match header {
            Encoded::Delimited { bytes, .. } => Self::Delimited { out, header: bytes },
            Encoded::Parquet(_) => Self::Parquet(Box::new(ParquetWriter::new(out, columns)?)),
        })
    }

    /// `batch` must come from the same format.
    pub fn append(&mut self, batch: Encoded) -> anyhow::Result<()> {
        match (self, batch) {
            (Self::Delimited { out, header }, Encoded::Delimited { bytes, .. }) => {
                out.write_all(&std::mem::take(header))?;
                Ok(out.write_all(&bytes)?)
            }
            (Self::Parquet(writer), Encoded::Parquet(cells)) => writer.append(cells),
            _ => unreachable!("a batch of another format"),
        }
    }

    /// Hands the rows so far to whoever reads the output. Parquet can be read only once it is finished.
    pub fn flush(&mut self) -> io::Result<()> {
        if let Self::Delimited { out, .. } = self { out.flush() } else { Ok(()) }
    }

    pub fn finish(self) -> anyhow::Result<()> {
        match self {
            Self::Delimited { out, header } => out.write_all(&header).and_then(|()| out.flush())?,
            Self::Parquet(writer) => writer.finish()?,
        }
        Ok(())
    }
}
