//! Where bytes come from: files, objects in buckets, pipes and databases. A frame has rows, and no bytes.

use std::fs::File;
use std::io::{self, BufRead, Cursor, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::blob::Blob;
use super::s3::Object;
use super::share::Portion;
use super::{ReadError, limits};
use crate::extensions::without_compression;
use crate::{FileKind, Frame};

pub(crate) type Stream = Box<dyn Read + Send>;

pub(super) enum Location {
    Path(PathBuf),
    Object(Object),
    /// Can be read only once, so what is read is copied for a second pass.
    Pipe(Stream),
    /// A temporary file with no name, which vanishes with the process.
    Copy(File),
    Database(String),
    Frame(Frame),
}

/// What the listing said of a part.
#[derive(Default, Hash)]
pub(crate) struct Listed {
    pub bytes: u64,
    /// An object's ETag.
    pub tag: Option<String>,
}

/// One part of a data set.
pub(crate) struct StoredPart {
    pub name: String,
    /// Columns that only the path holds, as in `country=DE/part-0.parquet`.
    pub partition: Vec<(String, String)>,
    pub listed: Listed,
    /// `None` if all its rows are read.
    pub portion: Option<Portion>,
    location: Location,
    is_compressed: bool,
    size: Arc<AtomicU64>,
    copying: Arc<AtomicBool>,
}

impl StoredPart {
    pub(super) fn new(name: String, location: Location) -> Self {
        Self {
            name,
            partition: Vec::new(),
            listed: Listed::default(),
            portion: None,
            location,
            is_compressed: false,
            size: Arc::default(),
            copying: Arc::new(true.into()),
        }
    }

    /// By its name, and within any compression.
    pub fn kind(&self) -> Option<FileKind> {
        FileKind::of(without_compression(Path::new(&self.name)))
    }

    pub fn database(&self) -> Option<&str> {
        if let Location::Database(address) = &self.location { Some(address) } else { None }
    }

    pub fn frame(&self) -> Option<&Frame> {
        if let Location::Frame(frame) = &self.location { Some(frame) } else { None }
    }

    /// Known only until the source is first read.
    pub fn is_pipe(&self) -> bool {
        matches!(self.location, Location::Pipe(_))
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

    /// The content to read from any place, if it is a file or an object that was not found to be compressed.
    pub fn blob(&self) -> io::Result<Option<Blob>> {
        Ok(match &self.location {
            _ if self.is_compressed => None,
            Location::Path(_) => {
                let blob = Blob::of_file(self.file()?)?;
                // Shares cut from a file at two sizes would not meet.
                if self.portion.is_some() && blob.size() != self.listed.bytes {
                    return Err(io::Error::other(ReadError::changed_while_read()));
                }
                Some(blob)
            }
            Location::Object(object) => Some(Blob::Object(object.clone())),
            Location::Pipe(_) | Location::Copy(_) | Location::Database(_) | Location::Frame(_) => None,
        })
    }

    /// The stored bytes. A pipe's first pass must have reached its end.
    fn file(&self) -> io::Result<File> {
        match &self.location {
            Location::Path(path) => File::open(path),
            Location::Copy(copy) => copy.try_clone().and_then(|mut file| file.rewind().map(|()| file)),
            Location::Object(_) | Location::Pipe(_) | Location::Database(_) | Location::Frame(_) => {
                Err(io::ErrorKind::NotSeekable.into())
            }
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
        if let Location::Object(object) = &self.location {
            self.size.store(object.size(), Relaxed);
            return Ok(object.stream(0..object.size()));
        }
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

/// The first `count` bytes, or a shorter first line, and the stream with those still in it.
pub(crate) fn peek(mut input: Stream, count: u64) -> io::Result<(Vec<u8>, Stream)> {
    let mut start = Vec::new();
    io::BufReader::with_capacity(1, input.by_ref().take(count)).read_until(b'\n', &mut start)?;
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
