//! Fitting: classifiers at one site, joint members from sums over many, and the job that stacks them.
//!
//! This crate has no files, clocks, async or protobuf. A [`Site`] answers questions, [`run_job`] asks them, and a
//! [`Federation`] carries them between the two.

mod agreement;
#[cfg(test)]
mod attacks;
mod classic;
mod clean;
pub mod detect;
mod ensembles;
mod examples;
mod fitting;
mod fixed;
mod gate;
mod hash;
mod holdout;
mod job;
mod kernels;
mod learner;
mod meta;
pub mod metrics;
mod notices;
mod numeric_view;
pub mod points;
pub mod protocol;
mod pruning;
mod row_spec;
mod shard;
mod site;
mod spec;
mod stacking;
mod stepped;

pub use clean::{ClassCounts, Cleaned, Cleaning, Filter, clean_table};
pub use ensembles::Scheme;
pub use examples::{Context, Examples};
pub use gate::{Cohorts, Secret, person_of};
pub use job::evaluation::{Evaluation, EvaluationSpec, SiteEvaluation, Trained, evaluate};
pub use job::leaderboard::{Entry, EntryKind, Leaderboard, compare};
pub use job::{Federation, InProcess, JobError, Progress, Stage, run_job, run_job_against, survey};
pub use learner::{Learner, Setting};
pub use meta::Meta;
pub use row_spec::RowSpec;
pub use site::{Site, SiteError};
pub use spec::{JobSpec, Policy, Settings, Share, SpecError, SumKind};
pub use stepped::dense::fit_regression;
