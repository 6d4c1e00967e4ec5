//! The tree learners, and the engine that they share. Each says how a test is chosen and what is pruned.

pub(super) mod c45;
pub(super) mod cart;
pub(super) mod forest;
pub(super) mod id3;
mod split;
pub(super) mod tree;
mod write;

use jam_model::{BinSet, math};
use jam_table::bins::MISSING_BIN;
use rayon::prelude::*;
use split::{Rules, Splitter};

use super::histogram::{Column, Row};
use crate::{Context, Examples, Setting};

const MOST_DEPTH: usize = 64;
const DEPTH: Setting = Setting {
    key: "depth",
    about: "the most tests above a leaf (64)",
    least: 1.0,
    most: MOST_DEPTH as f64,
    whole: true,
};
/// The branches of a node with this many rows grow side by side.
const PARALLEL_ROWS: usize = 2_000;
/// A smaller part of a row goes no further, which bounds the parts that empty cells can make of it.
const LEAST_PART: f32 = 1.0 / 64.0;

#[derive(Clone)]
struct Test {
    column: usize,
    /// The bins of each branch after the first, which takes all others.
    moves: Vec<BinSet>,
    /// The impurity saved over all the node's rows, less any charge for choosing the test among its rivals.
    gain: f32,
    /// The nats that tell each row's branch.
    split_information: f32,
}

struct Node {
    /// By label.
    class_weights: Vec<f32>,
    rows: usize,
    test: Option<Test>,
    /// One for each of the test's branches.
    children: Vec<Node>,
}

impl Node {
    fn weight(&self) -> f32 {
        self.class_weights.iter().sum()
    }

    fn make_leaf(&mut self) {
        (self.test, self.children) = (None, Vec::new());
    }
}

/// Picks the test for a node's rows, given the weight of each class as the rows number them.
trait Choose: Fn(&mut Splitter<'_>, &[Row], &[f32]) -> Option<Test> + Sync {}
impl<F: Fn(&mut Splitter<'_>, &[Row], &[f32]) -> Option<Test> + Sync> Choose for F {}

struct Grower<'a> {
    examples: &'a Examples<'a>,
    context: &'a Context<'a>,
    columns: Vec<Column>,
    rules: Rules,
    depth: usize,
}

impl<'a> Grower<'a> {
    /// No branch gets fewer rows than the cohort, whatever `rules` say.
    fn new(learner: &str, rules: Rules, examples: &'a Examples<'a>, context: &'a Context<'a>) -> Self {
        let depth = context.settings.get(learner, DEPTH.key).map_or(MOST_DEPTH, |depth| depth as usize);
        let rules = Rules { least_rows: rules.least_rows.max(context.cohort), ..rules };
        Self { examples, context, columns: Column::all(examples), rules, depth }
    }

    /// The unpruned tree of `rows`.
    fn grow(&self, rows: Vec<Row>, choose: &impl Choose) -> Node {
        self.grow_below(rows, self.depth, &mut self.splitter(), choose)
    }

    fn splitter(&self) -> Splitter<'_> {
        Splitter::new(&self.columns, self.examples.shape.classes, self.rules)
    }

    fn grow_below(&self, mut rows: Vec<Row>, depth: usize, splitter: &mut Splitter<'_>, choose: &impl Choose) -> Node {
        let leaf = self.leaf(&mut rows);
        let is_large =
            rows.len() >= 2 * self.rules.least_rows as usize && leaf.weight() >= 2.0 * self.rules.least_weight;
        let is_mixed = leaf.class_weights.iter().filter(|&&weight| weight > 0.0).count() > 1;
        if !is_large || !is_mixed || depth == 0 || self.context.is_stopped() {
            return leaf;
        }
        let present = renumber_classes(&mut rows, &leaf.class_weights);
        let Some(test) = choose(splitter, &rows, &present) else { return leaf };
        let branches = self.divide(&rows, &test);
        drop(rows);
        let children = if leaf.rows < PARALLEL_ROWS {
            branches.into_iter().map(|rows| self.grow_below(rows, depth - 1, splitter, choose)).collect()
        } else {
            branches
                .into_par_iter()
                .map(|rows| self.grow_below(rows, depth - 1, &mut self.splitter(), choose))
                .collect()
        };
        Node { test: Some(test), children, ..leaf }
    }

    /// Gives the rows their labels back, and counts them.
    fn leaf(&self, rows: &mut [Row]) -> Node {
        let classes = self.examples.shape.classes;
        if classes > 2 {
            rows.iter_mut().for_each(|row| row.class = self.examples.labels[row.index as usize]);
        }
        Node { class_weights: Row::class_weights(&*rows, classes), rows: rows.len(), test: None, children: Vec::new() }
    }

    /// The same tests as `node`'s, with the counts of other rows.
    fn recounted(&self, node: &Node, mut rows: Vec<Row>) -> Node {
        let leaf = self.leaf(&mut rows);
        let Some(test) = &node.test else { return leaf };
        let children =
            node.children.iter().zip(self.divide(&rows, test)).map(|(child, rows)| self.recounted(child, rows));
        Node { test: Some(test.clone()), children: children.collect(), ..leaf }
    }

    /// The rows of each branch.
    fn divide(&self, rows: &[Row], test: &Test) -> Vec<Vec<Row>> {
        let column = &self.columns[test.column];
        let spreads = self.rules.spreads_empty_cells && column.has_empty_cells;
        if let ([moves], false) = (&test.moves[..], spreads) {
            return halves(rows, |row| moves.contains(row.bin(column)));
        }
        let (mut branch_of, mut branches) = ([0; 256], vec![Vec::new(); test.moves.len() + 2]);
        for (moves, branch) in test.moves.iter().zip(1..) {
            moves.iter().for_each(|bin| branch_of[usize::from(bin)] = branch);
        }
        if spreads {
            branch_of[usize::from(MISSING_BIN)] = branches.len() - 1;
        }
        rows.iter().for_each(|&row| branches[branch_of[usize::from(row.bin(column))]].push(row));
        let empty = branches.pop().unwrap_or_default();
        let weights: Vec<f32> = branches.iter().map(|rows| rows.iter().map(|row| row.weight()).sum()).collect();
        let known: f32 = weights.iter().sum();
        for (rows, weight) in branches.iter_mut().zip(weights).filter(|(_, weight)| *weight > 0.0) {
            let parts = empty.iter().map(|row| row.scaled(weight / known));
            rows.extend(parts.filter(|part| part.weight() >= LEAST_PART * self.examples.weights[part.index as usize]));
        }
        branches
    }
}

