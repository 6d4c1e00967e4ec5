//! TreeSHAP (Lundberg et al. 2020) with input columns as the players, in time linear in a tree's size.
//!
//! On the path to a leaf of value v, let z_j be the share of the training weight that passes the tests on column j, and
//! o_j be 1 if the row passes them all and else 0. With f_j(u) = z_j (1 − u) + o_j u, the leaf gives column i
//! ∫₀¹ v Π f_j · (o_i − z_i) / f_i du. The integrand is a polynomial, so Gauss-Legendre quadrature is exact, and both
//! the products and the sums over leaves are shared along the tree's branches.

use std::array::from_fn;

use jam_table::bins::Feature;

use super::Attribution;
use crate::forms::{Tree, Trees};
use crate::{BinSet, vectorised};

/// Quadrature points are handled this many at a time, which is exact for twice as many columns on a path.
const POINTS: usize = 8;
type Vector = [f32; POINTS];

/// Node 0 is the root, and split `i` makes the nodes `2i + 1` and `2i + 2`.
#[derive(Clone, Copy)]
struct Node {
    parent: u32,
    /// The nearest ancestor that was reached by a test on the same input, or else the root.
    previous: u32,
    feature: u32,
    input: u32,
    bins: BinSet,
    /// z for its input, from the root to here.
    share: f32,
}

struct Branching {
    nodes: Vec<Node>,
    /// The node of each leaf.
    leaves: Vec<u32>,
    first_class: usize,
    values: Vec<f32>,
}

pub(super) struct TreeShap {
    trees: Vec<Branching>,
    baseline: Vec<f32>,
    /// Points and their weights.
    quadrature: Vec<(Vector, Vector)>,
}

impl TreeShap {
    pub fn new(form: &Trees, features: &[Feature]) -> Self {
        let (mut baseline, mut most_inputs) = (form.base.clone(), 1);
        let lay_out = |tree: &Tree| {
            // A leaf that no row reached still needs a share to divide by.
            let least = tree.covers.iter().sum::<f32>().max(1e-9) * 1e-9;
            let covers: Vec<f32> = tree.covers.iter().map(|cover| cover.max(least)).collect();
            let (first_class, total) = (tree.class.map_or(0, usize::from), covers.iter().sum::<f32>());
            for (values, cover) in tree.values.chunks(tree.width()).zip(&covers) {
                baseline[first_class..].iter_mut().zip(values).for_each(|(mean, value)| *mean += value * cover / total);
            }
            let (nodes, leaves, inputs) = nodes_of(tree, &covers, features);
            most_inputs = most_inputs.max(inputs);
            Branching { nodes, leaves, first_class, values: tree.values.clone() }
        };
        let trees = form.trees.iter().map(lay_out).collect();
        let points = gauss_legendre(most_inputs.div_ceil(2).next_multiple_of(POINTS));
        let vectors = |points: &[(f32, f32)]| (from_fn(|at| points[at].0), from_fn(|at| points[at].1));
        Self { trees, baseline, quadrature: points.chunks(POINTS).map(vectors).collect() }
    }
}

/// A tree's nodes, the node of each leaf, and the most distinct inputs on any path.
fn nodes_of(tree: &Tree, covers: &[f32], features: &[Feature]) -> (Vec<Node>, Vec<u32>, usize) {
    let root = Node { parent: 0, previous: 0, feature: 0, input: u32::MAX, bins: BinSet::default(), share: 1.0 };
    let (mut nodes, mut leaves) = (vec![root], vec![0u32]);
    for split in &tree.splits {
        let (parent, input) = (leaves[split.leaf as usize], features[split.feature as usize].input);
        let mut previous = parent;
        while previous != 0 && nodes[previous as usize].input != input {
            previous = nodes[previous as usize].parent;
        }
        leaves[split.leaf as usize] = nodes.len() as u32;
        leaves.push(nodes.len() as u32 + 1);
        let child = |bins| Node { parent, previous, feature: split.feature, input, bins, share: 1.0 };
        nodes.extend([child(split.moves.complement()), child(split.moves)]);
    }
    let mut weights = vec![0.0; nodes.len()];
    leaves.iter().zip(covers).for_each(|(&node, &cover)| weights[node as usize] = cover);
    for at in (1..nodes.len()).rev() {
        weights[nodes[at].parent as usize] += weights[at];
    }
    let mut inputs = vec![0; nodes.len()];
    for at in 1..nodes.len() {
        let (parent, previous) = (nodes[at].parent as usize, nodes[at].previous as usize);
        nodes[at].share = nodes[previous].share * weights[at] / weights[parent];
        inputs[at] = inputs[parent] + usize::from(previous == 0);
    }
    (nodes, leaves, inputs.into_iter().max().unwrap_or(0))
}

