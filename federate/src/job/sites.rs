//! The job's line to its sites: it counts round trips, gathers notices, and checks that answers are of the right kind.

use std::collections::HashSet;

use jam_learn::agreement::noisy::Noise;
use jam_model::{SiteState, Summary};

use super::{Federation, JobError, Progress};
use crate::gate::{Basis, Reply};
use crate::notices::Notices;
use crate::protocol::{Answer, Question, Step, Sums};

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
    basis: Basis,
    federation: &'a mut dyn Federation,
    progress: &'a mut dyn FnMut(Progress),
    round_trips: u64,
}

impl<'a> Sites<'a> {
    pub fn new(names: &'a [String], federation: &'a mut dyn Federation, progress: &'a mut dyn FnMut(Progress)) -> Self {
        let owners = Owners((0..names.len()).map(|site| federation.first_shard(site)).collect());
        Self {
            names,
            owners,
            notices: Notices::default(),
            basis: Basis::new(false),
            federation,
            progress,
            round_trips: 0,
        }
    }

    pub fn report(&mut self, progress: Progress) {
        (self.progress)(progress);
    }

    pub fn blame(&self, site: usize, problem: impl ToString) -> JobError {
        JobError::Site { site: self.names[site].clone(), problem: problem.to_string() }
    }

    pub fn is_guarded(&self) -> bool {
        self.basis.is_guarded
    }

    pub fn basis(&self) -> Basis {
        self.basis
    }

    pub fn is_lost(&self, site: usize) -> bool {
        self.federation.is_lost(site)
    }

    /// That in a count over the sites. Each adds one owner's share, so shards add more than is needed.
    pub fn noise(&self) -> Noise {
        let all = Vec::from_iter(0..self.names.len());
        Noise(if self.is_guarded() { (all.len() as f64 / self.owners.count(&all) as f64).sqrt() } else { 0.0 })
    }

    /// That in a sum of the weights of binned rows.
    pub fn weighted_noise(&self) -> Noise {
        if self.is_guarded() { Noise(self.noise().0 * self.basis.most_weight) } else { Noise(0.0) }
    }

    /// Each site that is not lost, with what `expect` finds in its answer.
    pub fn ask<T>(
        &mut self,
        sites: &[usize],
        question: Question,
        expect: impl Fn(Answer) -> Option<T>,
    ) -> Result<Vec<(usize, T)>, JobError> {
        if sites.is_empty() {
            return Ok(Vec::new());
        }
        self.round_trips += 1;
        self.basis.follow(&question);
        let answers = self.federation.ask(sites, &question)?.into_iter().zip(sites);
        let answers = answers.filter_map(|(answer, &site)| Some((site, expect(answer?))));
        answers
            .map(|(site, found)| Ok((site, found.ok_or_else(|| self.blame(site, "it answered another question"))?)))
            .collect()
    }

    /// A step that is answered by notices.
    pub fn tell(&mut self, sites: &[usize], step: Step) -> Result<(), JobError> {
        let expect = |answer| if let Answer::Notices(notices) = answer { Some(notices) } else { None };
        for (site, notices) in self.ask(sites, Question::Step(step), expect)? {
            notices.into_iter().for_each(|notice| self.notices.at_site(&self.names[site], notice));
        }
        Ok(())
    }

    /// The total, which has the layout that the step states.
    pub fn sum(&mut self, sites: &[usize], step: Step) -> Result<Vec<i64>, JobError> {
        Ok(self.sum_with_proposals(sites, step)?.numbers)
    }

    pub fn sum_with_proposals(&mut self, sites: &[usize], step: Step) -> Result<Sums, JobError> {
        let question = Question::Step(step);
        self.round_trips += 1;
        self.basis.follow(&question);
        let Reply::Sums(layout) = question.contract(&self.basis).reply else { unreachable!("it is a step for sums") };
        let mut total = self.federation.sum(sites, &question, layout.length())?;
        if self.is_guarded() {
            layout.round_counts(&mut total.numbers);
        }
        Ok(total)
    }

    pub fn finish(mut self, mut summary: Summary) -> Summary {
        summary.round_trips = self.round_trips;
        for (index, site) in summary.sites.iter_mut().enumerate() {
            site.bytes_sent = self.federation.bytes_sent(index);
            if self.federation.is_lost(index) {
                site.state = SiteState::Lost;
                let notice = "it was lost part of the way through, and what it had sent by then stays in the model";
                self.notices.at_site(&site.name, notice.into());
            }
        }
        summary.notices.extend(self.notices.lines());
        summary
    }
}
