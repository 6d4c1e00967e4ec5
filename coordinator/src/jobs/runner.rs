//! Runs the queue's jobs one at a time, on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jam_federate::{JobError, Progress};
use jam_model::Model;
use jam_proto::federation::wire::JobId;
use jam_proto::federation::wire::job::State;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use super::{Entry, Jobs};
use crate::registry::Registry;
use crate::roster::Roster;
use crate::sites::Sites;
use crate::training::Training;

/// A job that was under way each time the coordinator stopped may well be what stops it.
const MAX_STARTS: u32 = 10;
const PROGRESS_PERIOD: Duration = Duration::from_millis(100);

pub struct Runner {
    pub runtime: Arc<Runtime>,
    pub jobs: Arc<Jobs>,
    pub sites: Arc<Sites>,
    pub registry: Arc<Registry>,
    /// An agent serves one job at a time, so a dry run takes its turn too.
    pub turn: Mutex<()>,
    pub stopping: watch::Receiver<bool>,
}

impl Runner {
    pub fn run(&self) {
        jam_scoring::lower_thread_priority();
        while !*self.stopping.borrow() {
            let entry = self.runtime.block_on(self.next());
            let _turn = self.turn.lock();
            let outcome = self.start(&entry).and_then(|roster| self.train(&entry, roster));
            self.finish(&entry, outcome);
        }
    }

    /// Work with the connected sites that keeps no model, and so is not queued. Blocks.
    pub fn unqueued<T>(
        &self,
        min_sites: usize,
        cancelled: watch::Receiver<bool>,
        work: impl FnOnce(Training<'_>) -> Result<T, JobError>,
    ) -> Result<T, JobError> {
        let _turn = self.turn.lock();
        let roster = self.sites.roster();
        if let Some(lack) = roster.lack(min_sites) {
            return Err(JobError::Data(lack));
        }
        work(Training { runtime: &self.runtime, sites: &self.sites, job: 0, roster, min_sites, cancelled })
    }

    /// The oldest job that has enough sites. One that waits for more holds up no other.
    async fn next(&self) -> Arc<Entry> {
        let mut presence = self.sites.watch();
        loop {
            let known = presence.borrow_and_update().len();
            let connected = self.sites.roster();
            let mut chosen: Option<Arc<Entry>> = None;
            for entry in self.jobs.unfinished() {
                let waits_for = if let (None, Some(lack)) = (&entry.roster, connected.lack(entry.min_sites)) {
                    lack
                } else if entry.roster.is_none() && entry.is_inherited && connected.names.len() < known {
                    "it waits for sites to reconnect".into()
                } else if let Some(chosen) = &chosen {
                    format!("it waits for job {}", JobId { number: chosen.number() })
                } else {
                    chosen = Some(entry);
                    continue;
                };
                entry.status.send_if_modified(|job| {
                    !job.state().has_ended() && std::mem::replace(&mut job.detail, waits_for) != job.detail
                });
            }
            if let Some(entry) = chosen {
                return entry;
            }
            tokio::select! {
                _ = presence.changed() => {}
                () = self.jobs.submitted.notified() => {}
            }
        }
    }

    fn start(&self, entry: &Entry) -> Result<Option<Roster>, String> {
        let _changing = self.jobs.changing.lock();
        let roster = entry.roster.clone().unwrap_or_else(|| self.sites.roster());
        if entry.has_ended() || roster.lack(entry.min_sites).is_some() {
            return Ok(None);
        }
        if entry.starts >= MAX_STARTS {
            return Err(format!(
                "the coordinator stopped {MAX_STARTS} times while it ran; see if it ran out of memory"
            ));
        }
        let row = (i32::from(State::Running), roster.to_json(), entry.number() as i64);
        let update = "UPDATE jobs SET state = ?, roster = ?, starts = starts + 1 WHERE number = ?";
        self.jobs.store.execute(update, row).map_err(|error| error.to_string())?;
        entry.announce(State::Running, String::new(), None);
        Ok(Some(roster))
    }

    fn train(&self, entry: &Arc<Entry>, roster: Option<Roster>) -> Result<Option<Model>, String> {
        let Some(roster) = roster else { return Ok(None) };
        let spec =
            serde_json::from_str(&entry.spec).map_err(|error| format!("its settings cannot be read: {error}"))?;
        let (job, min_sites, cancelled) = (entry.number(), entry.min_sites, entry.cancelled.subscribe());
        let lookout = self.runtime.spawn(show_absent_shards(self.sites.clone(), roster.clone(), entry.clone()));
        let training = Training { runtime: &self.runtime, sites: &self.sites, job, roster, min_sites, cancelled };
        let name = entry.status.borrow().name.clone();
        // If it cannot be read, the registry says so when it holds the new version back.
        let serving = self.registry.read_serving(&name).ok().flatten();
        let mut shown = None;
        let mut show = |progress: Progress| {
            entry.course.note(progress);
            if shown
                .is_none_or(|(stage, time): (_, Instant)| stage != progress.stage || time.elapsed() > PROGRESS_PERIOD)
            {
                shown = Some((progress.stage, Instant::now()));
                entry.status.send_modify(|job| job.progress = serde_json::json!(progress).to_string());
            }
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| training.train(&spec, serving.as_ref(), &mut show)));
        lookout.abort();
        match outcome {
            Ok(outcome) => outcome.map(Some).map_err(|error| error.to_string()),
            Err(_) => Err("the coordinator met an internal error; see its log".into()),
        }
    }

    fn finish(&self, entry: &Entry, outcome: Result<Option<Model>, String>) {
        let changing = self.jobs.changing.lock();
        // Sites that a shutdown sends away are not lost, so the job stays as it is for the next start.
        let Some(outcome) = outcome.transpose().filter(|_| !entry.has_ended() && !*self.stopping.borrow()) else {
            return;
        };
        let name = entry.status.borrow().name.clone();
        let stored = outcome.and_then(|model| {
            let added = self.registry.add(&name, entry.number(), &model);
            added.map_err(|error| format!("the coordinator cannot store the model: {error}"))
        });
        match stored {
            Ok((version, held_back)) => entry.announce(State::Done, held_back.unwrap_or_default(), Some(version)),
            Err(problem) => {
                drop(changing);
                self.fail(entry, problem);
            }
        }
    }

    /// Nobody hears of the failure before it is stored, since a restart would otherwise run the job again.
    fn fail(&self, entry: &Entry, problem: String) {
        loop {
            let changing = self.jobs.changing.lock();
            if entry.has_ended() || *self.stopping.borrow() {
                return;
            }
            let Err(error) = self.jobs.record(entry, State::Failed, &problem) else {
                return entry.announce(State::Failed, problem, None);
            };
            entry.status.send_modify(|job| job.detail = format!("it waits for room to record its end: {error}"));
            drop(changing);
            std::thread::sleep(Duration::from_secs(1));
        }
    }
}

/// Keeps a running job's detail saying which shards it waits for.
async fn show_absent_shards(sites: Arc<Sites>, roster: Roster, entry: Arc<Entry>) {
    let mut presence = sites.watch();
    loop {
        let detail = roster.absent_shards(|name| sites.link(name).is_some()).unwrap_or_default();
        entry.status.send_if_modified(|job| {
            !job.state().has_ended() && std::mem::replace(&mut job.detail, detail) != job.detail
        });
        let Ok(()) = presence.changed().await else { return };
    }
}