/// The rows that stay and those that move, without a branch to mispredict.
fn halves(rows: &[Row], moves: impl Fn(Row) -> bool) -> Vec<Vec<Row>> {
    let (mut staying, mut moving, mut moved) = (rows.to_vec(), rows.to_vec(), 0);
    for (place, &row) in rows.iter().enumerate() {
        (staying[place - moved], moving[moved]) = (row, row);
        moved += usize::from(moves(row));
    }
    staying.truncate(rows.len() - moved);
    moving.truncate(moved);
    vec![staying, moving]
}

/// Numbers three or more classes from the heaviest, so that a node pays only for those that it holds, and returns the
/// weights by the new numbers.
fn renumber_classes(rows: &mut [Row], by_label: &[f32]) -> Vec<f32> {
    if by_label.len() == 2 {
        return by_label.to_vec();
    }
    let mut present: Vec<usize> = (0..by_label.len()).filter(|&label| by_label[label] > 0.0).collect();
    present.sort_by(|&a, &b| by_label[b].total_cmp(&by_label[a]));
    let mut numbers = [0; 256];
    present.iter().enumerate().for_each(|(number, &label)| numbers[label] = number as u8);
    rows.iter_mut().for_each(|row| row.class = numbers[usize::from(row.class)]);
    present.iter().map(|&label| by_label[label]).collect()
}

/// The first of the tests with the highest positive `merit`.
fn best_by(tests: impl IntoIterator<Item = Test>, merit: fn(&Test) -> f32) -> Option<Test> {
    let useful = tests.into_iter().filter(|test| merit(test) > 0.0);
    useful.reduce(|best, test| if merit(&test) > merit(&best) { test } else { best })
}

fn gain_ratio(test: &Test) -> f32 {
    test.gain / test.split_information
}

/// C4.5's upper limit, at a confidence of 25%, on the errors of a leaf whose classes have these weights.
fn estimated_errors(class_weights: &[f32]) -> f32 {
    let weight: f32 = class_weights.iter().sum();
    if weight > 0.0 { pessimistic_errors(weight, training_errors(class_weights)) } else { 0.0 }
}

fn training_errors(class_weights: &[f32]) -> f32 {
    class_weights.iter().sum::<f32>() - class_weights.iter().copied().fold(0.0, f32::max)
}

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