impl Attribution for TreeShap {
    fn baseline(&self) -> Vec<f32> {
        self.baseline.clone()
    }

    fn attribute(&self, row: &[u8], factors: &[f32], contributions: &mut [f32]) {
        for (points, weights) in &self.quadrature {
            let mut integrands = vec![[0.0; POINTS]; contributions.len()];
            add_integrands(&self.trees, row, factors, points, &mut integrands);
            for (contribution, integrand) in contributions.iter_mut().zip(&integrands) {
                *contribution += integrand.iter().zip(weights).map(|(value, weight)| value * weight).sum::<f32>();
            }
        }
    }
}

/// What one row makes of a node, at each quadrature point.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct Visit {
    /// Π f from the root to here.
    product: Vector,
    /// 1 / f for the node's input.
    inverse: Vector,
    /// Σ v Π f over the leaves below.
    below: Vector,
    /// o for the node's input.
    passes: f32,
}

vectorised! {
    fn add_integrands(trees: &[Branching], row: &[u8], factors: &[f32], points: &Vector, integrands: &mut [Vector]) {
        let root = Visit { product: [1.0; POINTS], inverse: [1.0; POINTS], below: [0.0; POINTS], passes: 1.0 };
        let mut visits = vec![root; trees.iter().map(|tree| tree.nodes.len()).max().unwrap_or(0)];
        let points = *points;
        for Branching { nodes, leaves, first_class, values } in trees {
            let factors = &factors[*first_class..][..values.len() / leaves.len()];
            if factors.iter().all(|&factor| factor == 0.0) {
                continue;
            }
            for (at, node) in nodes.iter().enumerate().skip(1) {
                let (parent, previous) = (&visits[node.parent as usize], &visits[node.previous as usize]);
                let passes = previous.passes * f32::from(u8::from(node.bins.contains(row[node.feature as usize])));
                let mut visit = Visit { passes, ..root };
                for (point, u) in points.into_iter().enumerate() {
                    let own = node.share * (1.0 - u) + passes * u;
                    visit.product[point] = parent.product[point] * previous.inverse[point] * own;
                    visit.inverse[point] = 1.0 / own;
                }
                visits[at] = visit;
            }
            for (&node, values) in leaves.iter().zip(values.chunks_exact(factors.len())) {
                let value: f32 = values.iter().zip(factors).map(|(value, factor)| value * factor).sum();
                let visit = &mut visits[node as usize];
                visit.below.iter_mut().zip(visit.product).for_each(|(below, product)| *below = value * product);
            }
            // Each test on an input takes back what the one before it claimed for the leaves below.
            for (at, node) in nodes.iter().enumerate().skip(1).rev() {
                let (own, previous) = (visits[at], visits[node.previous as usize]);
                let gaps = (own.passes - node.share, previous.passes - nodes[node.previous as usize].share);
                let (mut integrand, mut above) = (integrands[node.input as usize], visits[node.parent as usize].below);
                for point in 0..POINTS {
                    let claim = gaps.0 * own.inverse[point] - gaps.1 * previous.inverse[point];
                    integrand[point] += own.below[point] * claim;
                    above[point] += own.below[point];
                }
                (integrands[node.input as usize], visits[node.parent as usize].below) = (integrand, above);
            }
        }
    }
}

/// The points and weights on [0, 1], by Newton's method on the Legendre polynomial.
fn gauss_legendre(count: usize) -> Vec<(f32, f32)> {
    let degree = count as f64;
    let value_and_slope = |x: f64| {
        let raise = |(lower, value), n: f64| (value, ((2.0 * n - 1.0) * x * value - (n - 1.0) * lower) / n);
        let (lower, value) = (2..=count).map(|n| n as f64).fold((1.0, x), raise);
        (value, degree * (x * value - lower) / (x * x - 1.0))
    };
    let point = |index: usize| {
        let mut x = (std::f64::consts::PI * (index as f64 + 0.75) / (degree + 0.5)).cos();
        for _ in 0..6 {
            let (value, slope) = value_and_slope(x);
            x -= value / slope;
        }
        (f64::midpoint(x, 1.0) as f32, (1.0 / ((1.0 - x * x) * value_and_slope(x).1.powi(2))) as f32)
    };
    (0..count).map(point).collect()
}
