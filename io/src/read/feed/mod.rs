//! Rows in their order, for work that carries state from one to the next. A pipe's rows are given as they arrive.

mod arrival;
mod copies;
mod forms;
mod inflow;
mod parts;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use crate::Source;

pub use arrival::Arrival;
use arrival::Selection;
pub use copies::CellKind;
use forms::Forms;
use inflow::Inflow;
use jam_table::cell::column_key;
use jam_table::{ColumnType, ReadOptions, Role, Values};
use parts::Parts;
use rayon::prelude::*;

use super::part::{Layout, Rows};
use super::reading::{CellReader, Piece};
use super::stored_part::StoredPart;
use super::survey::Habits;
use super::{ReadError, listing};

/// The columns to take. One may be wanted in several ways.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    /// Dates, or a count since any fixed moment.
    pub time: Option<String>,
    /// In place of [`ReadOptions::time_unit`].
    pub time_unit: Option<f64>,
    pub numbers: Vec<String>,
    pub texts: Vec<String>,
    /// A file with a column that is not among `texts` is an error, since that column would be lost.
    pub is_every_column: bool,
}

/// A data set whose first header has been read.
pub struct Feed {
    parts: Parts,
    layout: Layout,
    rows: Rows,
    has_pipe: bool,
}

impl Feed {
    /// `expected` names columns by which to know the header. On a pipe this waits for the first row.
    pub fn open(sources: &[impl Source], options: &ReadOptions, expected: &[String]) -> Result<Self, ReadError> {
        let mut notices = Vec::new();
        let sources = listing::list(sources, options.share, &mut notices)?;
        let has_pipe = sources.iter().any(StoredPart::is_pipe);
        let expected = expected.iter().map(|name| column_key(name)).collect();
        let mut parts = Parts::new(sources, options.clone(), expected, notices);
        loop {
            if let Some((layout, rows)) = parts.try_next()? {
                return Ok(Self { parts, layout, rows, has_pipe });
            }
        }
    }

    /// Whether some of the rows can be read only once.
    pub fn has_pipe(&self) -> bool {
        self.has_pipe
    }

    /// Each column's name, and whether it was made up for a column that has none.
    pub fn columns(&self) -> impl Iterator<Item = (&str, bool)> {
        self.layout.headings.iter().map(|heading| (heading.name.as_str(), heading.is_unnamed))
    }

    /// The place of each of `names` among [`Feed::columns`].
    pub fn positions(&self, names: &[String]) -> Result<Vec<usize>, ReadError> {
        self.layout.find(names).map_err(|error| self.layout.place(error))
    }

    /// The named columns, apart from `others`, whose first rows hold numbers, each with its role. With no rows, all.
    pub fn columns_of_numbers(&mut self, others: &[String]) -> Result<Vec<(String, Role)>, ReadError> {
        let mut is_candidate: Vec<bool> = self.columns().map(|(_, is_unnamed)| !is_unnamed).collect();
        self.positions(others)?.into_iter().for_each(|column| is_candidate[column] = false);
        let is_expected = |name: &str| self.parts.expected.contains(&column_key(name));
        self.rows.wanted = self.columns().zip(&is_candidate).map(|((name, _), &is)| is || is_expected(name)).collect();
        let head = self.rows.sound_head().map_err(|error| self.layout.place(error))?;
        let options = &self.parts.options;
        let reader = CellReader::new(options, false);
        let type_of = |column: usize| {
            // On a pipe, a bad cell that happens to arrive with the first row must not cost its column.
            let first = (self.has_pipe && options.keeps_bad_rows && !head.is_empty())
                .then(|| forms::survey_rows(&self.layout, &head[..1], column, &options.missing, 1))
                .filter(|first| first.column_type() == Some(ColumnType::Number));
            let survey = first.unwrap_or_else(|| forms::survey(&self.layout, head, column, &options.missing));
            let heading = &self.layout.headings[column];
            let told = jam_table::is_among(&heading.name, &options.numeric).then_some(ColumnType::Number);
            let column_type = survey.column_type().map(|found| told.or(heading.declared).unwrap_or(found));
            let reading = survey.reading(ColumnType::Number, &Habits::default(), options);
            let role =
                match head.first().map(|block| (block.rows(), reader.read(&self.layout, block, column, reading, 0))) {
                    Some((rows, Ok(Piece::Numbers(numbers)))) => {
                        Role::of(&heading.name, &Values::Numbers(numbers), rows, options.declared())
                    }
                    _ => Role::Feature,
                };
            (&heading.name, column_type, role)
        };
        let types: Vec<_> =
            (0..is_candidate.len()).into_par_iter().filter(|&column| is_candidate[column]).map(type_of).collect();
        if let Some((name, ..)) =
            types.iter().find(|(_, found, _)| found.is_none() && self.has_pipe && !head.is_empty())
        {
            let problem =
                "the first rows are empty, and a pipe cannot be read ahead for its type; pass --columns or --ignore";
            return Err(self.layout.place(ReadError::new(problem).in_column(name)));
        }
        let numbers = types.into_iter().filter(|(_, found, _)| *found == Some(ColumnType::Number) || head.is_empty());
        Ok(numbers.map(|(name, _, role)| (name.clone(), role)).collect())
    }

