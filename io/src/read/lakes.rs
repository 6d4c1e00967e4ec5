//! Folders in which some files hold rows that are no longer part of the data.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use super::ReadError;

/// The folders by which Delta and Hudi tables are known.
pub(super) const LOGS: [&str; 2] = ["_delta_log", ".hoodie"];

pub(super) fn keeps_deleted_rows(format: &str) -> ReadError {
    ReadError::new(format_args!(
        "this is all or part of {format} table, whose files keep deleted and replaced rows; export its current rows to Parquet"
    ))
}

/// The table format that keeps a file or folder of this name.
pub(super) fn format_marked_by(name: &str) -> Option<&'static str> {
    match name {
        "_delta_log" => Some("a Delta"),
        ".hoodie" => Some("a Hudi"),
        _ => name.contains(".metadata.json").then_some("an Iceberg"),
    }
}

/// The format of the table whose own folder this is.
pub(super) fn table_format(folder: &Path) -> Option<&'static str> {
    let log = LOGS.into_iter().find(|name| folder.join(name).is_dir());
    let mut metadata = folder.join("metadata").read_dir().into_iter().flatten().flatten();
    log.and_then(format_marked_by)
        .or_else(|| metadata.find_map(|entry| format_marked_by(&entry.file_name().to_string_lossy())))
}

/// The format of a table that `path` lies within.
pub(super) fn enclosing_format(path: &Path) -> io::Result<Option<&'static str>> {
    let path = path.canonicalize()?;
    // Iceberg keeps its rows under `data`.
    let of_parent = |inner: &Path| {
        table_format(inner.parent()?).filter(|&format| format != "an Iceberg" || inner.ends_with("data"))
    };
    Ok(path.ancestors().find_map(of_parent))
}

/// What Databricks' markers say of the files in one folder.
#[derive(Default)]
pub(super) struct Commits {
    unfinished: HashSet<String>,
    finished: HashSet<String>,
    removed: HashSet<String>,
}

impl Commits {
    /// Takes note of a file, if it is a marker.
    pub fn note(&mut self, name: &str, content: impl FnOnce() -> io::Result<Vec<u8>>) -> Result<(), ReadError> {
        #[derive(serde::Deserialize)]
        struct Marker {
            #[serde(default)]
            removed: Vec<String>,
        }
        self.unfinished.extend(name.strip_prefix("_started_").map(|id| format!("-tid-{id}-")));
        if let Some(id) = name.strip_prefix("_committed_") {
            let damaged = |_| {
                ReadError::new(
                    "a `_committed_` file is damaged, so it is not clear which files count; write the folder again",
                )
            };
            self.removed.extend(serde_json::from_slice::<Marker>(&content()?).map_err(damaged)?.removed);
            self.finished.insert(format!("-tid-{id}-"));
        }
        Ok(())
    }

    /// Whether a file has been replaced, or is from a write that never finished.
    pub fn rule_out(&self, name: &str) -> bool {
        self.removed.contains(name) || self.unfinished.difference(&self.finished).any(|mark| name.contains(mark))
    }
}
