//! A k-d tree, after Friedman, Bentley and Finkel (1977), which a whole group of rows walks together.
//!
//! The distance to a box is summed like that to a point, and rounding keeps order. So no point in a box is nearer than
//! the box, to the bit, and a search finds exactly what a scan of every point would.

use std::ops::Range;

use super::best::Best;
use super::scan::{greater, is_any_less, lesser};
use super::{Groups, LANES, Lanes, Metric, Space};
use crate::vectorised;

/// Nodes lie level by level, so those below node n are 2n + 1 and 2n + 2.
#[derive(Clone, Debug)]
pub(super) struct Tree {
    points: usize,
    /// For each node that is no leaf, a dimension and the cut above which a row goes right.
    splits: Vec<(u32, f32)>,
    /// For each node, its points' lowest and highest coordinate in each of the space's dimensions.
    boxes: Vec<[f32; 2]>,
}

/// The leaf that each lane reaches in a whole tree of `splits`.
#[inline(always)]
pub(crate) fn leaves(splits: &[(u32, f32)], group: &[Lanes]) -> [usize; LANES] {
    let mut nodes = [0; LANES];
    if let Some(&(dimension, cut)) = splits.first() {
        nodes.iter_mut().zip(group[dimension as usize]).for_each(|(node, value)| *node = 1 + usize::from(value > cut));
    }
    for _ in 1..(splits.len() + 1).ilog2() {
        for (lane, node) in nodes.iter_mut().enumerate() {
            let (dimension, cut) = splits[*node];
            *node = 2 * *node + 1 + usize::from(group[dimension as usize][lane] > cut);
        }
    }
    nodes.iter_mut().for_each(|node| *node -= splits.len());
    nodes
}

impl Tree {
    /// With fewer levels too little is passed over to pay for putting rows in order.
    const LEAST_DEPTH: u32 = 3;

    /// Puts the points of `order` leaf by leaf. `None` if they are too few for so many dimensions.
    pub fn of(space: Space<'_>, order: &mut [u32]) -> Option<Self> {
        let width = space.dimensions.len();
        // Boxes rule out less in more dimensions, so there they must cost less beside their points.
        let leaves = order.len().div_ceil(32.max(6 * width)).next_power_of_two();
        if leaves.ilog2() < Self::LEAST_DEPTH {
            return None;
        }
        let boxes = vec![[f32::MAX, f32::MIN]; (2 * leaves - 1) * width];
        let mut tree = Self { points: order.len(), splits: vec![(0, 0.0); leaves - 1], boxes };
        (0..leaves - 1).for_each(|node| tree.split(space, order, node));
        for node in leaves - 1..2 * leaves - 1 {
            for place in tree.places(node) {
                let point = space.points.row(order[place] as usize);
                for ([low, high], &dimension) in tree.boxes[node * width..].iter_mut().zip(space.dimensions) {
                    (*low, *high) = (low.min(point[dimension as usize]), high.max(point[dimension as usize]));
                }
            }
        }
        for place in (0..(leaves - 1) * width).rev() {
            let [left, right] = [1, 2].map(|side| tree.boxes[(2 * (place / width) + side) * width + place % width]);
            tree.boxes[place] = [left[0].min(right[0]), left[1].max(right[1])];
        }
        Some(tree)
    }

    /// Where a node's points lie in the order. They come in fours, as they are scanned.
    #[inline(always)]
    fn places(&self, node: usize) -> Range<usize> {
        let (depth, count) = ((node + 1).ilog2(), self.points);
        let start = |across: usize| count.min(4 * ((count.div_ceil(4) * across) >> depth));
        start(node + 1 - (1 << depth))..start(node + 2 - (1 << depth))
    }

