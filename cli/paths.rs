//! Checks on the files that a call names, before any work is done.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

use crate::WrongCall;

/// Without links, for a file that need not exist yet.
fn real_place(path: &Path) -> PathBuf {
    let in_folder = || Some(std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or_else(|| path.to_owned())
}

/// Refuses a file that is one of `inputs`, or that is or would become a part of a folder among them.
pub fn check_outside_inputs(flag: &str, out: &Path, inputs: &[PathBuf]) -> Result<(), WrongCall> {
    let place = real_place(out);
    let is_part = place.file_name().is_some_and(|name| jam_io::is_part(&name.to_string_lossy()));
    let holds_it = |input: &PathBuf| {
        // Standard input may be a file too.
        let input = real_place(if input == Path::new("-") { Path::new("/dev/stdin") } else { input });
        place == input || is_part && place.starts_with(input)
    };
    match inputs.iter().any(holds_it) {
        true => Err(WrongCall(format!("{flag} {} would change an input; name another file", out.display()))),
        false => Ok(()),
    }
}

/// Refuses only to replace a file.
pub fn check_not_an_input(flag: &str, out: &Path, inputs: &[PathBuf]) -> Result<(), WrongCall> {
    if out.is_file() { check_outside_inputs(flag, out, inputs) } else { Ok(()) }
}

/// Takes two flags, each with the file that it names, if any.
pub fn check_distinct(outputs: [(&str, Option<&Path>); 2]) -> Result<(), WrongCall> {
    match outputs {
        [(flag, Some(path)), (other_flag, Some(other))] if real_place(path) == real_place(other) => {
            Err(WrongCall(format!("{flag} and {other_flag} name the same file; give each its own")))
        }
        _ => Ok(()),
    }
}

/// [`check_writable_as`] for `--out`.
pub fn check_writable(out: &Path, inputs: &[PathBuf]) -> anyhow::Result<()> {
    check_writable_as("--out", out, inputs)
}

/// Finds out before the work, not after it.
pub fn check_writable_as(flag: &str, out: &Path, inputs: &[PathBuf]) -> anyhow::Result<()> {
    check_not_an_input(flag, out, inputs)?;
    let real = out.canonicalize().unwrap_or_else(|_| out.to_owned());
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
