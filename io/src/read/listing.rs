//! From what a user names to the parts of a data set: files, folders, buckets, pipes and databases.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use jam_table::{DataShare, printable};

use super::lakes::{Commits, enclosing_format, format_marked_by, keeps_deleted_rows, table_format};
use super::pipes::{kept_copy, open_pipe};
use super::s3::{self, Found, Object};
use super::stored_part::{Listed, Location, StoredPart};
use super::{ReadError, share};
use crate::source::database_address;
use crate::{Place, Source, is_part};

const NO_DATA: &str = "the folder holds no data files, such as .csv or .parquet";

type Partition = Vec<(String, String)>;

/// A digest of the names and sizes of the parts that `paths` stand for. Shares fit together only if theirs are equal.
pub fn listing_digest(paths: &[impl Source]) -> Result<u64, ReadError> {
    Ok(share::digest(&list(paths, None, &mut Vec::new())?))
}

/// The parts that `paths` stand for, or that a share has rows of, in a fixed order.
pub(crate) fn list(
    paths: &[impl Source],
    share: Option<DataShare>,
    notices: &mut Vec<String>,
) -> Result<Vec<StoredPart>, ReadError> {
    let mut listing = Listing::default();
    for source in paths {
        let path = match source.place() {
            Place::Path(path) => path,
            Place::Frame(frame) => {
                listing.sources.push(StoredPart::new(frame.name.clone(), Location::Frame(frame.clone())));
                continue;
            }
        };
        let placed = |error: ReadError| error.in_file(&path.to_string_lossy());
        if let Some(address) = database_address(path) {
            let name = format!("database {}", path.site_name());
            listing.sources.push(StoredPart::new(name, Location::Database(address.to_owned())));
        } else if let Some(address) = path.to_str().and_then(|text| text.strip_prefix("s3://")) {
            listing.add_bucket(address).map_err(placed)?;
        } else {
            listing.add_named(path).map_err(placed)?;
        }
    }
    if let Some(first) = listing.passed_over.first() {
        let (count, first) = (listing.passed_over.len(), printable(&first.to_string_lossy()));
        notices.push(format!(
            "passed over {count} file(s) that are empty, not data, not committed or given twice, such as {first}"
        ));
    }
    match share {
        Some(share) => share::take(share, listing.sources),
        None => Ok(listing.sources),
    }
}

#[derive(Default)]
struct Listing {
    sources: Vec<StoredPart>,
    seen: HashSet<PathBuf>,
    passed_over: Vec<PathBuf>,
}

impl Listing {
    fn add_named(&mut self, path: &Path) -> Result<(), ReadError> {
        let pipe = match kept_copy(path)? {
            Some(copy) => Some(Location::Copy(copy)),
            None => open_pipe(path)?.map(Location::Pipe),
        };
        if let Some(pipe) = pipe {
            let name = if path == Path::new("-") { "stdin".into() } else { path.to_string_lossy() };
            self.sources.push(StoredPart::new(name.into_owned(), pipe));
            return Ok(());
        } else if let Some(format) = enclosing_format(path)? {
            return Err(keeps_deleted_rows(format));
        }
        self.add(path, &[])?;
        if self.sources.is_empty() { Err(ReadError::new(NO_DATA)) } else { Ok(()) }
    }

    fn add(&mut self, path: &Path, partition: &[(String, String)]) -> Result<(), ReadError> {
        if !self.seen.insert(path.canonicalize()?) {
            self.passed_over.push(path.to_owned());
        } else if path.is_dir() {
            self.add_folder(path, partition)?;
        } else {
            let mut source = StoredPart::new(path.to_string_lossy().into_owned(), Location::Path(path.to_owned()));
            (source.partition, source.listed.bytes) = (partition.to_vec(), path.metadata()?.len());
            self.sources.push(source);
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path, partition: &[(String, String)]) -> Result<(), ReadError> {
        if let Some(format) = table_format(folder) {
            return Err(keeps_deleted_rows(format));
        }
        let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        let mut commits = Commits::default();
        for path in &paths {
            commits.note(&path.file_name().unwrap_or_default().to_string_lossy(), || std::fs::read(path))?;
        }
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if is_hidden(&name) {
                continue;
            } else if path.is_dir() {
                self.add(&path, &[partition, partition_column(&name).as_slice()].concat())?;
            } else if is_part(&name) && path.is_file() && path.metadata()?.len() > 0 && !commits.rule_out(&name) {
                self.add(&path, partition)?;
            } else {
                self.passed_over.push(path);
            }
        }
        Ok(())
    }

    fn add_bucket(&mut self, address: &str) -> Result<(), ReadError> {
        let objects = match s3::find(address)? {
            Found::One(object) => {
                self.add_object(format!("s3://{address}"), object, Vec::new());
                return Ok(());
            }
            Found::Many(objects) => objects,
        };
        if objects.is_empty() {
            return Err(ReadError::new("the bucket has no such file or folder, or it is empty; check the address"));
        }
        let mut commits = HashMap::<String, Commits>::new();
        for (below, object) in &objects {
            let (folders, file) = below.rsplit_once('/').unwrap_or(("", below));
            let content = || object.fetch(0..object.size()).wait().map(Vec::from);
            commits.entry(folders.to_owned()).or_default().note(file, content)?;
        }
        for (below, object) in objects {
            let (folders, file) = below.rsplit_once('/').unwrap_or(("", &below));
            let name = format!("s3://{}/{below}", address.trim_end_matches('/'));
            if let Some(format) = below.split('/').find_map(format_marked_by) {
                return Err(keeps_deleted_rows(format));
            } else if below.split('/').any(is_hidden) || object.size() == 0 {
                continue;
            } else if is_part(file) && !commits[folders].rule_out(file) {
                self.add_object(name, object, folders.split('/').filter_map(partition_column).collect());
            } else {
                self.passed_over.push(name.into());
            }
        }
        if self.sources.is_empty() { Err(ReadError::new(NO_DATA)) } else { Ok(()) }
    }

    fn add_object(&mut self, name: String, object: Object, partition: Partition) {
        if !self.seen.insert(name.clone().into()) {
            return self.passed_over.push(name.into());
        }
        let listed = Listed { bytes: object.size(), tag: object.tag() };
        let mut source = StoredPart::new(name, Location::Object(object));
        (source.partition, source.listed) = (partition, listed);
        self.sources.push(source);
    }
}

/// Markers, checksums, the lock files of open spreadsheets, and the folder that only root may open on a volume.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '~']) || (name.starts_with('_') && !name.contains('=')) || name == "lost+found"
}

fn partition_column(folder_name: &str) -> Option<(String, String)> {
    let (name, value) = folder_name.split_once('=')?;
    let value = if value == "__HIVE_DEFAULT_PARTITION__" { "" } else { value };
    Some((name.to_owned(), percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned()))
}
