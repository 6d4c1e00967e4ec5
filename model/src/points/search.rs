//! Exact neighbour search, with one row in each vector lane.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::best::{Best, finish, offer};
use super::scan::{each_square, lanes_where};
use super::sieve::{Sieve, sift};
use super::tree::Tree;
use super::{Groups, LANES, Lanes, Points};
use crate::vectorised;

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

impl Nearest {
    pub(super) const NONE: Self = Self { distances: [f32::MAX; LANES], indices: [0; LANES] };
}

impl Space<'_> {
    /// The `k` nearest points to each row of a group, nearest first, the earlier winning a tie.
    pub fn search(self, group: &[Lanes], k: usize) -> Vec<Nearest> {
        let order = (0..self.points.rows() as u32).collect();
        Index { order, tree: None, sieve: None, k, names_points: true }.nearest(self, group, k)
    }

    /// The same for one point, by Euclidean distance.
    pub fn closest(self, group: &[Lanes]) -> Nearest {
        closest(self, group)
    }
}

/// For each point, the index of the nearest centre and the Euclidean distance to it. Runs on the calling thread.
pub fn nearest(centres: &Points, points: &Points) -> Vec<(u32, f32)> {
    let dimensions: Vec<u32> = (0..centres.width as u32).collect();
    let space = Space { points: centres, dimensions: &dimensions, metric: Metric::Euclidean };
    let of_group = |group| {
        let Nearest { distances, indices } = space.closest(group);
        indices.into_iter().zip(distances)
    };
    points.groups().iter().flat_map(of_group).take(points.rows()).collect()
}

/// Finds `k` neighbours in the one space that it was made for, which must have more points than that.
#[derive(Clone, Debug)]
pub struct Index {
    order: Vec<u32>,
    tree: Option<Tree>,
    sieve: Option<Sieve>,
    k: usize,
    /// Distances alone are quicker to find, and leave every index 0.
    names_points: bool,
}

impl Index {
    /// How many points are sifted by the same bounds.
    const SIFTED_AT_ONCE: usize = 128;

    pub fn of(space: Space<'_>, k: usize, names_points: bool) -> Self {
        let mut order: Vec<u32> = (0..space.points.rows() as u32).collect();
        if names_points {
            // Every point that ties for the last place is looked at, so copies that can never win are left out.
            let bits = |&index: &u32| {
                let point = space.points.row(index as usize);
                space.dimensions.iter().map(|&dimension| point[dimension as usize].to_bits())
            };
            order.sort_by(|a, b| bits(a).cmp(bits(b)));
            order =
                order.chunk_by(|a, b| bits(a).eq(bits(b))).flat_map(|same| same.iter().take(k + 1)).copied().collect();
            order.sort_unstable();
        }
        let tree = Tree::of(space, &mut order);
        let sieve = (order.len() > Self::unsifted(k)).then(|| Sieve::of(space, &order)).flatten();
        Self { order, tree, sieve, k, names_points }
    }

    /// Until a search has seen so many points, too many of them are near some lane for a sieve to pay.
    fn unsifted(k: usize) -> usize {
        2 * LANES * (k + 1)
    }

    /// The order in which `rows` are quickest to search for, if it matters.
    pub fn order(&self, rows: &Groups) -> Option<Vec<u32>> {
        self.tree.as_ref().filter(|_| rows.rows > LANES).map(|tree| tree.sorted(rows))
    }

    /// As [`Space::search`], but one point that equals a row is taken for the row itself and passed over. So no row is
    /// its own neighbour, and yet a score depends on nothing but the row.
    pub fn neighbours(&self, space: Space<'_>, group: &[Lanes]) -> Vec<Nearest> {
        let mut ranks = self.nearest(space, group, self.k + 1);
        let first = ranks[0].distances;
        for lane in lanes_where(|lane| first[lane] == 0.0) {
            for rank in 0..self.k {
                ranks[rank].distances[lane] = ranks[rank + 1].distances[lane];
                ranks[rank].indices[lane] = ranks[rank + 1].indices[lane];
            }
        }
        ranks.truncate(self.k);
        ranks
    }

    /// What `measure` makes of each row, given a group and its neighbours.
    pub fn map(&self, space: Space<'_>, rows: &Groups, measure: impl Fn(&[Lanes], &[Nearest]) -> Lanes) -> Vec<f32> {
        let measure = |group: &[Lanes]| measure(group, &self.neighbours(space, group));
        let Some(order) = self.order(rows) else { return rows.map(measure) };
        let (mut results, mut group) = (vec![0.0; rows.rows], vec![[0.0; LANES]; rows.width]);
        for own in order.chunks(LANES) {
            rows.gather(own, &mut group);
            own.iter().zip(measure(&group)).for_each(|(&row, result)| results[row as usize] = result);
        }
        results
    }

