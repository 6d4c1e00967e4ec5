//! What a model has been asked lately, for people to look at. `/metrics` is for programs, which keep their own history.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use jam_proto::federation::unix_time;

use crate::Catalog;
use jam_model::Oddity;

const MINUTES_KEPT: u64 = 60;

#[derive(Clone, Copy, Debug, Default)]
pub struct Calls {
    pub answered: u64,
    pub refused: u64,
    /// Of the answered ones, together.
    pub time: Duration,
}

/// `rows_by_minute` is of every version but the shadow, and the rest is of the serving version.
#[derive(Debug, Default)]
pub struct Traffic {
    pub calls: Calls,
    /// The last is the minute under way.
    pub rows_by_minute: Vec<u64>,
    /// How many rows were allowed, reviewed and blocked.
    pub decisions: [u64; 3],
    /// Each column's population stability index.
    pub drift: Vec<(String, f64)>,
    /// A column, what was odd about some of its cells, and how many they were.
    pub odd_cells: Vec<(String, &'static str, u64)>,
}

/// One version's counts.
#[derive(Default)]
pub(crate) struct Meter(Mutex<Counts>);

#[derive(Default)]
struct Counts {
    calls: Calls,
    /// By minutes since 1970.
    rows: BTreeMap<u64, u64>,
}

impl Meter {
    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.0.lock().expect("counting cannot panic")
    }

    pub fn count_call(&self, took: Duration, was_answered: bool) {
        let calls = &mut self.counts().calls;
        if was_answered {
            (calls.answered, calls.time) = (calls.answered + 1, calls.time + took);
        } else {
            calls.refused += 1;
        }
    }

    pub fn count_rows(&self, count: usize) {
        let minute = unix_time() / 60;
        let rows = &mut self.counts().rows;
        *rows.entry(minute).or_default() += count as u64;
        if rows.len() as u64 > MINUTES_KEPT {
            rows.pop_first();
        }
    }
}

impl Catalog {
    /// `None` unless a model of this name is being served.
    pub fn traffic(&self, name: &str) -> Option<Traffic> {
        let entry = self.entry(name).ok()?;
        let (serving, shadow, now) = (&entry.serving, entry.shadow().map(|shadow| shadow.version), unix_time() / 60);
        let rows_in = |minute| {
            let answering = entry.versions().filter(|served| Some(served.version) != shadow);
            answering.filter_map(|served| served.meter.counts().rows.get(&minute).copied()).sum()
        };
        let column = |input| serving.input_name(input).to_owned();
        let odd_cell = |(input, oddity, count): (usize, Oddity, u64)| (column(input), oddity.message(), count);
        let calls = serving.meter.counts().calls;
        Some(Traffic {
            calls,
            rows_by_minute: (0..MINUTES_KEPT).rev().map(|ago| rows_in(now.saturating_sub(ago))).collect(),
            decisions: serving.metrics.decisions.each_ref().map(|count| count.get()),
            drift: serving.drift.indexes().into_iter().map(|(input, index)| (column(input), index)).collect(),
            odd_cells: serving.metrics.odd_cells().map(odd_cell).collect(),
        })
    }
}
