//! Why a site gives no answer.

use jam_model::Unsound;

/// Its text goes to the coordinator, so it names columns and never values.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SiteError(pub(crate) String);

impl SiteError {
    pub(crate) fn new(problem: impl Into<String>) -> Self {
        Self(problem.into())
    }
}

impl From<Unsound> for SiteError {
    fn from(unsound: Unsound) -> Self {
        Self(format!("the coordinator's question is unsound: {unsound}"))
    }
}
