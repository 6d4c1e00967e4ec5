//! The default tree, after C4.5 (Quinlan 1993): gain ratio, a charge for choosing a threshold, and pessimistic pruning.
//!
//! It departs from C4.5 in that tests are binary, empty cells take one side whole, and no subtree is raised. For the
//! sake of probabilities, a subtree that saves no errors stays if it shortens the description of the labels.

use jam_model::forms::Form;
use jam_model::math;

use super::split::{Impurity, Rules, Splitter};
use super::write::Smoothing;
use super::{DEPTH, Grower, Node, Test, best_by, estimated_errors, gain_ratio};
use crate::classic::histogram::Row;
use crate::classic::{direct, information, rows_within};
use crate::{Context, Examples, Learner};

pub const LEARNER: Learner = Learner {
    name: "tree",
    about: "a pruned tree of two-way tests, made for probabilities",
    settings: &[DEPTH],
    has_leaves: true,
    is_baseline: false,
    method: direct!(fit, |shape| rows_within(10_000_000, shape), |shape| rows_within(300_000, shape)),
};

const SMOOTHING: Smoothing = Smoothing { parent_rows: 2.0, half_trusted_rows: 15.0 };

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let least_weight = (0.001 * examples.weights.iter().sum::<f32>()).clamp(2.0, 25.0);
    let grower = Grower::new(LEARNER.name, Rules { least_weight, ..Rules::by(Impurity::Entropy) }, examples, context);
    let mut root = grower.grow(Row::all(examples), &choose);
    // The length of a test is halved as in RIPPER, since many tests mean the same.
    prune(&mut root, 0.5 * math::ln(4.0 * grower.columns.len().max(1) as f32));
    Some(grower.form(&root, SMOOTHING))
}

/// The highest gain ratio among the tests of at least average gain.
fn choose(splitter: &mut Splitter<'_>, rows: &[Row], class_weights: &[f32]) -> Option<Test> {
    let tests: Vec<Test> =
        splitter.columns().filter_map(|column| splitter.two_way(column, rows, class_weights)).collect();
    let average = tests.iter().map(|test| test.gain).sum::<f32>() / tests.len() as f32;
    best_by(tests.into_iter().filter(|test| test.gain >= 0.999 * average), gain_ratio)
}

/// Returns the errors that the pruned subtree is expected to make on as many new rows, and the nats that describe it
/// and, given it, the labels.
fn prune(node: &mut Node, test_length: f32) -> (f32, f32) {
    let present = node.class_weights.iter().filter(|&&weight| weight > 0.0).count();
    let parameters = 0.5 * (present.max(2) - 1) as f32 * math::ln(1.0 + node.weight());
    let as_leaf = (estimated_errors(&node.class_weights), information(&node.class_weights) + parameters);
    let pruned = node.children.iter_mut().map(|child| prune(child, test_length));
    let (errors, length) = pruned.fold((0.0, test_length), |sums, child| (sums.0 + child.0, sums.1 + child.1));
    if node.children.is_empty() || as_leaf.0 <= errors + 0.1 && as_leaf.1 <= length {
        node.make_leaf();
        return as_leaf;
    }
    (errors, length)
}
