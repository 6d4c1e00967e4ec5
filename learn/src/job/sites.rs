//! The job's line to its sites: it counts round trips, gathers notices, and checks that answers are of the right kind.

use std::collections::HashSet;

use jam_model::Summary;

use super::{Federation, JobError, Progress};
use crate::notices::Notices;
use crate::protocol::{Answer, Question, Step};

/// For each site that is a shard, the first of its owner's shards.
pub struct Owners(Vec<Option<usize>>);

impl Owners {
    pub fn is_shard(&self, site: usize) -> bool {
        self.0[site].is_some()
    }

    /// A number that only the shards of one owner have in common.
    pub fn of(&self, site: usize) -> usize {
        self.0[site].unwrap_or(site)
    }

    /// How many owners these sites have.
    pub fn count(&self, sites: &[usize]) -> usize {
        sites.iter().map(|&site| self.of(site)).collect::<HashSet<_>>().len()
    }
}

pub struct Sites<'a> {
    pub names: &'a [String],
    pub owners: Owners,
    pub notices: Notices,
    federation: &'a mut dyn Federation,
    progress: &'a mut dyn FnMut(Progress),
    round_trips: u64,
}

impl<'a> Sites<'a> {
    pub fn new(names: &'a [String], federation: &'a mut dyn Federation, progress: &'a mut dyn FnMut(Progress)) -> Self {
        let owners = Owners((0..names.len()).map(|site| federation.first_shard(site)).collect());
        Self { names, owners, notices: Notices::default(), federation, progress, round_trips: 0 }
    }

    pub fn report(&mut self, progress: Progress) {
        (self.progress)(progress);
    }

    pub fn blame(&self, site: usize, problem: impl ToString) -> JobError {
        JobError::Site { site: self.names[site].clone(), problem: problem.to_string() }
    }

    /// What `expect` finds in each site's answer.
    pub fn ask<T>(
        &mut self,
        sites: &[usize],
        question: Question,
        expect: impl Fn(Answer) -> Option<T>,
    ) -> Result<Vec<T>, JobError> {
        if sites.is_empty() {
            return Ok(Vec::new());
        }
        self.round_trips += 1;
        let answers = self.federation.ask(sites, &question)?.into_iter().zip(sites);
        answers
            .map(|(answer, &site)| expect(answer).ok_or_else(|| self.blame(site, "it answered another question")))
            .collect()
    }

    /// A step that is answered by notices.
    pub fn tell(&mut self, sites: &[usize], step: Step) -> Result<(), JobError> {
        let expect = |answer| if let Answer::Notices(notices) = answer { Some(notices) } else { None };
        for (notices, &site) in self.ask(sites, Question::Step(step), expect)?.into_iter().zip(sites) {
            notices.into_iter().for_each(|notice| self.notices.at_site(&self.names[site], notice));
        }
        Ok(())
    }

    pub fn sum(&mut self, sites: &[usize], step: Step, length: usize) -> Result<Vec<i64>, JobError> {
        self.round_trips += 1;
        self.federation.sum(sites, &Question::Step(step), length)
    }

    pub fn finish(self, mut summary: Summary) -> Summary {
        summary.round_trips = self.round_trips;
        summary.notices.extend(self.notices.lines());
        for (index, site) in summary.sites.iter_mut().enumerate() {
            site.bytes_sent = self.federation.bytes_sent(index);
        }
        summary
    }
}
