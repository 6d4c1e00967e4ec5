//! A column of a block that its format stores as codes into a dictionary, so that no cell needs hashing.

use super::block::{Block, Grid};
use super::dictionary::{Spellings, recoded};
use super::stored::Gapped;

pub(crate) struct Coded {
    /// One column: each text once, at the row where it first stands.
    texts: Block,
    /// For each code that is in use, a row of `texts`.
    rows_of_texts: Vec<u32>,
    /// For each row. The code after the dictionary's last is that of a gap.
    codes: Vec<u32>,
}

impl Coded {
    /// `None` if a code is not in the dictionary.
    pub fn new(dictionary: &[impl AsRef<str>], codes: Gapped<u32>, first_row: u64) -> Option<Self> {
        const UNSEEN: u32 = u32::MAX;
        let (gap, has_gaps) = (dictionary.len() as u32, codes.is_filled.is_some());
        if codes.values.iter().fold(false, |is_outside, &code| is_outside | (code >= gap)) {
            return None;
        }
        let codes = if has_gaps { codes.spread_out(gap, |&code| code) } else { codes.values };
        let (mut texts, mut rows_of_texts) = (Grid::new(1), vec![UNSEEN; dictionary.len() + usize::from(has_gaps)]);
        let mut seen = 0;
        for (&code, row) in codes.iter().zip(first_row..) {
            if rows_of_texts[code as usize] == UNSEEN {
                rows_of_texts[code as usize] = seen;
                texts.push_row(row, dictionary.get(code as usize).map(AsRef::as_ref));
                seen += 1;
                if seen as usize == rows_of_texts.len() {
                    break;
                }
            }
        }
        Some(Self { texts: Block::Rows(texts), rows_of_texts, codes })
    }

    /// The first `rows` cells.
    pub fn grid(&self, rows: usize, first_row: u64) -> Grid {
        let texts = self.texts.cells(0, usize::MAX);
        let text = |&code: &u32| Some(texts.get(self.rows_of_texts[code as usize] as usize));
        Grid::of_column(self.codes.iter().take(rows).map(text), first_row)
    }

    /// What [`Spellings::of`] gives for all the cells.
    pub fn spellings(&self, part: usize, missing: &[String]) -> Spellings {
        let mut spellings = Spellings::of(&self.texts.cells(0, usize::MAX), usize::MAX, part, missing);
        let new_codes = Vec::from_iter(recoded(&self.rows_of_texts, &spellings.cells.codes));
        spellings.cells.codes = recoded(&self.codes, &new_codes).collect();
        spellings
    }
}
