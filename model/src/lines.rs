//! Files that grow by a line at a time.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

/// Ends a last line that a crash or a full disk has cut short, so that the next is not glued to it. The file must be
/// open for reading and appending.
pub fn end_torn_line(mut file: &File) -> io::Result<()> {
    let mut last = *b"\n";
    if let Some(place) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, place)?;
    }
    if last == *b"\n" { Ok(()) } else { file.write_all(b"\n") }
}
