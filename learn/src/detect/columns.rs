//! The detectors that look along one column, or one direction, at a time.

use jam_model::detect::{Ensemble, Form, Lens};
use jam_model::points::{Points, Standard};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use rayon::prelude::*;

use super::{Fitting, bare_part, cdfs, sum_of};
use crate::points::{median, standard};

/// What `work` makes of each dimension's numbers.
pub(super) fn by_dimension<T: Send>(points: &Points, work: impl Fn(Vec<f32>) -> T + Sync) -> Vec<T> {
    let numbers = |dimension: usize| points.iter().map(|point| point[dimension]).collect();
    (0..points.width).into_par_iter().map(|dimension| work(numbers(dimension))).collect()
}

/// The points are z-scores already, where a column holds numbers.
pub(super) fn z_score(fitting: &Fitting<'_>) -> Ensemble {
    let is_robust = fitting.setting("robust") == Some(1.0);
    let lens = if is_robust { Lens::Rescaled(by_dimension(fitting.points, robust_standard)) } else { Lens::Plain };
    sum_of(vec![bare_part(lens, fitting.points.width, Form::Largest)])
}

/// The median, and 1.4826 median absolute deviations, which for a Gaussian is its standard deviation. If most numbers
/// are equal, the standard deviation itself stands in.
fn robust_standard(mut numbers: Vec<f32>) -> Standard {
    let (plain, mean) = (standard(numbers.iter().copied()), median(&mut numbers));
    numbers.iter_mut().for_each(|number| *number = (*number - mean).abs());
    let spreads = [1.4826 * median(&mut numbers), plain.spread];
    Standard { mean, spread: spreads.into_iter().find(|&spread| spread > 0.0).unwrap_or(1.0) }
}

/// After Li et al. (2022), always with the nearer tail, and with the fitted rows' ranks frozen.
pub(super) fn ecod(fitting: &Fitting<'_>) -> Ensemble {
    let cdfs = by_dimension(fitting.points, |numbers| cdfs::thinned(numbers, 1024));
    sum_of(vec![bare_part(Lens::Plain, fitting.points.width, Form::Tails(cdfs))])
}

/// The random Tukey depth, after Cuesta-Albertos and Nieto-Reyes (2008).
pub(super) fn depth(fitting: &Fitting<'_>) -> Ensemble {
    let (width, count) = (fitting.points.width, fitting.count("directions").unwrap_or(500));
    let mut random = Xoshiro256PlusPlus::seed_from_u64(fitting.seed_for("directions", 0));
    // Ranks do not depend on a direction's length.
    let directions = Points { width, values: (0..count * width).map(|_| random.random_range(-1.0..1.0)).collect() };
    let lens = Lens::Projected { origin: vec![0.0; width], directions };
    let seen = lens.show_points(&fitting.sample(10_000, "depth", 0));
    let cdfs = by_dimension(&seen, |numbers| (cdfs::thinned(numbers.clone(), 128), robust_standard(numbers)));
    sum_of(vec![bare_part(lens, width, Form::Depth(cdfs))])
}
