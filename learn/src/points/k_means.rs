//! k-means by Lloyd's steps, from starts drawn after Arthur and Vassilvitskii (2007).

use jam_model::points::{Groups, Metric, Nearest, Points, Space};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rayon::prelude::*;

const MOST_STEPS: usize = 300;
/// Steps end once one saves less than this share of the squared error.
const LEAST_GAIN: f64 = 1e-4;

pub struct Clusters {
    pub centres: Points,
    /// For each point, its nearest centre.
    pub members: Vec<u32>,
    /// For each point, its distance from that centre.
    pub distances: Vec<f32>,
}

impl Clusters {
    fn around(centres: Points, points: &Groups) -> Self {
        let dimensions: Vec<u32> = (0..points.width as u32).collect();
        let space = Space { points: &centres, dimensions: &dimensions, metric: Metric::Euclidean };
        // Less work than this is done before another thread has woken.
        let least = (1 << 14) / centres.values.len().max(1);
        let groups = points.lanes.par_chunks(points.width).with_min_len(least);
        let nearest: Vec<Nearest> = groups.map(|group| space.closest(group)).collect();
        let mut members = Vec::from_iter(nearest.iter().map(|nearest| nearest.indices)).into_flattened();
        let mut distances = Vec::from_iter(nearest.iter().map(|nearest| nearest.distances)).into_flattened();
        members.truncate(points.rows);
        distances.truncate(points.rows);
        Self { centres, members, distances }
    }

    /// How many points each centre has.
    pub fn sizes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.centres.rows()];
        self.members.iter().for_each(|&centre| sizes[centre as usize] += 1);
        sizes
    }

    fn error(&self) -> f64 {
        self.distances.iter().map(|&distance| f64::from(distance).powi(2)).sum()
    }

    /// Each cluster's mean. An empty cluster starts again at the farthest point.
    fn means(&self, points: &Points) -> Points {
        let mut sums = vec![0.0; self.centres.values.len()];
        for (point, &centre) in points.iter().zip(&self.members) {
            let sums = &mut sums[centre as usize * points.width..];
            sums.iter_mut().zip(point).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        let mut means = Points { width: points.width, values: Vec::with_capacity(sums.len()) };
        for (sums, size) in sums.chunks(points.width).zip(self.sizes()) {
            if size > 0 {
                means.values.extend(sums.iter().map(|sum| (sum / size as f64) as f32));
            } else {
                let farthest = (0..points.rows()).max_by(|&a, &b| self.distances[a].total_cmp(&self.distances[b]));
                means.values.extend(points.row(farthest.unwrap_or(0)));
            }
        }
        means
    }
}

/// At most `k` clusters, none of them empty. Runs on the current rayon pool.
pub fn k_means(points: &Points, k: usize, seed: u64) -> Clusters {
    let groups = &points.groups();
    let mut clusters = Clusters::around(starts(points, groups, k, seed), groups);
    for _ in 0..MOST_STEPS {
        let before = clusters.error();
        clusters = Clusters::around(clusters.means(points), groups);
        if clusters.error() >= before * (1.0 - LEAST_GAIN) {
            break;
        }
    }
    let held: Vec<u32> = (0..).zip(clusters.sizes()).filter(|&(_, size)| size > 0).map(|(centre, _)| centre).collect();
    if held.len() == clusters.centres.rows() {
        clusters
    } else {
        Clusters::around(clusters.centres.select(&held), groups)
    }
}

/// Each is drawn with a chance in proportion to its squared distance from the nearest one so far.
fn starts(points: &Points, groups: &Groups, k: usize, seed: u64) -> Points {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let (mut chosen, mut chances) = (Vec::new(), vec![1.0; points.rows()]);
    while chosen.len() < k.max(1) {
        let mut left = random.random::<f64>() * chances.iter().sum::<f64>();
        let is_drawn = |chance: &f64| {
            left -= chance;
            left < 0.0
        };
        let Some(drawn) = chances.iter().position(is_drawn) else { break };
        let distances = Clusters::around(points.select(&[drawn as u32]), groups).distances;
        for (chance, distance) in chances.iter_mut().zip(distances) {
            let square = f64::from(distance).powi(2);
            *chance = if chosen.is_empty() { square } else { chance.min(square) };
        }
        chosen.push(drawn as u32);
    }
    points.select(&chosen)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_clumps_are_found_and_copies_make_no_more() {
        let points = Points { width: 1, values: vec![0.0, 1.0, 2.0, 50.0, 52.0, 100.0] };
        for seed in 0..10 {
            let mut centres = k_means(&points, 3, seed).centres.values;
            centres.sort_by(f32::total_cmp);
            assert_eq!(centres, [1.0, 51.0, 100.0]);
        }
        let copies = k_means(&Points { width: 2, values: [[1.0, 2.0], [3.0, 4.0]].repeat(40).concat() }, 8, 0);
        assert_eq!((copies.sizes(), copies.error()), (vec![40, 40], 0.0));
    }
}
