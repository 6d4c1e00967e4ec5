//! Trees as one `TreeEnsembleRegressor` over bins.

use std::collections::BTreeMap;

use jam_table::bins::MISSING_BIN;

use super::encoding::Binned;
use super::graph::Wire;
use super::messages::Attribute;
use crate::BinSet;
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

#[derive(Clone, Copy)]
enum Mode {
    AtLeast,
    Equal,
    Leaf,
}

impl Mode {
    fn name(self) -> &'static str {
        ["BRANCH_GTE", "BRANCH_EQ", "LEAF"][self as usize]
    }
}

/// A split as comparisons, of which the first that holds sends a row to one side.
struct Comparisons {
    column: Column,
    mode: Mode,
    bins: Vec<usize>,
    moves_if_true: bool,
}

impl Comparisons {
    fn of(split: &Split, bin_count: usize, is_at_odd_depth: bool) -> Self {
        let moves = |bin: &usize| split.moves.contains(*bin as u8);
        let top_moves = moves(&(bin_count - 1));
        let between = BinSet::starting_at(1).intersection(BinSet::starting_at((bin_count - 1) as u8).complement());
        let unlike_top = between.intersection(if top_moves { split.moves.complement() } else { split.moves });
        let threshold = match unlike_top.only_run() {
            Some((1, extent)) => Some(usize::from(extent) + 2),
            _ => (unlike_top == BinSet::default()).then_some(1),
        };
        if let Some(threshold) = threshold {
            let column = Column {
                feature: split.feature,
                missing_last: split.moves.contains(MISSING_BIN) == top_moves,
                is_copy: false,
            };
            return Self { column, mode: Mode::AtLeast, bins: vec![threshold], moves_if_true: top_moves };
        }
        let (moving, staying): (Vec<usize>, Vec<usize>) = (0..bin_count).partition(moves);
        let (column, moves_if_true) = (
            Column { feature: split.feature, missing_last: false, is_copy: is_at_odd_depth },
            moving.len() < staying.len(),
        );
        Self { column, mode: Mode::Equal, bins: if moves_if_true { moving } else { staying }, moves_if_true }
    }
}

struct Node {
    tree: u32,
    id: u32,
    mode: Mode,
    column: u32,
    bin: u16,
    /// If false, and if true.
    next: [u32; 2],
}

/// What one leaf gives one class.
struct Target {
    tree: u32,
    id: u32,
    class: u32,
    value: f32,
}

#[derive(Default)]
struct Ensemble {
    /// Their positions start at 1, after a column of zeros that keeps the input from being empty.
    columns: BTreeMap<Column, u32>,
    nodes: Vec<Node>,
    targets: Vec<Target>,
}

impl Ensemble {
    fn add(&mut self, number: u32, tree: &Tree, binned: &Binned<'_>) {
        let mut odd_leaves = vec![false];
        let of_split = |split: &Split| {
            let is_odd = odd_leaves[split.leaf as usize];
            odd_leaves[split.leaf as usize] = !is_odd;
            odd_leaves.push(!is_odd);
            Comparisons::of(split, binned.features[split.feature as usize].bin_count(), is_odd)
        };
        let splits: Vec<Comparisons> = tree.splits.iter().map(of_split).collect();
        let mut firsts = vec![0];
        splits.iter().for_each(|split| firsts.push(firsts[firsts.len() - 1] + split.bins.len() as u32));
        let id_of = |branch: Branch| match branch {
            Branch::Split(split) => firsts[split],
            Branch::Leaf(leaf) => firsts[splits.len()] + leaf as u32,
        };
        for ((split, sides), first) in splits.iter().zip(Split::branches(&tree.splits)).zip(&firsts) {
            let unused = self.columns.len() as u32 + 1;
            let column = *self.columns.entry(split.column).or_insert(unused);
            let [if_false, if_true] =
                [!split.moves_if_true, split.moves_if_true].map(|moves| id_of(sides[usize::from(moves)]));
            for (&bin, id) in split.bins.iter().zip(*first..) {
                let next = [if id + 1 == first + split.bins.len() as u32 { if_false } else { id + 1 }, if_true];
                self.nodes.push(Node { tree: number, id, mode: split.mode, column, bin: bin as u16, next });
            }
        }
        for (leaf, values) in tree.values.chunks(tree.width()).enumerate() {
            let id = id_of(Branch::Leaf(leaf));
            self.nodes.push(Node { tree: number, id, mode: Mode::Leaf, column: 0, bin: 0, next: [0, 0] });
            let classes = tree.class.map_or(0, u32::from)..;
            self.targets.extend(values.iter().zip(classes).map(|(&value, class)| Target {
                tree: number,
                id,
                class,
                value,
            }));
        }
    }

    fn attributes(&self, classes: usize) -> Vec<Attribute> {
        let (nodes, targets) = (|| self.nodes.iter(), || self.targets.iter());
        vec![
            Attribute::int("n_targets", classes as i64),
            Attribute::ints("nodes_treeids", nodes().map(|node| node.tree)),
            Attribute::ints("nodes_nodeids", nodes().map(|node| node.id)),
            Attribute::ints("nodes_featureids", nodes().map(|node| node.column)),
            Attribute::ints("nodes_falsenodeids", nodes().map(|node| node.next[0])),
            Attribute::ints("nodes_truenodeids", nodes().map(|node| node.next[1])),
            Attribute::strings("nodes_modes", nodes().map(|node| node.mode.name())),
            Attribute::floats("nodes_values", nodes().map(|node| node.bin.into()).collect()),
            Attribute::ints("target_treeids", targets().map(|target| target.tree)),
            Attribute::ints("target_nodeids", targets().map(|target| target.id)),
            Attribute::ints("target_ids", targets().map(|target| target.class)),
            Attribute::floats("target_weights", targets().map(|target| target.value).collect()),
        ]
    }
}

pub(super) fn logits(form: &Trees, binned: &Binned<'_>) -> Wire {
    let (graph, mut ensemble) = (binned.graph, Ensemble::default());
    form.trees.iter().zip(0..).for_each(|(tree, number)| ensemble.add(number, tree, binned));
    let mut columns = vec![binned.zeros; ensemble.columns.len() + 1];
    for (&Column { feature, missing_last, .. }, &position) in &ensemble.columns {
        let place = |bin, _| if missing_last && bin == usize::from(MISSING_BIN) { MISSING_LAST } else { bin as f32 };
        columns[position as usize] = binned.look_up(feature, 1, place);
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
