//! The flags that several commands share.

mod client;
mod read;
mod rows;
mod rules;
mod scoring;
mod service;

pub use client::{ClientFlags, block_on};
pub use read::ReadFlags;
pub use rows::{RowFlags, SideFlags};
pub use rules::{RuleFlags, money};
pub use scoring::{ScoringFlags, load_for_site};
pub use service::{ServiceFlags, start_logs};
