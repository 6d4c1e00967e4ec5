//! The coordinator's state, in the terms of the dashboard's pages.

use std::collections::BTreeSet;
use std::sync::Arc;

use jam_proto::federation::wire::{self, JobId, job::State};
use jam_report::dashboard::{Job, JobState, ServedModel, Site, Traffic, Version};
use tonic::Status;

use super::sightings::{Sighting, Sightings};
use crate::identity::Access;
use crate::jobs::Runner;
use crate::store::Store;

const JOBS_LISTED: usize = 50;

pub struct Dashboard {
    pub(super) access: Access,
    pub(super) runner: Arc<Runner>,
    store: Arc<Store>,
    sightings: Arc<Sightings>,
}

impl Dashboard {
    pub fn new(access: Access, store: Arc<Store>, runner: Arc<Runner>) -> Self {
        Self { access, store, sightings: Sightings::follow(&runner.sites), runner }
    }

    pub(super) fn sites(&self, models: &[ServedModel]) -> Result<Vec<Site>, Status> {
        let site = |name: String| {
            let Sighting { health, since, broken_links } = self.sightings.of(&name);
            let shard = self.runner.sites.link(&name).and_then(|link| link.hello.shard.clone());
            let holder = shard.map_or_else(|| name.clone(), |shard| shard.owner);
            let is_part_of = |version: &Version| version.is_serving && version.sites.contains(&name);
            let models = models.iter().filter(|model| model.versions.iter().any(is_part_of));
            Site {
                health,
                seconds: since.elapsed().as_secs(),
                broken_links,
                valid_seconds: self.access.0.as_ref().and_then(|identities| identities.seconds_left(&holder)),
                models: models.map(|model| model.name.clone()).collect(),
                name,
            }
        };
        let mut names = BTreeSet::from_iter(self.store.rows("SELECT name FROM sites", (), |row| row.get(0))?);
        // Only the first of an owner's shards is stored.
        names.extend(self.runner.sites.watch().borrow().keys().cloned());
        Ok(names.into_iter().map(site).collect())
    }

    pub(super) fn jobs(&self) -> Vec<Job> {
        let latest = self.runner.jobs.latest(JOBS_LISTED).into_iter();
        latest.filter_map(|job| self.job(JobId { number: job.number }).ok()).collect()
    }

    pub(super) fn job(&self, id: JobId) -> Result<Job, Status> {
        let entry = self.runner.jobs.find(id)?;
        let job = entry.status.borrow().clone();
        let state = match job.state() {
            State::Unspecified | State::Queued => JobState::Queued,
            State::Running => JobState::Running,
            State::Done => JobState::Done,
            State::Failed => JobState::Failed,
            State::Cancelled => JobState::Cancelled,
        };
        Ok(Job {
            id: id.to_string(),
            model: job.name,
            state,
            detail: job.detail,
            version: job.version,
            progress: serde_json::from_str(&job.progress).ok().filter(|_| state == JobState::Running),
            seconds: entry.course.time(state == JobState::Running).map(|time| time.as_secs()),
            losses: entry.course.losses(),
        })
    }

    pub(super) fn models(&self) -> Result<Vec<ServedModel>, Status> {
        let model = |versions: &[wire::Version]| ServedModel {
            name: versions[0].name.clone(),
            versions: versions.iter().cloned().map(version).collect(),
            traffic: self.runner.registry.catalog.traffic(&versions[0].name).map(traffic).unwrap_or_default(),
        };
        Ok(self.runner.registry.versions()?.chunk_by(|a, b| a.name == b.name).map(model).collect())
    }
}

fn version(wire::Version { number, serving, created, sites, rows, log_loss, held_back, .. }: wire::Version) -> Version {
    Version { number, is_serving: serving, created, sites, rows, log_loss, held_back }
}

fn traffic(
    jam_scoring::Traffic { calls, rows_by_minute, decisions, drift, odd_cells }: jam_scoring::Traffic,
) -> Traffic {
    let mean_seconds = (calls.answered > 0).then(|| calls.time.as_secs_f64() / calls.answered as f64);
    let (calls, refused) = (calls.answered + calls.refused, calls.refused);
    Traffic { calls, refused, mean_seconds, rows_by_minute, decisions, drift, odd_cells }
}
