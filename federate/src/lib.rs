//! A job across sites: its typed questions, the coordinator's side, a site's side, and the gate between them.
//!
//! This crate has no files, clocks, async or protobuf. A [`Site`] answers questions, [`run_job`] asks them, and a
//! [`Federation`] carries them between the two.

#[cfg(test)]
mod attacks;
mod gate;
mod job;
mod meta;
mod notices;
pub mod protocol;
mod row_spec;
mod site;
mod spec;

pub use gate::SiteError;
pub use job::cleaning::{Cleaned, clean_table};
pub use job::evaluation::{Evaluation, EvaluationSpec, SiteEvaluation, Trained, evaluate};
pub use job::leaderboard::{Entry, EntryKind, Leaderboard, compare};
pub use job::{Answering, Federation, InProcess, JobError, Progress, Stage, run_job, run_job_against, survey};
pub use meta::Meta;
pub use row_spec::RowSpec;
pub use site::Site;
pub use spec::{JobSpec, Policy, Share, SumKind};
