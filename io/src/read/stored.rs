//! A column of a block, from a format that stores columns and knows their types.

use std::fmt::{self, Display};
use std::ops::Range;

use jam_table::zone::offset_at;
use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use super::block::Grid;
use super::clock::Stamps;
use super::coded::Coded;

pub(crate) enum Stored {
    Unread,
    Whole(Gapped<i64>),
    Singles(Gapped<f32>),
    Doubles(Gapped<f64>),
    Moments(Moments),
    Text(Grid),
    Coded(Box<Coded>),
}

/// Cells of which some may be missing.
pub(crate) struct Gapped<T> {
    /// Those that are there.
    pub values: Vec<T>,
    /// For each row, unless all are filled.
    pub is_filled: Option<Vec<bool>>,
}

impl<T> Gapped<T> {
    pub fn iter(&self) -> impl Iterator<Item = Option<&T>> {
        let (mut values, is_filled) = (self.values.iter(), self.is_filled.as_deref());
        let rows = is_filled.map_or(self.values.len(), <[bool]>::len);
        (0..rows).map(move |row| if is_filled.is_none_or(|is_filled| is_filled[row]) { values.next() } else { None })
    }

    pub fn map<U>(self, convert: impl Fn(T) -> U) -> Gapped<U> {
        Gapped { values: self.values.into_iter().map(convert).collect(), is_filled: self.is_filled }
    }

    /// One for each row.
    pub fn spread_out<U: Copy>(&self, missing: U, convert: impl Fn(&T) -> U) -> Vec<U> {
        let Some(is_filled) = &self.is_filled else { return self.values.iter().map(convert).collect() };
        let mut next = 0;
        // Gaps come at random, so no branch depends on them.
        let cell = |&is_filled: &bool| {
            let value = self.values.get(next).map_or(missing, &convert);
            next += usize::from(is_filled);
            [missing, value][usize::from(is_filled)]
        };
        is_filled.iter().map(cell).collect()
    }

    pub fn truncate(&mut self, rows: usize) {
        self.values.truncate(self.iter().take(rows).flatten().count());
        self.is_filled.iter_mut().for_each(|is_filled| is_filled.truncate(rows));
    }
}

/// What a count since 1970, or since midnight, counts.
#[derive(Clone, Copy)]
pub(crate) enum Unit {
    Days,
    Seconds,
    Millis,
    Micros,
    Nanos,
}

impl Unit {
    pub const fn nanoseconds(self) -> i64 {
        match self {
            Self::Days => 86_400_000_000_000,
            Self::Seconds => 1_000_000_000,
            Self::Millis => 1_000_000,
            Self::Micros => 1000,
            Self::Nanos => 1,
        }
    }
}

pub(crate) struct Moments {
    pub counts: Gapped<i64>,
    pub unit: Unit,
    /// They are times of day.
    pub is_clock: bool,
    /// With its name. The counts are then in UTC.
    pub zone: Option<(String, TimeZone)>,
}

impl Moments {
    /// The counts within the calendar. Any other, like the last day of 9999, stands for "never".
    fn known(&self) -> Range<i128> {
        const YEAR_ONE: i128 = -62_135_596_800_000_000_000;
        let unit = i128::from(self.unit.nanoseconds());
        YEAR_ONE / unit..(Timestamp::MAX.as_nanosecond() + unit - 1) / unit
    }

    pub fn stamps(&self) -> Stamps {
        let mut stamps = Stamps { written: self.seconds(), ..Stamps::default() };
        let Some((name, rules)) = &self.zone else { return stamps };
        for (row, time) in stamps.written.iter_mut().enumerate().filter(|(_, time)| !time.is_nan()) {
            let offset = offset_at(rules, *time);
            *time += f64::from(offset);
            stamps.offsets.push((row, offset));
        }
        Stamps { stored_zone: Some(name.clone()), ..stamps }
    }

    fn seconds(&self) -> Vec<f64> {
        /// A constant divisor spares a division.
        fn seconds<const UNIT: i64>(count: i64) -> f64 {
            let per_second = 1_000_000_000 / UNIT;
            (count / per_second) as f64 + (count % per_second * UNIT) as f64 / 1e9
        }
        match self.unit {
            Unit::Days => self.in_seconds(|days| days as f64 * 86_400.0),
            Unit::Seconds => self.in_seconds(|seconds| seconds as f64),
            Unit::Millis => self.in_seconds(seconds::<{ Unit::Millis.nanoseconds() }>),
            Unit::Micros => self.in_seconds(seconds::<{ Unit::Micros.nanoseconds() }>),
            Unit::Nanos => self.in_seconds(seconds::<{ Unit::Nanos.nanoseconds() }>),
        }
    }

    fn in_seconds(&self, convert: impl Fn(i64) -> f64) -> Vec<f64> {
        let known = self.known();
        self.counts.spread_out(f64::NAN, |&count| if known.contains(&count.into()) { convert(count) } else { f64::NAN })
    }

    pub fn texts(&self) -> impl Iterator<Item = Option<impl Display>> {
        let (known, unit, is_clock) = (self.known(), self.unit, self.is_clock);
        self.counts.iter().map(move |count| {
            let count = Some(i128::from(*count?)).filter(|count| known.contains(count))?;
            let moment = Timestamp::from_nanosecond(count * i128::from(unit.nanoseconds())).ok()?;
            let offset = self.zone.as_ref().map(|(_, rules)| rules.to_offset(moment));
            let time = offset.unwrap_or(Offset::UTC).to_datetime(moment);
            Some(fmt::from_fn(move |formatter| match (unit, offset) {
                (Unit::Days, _) => time.date().fmt(formatter),
                _ if is_clock => time.time().fmt(formatter),
                (_, Some(offset)) => moment.display_with_offset(offset).fmt(formatter),
                (_, None) => time.fmt(formatter),
            }))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_keep_their_rows() {
        let mut cells = Gapped { values: vec![1, 2, 3], is_filled: Some(vec![false, true, true, false, true, false]) };
        assert_eq!(cells.spread_out(0, |cell| 10 * cell), [0, 10, 20, 0, 30, 0]);
        cells.truncate(4);
        assert_eq!(Vec::from_iter(cells.iter()), [None, Some(&1), Some(&2), None]);
    }

    #[test]
    fn a_count_is_the_time_that_its_text_is() {
        let cases = [
            (Unit::Days, 19_807, "2024-03-25"),
            (Unit::Millis, -1500, "1969-12-31T23:59:58.5"),
            (Unit::Micros, 1_711_375_500_250_000, "2024-03-25T14:05:00.25"),
            (Unit::Nanos, 1_711_375_500_000_000_000, "2024-03-25T14:05:00"),
            (Unit::Days, 2_932_896, ""),
            (Unit::Millis, i64::MIN, ""),
        ];
        for (unit, count, text) in cases {
            let counts = Gapped { values: vec![count], is_filled: None };
            let moments = Moments { counts, unit, is_clock: false, zone: None };
            assert_eq!(String::from_iter(moments.texts().flatten().map(|time| time.to_string())), text);
            assert_eq!(Some(moments.seconds()[0].to_bits()), jam_table::parse_time(text).map(f64::to_bits), "{text}");
        }
    }
}
