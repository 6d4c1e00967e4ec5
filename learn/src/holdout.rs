//! Which rows are held out from which fit.

use jam_table::bins::Feature;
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
    /// Whether the columns have so few values that different records are often equal by chance.
    pub rows_recur: bool,
}

impl Holdout {
    pub const NONE: Self = Self { folds: 0, share: 0.0, rows_recur: false };
    pub const MOST_FOLDS: u8 = 5;

    /// Five folds while rows or the rarest class are few, and otherwise one slice with enough of that class.
    pub fn choose(class_rows: &[u64], features: &[Feature]) -> Self {
        let rows = class_rows.iter().sum::<u64>() as f32;
        let rarest = class_rows.iter().copied().min().unwrap_or(0) as f32;
        let chance_of_a_match = |feature: &Feature| feature.shares.iter().map(|share| share * share).sum::<f32>();
        let rows_recur = rows * features.iter().map(chance_of_a_match).product::<f32>() > 0.3;
        // Boosters grow a tree for each fold and class, however few the rows.
        let is_affordable = match class_rows.len() {
            0..=4 => rows * (class_rows.len() - 1) as f32 * features.len().max(25) as f32 <= 1e7,
            classes => rows * classes as f32 <= 20_000.0,
        };
        if (rows < 20_000.0 || rarest < 2_500.0) && is_affordable {
            return Self { folds: Self::MOST_FOLDS, share: 0.2, rows_recur };
        }
        Self { folds: 1, share: (3_000.0 / rarest).min(500_000.0 / rows).max(40_000.0 / rows).min(0.2), rows_recur }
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
