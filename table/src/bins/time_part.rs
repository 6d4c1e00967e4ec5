//! The numbers that a time column turns into.

use jiff::{Timestamp, tz::Offset};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TimePart {
    Hour,
    /// Monday is 1.
    Weekday,
    Day,
    Month,
    Year,
}

impl TimePart {
    pub const ALL: [Self; 5] = [Self::Hour, Self::Weekday, Self::Day, Self::Month, Self::Year];

    pub fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Weekday => "weekday",
            Self::Day => "day",
            Self::Month => "month",
            Self::Year => "year",
        }
    }

    /// This part of a time in seconds since 1970, or NaN for a missing or impossible time.
    pub fn of(self, seconds: f64) -> f32 {
        let known = seconds.is_finite().then(|| Timestamp::from_second(seconds.floor() as i64).ok());
        let Some(time) = known.flatten().map(|moment| Offset::UTC.to_datetime(moment)) else { return f32::NAN };
        match self {
            Self::Hour => time.hour().into(),
            Self::Weekday => time.weekday().to_monday_one_offset().into(),
            Self::Day => time.day().into(),
            Self::Month => time.month().into(),
            Self::Year => time.year().into(),
        }
    }

    pub fn of_all(self, times: &[f64]) -> Vec<f32> {
        times.iter().map(|&seconds| self.of(seconds)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_moment_has_its_parts() {
        // Sunday 9 September 2001, 01:46:40.
        assert_eq!(TimePart::ALL.map(|part| part.of(1e9)), [1.0, 7.0, 9.0, 9.0, 2001.0]);
        assert!(TimePart::Hour.of(f64::NAN).is_nan() && TimePart::Hour.of(1e300).is_nan());
    }
}
