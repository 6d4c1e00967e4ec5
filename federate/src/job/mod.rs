//! The coordinator's side of a job.

mod agree;
mod bins;
pub mod cleaning;
mod combine;
mod combiners;
mod covers;
mod dating;
mod detect;
pub mod evaluation;
mod groups;
mod in_process;
mod judge;
mod latest;
pub mod leaderboard;
mod members;
mod plan;
mod rival;
mod roll;
mod schema;
mod sites;
mod weighing;

use jam_model::{Model, Summary};
use serde::{Deserialize, Serialize};

use self::agree::Agreement;
pub(crate) use self::in_process::agree_alone;
pub use self::in_process::{Answering, InProcess};
use jam_learn::fixed::rounded;

use self::plan::Plan;
use self::sites::Sites;
use crate::JobSpec;
use crate::protocol::{Answer, Binning, Question, Step, Sums};

/// Carries questions to the sites, which it numbers in the order of their names. Each call is one round trip.
///
/// A guarded job goes on when a site is lost: if the others began again, the difference of the two attempts would be that
/// site's own sums. A lost site is then passed over wherever it is named.
pub trait Federation {
    /// Each site's answer, in the order of `sites`. It is `None` for a lost one.
    fn ask(&mut self, sites: &[usize], question: &Question) -> Result<Vec<Option<Answer>>, JobError>;

    /// The wrapping total of the sites' [`Answer::Sums`], each of which must hold exactly `length` numbers, and their
    /// proposals in the order of `sites`.
    fn sum(&mut self, sites: &[usize], question: &Question, length: usize) -> Result<Sums, JobError>;

    fn is_lost(&self, _site: usize) -> bool {
        false
    }

    /// How much this site has sent in this job.
    fn bytes_sent(&self, site: usize) -> u64;

    /// If the site is a shard, the first of its owner's shards.
    fn first_shard(&self, _site: usize) -> Option<usize> {
        None
    }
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

impl Stage {
    pub fn activity(self) -> &'static str {
        match self {
            Self::Loading => "Reading rows",
            Self::Binning => "Agreeing on bins",
            Self::Fitting => "Fitting members",
            Self::Stacking => "Stacking",
            Self::Refitting => "Refitting on all rows",
        }
    }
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

impl Progress {
    fn starting(stage: Stage) -> Self {
        Self { stage, done: 0, total: None, log_loss: None }
    }
}

/// Trains one model over `sites`, which must be distinct names in ascending order.
pub fn run_job(
    spec: &JobSpec,
    sites: &[String],
    federation: &mut dyn Federation,
    progress: &mut dyn FnMut(Progress),
) -> Result<Model, JobError> {
    run_job_against(None, spec, sites, federation, progress)
}

/// Trains the same model as [`run_job`], and where rows have times compares it with `serving` on newer ones.
pub fn run_job_against(
    serving: Option<&Model>,
    spec: &JobSpec,
    sites: &[String],
    federation: &mut dyn Federation,
    progress: &mut dyn FnMut(Progress),
) -> Result<Model, JobError> {
    if spec.is_unlabelled() {
        return detect::run(spec, Sites::new(sites, federation, progress));
    }
    let spec = &judge::with_inherited_amount(spec, serving)?;
    let mut sites = Sites::new(sites, federation, progress);
    let (mut agreement, plan) = prepare(spec, serving, &mut sites)?;
    let members = members::fit(spec, &agreement, &plan, &mut sites)?;
    let mut stack = combine::combine(spec, &mut agreement, &plan, members, &mut sites)?;
    covers::count(&mut stack, &agreement, &mut sites)?;
    let Agreement { summary, encoding, detector, .. } = agreement;
    let model = Model { summary: sites.finish(summary), encoding, stack, detector };
    let unsound = |problem| JobError::Data(format!("the sites' sums gave no usable model, as {problem}"));
    model.stack.check(model.shape()).map_err(unsound)?;
    Ok(model)
}

/// What [`run_job`] would agree on, and the notices that it would give, with nothing fitted.
pub fn survey(spec: &JobSpec, sites: &[String], federation: &mut dyn Federation) -> Result<Summary, JobError> {
    let mut ignore_progress = |_| {};
    let mut sites = Sites::new(sites, federation, &mut ignore_progress);
    let (agreement, _) = prepare(&JobSpec { detector: None, ..spec.clone() }, None, &mut sites)?;
    Ok(sites.finish(agreement.summary))
}

/// Leaves every site with its rows binned.
fn prepare(spec: &JobSpec, serving: Option<&Model>, sites: &mut Sites<'_>) -> Result<(Agreement, Plan), JobError> {
    spec.check().map_err(|error| JobError::Data(error.to_string()))?;
    let mut agreement = agree::agree(spec, true, sites)?;
    let mut plan = Plan::new(spec, &agreement, &sites.owners, &mut sites.notices).map_err(JobError::Data)?;
    latest::hold_out(&spec.rows, &mut agreement, &mut plan.holdout, sites)?;
    judge::agree_on_rules(spec, serving, plan.holdout.folds > 0, &mut agreement.summary)?;
    if let Some(serving) = serving.filter(|_| plan.holdout.folds > 0) {
        agreement.pairing = rival::send(serving, &agreement, plan.holdout, sites)?;
    }
    detect::fit(spec, &mut agreement, sites)?;
    let (class_weights, holdout, weight_unit) = (agreement.class_weights(), plan.holdout, agreement.weight_unit);
    let first_class_share = rounded((class_weights[0] / class_weights.iter().sum::<f64>()) as f32);
    let (encoding, most_weights) = (agreement.encoding.clone(), agreement.most_weights.clone());
    sites.tell(
        &agreement.active,
        Step::Bin(Binning { encoding, holdout, first_class_share, weight_unit, most_weights }),
    )?;
    if let Some(group) = spec.rows.side.group.as_ref().filter(|_| holdout.folds > 0 && holdout.latest.is_none()) {
        groups::check_groups(group, &agreement.active, sites)?;
    }
    if let Some(filter) = spec.clean {
        let classes = &agreement.summary.classes;
        let counts = sites.sum(&agreement.active, Step::Clean(filter))?;
        jam_learn::clean::notices(filter, classes, &counts, sites.noise())
            .into_iter()
            .for_each(|notice| sites.notices.add(notice));
    }
    Ok((agreement, plan))
}
