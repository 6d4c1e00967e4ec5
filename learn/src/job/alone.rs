//! The first steps of a job, for one table in this process.

use jam_model::Summary;
use jam_table::Table;
use jam_table::bins::Encoding;

use super::sites::Sites;
use super::{Federation, JobError, agree};
use crate::protocol::{Answer, Question};
use crate::{JobSpec, Policy, Site};

/// The bins, classes and notices that a job on this table alone would have. Nothing leaves, so there is no cohort.
pub(crate) fn agree_alone(name: &str, table: Table, spec: &JobSpec) -> Result<(Encoding, Summary), JobError> {
    let policy = Policy { cohort: 1, categorical: spec.categorical.clone(), ..Policy::default() };
    let site = Site::open(name, table, spec, &policy).map_err(|error| JobError::Data(format!("{name}: {error}")))?;
    let (names, mut alone, mut ignore_progress) = ([name.to_owned()], Alone(site), |_| {});
    let mut sites = Sites::new(&names, &mut alone, &mut ignore_progress);
    let agreement = agree::agree(spec, &mut sites)?;
    Ok((agreement.encoding, sites.finish(agreement.summary)))
}

struct Alone(Site);

impl Federation for Alone {
    fn ask(&mut self, _: &[usize], question: &Question) -> Result<Vec<Answer>, JobError> {
        Ok(vec![self.0.answer(question).map_err(|error| JobError::Data(error.to_string()))?])
    }

    fn sum(&mut self, sites: &[usize], question: &Question, _: usize) -> Result<Vec<i64>, JobError> {
        match self.ask(sites, question)?.pop() {
            Some(Answer::Sums(sums)) => Ok(sums),
            _ => unreachable!("a site answers a question for sums with sums"),
        }
    }

    fn bytes_sent(&self, _: usize) -> u64 {
        0
    }
}
