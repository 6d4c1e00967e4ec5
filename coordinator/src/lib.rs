//! The coordinator: its sites, their identities, the queue of jobs and the registry of models.
//!
//! This crate never sees a training row, and does not know the agent's code.

mod attend;
mod exchange;
mod local;
mod sites;
mod training;

pub use local::LocalCoordinator;
