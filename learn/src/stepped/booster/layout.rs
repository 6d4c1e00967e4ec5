//! The columns of one round, and the cells of their histograms.
//!
//! A round merges each run of `stride` neighbouring bins into one cell, at a random offset. Histograms shrink, in the
//! cache and on the wire, while over a few rounds every edge is still tried.

use std::ops::Range;

use jam_model::{BinSet, Shape, Unsound, require};
use jam_table::bins::MISSING_BIN;
use rand::{RngExt, rngs::Xoshiro256PlusPlus};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Column {
    pub feature: u32,
    stride: u8,
    offset: u8,
}

impl Column {
    /// Cell 0 holds the missing bin alone.
    pub fn cell_of(self, bin: u8) -> u8 {
        if bin == MISSING_BIN {
            0
        } else {
            1 + ((u16::from(bin) - 1 + u16::from(self.offset)) / u16::from(self.stride)) as u8
        }
    }

    /// [`Column::cell_of`] for every bin, without its divisions.
    pub fn cells_by_bin(self) -> [u8; 256] {
        let reciprocal = (1u32 << 20).div_ceil(self.stride.into());
        let cell = |bin: usize| 1 + (((bin as u32 + u32::from(self.offset) - 1) * reciprocal) >> 20) as u8;
        std::array::from_fn(|bin| if bin == 0 { 0 } else { cell(bin) })
    }

    /// The bins that lie in `cells`.
    pub fn bins_of(self, cells: BinSet) -> BinSet {
        if self.stride == 1 {
            return cells;
        }
        let first_bin =
            |cell: u8| (1 + (u16::from(cell) - 1) * u16::from(self.stride)).saturating_sub(self.offset.into());
        // Only ordered columns have a stride, and their splits move every cell from some first one on.
        let first = cells.iter().find(|&cell| cell != 0).and_then(|cell| u8::try_from(first_bin(cell).max(1)).ok());
        let mut bins = first.map_or_else(BinSet::default, BinSet::starting_at);
        if cells.contains(0) {
            bins.insert(MISSING_BIN);
        }
        bins
    }
}

#[derive(Default)]
pub struct Layout {
    pub columns: Vec<Column>,
    /// Where each column's cells lie in a histogram.
    pub cells: Vec<Range<usize>>,
    pub ordered: Vec<bool>,
}

impl Layout {
    pub fn new(columns: Vec<Column>, shape: Shape<'_>) -> Result<Self, Unsound> {
        require(!columns.is_empty() && columns.len() <= shape.features.len(), "a round has a wrong number of columns")?;
        let mut layout = Self::default();
        for column in &columns {
            let last_bin = shape.bin_count(column.feature)? - 1;
            require(column.offset < column.stride, "a column's offset passes its stride")?;
            let start = layout.length();
            layout.cells.push(start..start + usize::from(column.cell_of(last_bin as u8)) + 1);
            layout.ordered.push(shape.features[column.feature as usize].is_ordered());
        }
        Ok(Self { columns, ..layout })
    }

    /// With about `most_cells` cells for each ordered feature.
    pub fn draw(shape: Shape<'_>, features: Vec<u32>, most_cells: usize, random: &mut Xoshiro256PlusPlus) -> Self {
        let column = |feature: u32| {
            let described = &shape.features[feature as usize];
            let stride =
                if described.is_ordered() { (described.bin_count() - 1).div_ceil(most_cells) as u8 } else { 1 };
            Column { feature, stride, offset: random.random_range(0..stride) }
        };
        Self::new(features.into_iter().map(column).collect(), shape).expect("the columns come from the shape")
    }

    /// The length of a histogram.
    pub fn length(&self) -> usize {
        self.cells.last().map_or(0, |cells| cells.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_on_cells_is_the_same_threshold_on_bins() {
        for (stride, offset) in [(1, 0), (2, 1), (4, 0), (4, 3), (128, 127)] {
            let column = Column { feature: 0, stride, offset };
            assert_eq!(column.cells_by_bin(), std::array::from_fn(|bin| column.cell_of(bin as u8)));
            for (first, takes_missing) in (1..=255).flat_map(|first| [(first, false), (first, true)]) {
                let cells: BinSet = (first..=255).chain(takes_missing.then_some(0)).collect();
                let expected: BinSet = (0..=255).filter(|&bin| cells.contains(column.cell_of(bin))).collect();
                assert_eq!(column.bins_of(cells), expected);
            }
        }
    }
}
