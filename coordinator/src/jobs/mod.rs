//! The queue of jobs. Each change of state is on the disk before anyone hears of it.

mod course;
mod runner;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use jam_proto::federation::wire::job::State;
use jam_proto::federation::wire::{Job, JobId};
pub use runner::Runner;
use tokio::sync::{Notify, watch};
use tonic::Status;

use crate::roster::Roster;
use crate::store::{StateError, Store};

const MAX_WAITING: usize = 1000;
const ENDINGS: [State; 2] = [State::Failed, State::Cancelled];

/// An empty file that says how a job ended, where the database had no room to.
fn marker(store: &Store, job: u64, state: State) -> std::path::PathBuf {
    store.folder.join(format!("job-{job}.{}", state.name()))
}

pub struct Entry {
    pub status: watch::Sender<Job>,
    pub course: course::Course,
    /// In JSON.
    spec: String,
    min_sites: usize,
    /// Whether it dates from before the coordinator started, when other sites may have been connected.
    is_inherited: bool,
    /// The sites that an interrupted job was running on.
    roster: Option<Roster>,
    starts: u32,
    cancelled: watch::Sender<bool>,
}

impl Entry {
    fn new(job: Job, spec: String, min_sites: u32) -> Self {
        let (status, min_sites) = (watch::Sender::new(job), min_sites as usize);
        Self {
            status,
            course: Default::default(),
            spec,
            min_sites,
            is_inherited: false,
            roster: None,
            starts: 0,
            cancelled: Default::default(),
        }
    }

    fn number(&self) -> u64 {
        self.status.borrow().number
    }

    fn has_ended(&self) -> bool {
        self.status.borrow().state().has_ended()
    }

    fn announce(&self, state: State, detail: String, version: Option<u32>) {
        tracing::info!(job = self.number(), state = state.name(), detail, version, "job");
        self.status.send_modify(|job| {
            (job.state, job.detail, job.version, job.progress) = (state.into(), detail, version, String::new());
        });
    }
}

pub struct Jobs {
    store: Arc<Store>,
    entries: Mutex<BTreeMap<u64, Arc<Entry>>>,
    /// Held while a job changes state, so that one is never both cancelled and done.
    changing: Mutex<()>,
    submitted: Notify,
}

impl Jobs {
    pub fn open(store: Arc<Store>) -> Result<Self, StateError> {
        let query =
            "SELECT number, jobs.name, spec, min_sites, state, coalesce(held_back, detail), roster, starts, version
                     FROM jobs LEFT JOIN models ON models.job = number";
        let entries = store.rows(query, (), |row| {
            let (number, name, spec, min_sites, state, detail, roster, starts, version) = row.try_into()?;
            let (number, roster): (i64, Option<String>) = (number, roster);
            let mut job = Job { number: number as u64, name, state, detail, version, progress: String::new() };
            // Storing its model is what completes a job.
            if job.version.is_some() {
                job.set_state(State::Done);
            } else if let Some(state) = ENDINGS.into_iter().find(|&state| marker(&store, job.number, state).exists()) {
                job.set_state(state);
                job.detail = "the coordinator's disk was full".into();
            }
            let roster = roster.and_then(|roster| Roster::from_json(&roster));
            Ok((job.number, Arc::new(Entry { is_inherited: true, roster, starts, ..Entry::new(job, spec, min_sites) })))
        })?;
        let entries = Mutex::new(entries.into_iter().collect());
        Ok(Self { store, entries, changing: Mutex::default(), submitted: Notify::new() })
    }

    /// A job that is the same as an unfinished one is that one, so that a caller who tries again does not queue a second.
    pub fn submit(&self, name: String, spec: String, min_sites: u32) -> Result<JobId, Status> {
        let is_same = |entry: &Arc<Entry>| {
            entry.spec == spec && entry.min_sites == min_sites as usize && entry.status.borrow().name == name
        };
        if let Some(same) = self.unfinished().into_iter().find(is_same) {
            tracing::info!(job = %JobId { number: same.number() }, "an unfinished job was asked for again");
            return Ok(JobId { number: same.number() });
        } else if self.unfinished().len() >= MAX_WAITING {
            return Err(Status::resource_exhausted(format!("{MAX_WAITING} jobs are waiting already; cancel some")));
        }
        let state = State::Queued.into();
        let number = self.store.change(|database| {
            let insert = "INSERT INTO jobs (name, spec, min_sites, state) VALUES (?, ?, ?, ?)";
            database.execute(insert, (&name, &spec, min_sites, state)).map(|_| database.last_insert_rowid() as u64)
        })?;
        let running = self.unfinished().into_iter().find(|entry| entry.status.borrow().state() == State::Running);
        let detail = running.map(|entry| format!("it waits for job {}", JobId { number: entry.number() }));
        let job = Job { number, name, state, detail: detail.unwrap_or_default(), ..Job::default() };
        let entry = Entry::new(job, spec, min_sites);
        self.entries.lock().expect("no holder panics").insert(number, Arc::new(entry));
        self.submitted.notify_one();
        Ok(JobId { number })
    }

    pub fn find(&self, id: JobId) -> Result<Arc<Entry>, Status> {
        let entry = self.entries.lock().expect("no holder panics").get(&id.number).cloned();
        entry.ok_or_else(|| Status::not_found(format!("there is no job {id}; `jam status` lists the jobs")))
    }

    /// The sites that the job of a version started with.
    pub fn roster_of(&self, name: &str, version: u32) -> Result<Roster, StateError> {
        let query = "SELECT roster FROM jobs JOIN models ON job = number WHERE models.name = ? AND version = ?";
        let stored = self.store.rows(query, (name, version), |row| row.get::<_, Option<String>>(0))?.pop().flatten();
        Ok(stored.and_then(|stored| Roster::from_json(&stored)).unwrap_or_default())
    }

    pub fn cancel(&self, id: JobId) -> Result<Job, Status> {
        let entry = self.find(id)?;
        let _changing = tokio::task::block_in_place(|| self.changing.lock());
        if !entry.has_ended() {
            self.record(&entry, State::Cancelled, "")?;
            entry.cancelled.send_replace(true);
            entry.announce(State::Cancelled, String::new(), None);
        }
        Ok(entry.status.borrow().clone())
    }

    /// The unfinished jobs and the latest `count` of all, oldest first.
    pub fn latest(&self, count: usize) -> Vec<Job> {
        let entries = self.entries.lock().expect("no holder panics");
        let is_shown =
            |(position, entry): &(usize, &Arc<Entry>)| position + count >= entries.len() || !entry.has_ended();
        entries.values().enumerate().filter(is_shown).map(|(_, entry)| entry.status.borrow().clone()).collect()
    }

    fn unfinished(&self) -> Vec<Arc<Entry>> {
        self.entries.lock().expect("no holder panics").values().filter(|entry| !entry.has_ended()).cloned().collect()
    }

    fn record(&self, entry: &Entry, state: State, detail: &str) -> Result<(), StateError> {
        let row = (i32::from(state), detail, entry.number() as i64);
        let recorded = self.store.execute("UPDATE jobs SET state = ?, detail = ? WHERE number = ?", row).map(drop);
        recorded.or_else(|error| {
            let sync = |_| std::fs::File::open(&self.store.folder)?.sync_all();
            std::fs::File::create(marker(&self.store, entry.number(), state)).and_then(sync).map_err(|_| error)
        })
    }
}
