//! Consecutive rows of a feed, with their times and numbers in 64 bits.

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::Arc;

use super::Wanted;
use super::forms::{Clock, Forms};
use crate::cell::{TimeForm, compact_time, trim, zone_offset};
use crate::read::block::{Block, Cells};
use crate::read::part::Layout;
use crate::read::reading::{CellReader, Reading};
use crate::read::{ReadError, ReadOptions};
use crate::{canonical_category, name_key, parse_category, parse_number};

/// Where the wanted columns are in one part.
pub(super) struct Selection {
    pub layout: Layout,
    pub options: ReadOptions,
    pub time: Option<usize>,
    pub time_unit: Option<f64>,
    pub numbers: Vec<usize>,
    texts: Vec<usize>,
    reader: CellReader,
    missing_numbers: Vec<f32>,
}

/// Unix times in seconds pass 10¹¹ in the year 5138, and those in milliseconds did so in 1973.
fn unix_seconds(count: f64) -> f64 {
    let steps = [(1e17, 1e9), (1e14, 1e6), (1e11, 1e3)].into_iter().find(|(least, _)| count.abs() >= *least);
    steps.map_or(count, |(_, steps)| count / steps)
}

impl Selection {
    pub fn new(layout: Layout, wanted: &Wanted, options: &ReadOptions) -> Result<Self, ReadError> {
        let names = wanted.time.iter().chain(&wanted.numbers).chain(&wanted.texts);
        let mut numbers = layout.find(names).map_err(|error| layout.place(error))?;
        let texts = numbers.split_off(numbers.len() - wanted.texts.len());
        let time = wanted.time.as_ref().map(|_| numbers.remove(0));
        let selection = Self {
            layout,
            options: options.clone(),
            time,
            time_unit: wanted.time_unit,
            numbers,
            texts,
            reader: CellReader::new(options, false),
            missing_numbers: options.missing.iter().filter_map(|text| parse_number(text)).collect(),
        };
        let surplus = selection.is_wanted().iter().position(|is_wanted| !is_wanted && wanted.is_every_column);
        let Some(column) = surplus else { return Ok(selection) };
        let error = ReadError::new("the first file has no such column; give every file the same columns");
        Err(selection.layout.place(error.in_column(&selection.layout.headings[column].name)))
    }

    pub fn is_wanted(&self) -> Vec<bool> {
        let mut is_wanted = vec![false; self.layout.headings.len()];
        self.time.iter().chain(&self.numbers).chain(&self.texts).for_each(|&column| is_wanted[column] = true);
        is_wanted
    }

    /// A block's times, and its numbers row by row.
    pub fn read(&self, block: &Block, forms: &Forms) -> Result<(Vec<f64>, Vec<f64>), ReadError> {
        let mut times = vec![f64::NAN; block.rows()];
        if let Some(column) = self.time {
            let dates = Reading::Time(TimeForm::Unknown);
            let seconds = |count: f64| self.time_unit.map_or_else(|| unix_seconds(count), |unit| count * unit);
            let parse = |text: &str| match forms.time {
                Clock::Written(Reading::Time(form)) => form.parse(text).map(|time| time - zone_offset(text)),
                Clock::Written(reading) => self.number(text, reading).map(seconds),
                Clock::Compact => compact_time(text),
                Clock::Unseen => None,
            };
            let reading = if let Clock::Written(reading) = forms.time { reading } else { dates };
            self.read_column(block, column, reading, parse, times.iter_mut())?;
        }
        let width = self.numbers.len();
        let mut numbers = vec![0.0; block.rows() * width];
        for (place, (&column, &reading)) in self.numbers.iter().zip(&forms.numbers).enumerate() {
            let out = numbers[place..].iter_mut().step_by(width);
            self.read_column(block, column, reading, |text| self.number(text, reading), out)?;
        }
        Ok((times, numbers))
    }

    /// As in a table, a number too large for 32 bits is missing.
    fn number(&self, text: &str, reading: Reading) -> Option<f64> {
        let Reading::Number(form) = reading else { return None };
        let is_there = |number: f32| number.is_finite() && !self.missing_numbers.contains(&number);
        form.parse(text).map(|number| if is_there(number as f32) { number } else { f64::NAN })
    }

    fn read_column<'a>(
        &self,
        block: &Block,
        column: usize,
        reading: Reading,
        parse: impl Fn(&str) -> Option<f64>,
        out: impl Iterator<Item = &'a mut f64>,
    ) -> Result<(), ReadError> {
        let cells = self.layout.cells(block, column, usize::MAX);
        for (row, value) in out.enumerate() {
            let text = trim(cells.get(row));
            let misfit = || self.reader.misfit(text, reading).at_line(cells.line(row));
            *value = self
                .reader
                .value(text, &parse)
                .ok_or_else(|| misfit().in_column(&self.layout.headings[column].name))?;
        }
        Ok(())
    }
}

pub struct Arrival {
    block: Block,
    selection: Arc<Selection>,
    /// Seconds since 1970, in UTC where the cell gives its offset. NaN is missing.
    pub times: Vec<f64>,
    numbers: Vec<f64>,
}

impl Arrival {
    pub(super) fn new(block: Block, selection: Arc<Selection>, times: Vec<f64>, numbers: Vec<f64>) -> Self {
        Self { block, selection, times, numbers }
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

    /// An error that names the file, the row's line and `column`.
    pub fn fault(&self, row: usize, column: &str, problem: impl Display) -> ReadError {
        let error = ReadError::new("the row cannot be used").privately(problem);
        self.selection.layout.place(error.at_line(self.block.line(row)).in_column(column))
    }
}
