//! Checks on the files that a call names, before any work is done.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use crate::WrongCall;

/// Standard input and pipes, which only this process can read.
pub fn is_stream(file: &Path) -> bool {
    let is_special = file.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
    file == Path::new("-") || file.starts_with("/dev") && !file.starts_with("/dev/shm") || is_special
}

pub fn check_not_an_input(flag: &str, out: &Path, inputs: &[PathBuf]) -> Result<(), WrongCall> {
    let Some(target) = out.canonicalize().ok().filter(|target| target.is_file()) else { return Ok(()) };
    if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| target.starts_with(input))) {
        return Err(WrongCall(format!("{flag} {} would replace an input; choose another name", out.display())));
    }
    Ok(())
}

/// [`check_writable_as`] for `--out`.
pub fn check_writable(out: &Path, inputs: &[PathBuf]) -> anyhow::Result<()> {
    check_writable_as("--out", out, inputs)
}

/// Finds out before the work, not after it.
pub fn check_writable_as(flag: &str, out: &Path, inputs: &[PathBuf]) -> anyhow::Result<()> {
    let real = out.canonicalize().unwrap_or_else(|_| out.to_owned());
    if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real)) {
        bail!(WrongCall(format!("{flag} {} is a file that this command reads; name another file", out.display())));
    }
    if real.is_dir() || out.as_os_str().as_encoded_bytes().ends_with(b"/") || out == Path::new("-") {
        bail!(WrongCall(format!("{flag} {} is not a file's name; give one", out.display())));
    }
    if real.metadata().is_ok_and(|found| !found.is_file()) {
        return Ok(());
    }
    let folder = real.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder
        .is_dir()
        .then_some(())
        .with_context(|| format!("{}: there is no folder {}", out.display(), folder.display()))?;
    tempfile::tempfile_in(folder).map(drop).map_err(|error| cannot_write(out, &error))
}

pub fn cannot_write(out: &Path, error: &std::io::Error) -> anyhow::Error {
    anyhow::anyhow!("{} cannot be written: {}", out.display(), error.kind())
}
