//! Local training, and federations of real processes on loopback.

mod dashboard;
mod faults;
pub mod federation;
mod guarded;
mod identity;
mod impostors;
mod jobs;
mod local;
mod recovery;
mod relay;
mod s3;
mod schedules;
mod shards;
mod stored;
mod terms;
