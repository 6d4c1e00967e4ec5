//! Keeps a job's periods from singling out fewer rows than the cohort at a guarded site.
//!
//! The site tells its number of rows exactly, so two periods that differ in one row would show that row's time. It ties
//! its rows into runs of at least a cohort, which no bound can part.

use jam_learn::agreement::timeline::UNITS;
use jam_table::Period;
use rayon::prelude::*;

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
}
