//! From numbers or their counts to empirical distributions, and from those to a threshold.

use jam_model::detect::{EmpiricalCdf, Rung};
use jam_model::math;

use crate::agreement::grid::Cell;

/// With a rung for each distinct number. There must be at least one.
pub fn exact(mut numbers: Vec<f32>) -> EmpiricalCdf {
    numbers.sort_unstable_by(f32::total_cmp);
    let mut seen = 0;
    let rung = |equal: &[f32]| {
        seen += equal.len();
        Rung { value: equal[0], below: (seen - equal.len()) as f32, through: seen as f32 }
    };
    EmpiricalCdf { rungs: numbers.chunk_by(|a, b| a == b).map(rung).collect() }
}

/// With about `most` rungs at most, which lie closest together in the tails.
pub fn thinned(numbers: Vec<f32>, most: usize) -> EmpiricalCdf {
    let whole = exact(numbers);
    if whole.rungs.len() <= most {
        return whole;
    }
    let rung = |step: usize| {
        let along = step as f32 / most as f32;
        let rank = along * along * (3.0 - 2.0 * along) * whole.count();
        whole.rungs[whole.rungs.partition_point(|rung| rung.through < rank).min(whole.rungs.len() - 1)]
    };
    let mut rungs: Vec<Rung> = (0..=most).map(rung).collect();
    rungs.dedup();
    EmpiricalCdf { rungs }
}

/// From the occupied cells of a grid, in ascending order.
pub fn of_cells(cells: &[Cell]) -> EmpiricalCdf {
    let (mut rungs, mut seen) = (Vec::new(), 0);
    for &Cell { lowest, highest, rows } in cells {
        let ends = [(lowest, seen as f32), (highest, (seen + rows) as f32)];
        rungs.extend(ends.map(|(value, rank)| Rung { value, below: rank, through: rank }));
        seen += rows;
    }
    rungs.dedup_by(|later, earlier| {
        let is_tie = later.value == earlier.value;
        earlier.through = if is_tie { later.through } else { earlier.through };
        is_tie
    });
    EmpiricalCdf { rungs }
}

/// As if of 10,000 numbers, since a site that knew their true count could work out the others' rows.
pub fn without_its_count(cdf: &EmpiricalCdf) -> EmpiricalCdf {
    let rescaled = |rank: f32| (rank / cdf.count() * 10_000.0).round();
    let rung = |rung: &Rung| Rung { value: rung.value, below: rescaled(rung.below), through: rescaled(rung.through) };
    EmpiricalCdf { rungs: cdf.rungs.iter().map(rung).collect() }
}

/// What `wanted` of the numbers exceed. Equal numbers at that place go together: above it, if that does not more than
/// double the count.
pub fn threshold(cdf: &EmpiricalCdf, wanted: f32) -> f32 {
    let rank = cdf.count() - wanted;
    let place = cdf.rungs.partition_point(|rung| rung.through < rank).min(cdf.rungs.len() - 1);
    let high = cdf.rungs[place];
    match cdf.rungs[..place].last() {
        Some(low) if rank < high.below => {
            low.value + (high.value - low.value) * (rank - low.through) / (high.below - low.through)
        }
        Some(_) if rank < high.through && cdf.count() - high.below <= 2.0 * wanted => high.value.next_down(),
        _ => high.value,
    }
}

/// The highest of n numbers is exceeded by 1 in n + 1 new ones. For a `rate` below that, this gives what so few exceed
/// if the tail from the median on is exponential.
pub fn extrapolated(cdf: &EmpiricalCdf, rate: f32) -> Option<f32> {
    let (count, highest) = (cdf.count(), cdf.rungs[cdf.rungs.len() - 1].value);
    let median = threshold(cdf, count / 2.0);
    let stretch = math::ln(0.5 / rate) / math::ln((count.max(2.0) + 1.0) / 2.0);
    (stretch > 1.0).then_some(median + stretch * (highest - median))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_too_low_for_the_count_is_reached_along_an_exponential_tail() {
        // The quantiles of a distribution of which 1% exceeds ln 100 = 4.6.
        let quantiles = |count: u8| exact((1..=count).map(|at| -(f32::from(at) / f32::from(count + 1)).ln()).collect());
        assert!((extrapolated(&quantiles(15), 0.01).unwrap() - 4.6).abs() < 0.05);
        assert_eq!(extrapolated(&quantiles(100), 0.01), None);
    }

    #[test]
    fn a_threshold_flags_the_count_and_keeps_ties_together() {
        let flagged = |numbers: &[f32], wanted| {
            let threshold = threshold(&exact(numbers.to_vec()), wanted);
            numbers.iter().filter(|&&number| number > threshold).count()
        };
        assert_eq!([0.0, 1.0, 3.0].map(|wanted| flagged(&[5.0, 1.0, 4.0, 2.0, 3.0, 0.0], wanted)), [0, 1, 3]);
        assert_eq!([1.0, 2.0].map(|wanted| flagged(&[1.0, 2.0, 9.0, 9.0, 9.0], wanted)), [0, 3]);
        assert_eq!(flagged(&[7.0; 4], 2.0), 0);
    }

    #[test]
    fn counted_cells_give_ranks_along_straight_lines() {
        let cell = |(lowest, highest, rows)| Cell { lowest, highest, rows };
        let cdf = of_cells(&[(0.0, 0.0, 50), (1.0, 2.0, 40), (4.0, 8.0, 10)].map(cell));
        assert_eq!([0.0, 1.5, 3.0].map(|value| cdf.ranks(value)), [(0.0, 50.0), (70.0, 70.0), (90.0, 90.0)]);
        assert_eq!(threshold(&cdf, 5.0), 6.0);
    }
}
