//! How a job has gone so far, which the dashboard draws. It is not stored.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jam_federate::{Progress, Stage};

/// Past this many points, every other one is dropped.
const MOST_POINTS: usize = 400;

#[derive(Default)]
pub struct Course(Mutex<Record>);

#[derive(Default)]
struct Record {
    /// The times of the first report and the latest.
    span: Option<(Instant, Instant)>,
    /// Steps, each with the lowest held-out log loss so far.
    losses: Vec<(u64, f64)>,
}

impl Course {
    fn record(&self) -> MutexGuard<'_, Record> {
        self.0.lock().expect("no holder panics")
    }

    pub fn note(&self, progress: Progress) {
        let (Record { span, losses }, now) = (&mut *self.record(), Instant::now());
        *span = Some((span.map_or(now, |(start, _)| start), now));
        // A job may start again.
        if progress.stage == Stage::Loading {
            losses.clear();
        }
        if losses.len() == MOST_POINTS {
            *losses = losses.iter().copied().step_by(2).collect();
        }
        losses.extend(progress.log_loss.map(|loss| (progress.done, loss)));
    }

    /// `None` unless it has run since the coordinator started.
    pub fn time(&self, is_running: bool) -> Option<Duration> {
        self.record().span.map(|(start, latest)| if is_running { start.elapsed() } else { latest - start })
    }

    pub fn losses(&self) -> Vec<(u64, f64)> {
        self.record().losses.clone()
    }
}
