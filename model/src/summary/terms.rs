//! The terms under which a site took part, and what they mean in plain words.

use serde::{Deserialize, Serialize};

const GUARDED: &str = "With guarded sums, the coordinator learns the models and totals with noise, from which no row can be \
                       read, though a model still says something about its rows.";
const GUARDED_WITHOUT_COHORT: &str = "With guarded sums the totals carry noise, but with --cohort 1 a site's own models can \
                                      show the coordinator single rows.";
const EXACT: &str =
    "With exact sums, the coordinator can rebuild rows from the totals, above all those of a rare class.";

/// The `--sums`, `--share`, `--cohort` and `--min-peers` that a site declared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Terms {
    /// Every job had exact sums before there was a choice.
    #[serde(default = "exact")]
    pub sums: String,
    pub share: String,
    pub cohort: u32,
    pub min_peers: u32,
}

fn exact() -> String {
    "exact".into()
}

impl Terms {
    pub fn is_guarded(&self) -> bool {
        self.sums == "guarded"
    }

    /// One sentence on what they let the coordinator learn of this site.
    pub fn disclosure(&self) -> &'static str {
        Self::disclosure_of_job(&[self])
    }

    /// The same for all the sites of a job. One guarded site makes the whole job guarded.
    pub(super) fn disclosure_of_job(sites: &[&Self]) -> &'static str {
        if !sites.iter().any(|terms| terms.is_guarded()) {
            EXACT
        } else if sites.iter().any(|terms| terms.cohort <= 1 && terms.share != "sums") {
            GUARDED_WITHOUT_COHORT
        } else {
            GUARDED
        }
    }
}
