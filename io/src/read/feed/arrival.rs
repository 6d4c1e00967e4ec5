//! Consecutive rows of a feed, with their times and numbers in 64 bits.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use jam_table::cell::TimeForm;
use jam_table::{ReadOptions, canonical_category, name_key, parse_category};

use super::Wanted;
use super::forms::{Forms, has_some_form};
use crate::read::ReadError;
use crate::read::block::{Block, Cells};
use crate::read::clock::{Clock, check_zone_names};
use crate::read::part::Layout;
use crate::read::reading::{CellReader, Reading};

/// Where the wanted columns are in one part.
pub(super) struct Selection {
    pub layout: Layout,
    pub options: ReadOptions,
    pub time: Option<usize>,
    pub numbers: Vec<usize>,
    pub texts: Vec<usize>,
    is_every_column: bool,
    pub reader: CellReader,
}

/// What was read from a block.
pub(super) struct Parsed {
    times: Vec<f64>,
    /// Row by row.
    numbers: Vec<f64>,
    /// Each with its row.
    faults: Vec<(usize, ReadError)>,
    /// Whether some of those might go once later rows have shown how numbers and times are written.
    pub is_in_doubt: bool,
}

impl Selection {
    pub fn new(layout: Layout, wanted: &Wanted, options: &ReadOptions) -> Result<Self, ReadError> {
        let names = wanted.time.iter().chain(&wanted.numbers).chain(&wanted.texts);
        let mut numbers = layout.find(names).map_err(|error| layout.place(error))?;
        let texts = numbers.split_off(numbers.len() - wanted.texts.len());
        let time = wanted.time.as_ref().map(|_| numbers.remove(0));
        let selection = Self {
            layout,
            options: ReadOptions { time_unit: wanted.time_unit, ..options.clone() },
            time,
            numbers,
            texts,
            is_every_column: wanted.is_every_column,
            reader: CellReader::new(options, false),
        };
        let surplus = selection.is_wanted().iter().position(|is_wanted| !is_wanted && wanted.is_every_column);
        let Some(column) = surplus else { return Ok(selection) };
        let error = ReadError::new("the first file has no such column; give every file the same columns");
        Err(selection.layout.place(error.in_column(&selection.layout.headings[column].name)))
    }

    /// The texts, if every column is among them.
    pub fn copied(&self) -> &[usize] {
        if self.is_every_column { &self.texts } else { &[] }
    }

    pub fn is_wanted(&self) -> Vec<bool> {
        let mut is_wanted = vec![false; self.layout.headings.len()];
        self.time.iter().chain(&self.numbers).chain(&self.texts).for_each(|&column| is_wanted[column] = true);
        is_wanted
    }

    pub fn read(&self, block: &Block, forms: &Forms) -> Result<Parsed, ReadError> {
        let (mut faults, mut is_in_doubt) = (block.unsplit().to_vec(), false);
        let mut instead = |row: usize, text: &str, error: ReadError| {
            if !self.options.keeps_bad_rows {
                return Err(error);
            }
            is_in_doubt |= has_some_form(text);
            faults.push((row, error));
            Ok(f64::NAN)
        };
        let times = match self.time {
            Some(column) => self.times(block, column, forms.time, &mut instead)?,
            None => vec![f64::NAN; block.rows()],
        };
        let width = self.numbers.len();
        let mut numbers = vec![0.0; block.rows() * width];
        for (place, (&column, &reading)) in self.numbers.iter().zip(&forms.numbers).enumerate() {
            let own = self.reader.precise_or(&self.layout, block, column, reading, &mut instead)?;
            for (row, number) in own.into_iter().enumerate() {
                // As in a table, a number too large for 32 bits is missing.
                numbers[row * width + place] = if (number as f32).is_finite() { number } else { f64::NAN };
            }
        }
        faults.sort_by_key(|(row, _)| *row);
        Ok(Parsed { times, numbers, faults, is_in_doubt })
    }

    fn times(
        &self,
        block: &Block,
        column: usize,
        clock: Option<Clock>,
        instead: impl FnMut(usize, &str, ReadError) -> Result<f64, ReadError>,
    ) -> Result<Vec<f64>, ReadError> {
        let clock = match clock.unwrap_or(Clock::Dates(TimeForm::LongYearFirst)) {
            // Only spans count here, and saved states hold these days as they were written.
            Clock::SerialDates(form) => Clock::Count(form, self.options.time_unit),
            clock => clock,
        };
        let stamps = self.reader.stamps(&self.layout, block, column, clock, instead)?;
        if stamps.has_unknown_zone {
            check_zone_names(&self.layout, block, column, &stamps)?;
        }
        Ok(stamps.in_utc())
    }
}

pub struct Arrival {
    pub(super) block: Block,
    pub(super) selection: Arc<Selection>,
    pub(super) copied: Arc<[Reading]>,
    /// Seconds since 1970, in UTC where the cell gives its offset. NaN is missing.
    pub times: Vec<f64>,
    numbers: Vec<f64>,
    faults: Vec<(usize, ReadError)>,
}

impl Arrival {
    pub(super) fn new(block: Block, selection: Arc<Selection>, parsed: Parsed, forms: &Forms) -> Self {
        let Parsed { times, numbers, faults, .. } = parsed;
        Self { block, selection, copied: forms.copied.clone(), times, numbers, faults }
    }

    pub fn rows(&self) -> usize {
        self.times.len()
    }

    /// One for each of [`Wanted::numbers`]. NaN is missing.
    #[inline]
    pub fn numbers(&self, row: usize) -> &[f64] {
        let width = self.selection.numbers.len();
        &self.numbers[row * width..][..width]
    }

    /// One of [`Wanted::texts`], as it was written.
    pub fn texts(&self, place: usize) -> Cells<'_> {
        self.selection.layout.cells(&self.block, self.selection.texts[place], usize::MAX)
    }

    /// The cells that [`Arrival::texts`] gave for `place`, as categories. `NA` is missing, as R writes it, unless the
    /// column was declared categorical.
    pub fn categories<'a>(&'a self, place: usize, cells: &'a Cells<'_>) -> Vec<Option<Cow<'a, str>>> {
        let Selection { layout, options, texts, reader, .. } = &*self.selection;
        let column = name_key(&layout.headings[texts[place]].name);
        let keeps_na = options.categorical.iter().any(|name| name_key(name) == column);
        let is_missing = |name: &str| {
            (name == "NA" && !keeps_na) || reader.missing.iter().any(|text| canonical_category(text) == name)
        };
        (0..self.rows()).map(|row| parse_category(cells.get(row)).filter(|name| !is_missing(name))).collect()
    }

    /// What could not be read in `row`, if bad rows are [kept](ReadOptions::keeps_bad_rows).
    #[inline]
    pub fn faults(&self, row: usize) -> Vec<ReadError> {
        if self.faults.is_empty() {
            return Vec::new();
        }
        let own = self.faults[self.faults.partition_point(|fault| fault.0 < row)..].iter();
        own.take_while(|fault| fault.0 == row).map(|(_, error)| self.selection.layout.place(error.clone())).collect()
    }

    /// Whether `row` only stands for a line that could not be split into cells.
    pub fn is_unsplit(&self, row: usize) -> bool {
        self.block.unsplit().binary_search_by_key(&row, |unsplit| unsplit.0).is_ok()
    }

    /// An error that names the file, the row's line and `column`.
    pub fn fault(&self, row: usize, column: &str, problem: impl Display) -> ReadError {
        let error = ReadError::new("the row cannot be used").privately(problem);
        self.selection.layout.place(error.at_line(self.block.line(row)).in_column(column))
    }
}
