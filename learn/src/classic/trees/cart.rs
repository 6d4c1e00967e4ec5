//! CART (Breiman et al. 1984): two-way tests by Gini impurity, and pruning by cost and complexity.
//!
//! The cost is impurity, not errors, which spares rare classes. Empty cells take the better side, with no surrogates.

use jam_model::forms::Form;
use rayon::prelude::*;

use super::split::{Impurity, Rules, Splitter};
use super::write::Smoothing;
use super::{Grower, Node, Test, best_by};
use crate::classic::folds::Folds;
use crate::classic::histogram::Row;
use crate::classic::{direct, rows_within};
use crate::{Context, Examples, Learner, Setting};

pub const LEARNER: Learner = Learner {
    name: "cart",
    about: "a tree of two-way tests, pruned by cross-validation, after CART",
    settings: &[
        Setting { about: "the most tests above a leaf; setting it turns cross-validation off (64)", ..super::DEPTH },
        Setting {
            key: "alpha",
            about: "the mean impurity that a leaf must save (by cross-validation)",
            least: 0.0,
            most: 1.0,
            whole: false,
        },
    ],
    has_leaves: true,
    is_baseline: false,
    method: direct!(fit, |shape| rows_within(10_000_000, shape)),
};

/// Folds are added until this many rows have been held out.
const JUDGING_ROWS: usize = 2_000;

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let grower = Grower::new(LEARNER.name, Rules { least_weight: 2.0, ..Rules::by(Impurity::Gini) }, examples, context);
    let setting = |key| context.settings.get(LEARNER.name, key);
    let given = setting("alpha").or(setting("depth").map(|_| 0.0));
    let folds = Folds::new(&examples.labels);
    let judge = |fold| {
        let (held, learned) = Row::all(examples).into_iter().partition(|row| folds.holds(fold, row.index));
        let root = grow(&grower, learned);
        let mut changes = Vec::new();
        add_changes(&root, &grower.recounted(&root, held), f32::INFINITY, &mut changes);
        changes
    };
    let judged = if given.is_some() { 0..0 } else { folds.enough_for(JUDGING_ROWS) };
    let (mut root, changes) =
        rayon::join(|| grow(&grower, Row::all(examples)), || judged.into_par_iter().flat_map_iter(judge).collect());
    prune(&mut root, given.map_or_else(|| best_alpha(changes), |alpha| alpha as f32));
    Some(grower.form(&root, Smoothing::by(1.0)))
}

fn choose(splitter: &mut Splitter<'_>, rows: &[Row], class_weights: &[f32]) -> Option<Test> {
    best_by(splitter.columns().filter_map(|column| splitter.two_way(column, rows, class_weights)), |test| test.gain)
}

/// A tree in which each test's gain has become its α: the price of a leaf at which pruning cuts it.
fn grow(grower: &Grower<'_>, rows: Vec<Row>) -> Node {
    let mut root = grower.grow(rows, &choose);
    let weight = root.weight();
    weakest_links(&mut root, weight);
    root
}

/// Tests that are cut together.
#[derive(Clone, Copy)]
struct Link {
    gain: f32,
    tests: f32,
}

impl Link {
    fn alpha(self) -> f32 {
        self.gain / self.tests
    }
}

/// The subtree's links, weakest first. A test goes together with every link below it that is stronger than itself.
fn weakest_links(node: &mut Node, total_weight: f32) -> Vec<Link> {
    let Some(test) = &mut node.test else { return Vec::new() };
    let mut links: Vec<Link> = node.children.iter_mut().flat_map(|child| weakest_links(child, total_weight)).collect();
    links.sort_by(|a, b| a.alpha().total_cmp(&b.alpha()));
    let mut own = Link { gain: test.gain / total_weight, tests: 1.0 };
    while let Some(stronger) = links.pop_if(|link| link.alpha() >= own.alpha()) {
        own = Link { gain: own.gain + stronger.gain, tests: own.tests + stronger.tests };
    }
    test.gain = own.alpha();
    links.push(own);
    links
}

fn prune(node: &mut Node, alpha: f32) {
    if node.test.as_ref().is_some_and(|test| test.gain <= alpha) {
        node.make_leaf();
    }
    node.children.iter_mut().for_each(|child| prune(child, alpha));
}

/// For each test, the α under which it stays and what it then adds to the squared error of the rows that `held` counts.
fn add_changes(node: &Node, held: &Node, ceiling: f32, changes: &mut Vec<(f32, f32)>) {
    let Some(test) = &node.test else { return };
    let (alpha, children) = (test.gain.min(ceiling), || node.children.iter().zip(&held.children));
    let after: f32 = children().map(|(child, held)| squared_error(child, held)).sum();
    changes.push((alpha, after - squared_error(node, held)));
    children().for_each(|(child, held)| add_changes(child, held, alpha, changes));
}

/// Less a part that no tree changes.
fn squared_error(node: &Node, held: &Node) -> f32 {
    let (weight, held_weight) = (node.weight(), held.weight());
    let shares = node.class_weights.iter().map(|own| own / weight);
    shares.zip(&held.class_weights).map(|(share, found)| share * (share * held_weight - 2.0 * found)).sum()
}

/// The geometric middle of the range of α in which the held-out error is lowest.
fn best_alpha(mut changes: Vec<(f32, f32)>) -> f32 {
    changes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut error, mut best) = (0.0, (0.0, 1.0));
    for (place, &(alpha, change)) in changes.iter().enumerate() {
        error += f64::from(change);
        let next = changes.get(place + 1).map_or(0.0, |next| next.0);
        if next < alpha && error < best.0 {
            best = (error, (alpha * next).sqrt());
        }
    }
    best.1
}
