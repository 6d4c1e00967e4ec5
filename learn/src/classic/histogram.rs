//! Counts some rows by bin and class: the inner loop of every classic learner.

use jam_model::BinSet;
use jam_table::bins::MISSING_BIN;

use crate::Examples;

/// A row's weight in fixed point above a count of 1, so that one exact addition tallies both.
type Mark = u64;
const COUNT_BITS: u32 = 24;
const WEIGHT_UNIT: f32 = 65_536.0;

/// One feature's bins for every row.
pub(super) struct Column {
    pub feature: u32,
    pub is_ordered: bool,
    pub has_empty_cells: bool,
    pub bin_count: usize,
    pub bins: Vec<u8>,
}

impl Column {
    /// The features that differ between some of the rows.
    pub fn all(examples: &Examples<'_>) -> Vec<Self> {
        let column = |(index, feature): (usize, &jam_table::bins::Feature)| {
            let mut bins = Vec::with_capacity(examples.bins.rows());
            for block in (0..examples.bins.block_count()).map(|block| examples.bins.block(block)) {
                bins.extend_from_slice(&block.lanes[index][..block.rows]);
            }
            let (is_ordered, has_empty_cells) = (feature.is_ordered(), bins.contains(&MISSING_BIN));
            Self { feature: index as u32, is_ordered, has_empty_cells, bin_count: feature.bin_count(), bins }
        };
        let columns = examples.shape.features.iter().enumerate().map(column);
        columns.filter(|column| column.bins.iter().any(|&bin| bin != column.bins[0])).collect()
    }
}

/// A training row, with its class as the learner numbers them at the moment.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub index: u32,
    pub class: u8,
    mark: Mark,
}

impl Row {
    pub fn all(examples: &Examples<'_>) -> Vec<Self> {
        let row = |((&class, weight), index): ((&u8, &f32), u32)| Self { index, class, mark: mark_of(*weight) };
        examples.labels.iter().zip(&examples.weights).zip(0..).map(row).collect()
    }

    /// The same row with its weight multiplied by `factor`.
    pub fn scaled(self, factor: f32) -> Self {
        Self { mark: mark_of(self.weight() * factor), ..self }
    }

    pub fn weight(self) -> f32 {
        weight_of(self.mark)
    }

    #[inline]
    pub fn bin(self, column: &Column) -> u8 {
        column.bins[self.index as usize]
    }

    /// The weight of each class among `rows`.
    pub fn class_weights<'a>(rows: impl IntoIterator<Item = &'a Self>, classes: usize) -> Vec<f32> {
        let mut marks = vec![0; classes];
        rows.into_iter().for_each(|row| marks[usize::from(row.class)] += row.mark);
        marks.into_iter().map(weight_of).collect()
    }
}

fn mark_of(weight: f32) -> Mark {
    ((weight * WEIGHT_UNIT).round() as u64).max(1) << COUNT_BITS | 1
}

fn weight_of(mark: Mark) -> f32 {
    (mark >> COUNT_BITS) as i64 as f32 / WEIGHT_UNIT
}

fn count_of(mark: Mark) -> u32 {
    (mark & ((1 << COUNT_BITS) - 1)) as u32
}

/// One column's rows by class and bin. It is reused from column to column.
pub(super) struct Histogram {
    cells: Vec<[Mark; 256]>,
    classes: usize,
    /// The bins that hold rows, in ascending order.
    held: Vec<u8>,
    /// The rows in each held bin.
    rows: [u32; 256],
}

impl Histogram {
    pub fn new(most_classes: usize) -> Self {
        Self { cells: vec![[0; 256]; most_classes], classes: 0, held: Vec::with_capacity(256), rows: [0; 256] }
    }

    /// Counts `rows`, whose classes are all below `classes`.
    pub fn fill(&mut self, column: &Column, rows: &[Row], classes: usize) {
        for cells in &mut self.cells[..self.classes] {
            match self.held.last() {
                Some(&last) if self.held.len() > 24 => cells[..=last.into()].fill(0),
                _ => self.held.iter().for_each(|&bin| cells[usize::from(bin)] = 0),
            }
        }
        self.classes = classes;
        let cells = &mut self.cells[..classes];
        for row in rows {
            cells[usize::from(row.class)][usize::from(row.bin(column))] += row.mark;
        }
        self.held.clear();
        if 4 * rows.len() < column.bin_count {
            self.held.extend(rows.iter().map(|row| row.bin(column)).collect::<BinSet>().iter());
            for bin in self.held.iter().map(|&bin| usize::from(bin)) {
                self.rows[bin] = cells.iter().map(|cells| count_of(cells[bin])).sum();
            }
            return;
        }
        let rows = &mut self.rows[..column.bin_count];
        rows.fill(0);
        for cells in cells {
            rows.iter_mut().zip(cells).for_each(|(rows, mark)| *rows += count_of(*mark));
        }
        // Without a branch, since which bins are empty is as good as random.
        let (mut held, mut count) = ([0; 256], 0);
        for (bin, &rows) in rows.iter().enumerate() {
            held[count % 256] = bin as u8;
            count += usize::from(rows > 0);
        }
        self.held.extend_from_slice(&held[..count]);
    }

