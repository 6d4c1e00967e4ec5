//! Training from files on this machine, with one agent process for each of several sites.

use std::num::NonZeroU16;
use std::time::Duration;

use anyhow::Context;
use jam_api::{Host, LocalJob, Sites, Source, TrainOptions};
use jam_coordinator::LocalCoordinator;
use jam_federate::{JobError, JobSpec, Leaderboard, Progress};
use jam_model::{Model, Summary};

use super::launcher::{Briefing, Children};
use super::progress::ProgressLine;
use crate::threads::join_threads;

/// Shows its progress if standard error is a terminal.
pub fn train_locally(
    sources: &[impl Source],
    options: &TrainOptions,
    threads: Option<NonZeroU16>,
) -> anyhow::Result<Model> {
    let progress = ProgressLine::new();
    Ok(launch(sources, options, threads)?.train(&mut |step| progress.show(step))?)
}

/// `threads` are for all the sites together.
pub fn launch<'a>(
    sources: &[impl Source],
    options: &'a TrainOptions,
    threads: Option<NonZeroU16>,
) -> anyhow::Result<LocalJob<'a>> {
    join_threads(threads);
    let sites = Sites::of(sources, options)?;
    let (threads, count) = (rayon::current_num_threads(), sites.by_name.len());
    if count == 1 {
        return Ok(LocalJob::in_process(sites, options));
    }
    let coordinator = LocalCoordinator::start().context("no port can be opened on 127.0.0.1")?;
    let (mut children, mut roster) = (Children::default(), Vec::new());
    for (position, (site, rows)) in sites.by_name.into_iter().enumerate() {
        let share = threads / count + usize::from(position < threads % count);
        let briefing = Briefing {
            coordinator: format!("http://{}", coordinator.address),
            secret: coordinator.secret.clone(),
            policy: options.site_terms(),
            read: options.read.clone(),
            rows,
        };
        children.start(&site, share.max(1), &briefing)?;
        roster.push(site);
        // Accepts the connections so far, before they overflow the socket's backlog and have to be tried again.
        if roster.len().is_multiple_of(64) {
            coordinator.await_sites(count, Duration::ZERO);
        }
    }
    while !coordinator.await_sites(count, Duration::from_millis(200)) {
        children.check_running()?;
    }
    Ok(LocalJob::hosted(Processes { _children: children, coordinator, roster }, sites.notices, options))
}

struct Processes {
    // First, so that the children are gone before their connections close.
    _children: Children,
    coordinator: LocalCoordinator,
    roster: Vec<String>,
}

impl Host for Processes {
    fn train(&mut self, job: &JobSpec, progress: &mut dyn FnMut(Progress)) -> Result<Model, JobError> {
        self.coordinator.train(job, &self.roster, progress)
    }

    fn compare(&mut self, job: &JobSpec, progress: &mut dyn FnMut(Progress)) -> Result<Leaderboard, JobError> {
        self.coordinator.compare(job, &self.roster, progress)
    }

    fn survey(&mut self, job: &JobSpec) -> Result<Summary, JobError> {
        self.coordinator.survey(job, &self.roster)
    }
}
