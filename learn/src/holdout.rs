//! Which rows are held out from which fit.

use serde::{Deserialize, Serialize};

use crate::hash::unit;

/// One of the versions in which every member is fitted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fit {
    /// On all rows, for the final model.
    All,
    /// On the rows outside this fold, to score the rows inside it.
    Without(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holdout {
    pub folds: u8,
    /// The share of rows in each fold.
    pub share: f32,
}

impl Holdout {
    pub const NONE: Self = Self { folds: 0, share: 0.0 };
    pub const MOST_FOLDS: u8 = 5;

    /// Five folds while rows or the rarest class are few, and otherwise one slice with enough of that class.
    pub fn choose(class_rows: &[u64]) -> Self {
        let rows = class_rows.iter().sum::<u64>() as f32;
        let rarest = class_rows.iter().copied().min().unwrap_or(0) as f32;
        let scores = rows * (class_rows.len() - 1) as f32;
        if rows < 2_000.0 || (rows < 20_000.0 || rarest < 2_500.0) && scores < 400_000.0 {
            return Self { folds: Self::MOST_FOLDS, share: 0.2 };
        }
        Self { folds: 1, share: (3_000.0 / rarest).min(500_000.0 / rows).max(40_000.0 / rows).min(0.2) }
    }

    /// Whether a fit on all rows would be noticeably better than the fold's.
    pub fn is_worth_refitting(self) -> bool {
        self.folds == 0 || self.share > 0.07
    }

    pub fn fold_fits(self) -> impl Iterator<Item = Fit> {
        (0..self.folds).map(Fit::Without)
    }

    /// Each fold has two halves, and the rows that are never held out come last.
    pub fn part_count(self) -> usize {
        2 * usize::from(self.folds) + 1
    }

    pub fn part_of(self, key: u32) -> usize {
        ((2.0 * unit(key) / self.share) as usize).min(self.part_count() - 1)
    }
}
