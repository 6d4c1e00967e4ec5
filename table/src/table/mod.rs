//! Typed columns in memory.

mod side;
mod spilled;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::side::{Period, SideColumns, SideNames, epoch_seconds, written_time};
pub use self::spilled::Spilled;
use crate::{Zone, name_key};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnType {
    Number,
    Category,
    Time,
}

impl std::fmt::Display for ColumnType {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.pad(match self {
            Self::Number => "number",
            Self::Category => "category",
            Self::Time => "time",
        })
    }
}

/// A text column, with each distinct value stored once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Categories {
    /// For each row, an index into `names`, or [`Categories::MISSING`].
    pub codes: Vec<u32>,
    /// Distinct, and in [`canonical_category`](crate::canonical_category) form.
    pub names: Vec<String>,
}

impl Categories {
    pub const MISSING: u32 = u32::MAX;

    /// From codes among `names`, with only the names that they use.
    pub(crate) fn of_used(codes: Vec<u32>, names: &[String]) -> Self {
        let (mut kept, mut new_codes) = (Self { codes, names: Vec::new() }, vec![Self::MISSING; names.len()]);
        for code in kept.codes.iter_mut().filter(|code| **code != Self::MISSING) {
            let new_code = &mut new_codes[*code as usize];
            if *new_code == Self::MISSING {
                *new_code = kept.names.len() as u32;
                kept.names.push(names[*code as usize].clone());
            }
            *code = *new_code;
        }
        kept
    }

    /// How many rows hold each name.
    pub fn counts(&self) -> Vec<u64> {
        // With few names, each addition would wait for the one before it, so rows take turns among several counters.
        if self.names.len() <= 1024 { self.counts_in_lanes::<4>() } else { self.counts_in_lanes::<1>() }
    }

    fn counts_in_lanes<const LANES: usize>(&self) -> Vec<u64> {
        let missing = self.names.len();
        let mut counts = vec![[0; LANES]; missing + 1];
        let mut count = |codes: &[u32]| {
            codes.iter().enumerate().for_each(|(lane, &code)| counts[missing.min(code as usize)][lane] += 1);
        };
        let (turns, rest) = self.codes.as_chunks::<LANES>();
        turns.iter().for_each(|codes| count(codes));
        count(rest);
        counts[..missing].iter().map(|lanes| lanes.iter().sum()).collect()
    }

    /// One value for each row, with `convert` called once for each name.
    pub fn map<T: Copy>(&self, missing: T, convert: impl FnMut(&str) -> T) -> Vec<T> {
        let by_code: Vec<T> = self.names.iter().map(String::as_str).map(convert).collect();
        self.codes.iter().map(|&code| by_code.get(code as usize).copied().unwrap_or(missing)).collect()
    }
}

impl<'a> FromIterator<Option<&'a str>> for Categories {
    fn from_iter<I: IntoIterator<Item = Option<&'a str>>>(cells: I) -> Self {
        let mut known = std::collections::HashMap::new();
        let mut names = Vec::new();
        let mut code_of = |text| {
            *known.entry(crate::canonical_category(text)).or_insert_with_key(|name| {
                names.push((*name).to_owned());
                names.len() as u32 - 1
            })
        };
        let codes = cells.into_iter().map(|cell| cell.map_or(Self::MISSING, &mut code_of)).collect();
        Self { codes, names }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Values {
    /// Every cell is missing, so the type is unknown.
    Empty,
    /// Anything that is not finite is missing.
    Numbers(Vec<f32>),
    Categories(Categories),
    /// Seconds since 1970 on the clock that the file used. NaN is missing.
    Times(Vec<f64>),
    /// Numbers or categories in a temporary file. [`Values::loaded`] and [`Values::select`] give them as the above.
    #[serde(skip)]
    Spilled(Spilled),
}

impl Values {
    pub fn column_type(&self) -> Option<ColumnType> {
        match self {
            Self::Empty => None,
            Self::Numbers(_) => Some(ColumnType::Number),
            Self::Categories(_) => Some(ColumnType::Category),
            Self::Times(_) => Some(ColumnType::Time),
            Self::Spilled(spilled) => Some(spilled.column_type()),
        }
    }

    /// The cells of `rows`, in that order. Category names that none of them holds are left behind.
    pub fn select(&self, rows: &[u32]) -> Self {
        match self {
            Self::Empty => Self::Empty,
            Self::Numbers(numbers) => Self::Numbers(pick(numbers, rows)),
            Self::Times(times) => Self::Times(pick(times, rows)),
            Self::Categories(Categories { codes, names }) => {
                Self::Categories(Categories::of_used(pick(codes, rows), names))
            }
            Self::Spilled(spilled) => spilled.select(rows),
        }
    }
}

pub(crate) fn pick<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub values: Values,
}

/// Columns of equal length, whose names differ by more than case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub rows: usize,
    pub columns: Vec<Column>,
    pub side: SideColumns,
    /// By [`name_key`], for the columns whose times state a zone.
    pub zones: BTreeMap<String, Zone>,
}

impl Table {
    /// Where the column of this name is, ignoring case and outer spaces.
    pub fn position(&self, name: &str) -> Option<usize> {
        let key = name_key(name);
        self.columns.iter().position(|column| name_key(&column.name) == key)
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.position(name).map(|position| &self.columns[position])
    }

    /// The table of `rows`, in that order.
    pub fn select(&self, rows: &[u32]) -> Self {
        let select = |column: &Column| Column { name: column.name.clone(), values: column.values.select(rows) };
        let columns = self.columns.iter().map(select).collect();
        Self { rows: rows.len(), columns, side: self.side.select(rows), zones: self.zones.clone() }
    }
}
