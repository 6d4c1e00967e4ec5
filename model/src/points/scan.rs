//! Distances from a group of rows, one in each vector lane, to points.
//!
//! A distance is summed from differences, in one order and with no fused multiply-add. So it is the same on every
//! processor and in every batch, and that between equal points is exactly 0.

use super::{LANES, Lanes, Space};

/// The sums of four points for so many lanes fit in the registers of any processor.
pub(super) const HALF: usize = LANES / 2;

// These compile to one instruction each, which `f32::min` and `f32::max` do not.
#[inline(always)]
pub(crate) fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(always)]
pub(crate) fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

#[inline(always)]
pub(super) fn is_any_less(left: &Lanes, right: &Lanes) -> bool {
    left.iter().zip(right).fold(false, |any, (left, right)| any | (left < right))
}

/// The lanes that pass `test`, which all take side by side.
#[inline(always)]
pub(crate) fn lanes_where(test: impl Fn(usize) -> bool) -> impl Iterator<Item = usize> {
    let mut bits = 0u32;
    for lane in 0..LANES {
        bits |= u32::from(test(lane)) << lane;
    }
    std::iter::from_fn(move || {
        let lane = (bits != 0).then_some(bits.trailing_zeros() as usize % LANES);
        bits &= bits.wrapping_sub(1);
        lane
    })
}

/// Writes to `out`, for each of up to four points, the sum of `term` over each lane's differences from it. Four at once
/// share the loads of the group, and hide each other's latency.
#[inline(always)]
pub(super) fn four_sums(
    space: Space<'_>,
    indices: &[u32],
    group: &[Lanes],
    term: impl Fn(f32) -> f32,
    out: &mut [Lanes; 4],
) {
    let width = group.len();
    let row = |place: usize| &space.points.values[indices[place.min(indices.len() - 1)] as usize * width..][..width];
    let rows = [row(0), row(1), row(2), row(3)];
    for half in 0..2 {
        let mut sums = [[0.0; HALF]; 4];
        for &dimension in space.dimensions {
            let lanes = group[dimension as usize].as_chunks::<HALF>().0[half];
            for (sums, row) in sums.iter_mut().zip(rows) {
                let coordinate = row[dimension as usize];
                sums.iter_mut().zip(lanes).for_each(|(sum, value)| *sum += term(value - coordinate));
            }
        }
        out.iter_mut().zip(sums).for_each(|(out, sums)| out.as_chunks_mut().0[half] = sums);
    }
    // Only sums that are seen to be stored stay in whole vectors.
    std::hint::black_box(out);
}

/// Whether any of four points is nearer than `bounds` in some lane.
#[inline(always)]
pub(super) fn is_any_within(sums: &[Lanes; 4], bounds: &Lanes) -> bool {
    let mut least = [0.0; LANES];
    for (lane, least) in least.iter_mut().enumerate() {
        *least = lesser(lesser(sums[0][lane], sums[1][lane]), lesser(sums[2][lane], sums[3][lane]));
    }
    is_any_less(&least, bounds)
}

/// Shows `visit` the points in turn, each with its squared distances. `visit` returns a bound for each lane, and a point
/// that is nearer than that in no lane may be skipped.
#[inline(always)]
pub(crate) fn each_square(space: Space<'_>, group: &[Lanes], mut visit: impl FnMut(u32, &Lanes) -> Lanes) {
    let (count, mut bounds, mut sums) = (space.points.rows(), [f32::MAX; LANES], [[0.0; LANES]; 4]);
    for first in (0..count as u32).step_by(4) {
        let indices = &[first, first + 1, first + 2, first + 3][..4.min(count - first as usize)];
        four_sums(space, indices, group, |gap| gap * gap, &mut sums);
        if is_any_within(&sums, &bounds) {
            for (&index, sums) in indices.iter().zip(&sums) {
                bounds = visit(index, sums);
            }
        }
    }
}
