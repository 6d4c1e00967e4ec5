//! Where bytes come from: files, folders of parts, pipes and databases.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use super::{ReadError, limits, printable};

const COMPRESSIONS: [&str; 4] = ["gz", "gzip", "zst", "zstd"];
const FORMATS: [&str; 17] = [
    "csv", "tsv", "psv", "tab", "txt", "dat", "data", "test", "arff", "json", "jsonl", "ndjson", "parquet", "parq",
    "pq", "xlsx", "xlsm",
];

pub(crate) type Stream = Box<dyn Read + Send>;

enum Location {
    Path(PathBuf),
    /// Can be read only once, so what is read is copied for a second pass.
    Pipe(Stream),
    /// A temporary file with no name, which vanishes with the process.
    Copy(File),
    Database(String),
}

/// One part of a data set.
pub(crate) struct Source {
    pub name: String,
    /// Columns that only the path holds, as in `country=DE/part-0.parquet`.
    pub partition: Vec<(String, String)>,
    location: Location,
    is_compressed: bool,
    size: Arc<AtomicU64>,
    copying: Arc<AtomicBool>,
}

/// The name of the site that a source stands for: `north` for `data/north.csv.gz`, or a database's name.
pub fn site_name(source: &Path) -> String {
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

fn database_address(source: &Path) -> Option<&str> {
    source.to_str().filter(|text| text.starts_with("postgres://") || text.starts_with("postgresql://"))
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn without_compression(path: &Path) -> &Path {
    if COMPRESSIONS.contains(&&*extension(path)) { Path::new(path.file_stem().unwrap_or_default()) } else { path }
}

/// The parts that `paths` stand for, in a fixed order.
pub(crate) fn list(paths: &[impl AsRef<Path>], notices: &mut Vec<String>) -> Result<Vec<Source>, ReadError> {
    let mut listing = Listing { sources: Vec::new(), seen: HashSet::new(), passed_over: Vec::new() };
    for path in paths.iter().map(AsRef::as_ref) {
        if let Some(address) = database_address(path) {
            let name = format!("database {}", site_name(path));
            listing.sources.push(Source::new(name, Location::Database(address.to_owned())));
        } else if path == Path::new("-") {
            listing.sources.push(Source::new("stdin".to_owned(), Location::Pipe(Box::new(io::stdin()))));
        } else {
            listing.add_named(path).map_err(|error| error.in_file(&path.to_string_lossy()))?;
        }
    }
    if let Some(first) = listing.passed_over.first() {
        let (count, first) = (listing.passed_over.len(), printable(&first.to_string_lossy()));
        notices.push(format!("passed over {count} file(s) that are not data or were given twice, such as {first}"));
    }
    Ok(listing.sources)
}

struct Listing {
    sources: Vec<Source>,
    seen: HashSet<PathBuf>,
    passed_over: Vec<PathBuf>,
}

impl Listing {
    fn add_named(&mut self, path: &Path) -> Result<(), ReadError> {
        let kind = path.metadata()?.file_type();
        if !kind.is_file() && !kind.is_dir() {
            let pipe = Location::Pipe(Box::new(File::open(path)?));
            self.sources.push(Source::new(path.to_string_lossy().into_owned(), pipe));
            return Ok(());
        }
        self.add(path, &[])?;
        if self.sources.is_empty() {
            return Err(ReadError::new("the folder holds no data files, such as .csv or .parquet"));
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, partition: &[(String, String)]) -> Result<(), ReadError> {
        if !self.seen.insert(path.canonicalize()?) {
            self.passed_over.push(path.to_owned());
        } else if path.is_dir() {
            self.add_folder(path, partition)?;
        } else {
            let source = Source::new(path.to_string_lossy().into_owned(), Location::Path(path.to_owned()));
            self.sources.push(Source { partition: partition.to_vec(), ..source });
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Path, partition: &[(String, String)]) -> Result<(), ReadError> {
        if let Some(format) = table_format(folder) {
            return Err(ReadError::new(format_args!(
                "this is {format} table, whose folder keeps deleted and replaced rows; export its current rows to Parquet"
            )));
        }
        let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        paths.sort();
        for path in paths {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let format = extension(without_compression(&path));
            let is_part = FORMATS.contains(&&*format) || (format.is_empty() && name.starts_with(['p', '0']));
            // Markers, checksums, and the lock files of open spreadsheets.
            if name.starts_with(['.', '~']) || (name.starts_with('_') && !name.contains('=')) {
                continue;
            } else if path.is_dir() {
                self.add(&path, &[partition, partition_column(&name).as_slice()].concat())?;
            } else if is_part && path.is_file() && !name.to_lowercase().starts_with("readme") {
                self.add(&path, partition)?;
            } else {
                self.passed_over.push(path);
            }
        }
        Ok(())
    }
}

fn table_format(folder: &Path) -> Option<&'static str> {
    let has_snapshots = |metadata: PathBuf| {
        let mut entries = metadata.read_dir().into_iter().flatten().flatten();
        entries.any(|entry| entry.file_name().to_string_lossy().contains(".metadata.json"))
    };
    let is_iceberg_data = folder.ends_with("data") && has_snapshots(folder.with_file_name("metadata"));
    if folder.join("_delta_log").is_dir() {
        Some("a Delta")
    } else if is_iceberg_data || has_snapshots(folder.join("metadata")) {
        Some("an Iceberg")
    } else {
        folder.join(".hoodie").is_dir().then_some("a Hudi")
    }
}

fn partition_column(folder_name: &str) -> Option<(String, String)> {
    let (name, value) = folder_name.split_once('=')?;
    let value = if value == "__HIVE_DEFAULT_PARTITION__" { "" } else { value };
    Some((name.to_owned(), percent_encoding::percent_decode_str(value).decode_utf8_lossy().into_owned()))
}

impl Source {
    fn new(name: String, location: Location) -> Self {
        Self {
            name,
            partition: Vec::new(),
            location,
            is_compressed: false,
            size: Arc::default(),
            copying: Arc::new(true.into()),
        }
    }

    /// In lower case, and `csv` for `a.csv.gz`.
    pub fn extension(&self) -> String {
        extension(without_compression(Path::new(&self.name)))
    }

    pub fn database(&self) -> Option<&str> {
        if let Location::Database(address) = &self.location { Some(address) } else { None }
    }

    /// From now on the source is this temporary file.
    pub fn replace(&mut self, copy: File) {
        self.location = Location::Copy(copy);
    }

    /// Promises that there will be no further pass.
    pub fn stop_copying(&self) {
        self.copying.store(false, Relaxed);
    }

    /// The stored size, which for a pipe grows as bytes arrive.
    pub fn size(&self) -> Arc<AtomicU64> {
        self.size.clone()
    }

    /// The file itself, if it is on disk and was not found to be compressed.
    pub fn plain_file(&self) -> Option<io::Result<File>> {
        (matches!(self.location, Location::Path(_)) && !self.is_compressed).then(|| self.file())
    }

    /// The stored bytes. A pipe's first pass must have reached its end.
    fn file(&self) -> io::Result<File> {
        match &self.location {
            Location::Path(path) => File::open(path),
            Location::Copy(copy) => copy.try_clone().and_then(|mut file| file.rewind().map(|()| file)),
            Location::Pipe(_) | Location::Database(_) => Err(io::ErrorKind::NotSeekable.into()),
        }
    }

    /// The bytes from the start, decompressed.
    pub fn stream(&mut self) -> io::Result<Stream> {
        let bytes_read = Arc::<AtomicU64>::default();
        let stored = Counted { input: self.stored_stream()?, count: bytes_read.clone() };
        let (magic, stored) = peek(Box::new(stored), 4)?;
        let input: Stream = match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(stored)),
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Box::new(zstd::Decoder::new(stored)?),
            _ => return Ok(stored),
        };
        self.is_compressed = true;
        Ok(Box::new(Decompressed { input, expanded: 0, stored: bytes_read }))
    }

    fn stored_stream(&mut self) -> io::Result<Stream> {
        let Location::Pipe(pipe) = &mut self.location else {
            let file = self.file()?;
            self.size.store(file.metadata()?.len(), Relaxed);
            return Ok(Box::new(file));
        };
        let (input, copy) = (std::mem::replace(pipe, Box::new(io::empty())), tempfile::tempfile()?);
        self.location = Location::Copy(copy.try_clone()?);
        let input = Box::new(Counted { input, count: self.size() });
        Ok(Box::new(Tee { input, copy, copying: self.copying.clone() }))
    }
}

/// The first `count` bytes, and the stream with those still in it.
pub(crate) fn peek(mut input: Stream, count: u64) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    input.by_ref().take(count).read_to_end(&mut start)?;
    Ok((start.clone(), Box::new(Cursor::new(start).chain(input))))
}

struct Tee {
    input: Stream,
    copy: File,
    copying: Arc<AtomicBool>,
}

impl Read for Tee {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        if self.copying.load(Relaxed) {
            self.copy.write_all(&buffer[..count])?;
        }
        Ok(count)
    }
}

struct Counted {
    input: Stream,
    count: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer).inspect(|&count| _ = self.count.fetch_add(count as u64, Relaxed))
    }
}

struct Decompressed {
    input: Stream,
    expanded: u64,
    stored: Arc<AtomicU64>,
}

impl Read for Decompressed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let damaged = |cause| ReadError::caused("the compressed file is cut short or damaged; copy it again", cause);
        let count = self.input.read(buffer).map_err(|cause| io::Error::other(damaged(cause)))?;
        self.expanded += count as u64;
        limits::check_expansion(self.stored.load(Relaxed), self.expanded).map_err(io::Error::other)?;
        Ok(count)
    }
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
            ("postgres://ann:secret@db:5432/cards?sslmode=require", "cards"),
            ("postgres://ann:secret@db", "postgres"),
        ];
        for (source, name) in cases {
            assert_eq!(site_name(Path::new(source)), name);
        }
    }
}
