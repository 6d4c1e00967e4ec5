//! Working on a column, whether it is held in memory or has been spilled to a file.

use std::borrow::Cow;
use std::sync::Arc;

use crate::tape::Tape;
use crate::{Categories, ColumnType, Values};

/// Numbers or categories that only [`read_large_table`](crate::read_large_table) gives.
#[derive(Clone, Debug)]
pub struct Spilled {
    pub tape: Arc<Tape>,
    /// `None` for numbers. No row need hold a name.
    pub names: Option<Vec<String>>,
}

impl PartialEq for Spilled {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names && self.tape.all::<u32>() == other.tape.all::<u32>()
    }
}

impl Spilled {
    pub fn numbers(tape: Tape) -> Values {
        Values::Spilled(Self { tape: Arc::new(tape), names: None })
    }

    /// Writes numbers or categories over a tape of as many cells. Other values stay as they are.
    pub fn over(mut tape: Tape, values: Values) -> Values {
        let (cells, names): (&[u32], _) = match &values {
            Values::Numbers(numbers) => (bytemuck::cast_slice(numbers), None),
            Values::Categories(Categories { codes, names }) => (codes.as_slice(), Some(names.clone())),
            _ => return values,
        };
        tape.rewrite(|first_row, words| *words = cells[first_row..][..words.len()].to_vec());
        Values::Spilled(Self { tape: Arc::new(tape), names })
    }

    pub fn has_no_value(&self) -> bool {
        let mut numbers: Vec<f32> = Vec::new();
        let is_empty = || {
            self.tape.runs::<f32>().all(|(_, read)| {
                read(&mut numbers);
                numbers.iter().all(|number| number.is_nan())
            })
        };
        self.names.as_ref().map_or_else(is_empty, Vec::is_empty)
    }

    pub fn column_type(&self) -> ColumnType {
        if self.names.is_some() { ColumnType::Category } else { ColumnType::Number }
    }

    pub fn select(&self, rows: &[u32]) -> Values {
        match &self.names {
            Some(names) => Values::Categories(Categories::of_used(self.tape.pick(rows), names)),
            None => Values::Numbers(self.tape.pick(rows)),
        }
    }
}

impl Values {
    /// The memory that its cells take.
    pub fn held_bytes(&self) -> usize {
        match self {
            Self::Empty => 0,
            Self::Numbers(numbers) => size_of_val(numbers.as_slice()),
            Self::Categories(categories) => size_of_val(categories.codes.as_slice()),
            Self::Times(times) => size_of_val(times.as_slice()),
            Self::Spilled(spilled) => spilled.tape.held_bytes(),
        }
    }

    /// The whole column in memory, so never [`Values::Spilled`].
    pub fn loaded(&self) -> Cow<'_, Self> {
        match self {
            Self::Spilled(Spilled { tape, names: None }) => Cow::Owned(Self::Numbers(tape.all())),
            Self::Spilled(Spilled { tape, names: Some(names) }) => {
                Cow::Owned(Self::Categories(Categories::of_used(tape.all(), names)))
            }
            held => Cow::Borrowed(held),
        }
    }

    /// The whole column in memory, if it is text.
    pub fn categories(&self) -> Option<Cow<'_, Categories>> {
        match (self.column_type() == Some(ColumnType::Category)).then(|| self.loaded())? {
            Cow::Borrowed(Self::Categories(categories)) => Some(Cow::Borrowed(categories)),
            Cow::Owned(Self::Categories(categories)) => Some(Cow::Owned(categories)),
            _ => None,
        }
    }

    /// Visits consecutive runs of the column, each with its first row. None of them is [`Values::Spilled`].
    pub fn for_each_run(&self, mut visit: impl FnMut(usize, &Self)) {
        match self {
            Self::Spilled(Spilled { tape, names: None }) => {
                let mut run = Self::Numbers(Vec::new());
                for (rows, read) in tape.runs::<f32>() {
                    if let Self::Numbers(numbers) = &mut run {
                        read(numbers);
                    }
                    visit(rows.start, &run);
                }
            }
            // Each name is then looked up once, and not once a run.
            other => visit(0, &other.loaded()),
        }
    }

    /// Keeps only `rows`, which must ascend. Unlike [`Values::select`], it leaves a spilled column in its file.
    pub fn retain(&mut self, mut rows: &[u32]) {
        let tape = if let Self::Spilled(spilled) = self { Arc::get_mut(&mut spilled.tape) } else { None };
        let Some(tape) = tape else { return *self = self.select(rows) };
        tape.rewrite(|first_row, words| {
            let within = rows.split_off(..rows.partition_point(|&row| (row as usize) < first_row + words.len()));
            *words = within.unwrap_or_default().iter().map(|&row| words[row as usize - first_row]).collect();
        });
    }
}
