//! ID3 (Quinlan 1986): the test of the highest information gain, with a branch for each value, and no pruning.
//!
//! Numbers are cut into tenths, and an empty cell is a value. An unpruned leaf is too sure of itself, so held-out rows
//! decide how far each node's chances lean to its parent's.

use jam_model::forms::Form;
use jam_model::math;
use jam_table::bins::Feature;
use rayon::prelude::*;

use super::split::{Impurity, Rules, Splitter};
use super::write::Smoothing;
use super::{DEPTH, Grower, Node, Test, best_by};
use crate::classic::folds::Folds;
use crate::classic::histogram::Row;
use crate::classic::{direct, prior, rows_within, smoothed};
use crate::{Context, Examples, Learner};

pub const LEARNER: Learner = Learner {
    name: "id3",
    about: "an unpruned tree with a branch for each value, after ID3",
    settings: &[DEPTH],
    has_leaves: true,
    is_baseline: false,
    method: direct!(fit, |shape| rows_within(10_000_000, shape)),
};

const PARENT_ROWS: [f32; 6] = [0.5, 2.0, 6.0, 20.0, 60.0, 200.0];
/// Fewer rows cannot tell those apart, and get the first.
const LEAST_ROWS_TO_CHOOSE: usize = 50;

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let mut grower = Grower::new(LEARNER.name, Rules::by(Impurity::Entropy), examples, context);
    let values: Vec<[u8; 256]> = examples.shape.features.iter().map(values_of_bins).collect();
    for column in &mut grower.columns {
        let values = &values[column.feature as usize];
        column.bins.iter_mut().for_each(|bin| *bin = values[usize::from(*bin)]);
    }
    let (root, parent_rows) = rayon::join(|| grower.grow(Row::all(examples), &choose), || best_parent_rows(&grower));
    let mut written = grower.write(&root, Smoothing::by(parent_rows));
    for split in &mut written.tree.splits {
        let values = &values[split.feature as usize];
        split.moves = (0..=u8::MAX).filter(|&bin| split.moves.contains(values[usize::from(bin)])).collect();
    }
    Some(written.into_form())
}

/// A number's tenth, counted from 1, unless it has no more than ten bins.
fn values_of_bins(feature: &Feature) -> [u8; 256] {
    let mut values = std::array::from_fn(|bin| bin as u8);
    if feature.is_ordered() && feature.bin_count() > 11 {
        let (known, mut below) = (feature.shares[1..].iter().sum::<f32>(), 0.0);
        values[1..].fill(10);
        for (value, share) in values[1..].iter_mut().zip(&feature.shares[1..]) {
            *value = 1 + ((10.0 * (below + share / 2.0) / known) as u8).min(9);
            below += share;
        }
    }
    values
}

fn choose(splitter: &mut Splitter<'_>, rows: &[Row], class_weights: &[f32]) -> Option<Test> {
    best_by(splitter.columns().filter_map(|column| splitter.by_value(column, rows, class_weights)), |test| test.gain)
}

fn best_parent_rows(grower: &Grower<'_>) -> f32 {
    let labels = &grower.examples.labels;
    if labels.len() < LEAST_ROWS_TO_CHOOSE {
        return PARENT_ROWS[0];
    }
    let (folds, prior) = (Folds::new(labels), prior(&grower.examples.class_weights()));
    let losses_of = |fold| {
        let (held, learned) = Row::all(grower.examples).into_iter().partition(|row| folds.holds(fold, row.index));
        let root = grower.grow(learned, &choose);
        let held = grower.recounted(&root, held);
        PARENT_ROWS.map(|parent_rows| log_loss(&root, &held, &prior, parent_rows))
    };
    let losses: Vec<_> = folds.enough_for(1_000).into_par_iter().map(losses_of).collect();
    let total = |choice: usize| losses.iter().map(|losses| losses[choice]).sum::<f32>();
    PARENT_ROWS[(0..PARENT_ROWS.len()).min_by(|&a, &b| total(a).total_cmp(&total(b))).unwrap_or(0)]
}

/// Of the rows that `held` counts, under the tree of `node`.
fn log_loss(node: &Node, held: &Node, parent: &[f32], parent_rows: f32) -> f32 {
    let shares = smoothed(&node.class_weights, parent, parent_rows);
    if node.children.is_empty() {
        return -held
            .class_weights
            .iter()
            .zip(shares)
            .map(|(weight, share)| weight * math::ln(share.max(1e-6)))
            .sum::<f32>();
    }
    let reached = node.children.iter().zip(&held.children).filter(|(_, held)| held.rows > 0);
    reached.map(|(child, held)| log_loss(child, held, &shares, parent_rows)).sum()
}
