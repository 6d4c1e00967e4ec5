//! Fitting: classifiers at one site, joint members from sums over many, and the job that stacks them.
//!
//! This crate has no files, clocks, async or protobuf. A [`Site`] answers questions, [`run_job`] asks them, and a
//! [`Federation`] carries them between the two.

mod classic;
mod examples;
mod job;
mod learner;
pub mod metrics;
mod numeric_view;
pub mod protocol;
mod site;
mod spec;

pub use examples::{Context, Examples};
pub use job::{Federation, JobError, Progress, Stage, run_job};
pub use learner::{Learner, Setting};
pub use site::{Site, SiteError};
pub use spec::{JobSpec, Meta, Policy, Settings, Share, SpecError};
