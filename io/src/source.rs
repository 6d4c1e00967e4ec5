//! What can be read: anything that a path or an address names, and Arrow batches in memory.

use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::extensions::without_compression;

/// One data set, or a part of one.
pub trait Source: Sync {
    fn place(&self) -> Place<'_>;

    /// `None` for rows in memory.
    fn path(&self) -> Option<&Path> {
        if let Place::Path(path) = self.place() { Some(path) } else { None }
    }

    /// The name of the site that it stands for: `north` for `data/north.csv.gz`, or a database's or a frame's name.
    fn site_name(&self) -> String {
        match self.place() {
            Place::Path(path) => site_name(path),
            Place::Frame(frame) => frame.name.clone(),
        }
    }

    /// Whether only this process can read it: standard input, a pipe, or rows in memory.
    fn is_private(&self) -> bool {
        self.path().is_none_or(|path| {
            let is_special = path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir());
            path == Path::new("-") || path.starts_with("/dev") && !path.starts_with("/dev/shm") || is_special
        })
    }
}

#[derive(Clone, Copy)]
pub enum Place<'a> {
    /// A file, a folder of parts, a pipe, `-` for standard input, or an `s3://` or `postgres://` address.
    Path(&'a Path),
    Frame(&'a Frame),
}

/// Rows in memory. Cloning it copies none.
#[derive(Clone, Debug)]
pub struct Frame {
    /// For messages, and for the site that it stands for.
    pub name: String,
    pub schema: SchemaRef,
    pub batches: Vec<RecordBatch>,
}

impl Frame {
    pub fn new(name: impl Into<String>, batch: RecordBatch) -> Self {
        Self { name: name.into(), schema: batch.schema(), batches: vec![batch] }
    }
}

impl Source for Frame {
    fn place(&self) -> Place<'_> {
        Place::Frame(self)
    }
}

impl Source for Place<'_> {
    fn place(&self) -> Place<'_> {
        *self
    }
}

impl Source for Path {
    fn place(&self) -> Place<'_> {
        Place::Path(self)
    }
}

impl Source for PathBuf {
    fn place(&self) -> Place<'_> {
        Place::Path(self)
    }
}

impl Source for str {
    fn place(&self) -> Place<'_> {
        Place::Path(Path::new(self))
    }
}

impl Source for String {
    fn place(&self) -> Place<'_> {
        Place::Path(Path::new(self))
    }
}

impl<T: Source + ?Sized> Source for &T {
    fn place(&self) -> Place<'_> {
        T::place(self)
    }
}

fn site_name(source: &Path) -> String {
    if let Some(address) = database_address(source) {
        let database = address.split('?').next().and_then(|path| path.splitn(4, '/').nth(3));
        return database.filter(|name| !name.is_empty() && !name.contains('@')).unwrap_or("postgres").to_owned();
    }
    if source == Path::new("-") {
        return "stdin".to_owned();
    }
    let whole = if source.file_name().is_none() { source.canonicalize().ok() } else { None };
    let path = whole.as_deref().unwrap_or(source);
    let name = if path.is_dir() { path.file_name() } else { without_compression(path).file_stem() };
    name.map_or("site".into(), |name| name.to_string_lossy().into_owned())
}

pub(crate) fn database_address(source: &Path) -> Option<&str> {
    source.to_str().filter(|text| text.starts_with("postgres://") || text.starts_with("postgresql://"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_named_after_its_stem() {
        let cases = [
            ("data/north.csv.gz", "north"),
            ("processed.va.data", "processed.va"),
            ("South.CSV.ZST", "South"),
            ("-", "stdin"),
            ("s3://lake/payments/", "payments"),
            ("postgres://ann:secret@db:5432/cards?sslmode=require", "cards"),
            ("postgres://ann:secret@db", "postgres"),
        ];
        for (source, name) in cases {
            assert_eq!(site_name(Path::new(source)), name);
        }
    }
}
