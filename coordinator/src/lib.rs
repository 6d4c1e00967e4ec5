//! The coordinator: its sites, their identities, the queue of jobs and the registry of models.
//!
//! This crate never sees a training row, and does not know the agent's code.

mod attend;
mod backup;
mod control;
mod dashboard;
mod evaluation;
mod exchange;
mod identity;
mod jobs;
mod local;
mod pool;
mod registry;
mod roster;
mod server;
mod site_copy;
mod sites;
mod store;
mod training;

pub use backup::{Restored, back_up, restore};
pub use dashboard::DashboardRelay;
pub use identity::TlsOptions;
pub use local::LocalCoordinator;
pub use server::{CoordinatorOptions, serve};
pub use store::StateError;
