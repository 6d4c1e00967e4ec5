//! A column as text, with each distinct spelling stored once. Any column can be read so, and typed afterwards.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashMapExt};
use hashbrown::HashTable;
use jam_table::cell::trim;
use jam_table::{Categories, canonical_category, parse_category};
use rayon::prelude::*;

use super::block::Cells;
use super::{ReadError, limits};

/// A block's tables start with room for this many spellings, since growing costs more than room does.
const ROOM: usize = 3500;
/// Fewer spellings are not worth handing to another thread.
pub(super) const SPELLINGS_AT_ONCE: usize = 4096;

/// Each code's entry in `new_codes`. One that has none is missing.
pub(super) fn recoded(codes: &[u32], new_codes: &[u32]) -> impl Iterator<Item = u32> {
    codes.iter().map(|&code| *new_codes.get(code as usize).unwrap_or(&Categories::MISSING))
}

fn recode(codes: &mut [u32], new_codes: &[u32]) {
    codes.iter_mut().for_each(|code| *code = *new_codes.get(*code as usize).unwrap_or(&Categories::MISSING));
}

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
        let room = rows.min(cells.rows()).min(ROOM);
        let (mut short, mut long) =
            (HashMap::<u128, u32>::with_capacity(room), HashMap::<&[u8], u32>::with_capacity(room));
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

    /// [`Spellings::into_categories`] for names that are each listed once, which seldom need merging.
    pub fn into_distinct_categories(mut self, is_missing: impl Fn(&str) -> bool + Sync) -> Categories {
        let is_kept = |spelling: &String| match parse_category(spelling).filter(|name| !is_missing(name)) {
            Some(name) => (name == **spelling).then_some(true),
            None => Some(false),
        };
        let are_kept: Vec<_> = self.cells.names.par_iter().with_min_len(SPELLINGS_AT_ONCE).map(is_kept).collect();
        if are_kept.contains(&None) {
            return self.into_categories(is_missing);
        }
        if are_kept.contains(&Some(false)) {
            let mut kept = 0..;
            let new_code = |is_kept| if is_kept == Some(true) { kept.next() } else { None };
            let new_codes: Vec<u32> =
                are_kept.into_iter().map(new_code).map(|code| code.unwrap_or(Categories::MISSING)).collect();
            let mut fates = new_codes.iter();
            self.cells.names.retain(|_| fates.next() != Some(&Categories::MISSING));
            recode(&mut self.cells.codes, &new_codes);
        }
        self.cells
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
        recode(&mut codes, &new_codes);
        Categories { codes, names }
    }
}

/// With its name's hash, so that the table grows and tells names apart without fetching them from all over memory.
#[derive(Clone, Copy)]
struct Entry {
    hash: u32,
    code: u32,
}

/// The table reads a hash at both ends.
fn widened(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

/// Joins the spellings of consecutive blocks.
#[derive(Default)]
pub(crate) struct Dictionary {
    pub codes: Vec<u32>,
    names: Vec<String>,
    places: Vec<Place>,
    known: HashTable<Entry>,
    hasher: RandomState,
}

impl Dictionary {
    pub fn append(&mut self, block: Spellings) -> Result<(), ReadError> {
        let (count, rehash) = (block.places.len(), |entry: &Entry| widened(entry.hash));
        self.known.try_reserve(count, rehash).map_err(limits::out_of_memory)?;
        self.names.try_reserve(count).and(self.places.try_reserve(count)).map_err(limits::out_of_memory)?;
        // Hashed in a loop of their own, so that the look-ups below are short and their waits for memory overlap.
        let hashes: Vec<u32> =
            block.cells.names.iter().map(|name| self.hasher.hash_one(name.as_bytes()) as u32).collect();
        let new_code = |((name, place), hash): ((String, Place), u32)| {
            let is_it = |entry: &Entry| entry.hash == hash && self.names[entry.code as usize] == name;
            if let Some(entry) = self.known.find(widened(hash), is_it) {
                return entry.code;
            }
            let code = self.names.len() as u32;
            self.known.insert_unique(widened(hash), Entry { hash, code }, rehash);
            self.names.push(name);
            self.places.push(place);
            code
        };
        let new_codes: Vec<u32> = block.cells.names.into_iter().zip(block.places).zip(hashes).map(new_code).collect();
        self.codes.try_reserve(block.cells.codes.len()).map_err(limits::out_of_memory)?;
        self.codes.extend(recoded(&block.cells.codes, &new_codes));
        Ok(())
    }

    pub fn spellings(&self) -> usize {
        self.names.len()
    }

    /// Each spelling once.
    pub fn distinct(&self) -> Categories {
        Categories { codes: (0..self.names.len() as u32).collect(), names: self.names.clone() }
    }

    /// Each name is listed once.
    pub fn finish(self) -> Spellings {
        Spellings { cells: Categories { codes: self.codes, names: self.names }, places: self.places }
    }
}