    pub fn held(&self) -> &[u8] {
        &self.held
    }

    /// The held bins but the missing one.
    pub fn known(&self) -> &[u8] {
        self.held.strip_prefix(&[MISSING_BIN]).unwrap_or(&self.held)
    }

    /// The rows in a held bin.
    pub fn rows(&self, bin: u8) -> u32 {
        self.rows[usize::from(bin)]
    }

    pub fn class_rows(&self, class: usize, bin: u8) -> u32 {
        count_of(self.cells[class][usize::from(bin)])
    }

    pub fn class_weight(&self, class: usize, bin: u8) -> f32 {
        weight_of(self.cells[class][usize::from(bin)])
    }

    pub fn weight(&self, bin: u8) -> f32 {
        weight_of(self.cells[..self.classes].iter().map(|cells| cells[usize::from(bin)]).sum())
    }

    /// Counts all the bins of under `least` rows as the lowest of them, and returns that one.
    pub fn pool_bins_under(&mut self, least: u32) -> Option<u8> {
        let pool = *self.held.iter().find(|&&bin| self.rows(bin) < least)?;
        self.pool_into(pool, |_, rows| rows < least);
        Some(pool)
    }

    /// Counts as `pool` the other bins that `joins` picks, given each with its rows.
    pub fn pool_into(&mut self, pool: u8, joins: impl Fn(u8, u32) -> bool) {
        self.held.retain(|&bin| {
            let stays = bin == pool || !joins(bin, self.rows[usize::from(bin)]);
            let (bin, pool) = (usize::from(bin), usize::from(pool));
            if !stays {
                self.rows[pool] += self.rows[bin];
                self.cells[..self.classes].iter_mut().for_each(|cells| cells[pool] += std::mem::take(&mut cells[bin]));
            }
            stays
        });
    }

    /// Forgets the rows whose cell is empty. If there were any, returns the weight of each class among the rest.
    pub fn drop_empty_cells(&mut self) -> Option<Vec<f32>> {
        self.held.first().filter(|&&bin| bin == MISSING_BIN)?;
        self.held.remove(0);
        let known = |cells: &mut [Mark; 256]| {
            cells[usize::from(MISSING_BIN)] = 0;
            weight_of(self.held.iter().map(|&bin| cells[usize::from(bin)]).sum())
        };
        Some(self.cells[..self.classes].iter_mut().map(known).collect())
    }

    /// Totals over the first one, two, three and so on of the held bins in `order`.
    pub fn accumulate(&self, order: &[u8], totals: &mut RunningTotals) {
        let mut rows = 0;
        for (total, &bin) in totals.rows.iter_mut().zip(order) {
            rows += self.rows(bin);
            *total = rows;
        }
        totals.weights.resize(self.classes, [0.0; 256]);
        for (totals, cells) in totals.weights.iter_mut().zip(&self.cells) {
            let mut mark = 0;
            for (total, &bin) in totals.iter_mut().zip(order) {
                mark += cells[usize::from(bin)];
                *total = weight_of(mark);
            }
        }
        totals.len = order.len();
    }
}

/// What lies up to and including each place in an order of bins. Places from `len` on hold leftovers.
pub(super) struct RunningTotals {
    pub len: usize,
    pub rows: [u32; 256],
    /// Class by class.
    pub weights: Vec<[f32; 256]>,
}

impl RunningTotals {
    /// Places are scored this many at a time.
    pub const STRIDE: usize = 16;

    pub fn new() -> Self {
        Self { len: 0, rows: [0; 256], weights: Vec::new() }
    }
}

/// The place and value of the first highest of `scores`, if it is positive.
pub(super) fn first_highest(scores: &[f32]) -> Option<(usize, f32)> {
    // Positive floats order as their bits do, and integers vectorise.
    let highest = scores.iter().map(|score| score.to_bits() as i32).max().filter(|&bits| bits > 0)?;
    scores.iter().position(|score| score.to_bits() as i32 == highest).map(|place| (place, scores[place]))
}

/// The bins above a threshold midway between two held bins.
pub(super) fn bins_above(lower: u8, upper: u8) -> BinSet {
    BinSet::starting_at(lower.midpoint(upper) + 1)
}