    fn nearest(&self, space: Space<'_>, group: &[Lanes], count: usize) -> Vec<Nearest> {
        let (mut best, mut seen) = (Best::new(count, self.names_points, self.tree.is_none()), 0);
        let (mut lengths, mut kept) = (None, Vec::new());
        let mut scan = |places: Range<usize>, best: &mut Best| {
            for (first, indices) in
                places.clone().step_by(Self::SIFTED_AT_ONCE).zip(self.order[places].chunks(Self::SIFTED_AT_ONCE))
            {
                if let Some(sieve) = self.sieve.as_ref().filter(|_| seen >= Self::unsifted(self.k)) {
                    let lengths = lengths.get_or_insert_with(|| sieve.lengths(group));
                    sift(sieve, first, indices, group, lengths, &best.bounds, &mut kept);
                    offer(best, space, &kept, group);
                } else {
                    offer(best, space, indices, group);
                }
                seen += indices.len();
            }
        };
        match &self.tree {
            Some(tree) => tree.walk(space, group, &mut best, scan),
            None => scan(0..self.order.len(), &mut best),
        }
        finish(best, space.metric)
    }
}

vectorised! {
    fn closest(space: Space<'_>, group: &[Lanes]) -> Nearest {
        let mut best = Nearest::NONE;
        each_square(space, group, #[inline(always)] |index, squares| {
            for (lane, &square) in squares.iter().enumerate() {
                // Later points have higher indices, and bits rise with a square. So no store needs a mask.
                let held = best.distances[lane];
                best.indices[lane] = best.indices[lane].max(if square < held { index } else { 0 });
                best.distances[lane] = f32::from_bits(held.to_bits().min(square.to_bits()));
            }
            best.distances
        });
        best.distances.iter_mut().for_each(|distance| *distance = distance.sqrt());
        best
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    fn plain_sort(Space { points, dimensions, metric }: Space<'_>, row: &[f32]) -> Vec<(f32, u32)> {
        let sum = |point: &[f32]| -> f32 {
            let gaps = dimensions.iter().map(|&dimension| row[dimension as usize] - point[dimension as usize]);
            gaps.map(|gap| if metric == Metric::Euclidean { gap * gap } else { gap.abs() }).sum()
        };
        let mut sorted: Vec<(f32, u32)> = points.iter().map(sum).zip(0..).collect();
        sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
        sorted.iter().map(|&(sum, index)| (if metric == Metric::Euclidean { sum.sqrt() } else { sum }, index)).collect()
    }

    /// With 3 levels most points are copies, with 9 many tie, and with 1,000 few do. The last two are wide enough for a
    /// sieve, and one of them lies so far out that inner products keep few digits.
    #[test]
    fn every_search_gives_the_bits_of_a_plain_sort_ties_included() {
        const K: usize = 9;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let narrow = [(10, 3), (103, 4), (1001, 3), (1002, 9), (2003, 1000)].map(|case| (case, 0.0, vec![4, 0, 2]));
        let wide = [0.0, 500.0].map(|origin| ((3001, 3), origin, Vec::from_iter(0..9)));
        for ((count, levels), origin, dimensions) in narrow.into_iter().chain(wide) {
            let mut draw = |rows: usize| Points {
                width: 9,
                values: (0..9 * rows).map(|_| origin + random.random_range(0..levels) as f32 * 0.3).collect(),
            };
            let (points, rows) = (draw(count), draw(301));
            for metric in [Metric::Euclidean, Metric::Manhattan] {
                let space = Space { points: &points, dimensions: &dimensions, metric };
                let sorted: Vec<_> = rows.iter().map(|row| plain_sort(space, row)).collect();
                let group = rows.group(0).0;
                for (lane, sorted) in sorted.iter().enumerate().take(LANES) {
                    let own = |rank: &Nearest| (rank.distances[lane], rank.indices[lane]);
                    assert_eq!(space.search(&group, K).iter().map(own).collect::<Vec<_>>(), sorted[..K]);
                    assert!(metric == Metric::Manhattan || own(&space.closest(&group)) == sorted[0]);
                }
                let [named, bare] = [true, false].map(|names_points| Index::of(space, K, names_points));
                assert_eq!([named.tree.is_some(), bare.tree.is_some()], [count > 1000; 2]);
                assert_eq!(bare.sieve.is_some(), count > 3000 && metric == Metric::Euclidean);
                for rank in 0..K {
                    let other = |sorted: &Vec<(f32, u32)>| sorted[rank + usize::from(sorted[0].0 == 0.0)];
                    let (distances, indices): (Vec<f32>, Vec<f32>) =
                        sorted.iter().map(other).map(|(distance, index)| (distance, index as f32)).unzip();
                    for index in [&named, &bare] {
                        assert_eq!(index.map(space, &rows.groups(), |_, found| found[rank].distances), distances);
                    }
                    let found = named.map(space, &rows.groups(), |_, found| found[rank].indices.map(|at| at as f32));
                    assert_eq!(found, indices);
                }
            }
        }
    }
}
