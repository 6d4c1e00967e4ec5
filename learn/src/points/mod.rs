//! What methods that work on raw values share: standardising, sampling and k-means.

mod k_means;

use jam_model::detect::Ensemble;
use jam_model::points::{Groups, LANES, Points, Standard};
pub use k_means::{Clusters, k_means};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use rayon::prelude::*;

/// The mean and standard deviation of the numbers that are finite.
pub fn standard(numbers: impl Iterator<Item = f32> + Clone) -> Standard {
    weighted_standard(numbers.map(|number| (number, 1.0)))
}

/// The same for numbers with weights.
pub(crate) fn weighted_standard(numbers: impl Iterator<Item = (f32, f64)> + Clone) -> Standard {
    let known = numbers.filter(|&(number, weight)| number.is_finite() && weight > 0.0);
    // Sums are taken about the first number, so that equal numbers have a spread of exactly 0.
    let Some((first, _)) = known.clone().next() else { return Standard::default() };
    let (mut total, mut sum, mut squares) = (0.0, 0.0, 0.0);
    for (number, weight) in known {
        let offset = f64::from(number) - f64::from(first);
        (total, sum, squares) = (total + weight, sum + weight * offset, squares + weight * offset * offset);
    }
    let mean = sum / total;
    let spread = (squares / total - mean * mean).max(0.0).sqrt();
    Standard { mean: (f64::from(first) + mean) as f32, spread: spread as f32 }
}

/// One for each dimension.
pub fn standards(points: &Points) -> Vec<Standard> {
    (0..points.width).map(|dimension| standard(points.iter().map(|point| point[dimension]))).collect()
}

/// `count` of the numbers below `of`, or all if there are no more, in ascending order.
pub fn sample(count: usize, of: usize, seed: u64) -> Vec<u32> {
    if count >= of {
        return (0..of as u32).collect();
    }
    let drawn = rand::seq::index::sample(&mut Xoshiro256PlusPlus::seed_from_u64(seed), of, count);
    let mut rows: Vec<u32> = drawn.into_iter().map(|row| row as u32).collect();
    rows.sort_unstable();
    rows
}

/// At most `count` of the points, in their order.
pub(crate) fn sample_of(points: &Points, count: usize, seed: u64) -> Points {
    points.select(&sample(count, points.rows(), seed))
}

/// The middle number, or the higher of the two in the middle. It reorders them.
pub(crate) fn median(numbers: &mut [f32]) -> f32 {
    if numbers.is_empty() { 0.0 } else { *numbers.select_nth_unstable_by(numbers.len() / 2, f32::total_cmp).1 }
}

/// The lowest and the highest number.
pub(crate) fn extremes(numbers: impl IntoIterator<Item = f32>) -> (f32, f32) {
    numbers.into_iter().fold((f32::MAX, f32::MIN), |(low, high), number| (low.min(number), high.max(number)))
}

/// The first row of each set of equal points, in ascending order, and for each row the position of its set in that list.
pub fn distinct(points: &Points) -> (Vec<u32>, Vec<u32>) {
    let (mut positions, mut firsts) = (std::collections::HashMap::new(), Vec::new());
    let position_of = |(point, row): (&[f32], u32)| {
        // Adding 0 makes −0 the same bits as 0.
        let bits: Vec<u32> = point.iter().map(|value| (value + 0.0).to_bits()).collect();
        *positions.entry(bits).or_insert_with(|| {
            firsts.push(row);
            firsts.len() as u32 - 1
        })
    };
    let sets = points.iter().zip(0..).map(position_of).collect();
    (firsts, sets)
}

/// How many of `rows` rows to score at once, so that every thread has several batches.
pub fn batch_rows(rows: usize, width: usize) -> usize {
    rows.div_ceil(4 * rayon::current_num_threads()).max(1).next_multiple_of(LANES).min(Ensemble::batch_rows(width))
}

/// One number for each point, worked out a batch at a time on the current rayon pool.
pub(crate) fn by_batch(points: &Points, work: impl Fn(&Groups) -> Vec<f32> + Sync) -> Vec<f32> {
    let batches = points.values.par_chunks(batch_rows(points.rows(), points.width) * points.width).with_max_len(1);
    batches.map(|values| work(&Groups::of(values, points.width))).collect::<Vec<_>>().concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_standard_skips_gaps_and_knows_a_constant() {
        let numbers = [2.0, 4.0, f32::NAN, 4.0, 4.0, 5.0, 5.0, 7.0, 9.0];
        assert_eq!(standard(numbers.into_iter()), Standard { mean: 5.0, spread: 2.0 });
        assert_eq!(standard([0.1; 999].into_iter()), Standard { mean: 0.1, spread: 0.0 });
    }
}
