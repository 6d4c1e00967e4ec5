//! The rows that [`read_table`](super::read_table) gives, once more and as they were written.

use std::io::Read;

use jam_table::ReadOptions;
use jam_table::cell::column_key;

use super::block::Block;
use super::formats::{Opener, Request};
use super::part::{Layout, Locale, Rows};
use super::{ReadError, listing};
use crate::Source;

/// A text file's own bytes, decompressed, and cut into rows.
pub struct TextRows {
    bytes: Vec<u8>,
    /// Where each row starts, and the end.
    starts: Vec<usize>,
    /// Whether it is CSV or its kin, and not ARFF or JSON Lines.
    pub is_delimited: bool,
}

impl TextRows {
    /// `None` unless `source` is one text file, with line ends of one kind.
    pub fn read(source: &impl Source, options: &ReadOptions) -> Result<Option<Self>, ReadError> {
        let Ok([source]) = <[_; 1]>::try_from(listing::list(&[source], None, &mut Vec::new())?) else {
            return Ok(None);
        };
        let mut opener = Opener::new(source);
        let (layout, mut rows) = open(&mut opener, options)?;
        if layout.counts_rows || layout.headings.iter().any(|heading| heading.constant.is_some()) {
            return Ok(None);
        }
        let (mut lines, mut bytes) = (Vec::new(), Vec::new());
        let lines_of = |block: &Block| {
            let cells = block.cells(0, usize::MAX);
            Ok((0..block.rows()).map(|row| cells.line(row)).collect::<Vec<u64>>())
        };
        rows.work_through(&layout, lines_of, |more| {
            lines.extend(more);
            Ok::<_, ReadError>(())
        })?;
        opener.source.stream()?.read_to_end(&mut bytes)?;
        let starts = line_starts(&bytes).and_then(|starts| {
            lines.iter().map(|&line| starts.get(line as usize - 1).copied()).chain([Some(bytes.len())]).collect()
        });
        let starts = starts.filter(|starts: &Vec<usize>| starts.is_sorted_by(|a, b| a < b));
        Ok(starts.map(|starts| Self { bytes, starts, is_delimited: layout.locale != Locale::Fixed }))
    }

    /// All that comes before the first row.
    pub fn head(&self) -> &[u8] {
        &self.bytes[..self.starts[0]]
    }

    /// Each with its line end, and any blank lines or comments after it.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.starts.windows(2).map(|ends| &self.bytes[ends[0]..ends[1]])
    }
}

/// `None` if lone carriage returns leave it in doubt which line is which.
fn line_starts(bytes: &[u8]) -> Option<Vec<usize>> {
    let (width, low_byte) = match bytes {
        [0xff, 0xfe, ..] | [_, 0, ..] => (2, 0),
        [0xfe, 0xff, ..] | [0, ..] => (2, 1),
        _ => (1, 0),
    };
    // Where each whole character `sign` ends.
    let after = |sign: u8| {
        let is_whole = move |&at: &usize| width == 1 || at % 2 == low_byte && bytes.get(at ^ 1) == Some(&0);
        memchr::memchr_iter(sign, bytes).filter(is_whole).map(move |at| at - low_byte + width)
    };
    let starts_after = |sign| std::iter::once(0).chain(after(sign)).collect();
    if after(b'\n').next().is_none() {
        return (after(b'\r').next().is_none() || after(b'"').next().is_none()).then(|| starts_after(b'\r'));
    }
    after(b'\r').all(|end| bytes.get(end + low_byte) == Some(&b'\n')).then(|| starts_after(b'\n'))
}

/// Shows `visit` each row's cells in the columns `names`, in order. A column that a part lacks is empty there.
pub fn visit_cells<E: From<ReadError> + Send>(
    source: &impl Source,
    options: &ReadOptions,
    names: &[String],
    mut visit: impl FnMut(&[String]) -> Result<(), E> + Send,
) -> Result<(), E> {
    for mut opener in listing::list(&[source], None, &mut Vec::new())?.into_iter().map(Opener::new) {
        let (layout, mut rows) = open(&mut opener, options)?;
        let positions = layout.positions()?;
        let columns: Vec<Option<usize>> = names.iter().map(|name| positions.get(&column_key(name)).copied()).collect();
        let texts = |block: &Block| {
            let cells: Vec<_> = columns.iter().map(|&column| Some(layout.cells(block, column?, usize::MAX))).collect();
            let row = |row| cells.iter().map(move |cells| cells.as_ref().map_or("", |cells| cells.get(row)).to_owned());
            Ok((0..block.rows()).flat_map(row).collect::<Vec<String>>())
        };
        rows.work_through(&layout, texts, |texts| texts.chunks(names.len()).try_for_each(&mut visit))?;
    }
    Ok(())
}

fn open(opener: &mut Opener, options: &ReadOptions) -> Result<(Layout, Rows), ReadError> {
    let expected = Vec::from_iter(options.label.as_deref().map(column_key));
    let request =
        Request { options, expected: &expected, keeps_empty_rows: options.label.is_none(), header_only: false };
    let (layout, mut rows) = opener.open(request)?;
    rows.wanted = vec![true; layout.headings.len()];
    Ok((layout, rows))
}
