//! Isolation trees, after Liu, Ting and Zhou (2008).

use serde::{Deserialize, Serialize};

use crate::points::{LANES, Lanes};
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
    pub(super) fn scores(&self, group: &[Lanes]) -> Lanes {
        let mut totals = [0.0; LANES];
        for IsolationTree { splits, lengths } in &self.trees {
            let mut nodes = [0; LANES];
            for _ in 0..lengths.len().trailing_zeros() {
                for (lane, node) in nodes.iter_mut().enumerate() {
                    let (dimension, cut) = splits[*node];
                    *node = 2 * *node + 1 + usize::from(group[dimension as usize][lane] > cut);
                }
            }
            totals.iter_mut().zip(nodes).for_each(|(total, node)| *total += lengths[node - splits.len()]);
        }
        let factor = -std::f32::consts::LN_2 / (self.trees.len() as f32 * self.usual_length);
        totals.map(|total| math::exp(total * factor))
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
