//! Exact neighbour search by brute force, with one row in each vector lane.
//!
//! A distance is summed from differences, in one order and with no fused multiply-add. So it is the same on every
//! processor and in every batch, and that between equal points is exactly 0.

use serde::{Deserialize, Serialize};

use super::Points;
use crate::vectorised;

/// How many rows are searched for together.
pub const LANES: usize = 32;
pub type Lanes = [f32; LANES];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Metric {
    #[default]
    Euclidean,
    Manhattan,
}

/// Some points, seen in some of their dimensions.
#[derive(Clone, Copy)]
pub struct Space<'a> {
    pub points: &'a Points,
    pub dimensions: &'a [u32],
    pub metric: Metric,
}

/// For each lane, a neighbour of one rank.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Nearest {
    pub distances: Lanes,
    pub indices: [u32; LANES],
}

impl Space<'_> {
    /// The `k` nearest points to each row of a [group](Points::group), nearest first, the earlier winning a tie.
    pub fn search(self, group: &[Lanes], k: usize) -> Vec<Nearest> {
        let mut ranks = vec![Nearest { distances: [f32::MAX; LANES], indices: [0; LANES] }; k];
        match self.metric {
            Metric::Euclidean => keep_nearest_squared(self, group, &mut ranks),
            Metric::Manhattan => keep_nearest_absolute(self, group, &mut ranks),
        }
        ranks
    }

    /// The same, but one point that equals a row is taken for the row itself and passed over. So no row is its own
    /// neighbour, and yet a score depends on nothing but the row. There must be more than `k` points.
    pub fn neighbours(self, group: &[Lanes], k: usize) -> Vec<Nearest> {
        let mut ranks = self.search(group, k + 1);
        let first = ranks[0].distances;
        for lane in (0..LANES).filter(|&lane| first[lane] == 0.0) {
            for rank in 0..k {
                ranks[rank].distances[lane] = ranks[rank + 1].distances[lane];
                ranks[rank].indices[lane] = ranks[rank + 1].indices[lane];
            }
        }
        ranks.truncate(k);
        ranks
    }
}

/// For each point, the index of the nearest centre and the Euclidean distance to it. Runs on the calling thread.
pub fn nearest(centres: &Points, points: &Points) -> Vec<(u32, f32)> {
    let dimensions: Vec<u32> = (0..centres.width as u32).collect();
    let space = Space { points: centres, dimensions: &dimensions, metric: Metric::Euclidean };
    let of_group = |index| {
        let (group, rows) = points.group(index);
        let Nearest { distances, indices } = space.search(&group, 1)[0];
        indices.into_iter().zip(distances).take(rows)
    };
    (0..points.group_count()).flat_map(of_group).collect()
}

// These compile to one instruction each, which `f32::min` and `f32::max` do not.
#[inline(always)]
pub(crate) fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(always)]
pub(crate) fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// Shows `visit` the points in turn, each with the sum of `term` over each lane's differences from it. `visit` returns a
/// bound for each lane, and a point that is nearer than that in no lane may be skipped.
#[inline(always)]
pub(crate) fn each_distance(
    Space { points, dimensions, .. }: Space<'_>,
    group: &[Lanes],
    term: impl Fn(f32) -> f32,
    mut visit: impl FnMut(u32, &Lanes) -> Lanes,
) {
    let (count, width, mut bounds) = (points.rows(), group.len(), [f32::MAX; LANES]);
    // Four points at once share the loads of the group, and hide each other's latency.
    for first in (0..count).step_by(4) {
        let mut rows = [&points.values[..width]; 4];
        for (row, index) in rows.iter_mut().zip(first..count) {
            *row = &points.values[index * width..];
        }
        let rows = [&rows[0][..width], &rows[1][..width], &rows[2][..width], &rows[3][..width]];
        let mut sums = [[0.0; LANES]; 4];
        for &dimension in dimensions {
            let lanes = group[dimension as usize];
            for (sums, row) in sums.iter_mut().zip(rows) {
                let coordinate = row[dimension as usize];
                sums.iter_mut().zip(lanes).for_each(|(sum, value)| *sum += term(value - coordinate));
            }
        }
        let mut least = [0.0; LANES];
        for (lane, least) in least.iter_mut().enumerate() {
            *least = lesser(lesser(sums[0][lane], sums[1][lane]), lesser(sums[2][lane], sums[3][lane]));
        }
        if is_any_less(&least, &bounds) {
            // A copy, since indexing the sums themselves would keep them out of the registers.
            let finished = sums;
            for (sums, index) in std::hint::black_box(&finished).iter().zip(first..count) {
                bounds = visit(index as u32, sums);
            }
        }
    }
}

