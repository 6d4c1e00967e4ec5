//! The forms that detectors fit to.

use serde::{Deserialize, Serialize};

use super::neighbours::kernel_sums;
use super::{Forest, Ladder, Measure};
use crate::points::{LANES, Lanes, Metric, Nearest, Points, Space, Standard, greater, lesser};
use crate::{Unsound, math, require, require_finite};

/// Model files store a variant by its position, so new ones go last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form {
    /// A measure of the `k` nearest reference points.
    Neighbours {
        k: u32,
        metric: Metric,
        measure: Measure,
    },
    /// The distance to the nearest reference point, over that point's scale.
    Centres {
        scales: Vec<f32>,
    },
    /// `offset` − ln of the sum of a Gaussian kernel on each reference point.
    Kernels {
        bandwidth: f32,
        offset: f32,
    },
    Forest(Forest),
    /// The largest coordinate, either way.
    Largest,
    /// `offset` + `factor` × the squared length.
    Squares {
        factor: f32,
        offset: f32,
    },
    /// The sum over dimensions of −ln (the share of rows in the nearer tail).
    Tails(Vec<Ladder>),
    /// Minus the least such share in any dimension. The largest standardised coordinate breaks ties.
    Depth(Vec<(Ladder, Standard)>),
}

impl Form {
    pub const MAX_NEIGHBOURS: u32 = 1000;

    /// Distances to `points` are measured in `dimensions`. Forms without reference points read every dimension.
    pub fn scores(&self, points: &Points, dimensions: &[u32], group: &[Lanes]) -> Lanes {
        let space = |metric| Space { points, dimensions, metric };
        match self {
            Self::Neighbours { k, metric, measure } => {
                measure.of(&space(*metric).neighbours(group, *k as usize), space(*metric), group)
            }
            Self::Centres { scales } => {
                let Nearest { distances, indices } = space(Metric::Euclidean).search(group, 1)[0];
                std::array::from_fn(|lane| distances[lane] / scales[indices[lane] as usize])
            }
            Self::Kernels { bandwidth, offset } => {
                kernel_sums(space(Metric::Euclidean), group, *bandwidth).map(|score| score + offset)
            }
            Self::Forest(forest) => forest.scores(group),
            Self::Largest => fold(group, 0.0, |most, _, value| greater(most, value.abs())),
            Self::Squares { factor, offset } => fold(group, *offset, |sum, _, value| sum + factor * value * value),
            Self::Tails(ladders) => fold(group, 0.0, |sum, dimension, value| {
                let ladder = &ladders[dimension];
                sum - math::ln(greater(nearer_tail(ladder, value) / ladder.count(), 1.0 / (ladder.count() + 1.0)))
            }),
            Self::Depth(ladders) => {
                let least = fold(group, f32::MAX, |least, at, value| lesser(least, nearer_tail(&ladders[at].0, value)));
                let most = fold(group, 0.0, |most, at, value| greater(most, ladders[at].1.apply(value).abs()));
                let rows = ladders[0].0.count();
                std::array::from_fn(|lane| (1.0 - greater(least[lane], 1.0) - 1.0 / (1.0 + most[lane])) / rows)
            }
        }
    }

    /// `points` has the width of the rows that the form is to score.
    pub(super) fn check(&self, points: &Points, dimensions: &[u32]) -> Result<(), Unsound> {
        let (count, width) = (points.rows(), points.width);
        let has_more_than = |least: usize| {
            let fit = !dimensions.is_empty() && dimensions.iter().all(|&dimension| (dimension as usize) < width);
            require(count > least && fit && dimensions.len() <= width, "a detector lacks reference points")
        };
        let is_one_each = |numbers: &Vec<f32>| {
            require(numbers.len() == count, "a detector's reference points lack figures")?;
            require_finite(numbers)
        };
        let has_every_dimension = |ladders: usize| require(ladders == width, "a detector lacks ranks");
        match self {
            Self::Neighbours { k, measure, .. } => {
                require((1..=Self::MAX_NEIGHBOURS).contains(k), "it has too few or too many neighbours")?;
                has_more_than(*k as usize)?;
                let Measure::RelativeDensity { radii, densities } = measure else { return Ok(()) };
                is_one_each(radii).and(is_one_each(densities))
            }
            Self::Centres { scales } => has_more_than(0).and(is_one_each(scales)),
            Self::Kernels { bandwidth, offset } => has_more_than(1).and(require_finite([bandwidth, offset])),
            Self::Forest(forest) => forest.check(width),
            Self::Largest => Ok(()),
            Self::Squares { factor, offset } => require_finite([factor, offset]),
            Self::Tails(ladders) => has_every_dimension(ladders.len()).and(ladders.iter().try_for_each(Ladder::check)),
            Self::Depth(ladders) => {
                has_every_dimension(ladders.len())?;
                require(ladders.iter().all(|(_, standard)| standard.is_sound()), "a detector's scale is unsound")?;
                ladders.iter().try_for_each(|(ladder, _)| ladder.check())
            }
        }
    }
}

/// Folds each lane over the dimensions.
#[inline(always)]
fn fold(group: &[Lanes], start: f32, step: impl Fn(f32, usize, f32) -> f32) -> Lanes {
    let mut folded = [start; LANES];
    for (dimension, lanes) in group.iter().enumerate() {
        folded.iter_mut().zip(lanes).for_each(|(held, &value)| *held = step(*held, dimension, value));
    }
    folded
}

/// How many numbers are at or below `value`, or at or above it, whichever are fewer.
#[inline(always)]
fn nearer_tail(ladder: &Ladder, value: f32) -> f32 {
    let (below, through) = ladder.ranks(value);
    lesser(through, ladder.count() - below)
}
