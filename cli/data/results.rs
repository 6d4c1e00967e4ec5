//! Writes rows of results as CSV or Parquet. Any thread encodes a batch, and one then appends it.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jam_table::{name_key, printable};
use parquet::basic::{Compression, LogicalType, Repetition, Type as PhysicalType};
use parquet::data_type::{ByteArray, ByteArrayType, FloatType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use crate::WrongCall;
use crate::paths::check_not_an_input;

/// How many cells wait in memory to become one row group.
const GROUP_CELLS: usize = 1 << 20;

#[derive(Clone, Copy)]
pub enum Format {
    Delimited(u8),
    Parquet,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Text,
    Number,
    Whole,
}

/// A batch of rows, which is given cell by cell.
pub enum Encoded {
    Delimited {
        bytes: Vec<u8>,
        delimiter: u8,
    },
    /// Each row's texts and each row's numbers of either kind, row by row.
    Parquet {
        texts: Vec<ByteArray>,
        numbers: Vec<f32>,
        wholes: Vec<Option<i64>>,
    },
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
            Self::Parquet => Encoded::Parquet { texts: Vec::new(), numbers: Vec::new(), wholes: Vec::new() },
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

/// Whether a spreadsheet would run the text. `-5` and `-$5` are only numbers and `+` only a sign, but `-R$5` names a cell.
fn is_formula(text: &str) -> bool {
    if text.as_bytes().first().is_none_or(u8::is_ascii_alphanumeric) {
        return false;
    }
    match text.trim_start_matches(|letter: char| letter.is_whitespace() || letter.is_control()).as_bytes() {
        [b'=' | b'@', _, ..] => true,
        [b'+' | b'-', rest @ ..] => {
            let has_name = rest.iter().any(|byte| byte.is_ascii_alphabetic() && !b"eE".contains(byte));
            !rest.iter().all(|byte| b",.0123456789".contains(byte))
                && (has_name || jam_table::parse_number(text).is_none())
        }
        _ => false,
    }
}

impl Encoded {
    pub fn text(&mut self, text: &str) {
        match self {
            Self::Parquet { texts, .. } => texts.push(text.into()),
            Self::Delimited { bytes, delimiter } => {
                // In some countries a spreadsheet splits at semicolons, and a formula could follow one.
                let is_quoted = text.bytes().any(|byte| matches!(byte, b',' | b';' | b'\t' | b'"' | b'\r' | b'\n'));
                if is_quoted {
                    bytes.push(b'"');
                }
                if is_formula(text) {
                    bytes.push(b'\'');
                }
                if is_quoted {
                    bytes.extend(text.replace('"', "\"\"").bytes().chain([b'"']));
                } else {
                    bytes.extend_from_slice(text.as_bytes());
                }
                bytes.push(*delimiter);
            }
        }
    }

    /// NaN is an empty cell.
    pub fn number(&mut self, number: f32) {
        match self {
            Self::Parquet { numbers, .. } => numbers.push(number),
            Self::Delimited { bytes, delimiter } => {
                // Most fraud rates are 0.
                if number.to_bits() == 0 {
                    bytes.extend_from_slice(b"0.0");
                } else if !number.is_nan() {
                    bytes.extend_from_slice(zmij::Buffer::new().format(number).as_bytes());
                }
                bytes.push(*delimiter);
            }
        }
    }

    /// For a column of [`Kind::Whole`]. `None` is an empty cell.
    pub fn whole(&mut self, number: impl Into<Option<u64>>) {
        let number = number.into();
        match self {
            Self::Parquet { wholes, .. } => wholes.push(number.map(u64::cast_signed)),
            Self::Delimited { bytes, delimiter } => {
                match number {
                    Some(digit @ ..10) => bytes.push(b'0' + digit as u8),
                    Some(number) => bytes.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
                    None => {}
                }
                bytes.push(*delimiter);
            }
        }
    }

    pub fn end_row(&mut self) {
        if let Self::Delimited { bytes, .. } = self {
            bytes.pop();
            bytes.push(b'\n');
        }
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
            Encoded::Parquet { .. } => Self::Parquet(Box::new(ParquetWriter::new(out, columns)?)),
        })
    }

    /// `batch` must come from the same format.
    pub fn append(&mut self, batch: Encoded) -> anyhow::Result<()> {
        match (self, batch) {
            (Self::Delimited { out, header }, Encoded::Delimited { bytes, .. }) => {
                out.write_all(&std::mem::take(header))?;
                Ok(out.write_all(&bytes)?)
            }
            (Self::Parquet(writer), Encoded::Parquet { texts, numbers, wholes }) => {
                writer.append(texts, numbers, wholes)
            }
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
            Self::Parquet(mut writer) => {
                writer.write_group()?;
                writer.file.close()?;
            }
        }
        Ok(())
    }
}

