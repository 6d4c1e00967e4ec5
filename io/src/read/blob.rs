//! Stored bytes that any thread can read from any place: a file, or an object in a bucket.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;
use rustix::buffer::spare_capacity;
use rustix::io::{pread, retry_on_intr};

use super::s3::Object;
use super::stored_part::Stream;

#[derive(Clone)]
pub(crate) enum Blob {
    File { file: Arc<File>, size: u64 },
    Object(Object),
}

impl Blob {
    pub fn of_file(file: File) -> io::Result<Self> {
        Ok(Self::File { size: file.metadata()?.len(), file: file.into() })
    }

    pub fn size(&self) -> u64 {
        match self {
            Self::File { size, .. } => *size,
            Self::Object(object) => object.size(),
        }
    }

    /// How much is worth reading at once, given what one read costs.
    pub fn helping(&self) -> u64 {
        match self {
            Self::File { .. } => 4 << 10,
            Self::Object(_) => 4 << 20,
        }
    }

    /// `range` must lie within the blob.
    pub fn bytes(&self, range: Range<u64>) -> io::Result<Bytes> {
        match self {
            Self::File { file, .. } => {
                // The standard library reads only into memory that has first been filled.
                let length = (range.end - range.start) as usize;
                let mut bytes = Vec::with_capacity(length);
                while bytes.len() < length {
                    let from = range.start + bytes.len() as u64;
                    if retry_on_intr(|| pread(file, spare_capacity(&mut bytes), from))? == 0 {
                        return Err(io::ErrorKind::UnexpectedEof.into());
                    }
                }
                bytes.truncate(length);
                Ok(bytes.into())
            }
            Self::Object(object) => object.fetch(range).wait(),
        }
    }

    pub fn stream(&self, range: Range<u64>) -> Stream {
        match self {
            Self::File { file, .. } => Box::new(FileRange { file: file.clone(), range }),
            Self::Object(object) => object.stream(range),
        }
    }
}

struct FileRange {
    file: Arc<File>,
    range: Range<u64>,
}

impl Read for FileRange {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.range.end - self.range.start).min(buffer.len() as u64) as usize;
        self.file.read_exact_at(&mut buffer[..count], self.range.start)?;
        self.range.start += count as u64;
        Ok(count)
    }
}
