//! The default detector: the mean of four z-scores that fail in different ways, plus what [`fences`] adds.
//!
//! An isolation forest needs no scale, but misses rows that are odd only in how their columns combine. Distances find
//! those, but depend on the scale, so three scales are used. Outliers that come in groups are each other's neighbours,
//! so two of them measure to samples of only those rows that a first, rough detector finds ordinary. The third is left
//! plain, so that a wild value always shows, and a small group of rows still counts as a group.

use jam_model::detect::{Coordinates, Form, Lens, Measure, Output, Part};
use jam_model::points::{Metric, Points, Standard};

use super::columns::by_dimension;
use super::ensembles::{members_of, raw_scores};
use super::{Fitted, Fitting, Purpose, fences, forest, least_odd, part, sum_of};
use crate::points::{extremes, median, sample_of, standard};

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
    Distances { purpose: "fine", members: 3, sizes: [512.0, 1024.0], k: 5, metric: Metric::Euclidean };

const PLAIN: Distances = Distances { purpose: "plain", members: 2, sizes: [1024.0; 2], ..FINE };

/// Parts, and their members' raw scores of the pool.
type Scored = (Vec<Part>, Vec<Vec<f32>>);

fn joined<const N: usize>(views: [Scored; N]) -> Scored {
    let (parts, scores): (Vec<_>, Vec<_>) = views.into_iter().unzip();
    (parts.into_iter().flatten().collect(), scores.into_iter().flatten().collect())
}

pub(super) fn fit(fitting: &Fitting<'_>) -> Fitted {
    let pool = fitting.sample(POOL_ROWS, "pool", 0);
    let view = |distances: Distances, lens, rows: &Points| as_z_score(distances.parts(fitting, lens, rows), &pool);
    let forest = as_z_score(vec![forest::grow(fitting, 200, forest::USUAL_ROWS)], &pool);
    let ordinary = |shares: [f64; 2]| {
        if fitting.spec.purpose != Purpose::Outliers {
            return shares.map(|_| pool.clone());
        }
        let (parts, scores) = joined([forest.clone(), view(ROUGH, Lens::Plain, &pool)]);
        let scores = sum_of(parts).scores_from(&scores);
        shares.map(|share| least_odd(&pool, &scores, share))
    };
    let [most, core] = ordinary([0.9, 0.8]);
    let coarse = view(COARSE, Lens::Rescaled(standards(fitting, &pool, by_range, 8.0)), &most);
    let fine = view(FINE, Lens::Compressed(standards(fitting, &pool, by_deviation, 1.0)), &core);
    let (mut parts, mut scores) = joined([forest, coarse, fine, view(PLAIN, Lens::Plain, &pool)]);
    members_of(&mut parts).for_each(|member| member.weight /= 4.0);
    parts.push(fences::part(fitting.scaling, &pool));
    scores.extend(raw_scores(&parts[parts.len() - 1..], &pool));
    fitting.fitted(sum_of(parts), &scores)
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
fn as_z_score(mut parts: Vec<Part>, rows: &Points) -> Scored {
    let (scores, mut sums) = (raw_scores(&parts, rows), vec![0.0; rows.rows()]);
    for (member, scores) in members_of(&mut parts).zip(&scores) {
        let mean = standard(scores.iter().copied()).mean;
        member.output = Output::Standardised(Standard { mean, spread: if mean > 0.0 { mean } else { 1.0 } });
        sums.iter_mut().zip(scores).for_each(|(sum, &score)| *sum += member.output.of(score));
    }
    let spread = standard(sums.into_iter()).spread;
    members_of(&mut parts).for_each(|member| member.weight = if spread > 1e-4 { 1.0 / spread } else { 1.0 });
    (parts, scores)
}

/// What `of_numbers` gives for each dimension of numbers. The others mark categories and gaps, and get a fixed `spread`:
/// by their own, each rare category would outweigh any number.
fn standards(fitting: &Fitting<'_>, rows: &Points, of_numbers: fn(Vec<f32>) -> Standard, spread: f32) -> Vec<Standard> {
    let mut standards = by_dimension(rows, of_numbers);
    for coding in &fitting.scaling.codings {
        let numbers = if let Coordinates::Numbers(numbers) = &coding.coordinates { numbers.len() } else { 0 };
        standards[coding.dimensions()][numbers..].fill(Standard { mean: 0.0, spread });
    }
    standards
}

/// The range becomes 1, or less if it is under 4 standard deviations, as that of a column of two values is.
fn by_range(numbers: Vec<f32>) -> Standard {
    let (low, high) = extremes(numbers);
    Standard { mean: 0.0, spread: (high - low).max(4.0) }
}

/// The median, and the mean distance from it. The farthest hundredth are drawn in first, so that a few wild values do
/// not hide the rest of their column. In a column of mostly one value, a quarter of the root mean square counts.
fn by_deviation(mut numbers: Vec<f32>) -> Standard {
    let mean = median(&mut numbers);
    numbers.iter_mut().for_each(|number| *number = (*number - mean).abs());
    let place = (numbers.len() - 1) * 99 / 100;
    let limit = *numbers.select_nth_unstable_by(place, f32::total_cmp).1;
    let limit = if limit > 0.0 { limit } else { f32::MAX };
    let gaps = standard(numbers.iter().map(|gap| gap.min(limit)));
    let spread = gaps.mean.max((gaps.mean * gaps.mean + gaps.spread * gaps.spread).sqrt() / 4.0);
    Standard { mean, spread: if spread > 0.0 { spread } else { 1.0 } }
}
