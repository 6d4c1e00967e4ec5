//! Finds where the sites' rows lie in time, from summed counts.
//!
//! Any day's rows may be counted. Hours, minutes and seconds are told apart only within a crowded span, so no row's own
//! time shows.

use std::collections::HashMap;

use jam_model::{Unsound, require};
use serde::{Deserialize, Serialize};

use super::noisy::Noise;

pub const DAY: f64 = 86_400.0;
/// A day, an hour, a minute and a second.
pub const UNITS: [f64; 4] = [DAY, 3_600.0, 60.0, 1.0];
/// Noise could hide every day of an era, so guarded counts go through spans of this many seconds first.
const MONTH: f64 = 32.0 * DAY;
const ERA: f64 = 1_024.0 * DAY;
/// They reach over 3,000 years to each side of 1970.
const ERAS: Ruler = Ruler { start: -1_200.0 * ERA, width: ERA, cells: 2_400 };
const MOST_CELLS: u32 = 4_096;

/// Consecutive spans of one width.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ruler {
    start: f64,
    width: f64,
    pub cells: u32,
}

impl Ruler {
    /// A site's side: how many of `times` lie in each span.
    pub fn count<'a>(self, times: impl Iterator<Item = &'a f64>) -> Result<Vec<i64>, Unsound> {
        require(self.cells <= MOST_CELLS && self.width >= 1.0, "it counts times too finely")?;
        let mut counts = vec![0; self.cells as usize];
        for offset in times.map(|time| time.floor() - self.start).filter(|offset| *offset >= 0.0) {
            if let Some(count) = counts.get_mut((offset / self.width) as usize) {
                *count += 1;
            }
        }
        Ok(counts)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub start: f64,
    pub rows_before: u64,
    pub rows: u64,
}

/// The coordinator's side. `sum` gives the sites' total for a ruler.
pub struct Timeline<F> {
    sum: F,
    cohort: u64,
    noise: Noise,
    known: HashMap<[u64; 2], Vec<u64>>,
}

impl<E, F: FnMut(Ruler) -> Result<Vec<i64>, E>> Timeline<F> {
    pub fn new(cohort: u32, noise: Noise, sum: F) -> Self {
        Self { sum, cohort: u64::from(cohort).max(4 * noise.floor()), noise, known: HashMap::new() }
    }

    /// `rows` are those of the whole ruler, if they are known.
    fn counts(&mut self, ruler: Ruler, rows: Option<u64>) -> Result<Vec<u64>, E> {
        let key = [ruler.start, ruler.width].map(f64::to_bits);
        if let Some(counts) = self.known.get(&key).filter(|counts| counts.len() == ruler.cells as usize) {
            return Ok(counts.clone());
        }
        let sums = (self.sum)(ruler)?;
        let counts = match rows {
            Some(rows) => self.noise.read_parts(&sums, rows),
            None => sums.into_iter().map(|count| self.noise.read_warily(count)).collect(),
        };
        self.known.insert(key, counts.clone());
        Ok(counts)
    }

    /// Those that have a time.
    pub fn rows(&mut self) -> Result<u64, E> {
        Ok(self.counts(ERAS, None)?.iter().sum())
    }

    /// The day of the row that has `rank` others before it, narrowed while it holds more than `crowd` rows.
    pub fn locate(&mut self, rank: u64, crowd: u64) -> Result<Span, E> {
        let mut units = self.noise.is_some().then_some(MONTH).into_iter().chain(UNITS);
        let (mut ruler, mut rows_before, mut rows) = (ERAS, 0, None);
        loop {
            let counts = self.counts(ruler, rows)?;
            // With noise, a span's parts may add up to less than it does.
            let last = counts.iter().rposition(|&rows| rows > 0).unwrap_or(0);
            let mut cell = 0;
            while cell < last && rows_before + counts[cell] <= rank {
                rows_before += counts[cell];
                cell += 1;
            }
            let span = Span { start: ruler.start + cell as f64 * ruler.width, rows_before, rows: counts[cell] };
            let Some(width) = units.next().filter(|&width| width >= DAY || span.rows > crowd.max(self.cohort)) else {
                return Ok(span);
            };
            (ruler, rows) = (Ruler { start: span.start, width, cells: (ruler.width / width) as u32 }, Some(span.rows));
        }
    }

