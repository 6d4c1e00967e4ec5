//! What a site's owner allows. No job can loosen it.

use std::str::FromStr;

use jam_learn::Policy;
use serde::{Deserialize, Serialize};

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

/// `from` is a column, `COLUMN:CATEGORY`, or else a class of the job's label.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rename {
    pub from: String,
    pub to: String,
}

impl FromStr for Rename {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.rsplit_once('=').map(|(from, to)| (from.trim(), to.trim())) {
            Some((from, to)) if !from.is_empty() && !to.is_empty() => Ok(Self { from: from.into(), to: to.into() }),
            _ => Err("write it as COLUMN=NEW, CLASS=NEW or COLUMN:CATEGORY=NEW"),
        }
    }
}
