//! Algorithms and metrics, on one site's bins or from totals over many.
//!
//! This crate knows nothing of sites, questions, files, clocks or async.

pub mod agreement;
pub mod catalog;
mod classic;
pub mod clean;
pub mod detect;
mod ensembles;
pub mod examples;
pub mod fitting;
pub mod fixed;
pub mod guard;
pub mod hash;
pub mod holdout;
mod kernels;
pub mod learner;
pub mod metrics;
pub mod numeric_view;
pub mod points;
mod pruning;
pub mod settings;
pub mod shard;
pub mod stacking;
pub mod stepped;
pub mod witnesses;

pub use clean::{ClassCounts, Cleaning, Filter};
pub use ensembles::Scheme;
pub use examples::{Context, Examples};
pub use guard::{Cohorts, Secret, person_of};
pub use learner::Learner;
pub use settings::{Setting, Settings, SpecError};
pub use stepped::dense::fit_regression;