#[inline(always)]
fn is_any_less(left: &Lanes, right: &Lanes) -> bool {
    left.iter().zip(right).fold(false, |any, (left, right)| any | (left < right))
}

/// Puts a point in its place in each lane, from the last rank up, and returns the last rank's distances.
#[inline(always)]
fn insert(ranks: &mut [Nearest], index: u32, distances: &Lanes) -> Lanes {
    const TOP: Nearest = Nearest { distances: [f32::MIN; LANES], indices: [0; LANES] };
    for place in (0..ranks.len()).rev() {
        let (earlier, rest) = ranks.split_at_mut(place);
        let (above, rank) = (earlier.last().unwrap_or(&TOP), &mut rest[0]);
        if !is_any_less(distances, &rank.distances) {
            break;
        }
        move_down(rank, above, index, distances);
    }
    ranks[ranks.len() - 1].distances
}

/// In each lane, `rank` keeps its point, or takes the new one, or takes that from `above` if the new one is nearer still.
#[inline(always)]
fn move_down(rank: &mut Nearest, above: &Nearest, index: u32, distances: &Lanes) {
    for (lane, &new) in distances.iter().enumerate() {
        let (held, held_index, above_index) = (rank.distances[lane], rank.indices[lane], above.indices[lane]);
        let entering = if new < above.distances[lane] { above_index } else { index };
        rank.indices[lane] = if new < held { entering } else { held_index };
        rank.distances[lane] = lesser(greater(new, above.distances[lane]), held);
    }
}

vectorised! {
    fn keep_nearest_squared(space: Space<'_>, group: &[Lanes], ranks: &mut [Nearest]) {
        each_distance(space, group, |gap| gap * gap, #[inline(always)] |index, sums| insert(ranks, index, sums));
        ranks.iter_mut().for_each(|rank| rank.distances.iter_mut().for_each(|distance| *distance = distance.sqrt()));
    }
}

vectorised! {
    fn keep_nearest_absolute(space: Space<'_>, group: &[Lanes], ranks: &mut [Nearest]) {
        each_distance(space, group, f32::abs, #[inline(always)] |index, sums| insert(ranks, index, sums));
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn the_search_gives_the_bits_of_a_plain_sort_ties_included() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut draw = |rows: usize| Points {
            width: 5,
            values: (0..5 * rows).map(|_| random.random_range(0..4) as f32 * 0.3).collect(),
        };
        let (points, rows, dimensions) = (draw(203), draw(45), [4, 0, 2]);
        for (metric, index) in [(Metric::Euclidean, 0), (Metric::Euclidean, 1), (Metric::Manhattan, 0)] {
            let (group, filled) = rows.group(index);
            let found = Space { points: &points, dimensions: &dimensions, metric }.search(&group, 9);
            for lane in 0..filled {
                let row = rows.row(index * LANES + lane);
                let sum = |point: &[f32]| -> f32 {
                    let gaps = dimensions.iter().map(|&dimension| row[dimension as usize] - point[dimension as usize]);
                    gaps.map(|gap| if metric == Metric::Euclidean { gap * gap } else { gap.abs() }).sum()
                };
                let mut sorted: Vec<(f32, u32)> = points.iter().map(sum).zip(0..).collect();
                sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
                for (rank, (sum, point)) in found.iter().zip(sorted) {
                    let distance = if metric == Metric::Euclidean { sum.sqrt() } else { sum };
                    assert_eq!((rank.distances[lane], rank.indices[lane]), (distance, point));
                }
            }
        }
    }
}
