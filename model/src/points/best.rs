//! The nearest points so far to each row of a group.

use super::scan::{four_sums, is_any_less, is_any_within, lanes_where};
use super::{LANES, Lanes, Metric, Nearest, Space};
use crate::vectorised;

/// It keeps only the least sums in order. Moving indices along with them would cost several times as much, so the points
/// are named at the end. The bits of a sum rise with it.
pub(super) struct Best {
    ranks: Vec<Nearest>,
    /// No point matters unless its sum is less in some lane.
    pub bounds: Lanes,
    /// Each point that mattered, with its sums, if points are to be named.
    candidates: Option<Vec<(u32, Lanes)>>,
    /// Points come out of order, so one that ties for the last place may be the earlier.
    admits_ties: bool,
}

vectorised! {
    pub(super) fn offer(best: &mut Best, space: Space<'_>, indices: &[u32], group: &[Lanes]) {
        let mut sums = [[0.0; LANES]; 4];
        for indices in indices.chunks(4) {
            match space.metric {
                Metric::Euclidean => four_sums(space, indices, group, |gap| gap * gap, &mut sums),
                Metric::Manhattan => four_sums(space, indices, group, f32::abs, &mut sums),
            }
            if is_any_within(&sums, &best.bounds) {
                best.admit(indices, &mut sums);
            }
        }
    }
}

vectorised! {
    /// The distances, with their points if those are to be named.
    pub(super) fn finish(mut best: Best, metric: Metric) -> Vec<Nearest> {
        best.name_points();
        for rank in best.ranks.iter_mut().filter(|_| metric == Metric::Euclidean) {
            for distance in &mut rank.distances {
                *distance = distance.sqrt();
            }
        }
        best.ranks
    }
}

impl Best {
    pub fn new(count: usize, names_points: bool, is_in_order: bool) -> Self {
        Self {
            ranks: vec![Nearest::NONE; count],
            bounds: [f32::MAX; LANES],
            candidates: names_points.then(|| Vec::with_capacity(LANES * count)),
            admits_ties: names_points && !is_in_order,
        }
    }

    #[inline(always)]
    fn admit(&mut self, indices: &[u32], sums: &mut [Lanes; 4]) {
        if let Some(candidates) = &mut self.candidates {
            for (&index, sums) in indices.iter().zip(&*sums) {
                if is_any_less(sums, &self.bounds) {
                    candidates.push((index, *sums));
                }
            }
        }
        if indices.len() < 4 {
            sums[indices.len()..].fill([f32::MAX; LANES]);
        }
        // Seldom do two of the four enter in one lane, so once each lane has them in order, one pass mostly does.
        let [a, b, c, d] = sums;
        exchange(a, b);
        exchange(c, d);
        exchange(a, c);
        exchange(b, d);
        exchange(b, c);
        for place in 0..4 {
            let mut entering = sums[place];
            self.ranks.iter_mut().for_each(|rank| exchange(&mut rank.distances, &mut entering));
            let last = &self.ranks[self.ranks.len() - 1].distances;
            if place == 3 || !is_any_less(&sums[place + 1], last) {
                break;
            }
        }
        for (bound, last) in self.bounds.iter_mut().zip(self.ranks[self.ranks.len() - 1].distances) {
            *bound = f32::from_bits(last.to_bits() + u32::from(self.admits_ties));
        }
    }

    #[inline(always)]
    fn name_points(&mut self) {
        let Some(candidates) = &self.candidates else { return };
        let (count, last) = (self.ranks.len(), self.ranks[self.ranks.len() - 1].distances);
        let mut keys: [Vec<u64>; LANES] = std::array::from_fn(|_| Vec::with_capacity(count));
        for (index, sums) in candidates {
            for lane in lanes_where(|lane| sums[lane] <= last[lane]) {
                keys[lane].push(u64::from(sums[lane].to_bits()) << 32 | u64::from(*index));
            }
        }
        for (lane, keys) in keys.iter_mut().enumerate() {
            keys.sort_unstable();
            self.ranks.iter_mut().zip(&*keys).for_each(|(rank, &key)| rank.indices[lane] = key as u32);
        }
    }
}

/// Leaves the lesser of each lane in `low`, and the greater in `high`.
#[inline(always)]
fn exchange(low: &mut Lanes, high: &mut Lanes) {
    for lane in 0..LANES {
        // A choice between floats would compile to a masked store, which some processors take ten times as long over.
        let (a, b) = (low[lane].to_bits(), high[lane].to_bits());
        (low[lane], high[lane]) = (f32::from_bits(a.min(b)), f32::from_bits(a.max(b)));
    }
}
