//! Growing isolation trees, after Liu, Ting and Zhou (2008).

use std::ops::Range;

use jam_model::detect::{Ensemble, Forest, Form, IsolationTree, Lens, Part};
use jam_model::points::Points;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rayon::prelude::*;

use super::{Fitting, bare_part, sum_of};
use crate::points::{extremes, sample};

pub(super) const USUAL_ROWS: usize = 256;

pub(super) fn fit(fitting: &Fitting<'_>) -> Ensemble {
    sum_of(vec![grow(fitting, fitting.count("trees").unwrap_or(100), fitting.count("rows").unwrap_or(USUAL_ROWS))])
}

pub(super) fn grow(fitting: &Fitting<'_>, trees: usize, rows: usize) -> Part {
    let (points, rows) = (fitting.points, rows.min(fitting.points.rows()));
    let leaves = rows.next_power_of_two();
    let tree = |index| {
        let mut grower = Grower {
            points,
            columns: fitting.scaling.ranges(),
            random: Xoshiro256PlusPlus::seed_from_u64(fitting.seed_for("cuts", index)),
            // No row passes these cuts, so below an early leaf every row keeps left.
            tree: IsolationTree { splits: vec![(0, f32::MAX); leaves - 1], lengths: vec![0.0; leaves] },
        };
        grower.grow(0, sample(rows, points.rows(), fitting.seed_for("tree", index)));
        grower.tree
    };
    let forest = Forest { trees: (0..trees).into_par_iter().map(tree).collect(), usual_length: usual_length(rows) };
    bare_part(Lens::Plain, points.width, Form::Forest(forest))
}

/// The mean length of a failed search in a binary search tree of `rows` rows.
pub(super) fn usual_length(rows: usize) -> f32 {
    const EULER: f64 = 0.577_215_664_901_532_9;
    let others = rows.saturating_sub(1) as f64;
    (if rows <= 2 { others } else { 2.0 * (others.ln() + EULER) - 2.0 * others / rows as f64 }) as f32
}

struct Grower<'a> {
    points: &'a Points,
    /// The dimensions of each, in whatever order the draws have left the columns.
    columns: Vec<Range<usize>>,
    random: Xoshiro256PlusPlus,
    tree: IsolationTree,
}

impl Grower<'_> {
    fn grow(&mut self, node: usize, rows: Vec<u32>) {
        let inner_nodes = self.tree.splits.len();
        if node < inner_nodes
            && let Some((dimension, cut)) = self.draw_split(&rows)
        {
            self.tree.splits[node] = (dimension, cut);
            let (left, right) = rows.iter().partition(|&&row| self.points.row(row as usize)[dimension as usize] <= cut);
            self.grow(2 * node + 1, left);
            return self.grow(2 * node + 2, right);
        }
        let depth = (node + 1).ilog2();
        let leftmost_leaf = ((node + 1) << (self.tree.lengths.len().ilog2() - depth)) - 1;
        self.tree.lengths[leftmost_leaf - inner_nodes] = depth as f32 + usual_length(rows.len());
    }

    /// A random one of the columns in which the rows differ, so that a column of many categories counts as one.
    fn draw_split(&mut self, rows: &[u32]) -> Option<(u32, f32)> {
        for tried in (0..self.columns.len()).take_while(|_| rows.len() > 1) {
            let drawn = self.random.random_range(tried..self.columns.len());
            self.columns.swap(tried, drawn);
            let span = |dimension: usize| {
                let (low, high) = extremes(rows.iter().map(|&row| self.points.row(row as usize)[dimension]));
                (low < high).then_some((dimension as u32, low, high))
            };
            let spans: Vec<_> = self.columns[tried].clone().filter_map(span).collect();
            if let Some(&(dimension, low, high)) = spans.choose(&mut self.random) {
                return Some((dimension, (low + (high - low) * self.random.random::<f32>()).min(high.next_down())));
            }
        }
        None
    }
}
