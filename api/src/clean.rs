//! Finds the rows whose labels are probably wrong, and writes a source's rows without them.

use std::io::{self, Write};
use std::path::Path;

use jam_federate::{Cleaned, JobSpec, clean_table};
use jam_io::{
    FileKind, Format, Kind, Out, Sink, Source, TextRows, Writer, column_names, keep_pipes, read_table, visit_cells,
};
use jam_learn::Cleaning;
use jam_table::ReadOptions;

use crate::{Error, Result};

/// `read` must name the label.
pub fn clean(source: &impl Source, read: &ReadOptions, cleaning: Cleaning) -> Result<Cleaned> {
    let ReadOptions { label, ignore, categorical, numeric, .. } = read.clone();
    let label = label.ok_or_else(|| Error::Options("name the column of classes, with --label".into()))?;
    // The rows are read again to be written.
    keep_pipes(&[source])?;
    let loaded = read_table(&[source], read)?;
    let job = JobSpec { label, ignore, categorical, numeric, ..JobSpec::default() };
    let mut cleaned = clean_table(&source.site_name(), &loaded.table, &job, cleaning)?;
    cleaned.notices.splice(..0, loaded.notices);
    Ok(cleaned)
}

/// The rows of a source that has been [cleaned](clean).
pub struct CleanedRows<'a, S> {
    source: &'a S,
    read: &'a ReadOptions,
    text: Option<TextRows>,
    is_removed: &'a [bool],
}

impl<'a, S: Source> CleanedRows<'a, S> {
    pub fn new(source: &'a S, read: &'a ReadOptions, cleaned: &'a Cleaned) -> Result<Self> {
        let text = if source.path().is_some() { TextRows::read(source, read)? } else { None };
        Ok(Self { source, read, text, is_removed: &cleaned.is_removed })
    }

    /// Writes the rows that were `removed`, or the others: byte for byte if a file called `name` is to have the source's
    /// format, and otherwise cell by cell.
    pub fn write(&self, removed: bool, name: &Path, out: Out<'_>) -> Result<()> {
        let changed = || Error::Data(format!("{} changed while it was read; try again", self.source.site_name()));
        if let Some(text) = self.text.as_ref().filter(|text| fits_name(text, name)) {
            if text.rows().len() != self.is_removed.len() {
                return Err(changed());
            }
            let chosen = text.rows().zip(self.is_removed).filter(|(_, is_removed)| **is_removed == removed);
            let mut out = io::BufWriter::new(out);
            [text.head()].into_iter().chain(chosen.map(|(row, _)| row)).try_for_each(|bytes| out.write_all(bytes))?;
            return Ok(out.flush()?);
        }
        let no_such_format = || {
            Error::Options(format!("{}: the input is not in that format; end the name in .csv or .tsv", name.display()))
        };
        let format = Format::of(Some(name)).ok_or_else(no_such_format)?;
        let names = column_names(&[self.source], self.read)?;
        let columns: Vec<_> = names.iter().map(|name| (name.clone(), Kind::Text)).collect();
        let (mut writer, mut verdicts) = (Writer::new(Sink::Stream(format, out), &columns)?, self.is_removed.iter());
        visit_cells(self.source, self.read, &names, |cells| -> Result<()> {
            let is_removed = *verdicts.next().ok_or_else(changed)?;
            let mut row = format.batch(cells.len());
            cells.iter().for_each(|cell| row.text(cell));
            row.end_row();
            if is_removed == removed { Ok(writer.append(row)?) } else { Ok(()) }
        })?;
        if verdicts.next().is_some() { Err(changed()) } else { Ok(writer.finish()?) }
    }
}

/// Whether a file called `name` may hold `text` as it is.
fn fits_name(text: &TextRows, name: &Path) -> bool {
    match FileKind::of(name) {
        Some(FileKind::Csv) => text.is_delimited,
        Some(FileKind::Tsv) => text.is_delimited && text.rows().all(|row| row.contains(&b'\t')),
        Some(FileKind::Arff | FileKind::Json) => !text.is_delimited,
        _ => true,
    }
}
