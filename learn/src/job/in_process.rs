//! Sites in the caller's own process, with no network between them.

use jam_model::Summary;
use jam_table::Table;
use jam_table::bins::Encoding;

use super::sites::Sites;
use super::{Federation, JobError, agree};
use crate::fixed::add_into;
use crate::protocol::{Addends, Answer, Question, Sums};
use crate::{JobSpec, Policy, Secret, Site};

/// A [`Federation`] for a program that holds every site's table itself. It serves one job.
pub struct InProcess(Vec<(String, Site)>);

impl InProcess {
    /// The tables must be as [`Site::open`] requires, and their names distinct. Guarded sums draw their noise from the
    /// job's seed, and so show what a federation would get.
    pub fn open(mut tables: Vec<(String, Table)>, spec: &JobSpec, policy: &Policy) -> Result<Self, JobError> {
        tables.sort_by(|(first, _), (second, _)| first.cmp(second));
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
        tables.into_iter().map(open).collect::<Result<_, _>>().map(Self)
    }

    /// The sites' names, in the order that [`run_job`](crate::run_job) takes them.
    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.clone()).collect()
    }

    fn answers(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Answer>, JobError> {
        let positions: Vec<u32> = sites.iter().map(|&site| site as u32).collect();
        let answer = |&site: &usize| {
            let (name, site) = &mut self.0[site];
            let answer = site.answer(question, Addends { sites: &positions, owners: positions.len() });
            answer.map_err(|error| JobError::Site { site: name.clone(), problem: error.to_string() })
        };
        sites.iter().map(answer).collect()
    }
}

impl Federation for InProcess {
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
