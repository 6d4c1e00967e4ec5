//! A public grid over all `f32`, on which sites count their numbers.
//!
//! The first level has a cell for each value of the leading 12 bits. Each later level splits only the crowded cells,
//! 16 ways, so a rare value is never placed more exactly than its crowded neighbours allow.

use crate::fixed::to_count;

const ROOT_BITS: u32 = 12;
pub const ROOT_CELLS: usize = 1 << ROOT_BITS;
const CHILDREN: usize = 16;
const DEEPEST: usize = 5;

/// Orders as the numbers do, with both zeros as one.
#[inline(always)]
pub fn key_of(number: f32) -> u32 {
    let bits = (number + 0.0).to_bits();
    bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)
}

fn number_of(key: u32) -> f32 {
    f32::from_bits(if key >> 31 == 1 { key ^ 1 << 31 } else { !key })
}

fn shift_at(level: usize) -> u32 {
    32 - ROOT_BITS - 4 * level as u32
}

/// A column that need not be in memory all at once.
pub trait Numbers {
    fn for_each_run(self, visit: impl FnMut(&[f32]));
}

impl<T: AsRef<[f32]> + ?Sized> Numbers for &T {
    fn for_each_run(self, mut visit: impl FnMut(&[f32])) {
        visit(self.as_ref());
    }
}

/// A site's view of one column's grid.
#[derive(Default)]
pub struct Counter {
    /// For each level that has been split, where each cell's children start in the next. The first 16 cells of a
    /// level after the root are a sink for the numbers whose cell was not split.
    children: Vec<Vec<u32>>,
    /// Of the deepest level, without its sink.
    cells: usize,
}

impl Counter {
    /// The counts of the first level.
    pub fn count_root(&mut self, numbers: impl Numbers) -> Vec<i64> {
        *self = Self { children: Vec::new(), cells: ROOT_CELLS };
        let mut counts = [0u32; ROOT_CELLS];
        numbers.for_each_run(|numbers| {
            numbers.iter().for_each(|&number| counts[(key_of(number) >> shift_at(0)) as usize] += 1)
        });
        let is_finite = |cell: u32| number_of(cell << shift_at(0)).is_finite();
        counts.into_iter().zip(0..).map(|(count, cell)| if is_finite(cell) { count.into() } else { 0 }).collect()
    }

    /// The counts of the children of some cells of the deepest level, or `None` if there are no such cells.
    pub fn count_children(&mut self, crowded: &[u32], numbers: impl Numbers) -> Option<Vec<i64>> {
        if crowded.is_empty() {
            return Some(Vec::new());
        }
        let sink = if self.children.is_empty() { 0 } else { CHILDREN };
        let mut starts = vec![0; sink + self.cells];
        for (&cell, group) in crowded.iter().zip(1..) {
            *starts.get_mut(sink + cell as usize).filter(|_| self.children.len() < DEEPEST)? = group * CHILDREN as u32;
        }
        self.children.push(starts);
        self.cells = crowded.len() * CHILDREN;
        let mut counts = vec![0u32; CHILDREN + self.cells];
        numbers.for_each_run(|numbers| self.count_deepest(numbers, &mut counts));
        Some(counts[CHILDREN..].iter().map(|&count| count.into()).collect())
    }

    fn count_deepest(&self, numbers: &[f32], counts: &mut [u32]) {
        for numbers in numbers.chunks(256) {
            let mut cells = [0; 256];
            let mut keys = [0; 256];
            for ((key, cell), &number) in keys.iter_mut().zip(&mut cells).zip(numbers) {
                *key = key_of(number);
                *cell = *key >> shift_at(0);
            }
            for (starts, level) in self.children.iter().zip(1..) {
                for (cell, key) in cells[..numbers.len()].iter_mut().zip(&keys) {
                    *cell = starts[*cell as usize] + (key >> shift_at(level) & 15);
                }
            }
            cells[..numbers.len()].iter().for_each(|&cell| counts[cell as usize] += 1);
        }
    }
}

/// An occupied cell that was not split.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    pub lowest: f32,
    pub highest: f32,
    pub rows: u64,
}

/// The coordinator's view of one column's grid.
pub struct Survey {
    level: usize,
    /// The first key of each cell whose children are being counted.
    parents: Vec<u32>,
    crowd: u64,
    cells: Vec<Cell>,
}

impl Survey {
    /// Cells with more than `crowd` rows will be split.
    pub fn new(crowd: u64) -> Self {
        Self { level: 0, parents: vec![0], crowd, cells: Vec::new() }
    }

    /// How many counts [`Survey::absorb`] expects.
    pub fn pending(&self) -> usize {
        if self.level == 0 { ROOT_CELLS } else { self.parents.len() * CHILDREN }
    }

    /// Takes one level's total counts, and returns the cells to split.
    pub fn absorb(&mut self, counts: &[i64]) -> Vec<u32> {
        let parents = std::mem::take(&mut self.parents);
        let mut crowded = Vec::new();
        for (cell, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            let (fan, shift) = (counts.len() / parents.len(), shift_at(self.level));
            let first = parents[cell / fan] + ((cell % fan) << shift) as u32;
            let (lowest, highest) = (number_of(first), number_of(first + ((1 << shift) - 1)));
            // True counts have at most 255 crowded cells; the limit only holds a broken site in check.
            if to_count(count) > self.crowd && self.level < DEEPEST && crowded.len() < 1024 {
                crowded.push(cell as u32);
                self.parents.push(first);
            } else if lowest.is_finite() && highest.is_finite() {
                self.cells.push(Cell { lowest, highest, rows: to_count(count) });
            }
        }
        self.level += 1;
        crowded
    }

    /// In ascending order.
    pub fn into_cells(mut self) -> Vec<Cell> {
        self.cells.sort_by(|a, b| a.lowest.total_cmp(&b.lowest));
        self.cells
    }
}

#[cfg(test)]
pub fn survey_alone(numbers: &[f32], crowd: u64) -> Vec<Cell> {
    let (mut counter, mut survey) = (Counter::default(), Survey::new(crowd));
    let mut crowded = survey.absorb(&counter.count_root(numbers));
    while !crowded.is_empty() {
        crowded = survey.absorb(&counter.count_children(&crowded, numbers).unwrap());
    }
    survey.into_cells()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_value_is_found_exactly_and_a_rare_one_is_not() {
        let mut numbers = vec![-0.0, 0.0, 0.0, 0.0, f32::NAN, f32::INFINITY, -f32::NAN, 12_345.678, f32::MAX, f32::MIN];
        numbers.extend([-2.7; 9]);
        let cells = survey_alone(&numbers, 3);
        assert_eq!(cells.iter().map(|cell| cell.rows).collect::<Vec<_>>(), [1, 9, 4, 1, 1]);
        assert_eq!((cells[1].lowest, cells[1].highest, cells[2].lowest, cells[2].highest), (-2.7, -2.7, 0.0, 0.0));
        assert!(cells[3].lowest == 12_288.0 && cells[3].highest > 13_311.0);
    }
}
