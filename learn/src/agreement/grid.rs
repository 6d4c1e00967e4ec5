//! A public grid over all `f32`, on which sites count their numbers.
//!
//! The first level has a cell for each value of the leading bits. Each later level splits only the crowded cells,
//! 16 ways, so a rare value is never placed more exactly than its crowded neighbours allow.

use jam_table::Values;
use jam_table::bins::TimePart;

use super::noisy::Noise;

const CHILDREN: usize = 16;

/// How fine the first level is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grid {
    /// Eight cells for each doubling.
    #[default]
    Fine,
    /// One for two doublings, so that few cells hold so few rows that noise would hide them.
    Coarse,
}

impl Grid {
    fn root_bits(self) -> u32 {
        if self == Self::Fine { 12 } else { 8 }
    }

    pub fn root_cells(self) -> usize {
        1 << self.root_bits()
    }

    pub fn children_of(cells: &[u32]) -> usize {
        cells.len() * CHILDREN
    }

    fn deepest(self) -> usize {
        (32 - self.root_bits() as usize) / 4
    }

    fn shift_at(self, level: usize) -> u32 {
        32 - self.root_bits() - 4 * level as u32
    }
}

/// Orders as the numbers do, with both zeros as one.
#[inline(always)]
pub fn key_of(number: f32) -> u32 {
    let bits = (number + 0.0).to_bits();
    bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)
}

fn number_of(key: u32) -> f32 {
    f32::from_bits(if key >> 31 == 1 { key ^ 1 << 31 } else { !key })
}

/// A column that need not be in memory all at once.
pub trait Numbers {
    fn for_each_run(self, visit: impl FnMut(&[f32]));
}

/// A column of numbers, or one part of a column of times.
impl Numbers for (&Values, Option<TimePart>) {
    fn for_each_run(self, mut visit: impl FnMut(&[f32])) {
        self.0.for_each_run(|_, run| match (run, self.1) {
            (Values::Numbers(numbers), None) => visit(numbers),
            (Values::Times(times), Some(part)) => times.chunks(1 << 16).for_each(|times| visit(&part.of_all(times))),
            _ => {}
        });
    }
}

impl<T: AsRef<[f32]> + ?Sized> Numbers for &T {
    fn for_each_run(self, mut visit: impl FnMut(&[f32])) {
        visit(self.as_ref());
    }
}

/// A site's view of one column's grid.
#[derive(Default)]
pub struct Counter {
    grid: Grid,
    /// For each level that has been split, where each cell's children start in the next. The first 16 cells of a
    /// level after the root are a sink for the numbers whose cell was not split.
    children: Vec<Vec<u32>>,
    /// Of the deepest level, without its sink.
    cells: usize,
}

impl Counter {
    /// The counts of the first level.
    pub fn count_root(&mut self, grid: Grid, numbers: impl Numbers) -> Vec<i64> {
        *self = Self { grid, children: Vec::new(), cells: grid.root_cells() };
        // Only the fine grid keeps the finite numbers apart from the others.
        let (mut counts, shift) = ([0u32; 1 << 12], Grid::Fine.shift_at(0));
        numbers
            .for_each_run(|numbers| numbers.iter().for_each(|&number| counts[(key_of(number) >> shift) as usize] += 1));
        let mut roots = vec![0; self.cells];
        for (count, cell) in counts.into_iter().zip(0..).filter(|(_, cell)| number_of(cell << shift).is_finite()) {
            roots[(cell << shift >> grid.shift_at(0)) as usize] += i64::from(count);
        }
        roots
    }

    /// The counts of the children of some cells of the deepest level, or `None` if there are no such cells.
    pub fn count_children(&mut self, crowded: &[u32], numbers: impl Numbers) -> Option<Vec<i64>> {
        if crowded.is_empty() {
            return Some(Vec::new());
        }
        let sink = if self.children.is_empty() { 0 } else { CHILDREN };
        let (mut starts, may_split) = (vec![0; sink + self.cells], self.children.len() < self.grid.deepest());
        for (&cell, group) in crowded.iter().zip(1..) {
            *starts.get_mut(sink + cell as usize).filter(|_| may_split)? = group * CHILDREN as u32;
        }
        self.children.push(starts);
        self.cells = crowded.len() * CHILDREN;
        let mut counts = vec![0u32; CHILDREN + self.cells];
        numbers.for_each_run(|numbers| self.for_each_deepest(numbers, |cell| counts[cell] += 1));
        Some(counts[CHILDREN..].iter().map(|&count| count.into()).collect())
    }

