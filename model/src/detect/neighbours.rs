//! Scores that follow from a row's distances to reference points.

use serde::{Deserialize, Serialize};

use crate::points::{LANES, Lanes, Nearest, Space, each_square, greater, lesser};
use crate::{math, vectorised};

/// What is made of a row's nearest neighbours. Lists have a number for each reference point.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Measure {
    /// The distance to the last of them.
    Last,
    /// The mean distance to them.
    Mean,
    /// Their mean [`density`] over the row's own. With each point's distance to its last neighbour as its radius, this
    /// is the local outlier factor; with radii of 0, the relative density.
    RelativeDensity { radii: Vec<f32>, densities: Vec<f32> },
    /// −ln of the variance, over pairs of them, of a·b / (‖a‖²‖b‖²), where a and b lead from the row to the two.
    Angles,
}

/// The inverse of the mean distance to some neighbours, each of which counts as no nearer than its radius.
pub fn density(neighbours: &[Nearest], radii: &[f32]) -> Lanes {
    /// Keeps the density among copies finite.
    const LEAST_DISTANCE: f32 = 1e-6;
    let reach = mean(neighbours, |distance, index| greater(distance, radii[index]));
    reach.map(|reach| 1.0 / (reach + LEAST_DISTANCE))
}

#[inline(always)]
fn mean(neighbours: &[Nearest], of: impl Fn(f32, usize) -> f32) -> Lanes {
    let mut sums = [0.0; LANES];
    for Nearest { distances, indices } in neighbours {
        (0..LANES).for_each(|lane| sums[lane] += of(distances[lane], indices[lane] as usize));
    }
    sums.map(|sum| sum / neighbours.len() as f32)
}

impl Measure {
    /// Whether it matters which points the neighbours are, and not only how far.
    pub(super) fn reads_points(&self) -> bool {
        !matches!(self, Self::Last | Self::Mean)
    }

    /// `neighbours` are those of `group` in `space`.
    pub fn of(&self, neighbours: &[Nearest], space: Space<'_>, group: &[Lanes]) -> Lanes {
        match self {
            Self::Last => neighbours[neighbours.len() - 1].distances,
            Self::Mean => mean(neighbours, |distance, _| distance),
            Self::RelativeDensity { radii, densities } => {
                let (theirs, own) = (mean(neighbours, |_, index| densities[index]), density(neighbours, radii));
                std::array::from_fn(|lane| theirs[lane] / own[lane])
            }
            Self::Angles => std::array::from_fn(|lane| angles(neighbours, space, group, lane)),
        }
    }
}

fn angles(neighbours: &[Nearest], Space { points, dimensions, .. }: Space<'_>, group: &[Lanes], lane: usize) -> f32 {
    /// The score of a row among its own copies, which is as ordinary as a row can be.
    const LEAST: f32 = -30.0;
    let apart = neighbours.iter().filter(|neighbour| neighbour.distances[lane] > 0.0);
    let mut offsets = Vec::with_capacity(neighbours.len() * dimensions.len());
    for Nearest { distances, indices } in apart {
        let (point, square) = (points.row(indices[lane] as usize), f64::from(distances[lane]).powi(2));
        let gaps = dimensions.iter().map(|&dimension| point[dimension as usize] - group[dimension as usize][lane]);
        offsets.extend(gaps.map(|gap| f64::from(gap) / square));
    }
    let offsets = || offsets.chunks(dimensions.len());
    let (mut pairs, mut sum, mut squares) = (0.0, 0.0, 0.0);
    for (index, a) in offsets().enumerate() {
        for product in offsets().take(index).map(|b| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>()) {
            (pairs, sum, squares) = (pairs + 1.0, sum + product, squares + product * product);
        }
    }
    if pairs < 3.0 {
        return LEAST;
    }
    let variance = squares / pairs - (sum / pairs) * (sum / pairs);
    greater(-math::ln(variance.clamp(1e-37, 1e37) as f32), LEAST)
}

vectorised! {
    /// −ln Σ exp(−distance² / 2 `bandwidth`²), without one point that equals the row.
    pub(super) fn kernel_sums(space: Space<'_>, group: &[Lanes], bandwidth: f32) -> Lanes {
        let factor = 0.5 / (bandwidth * bandwidth);
        // Each total is in units of the nearest point's kernel, so it never underflows.
        let (mut nearest, mut totals, mut is_own_ahead) = ([f32::MAX; LANES], [0.0; LANES], [1u32; LANES]);
        each_square(space, group, #[inline(always)] |_, squares| {
            for (lane, &square) in squares.iter().enumerate() {
                let is_own = u32::from(square == 0.0) & is_own_ahead[lane];
                is_own_ahead[lane] ^= is_own;
                let square = if is_own == 1 { f32::MAX } else { square };
                let ratio = math::exp(-factor * (square - nearest[lane]).abs());
                totals[lane] = if square < nearest[lane] { totals[lane] * ratio + 1.0 } else { totals[lane] + ratio };
                nearest[lane] = lesser(square, nearest[lane]);
            }
            // A total is at least 1, so adding less than e^−20 to it changes no bit.
            let mut bounds = nearest;
            bounds.iter_mut().for_each(|bound| *bound = 1.001 * *bound + 20.0 / factor);
            bounds
        });
        std::array::from_fn(|lane| factor * nearest[lane] - math::ln(totals[lane]))
    }
}
