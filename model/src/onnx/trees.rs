//! Trees as one `TreeEnsembleRegressor` over bins.

use std::collections::BTreeMap;

use jam_table::bins::MISSING_BIN;

use super::encoding::Binned;
use super::graph::Wire;
use super::messages::Attribute;
use crate::forms::{Branch, Link, Split, Tree, Trees};

/// Above every bin.
const MISSING_LAST: f32 = 256.0;

/// A feature's bins, with the missing one first or last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Column {
    feature: u32,
    missing_last: bool,
    /// ONNX Runtime merges a test for equality with the next on the same column if their leaves agree in the first
    /// class alone. So a split and its children read different copies.
    is_copy: bool,
}

/// A split as comparisons, of which the first that holds sends a row to one side.
struct Comparisons {
    column: Column,
    mode: &'static str,
    bins: Vec<usize>,
    moves_if_true: bool,
}

impl Comparisons {
    fn of(split: &Split, bin_count: usize, is_at_odd_depth: bool) -> Self {
        let moves = |bin: &usize| split.moves.contains(*bin as u8);
        let top_moves = moves(&(bin_count - 1));
        let threshold = (1..bin_count).rfind(|bin| moves(bin) != top_moves).map_or(1, |bin| bin + 1);
        if (1..threshold).all(|bin| moves(&bin) != top_moves) {
            let column = Column {
                feature: split.feature,
                missing_last: split.moves.contains(MISSING_BIN) == top_moves,
                is_copy: false,
            };
            return Self { column, mode: "BRANCH_GTE", bins: vec![threshold], moves_if_true: top_moves };
        }
        let (moving, staying): (Vec<usize>, Vec<usize>) = (0..bin_count).partition(moves);
        let (column, moves_if_true) = (
            Column { feature: split.feature, missing_last: false, is_copy: is_at_odd_depth },
            moving.len() < staying.len(),
        );
        Self { column, mode: "BRANCH_EQ", bins: if moves_if_true { moving } else { staying }, moves_if_true }
    }
}

#[derive(Clone, Copy)]
struct Node {
    tree: usize,
    id: usize,
    mode: &'static str,
    column: usize,
    value: f32,
    /// If false, and if true.
    next: [usize; 2],
}

#[derive(Default)]
struct Ensemble {
    /// Their positions start at 1, after a column of zeros that keeps the input from being empty.
    columns: BTreeMap<Column, usize>,
    nodes: Vec<Node>,
    /// A leaf, a class and a value.
    targets: Vec<(Node, usize, f32)>,
}

impl Ensemble {
    fn add(&mut self, number: usize, tree: &Tree, binned: &Binned<'_>) {
        let mut odd_leaves = vec![false];
        let of_split = |split: &Split| {
            let is_odd = odd_leaves[split.leaf as usize];
            odd_leaves[split.leaf as usize] = !is_odd;
            odd_leaves.push(!is_odd);
            Comparisons::of(split, binned.features[split.feature as usize].bin_count(), is_odd)
        };
        let splits: Vec<Comparisons> = tree.splits.iter().map(of_split).collect();
        let mut firsts = vec![0];
        splits.iter().for_each(|split| firsts.push(firsts[firsts.len() - 1] + split.bins.len()));
        let id_of = |branch: Branch| match branch {
            Branch::Split(split) => firsts[split],
            Branch::Leaf(leaf) => firsts[splits.len()] + leaf,
        };
        for ((split, sides), first) in splits.iter().zip(Split::branches(&tree.splits)).zip(&firsts) {
            let unused = self.columns.len() + 1;
            let column = *self.columns.entry(split.column).or_insert(unused);
            let [if_false, if_true] =
                [!split.moves_if_true, split.moves_if_true].map(|moves| id_of(sides[usize::from(moves)]));
            for (&bin, id) in split.bins.iter().zip(*first..) {
                let next = [if id + 1 == first + split.bins.len() { if_false } else { id + 1 }, if_true];
                self.nodes.push(Node { tree: number, id, mode: split.mode, column, value: bin as f32, next });
            }
        }
        for (leaf, values) in tree.values.chunks(tree.width()).enumerate() {
            let id = id_of(Branch::Leaf(leaf));
            let node = Node { tree: number, id, mode: "LEAF", column: 0, value: 0.0, next: [0, 0] };
            self.nodes.push(node);
            let classes = tree.class.map_or(0, usize::from)..;
            self.targets.extend(values.iter().zip(classes).map(|(&value, class)| (node, class, value)));
        }
    }

    fn attributes(&self, classes: usize) -> Vec<Attribute> {
        let of_nodes = |name, field: fn(&Node) -> usize| {
            Attribute::ints(name, self.nodes.iter().map(|node| field(node) as i64).collect())
        };
        let of_targets = |name, field: fn(&(Node, usize, f32)) -> usize| {
            Attribute::ints(name, self.targets.iter().map(|target| field(target) as i64).collect())
        };
        vec![
            Attribute::int("n_targets", classes as i64),
            of_nodes("nodes_treeids", |node| node.tree),
            of_nodes("nodes_nodeids", |node| node.id),
            of_nodes("nodes_featureids", |node| node.column),
            of_nodes("nodes_falsenodeids", |node| node.next[0]),
            of_nodes("nodes_truenodeids", |node| node.next[1]),
            Attribute::strings("nodes_modes", self.nodes.iter().map(|node| node.mode.into()).collect()),
            Attribute::floats("nodes_values", self.nodes.iter().map(|node| node.value).collect()),
            of_targets("target_treeids", |target| target.0.tree),
            of_targets("target_nodeids", |target| target.0.id),
            of_targets("target_ids", |target| target.1),
            Attribute::floats("target_weights", self.targets.iter().map(|target| target.2).collect()),
        ]
    }
}

pub(super) fn logits(form: &Trees, binned: &Binned<'_>) -> Wire {
    let (graph, mut ensemble) = (binned.graph, Ensemble::default());
    form.trees.iter().enumerate().for_each(|(number, tree)| ensemble.add(number, tree, binned));
    let mut columns = vec![binned.zeros; ensemble.columns.len() + 1];
    for (&Column { feature, missing_last, .. }, &position) in &ensemble.columns {
        let place = |bin, _| if missing_last && bin == usize::from(MISSING_BIN) { MISSING_LAST } else { bin as f32 };
        columns[position] = binned.look_up(feature, 1, place);
    }
    // The base is added apart, since ONNX Runtime drops `base_values` for the first of two targets if no leaf has it.
    let mut sums = binned.repeated(&form.base);
    if !form.trees.is_empty() {
        let leaves =
            graph.op_with("TreeEnsembleRegressor", &[graph.beside(&columns)], ensemble.attributes(form.base.len()));
        sums = graph.op("Add", &[sums, leaves]);
    }
    match form.link {
        Link::Logits => sums,
        Link::Probabilities => graph.op("Log", &[graph.op("Max", &[sums, graph.scalar(Link::LEAST_SHARE)])]),
    }
}
