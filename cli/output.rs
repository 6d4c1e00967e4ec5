//! Where a command's rows go: standard output, or a file that appears only when it is whole.

use std::io;
use std::path::{Path, PathBuf};

use jam_io::{Format, Out};

use crate::WrongCall;
use crate::paths::check_not_an_input;

pub fn format_of(out: Option<&Path>) -> Result<Format, WrongCall> {
    let extension = out.and_then(Path::extension).unwrap_or_default().to_string_lossy().to_lowercase();
    let unwritten = || WrongCall(format!("--out cannot write .{extension}; end its name in .csv, .tsv or .parquet"));
    Format::of(out).ok_or_else(unwritten)
}

/// The failure to read or write that `error` is, if it is one.
pub fn io_error_in(error: &anyhow::Error) -> Option<&io::Error> {
    match error.downcast_ref() {
        Some(jam_api::Error::Write(error)) => Some(error),
        _ => error.downcast_ref(),
    }
}

/// [`check_out`], and then [`deliver`].
pub fn write_to(
    out: Option<&Path>,
    inputs: &[PathBuf],
    write: impl FnOnce(Format, Out<'_>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let format = check_out(out, inputs)?;
    deliver(out, |out| write(format, out))
}

/// The file that `out` names, or `None` for standard output.
pub fn file_of(out: Option<&Path>) -> Option<&Path> {
    out.filter(|path| *path != Path::new("-"))
}

pub fn check_out(out: Option<&Path>, inputs: &[PathBuf]) -> Result<Format, WrongCall> {
    file_of(out).map_or(Ok(()), |path| check_not_an_input("--out", path, inputs))?;
    format_of(out)
}

/// Calls `write` with standard output, or with a draft that replaces `out` once it is whole.
pub fn deliver<T>(out: Option<&Path>, write: impl FnOnce(Out<'_>) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let Some(path) = file_of(out) else { return write(&mut io::stdout()) };
    let mut written = None;
    match jam_model::write_atomically(path, |out| write(out).map(|value| written = Some(value))) {
        Ok(()) => Ok(written.expect("the draft was written")),
        Err(error) if io_error_in(&error).is_some() => Err(error.context(format!("cannot write {}", path.display()))),
        Err(error) => Err(error),
    }
}
