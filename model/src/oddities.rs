//! Cells unlike any in training, so that a broken feed does not look like a quiet day.

use jam_table::bins::{Bins, Cell, Encoding, Feature, MISSING_BIN, OTHER_BIN, TimePart};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Oddity {
    Empty,
    OutOfRange,
    UnseenCategory,
    NoHour,
    OtherZone,
}

impl Oddity {
    pub const ALL: [Self; 5] = [Self::Empty, Self::OutOfRange, Self::UnseenCategory, Self::NoHour, Self::OtherZone];

    pub fn kind(self) -> &'static str {
        match self {
            Self::Empty => "empty",
            Self::OutOfRange => "out_of_range",
            Self::UnseenCategory => "unseen_category",
            Self::NoHour => "no_hour",
            Self::OtherZone => "other_zone",
        }
    }

    pub fn message(self) -> &'static str {
        match self {
            Self::Empty => "the column is empty, and never was in training",
            Self::OutOfRange => "the value is far outside the range seen in training",
            Self::UnseenCategory => "the category was not seen in training",
            Self::NoHour => "the time is a bare date, and had an hour in training",
            Self::OtherZone => {
                "the time is in UTC, and stated no zone in training; if those times were local, send it so too"
            }
        }
    }
}

/// What training saw in one column.
#[derive(Debug, Default)]
pub struct Expectation {
    /// The column's first feature, if it has any.
    feature: Option<usize>,
    never_empty: bool,
    /// In seconds since 1970, for a time.
    range: Option<(f64, f64)>,
    names_every_category: bool,
    has_hours: bool,
}

impl Expectation {
    pub fn new(encoding: &Encoding, input: usize) -> Self {
        let Some(index) = encoding.features_of(input).next() else { return Self::default() };
        let feature = &encoding.features[index];
        let is_unused = |bin: u8| feature.shares[usize::from(bin)] == 0.0;
        let mut expectation = Self { feature: Some(index), never_empty: is_unused(MISSING_BIN), ..Self::default() };
        match &feature.bins {
            Bins::Numbers { part: None, edges, means } => expectation.range = range(edges, means, &feature.shares[1..]),
            Bins::Categories { .. } => expectation.names_every_category = is_unused(OTHER_BIN),
            Bins::Numbers { .. } => {
                let parts = &encoding.features[encoding.features_of(input)];
                expectation.range = parts.iter().find_map(time_range);
                // Where many rows were at midnight, one more is no surprise.
                let is_hour = |part: &&Feature| matches!(part.bins, Bins::Numbers { part: Some(TimePart::Hour), .. });
                expectation.has_hours =
                    parts.iter().find(is_hour).is_some_and(|hour| hour.varies() && hour.shares[1] < 0.25);
            }
        }
        expectation
    }

    /// `bin_of` gives the cell's bin in a feature. The bin says what is missing, since a code such as −999 can be.
    #[inline]
    pub fn judge(&self, cell: Cell<'_>, bin_of: impl FnOnce(usize) -> u8) -> Option<Oddity> {
        match (cell, bin_of(self.feature?)) {
            (_, MISSING_BIN) => self.never_empty.then_some(Oddity::Empty),
            (Cell::Category(_), OTHER_BIN) => self.names_every_category.then_some(Oddity::UnseenCategory),
            (Cell::Number(number), _) => self.judge_range(number.into()),
            (Cell::Time(seconds), _) if self.has_hours && seconds % 86_400.0 == 0.0 => Some(Oddity::NoHour),
            (Cell::Time(seconds), _) => self.judge_range(seconds),
            _ => None,
        }
    }

    /// Whether every one is there and within the range.
    pub(crate) fn admits_all(&self, numbers: &[f32]) -> bool {
        let (low, high) = self.range.map_or((f32::MIN, f32::MAX), |(low, high)| (low as f32, high as f32));
        numbers.iter().fold(true, |all, &number| all & (number >= low) & (number <= high))
    }

    fn judge_range(&self, value: f64) -> Option<Oddity> {
        let (low, high) = self.range?;
        (!(low..=high).contains(&value)).then_some(Oddity::OutOfRange)
    }
}

/// The trained years, and as many again on each side. A model is meant for later rows, so the margin is never small.
fn time_range(feature: &Feature) -> Option<(f64, f64)> {
    const LEAST_MARGIN_YEARS: f64 = 5.0;
    const SECONDS_IN_YEAR: f64 = 365.2425 * 86_400.0;
    let Bins::Numbers { part: Some(TimePart::Year), means, .. } = &feature.bins else { return None };
    let (first, last) = outer_bins(&feature.shares[1..])?;
    let (start, end) = (f64::from(means[first]) - 1970.0, f64::from(means[last]) + 1.0 - 1970.0);
    let margin = (end - start).max(LEAST_MARGIN_YEARS);
    Some(((start - margin) * SECONDS_IN_YEAR, (end + margin) * SECONDS_IN_YEAR))
}

fn outer_bins(shares: &[f32]) -> Option<(usize, usize)> {
    Some((shares.iter().position(|&share| share > 0.0)?, shares.iter().rposition(|&share| share > 0.0)?))
}

/// A model holds no minimum or maximum, since each is one row's value. So the range runs past the mean of each
/// outer bin by twice the distance between those means, or further where that bin shows a long tail. If no
/// mean is negative, it stops at 0, or as far below as the lowest bin's tail could reach.
fn range(edges: &[f32], means: &[f32], shares: &[f32]) -> Option<(f64, f64)> {
    const SPANS: f64 = 2.0;
    const TAILS: f64 = 20.0;
    const TAILS_BELOW_ZERO: f64 = 3.0;
    let (first, last) = outer_bins(shares)?;
    let (low, high) = (f64::from(means[first]), f64::from(means[last]));
    let floor = |tail: f64| if low < 0.0 { f64::NEG_INFINITY } else { (low - TAILS_BELOW_ZERO * tail).min(0.0) };
    if first == last {
        let margin = TAILS * low.abs().max(1.0);
        return Some(((low - margin).max(floor(0.0)), high + margin));
    }
    let margin = |tail: f64| (SPANS * (high - low)).max(TAILS * tail);
    // The gap between two whole numbers, such as a flag's 0 and 1, is no tail.
    let tail = |mean: f64, edge: f32| if mean.fract() == 0.0 { 0.0 } else { (mean - f64::from(edge)).abs() };
    let low_tail = tail(low, edges[first]);
    Some(((low - margin(low_tail)).max(floor(low_tail)), high + margin(tail(high, edges[last - 1]))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_tail_widens_the_range_on_its_own_side() {
        let shares = [0.25; 4];
        assert_eq!(range(&[20.5, 50.0, 88.5], &[18.0, 35.0, 70.0, 90.0], &shares), Some((0.0, 234.0)));
        assert_eq!(range(&[1.0, 50.0, 1000.0], &[0.5, 20.0, 200.0, 2000.5], &shares), Some((-1.0, 22010.5)));
        assert_eq!(range(&[0.5], &[0.0, 1.0], &[0.9, 0.1]), Some((0.0, 3.0)));
        assert_eq!(range(&[0.0], &[-1.0, 1.0], &[0.9, 0.1]), Some((-5.0, 5.0)));
        assert_eq!(range(&[], &[0.0], &[0.0]), None);
    }
}