pub struct ParquetWriter<'a> {
    file: SerializedFileWriter<Out<'a>>,
    kinds: Vec<Kind>,
    texts: Vec<ByteArray>,
    numbers: Vec<f32>,
    wholes: Vec<Option<i64>>,
}

impl<'a> ParquetWriter<'a> {
    fn new(out: Out<'a>, columns: &[(String, Kind)]) -> anyhow::Result<Self> {
        let field = |(name, kind): &(String, Kind)| {
            let field = match kind {
                Kind::Text => Type::primitive_type_builder(name, PhysicalType::BYTE_ARRAY)
                    .with_logical_type(Some(LogicalType::String)),
                Kind::Number => Type::primitive_type_builder(name, PhysicalType::FLOAT),
                Kind::Whole => Type::primitive_type_builder(name, PhysicalType::INT64),
            };
            field.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
        };
        let schema =
            Type::group_type_builder("scores").with_fields(columns.iter().map(field).collect::<Result<_, _>>()?);
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).set_dictionary_enabled(false);
        let file = SerializedFileWriter::new(out, Arc::new(schema.build()?), Arc::new(properties.build()))?;
        Ok(Self {
            file,
            kinds: columns.iter().map(|(_, kind)| *kind).collect(),
            texts: Vec::new(),
            numbers: Vec::new(),
            wholes: Vec::new(),
        })
    }

    fn append(&mut self, texts: Vec<ByteArray>, numbers: Vec<f32>, wholes: Vec<Option<i64>>) -> anyhow::Result<()> {
        self.texts.extend(texts);
        self.numbers.extend(numbers);
        self.wholes.extend(wholes);
        if self.cells() >= GROUP_CELLS { self.write_group() } else { Ok(()) }
    }

    fn cells(&self) -> usize {
        self.texts.len() + self.numbers.len() + self.wholes.len()
    }

    fn write_group(&mut self) -> anyhow::Result<()> {
        /// One column's values that are not missing, and for each row whether it has one.
        fn column<T: Clone>(cells: &[T], place: usize, width: usize, is_there: fn(&T) -> bool) -> (Vec<T>, Vec<i16>) {
            let cells = || cells.iter().skip(place).step_by(width);
            (
                cells().filter(|cell| is_there(cell)).cloned().collect(),
                cells().map(|cell| is_there(cell).into()).collect(),
            )
        }
        if self.cells() == 0 {
            return Ok(());
        }
        let count = |kinds: &[Kind], kind| kinds.iter().filter(|other| **other == kind).count();
        let mut group = self.file.next_row_group()?;
        for (position, &kind) in self.kinds.iter().enumerate() {
            let (place, width) = (count(&self.kinds[..position], kind), count(&self.kinds, kind));
            let mut writer = group.next_column()?.expect("the schema has a column for each kind");
            if kind == Kind::Text {
                let (values, levels) = column(&self.texts, place, width, |text| !text.is_empty());
                writer.typed::<ByteArrayType>().write_batch(&values, Some(&levels), None)?;
            } else if kind == Kind::Whole {
                let (values, levels) = column(&self.wholes, place, width, Option::is_some);
                writer.typed::<Int64Type>().write_batch(
                    &Vec::from_iter(values.into_iter().flatten()),
                    Some(&levels),
                    None,
                )?;
            } else {
                let (values, levels) = column(&self.numbers, place, width, |number| !number.is_nan());
                writer.typed::<FloatType>().write_batch(&values, Some(&levels), None)?;
            }
            writer.close()?;
        }
        group.close()?;
        self.texts.clear();
        self.numbers.clear();
        self.wholes.clear();
        Ok(())
    }
}
