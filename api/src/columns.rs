//! The columns that several kinds of results share.

use std::collections::HashSet;

use jam_io::Kind;
use jam_table::{name_key, printable};

use crate::{Error, Result};

pub fn reason_columns(reasons: usize) -> impl Iterator<Item = (String, Kind)> {
    (1..=reasons)
        .flat_map(|rank| [(format!("reason_{rank}"), Kind::Text), (format!("contribution_{rank}"), Kind::Number)])
}

/// A name that two of the columns have, which no reader could tell apart.
pub fn repeated_name(columns: &[(String, Kind)]) -> Option<String> {
    let mut seen = HashSet::new();
    let mut names = columns.iter().map(|(name, _)| name).filter(|name| !name.is_empty());
    names.find(|name| !seen.insert(name_key(name))).map(|name| printable(name))
}

/// Refuses kept columns that repeat a name among the output's `columns`.
pub fn check_kept_names(columns: &[(String, Kind)]) -> Result<()> {
    let twice = |name| Err(Error::Options(format!("--keep would give the output two columns `{name}`")));
    repeated_name(columns).map_or(Ok(()), twice)
}
