//! A column as text, with each distinct spelling stored once. Any column can be read so, and typed afterwards.

use foldhash::{HashMap, HashMapExt};

use super::block::Cells;
use super::{ReadError, limits};
use crate::cell::trim;
use crate::{Categories, canonical_category, parse_category};

/// Where a cell is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub part: usize,
    pub line: u64,
}

/// Trimmed cells, in which an empty one is [`Categories::MISSING`]. Within one block a name may be listed twice.
#[derive(Default)]
pub(crate) struct Spellings {
    pub cells: Categories,
    /// Where each name first stands. Names are in that order.
    pub places: Vec<Place>,
}

impl Spellings {
    /// The first `rows` cells. Those in `missing` count as empty.
    pub fn of(cells: &Cells<'_>, rows: usize, part: usize, missing: &[String]) -> Self {
        let mut spellings = Self::default();
        let mut add = |row| {
            let name = trim(cells.get(row));
            if name.is_empty()
                || missing.iter().any(|spelling| canonical_category(spelling) == canonical_category(name))
            {
                return Categories::MISSING;
            }
            spellings.cells.names.push(name.to_owned());
            spellings.places.push(Place { part, line: cells.line(row) });
            spellings.places.len() as u32 - 1
        };
        let (mut short, mut long) = (HashMap::<u128, u32>::new(), HashMap::<&[u8], u32>::new());
        let (text, spans) = cells.spans();
        let code_of = |(row, (start, end)): (usize, (usize, usize))| match text[start..].first_chunk() {
            // Most categories are short enough to be compared as one number, whose top byte is the length.
            Some(&window) if end - start < 16 => {
                let key =
                    (u128::from_le_bytes(window) & ((1 << (8 * (end - start))) - 1)) | ((end - start) as u128) << 120;
                short.get(&key).copied().unwrap_or_else(|| *short.entry(key).or_insert(add(row)))
            }
            _ => *long.entry(&text[start..end]).or_insert_with(|| add(row)),
        };
        let codes = spans.take(rows).enumerate().map(code_of).collect();
        spellings.cells.codes = codes;
        spellings
    }

    /// Merges the spellings of each category. `is_missing` may rule out further ones.
    pub fn into_categories(self, is_missing: impl Fn(&str) -> bool) -> Categories {
        let Categories { mut codes, names: spellings } = self.cells;
        let (mut names, mut known) = (Vec::new(), HashMap::with_capacity(spellings.len()));
        let new_code = |spelling| match parse_category(spelling).filter(|name| !is_missing(name)) {
            Some(name) => *known.entry(name).or_insert_with_key(|name| {
                names.push(name.to_string());
                names.len() as u32 - 1
            }),
            None => Categories::MISSING,
        };
        let new_codes: Vec<u32> = spellings.iter().map(String::as_str).map(new_code).collect();
        codes.iter_mut().for_each(|code| *code = new_codes.get(*code as usize).copied().unwrap_or(Categories::MISSING));
        Categories { codes, names }
    }
}

/// Joins the spellings of consecutive blocks.
#[derive(Default)]
pub(crate) struct Dictionary {
    pub codes: Vec<u32>,
    known: HashMap<String, u32>,
    places: Vec<Place>,
}

impl Dictionary {
    pub fn append(&mut self, block: Spellings) -> Result<(), ReadError> {
        self.known.try_reserve(block.places.len()).map_err(limits::out_of_memory)?;
        let new_code = |(name, place)| {
            *self.known.entry(name).or_insert_with(|| {
                self.places.push(place);
                self.places.len() as u32 - 1
            })
        };
        let new_codes: Vec<u32> = block.cells.names.into_iter().zip(block.places).map(new_code).collect();
        self.codes.try_reserve(block.cells.codes.len()).map_err(limits::out_of_memory)?;
        let recode = |&code: &u32| new_codes.get(code as usize).copied().unwrap_or(Categories::MISSING);
        self.codes.extend(block.cells.codes.iter().map(recode));
        Ok(())
    }

    pub fn spellings(&self) -> usize {
        self.known.len()
    }

    /// Each spelling once.
    pub fn distinct(&self) -> Categories {
        Categories { codes: (0..self.known.len() as u32).collect(), names: self.known.keys().cloned().collect() }
    }

    pub fn finish(self) -> Spellings {
        let mut names = vec![String::new(); self.known.len()];
        self.known.into_iter().for_each(|(name, code)| names[code as usize] = name);
        Spellings { cells: Categories { codes: self.codes, names }, places: self.places }
    }
}
