//! A column as text, with each distinct spelling stored once. Any column can be read so, and typed afterwards.

use foldhash::{HashMap, HashMapExt};

use super::block::Cells;
use super::{ReadError, limits};
use crate::cell::trim;
use crate::{Categories, parse_category};

/// Where a cell is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub part: usize,
    pub line: u64,
}

/// Trimmed cells, in which an empty one is [`Categories::MISSING`].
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
        let mut known = HashMap::<&str, u32>::new();
        let mut code_of = |row| {
            *known.entry(cells.get(row)).or_insert_with_key(|cell| {
                let name = trim(cell);
                if name.is_empty()
                    || missing
                        .iter()
                        .any(|spelling| crate::canonical_category(spelling) == crate::canonical_category(name))
                {
                    return Categories::MISSING;
                }
                spellings.cells.names.push(name.to_owned());
                spellings.places.push(Place { part, line: cells.line(row) });
                spellings.places.len() as u32 - 1
            })
        };
        let codes = (0..rows.min(cells.rows())).map(&mut code_of).collect();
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

    pub fn finish(self) -> Spellings {
        let mut names = vec![String::new(); self.known.len()];
        self.known.into_iter().for_each(|(name, code)| names[code as usize] = name);
        Spellings { cells: Categories { codes: self.codes, names }, places: self.places }
    }
}