    /// Visits each row, with the position of its cell among the latest [children](Counter::count_children) if it is in one.
    pub fn for_each_row(&self, numbers: impl Numbers, mut visit: impl FnMut(usize, usize)) {
        let mut row = 0;
        numbers.for_each_run(|numbers| {
            self.for_each_deepest(numbers, |cell| {
                cell.checked_sub(CHILDREN).into_iter().for_each(|child| visit(row, child));
                row += 1;
            });
        });
    }

    #[inline(always)]
    fn for_each_deepest(&self, numbers: &[f32], mut visit: impl FnMut(usize)) {
        for numbers in numbers.chunks(256) {
            let mut cells = [0; 256];
            let mut keys = [0; 256];
            for ((key, cell), &number) in keys.iter_mut().zip(&mut cells).zip(numbers) {
                *key = key_of(number);
                *cell = *key >> self.grid.shift_at(0);
            }
            for (starts, level) in self.children.iter().zip(1..) {
                let shift = self.grid.shift_at(level);
                for (cell, key) in cells[..numbers.len()].iter_mut().zip(&keys) {
                    *cell = starts[*cell as usize] + (key >> shift & 15);
                }
            }
            cells[..numbers.len()].iter().for_each(|&cell| visit(cell as usize));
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
    grid: Grid,
    noise: Noise,
    level: usize,
    /// The first key and the rows of each cell whose children are being counted.
    parents: Vec<(u32, u64)>,
    crowd: u64,
    cells: Vec<Cell>,
}

impl Survey {
    /// Cells with more than `crowd` rows will be split, if their children can show through the noise.
    pub fn new(grid: Grid, crowd: u64, noise: Noise) -> Self {
        Self { grid, noise, level: 0, parents: vec![(0, 0)], crowd, cells: Vec::new() }
    }

    /// How many counts [`Survey::absorb`] expects.
    pub fn pending(&self) -> usize {
        if self.level == 0 { self.grid.root_cells() } else { self.parents.len() * CHILDREN }
    }

    /// Takes one level's total counts, and returns the cells to split.
    pub fn absorb(&mut self, counts: &[i64]) -> Vec<u32> {
        let (parents, noise) = (std::mem::take(&mut self.parents), self.noise);
        let counts: Vec<u64> = match self.level {
            0 => counts.iter().map(|&count| noise.read_warily(count)).collect(),
            _ => (counts.chunks(CHILDREN).zip(&parents))
                .flat_map(|(counts, &(_, rows))| noise.read_parts(counts, rows))
                .collect(),
        };
        // A coarse cell would lump a tail together, however few rows that has.
        let is_coarse = self.grid == Grid::Coarse && self.level == 0;
        let (crowd, mut crowded) = ((4 * noise.floor()).max(if is_coarse { 0 } else { self.crowd }), Vec::new());
        for (cell, &rows) in counts.iter().enumerate().filter(|(_, rows)| **rows > 0) {
            let (fan, shift) = (counts.len() / parents.len(), self.grid.shift_at(self.level));
            let first = parents[cell / fan].0 + ((cell % fan) << shift) as u32;
            let (lowest, highest) = (number_of(first), number_of(first + ((1 << shift) - 1)));
            // True counts have at most 255 crowded cells; the limit only holds a broken site in check.
            if rows > crowd && self.level < self.grid.deepest() && crowded.len() < 1024 {
                crowded.push(cell as u32);
                self.parents.push((first, rows));
            } else if lowest.is_finite() && highest.is_finite() {
                self.cells.push(Cell { lowest, highest, rows });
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
    let (mut counter, mut survey) = (Counter::default(), Survey::new(Grid::Fine, crowd, Noise(0.0)));
    let mut crowded = survey.absorb(&counter.count_root(Grid::Fine, numbers));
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
