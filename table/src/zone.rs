//! The clock on which a column's hours are read.
//!
//! The hour that matters is the local one. But one moment is `02:00-05:00` in one export and `07:00Z` in the next, so a
//! model remembers the clock of its training rows, and new rows are put on it.

use foldhash::HashMap;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

const WEEK: f64 = 7.0 * 86_400.0;

/// What a column's times said of their zone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Zone {
    /// A name such as `Europe/Oslo`, or an offset such as `+05:30`.
    Named(String),
    /// Each gave its offset, none was in UTC, and that does not settle the zone.
    Local,
}

impl Zone {
    pub fn named(name: &str) -> Option<Self> {
        rules_of(name).map(|_| Self::Named(name.to_owned()))
    }

    /// The one that fits the columns of several sites, if any does.
    pub fn common<'a>(mut zones: impl Iterator<Item = Option<&'a Self>> + Clone) -> Option<Self> {
        let first = zones.clone().next()??;
        if zones.clone().all(|zone| zone == Some(first)) {
            return Some(first.clone());
        }
        zones.all(|zone| zone.is_some_and(|zone| !zone.is_utc())).then_some(Self::Local)
    }

    pub fn is_utc(&self) -> bool {
        matches!(self, Self::Named(name) if ["UTC", "Etc/UTC", "+00:00"].contains(&name.as_str()))
    }
}

pub fn rules_of(name: &str) -> Option<TimeZone> {
    jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name).ok()
}

/// How many seconds a zone is ahead of UTC at a moment.
pub fn offset_at(rules: &TimeZone, seconds: f64) -> i32 {
    Timestamp::from_second(seconds.floor() as i64).map_or(0, |moment| rules.to_offset(moment).seconds())
}

/// What is done with a time that states its offset.
#[derive(Clone, Debug, Default)]
pub enum LocalClock {
    #[default]
    AsWritten,
    Of(TimeZone),
    /// As written, unless it is in UTC, which cannot be put on an unknown clock.
    Unknown,
}

impl LocalClock {
    pub const NEEDS_ZONE: &str =
        "is in UTC, but the model learned from local times; pass their zone, as in --zone Europe/Oslo";

    pub fn new(zone: Option<&Zone>) -> Self {
        match zone {
            Some(Zone::Named(name)) => rules_of(name).map_or(Self::Unknown, Self::Of),
            Some(Zone::Local) => Self::Unknown,
            None => Self::AsWritten,
        }
    }

    /// `None` if it [needs the zone](Self::NEEDS_ZONE).
    pub fn show(&self, written: f64, offset: i32) -> Option<f64> {
        match self {
            Self::Of(rules) => {
                let moment = written - f64::from(offset);
                Some(moment + f64::from(offset_at(rules, moment)))
            }
            Self::Unknown if offset == 0 => None,
            Self::AsWritten | Self::Unknown => Some(written),
        }
    }
}

/// The offsets that a column's times have stated.
#[derive(Clone, Debug, Default)]
pub struct Offsets {
    /// A moment for each week and offset.
    moments: HashMap<(i64, i32), f64>,
    /// The zone, if the format stores it.
    pub stored: Option<String>,
}

impl Offsets {
    pub fn note(&mut self, written: f64, offset: i32) {
        let moment = written - f64::from(offset);
        self.moments.entry(((moment / WEEK) as i64, offset)).or_insert(moment);
    }

    pub fn append(&mut self, later: Self) {
        self.stored = if self.is_empty() || self.stored == later.stored { later.stored } else { None };
        later.moments.into_iter().for_each(|(key, moment)| _ = self.moments.entry(key).or_insert(moment));
    }

    pub fn is_empty(&self) -> bool {
        self.moments.is_empty()
    }

    /// `None` if no offset was stated, or if times in UTC stand among local ones of several zones.
    pub fn zone(&self) -> Option<Zone> {
        let latest = self.moments.values().copied().reduce(f64::max)?;
        let in_utc = self.moments.keys().filter(|(_, offset)| *offset == 0).count();
        if let Some(name) = self.stored.clone().or((in_utc == self.moments.len()).then(|| "UTC".into())) {
            return Some(Zone::Named(name));
        }
        let mut names = Vec::from_iter(jiff::tz::db().available().map(|name| name.to_string()));
        names.sort();
        let fits = |rules: &TimeZone| self.moments.iter().all(|(&(_, offset), &at)| offset_at(rules, at) == offset);
        let fitting = names.into_iter().filter_map(|name| Some((rules_of(&name).filter(fits)?, name)));
        // Any of several zones will do if they keep the same clock in the year to come.
        let year_ahead = |rules: &TimeZone| [0, 1, 2, 3].map(|season| offset_at(rules, mid_season(latest, season)));
        let fitting = Vec::from_iter(fitting.map(|(rules, name)| (year_ahead(&rules), name)));
        match fitting.first().filter(|first| fitting.iter().all(|other| other.0 == first.0)) {
            Some((_, name)) => Some(Zone::Named(name.clone())),
            None => (in_utc == 0).then_some(Zone::Local),
        }
    }
}

/// The middle of a February, May, August or November after `moment`, when no clock is about to change.
fn mid_season(moment: f64, season: u8) -> f64 {
    const YEAR: f64 = 365.2425 * 86_400.0;
    let first = (moment / YEAR * 4.0 - 0.5).ceil();
    (first + f64::from(season) + 0.5) * YEAR / 4.0
}
