//! Rules out far points by inner products, which take half the work of differences.
//!
//! ‖p − q‖² = ‖p‖² + ‖q‖² − 2 p·q loses digits, so it never gives a distance. It only says which points need theirs worked
//! out, with a margin that covers every rounding in both ways of summing.

use super::scan::{HALF, is_any_less, is_any_within};
use super::{LANES, Lanes, Metric, Space};
use crate::vectorised;

#[derive(Clone, Debug)]
pub(super) struct Sieve {
    /// For each four points, a little under half their squared lengths, and then their coordinates.
    fours: Vec<[f32; 4]>,
    /// As a share of a squared length: eight times the most that one sum can be out by.
    margin: f32,
}

/// Covers what underflows.
const TINY: f32 = 1e-30;

impl Sieve {
    /// In fewer dimensions, looking at a sum costs as much as making it.
    const LEAST_WIDTH: usize = 8;

    /// For the points of `order`. It is a copy of them, so there is none for a space that shares them with others.
    pub fn of(Space { points, dimensions, metric }: Space<'_>, order: &[u32]) -> Option<Self> {
        let width = points.width;
        if metric != Metric::Euclidean || width < Self::LEAST_WIDTH || !dimensions.iter().copied().eq(0..width as u32) {
            return None;
        }
        let margin = 4.0 * (width + 4) as f32 * f32::EPSILON;
        let mut fours = vec![[0.0; 4]; order.len().div_ceil(4) * (1 + width)];
        for (four, indices) in fours.chunks_exact_mut(1 + width).zip(order.chunks(4)) {
            for (place, point) in indices.iter().map(|&index| points.row(index as usize)).enumerate() {
                four[0][place] = 0.5 * (1.0 - margin) * point.iter().map(|value| value * value).sum::<f32>();
                four[1..].iter_mut().zip(point).for_each(|(coordinates, &value)| coordinates[place] = value);
            }
        }
        Some(Self { fours, margin })
    }

    /// A little under each row's squared length.
    #[inline(always)]
    pub fn lengths(&self, group: &[Lanes]) -> Lanes {
        let mut sums = [0.0; LANES];
        for lanes in group {
            sums.iter_mut().zip(lanes).for_each(|(sum, value)| *sum += (1.0 - self.margin) * value * value);
        }
        sums
    }
}

vectorised! {
    /// Leaves in `kept` those of `indices` whose squared distance may be under `bounds` in some lane. They lie in the
    /// sieve's order from `first`, a multiple of four.
    pub(super) fn sift(
        sieve: &Sieve,
        first: usize,
        indices: &[u32],
        group: &[Lanes],
        lengths: &Lanes,
        bounds: &Lanes,
        kept: &mut Vec<u32>,
    ) {
        let mut limits = [0.0; LANES];
        for (lane, limit) in limits.iter_mut().enumerate() {
            *limit = 0.5 * ((1.0 + sieve.margin) * bounds[lane] - lengths[lane]) + TINY;
        }
        kept.clear();
        let mut all = [[0.0; LANES]; 4];
        let fours = sieve.fours[first / 4 * (1 + group.len())..].chunks_exact(1 + group.len());
        for (four, indices) in fours.zip(indices.chunks(4)) {
            for half in 0..2 {
                let mut sums = [[four[0][0]; HALF], [four[0][1]; HALF], [four[0][2]; HALF], [four[0][3]; HALF]];
                for (lanes, coordinates) in group.iter().zip(&four[1..]) {
                    let lanes = lanes.as_chunks::<HALF>().0[half];
                    for (sums, coordinate) in sums.iter_mut().zip(coordinates) {
                        sums.iter_mut().zip(lanes).for_each(|(sum, value)| *sum -= value * coordinate);
                    }
                }
                all.iter_mut().zip(sums).for_each(|(all, sums)| all.as_chunks_mut().0[half] = sums);
            }
            if is_any_within(std::hint::black_box(&all), &limits) {
                for (&index, sums) in indices.iter().zip(&all) {
                    if is_any_less(sums, &limits) {
                        kept.push(index);
                    }
                }
            }
        }
    }
}
