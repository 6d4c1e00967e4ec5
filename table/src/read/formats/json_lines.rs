//! JSON Lines: one object a line. A nested object's fields become columns such as `card.country`.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::read::block::{Block, Grid};
use crate::read::lines::{Lines, Passage, numbered};
use crate::read::part::{Chunk, Chunks, Heading, Layout, Rows, column_key};
use crate::read::{ReadError, limits};

/// Anything deeper stays JSON text.
const MOST_LEVELS: usize = 8;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Fields in their order, repeats included.
struct Fields<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Fields<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::new()))
    }
}

impl<'a> Visitor<'a> for Fields<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

/// The text of a passage, with `null` for the `NaN` and `Infinity` that Python writes although JSON has neither.
fn strict_json(text: String) -> String {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text;
    }
    let (mut strict, mut is_string) = (String::with_capacity(text.len()), false);
    for piece in text.split_inclusive(['"', '\n']) {
        if is_string {
            strict.push_str(piece);
        } else {
            strict.push_str(&piece.replace("NaN", "null").replace("-Infinity", "null").replace("Infinity", "null"));
        }
        let is_escaped = piece.bytes().rev().skip(1).take_while(|&byte| byte == b'\\').count() % 2 == 1;
        is_string = piece.ends_with('"') && (!is_string || is_escaped);
    }
    strict
}

/// Calls `visit` with the name and text of each cell in an object.
fn for_each_cell<'a>(
    object: &'a str,
    parents: &[&str],
    visit: &mut impl FnMut(&str, Cow<'a, str>) -> Result<(), ReadError>,
) -> Result<(), ReadError> {
    let malformed =
        |cause| ReadError::caused("the line is not a JSON object; write one whole object on each line", cause);
    for (Text(key), value) in serde_json::from_str::<Fields<'a>>(object).map_err(malformed)?.0 {
        let path = || [parents, &[&key]].concat();
        let text = match value.get().as_bytes()[0] {
            b'{' if parents.len() < MOST_LEVELS => {
                for_each_cell(value.get(), &path(), visit)?;
                continue;
            }
            b'"' => serde_json::from_str::<Text<'a>>(value.get()).map_err(malformed)?.0,
            b'n' => "".into(),
            _ => value.get().into(),
        };
        if parents.is_empty() { visit(&key, text)? } else { visit(&path().join("."), text)? }
    }
    Ok(())
}

#[derive(Default)]
pub(super) struct Names {
    headings: Vec<Heading>,
    /// By each spelling that the file uses.
    positions: HashMap<String, usize>,
    by_key: HashMap<String, usize>,
    are_from_first_lines: bool,
}

/// Reads the whole file, since a field may first appear on its last line.
pub(super) fn names(mut lines: Lines) -> Result<Names, ReadError> {
    let mut names = Names::default();
    while let Some(passage) = lines.take_sparse(1)? {
        let first_line = passage.first_line;
        names.add(passage.into_text()?, first_line)?;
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
        for (line, object) in numbered(&strict_json(text), first_line) {
            let mut note = |name: &str, _| {
                if !self.positions.contains_key(name) {
                    let position = *self.by_key.entry(column_key(name)).or_insert_with(|| {
                        self.headings.push(Heading::named(name));
                        self.headings.len() - 1
                    });
                    self.positions.insert(name.to_owned(), position);
                }
                limits::check_columns(self.positions.len())
            };
            for_each_cell(object, &[], &mut note).map_err(|error| error.at_line(line))?;
        }
        Ok(())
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

    fn guessed_encoding(&self) -> Option<&'static str> {
        self.lines.guessed_encoding()
    }
}

fn split(passage: Passage, names: &Names) -> Result<Grid, ReadError> {
    let width = names.headings.len();
    passage.into_rows(|text, line| Grid::filled(width, |grid| push_rows(&strict_json(text), line, names, grid)))
}

fn push_rows(text: &str, first_line: u64, names: &Names, grid: &mut Grid) -> Result<(), ReadError> {
    let mut cells = vec![None; names.headings.len()];
    for (line, object) in numbered(text, first_line) {
        cells.fill(None);
        let mut place = |name: &str, text| {
            let position = names.positions.get(name).ok_or_else(|| names.unknown(name))?;
            match cells[*position].replace(text) {
                Some(_) => Err(ReadError::new("the object has this field twice; remove one").in_column(name)),
                None => Ok(()),
            }
        };
        for_each_cell(object, &[], &mut place).map_err(|error| error.at_line(line))?;
        grid.push_row(line, cells.iter().map(|cell| cell.as_deref().unwrap_or_default()));
    }
    Ok(())
}
