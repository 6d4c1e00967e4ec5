//! C4.5 (Quinlan 1993): gain ratio, a branch for each category, empty cells that go down every branch in part, and
//! pruning by pessimistic error that may raise a node's heaviest branch.
//!
//! It departs from C4.5 in that a threshold stays midway between two values, and that pruning weighs rare classes up.

use jam_model::forms::{Blended, Form, Link, Trees};
use rayon::prelude::*;

use super::split::{Impurity, Rules, Splitter};
use super::write::{Smoothing, Written};
use super::{DEPTH, Grower, Node, PARALLEL_ROWS, Test, best_by, estimated_errors, gain_ratio, training_errors};
use crate::classic::histogram::Row;
use crate::classic::{direct, rows_within};
use crate::{Context, Examples, Learner, Setting};

pub const LEARNER: Learner = Learner {
    name: "c45",
    about: "a pruned tree with a branch for each category, after C4.5",
    settings: &[
        DEPTH,
        Setting {
            key: "leaf",
            about: "the least weight in two branches of a test (2)",
            least: 1.0,
            most: 1e6,
            whole: true,
        },
    ],
    has_leaves: true,
    is_baseline: false,
    method: direct!(fit, |shape| rows_within(10_000_000, shape)),
};

/// Pruning counts errors, which would erase a rare class. So one that the heaviest outweighs by more than this is
/// weighed up to those odds, by at most this factor.
const MOST_ODDS: f32 = 10.0;

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let least_weight = context.settings.get(LEARNER.name, "leaf").unwrap_or(2.0) as f32;
    let rules = Rules { least_weight, spreads_empty_cells: true, ..Rules::by(Impurity::Entropy) };
    let mut grower = Grower::new(LEARNER.name, rules, examples, context);
    if grower.columns.iter().any(|column| column.has_empty_cells) {
        // Slivers of rows must not make up a cohort.
        grower.rules.least_weight = least_weight.max(context.cohort as f32);
    }
    let has_few_values = |column: usize| {
        let column = &grower.columns[column];
        column.is_ordered || ((column.bin_count - 2) as f32) < 0.3 * examples.labels.len() as f32
    };
    let choose =
        |splitter: &mut Splitter<'_>, rows: &[Row], weights: &[f32]| choose(splitter, rows, weights, &has_few_values);
    let mut root = grower.grow(Row::all(examples), &choose);

    let heaviest = root.class_weights.iter().copied().fold(0.0, f32::max);
    let costs =
        root.class_weights.iter().map(|weight| (heaviest / (MOST_ODDS * weight)).clamp(1.0, MOST_ODDS)).collect();
    let pruner = Pruner { grower: &grower, costs };
    pruner.collapse(&mut root);
    pruner.prune(&mut root, Row::all(examples));

    let written = grower.write(&root, Smoothing::by(1.0));
    let has_empty_cells =
        |feature| grower.columns.iter().any(|column| column.feature == feature && column.has_empty_cells);
    if !written.tree.splits.iter().any(|split| has_empty_cells(split.feature)) {
        return Some(written.into_form());
    }
    let Written { tree, shares } = written;
    let trees = Trees { link: Link::Probabilities, base: vec![0.0; tree.width()], trees: vec![tree] };
    Some(Form::Blended(Blended { trees, shares }))
}

/// The highest gain ratio among the tests of about average gain or more. Columns with nearly as many values as there
/// are rows always gain much, and stay out of the average.
fn choose(
    splitter: &mut Splitter<'_>,
    rows: &[Row],
    class_weights: &[f32],
    has_few_values: &impl Fn(usize) -> bool,
) -> Option<Test> {
    let columns = splitter.columns();
    let test = |column| match splitter.is_ordered(column) {
        true => splitter.two_way(column, rows, class_weights),
        false => splitter.by_value(column, rows, class_weights),
    };
    let tests: Vec<Test> = columns.filter_map(test).collect();
    let gains: Vec<f32> = tests.iter().filter(|test| has_few_values(test.column)).map(|test| test.gain).collect();
    let slack = 0.001 * std::f32::consts::LN_2 * class_weights.iter().sum::<f32>();
    let least_gain = gains.iter().sum::<f32>() / gains.len().max(1) as f32 - slack;
    best_by(tests.into_iter().filter(|test| test.gain >= least_gain), gain_ratio)
}

struct Pruner<'a> {
    grower: &'a Grower<'a>,
    /// What a row of each class counts for.
    costs: Vec<f32>,
}

impl Pruner<'_> {
    fn weighed(&self, node: &Node) -> Vec<f32> {
        node.class_weights.iter().zip(&self.costs).map(|(weight, cost)| weight * cost).collect()
    }

    /// Cuts the subtrees that save no errors on the training rows, and returns those errors.
    fn collapse(&self, node: &mut Node) -> f32 {
        let as_leaf = training_errors(&self.weighed(node));
        let as_tree: f32 = node.children.iter_mut().map(|child| self.collapse(child)).sum();
        if node.children.is_empty() || as_tree >= as_leaf - 1e-3 {
            node.make_leaf();
            return as_leaf;
        }
        as_tree
    }

    /// Returns the estimated errors of the pruned subtree.
    fn prune(&self, node: &mut Node, rows: Vec<Row>) -> f32 {
        let as_leaf = estimated_errors(&self.weighed(node));
        let Some(test) = &node.test else { return as_leaf };
        let branches = self.grower.divide(&rows, test);
        let prune = |(child, rows): (&mut Node, Vec<Row>)| self.prune(child, rows);
        let errors: Vec<f32> = match rows.len() < PARALLEL_ROWS {
            true => node.children.iter_mut().zip(branches).map(prune).collect(),
            false => node.children.par_iter_mut().zip(branches).map(prune).collect(),
        };
        let as_tree: f32 = errors.iter().sum();
        let heaviest = node.children.iter().rev().max_by(|a, b| a.weight().total_cmp(&b.weight()));
        let raised =
            heaviest.filter(|child| child.test.is_some()).map(|child| self.grower.recounted(child, rows.clone()));
        let as_raised = raised.as_ref().map_or(as_leaf, |raised| self.errors(raised));
        if as_leaf <= as_tree + 0.1 && as_leaf <= as_raised + 0.1 {
            node.make_leaf();
            return as_leaf;
        }
        let Some(raised) = raised.filter(|_| as_raised <= as_tree + 0.1) else { return as_tree };
        *node = raised;
        self.prune(node, rows)
    }

    /// Infinite if raising has sent less than a cohort down a branch that had no rows.
    fn errors(&self, node: &Node) -> f32 {
        match node.test {
            _ if (1..self.grower.rules.least_rows as usize).contains(&node.rows) => f32::INFINITY,
            Some(_) => node.children.iter().map(|child| self.errors(child)).sum(),
            None => estimated_errors(&self.weighed(node)),
        }
    }
}
