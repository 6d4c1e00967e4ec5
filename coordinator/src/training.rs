//! A job from start to end, over as many attempts as lost and restarted sites make it take.

use std::collections::HashMap;

use jam_federate::{Federation, JobError, JobSpec, Leaderboard, Progress, compare, run_job_against, survey};
use jam_model::{Model, SiteState, SiteSummary, Summary};
use jam_proto::federation::wire::{End, Ticket, to_site};
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::exchange::{Exchange, Setback};
use crate::roster::Roster;
use crate::sites::Sites;

/// A site that restarts more often in one job counts as lost: the job is probably what makes it crash.
const MAX_RESTARTS: u32 = 3;

pub struct Training<'a> {
    pub runtime: &'a Runtime,
    pub sites: &'a Sites,
    pub job: u64,
    /// The sites that it starts with.
    pub roster: Roster,
    pub min_sites: usize,
    pub cancelled: watch::Receiver<bool>,
}

impl Training<'_> {
    /// Blocks, so it must not be called from async code.
    pub fn train(
        &self,
        spec: &JobSpec,
        serving: Option<&Model>,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Model, JobError> {
        let (mut model, lost) =
            self.persevere(|names, federation| run_job_against(serving, spec, names, federation, progress))?;
        note_lost(&mut model.summary, lost);
        Ok(model)
    }

    pub fn compare(&self, spec: &JobSpec, progress: &mut dyn FnMut(Progress)) -> Result<Leaderboard, JobError> {
        let start = std::time::Instant::now();
        let (mut board, lost) =
            self.persevere(|names, federation| compare(spec, names, federation, progress, &|| start.elapsed()))?;
        note_lost(&mut board.job, lost);
        Ok(board)
    }

    pub fn survey(&self, spec: &JobSpec) -> Result<Summary, JobError> {
        let (mut summary, lost) = self.persevere(|names, federation| survey(spec, names, federation))?;
        note_lost(&mut summary, lost);
        Ok(summary)
    }

    /// Runs `work` until an attempt ends without a setback. Returns too the sites that were lost before that attempt.
    pub fn persevere<T>(
        &self,
        mut work: impl FnMut(&[String], &mut dyn Federation) -> Result<T, JobError>,
    ) -> Result<(T, Vec<String>), JobError> {
        let (mut roster, mut lost) = (self.roster.clone(), Vec::new());
        let mut restarts = HashMap::<String, u32>::new();
        let outcome = loop {
            // Drawn, not counted, so that it differs from every attempt before the coordinator last started.
            let attempt = getrandom::u32().expect("the system has a source of randomness");
            let ticket = Ticket { job: self.job, attempt, sequence: 0 };
            let mut exchange =
                Exchange::new(self.runtime, self.sites, &roster, self.min_sites, self.cancelled.clone(), ticket);
            let outcome = exchange.begin().and_then(|()| work(&roster.names, &mut exchange));
            let (passed_over, Some(setback)) = (exchange.lost(), exchange.setback) else { break outcome };
            roster.names.retain(|name| !passed_over.contains(name));
            lost.extend(passed_over);
            let site = match setback {
                Setback::Lost(site) => site,
                Setback::Restarted(site) => {
                    let count = restarts.entry(site.clone()).or_default();
                    *count += 1;
                    if *count <= MAX_RESTARTS {
                        tracing::warn!(job = self.job, site, "an agent restarted, so the job starts again");
                        continue;
                    }
                    site
                }
            };
            if roster.shard(&site).is_some() {
                let problem = "its agent keeps restarting, and a job never goes on without a shard; \
                               see if it runs out of memory, and if so use more shards";
                break Err(JobError::Site { site, problem: problem.into() });
            }
            roster.names.retain(|name| *name != site);
            if roster.names.len() < self.min_sites.max(1) {
                break Err(self.too_few(site, &lost));
            }
            tracing::warn!(job = self.job, site, "a site was lost, so the job starts again without it");
            lost.push(site);
        };
        for link in self.roster.names.iter().filter_map(|name| self.sites.link(name)) {
            link.send(to_site::Content::End(End {}).into());
        }
        outcome.map(|made| (made, lost))
    }

    fn too_few(&self, site: String, earlier: &[String]) -> JobError {
        let after = if earlier.is_empty() { String::new() } else { format!(" after {}", earlier.join(", ")) };
        let problem = if self.sites.patience.sites_return {
            format!(
                "it was lost{after}, and the job needs {} of its {} sites; bring it back or lower --min-sites",
                self.min_sites.max(1),
                self.roster.names.len()
            )
        } else {
            "its agent process ended or froze; it may have run out of memory".into()
        };
        JobError::Site { site, problem }
    }
}

fn note_lost(summary: &mut Summary, lost: Vec<String>) {
    let site = |name| SiteSummary { name, state: SiteState::Lost, ..SiteSummary::default() };
    summary.sites.extend(lost.into_iter().map(site));
    summary.sites.sort_by(|a, b| a.name.cmp(&b.name));
}
