//! Isolation trees, after Liu, Ting and Zhou (2008).

use serde::{Deserialize, Serialize};

use crate::points::{Groups, LANES, leaves};
use crate::{Unsound, math, require, require_finite};

/// A row scores 2^(−its mean path length / `usual_length`).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forest {
    pub trees: Vec<IsolationTree>,
    pub usual_length: f32,
}

/// Every path is padded to the same depth, so that rows descend side by side without a branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IsolationTree {
    /// Level by level, a dimension and the cut above which a row goes right.
    pub splits: Vec<(u32, f32)>,
    /// The path length at each leaf.
    pub lengths: Vec<f32>,
}

impl Forest {
    pub(super) fn scores(&self, rows: &Groups) -> Vec<f32> {
        /// So many groups go through a tree before the next, so that both stay in the cache.
        const GROUPS: usize = 8;
        let mut totals = vec![[0.0; LANES]; rows.iter().len()];
        for (totals, groups) in totals.chunks_mut(GROUPS).zip(rows.lanes.chunks(GROUPS * rows.width)) {
            for IsolationTree { splits, lengths } in &self.trees {
                for (totals, group) in totals.iter_mut().zip(groups.chunks_exact(rows.width)) {
                    totals.iter_mut().zip(leaves(splits, group)).for_each(|(total, leaf)| *total += lengths[leaf]);
                }
            }
        }
        let factor = -std::f32::consts::LN_2 / (self.trees.len() as f32 * self.usual_length);
        totals.as_flattened()[..rows.rows].iter().map(|total| math::exp(total * factor)).collect()
    }

    pub(super) fn check(&self, width: usize) -> Result<(), Unsound> {
        require(!self.trees.is_empty() && self.usual_length.is_normal(), "an isolation forest is empty")?;
        self.trees.iter().try_for_each(|IsolationTree { splits, lengths }| {
            let is_whole = lengths.len().is_power_of_two() && splits.len() + 1 == lengths.len();
            let fits = splits.iter().all(|&(dimension, _)| (dimension as usize) < width);
            require(is_whole && fits, "an isolation tree is unsound")?;
            require_finite(lengths.iter().chain(splits.iter().map(|(_, cut)| cut)))
        })
    }
}
