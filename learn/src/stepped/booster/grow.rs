//! Grows one tree from summed histograms, a wave of the best leaves at a time.

use jam_model::forms::{Split, Tree};

use super::Division;
use super::layout::Layout;
use super::packed::{Scale, count, gradient, hessian};
use super::params::Params;
use super::split::{Candidate, Rules, best_split, sum};
use crate::hash::mix;

/// The largest step of a leaf, before the rate. A leaf of a few frauds would otherwise leap.
pub const LARGEST_STEP: f32 = 2.0;
const CATEGORY_L2: f32 = 10.0;
const LEAST_CATEGORY_ROWS: i32 = 30;

struct Leaf {
    /// The packed sum of its rows.
    total: i64,
    depth: u32,
    /// Kept only while the leaf may yet be split.
    histogram: Vec<i64>,
    best: Option<Candidate>,
}

pub struct Grower {
    params: Params,
    rules: Rules,
    scale: Scale,
    salt: u32,
    leaves: Vec<Leaf>,
    splits: Vec<Split>,
    waves: u32,
    /// Each split's column and gain.
    gains: Vec<(usize, f32)>,
    /// For each histogram that has been asked for: the counted child, its sibling, and their parent's histogram.
    awaited: Vec<(usize, usize, Vec<i64>)>,
}

impl Grower {
    pub fn new(params: Params, scale: Scale, layout: &Layout, root: &[i64], salt: u32) -> Self {
        let rules = Rules {
            l2: params.l2 * scale.units,
            category_l2: CATEGORY_L2 * scale.units,
            least_rows: params.least_rows,
            least_category_rows: LEAST_CATEGORY_ROWS.max(params.least_rows),
            random_thresholds: params.random_thresholds,
        };
        let leaves =
            vec![Leaf { total: sum(&root[layout.cells[0].clone()]), depth: 0, histogram: Vec::new(), best: None }];
        let mut grower = Self {
            params,
            rules,
            scale,
            salt,
            leaves,
            splits: Vec::new(),
            waves: 0,
            gains: Vec::new(),
            awaited: Vec::new(),
        };
        grower.consider(0, root.to_vec(), layout);
        grower
    }

    fn may_split(&self, leaf: &Leaf) -> bool {
        leaf.depth < self.params.depth && count(leaf.total) / 2 >= self.rules.least_rows
    }

    fn consider(&mut self, index: usize, histogram: Vec<i64>, layout: &Layout) {
        if self.may_split(&self.leaves[index]) {
            self.salt = mix(self.salt.wrapping_add(1));
            let leaf = &mut self.leaves[index];
            leaf.best = best_split(&histogram, leaf.total, layout, self.rules, self.salt);
            leaf.histogram = histogram;
        }
    }

    /// Splits the next wave of leaves. The tree is complete when it then [awaits](Grower::awaited) nothing and no
    /// leaf [can be split](Grower::has_candidates).
    pub(super) fn next_wave(&mut self, layout: &Layout) -> Vec<Division> {
        let room = self.params.leaves - self.leaves.len();
        let waves_left = self.params.waves.saturating_sub(self.waves).max(1) as usize;
        // When the depth alone limits the tree, every leaf will be split anyway.
        let fills_its_depth = self.params.leaves.ilog2() >= self.params.depth;
        let quota = if fills_its_depth { room } else { room.div_ceil(waves_left) };
        let mut chosen: Vec<(usize, Candidate)> =
            self.leaves.iter().enumerate().filter_map(|(index, leaf)| Some((index, leaf.best?))).collect();
        chosen.sort_by(|a, b| b.1.gain.total_cmp(&a.1.gain));
        chosen.truncate(quota);
        self.waves += 1;
        let is_last = waves_left == 1 || chosen.len() == room;
        let divisions = chosen.into_iter().map(|(index, best)| self.split(index, best, is_last, layout)).collect();
        if is_last {
            self.leaves.iter_mut().for_each(|leaf| leaf.best = None);
        }
        divisions
    }

    fn split(&mut self, index: usize, best: Candidate, is_last: bool, layout: &Layout) -> Division {
        let column = layout.columns[best.column];
        self.splits.push(Split { leaf: index as u32, feature: column.feature, moves: column.bins_of(best.moves) });
        self.gains.push((best.column, best.gain / self.scale.units));
        let (total, depth) = (self.leaves[index].total, self.leaves[index].depth + 1);
        let child = |total| Leaf { total, depth, histogram: Vec::new(), best: None };
        let (stayed, moved) = (child(total.wrapping_sub(best.moved)), child(best.moved));
        let wanted = !is_last && (self.may_split(&stayed) || self.may_split(&moved));
        let count_moved = wanted.then(|| count(moved.total) <= count(stayed.total));
        let parent = std::mem::replace(&mut self.leaves[index], stayed);
        self.leaves.push(moved);
        if let Some(count_moved) = count_moved {
            let (counted, sibling) = if count_moved { (self.splits.len(), index) } else { (index, self.splits.len()) };
            self.awaited.push((counted, sibling, parent.histogram));
        }
        Division { split: Split { leaf: index as u32, feature: best.column as u32, moves: best.moves }, count_moved }
    }

    /// How many histograms [`Grower::absorb`] expects.
    pub fn awaited(&self) -> usize {
        self.awaited.len()
    }

    pub fn gains(&self) -> impl Iterator<Item = (usize, f32)> {
        self.gains.iter().copied()
    }

    pub fn has_candidates(&self) -> bool {
        self.leaves.iter().any(|leaf| leaf.best.is_some())
    }

    pub fn absorb(&mut self, histograms: &[i64], layout: &Layout) {
        let awaited = std::mem::take(&mut self.awaited);
        for ((counted, sibling, mut parent), histogram) in awaited.into_iter().zip(histograms.chunks(layout.length())) {
            parent.iter_mut().zip(histogram).for_each(|(whole, part)| *whole = whole.wrapping_sub(*part));
            self.consider(counted, histogram.to_vec(), layout);
            self.consider(sibling, parent, layout);
        }
    }

    pub fn finish(self, class: u8) -> Tree {
        let step = |total| (-gradient(total) / (hessian(total) + self.rules.l2)).clamp(-LARGEST_STEP, LARGEST_STEP);
        Tree {
            class: Some(class),
            values: self.leaves.iter().map(|leaf| self.params.rate * step(leaf.total)).collect(),
            covers: self.leaves.iter().map(|leaf| hessian(leaf.total).max(1.0) / self.scale.units).collect(),
            splits: self.splits,
        }
    }
}
