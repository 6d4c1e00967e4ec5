//! The coordinator's side of a job.

use jam_model::Model;
use serde::{Deserialize, Serialize};

use crate::JobSpec;
use crate::protocol::{Answer, Question};

/// Carries questions to the sites, which it numbers in the order of their names. Each call is one round trip.
pub trait Federation {
    /// Each site's answer, in the order of `sites`.
    fn ask(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Answer>, JobError>;

    /// The wrapping total of the sites' [`Answer::Sums`], each of which must hold exactly `length` numbers.
    fn sum(&mut self, sites: &[usize], question: &Question, length: usize) -> Result<Vec<i64>, JobError>;

    /// How much this site has sent in this job.
    fn bytes_sent(&self, site: usize) -> u64;
}

#[derive(Debug, thiserror::Error)]
pub enum JobError {
    /// A site was lost, could not read its rows, or broke the protocol.
    #[error("site {site}: {problem}")]
    Site { site: String, problem: String },
    /// The sites' data do not allow this job.
    #[error("{0}")]
    Data(String),
    #[error("the job was cancelled")]
    Cancelled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Loading,
    Binning,
    Fitting,
    Stacking,
    Refitting,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    pub stage: Stage,
    /// Steps done in this stage, such as boosting rounds.
    pub done: u64,
    /// `None` while early stopping has yet to decide.
    pub total: Option<u64>,
    /// The lowest held-out log loss so far.
    pub log_loss: Option<f64>,
}

/// Trains one model over `sites`, which must be distinct names in ascending order.
pub fn run_job(
    _spec: &JobSpec,
    _sites: &[String],
    _federation: &mut dyn Federation,
    _progress: &mut dyn FnMut(Progress),
) -> Result<Model, JobError> {
    Err(JobError::Cancelled)
}
