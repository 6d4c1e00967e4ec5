//! One site: its rows, its owner's terms, and the audit log of what left.
//!
//! This crate does not know the coordinator's code, and takes nothing that the coordinator says on trust.

mod audit;
mod holder;
mod link;
mod masks;
mod memory;
mod refusal;
mod renames;
mod rows;
mod terms;
mod values;
mod worker;

pub use audit::{AuditEntry, AuditLog};
pub use holder::LocalSite;
pub use link::{Agent, AgentError, new_noise_key};
pub use refusal::Refusal;
pub use renames::Rename;
pub use rows::{Preview, Rows};
pub use terms::Terms;
