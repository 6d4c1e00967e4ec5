//! Pipes, for a command that reads its rows more than once.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::ReadError;
use crate::Source;

/// The copies have no name, so nobody else can open them, and they vanish with the process however it ends.
static KEPT: Mutex<Vec<(PathBuf, File)>> = Mutex::new(Vec::new());

/// `None` unless `source` is `-`, a pipe or a device.
pub(super) fn open_pipe(source: &Path) -> io::Result<Option<Box<dyn Read + Send>>> {
    if source == Path::new("-") {
        return Ok(Some(Box::new(io::stdin())));
    }
    let is_special = source.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    Ok(if is_special { Some(Box::new(File::open(source)?)) } else { None })
}

/// Reads each pipe among `sources` to its end. From then on it gives those same rows, to one reader at a time.
pub fn keep_pipes(sources: &[impl Source]) -> Result<(), ReadError> {
    let keep = |source: &Path| -> io::Result<()> {
        if kept_copy(source)?.is_none()
            && let Some(mut pipe) = open_pipe(source)?
        {
            let mut copy = tempfile::tempfile()?;
            io::copy(&mut pipe, &mut copy)?;
            KEPT.lock().expect("no holder panics").push((source.to_owned(), copy));
        }
        Ok(())
    };
    let placed =
        |source: &Path| keep(source).map_err(|error| ReadError::from(error).in_file(&source.to_string_lossy()));
    sources.iter().filter_map(Source::path).try_for_each(placed)
}

pub(super) fn kept_copy(source: &Path) -> io::Result<Option<File>> {
    let kept = KEPT.lock().expect("no holder panics");
    kept.iter().find(|(path, _)| path == source).map(|(_, copy)| copy.try_clone()).transpose()
}
