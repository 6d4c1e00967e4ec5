//! What a model has been asked lately, for people to look at. `/metrics` is for programs, which keep their own history.

use jam_model::Oddity;
use jam_proto::federation::unix_time;

use crate::Catalog;
use crate::served::meter::{Calls, MINUTES_KEPT};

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
