//! The forms that detectors fit to.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::neighbours::kernel_sums;
use super::{EmpiricalCdf, Forest, Measure};
use crate::points::{
    Groups, Index, LANES, Lanes, Metric, Nearest, Points, Space, Standard, greater, lanes_where, lesser,
};
use crate::{Unsound, math, require, require_finite, vectorised};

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
    Tails(Vec<EmpiricalCdf>),
    /// Minus the least such share in any dimension. The largest standardised coordinate breaks ties.
    Depth(Vec<(EmpiricalCdf, Standard)>),
}

impl Form {
    pub const MAX_NEIGHBOURS: u32 = 1000;

    /// Distances to `points` are measured in `dimensions`. Forms without reference points read every dimension.
    pub(super) fn scores(
        &self,
        (points, dimensions, index): (&Points, &[u32], &OnceLock<Index>),
        rows: &Groups,
    ) -> Vec<f32> {
        let space = Space { points, dimensions, metric: Metric::Euclidean };
        match self {
            Self::Neighbours { k, metric, measure } => {
                let space = Space { metric: *metric, ..space };
                let index = index.get_or_init(|| Index::of(space, *k as usize, measure.reads_points()));
                index.map(space, rows, |group, neighbours| measure.of(neighbours, space, group))
            }
            Self::Centres { scales } => rows.map(|group| {
                let Nearest { distances, indices } = space.closest(group);
                std::array::from_fn(|lane| distances[lane] / scales[indices[lane] as usize])
            }),
            Self::Kernels { bandwidth, offset } => {
                rows.map(|group| kernel_sums(space, group, *bandwidth).map(|score| score + offset))
            }
            Self::Forest(forest) => forest.scores(rows),
            Self::Largest => rows.map(|group| fold(group, 0.0, |most, _, value| greater(most, value.abs()))),
            Self::Squares { factor, offset } => {
                rows.map(|group| fold(group, *offset, |sum, _, value| sum + factor * value * value))
            }
            Self::Tails(cdfs) => rows.map(|group| {
                fold(group, 0.0, |sum, dimension, value| {
                    let cdf = &cdfs[dimension];
                    sum - math::ln(greater(nearer_tail(cdf, value) / cdf.count(), 1.0 / (cdf.count() + 1.0)))
                })
            }),
            Self::Depth(cdfs) => rows.map(|group| depth(cdfs, group)),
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
        let has_every_dimension = |cdfs: usize| require(cdfs == width, "a detector lacks ranks");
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
            Self::Tails(cdfs) => has_every_dimension(cdfs.len()).and(cdfs.iter().try_for_each(EmpiricalCdf::check)),
            Self::Depth(cdfs) => {
                has_every_dimension(cdfs.len())?;
                require(cdfs.iter().all(|(_, standard)| standard.is_sound()), "a detector's scale is unsound")?;
                cdfs.iter().try_for_each(|(cdf, _)| cdf.check())
            }
        }
    }
}

vectorised! {
    fn depth(cdfs: &[(EmpiricalCdf, Standard)], group: &[Lanes]) -> Lanes {
        let (mut least, mut most) = ([f32::MAX; LANES], [0.0; LANES]);
        for ((cdf, standard), lanes) in cdfs.iter().zip(group) {
            most.iter_mut().zip(lanes).for_each(|(most, &value)| *most = greater(*most, standard.apply(value).abs()));
            // Most rows soon have a short tail in some direction, and the middle of another cannot shorten it. The bits
            // of a count rise with it.
            let longest = f32::from_bits(least.iter().fold(0, |longest, least| longest.max(least.to_bits())));
            let [low, high] = cdf.between_tails(longest + 1.0);
            for lane in lanes_where(|lane| (lanes[lane] < low) | (lanes[lane] > high)) {
                least[lane] = lesser(least[lane], nearer_tail(cdf, lanes[lane]));
            }
        }
        let rows = cdfs[0].0.count();
        std::array::from_fn(|lane| (1.0 - greater(least[lane], 1.0) - 1.0 / (1.0 + most[lane])) / rows)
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
fn nearer_tail(cdf: &EmpiricalCdf, value: f32) -> f32 {
    let (below, through) = cdf.ranks(value);
    lesser(through, cdf.count() - below)
}
