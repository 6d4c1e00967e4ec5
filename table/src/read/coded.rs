//! A column of a block that its format stores as codes into a dictionary, so that no cell needs hashing.

use super::block::{Block, Grid};
use super::dictionary::Spellings;
use crate::Categories;

pub(crate) struct Coded {
    /// One column: each text once, at the row where it first stands.
    texts: Block,
    /// For each row, a row of `texts`.
    codes: Vec<u32>,
}

impl Coded {
    /// `None` if a code is not in the dictionary.
    pub fn new(dictionary: &[String], mut codes: Vec<u32>, first_row: u64) -> Option<Self> {
        const UNSEEN: u32 = u32::MAX;
        let (mut texts, mut new_codes) = (Grid::new(1), vec![UNSEEN; dictionary.len()]);
        for (code, row) in codes.iter_mut().zip(first_row..) {
            let new_code = new_codes.get_mut(*code as usize)?;
            if *new_code == UNSEEN {
                *new_code = texts.rows() as u32;
                texts.push_row(row, [dictionary[*code as usize].as_str()]);
            }
            *code = *new_code;
        }
        Some(Self { texts: Block::Rows(texts), codes })
    }

    /// The first `rows` cells.
    pub fn grid(&self, rows: usize, first_row: u64) -> Grid {
        let texts = self.texts.cells(0, usize::MAX);
        Grid::of_column(self.codes.iter().take(rows).map(|&code| Some(texts.get(code as usize))), first_row)
    }

    /// What [`Spellings::of`] gives for all the cells.
    pub fn spellings(&self, part: usize, missing: &[String]) -> Spellings {
        let Spellings { cells, places } = Spellings::of(&self.texts.cells(0, usize::MAX), usize::MAX, part, missing);
        let codes = self.codes.iter().map(|&code| cells.codes[code as usize]).collect();
        Spellings { cells: Categories { codes, names: cells.names }, places }
    }
}
