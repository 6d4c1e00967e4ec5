//! Writes a grown tree as a form: tests of many branches become chains of two-way ones, and counts become chances.

use jam_model::BinSet;
use jam_model::forms::{Form, Link, Split, Tree, Trees};

use super::{Grower, Node};
use crate::classic::{logs, prior, smoothed};

#[derive(Clone, Copy)]
pub struct Smoothing {
    /// A node's shares lean to its parent's as if by this many more rows. A branch without rows has its parent's.
    pub parent_rows: f32,
    /// The step from a node of this many rows to its child counts half (hierarchical shrinkage, after Agarwal et al.
    /// 2022).
    pub half_trusted_rows: f32,
}

impl Smoothing {
    pub const fn by(parent_rows: f32) -> Self {
        Self { parent_rows, half_trusted_rows: 0.0 }
    }
}

pub struct Written {
    /// Its leaves hold probabilities.
    pub tree: Tree,
    /// For each split, the share of the weight that moves.
    pub shares: Vec<f32>,
}

impl Written {
    /// With log probabilities in its leaves.
    pub fn into_form(self) -> Form {
        let (base, tree) = (vec![0.0; self.tree.width()], Tree { values: logs(&self.tree.values), ..self.tree });
        Form::Trees(Trees { link: Link::Logits, base, trees: vec![tree] })
    }
}

/// A node's own smoothed shares of the classes, and the estimate that its rows get.
type Chances<'a> = [&'a [f32]; 2];

struct Writer<'a> {
    grower: &'a Grower<'a>,
    smoothing: Smoothing,
    written: Written,
}

impl Grower<'_> {
    pub(super) fn form(&self, root: &Node, smoothing: Smoothing) -> Form {
        self.write(root, smoothing).into_form()
    }

    pub(super) fn write(&self, root: &Node, smoothing: Smoothing) -> Written {
        let tree = Tree { splits: Vec::new(), class: None, values: root.class_weights.clone(), covers: vec![0.0] };
        let mut writer = Writer { grower: self, smoothing, written: Written { tree, shares: Vec::new() } };
        let prior = prior(&root.class_weights);
        writer.node(root, 0, [&prior, &prior]);
        writer.written
    }
}

impl Writer<'_> {
    fn node(&mut self, node: &Node, leaf: usize, chances: Chances<'_>) {
        if !node.children.is_empty() {
            return self.branches(node, 0..node.children.len(), leaf, chances);
        }
        let ([_, estimate], tree) = (chances, &mut self.written.tree);
        tree.values[leaf * estimate.len()..][..estimate.len()].copy_from_slice(estimate);
        tree.covers[leaf] = node.weight();
    }

    /// Writes some of a node's branches over `leaf`, by halving them.
    fn branches(&mut self, node: &Node, branches: std::ops::Range<usize>, leaf: usize, chances: Chances<'_>) {
        let ([shares, estimate], Some(test)) = (chances, &node.test) else { return };
        if branches.len() == 1 {
            let child = &node.children[branches.start];
            let trust = node.weight() / (node.weight() + self.smoothing.half_trusted_rows);
            let own = smoothed(&child.class_weights, shares, self.smoothing.parent_rows);
            let stepped = (0..own.len()).map(|class| (estimate[class] - trust * shares[class]) + trust * own[class]);
            return self.node(child, leaf, [&own, &stepped.collect::<Vec<_>>()]);
        }
        let middle = branches.start.midpoint(branches.end);
        let (staying, moving) = (branches.start..middle, middle..branches.end);
        let moved = test.moves[middle - 1..branches.end - 1].iter();
        let moves =
            moved.fold(BinSet::starting_at(0), |rest, moves| rest.intersection(moves.complement())).complement();
        let [stays, goes] =
            [&staying, &moving].map(|side| node.children[side.clone()].iter().map(Node::weight).sum::<f32>());

        let Written { tree, shares: moving_shares } = &mut self.written;
        tree.splits.push(Split { leaf: leaf as u32, feature: self.grower.columns[test.column].feature, moves });
        tree.covers.push(0.0);
        tree.values.resize(tree.covers.len() * shares.len(), 0.0);
        moving_shares.push(goes / (stays + goes).max(f32::MIN_POSITIVE));
        let new_leaf = tree.splits.len();
        self.branches(node, staying, leaf, chances);
        self.branches(node, moving, new_leaf, chances);
    }
}
