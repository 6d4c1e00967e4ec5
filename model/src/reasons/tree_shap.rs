//! TreeSHAP (Lundberg et al. 2020) with input columns as the players, in time linear in a tree's size.
//!
//! Let each column be known with the chance u. A row follows a split on a known column, and otherwise divides as the
//! training weight did. A column's Shapley value is the integral, over u from 0 to 1, of the slope of the tree's mean
//! output in that column's own chance (Owen 1972). The integrand is a polynomial, so Gauss-Legendre quadrature is exact.
//!
//! At a split, the chance of moving is w + t e. Here w is the share of the weight that moved, and e is 1 − w if the row
//! moves and −w if it stays. If a share z of the weight passes the tests on that column further up, the column is known
//! with the chance t = u / (z (1 − u) + u), unless the row fails one of them, which makes e = 0. The split adds to the
//! slope e · dt/du · (the chance of reaching it) · (the mean output of those that move − that of those that stay).

use std::array::from_fn;
use std::collections::BTreeMap;

use jam_table::bins::{Block, Feature};

use super::Attribution;
use crate::forms::{Tree, Trees};
use crate::{BinSet, vectorised};

/// Rows go through a tree this many at a time, by the same arithmetic as a lone row.
const GROUP: usize = 32;
/// Fewer rows than this are quicker one by one.
const LEAST_GROUP: usize = 4;
/// Exact for twice as many columns on a path. Each leaf needs room for every point.
const MOST_POINTS: usize = 64;

struct Fork {
    leaf: u32,
    feature: u32,
    input: u32,
    /// The nearest fork above on the same input, counted from 1, or else 0.
    previous: u32,
    /// The sign of e at that fork, for a row that comes this way.
    side: f32,
    /// w, which is neither 0 nor 1.
    share: f32,
    moves: Test,
}

enum Test {
    /// One of [`BinSet::runs`].
    Run(u8, u8),
    Set(Box<BinSet>),
}

struct Branching {
    /// Fork `i` makes the leaf `i + 1`.
    forks: Vec<Fork>,
    /// The weight of each quadrature point.
    weights: Vec<f32>,
    /// Fork by fork, t and dt/du at each point.
    knowing: Vec<[f32; 2]>,
    values: Vec<f32>,
}

pub(super) struct TreeShap {
    /// By the class that they speak for, since most classes have no part in a row's reasons.
    trees: BTreeMap<Option<u8>, Vec<Branching>>,
    baseline: Vec<f32>,
}

impl TreeShap {
    pub fn new(form: &Trees, features: &[Feature]) -> Self {
        let (mut baseline, mut trees, mut rules) = (form.base.clone(), BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for tree in &form.trees {
            // A leaf that no row reached still needs a share to divide by.
            let least = tree.covers.iter().sum::<f32>().max(1e-9) * 1e-9;
            let covers: Vec<f32> = tree.covers.iter().map(|cover| cover.max(least)).collect();
            let (first_class, total) = (tree.class.map_or(0, usize::from), covers.iter().sum::<f32>());
            for (values, cover) in tree.values.chunks(tree.width()).zip(&covers) {
                baseline[first_class..].iter_mut().zip(values).for_each(|(mean, value)| *mean += value * cover / total);
            }
            let (forks, passing, inputs) = forks_of(tree, covers, features);
            let count = inputs.div_ceil(2).clamp(1, MOST_POINTS);
            let points = rules.entry(count).or_insert_with(|| gauss_legendre(count));
            let mut knowing = Vec::with_capacity(forks.len() * points.len());
            for z in passing {
                knowing.extend(points.iter().map(|&(u, _)| {
                    let whole = z * (1.0 - u) + u;
                    [u / whole, z / (whole * whole)]
                }));
            }
            let weights = points.iter().map(|&(_, weight)| weight).collect();
            trees.entry(tree.class).or_default().push(Branching {
                forks,
                weights,
                knowing,
                values: tree.values.clone(),
            });
        }
        Self { trees, baseline }
    }
}

/// A tree's forks, z for each, and the most distinct inputs on any path.
fn forks_of(tree: &Tree, mut covers: Vec<f32>, features: &[Feature]) -> (Vec<Fork>, Vec<f32>, usize) {
    let mut shares = vec![[0.0; 2]; tree.splits.len()];
    for (index, split) in tree.splits.iter().enumerate().rev() {
        let sides = [covers[split.leaf as usize], covers[index + 1]];
        covers[split.leaf as usize] = sides[0] + sides[1];
        shares[index] = sides.map(|side| side / covers[split.leaf as usize]);
    }
    // Each leaf so far, and each fork, hangs from one side of a fork.
    let (mut ends, mut parents) = (vec![None], Vec::<Option<(usize, usize)>>::new());
    let (mut forks, mut passing, mut inputs) = (Vec::<Fork>::new(), Vec::new(), Vec::new());
    for (index, split) in tree.splits.iter().enumerate() {
        let (parent, input) = (ends[split.leaf as usize].replace((index, 0)), features[split.feature as usize].input);
        let previous = std::iter::successors(parent, |&(at, _)| parents[at]).find(|&(at, _)| forks[at].input == input);
        ends.push(Some((index, 1)));
        parents.push(parent);
        passing.push(previous.map_or(1.0, |(at, side)| passing[at] * shares[at][side]));
        inputs.push(parent.map_or(0, |(at, _)| inputs[at]) + usize::from(previous.is_none()));
        let (previous, side) = previous.map_or((0, 1.0), |(at, side)| (at as u32 + 1, [-1.0, 1.0][side]));
        let moves = match split.moves.only_run() {
            Some((first, extent)) => Test::Run(first, extent),
            None => Test::Set(Box::new(split.moves)),
        };
        let (leaf, feature) = (split.leaf, split.feature);
        forks.push(Fork { leaf, feature, input, previous, side, share: shares[index][1].min(1f32.next_down()), moves });
    }
    (forks, passing, inputs.into_iter().max().unwrap_or(0))
}

impl Attribution for TreeShap {
    fn baseline(&self) -> Vec<f32> {
        self.baseline.clone()
    }

