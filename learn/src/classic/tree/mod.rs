//! A decision tree after C4.5 (Quinlan 1993): gain ratio, a charge for choosing a threshold, and pessimistic pruning.
//!
//! It departs from C4.5 in that tests are binary, empty cells take one side whole, and no subtree is raised. For the
//! sake of probabilities, a subtree that saves no errors stays if it shortens the description of the labels.

mod split;

use jam_model::forms::{Form, Link, Split, Tree, Trees};
use jam_model::math;
use split::{Splitter, Test};

use super::histogram::{Column, Row};
use super::{information, logs, prior, smoothed};
use crate::{Context, Examples};

const MOST_DEPTH: usize = 40;
const LEAST_LEAF_WEIGHT: f32 = 2.0;
const LEAST_LEAF_SHARE: f32 = 0.001;
/// A node's shares lean to its parent's as if by this many more rows.
const SMOOTHING_ROWS: f32 = 2.0;
/// A test on this many rows is half trusted.
const SHRINKAGE_ROWS: f32 = 15.0;

pub(super) fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let (columns, classes) = (Column::all(examples), examples.shape.classes);
    let mut rows = Row::all(examples);
    let total = examples.weights.iter().sum::<f32>();
    let splitter = Splitter::new(classes, context.cohort.max(1), LEAST_LEAF_WEIGHT.max(total * LEAST_LEAF_SHARE));
    let root = Grower { examples, context, columns: &columns, splitter }.grow(&mut rows, 0);

    let mut tree = Tree { splits: Vec::new(), class: None, values: vec![0.0; classes], covers: vec![0.0] };
    let prior = prior(examples);
    root.flatten(0, &prior, &prior, &columns, &mut tree);
    Some(Form::Trees(Trees { link: Link::Logits, base: vec![0.0; classes], trees: vec![tree] }))
}

struct Node {
    class_weights: Vec<f32>,
    /// The rows that stay, then those that move.
    branches: Option<(Test, Box<[Node; 2]>)>,
    /// The errors that the subtree is expected to make on as many new rows.
    errors: f32,
    /// The nats that describe the subtree and, given it, the labels.
    length: f32,
}

struct Grower<'a> {
    examples: &'a Examples<'a>,
    context: &'a Context<'a>,
    columns: &'a [Column],
    splitter: Splitter,
}

impl Grower<'_> {
    /// Grows the subtree of `rows`, and prunes it on the way back up.
    fn grow(&mut self, rows: &mut [Row], depth: usize) -> Node {
        let (class_weights, present) = self.renumber_classes(rows);
        let weight: f32 = present.iter().sum();
        let parameters = 0.5 * (present.len().max(2) - 1) as f32 * math::ln(1.0 + weight);
        let leaf = Node {
            class_weights,
            branches: None,
            errors: pessimistic_errors(weight, weight - present[0]),
            length: information(&present) + parameters,
        };
        if depth == MOST_DEPTH || self.context.is_stopped() {
            return leaf;
        }
        let Some(test) = self.splitter.best_test(self.columns, rows, &present) else { return leaf };

        let moves = |row: &Row| test.moves.contains(row.bin(&self.columns[test.column]));
        let mut staying = 0;
        for index in 0..rows.len() {
            let stays = !moves(&rows[index]);
            rows.swap(index, staying);
            staying += usize::from(stays);
        }
        let children = <[_; 2]>::from(rows.split_at_mut(staying)).map(|rows| self.grow(rows, depth + 1));
        let errors = children[0].errors + children[1].errors;
        // The length of a test is halved as in RIPPER, since many tests mean the same.
        let naming = 0.5 * math::ln(4.0 * self.columns.len() as f32);
        let length = children[0].length + children[1].length + naming;
        if leaf.errors <= errors + 0.1 && leaf.length <= length {
            return leaf;
        }
        Node { branches: Some((test, Box::new(children))), errors, length, ..leaf }
    }

    /// Numbers the classes of `rows` from the heaviest, so that a node pays only for those that it holds.
    /// Returns the weights by label, and by the new numbers.
    fn renumber_classes(&self, rows: &mut [Row]) -> (Vec<f32>, Vec<f32>) {
        rows.iter_mut().for_each(|row| row.class = self.examples.labels[row.index as usize]);
        let by_label = Row::class_weights(&*rows, self.examples.shape.classes);
        let mut present: Vec<usize> = (0..by_label.len()).filter(|&label| by_label[label] > 0.0).collect();
        present.sort_by(|&a, &b| by_label[b].total_cmp(&by_label[a]));
        let mut numbers = [0; 256];
        present.iter().enumerate().for_each(|(number, &label)| numbers[label] = number as u8);
        rows.iter_mut().for_each(|row| row.class = numbers[usize::from(row.class)]);
        let by_number = present.iter().map(|&label| by_label[label]).collect();
        (by_label, by_number)
    }
}

impl Node {
    /// Writes the subtree over `leaf` of `tree`. Each step from a node's own class `shares` to its child's counts for
    /// less in the `estimate` the fewer rows it rests on (hierarchical shrinkage, after Agarwal et al. 2022).
    fn flatten(&self, leaf: usize, shares: &[f32], estimate: &[f32], columns: &[Column], tree: &mut Tree) {
        let (weight, classes) = (self.class_weights.iter().sum::<f32>(), shares.len());
        let Some((test, children)) = &self.branches else {
            tree.values[leaf * classes..][..classes].copy_from_slice(&logs(estimate));
            tree.covers[leaf] = weight;
            return;
        };
        tree.splits.push(Split { leaf: leaf as u32, feature: columns[test.column].feature, moves: test.moves });
        tree.covers.push(0.0);
        tree.values.resize(tree.covers.len() * classes, 0.0);
        let trust = weight / (weight + SHRINKAGE_ROWS);
        for (child, leaf) in children.iter().zip([leaf, tree.splits.len()]) {
            let child_shares = smoothed(&child.class_weights, shares, SMOOTHING_ROWS);
            let stepped = |class: usize| estimate[class] + trust * (child_shares[class] - shares[class]);
            child.flatten(leaf, &child_shares, &(0..classes).map(stepped).collect::<Vec<_>>(), columns, tree);
        }
    }
}

/// C4.5's upper limit, at a confidence of 25%, on the errors of a leaf that got `errors` of `weight` rows wrong.
fn pessimistic_errors(weight: f32, errors: f32) -> f32 {
    const Z: f32 = 0.674_49;
    if errors < 1.0 {
        let flawless = weight * (1.0 - math::exp(math::ln(0.25) / weight));
        return flawless + errors.max(0.0) * (pessimistic_errors(weight, 1.0) - flawless);
    }
    if errors + 0.5 >= weight {
        return weight;
    }
    let (rate, spread) = ((errors + 0.5) / weight, Z * Z / weight);
    let margin = (spread * rate * (1.0 - rate) + spread * spread / 4.0).sqrt();
    weight * (rate + spread / 2.0 + margin) / (1.0 + spread)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn error_estimates_match_those_of_j48() {
        for (weight, errors, expected) in [(6.0, 0.0, 1.2378), (16.0, 1.0, 2.4757), (14.0, 5.0, 6.7611)] {
            assert!((pessimistic_errors(weight, errors) - expected).abs() < 1e-3);
        }
    }
}
