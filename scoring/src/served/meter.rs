//! One version's recent calls and rows.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

use jam_proto::federation::unix_time;

pub const MINUTES_KEPT: u64 = 60;

#[derive(Clone, Copy, Debug, Default)]
pub struct Calls {
    pub answered: u64,
    pub refused: u64,
    /// Of the answered ones, together.
    pub time: Duration,
}

#[derive(Default)]
pub(crate) struct Meter(Mutex<Counts>);

#[derive(Default)]
pub struct Counts {
    pub calls: Calls,
    /// By minutes since 1970.
    pub rows: BTreeMap<u64, u64>,
}

impl Meter {
    pub fn counts(&self) -> MutexGuard<'_, Counts> {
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
