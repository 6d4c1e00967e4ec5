//! Why a request gets no answer.

use jam_federate::SiteError;
use jam_io::ReadError;
use jam_proto::federation::Malformed;

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Unreadable(#[from] ReadError),
    #[error(transparent)]
    Site(#[from] SiteError),
    #[error("the coordinator broke the protocol: {0}")]
    Malformed(#[from] Malformed),
    #[error("{0}")]
    Terms(String),
    #[error("{0}")]
    Memory(String),
    #[error("its agent met an internal error; see the agent's log")]
    Panicked,
}