    /// The first and the last day, without the outer hundredth of the rows at each end.
    pub fn bulk(&mut self) -> Result<[Span; 2], E> {
        let rows = self.rows()?;
        Ok([self.locate(rows / 100, u64::MAX)?, self.locate(rows.saturating_sub(1 + rows / 100), u64::MAX)?])
    }

    /// The span of the newest row, and how many stray rows lie beyond it. Strays are a few rows after a long silence,
    /// as a mistyped year makes.
    pub fn newest(&mut self) -> Result<(Span, u64), E> {
        let [first, last] = self.bulk()?;
        let width = if self.noise.is_some() { MONTH } else { DAY };
        let longest_silence = (((last.start - first.start) / 10.0).max(31.0 * DAY) / width) as usize;
        let ruler = Ruler { start: last.start, width, cells: (f64::from(MOST_CELLS) * DAY / width) as u32 };
        let spans = self.counts(ruler, None)?;
        let end = spans.windows(longest_silence + 1).position(|spans| spans.iter().all(|&rows| rows == 0));
        let rows = last.rows_before + spans[..end.unwrap_or(spans.len())].iter().sum::<u64>();
        // Counts at several levels went into both, each with its noise.
        let strays = self.noise.of_many(100).read(self.rows()? as i64 - rows as i64);
        let rank = (self.rows()? - strays).saturating_sub(1 + self.noise.floor());
        Ok((self.locate(if strays > 0 { rank.min(rows.saturating_sub(1)) } else { rank }, 0)?, strays))
    }

    /// A round time from which on lie about `wanted` rows. `None` if no time has rows on both sides.
    pub fn cut_off(&mut self, wanted: u64) -> Result<Option<f64>, E> {
        let (rows, crowd) = (self.rows()?, wanted / 10);
        let rank = rows.saturating_sub(wanted.max(1));
        let span = self.locate(rank, crowd)?;
        let ends = [span.rows_before, span.rows_before + span.rows].into_iter();
        let nearest = ends.filter(|before| (1..rows).contains(before)).min_by_key(|before| before.abs_diff(rank));
        nearest.map(|rank| Ok(self.locate(rank, crowd)?.start)).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Midnight at the start of 2024.
    const NEW_YEAR: f64 = 1_704_067_200.0;

    fn timeline(times: Vec<f64>) -> Timeline<impl FnMut(Ruler) -> Result<Vec<i64>, Unsound>> {
        Timeline::new(5, Noise(0.0), move |ruler: Ruler| ruler.count(times.iter()))
    }

    fn every(seconds: f64, rows: u32) -> Vec<f64> {
        (0..rows).map(|row| NEW_YEAR + seconds * f64::from(row)).collect()
    }

    #[test]
    fn a_cut_off_is_as_round_as_the_rows_allow() {
        assert_eq!(timeline(every(3_600.0, 2_400)).cut_off(490), Ok(Some(NEW_YEAR + 80.0 * DAY)));
        assert_eq!(timeline(every(60.0, 5_000)).cut_off(1_000), Ok(Some(NEW_YEAR + 67.0 * 3_600.0)));
        assert_eq!(timeline(every(DAY, 2).repeat(500)).cut_off(200), Ok(Some(NEW_YEAR + DAY)));
        assert_eq!(timeline(every(0.0, 500)).cut_off(100), Ok(None));
        assert_eq!(timeline(vec![f64::NAN; 9]).cut_off(2), Ok(None));
    }

    #[test]
    fn the_newest_row_is_no_stray_and_its_own_time_does_not_show() {
        let mut times = every(61.0, 1_000);
        times.extend([NEW_YEAR + 400.0 * DAY, 4e9, f64::NAN]);
        // The last row of the run is at 16:55:39.
        let (newest, strays) = timeline(times).newest().unwrap();
        assert_eq!((newest.start, strays), (NEW_YEAR + 16.0 * 3_600.0 + 55.0 * 60.0, 2));
    }
}
