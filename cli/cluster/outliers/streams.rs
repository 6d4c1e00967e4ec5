//! Standard input and pipes, for a command that reads its rows twice.

use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use tempfile::TempDir;

use crate::WrongCall;
use crate::paths::is_stream;

pub struct Rereadable {
    /// With a private copy in place of each stream.
    pub paths: Vec<PathBuf>,
    _copies: Vec<TempDir>,
}

impl Rereadable {
    /// `others` are read only once, and nothing is copied unless `files` are read twice.
    pub fn new(files: &[PathBuf], others: &[PathBuf], is_read_twice: bool) -> anyhow::Result<Self> {
        if files.iter().chain(others).filter(|file| is_stdin(file)).count() > 1 {
            bail!(WrongCall("standard input (`-`) can be read only once".into()));
        }
        let (mut paths, mut copies) = (files.to_vec(), Vec::new());
        for path in paths.iter_mut().filter(|path| is_read_twice && is_stream(path)) {
            let (folder, copy) =
                copied(path).with_context(|| format!("{} cannot be copied to a temporary file", path.display()))?;
            copies.push(folder);
            *path = copy;
        }
        Ok(Self { paths, _copies: copies })
    }
}

fn is_stdin(file: &Path) -> bool {
    file == Path::new("-")
}

/// The copy keeps the stream's name, which its site is named after.
fn copied(stream: &Path) -> io::Result<(TempDir, PathBuf)> {
    let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempdir()?;
    let copy = folder.path().join(stream.file_name().filter(|_| !is_stdin(stream)).unwrap_or("stdin".as_ref()));
    let mut source: Box<dyn Read> =
        if is_stdin(stream) { Box::new(io::stdin()) } else { Box::new(File::open(stream)?) };
    io::copy(&mut source, &mut File::create(&copy)?)?;
    Ok((folder, copy))
}
