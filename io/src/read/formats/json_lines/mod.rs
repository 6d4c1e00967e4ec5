//! JSON Lines: one object a line. A nested object's fields become columns such as `card.country`.

mod object;
mod pattern;

use std::sync::Arc;

use foldhash::HashMap;
use jam_table::cell::column_key;
use rayon::prelude::*;

use self::object::strict_json;
use self::pattern::Pattern;
use crate::read::block::{Block, Grid};
use crate::read::lines::{Lines, Passage, numbered};
use crate::read::part::{Chunk, Chunks, Heading, Layout, Rows, wave_size};
use crate::read::{ReadError, limits};

#[derive(Default)]
pub(super) struct Names {
    headings: Vec<Heading>,
    /// Each that the file uses, in order, with the line where it first stands.
    spellings: Vec<(String, u64)>,
    /// By spelling.
    positions: HashMap<String, usize>,
    by_key: HashMap<String, usize>,
    are_from_first_lines: bool,
}

/// Reads the whole file, since a field may first appear on its last line.
pub(super) fn names(mut lines: Lines) -> Result<Names, ReadError> {
    let mut names = Names::default();
    let names_in = |passage: Passage| {
        let (first_line, mut names, text) = (passage.first_line, Names::default(), passage.into_text()?);
        let size = [text.len(), numbered(&text, 0).count()].map(|count| count as u64);
        names.add(text, first_line).map(|()| (names.spellings, size))
    };
    let mut next_wave = || {
        let mut wave = Vec::new();
        while wave.len() < wave_size() && wave.last().is_none_or(Result::is_ok) {
            let Some(passage) = lines.take_sparse(1).transpose() else { break };
            wave.push(passage);
        }
        wave
    };
    let (mut wave, mut bytes, mut rows) = (next_wave(), 0, 0);
    while !wave.is_empty() {
        let search = || wave.into_par_iter().with_max_len(1).map(|passage| names_in(passage?)).collect::<Vec<_>>();
        let (next, found) = rayon::join(&mut next_wave, search);
        for outcome in found {
            let (spellings, [more_bytes, more_rows]) = outcome?;
            spellings
                .iter()
                .try_for_each(|(name, line)| names.note(name, *line).map_err(|error| error.at_line(*line)))?;
            (bytes, rows) = (bytes + more_bytes, rows + more_rows);
            // Every row gets a cell for every field that any has.
            limits::check_expansion(bytes, rows * names.headings.len() as u64)?;
        }
        wave = next;
    }
    Ok(names)
}

/// Takes the names from the lines that have arrived on a live pipe.
pub(super) fn open_live(mut lines: Lines) -> Result<(Layout, Rows), ReadError> {
    let mut names = Names { are_from_first_lines: true, ..Names::default() };
    match names.add(lines.peek()?.to_owned(), 1) {
        Err(error) if names.headings.is_empty() => Err(error),
        // A later bad line is met again in its turn, once those above it have been given.
        _ => limits::check_columns(names.positions.len()).map(|()| open(lines, names)),
    }
}

impl Names {
    fn add(&mut self, text: String, first_line: u64) -> Result<(), ReadError> {
        let (text, mut pattern) = (strict_json(text), Pattern::new());
        for (line, object) in numbered(&text, first_line) {
            if !pattern.fits(object, |(), _| {}) {
                pattern.learn(object, |name, _| self.note(name, line)).map_err(|error| error.at_line(line))?;
            }
        }
        Ok(())
    }

    fn note(&mut self, name: &str, line: u64) -> Result<(), ReadError> {
        if !self.positions.contains_key(name) {
            let position = *self.by_key.entry(column_key(name)).or_insert_with(|| {
                self.headings.push(Heading::named(name));
                self.headings.len() - 1
            });
            self.positions.insert(name.to_owned(), position);
            self.spellings.push((name.to_owned(), line));
        }
        limits::check_columns(self.positions.len())
    }

    fn unknown(&self, name: &str) -> ReadError {
        if !self.are_from_first_lines {
            return ReadError::changed_while_read();
        }
        ReadError::new("on a pipe the first object must have every field; write it there as null, or read a file")
            .in_column(name)
    }
}

struct JsonLines {
    lines: Lines,
    names: Arc<Names>,
}

pub(super) fn open(lines: Lines, names: Names) -> (Layout, Rows) {
    let layout = Layout { headings: names.headings.clone(), ..Layout::default() };
    (layout, Rows::new(JsonLines { lines, names: Arc::new(names) }))
}

impl Chunks for JsonLines {
    fn next(&mut self, _: &[bool]) -> Result<Option<Chunk>, ReadError> {
        let names = self.names.clone();
        let passage = self.lines.take_sparse(names.headings.len())?;
        Ok(passage.map(|passage| Box::new(move || split(passage, &names).map(Block::Rows)) as Chunk))
    }

    fn notices(&self) -> Vec<String> {
        Vec::from_iter(self.lines.encoding_notice())
    }
}

fn split(passage: Passage, names: &Names) -> Result<Grid, ReadError> {
    let width = names.headings.len();
    passage.into_rows(|text, line| Grid::filled(width, |grid| push_rows(&strict_json(text), line, names, grid)))
}

fn push_rows(text: &str, first_line: u64, names: &Names, grid: &mut Grid) -> Result<(), ReadError> {
    let (mut cells, mut pattern) = (vec![None; names.headings.len()], Pattern::new());
    for (line, object) in numbered(text, first_line) {
        // A line that fits fills the same cells as the one above it.
        if !pattern.fits(object, |position: usize, text| cells[position] = Some(text)) {
            cells.fill(None);
            let place = |name: &str, text| {
                let position = *names.positions.get(name).ok_or_else(|| names.unknown(name))?;
                match cells[position].replace(text) {
                    Some(_) => Err(ReadError::new("the object has this field twice; remove one").in_column(name)),
                    None => Ok(position),
                }
            };
            pattern.learn(object, place).map_err(|error| error.at_line(line))?;
        }
        grid.push_row(line, cells.iter().map(|cell| cell.as_deref().unwrap_or_default()));
    }
    Ok(())
}
