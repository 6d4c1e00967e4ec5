//! The default detector: the mean of three z-scores that fail in different ways.
//!
//! An isolation forest needs no scale, but misses rows that are odd only in how their columns combine. Distances find
//! those, but depend on the scale, so two scales are used. And outliers that come in groups are each other's neighbours,
//! so distances are measured to samples of only those rows that a first, rough detector finds ordinary.

use jam_model::detect::{Ensemble, Form, Lens, Measure, Output, Part};
use jam_model::points::{Metric, Points, Standard};

use super::columns::by_dimension;
use super::ensembles::{members_of, raw_scores};
use super::{Fitting, Purpose, forest, least_odd, part, scores_of, sum_of};
use crate::points::{median, sample_of, standard};

/// The rows from which reference rows are drawn, and on which scores are put on one scale.
const POOL_ROWS: usize = 8192;

/// Members that take the mean distance to the `k` nearest rows of samples, whose sizes grow evenly in ratio.
struct Distances {
    purpose: &'static str,
    members: usize,
    sizes: [f64; 2],
    k: usize,
    metric: Metric,
}

const ROUGH: Distances =
    Distances { purpose: "rough", members: 24, sizes: [8.0, 64.0], k: 3, metric: Metric::Manhattan };
const COARSE: Distances =
    Distances { purpose: "coarse", members: 16, sizes: [32.0, 256.0], k: 3, metric: Metric::Manhattan };
const FINE: Distances =
    Distances { purpose: "fine", members: 4, sizes: [512.0, 1024.0], k: 5, metric: Metric::Euclidean };

pub(super) fn fit(fitting: &Fitting<'_>) -> Ensemble {
    let pool = fitting.sample(POOL_ROWS, "pool", 0);
    let view = |distances: Distances, lens, rows: &Points| as_z_score(distances.parts(fitting, lens, rows), &pool);
    let forest = as_z_score(vec![forest::grow(fitting, 200, forest::USUAL_ROWS)], &pool);
    let ordinary = |shares: [f64; 2]| {
        if fitting.spec.purpose != Purpose::Outliers {
            return shares.map(|_| pool.clone());
        }
        let scores = scores_of(&sum_of([forest.clone(), view(ROUGH, Lens::Plain, &pool)].concat()), &pool);
        shares.map(|share| least_odd(&pool, &scores, share))
    };
    let [most, core] = ordinary([0.9, 0.8]);
    let coarse = view(COARSE, Lens::Rescaled(by_dimension(&pool, by_range)), &most);
    let fine = view(FINE, Lens::Compressed(by_dimension(&pool, by_deviation)), &core);
    let mut parts = [forest, coarse, fine].concat();
    members_of(&mut parts).for_each(|member| member.weight /= 3.0);
    sum_of(parts)
}

impl Distances {
    fn parts(&self, fitting: &Fitting<'_>, lens: Lens, rows: &Points) -> Vec<Part> {
        let [least, most] = self.sizes;
        let member = |index: usize| {
            let size = least * (most / least).powf(index as f64 / (self.members - 1) as f64);
            let points = lens.show_points(&sample_of(rows, size as usize, fitting.seed_for(self.purpose, index)));
            let k = self.k.min(points.rows() - 1) as u32;
            part(lens.clone(), points, Form::Neighbours { k, metric: self.metric, measure: Measure::Mean })
        };
        let mut parts: Vec<Part> = (0..self.members).map(member).collect();
        // Samples that hold every row are all the same.
        parts.dedup();
        parts
    }
}

/// Makes the members' sum a z-score over `rows`. Each counts in units of its own mean.
fn as_z_score(mut parts: Vec<Part>, rows: &Points) -> Vec<Part> {
    let (scores, mut sums) = (raw_scores(&parts, rows), vec![0.0; rows.rows()]);
    for (member, scores) in members_of(&mut parts).zip(scores) {
        let mean = standard(scores.iter().copied()).mean;
        member.output = Output::Standardised(Standard { mean, spread: if mean > 0.0 { mean } else { 1.0 } });
        sums.iter_mut().zip(scores).for_each(|(sum, score)| *sum += member.output.of(score));
    }
    let spread = standard(sums.into_iter()).spread;
    members_of(&mut parts).for_each(|member| member.weight = if spread > 1e-4 { 1.0 / spread } else { 1.0 });
    parts
}

/// Each dimension's range becomes 1, or less for a one-hot, which would otherwise outweigh any number.
fn by_range(numbers: Vec<f32>) -> Standard {
    let (low, high) = numbers.iter().fold((f32::MAX, f32::MIN), |(low, high), &x| (low.min(x), high.max(x)));
    Standard { mean: 0.0, spread: (high - low).max(4.0) }
}

/// The median, and the mean distance from it. The farthest hundredth are drawn in first, unless no others differ, so
/// that a few wild values do not hide the rest of their column.
fn by_deviation(mut numbers: Vec<f32>) -> Standard {
    let mean = median(&mut numbers);
    numbers.iter_mut().for_each(|number| *number = (*number - mean).abs());
    let place = (numbers.len() - 1) * 99 / 100;
    let limit = *numbers.select_nth_unstable_by(place, f32::total_cmp).1;
    let spreads = [limit, f32::MAX].map(|limit| standard(numbers.iter().map(|number| number.min(limit))).mean);
    Standard { mean, spread: spreads.into_iter().find(|&spread| spread > 0.0).unwrap_or(1.0) }
}