    pub fn start(self, wanted: Wanted) -> Result<Flow, ReadError> {
        let current = Some(Current::start(self.layout, self.rows, &wanted, &self.parts)?);
        Ok(Flow { has_read_a_pipe: self.parts.is_on_pipe, parts: self.parts, wanted, current })
    }
}

/// The part that is being read.
struct Current {
    selection: Arc<Selection>,
    inflow: Inflow,
    /// Known once there are rows.
    forms: Option<Forms>,
    /// A bad cell's error, which waits until the rows above it have been given.
    failure: Option<ReadError>,
}

impl Current {
    fn start(layout: Layout, mut rows: Rows, wanted: &Wanted, parts: &Parts) -> Result<Self, ReadError> {
        let selection = Arc::new(Selection::new(layout, wanted, &parts.options)?);
        rows.wanted = selection.is_wanted();
        let inflow = Inflow::start(rows, selection.layout.file.clone(), parts.is_on_pipe)?;
        Ok(Self { selection, inflow, forms: None, failure: None })
    }

    fn next_wave(&mut self) -> Result<Option<Vec<Arrival>>, ReadError> {
        self.failure.take().map_or(Ok(()), Err)?;
        let Some(blocks) = self.inflow.next_wave()? else { return Ok(None) };
        if blocks.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let selection = &self.selection;
        let read = |forms: &Forms| Vec::from_par_iter(blocks.par_iter().map(|block| selection.read(block, forms)));
        let is_first = self.forms.is_none();
        let forms = self.forms.get_or_insert_with(|| Forms::judge(selection, &blocks[..1], forms::survey));
        let mut outcomes = read(forms);
        if outcomes.iter().any(|outcome| outcome.as_ref().map_or(true, |parsed| parsed.is_in_doubt)) {
            // Later cells may settle a doubt about this one. Rows that were already given must stay right.
            let seen: Vec<_> = blocks.iter().chain(self.inflow.look_ahead()).collect();
            let informed = Forms::judge(selection, &seen, forms::survey_whole);
            *forms = if is_first { informed } else { forms.settled_by(&informed) };
            outcomes = read(forms);
        }
        let mut wave = Vec::new();
        for (mut block, mut outcome) in blocks.into_iter().zip(outcomes) {
            // Columns are read in turn, so another may have a bad cell further up.
            while let Err(error) = outcome {
                block.end_above(error.line().unwrap_or(0));
                (self.failure, outcome) = (Some(error), selection.read(&block, forms));
            }
            let parsed = outcome?;
            wave.extend((block.rows() > 0).then(|| Arrival::new(block, selection.clone(), parsed, forms)));
            if self.failure.is_some() {
                break;
            }
        }
        Ok(Some(wave))
    }
}

/// A data set that is being read, on a thread of its own and the current rayon pool.
pub struct Flow {
    parts: Parts,
    wanted: Wanted,
    current: Option<Current>,
    has_read_a_pipe: bool,
}

impl Flow {
    /// The next rows, or `None` at the end. There are none if a pipe has been quiet for a moment. A bad row is an error
    /// only once every row above it has been given.
    pub fn next_wave(&mut self) -> Result<Option<Vec<Arrival>>, ReadError> {
        loop {
            if let Some(current) = &mut self.current {
                if let Some(wave) = current.next_wave().map_err(|error| current.selection.layout.place(error))? {
                    return Ok(Some(wave));
                }
                self.parts.notices.extend(self.current.take().into_iter().flat_map(|current| current.inflow.finish()));
            }
            if !self.parts.are_left() {
                return Ok(None);
            }
            let Some((layout, rows)) = self.parts.try_next()? else { return Ok(Some(Vec::new())) };
            self.current = Some(Current::start(layout, rows, &self.wanted, &self.parts)?);
            self.has_read_a_pipe |= self.parts.is_on_pipe;
        }
    }

    /// Reads no further, and says whether that leaves a file unfinished. Rows that were already taken from a pipe are
    /// still given, since nobody can read them again.
    pub fn stop(&mut self) -> bool {
        let unfinished_file = self.current.take_if(|_| !self.parts.is_on_pipe);
        self.current.iter().for_each(|pipe| pipe.inflow.close());
        self.parts.abandon() || unfinished_file.is_some()
    }

    /// Whether some of the rows so far cannot be read again.
    pub fn has_read_a_pipe(&self) -> bool {
        self.has_read_a_pipe
    }

    /// Every row that is left.
    pub fn rest(&mut self) -> Result<Vec<Arrival>, ReadError> {
        let mut arrivals = Vec::new();
        while let Some(wave) = self.next_wave()? {
            arrivals.extend(wave);
        }
        Ok(arrivals)
    }

    /// What the data's owner should know about how it was read.
    pub fn notices(&self) -> &[String] {
        &self.parts.notices
    }
}
