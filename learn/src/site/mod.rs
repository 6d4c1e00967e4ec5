//! A site's side of a job.

use jam_table::Table;

use crate::protocol::{Answer, Question};
use crate::{JobSpec, Policy};

/// Its text goes to the coordinator, so it names columns and never values.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SiteError(String);

/// One site's rows for the length of one job. Dropping it stops its work.
pub struct Site {}

impl Site {
    /// The table must hold the label, and any column that the spec or the policy calls categorical, as categories.
    /// Columns that the spec ignores may be [`Empty`](jam_table::Values::Empty).
    pub fn open(_name: &str, _table: Table, _spec: &JobSpec, _policy: &Policy) -> Result<Self, SiteError> {
        Ok(Self {})
    }

    /// Computes on the calling thread and the current rayon pool.
    pub fn answer(&mut self, _question: &Question) -> Result<Answer, SiteError> {
        Err(SiteError("the question came out of turn".into()))
    }
}