    /// At the median of the dimension in which a few of the node's points vary most.
    fn split(&mut self, Space { points, dimensions, .. }: Space<'_>, order: &mut [u32], node: usize) {
        let (places, left) = (self.places(node), self.places(2 * node + 1).len());
        let own = &mut order[places];
        let coordinate = |index: u32, dimension: u32| points.row(index as usize)[dimension as usize];
        let spread = |dimension: u32| {
            let few = || own.iter().step_by(own.len().div_ceil(32)).map(|&index| coordinate(index, dimension));
            let mean = few().sum::<f32>() / few().len() as f32;
            (few().map(|value| (value - mean).abs()).sum::<f32>(), dimension)
        };
        let widest = dimensions.iter().copied().map(spread).max_by(|a, b| a.0.total_cmp(&b.0));
        let dimension = widest.map_or(0, |(_, dimension)| dimension);
        let mut keyed: Vec<(f32, u32)> = own.iter().map(|&index| (coordinate(index, dimension), index)).collect();
        self.splits[node] = (dimension, keyed.select_nth_unstable_by(left, |a, b| a.0.total_cmp(&b.0)).1.0);
        own.iter_mut().zip(keyed).for_each(|(place, (_, index))| *place = index);
    }

    /// The rows leaf by leaf, so that those of one group are near each other and need the same leaves.
    pub fn sorted(&self, rows: &Groups) -> Vec<u32> {
        let inner = self.splits.len();
        let mut leaves = Vec::from_iter(rows.iter().map(|group| leaves(&self.splits, group))).into_flattened();
        leaves.truncate(rows.rows);
        let (mut starts, mut sorted) = (vec![0; inner + 2], vec![0; rows.rows]);
        leaves.iter().for_each(|leaf| starts[leaf + 1] += 1);
        (1..starts.len()).for_each(|leaf| starts[leaf] += starts[leaf - 1]);
        for (row, leaf) in (0..).zip(leaves) {
            sorted[starts[leaf]] = row;
            starts[leaf] += 1;
        }
        sorted
    }

    /// Calls `scan` with the places of each leaf that is then within the bounds of `best` in some lane.
    pub fn walk(
        &self,
        space: Space<'_>,
        group: &[Lanes],
        best: &mut Best,
        mut scan: impl FnMut(Range<usize>, &mut Best),
    ) {
        let mut path = Vec::with_capacity(2 + self.splits.len().ilog2() as usize);
        path.push((0, [0.0; LANES]));
        while let Some(leaf) = next_leaf(self, &mut path, space, group, &best.bounds) {
            scan(self.places(leaf), best);
        }
    }
}

vectorised! {
    /// `path` has the nodes that are yet to be visited, each with its sums.
    fn next_leaf(tree: &Tree, path: &mut Vec<(usize, Lanes)>, space: Space<'_>, group: &[Lanes], bounds: &Lanes) -> Option<usize> {
        let mut sums = [[0.0; LANES]; 2];
        loop {
            let (node, is_within) = path.last().map(|(node, sums)| (*node, is_any_less(sums, bounds)))?;
            path.pop();
            if !is_within {
                continue;
            } else if node >= tree.splits.len() {
                return Some(node);
            }
            for (side, sums) in sums.iter_mut().enumerate() {
                let ends = &tree.boxes[(2 * node + 1 + side) * space.dimensions.len()..];
                match space.metric {
                    Metric::Euclidean => box_sums(ends, space.dimensions, group, |gap| gap * gap, sums),
                    Metric::Manhattan => box_sums(ends, space.dimensions, group, f32::abs, sums),
                }
            }
            // The side that most lanes are nearer to comes first, and may rule out the other.
            let mut votes = 0;
            for (left, right) in sums[0].iter().zip(&sums[1]) {
                votes += i32::from(right < left) - i32::from(left < right);
            }
            let first = usize::from(votes > 0);
            path.push((2 * node + 2 - first, sums[1 - first]));
            path.push((2 * node + 1 + first, sums[first]));
        }
    }
}

#[inline(always)]
fn box_sums(ends: &[[f32; 2]], dimensions: &[u32], group: &[Lanes], term: impl Fn(f32) -> f32, out: &mut Lanes) {
    let mut sums = [0.0; LANES];
    for (&dimension, &[low, high]) in dimensions.iter().zip(ends) {
        for (sum, value) in sums.iter_mut().zip(group[dimension as usize]) {
            *sum += term(value - lesser(greater(value, low), high));
        }
    }
    *out = sums;
    std::hint::black_box(out);
}
