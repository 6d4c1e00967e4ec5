//! A column while it is being read, under the first guess at its type.

use std::sync::Arc;

use jam_table::tape::{Scratch, Tape};
use jam_table::zone::Offsets;
use jam_table::{Categories, ColumnType};

use super::dictionary::Dictionary;
use super::part::Heading;
use super::reading::Piece;
use super::survey::Survey;
use super::{ReadError, limits};

/// A hundred times as many as make a column an identifier.
const MOST_SPELLINGS: usize = 100_000;

pub(super) enum Draft {
    Ignored,
    /// Text with so many spellings that it was given up.
    Identifier,
    Numbers(Vec<f32>),
    Times(Vec<f64>, Offsets),
    Text(Dictionary),
    /// A cell did not fit the guess.
    Doubtful,
}

impl Draft {
    fn pad(&mut self, rows: usize, expected: usize) {
        fn pad<T: Copy>(cells: &mut Vec<T>, missing: T, rows: usize, expected: usize) {
            cells.resize(rows, missing);
            // Only an estimate, so no room for it is no error yet.
            let _ = cells.try_reserve(expected);
        }
        match self {
            Self::Numbers(numbers) => pad(numbers, f32::NAN, rows, expected),
            Self::Times(times, _) => pad(times, f64::NAN, rows, expected),
            Self::Text(dictionary) => pad(&mut dictionary.codes, Categories::MISSING, rows, expected),
            Self::Ignored | Self::Identifier | Self::Doubtful => {}
        }
    }

    pub fn append(&mut self, piece: Option<Piece>) -> Result<(), ReadError> {
        fn extend<T: Copy>(cells: &mut Vec<T>, more: &[T]) -> Result<(), ReadError> {
            cells.try_reserve(more.len()).map(|()| cells.extend_from_slice(more)).map_err(limits::out_of_memory)
        }
        match (&mut *self, piece) {
            (Self::Numbers(numbers), Some(Piece::Numbers(more))) => extend(numbers, &more)?,
            (Self::Times(times, offsets), Some(Piece::Times(more, more_offsets))) => {
                extend(times, &more)?;
                offsets.append(more_offsets);
            }
            (Self::Text(dictionary), Some(Piece::Text(more))) => dictionary.append(more)?,
            (Self::Identifier, _) => {}
            _ => *self = Self::Doubtful,
        }
        Ok(())
    }

    pub fn column_type(&self) -> Option<ColumnType> {
        match self {
            Self::Numbers(_) => Some(ColumnType::Number),
            Self::Times(..) => Some(ColumnType::Time),
            Self::Text(_) => Some(ColumnType::Category),
            Self::Ignored | Self::Identifier | Self::Doubtful => None,
        }
    }
}

pub(super) struct DraftColumn {
    pub heading: Heading,
    /// `None` until its first rows have been seen.
    pub draft: Option<Draft>,
    /// The rows before those in the draft.
    pub spilled: Tape,
    /// How many parts have it.
    pub parts: usize,
    may_be_identifier: bool,
}

impl DraftColumn {
    pub fn new(heading: Heading, draft: Option<Draft>) -> Self {
        Self { may_be_identifier: heading.declared.is_none(), heading, draft, spilled: Tape::default(), parts: 0 }
    }

    /// Adds missing cells until there are `rows`, and makes room for `expected` more.
    pub fn pad(&mut self, rows: usize, expected: usize) {
        self.draft.iter_mut().for_each(|draft| draft.pad(rows - self.spilled.len(), expected));
    }

    pub fn start_again(&mut self, draft: Draft) {
        (self.draft, self.spilled) = (Some(draft), Tape::default());
    }

    pub fn spellings(&self) -> usize {
        if let Some(Draft::Text(dictionary)) = &self.draft { dictionary.spellings() } else { 0 }
    }

    /// No job would use it, and its spellings would take more memory than all the other columns.
    pub fn drop_if_identifier(&mut self) {
        if let Some(Draft::Text(dictionary)) = &self.draft
            && dictionary.spellings() > MOST_SPELLINGS
            && std::mem::take(&mut self.may_be_identifier)
            && Survey::of(&dictionary.distinct()).column_type() == Some(ColumnType::Category)
        {
            self.start_again(Draft::Identifier);
        }
    }

    /// Times stay, as each makes several bytes of bins anyway.
    pub fn spill(&mut self, scratch: Option<&Arc<Scratch>>) {
        fn spill<T: bytemuck::Pod>(cells: &mut Vec<T>, tape: &mut Tape, scratch: Option<&Arc<Scratch>>) {
            tape.append(bytemuck::cast_slice(cells), scratch);
            *cells = Vec::new();
        }
        match &mut self.draft {
            Some(Draft::Numbers(numbers)) => spill(numbers, &mut self.spilled, scratch),
            Some(Draft::Text(dictionary)) => spill(&mut dictionary.codes, &mut self.spilled, scratch),
            _ => {}
        }
    }
}
