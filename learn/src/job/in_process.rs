//! Sites in the caller's own process, with no network between them.

use jam_model::Summary;
use jam_table::Table;
use jam_table::bins::Encoding;

use super::sites::Sites;
use super::{Federation, JobError, agree};
use crate::fixed::add_into;
use crate::protocol::{Answer, Question};
use crate::{JobSpec, Policy, Site};

/// A [`Federation`] for a program that holds every site's table itself. It serves one job.
pub struct InProcess(Vec<(String, Site)>);

impl InProcess {
    /// The tables must be as [`Site::open`] requires, and their names distinct.
    pub fn open(mut tables: Vec<(String, Table)>, spec: &JobSpec, policy: &Policy) -> Result<Self, JobError> {
        tables.sort_by(|(first, _), (second, _)| first.cmp(second));
        let open = |(name, table): (String, Table)| match Site::open(&name, table, spec, policy) {
            Ok(site) => Ok((name, site)),
            Err(error) => Err(JobError::Site { site: name, problem: error.to_string() }),
        };
        tables.into_iter().map(open).collect::<Result<_, _>>().map(Self)
    }

    /// The sites' names, in the order that [`run_job`](crate::run_job) takes them.
    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.clone()).collect()
    }
}

impl Federation for InProcess {
    fn ask(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Answer>, JobError> {
        let answer = |&site: &usize| {
            let (name, site) = &mut self.0[site];
            site.answer(question).map_err(|error| JobError::Site { site: name.clone(), problem: error.to_string() })
        };
        sites.iter().map(answer).collect()
    }

    fn sum(&mut self, sites: &[usize], question: &Question, length: usize) -> Result<Vec<i64>, JobError> {
        let mut totals = vec![0; length];
        for answer in self.ask(sites, question)? {
            let Answer::Sums(sums) = answer else { unreachable!("a site answers a question for sums with sums") };
            add_into(&mut totals, &sums);
        }
        Ok(totals)
    }

    fn bytes_sent(&self, _: usize) -> u64 {
        0
    }
}

/// The bins, classes and notices that a job on this table alone would have. Nothing leaves, so there is no cohort.
pub(crate) fn agree_alone(name: &str, table: Table, spec: &JobSpec) -> Result<(Encoding, Summary), JobError> {
    let policy = Policy { cohort: 1, categorical: spec.categorical.clone(), ..Policy::default() };
    let mut alone = InProcess::open(vec![(name.to_owned(), table)], spec, &policy)?;
    let (names, mut ignore_progress) = (alone.names(), |_| {});
    let mut sites = Sites::new(&names, &mut alone, &mut ignore_progress);
    let agreement = agree::agree(spec, &mut sites)?;
    Ok((agreement.encoding, sites.finish(agreement.summary)))
}
