//! What a site's owner allows. No job can loosen it.

use jam_learn::Policy;
use serde::{Deserialize, Serialize};

use crate::renames::{Rename, Renames};

/// Columns are named as they are after the renames, or else as the data has them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub policy: Policy,
    /// Sums leave only as part of a masked total with at least this many other sites.
    pub min_peers: u32,
    /// The columns on offer, or `None` for all.
    pub columns: Option<Vec<String>>,
    /// The only label that a job may have. It is on offer too.
    pub label: Option<String>,
    pub renames: Vec<Rename>,
}

impl Terms {
    /// By the data's own names.
    pub(crate) fn offered(&self) -> Option<Vec<String>> {
        let named = self.columns.as_ref()?.iter().chain(&self.label);
        Some(named.map(|name| Renames(&self.renames).original(name)).collect())
    }

    pub(crate) fn renamed_policy(&self) -> Policy {
        let categorical = self.policy.categorical.iter().map(|name| Renames(&self.renames).renamed(name)).collect();
        Policy { categorical, ..self.policy.clone() }
    }
}
