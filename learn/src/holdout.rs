//! Which rows are held out from which fit.

use jam_table::bins::Feature;
use serde::{Deserialize, Serialize};

use crate::hash::unit;

const LARGEST_SLICE: f32 = 0.2;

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
    /// If set, the one fold is the latest rows.
    pub latest: Option<TimeCut>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimeCut {
    /// Members learn from the rows before this, whose labels would have been known by the cut-off.
    pub gap_from: f64,
    /// They are judged on the rows from this on.
    pub cut_off: f64,
    /// If set, a group is not judged on once one of its rows is known to have this class, as a caught card is blocked.
    pub caught_class: Option<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slice {
    HeldOut,
    Gap,
    Fitting,
}

impl TimeCut {
    /// A row without a time may be of any age, so it is in the gap.
    pub fn slice_of(self, time: f64) -> Slice {
        if time >= self.cut_off {
            Slice::HeldOut
        } else if time < self.gap_from {
            Slice::Fitting
        } else {
            Slice::Gap
        }
    }
}

impl Holdout {
    pub const NONE: Self = Self { folds: 0, share: 0.0, rows_recur: false, latest: None };
    pub const MOST_FOLDS: u8 = 5;

    /// Folds while rows or the rarest class are few, and otherwise one slice with enough of that class.
    pub fn choose(class_rows: &[u64], features: &[Feature]) -> Self {
        let (rows, rarest) = rows_and_rarest(class_rows);
        let chance_of_a_match = |feature: &Feature| feature.shares.iter().map(|share| share * share).sum::<f32>();
        let rows_recur = rows * features.iter().map(chance_of_a_match).product::<f32>() > 0.3;
        // Boosters grow a tree for each fold and class, however few the rows.
        let is_affordable = match class_rows.len() {
            0..=4 => rows * (class_rows.len() - 1) as f32 * features.len().max(25) as f32 <= 1e7,
            classes => rows * classes as f32 <= 20_000.0,
        };
        if (rows < 20_000.0 || rarest < 2_500.0) && is_affordable {
            // With this many rows, three folds give as good a model as five for about two thirds of the work.
            let folds = if rows >= 5_000.0 && rarest >= 250.0 { 3 } else { Self::MOST_FOLDS };
            return Self { folds, share: 1.0 / f32::from(folds), rows_recur, latest: None };
        }
        Self { folds: 1, share: slice_share(rows, rarest), rows_recur, latest: None }
    }

    pub fn as_one_slice(self) -> Self {
        Self { folds: self.folds.min(1), share: self.share.min(LARGEST_SLICE), ..self }
    }

    /// The share to hold out by time. There are no further folds to make up for a rare class, so it may be larger.
    pub fn latest_share(class_rows: &[u64]) -> f32 {
        let (rows, rarest) = rows_and_rarest(class_rows);
        let uncommon = rows - class_rows.iter().copied().max().unwrap_or(0) as f32;
        slice_share(rows, rarest).max((150.0 / uncommon).min(0.3))
    }

    /// Whether a fit on all rows would be noticeably better than the fold's.
    pub fn is_worth_refitting(self) -> bool {
        self.folds == 0 || self.share > 0.07 || self.latest.is_some()
    }

    pub fn fold_fits(self) -> impl Iterator<Item = Fit> {
        (0..self.folds).map(Fit::Without)
    }

    /// Each fold has two halves. Then come the gap, and the rows that are never held out.
    pub fn part_count(self) -> usize {
        2 * usize::from(self.folds) + 2
    }

    /// Rows with one `key` share a part, unless they are in different slices of a cut in time.
    pub fn part_of(self, key: u32, slice: Option<Slice>) -> usize {
        let (gap, rest) = (self.part_count() - 2, self.part_count() - 1);
        let half = match slice {
            None => (2.0 * unit(key) / self.share) as usize,
            Some(Slice::HeldOut) => (2.0 * unit(key)) as usize,
            Some(Slice::Gap) => return gap,
            Some(Slice::Fitting) => rest,
        };
        if half < gap { half } else { rest }
    }
}

fn rows_and_rarest(class_rows: &[u64]) -> (f32, f32) {
    (class_rows.iter().sum::<u64>() as f32, class_rows.iter().copied().min().unwrap_or(0) as f32)
}

fn slice_share(rows: f32, rarest: f32) -> f32 {
    (3_000.0 / rarest).min(500_000.0 / rows).max(40_000.0 / rows).min(LARGEST_SLICE)
}
