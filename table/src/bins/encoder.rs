//! Applies an [`Encoding`] to columns or to single cells.

use std::collections::HashMap;

use super::{BinMatrix, Bins, Encoding, MISSING_BIN, OTHER_BIN, TimePart};
use crate::{Values, canonical_category, parse_number};

/// One value of a row that arrives by itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Missing,
    Number(f32),
    Category(&'a str),
    /// Seconds since 1970.
    Time(f64),
}

enum Lookup {
    /// Padded with infinity, so that every search takes the same eight steps.
    Edges(Option<TimePart>, Box<[f32; 256]>),
    Names(HashMap<String, u8>),
}

/// A value of another type than its input's counts as missing; readers refuse those before they get here.
pub struct Encoder {
    encoding: Encoding,
    lookups: Vec<Lookup>,
    /// Each spelling of a missing cell, and the number that it stands for.
    missing: Vec<(String, Option<f32>)>,
}

impl Encoder {
    /// The encoding must be [sound](Encoding::is_sound).
    pub fn new(encoding: Encoding) -> Self {
        let lookup = |feature: usize| match &encoding.features[feature].bins {
            Bins::Numbers { part, edges, .. } => {
                let mut padded = Box::new([f32::INFINITY; 256]);
                padded[..edges.len()].copy_from_slice(edges);
                Lookup::Edges(*part, padded)
            }
            Bins::Categories { .. } => Lookup::Names(encoding.category_bins(feature)),
        };
        Self { lookups: (0..encoding.features.len()).map(lookup).collect(), encoding, missing: Vec::new() }
    }

    /// Makes single cells that hold one of `spellings` missing, as reading a file makes those of its columns.
    pub fn with_missing(self, spellings: &[String]) -> Self {
        let missing = spellings.iter().map(|text| (canonical_category(text).to_owned(), parse_number(text))).collect();
        Self { missing, ..self }
    }

    pub fn encoding(&self) -> &Encoding {
        &self.encoding
    }

    /// Bins `rows` rows, given one column for each input.
    pub fn encode(&self, inputs: &[&Values], rows: usize) -> BinMatrix {
        let mut matrix = BinMatrix::new(rows, self.lookups.len());
        for (index, feature) in self.encoding.features.iter().enumerate() {
            matrix.set_feature(index, &self.encode_feature(index, inputs[feature.input as usize], rows));
        }
        matrix
    }

    /// One feature's bins, from its input's column.
    pub fn encode_feature(&self, feature: usize, values: &Values, rows: usize) -> Vec<u8> {
        match (&self.lookups[feature], values) {
            (Lookup::Edges(None, edges), Values::Numbers(numbers)) => number_bins(edges, numbers),
            (Lookup::Edges(Some(part), edges), Values::Times(times)) => number_bins(edges, &part.of_all(times)),
            (Lookup::Names(bins), Values::Categories(categories)) => {
                categories.map(MISSING_BIN, |name| category_bin(bins, name))
            }
            (_, Values::Spilled(_)) => {
                let mut bins = Vec::with_capacity(rows);
                values.for_each_run(|_, run| bins.extend(self.encode_feature(feature, run, 0)));
                bins.resize(rows, MISSING_BIN);
                bins
            }
            _ => vec![MISSING_BIN; rows],
        }
    }

    /// The cell, or [`Cell::Missing`] if it spells that.
    pub fn known<'a>(&self, cell: Cell<'a>) -> Cell<'a> {
        let is_missing = |(text, number): &(String, Option<f32>)| match cell {
            Cell::Category(name) => name == text,
            _ => number.map(Cell::Number) == Some(cell),
        };
        if self.missing.iter().any(is_missing) { Cell::Missing } else { cell }
    }

    /// Bins one cell of `input` into `row` of the matrix.
    pub fn encode_cell(&self, input: usize, cell: Cell<'_>, matrix: &mut BinMatrix, row: usize) {
        let cell = self.known(cell);
        for feature in self.encoding.features_of(input) {
            let bin = match (&self.lookups[feature], cell) {
                (Lookup::Edges(None, edges), Cell::Number(number)) => search(edges, &[number])[0],
                (Lookup::Edges(Some(part), edges), Cell::Time(time)) => search(edges, &[part.of(time)])[0],
                (Lookup::Names(bins), Cell::Category(name)) => category_bin(bins, canonical_category(name)),
                _ => MISSING_BIN,
            };
            matrix.set(row, feature, bin);
        }
    }
}

fn category_bin(bins: &HashMap<String, u8>, name: &str) -> u8 {
    // `NA` is a category only to a model that met it as one.
    bins.get(name).copied().unwrap_or(if name == "NA" { MISSING_BIN } else { OTHER_BIN })
}

fn number_bins(edges: &[f32; 256], numbers: &[f32]) -> Vec<u8> {
    let (groups, rest) = numbers.as_chunks::<8>();
    let mut bins = Vec::with_capacity(numbers.len());
    for group in groups {
        bins.extend(search(edges, group));
    }
    bins.extend(rest.iter().map(|&number| search(edges, &[number])[0]));
    bins
}

/// Binary searches without branches, interleaved so that none waits for its own loads.
#[inline(always)]
fn search<const N: usize>(edges: &[f32; 256], numbers: &[f32; N]) -> [u8; N] {
    let mut exceeded = [0usize; N];
    for step in [128, 64, 32, 16, 8, 4, 2, 1] {
        for (count, number) in exceeded.iter_mut().zip(numbers) {
            *count = std::hint::select_unpredictable(edges[*count + step - 1] < *number, *count + step, *count);
        }
    }
    std::array::from_fn(|index| if numbers[index].is_finite() { exceeded[index] as u8 + 1 } else { MISSING_BIN })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_search_agrees_with_counting_edges() {
        for edge_count in [0, 1, 7, 128, 254] {
            let edges: Vec<f32> = (0..edge_count).map(|edge| edge as f32 - 20.0).collect();
            let mut padded = [f32::INFINITY; 256];
            padded[..edge_count].copy_from_slice(&edges);
            let numbers: Vec<f32> = (-50..501).map(|half| half as f32 / 2.0).collect();
            let counted = numbers.iter().map(|number| 1 + edges.iter().filter(|edge| *edge < number).count() as u8);
            assert_eq!(number_bins(&padded, &numbers), counted.collect::<Vec<_>>());
            assert_eq!(number_bins(&padded, &[f32::NAN, f32::INFINITY, f32::NEG_INFINITY]), [MISSING_BIN; 3]);
        }
    }
}