    fn attribute(&self, block: Block<'_>, factors: &[Vec<f32>], contributions: &mut [Vec<f32>]) {
        for (class, trees) in &self.trees {
            let classes = class.map_or(0..self.baseline.len(), |class| class.into()..usize::from(class) + 1);
            let factors: Vec<&[f32]> = factors.iter().map(|factors| &factors[classes.clone()]).collect();
            let rows = Vec::from_iter((0..block.rows).filter(|&row| factors[row].iter().any(|&factor| factor != 0.0)));
            for rows in rows.chunks(GROUP) {
                if rows.len() >= LEAST_GROUP {
                    attribute_rows::<GROUP>(trees, block, rows, &factors, contributions);
                } else {
                    rows.chunks(1).for_each(|row| attribute_rows::<1>(trees, block, row, &factors, contributions));
                }
            }
        }
    }
}

/// For up to `N` of a block's rows.
fn attribute_rows<const N: usize>(
    trees: &[Branching],
    block: Block<'_>,
    rows: &[usize],
    factors: &[&[f32]],
    contributions: &mut [Vec<f32>],
) {
    let rows_in_full: [usize; N] = from_fn(|place| rows[place.min(rows.len() - 1)]);
    let bins: Vec<[u8; N]> = block.lanes.iter().map(|lane| rows_in_full.map(|row| lane[row])).collect();
    let factors = Vec::from_iter((0..factors[0].len()).map(|class| rows_in_full.map(|row| factors[row][class])));
    let mut sums = vec![[0.0; N]; contributions[0].len()];
    add_integrals(trees, &bins, &factors, &mut sums);
    for (place, &row) in rows.iter().enumerate() {
        contributions[row].iter_mut().zip(&sums).for_each(|(contribution, sums)| *contribution += sums[place]);
    }
}

/// `length` arrays of `room`, placed so that no vector that is read from them straddles two lines of the cache.
fn aligned<const N: usize>(room: &mut Vec<f32>, length: usize) -> &mut [[f32; N]] {
    const LINE_BYTES: usize = 64;
    room.resize(room.len().max(length * N + LINE_BYTES), 0.0);
    let skipped = room.as_ptr().addr().wrapping_neg() % LINE_BYTES / size_of::<f32>();
    room[skipped..].as_chunks_mut().0
}

vectorised! {
    /// Each array has a place for each row. `sums` has one array for each input.
    fn add_integrals<const N: usize>(trees: &[Branching], bins: &[[u8; N]], factors: &[[f32; N]], sums: &mut [[f32; N]]) {
        let mut room = Vec::new();
        for tree in trees {
            let leaves = tree.forks.len() + 1;
            let (pulls, slots) = aligned::<N>(&mut room, leaves * (1 + tree.weights.len())).split_at_mut(leaves);
            tree.find_pulls(bins, pulls);
            // The usual numbers of points get loops that are unrolled.
            match tree.weights.len() {
                3 => tree.add_integrals(3, &pulls[1..], factors, slots, sums),
                4 => tree.add_integrals(4, &pulls[1..], factors, slots, sums),
                points => tree.add_integrals(points, &pulls[1..], factors, slots, sums),
            }
        }
    }
}

impl Branching {
    /// e for each fork, after one that lets every row pass.
    #[inline(always)]
    fn find_pulls<const N: usize>(&self, bins: &[[u8; N]], pulls: &mut [[f32; N]]) {
        let number = |holds: bool| f32::from(u8::from(holds));
        pulls[0] = [1.0; N];
        for (index, fork) in self.forks.iter().enumerate() {
            let (bins, previous, mut pull) = (bins[fork.feature as usize], pulls[fork.previous as usize], [0.0; N]);
            match &fork.moves {
                &Test::Run(first, extent) => {
                    (0..N).for_each(|row| pull[row] = number(bins[row].wrapping_sub(first) <= extent));
                }
                Test::Set(set) => (0..N).for_each(|row| pull[row] = number(set.contains(bins[row]))),
            }
            for row in 0..N {
                pull[row] = (pull[row] - fork.share) * number(previous[row] * fork.side > 0.0);
            }
            pulls[index + 1] = pull;
        }
    }

