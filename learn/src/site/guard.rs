//! Keeps a job's periods, weights and sampling from singling out fewer rows than the cohort.
//!
//! Two jobs whose rows or weights differ in one row would show that row in the difference of their sums. So a site ties
//! its rows into runs of at least a cohort, which no choice of the analyst's can part.

use jam_table::Period;
use rayon::prelude::*;

use crate::agreement::timeline::UNITS;

/// Cuts `sorted` into runs of at least `cohort`, if it has so many, and never between two that are `alike`.
fn runs<T>(sorted: &[T], cohort: usize, alike: impl Fn(&T, &T) -> bool) -> Vec<&[T]> {
    let (mut runs, mut rest, mut length) = (Vec::new(), sorted, 0);
    for group in sorted.chunk_by(alike) {
        length += group.len();
        if length == rest.len() || length >= cohort && rest.len() - length >= cohort {
            runs.extend(rest.split_off(..std::mem::take(&mut length)));
        }
    }
    runs
}

/// The first and last time of each run of rows, in order. With none, a period may end anywhere.
#[derive(Default)]
pub struct TimeRuns {
    runs: Vec<[f64; 2]>,
    /// Rows without a time drop out of any period. If they are few, the first run goes with them.
    has_few_undated: bool,
}

impl TimeRuns {
    pub fn new(times: &[f64], cohort: usize) -> Self {
        let mut sorted: Vec<f64> = times.iter().copied().filter(|time| time.is_finite()).collect();
        sorted.par_sort_unstable_by(f64::total_cmp);
        let mut found = Self { runs: Vec::new(), has_few_undated: (1..cohort).contains(&(times.len() - sorted.len())) };
        found.add(&sorted, &UNITS, cohort);
        found
    }

    /// Days are parted before hours, and so on, so that a round time rarely falls inside a run.
    fn add(&mut self, sorted: &[f64], units: &[f64], cohort: usize) {
        match (units, sorted) {
            ([unit, finer @ ..], _) if sorted.len() >= 2 * cohort => {
                let runs = runs(sorted, cohort, |a, b| (a / unit).floor() == (b / unit).floor());
                runs.into_iter().for_each(|run| self.add(run, finer, cohort));
            }
            _ => self.runs.extend(sorted.first().zip(sorted.last()).map(|(&first, &last)| [first, last])),
        }
    }

    fn parted_by(&self, bound: f64) -> Option<[f64; 2]> {
        let run = self.runs.get(self.runs.partition_point(|[_, last]| *last < bound));
        run.copied().filter(|[first, _]| *first < bound)
    }

    /// `since`, or later if that parts a run.
    pub fn since(&self, since: f64) -> f64 {
        self.parted_by(since).map_or(since, |[_, last]| last.next_up())
    }

    /// `until`, or earlier if that parts a run.
    pub fn until(&self, until: f64) -> f64 {
        self.parted_by(until).map_or(until, |[first, _]| first)
    }

    /// The whole runs within `period`.
    pub fn within(&self, period: Period) -> Period {
        let skipped = self.runs.first().filter(|_| self.has_few_undated && period.is_bounded());
        let since = period.since.into_iter().chain(skipped.map(|[_, last]| last.next_up())).reduce(f64::max);
        Period { since: since.map(|since| self.since(since)), until: period.until.map(|until| self.until(until)) }
    }
}

/// Gives each run of a class's weights its mean, and says whether that changed any. Each class keeps its total, and
/// weights that many rows share, as those from sampling do, stay as they are.
pub fn pool_weights(weights: &mut [f64], labels: &[u8], cohort: usize) -> bool {
    let mut sorted: Vec<(u8, f64, u32)> =
        (0..).zip(&*weights).map(|(row, &weight)| (labels[row as usize], weight, row)).collect();
    sorted.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut changed = false;
    for class in sorted.chunk_by(|a, b| a.0 == b.0) {
        for run in runs(class, cohort, |a, b| a.1 == b.1).into_iter().filter(|run| run[0].1 != run[run.len() - 1].1) {
            let mean = run.iter().map(|(_, weight, _)| weight).sum::<f64>() / run.len() as f64;
            run.iter().for_each(|&(_, _, row)| weights[row as usize] = mean);
            changed = true;
        }
    }
    changed
}

/// The bound nearest to `bound` that parts no run of `draws`.
pub fn between_runs(mut draws: Vec<u32>, bound: f64, cohort: usize) -> f64 {
    draws.par_sort_unstable();
    let first_beyond = runs(&draws, cohort, u32::eq).into_iter().find(|run| f64::from(run[run.len() / 2]) >= bound);
    first_beyond.map_or(f64::INFINITY, |run| run[0].into())
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn two_periods_differ_by_a_cohort_or_not_at_all(
            times in vec(proptest::option::weighted(0.98, 0..300_000u32), 10..200),
            bounds in vec(proptest::option::weighted(0.7, 0..300_000u32), 4),
        ) {
            let times: Vec<f64> = times.into_iter().map(|time| time.map_or(f64::NAN, f64::from)).collect();
            let runs = TimeRuns::new(&times, 5);
            let asked = [0, 2].map(|at| Period { since: bounds[at].map(f64::from), until: bounds[at + 1].map(f64::from) });
            let [one, other] = asked.map(|period| runs.within(period));
            let only_in_one = times.iter().filter(|&&time| one.contains(time) && !other.contains(time)).count();
            prop_assert!(only_in_one == 0 || only_in_one >= 5);
            prop_assert!(times.iter().all(|&time| !one.contains(time) || asked[0].contains(time)));
        }
    }

    #[test]
    fn midnight_parts_no_run_where_each_day_has_a_cohort() {
        let runs = TimeRuns::new(&(0..70).map(|row| f64::from(row) * 86_400.0 / 7.0 + 9.0).collect::<Vec<_>>(), 5);
        let period = Period { since: Some(86_400.0), until: Some(3.0 * 86_400.0) };
        assert_eq!(runs.within(period), period);
    }

    #[test]
    fn a_sample_grows_by_whole_cohorts() {
        let kept = |bound: u32| {
            let bound = between_runs((0..17).rev().collect(), bound.into(), 5);
            (0..17).filter(|&draw| f64::from(draw) < bound).count()
        };
        assert_eq!([0, 2, 3, 7, 8, 13, 14, 16, 17].map(kept), [0, 0, 5, 5, 10, 10, 17, 17, 17]);
    }

    #[test]
    fn a_lone_weight_is_shared_out_and_sampling_weights_stay() {
        let labels = [0, 0, 0, 0, 0, 0, 1];
        let mut sampled = [50.0, 50.0, 50.0, 9.0, 9.0, 9.0, 1.0];
        assert!(!pool_weights(&mut sampled, &labels, 3));
        let mut lone = [0.0, 0.0, 600.0, 0.0, 0.0, 0.0, 1.0];
        assert!(pool_weights(&mut lone, &labels, 3));
        assert_eq!(lone, [100.0, 100.0, 100.0, 100.0, 100.0, 100.0, 1.0]);
    }
}
