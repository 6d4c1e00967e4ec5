//! The folds with which a learner judges itself, inside its own training rows.

use std::ops::Range;

/// Each class is dealt round in turn, so every fold has its share of it.
pub(crate) struct Folds {
    of_rows: Vec<u8>,
    count: u8,
}

impl Folds {
    pub fn new(labels: &[u8]) -> Self {
        Self::counting(5, labels)
    }

    pub fn counting(count: u8, labels: &[u8]) -> Self {
        let mut next: [u8; 256] = std::array::from_fn(|class| class as u8 % count);
        let deal = |&label: &u8| {
            let next = &mut next[usize::from(label)];
            *next = if *next + 1 == count { 0 } else { *next + 1 };
            *next
        };
        Self { of_rows: labels.iter().map(deal).collect(), count }
    }

    pub fn holds(&self, fold: u8, row: u32) -> bool {
        self.of_rows[row as usize] == fold
    }

    /// The rows in a fold, and the rest.
    pub fn divide(&self, fold: u8) -> (Vec<u32>, Vec<u32>) {
        (0..self.of_rows.len() as u32).partition(|&row| self.holds(fold, row))
    }

    /// The first folds that together hold about `rows` rows, or all of them.
    pub fn enough_for(&self, rows: usize) -> Range<u8> {
        0..(rows * usize::from(self.count)).div_ceil(self.of_rows.len()).min(self.count.into()) as u8
    }
}