    /// `slots` is room to work in, with `points` of them for each leaf.
    #[inline(always)]
    fn add_integrals<const N: usize>(
        &self,
        points: usize,
        pulls: &[[f32; N]],
        factors: &[[f32; N]],
        slots: &mut [[f32; N]],
        sums: &mut [[f32; N]],
    ) {
        // A leaf's slots first hold its mean output.
        for (slots, values) in slots.chunks_exact_mut(points).zip(self.values.chunks_exact(factors.len())) {
            let mut output = factors[0].map(|factor| values[0] * factor);
            for (value, factors) in values.iter().zip(factors).skip(1) {
                (0..N).for_each(|row| output[row] += value * factors[row]);
            }
            slots.fill(output);
        }
        let forks = || self.forks.iter().zip(pulls).zip(self.knowing.chunks_exact(points)).enumerate();
        // Each fork is undone, and leaves the gap between its two sides in the slots of the leaf that it made.
        for (index, ((&Fork { leaf, share, .. }, &pull), knowing)) in forks().rev() {
            let (earlier, own) = slots.split_at_mut((index + 1) * points);
            let sides = earlier[leaf as usize * points..][..points].iter_mut().zip(&mut own[..points]);
            for ((staying, moving), &[t, _]) in sides.zip(knowing) {
                let (mut mean, mut gap) = (*staying, *moving);
                for row in 0..N {
                    gap[row] -= mean[row];
                    mean[row] += (share + t * pull[row]) * gap[row];
                }
                (*staying, *moving) = (mean, gap);
            }
        }
        // On the way back down, the slots of the leaves so far hold the chance of reaching them, times the weight.
        slots.iter_mut().zip(&self.weights).for_each(|(slot, &weight)| *slot = [weight; N]);
        for (index, ((&Fork { leaf, share, input, .. }, &pull), knowing)) in forks() {
            let (earlier, own) = slots.split_at_mut((index + 1) * points);
            let sides = earlier[leaf as usize * points..][..points].iter_mut().zip(&mut own[..points]);
            let mut integral = [0.0; N];
            for ((staying, moving), &[t, slope]) in sides.zip(knowing) {
                let (mut stays, gap, mut moves) = (*staying, *moving, [0.0; N]);
                for row in 0..N {
                    integral[row] += slope * stays[row] * gap[row];
                    moves[row] = (share + t * pull[row]) * stays[row];
                    stays[row] -= moves[row];
                }
                (*staying, *moving) = (stays, moves);
            }
            let sums = &mut sums[input as usize];
            (0..N).for_each(|row| sums[row] += pull[row] * integral[row]);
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
