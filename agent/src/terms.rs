//! What a site's owner allows. No job can loosen it.

use jam_federate::{Policy, SumKind};
use jam_table::name_key;
use serde::{Deserialize, Serialize};

use crate::renames::{Rename, Renames};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub policy: Policy,
    /// Sums leave only as part of a masked total with at least this many other sites.
    pub min_peers: u32,
    /// The columns on offer, by the data's own names, or `None` for all.
    pub columns: Option<Vec<String>>,
    /// The only label that a job may have. It is on offer too.
    pub label: Option<String>,
    pub renames: Vec<Rename>,
}

impl Terms {
    /// The data's own name for a column that may have been renamed.
    pub fn original(&self, name: &str) -> String {
        Renames(&self.renames).original(name)
    }

    /// Whether, as a shard, it takes the coordinator for its owner's in a job with no other owner.
    pub fn may_pool(&self) -> bool {
        self.min_peers == 0 && self.policy.sums == SumKind::Exact
    }

    /// One sentence on what they let the coordinator learn.
    pub fn disclosure(&self) -> &'static str {
        self.policy.terms(self.min_peers).disclosure()
    }

    /// By the data's own names.
    pub(crate) fn offered(&self) -> Option<Vec<String>> {
        Some(self.columns.clone()?.into_iter().chain(self.label.as_deref().map(|label| self.original(label))).collect())
    }

    /// Whether the owner has the column read as categories, whatever it holds.
    pub(crate) fn declares_text(&self, name: &str) -> bool {
        let (renames, key) = (Renames(&self.renames), name_key(&self.original(name)));
        let declared = self.policy.categorical.iter().map(|name| self.original(name));
        declared.chain(renames.columns_of_categories()).any(|name| name_key(&name) == key)
    }

    pub(crate) fn renamed_policy(&self) -> Policy {
        let renamed = |names: &[String]| names.iter().map(|name| Renames(&self.renames).renamed(name)).collect();
        let (categorical, numeric) = (renamed(&self.policy.categorical), renamed(&self.policy.numeric));
        let group = self.policy.group.as_ref().map(|name| Renames(&self.renames).renamed(name));
        Policy { categorical, numeric, group, ..self.policy.clone() }
    }
}
