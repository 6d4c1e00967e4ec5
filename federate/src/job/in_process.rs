//! Sites in the caller's own process, with no network between them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use jam_learn::Secret;
use jam_learn::fixed::add_into;
use jam_model::Summary;
use jam_table::Table;
use jam_table::bins::Encoding;
use rayon::prelude::*;

use super::sites::Sites;
use super::{Federation, JobError, agree};
use crate::protocol::{Addends, Answer, Question, Sums};
use crate::{JobSpec, Policy, Site};

/// A site, as a job in the same process asks it.
pub trait Answering: Send {
    fn answer(&mut self, question: &Question, addends: Addends<'_>) -> Result<Answer, String>;
}

impl Answering for Site {
    fn answer(&mut self, question: &Question, addends: Addends<'_>) -> Result<Answer, String> {
        Self::answer(self, question, addends).map_err(|error| error.to_string())
    }
}

/// A [`Federation`] for a program that holds every site itself. Its sites answer side by side, on the current rayon
/// pool. It serves one job.
pub struct InProcess<S = Site> {
    sites: Vec<(String, S)>,
    is_cancelled: Arc<AtomicBool>,
}

impl InProcess {
    /// The tables must be as [`Site::open`] requires, and their names distinct. Guarded sums draw their noise from the
    /// job's seed, and so show what a federation would get.
    pub fn open(tables: Vec<(String, Table)>, spec: &JobSpec, policy: &Policy) -> Result<Self, JobError> {
        let open = |(name, table): (String, Table)| match Site::open(
            &name,
            table,
            spec,
            policy,
            Secret::of_seed(spec.seed, &name),
        ) {
            Ok(site) => Ok((name, site)),
            Err(error) => Err(JobError::Site { site: name, problem: error.to_string() }),
        };
        Ok(Self::of(tables.into_iter().map(open).collect::<Result<_, _>>()?, Arc::default()))
    }
}

impl<S: Answering> InProcess<S> {
    /// Their names must be distinct. Once `is_cancelled` is set, the job ends at its next question.
    pub fn of(mut sites: Vec<(String, S)>, is_cancelled: Arc<AtomicBool>) -> Self {
        sites.sort_by(|(first, _), (second, _)| first.cmp(second));
        Self { sites, is_cancelled }
    }

    /// The sites' names, in the order that [`run_job`](crate::run_job) takes them.
    pub fn names(&self) -> Vec<String> {
        self.sites.iter().map(|(name, _)| name.clone()).collect()
    }

    fn answers(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Answer>, JobError> {
        if self.is_cancelled.load(Relaxed) {
            return Err(JobError::Cancelled);
        }
        let positions: Vec<u32> = sites.iter().map(|&site| site as u32).collect();
        let mut all: Vec<Option<&mut (String, S)>> = self.sites.iter_mut().map(Some).collect();
        let asked: Vec<_> = sites.iter().filter_map(|&site| all[site].take()).collect();
        let answer = |(name, site): &mut (String, S)| {
            let answer = site.answer(question, Addends { sites: &positions, owners: positions.len() });
            answer.map_err(|problem| JobError::Site { site: name.clone(), problem })
        };
        // In two steps, so that the error is that of the first site whatever the threads.
        let answers: Vec<_> = asked.into_par_iter().with_max_len(1).map(answer).collect();
        answers.into_iter().collect()
    }
}

impl<S: Answering> Federation for InProcess<S> {
    fn ask(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Option<Answer>>, JobError> {
        Ok(self.answers(sites, question)?.into_iter().map(Some).collect())
    }

    fn sum(&mut self, sites: &[usize], question: &Question, length: usize) -> Result<Sums, JobError> {
        let mut total = Sums { numbers: vec![0; length], proposals: Vec::new() };
        for answer in self.answers(sites, question)? {
            let Answer::Sums(sums) = answer else {
                unreachable!("the gate lets through only what the question states")
            };
            add_into(&mut total.numbers, &sums.numbers);
            total.proposals.extend(sums.proposals);
        }
        Ok(total)
    }

    fn bytes_sent(&self, _: usize) -> u64 {
        0
    }
}

/// The bins, classes and notices that a job on this table alone would have. Nothing leaves, so there is no cohort.
pub(crate) fn agree_alone(name: &str, table: Table, spec: &JobSpec) -> Result<(Encoding, Summary), JobError> {
    let policy =
        Policy { cohort: 1, categorical: spec.categorical.clone(), numeric: spec.numeric.clone(), ..Policy::default() };
    let mut alone = InProcess::open(vec![(name.to_owned(), table)], spec, &policy)?;
    let (names, mut ignore_progress) = (alone.names(), |_| {});
    let mut sites = Sites::new(&names, &mut alone, &mut ignore_progress);
    let agreement = agree::agree(spec, false, &mut sites)?;
    Ok((agreement.encoding, sites.finish(agreement.summary)))
}
