//! The columns that date, group, weigh and price rows. They stay 64-bit, beside the features.

use serde::{Deserialize, Serialize};

/// Which column plays each part, if any does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SideNames {
    pub time: Option<String>,
    pub group: Option<String>,
    pub weight: Option<String>,
    pub amount: Option<String>,
}

impl SideNames {
    /// Each named column, after the flag that names it.
    pub fn flagged(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let Self { time, group, weight, amount } = self;
        let all = [("--time", time), ("--group", group), ("--weight", weight), ("--amount", amount)];
        all.into_iter().filter_map(|(flag, name)| Some((flag, name.as_ref()?)))
    }

    /// Those that are not read as features too, as the amount is.
    pub fn set_apart(&self) -> impl Iterator<Item = &String> {
        [&self.time, &self.group, &self.weight].into_iter().flatten()
    }

    pub fn map(&self, convert: impl Fn(&str) -> Option<String>) -> Self {
        let [time, group, weight, amount] =
            [&self.time, &self.group, &self.weight, &self.amount].map(|name| name.as_deref().and_then(&convert));
        Self { time, group, weight, amount }
    }
}

/// Each has a value for every row, or is empty if no column was named for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SideColumns {
    /// In seconds, from 1970 if they are dates. NaN is missing.
    pub times: Vec<f64>,
    /// Whether the times were written as dates, and not as numbers.
    pub has_dates: bool,
    /// A hash of each value, which is the same at every site, or [`SideColumns::NO_GROUP`].
    pub groups: Vec<u64>,
    /// From 0 to [`SideColumns::MAX_WEIGHT`].
    pub weights: Vec<f64>,
    /// NaN is missing.
    pub amounts: Vec<f64>,
}

impl SideColumns {
    pub const NO_GROUP: u64 = 0;
    /// The weights of all rows then still add up within 64 bits.
    pub const MAX_WEIGHT: f64 = 1e9;

    /// What `rows` rows have where the data lacks the named columns.
    pub fn absent(names: &SideNames, rows: usize) -> Self {
        let length = |name: &Option<String>| if name.is_some() { rows } else { 0 };
        Self {
            times: vec![f64::NAN; length(&names.time)],
            has_dates: false,
            groups: vec![Self::NO_GROUP; length(&names.group)],
            weights: vec![1.0; length(&names.weight)],
            amounts: vec![f64::NAN; length(&names.amount)],
        }
    }

    pub fn append(&mut self, more: Self) {
        self.has_dates |= more.has_dates;
        self.times.extend(more.times);
        self.groups.extend(more.groups);
        self.weights.extend(more.weights);
        self.amounts.extend(more.amounts);
    }

    /// Those of `rows`, in that order.
    pub fn select(&self, rows: &[u32]) -> Self {
        fn pick<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
            if values.is_empty() { Vec::new() } else { crate::table::pick(values, rows) }
        }
        Self {
            times: pick(&self.times, rows),
            has_dates: self.has_dates,
            groups: pick(&self.groups, rows),
            weights: pick(&self.weights, rows),
            amounts: pick(&self.amounts, rows),
        }
    }
}

/// The times from `since` on, and before `until`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Period {
    pub since: Option<f64>,
    pub until: Option<f64>,
}

impl Period {
    /// Smaller numbers count seconds from some start of their own, and not from 1970.
    pub const LEAST_CALENDAR_SECONDS: f64 = 1e8;

    /// Refuses a plain number such as `2024` for rows that have dates, and a date for rows that have plain numbers.
    /// Either would keep every row, or none.
    pub fn check_kind(self, column: &str, [oldest, newest]: [f64; 2]) -> Result<(), String> {
        let (is_plain, column) = (|time: f64| time.abs() < Self::LEAST_CALENDAR_SECONDS, crate::printable(column));
        for (flag, bound) in [("--since", self.since), ("--until", self.until)] {
            let Some(bound) = bound else { continue };
            // A midnight was written as a date, such as 1970-01-01.
            if is_plain(bound) && bound % 86_400.0 != 0.0 && oldest >= Self::LEAST_CALENDAR_SECONDS {
                return Err(format!(
                    "{flag} {bound} is a number, but `{column}` holds dates; write it like 2024-01-31"
                ));
            } else if !is_plain(bound) && is_plain(oldest) && is_plain(newest) {
                return Err(format!("{flag} is a date, but `{column}` holds numbers such as {newest}; give a number"));
            }
        }
        Ok(())
    }

    pub fn is_bounded(self) -> bool {
        self != Self::default()
    }

    /// A missing time is only in the period that has no bounds.
    pub fn contains(self, time: f64) -> bool {
        self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time < until)
    }
}

/// Seconds since 1970 as `2024-01-31`, with the time of day unless it is midnight. `None` outside the calendar.
pub fn written_time(seconds: f64) -> Option<String> {
    let moment = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_second(seconds.floor() as i64).ok()?);
    Some(moment.to_string().trim_end_matches("T00:00:00").replace('T', " "))
}

/// A time that was written as a number. It counts seconds, unless it is so large that it must count milliseconds,
/// microseconds or nanoseconds since 1970.
pub fn epoch_seconds(number: f64) -> f64 {
    match number.abs() {
        ..1e11 => number,
        1e11..1e14 => number / 1e3,
        1e14..1e17 => number / 1e6,
        _ => number / 1e9,
    }
}
