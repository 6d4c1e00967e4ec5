//! The kept rows of one round, and the two loops over them: summing a leaf's histogram and dividing a leaf.

use std::ops::Range;

use jam_model::BinSet;
use jam_table::bins::Lane;

use super::layout::Layout;

/// The most columns summed in one pass over a leaf's rows.
const GROUP: usize = 16;

/// Any byte is a valid index. The padding keeps the columns from sharing cache sets.
type Counters = [i64; 256 + 8];

/// The cells of the rows that any tree kept, row by row.
pub struct KeptRows {
    cells: Vec<u8>,
    /// Each column's feature, and its cell for each bin.
    columns: Vec<(usize, [u8; 256])>,
    /// All zero between calls.
    counters: Box<[Counters; GROUP]>,
    moved: Vec<u32>,
}

impl KeptRows {
    pub fn new() -> Self {
        Self { cells: Vec::new(), columns: Vec::new(), counters: Box::new([[0; _]; _]), moved: Vec::new() }
    }

    pub fn restart(&mut self, layout: &Layout) {
        self.cells.clear();
        self.columns.clear();
        self.columns.extend(layout.columns.iter().map(|column| (column.feature as usize, column.cells_by_bin())));
    }

    /// Appends some rows of a block.
    pub fn gather(&mut self, lanes: &[Lane], rows: &[u8]) {
        let (start, width) = (self.cells.len(), self.columns.len());
        self.cells.resize(start + rows.len() * width, 0);
        let out = &mut self.cells[start..];
        let (groups, rest) = self.columns.as_chunks::<4>();
        for (columns, first) in groups.iter().zip((0..).step_by(4)) {
            gather_columns(columns, lanes, rows, out, width, first);
        }
        for (column, first) in rest.iter().zip(4 * groups.len()..) {
            gather_columns(std::array::from_ref(column), lanes, rows, out, width, first);
        }
    }

    /// Writes the histogram of `rows` over zeros.
    pub fn histogram(&mut self, layout: &Layout, rows: &[u32], words: &[i64], out: &mut [i64]) {
        let width = self.columns.len();
        // So few rows are quicker added in place than the counters are emptied.
        if rows.len() * width < out.len() {
            for &row in rows {
                let (cells, word) = (&self.cells[row as usize * width..][..width], words[row as usize]);
                for (range, &cell) in layout.cells.iter().zip(cells) {
                    let sum = &mut out[range.start + usize::from(cell)];
                    *sum = sum.wrapping_add(word);
                }
            }
            return;
        }
        let group = width.div_ceil(width.div_ceil(GROUP));
        for (ranges, first) in layout.cells.chunks(group).zip((0..).step_by(group)) {
            let (cells, counters) = (&self.cells[first..], &mut *self.counters);
            macro_rules! unrolled {
                ($($columns:literal)*) => {
                    match ranges.len() {
                        $($columns => add_rows::<$columns>(cells, width, rows, words, counters),)*
                        _ => unreachable!("a group has 1 to 16 columns"),
                    }
                };
            }
            unrolled!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
            for (counters, range) in counters.iter_mut().zip(ranges) {
                for (sum, counter) in out[range.clone()].iter_mut().zip(counters) {
                    *sum = std::mem::take(counter);
                }
            }
        }
    }

    /// Puts the rows of `leaf` whose cell is in `moves` last, keeping their order, and returns where they start.
    pub fn divide(&mut self, order: &mut [u32], leaf: Range<usize>, column: usize, moves: BinSet) -> usize {
        let (rows, width) = (&mut order[leaf.clone()], self.columns.len());
        if self.moved.len() < rows.len() {
            self.moved.resize(rows.len(), 0);
        }
        let (cells, moved) = (self.cells.get(column..).unwrap_or_default(), &mut self.moved[..rows.len()]);
        let mut stayed = 0;
        for index in 0..rows.len() {
            let row = rows[index];
            // Writing to both sides spares a branch that no processor could predict.
            rows[stayed] = row;
            moved[index - stayed] = row;
            stayed += usize::from(!moves.contains(cells[row as usize * width]));
        }
        rows[stayed..].copy_from_slice(&moved[..leaf.len() - stayed]);
        leaf.start + stayed
    }
}

#[inline(always)]
fn gather_columns<const N: usize>(
    columns: &[(usize, [u8; 256]); N],
    lanes: &[Lane],
    rows: &[u8],
    out: &mut [u8],
    width: usize,
    first: usize,
) {
    let lanes: [&Lane; N] = std::array::from_fn(|column| &lanes[columns[column].0]);
    for (cells, &row) in out.chunks_exact_mut(width).zip(rows) {
        let cell = |column: usize| columns[column].1[usize::from(lanes[column][usize::from(row)])];
        cells[first..first + N].copy_from_slice(&std::array::from_fn::<_, N, _>(cell));
    }
}

#[inline(never)]
fn add_rows<const N: usize>(cells: &[u8], width: usize, rows: &[u32], words: &[i64], counters: &mut [Counters; GROUP]) {
    for &row in rows {
        let (cells, word) = (&cells[row as usize * width..][..N], words[row as usize]);
        for column in 0..N {
            let counter = &mut counters[column][usize::from(cells[column])];
            *counter = counter.wrapping_add(word);
        }
    }
}
