//! Lends the Parquet library a blob's bytes, in reads of a size that suits the blob.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use crate::read::blob::Blob;

/// For readers that each go forwards through a stretch of their own, such as one column of a row group.
#[derive(Clone)]
pub(super) struct Window {
    blob: Blob,
    /// In order, and then one for the rest of the blob.
    stretches: Arc<[Stretch]>,
}

struct Stretch {
    /// Nothing from here on is read before it is asked for.
    end: u64,
    /// What was read last, and where it starts.
    held: Mutex<(u64, Bytes)>,
}

impl Window {
    pub fn new(blob: Blob, stretches: impl IntoIterator<Item = Range<u64>>) -> Self {
        let mut ends =
            Vec::from_iter(stretches.into_iter().map(|stretch| stretch.end.min(blob.size())).chain([blob.size()]));
        ends.sort_unstable();
        Self { stretches: ends.into_iter().map(|end| Stretch { end, held: Mutex::default() }).collect(), blob }
    }

    /// At least `least` bytes, which must exist.
    fn bytes_from(&self, start: u64, least: u64) -> io::Result<Bytes> {
        let place = self.stretches.partition_point(|stretch| stretch.end <= start).min(self.stretches.len() - 1);
        let Stretch { end: stretch_end, held } = &self.stretches[place];
        let mut held = held.lock().expect("no holder panics");
        let offset = start.checked_sub(held.0).filter(|&offset| offset <= held.1.len() as u64);
        let rest = offset.map_or_else(Bytes::new, |offset| held.1.slice(offset as usize..));
        if rest.len() as u64 >= least {
            return Ok(rest);
        }
        let end = (*stretch_end).min(start + self.blob.helping()).max(start + least);
        // A short rest is quicker read again than copied.
        let bytes = match rest.len() as u64 {
            ..0x4000 => self.blob.bytes(start..end)?,
            length => [rest, self.blob.bytes(start + length..end)?].concat().into(),
        };
        *held = (start, bytes.clone());
        Ok(bytes)
    }
}

impl Length for Window {
    fn len(&self) -> u64 {
        self.blob.size()
    }
}

impl ChunkReader for Window {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor, ParquetError> {
        Ok(Cursor { window: self.clone(), next: start, unread: Bytes::new() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.blob.size() {
            return Err(ParquetError::EOF("it is cut short".to_owned()));
        }
        Ok(self.bytes_from(start, length as u64)?.slice(..length))
    }
}

pub(super) struct Cursor {
    window: Window,
    /// Where the bytes after `unread` start.
    next: u64,
    unread: Bytes,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() && self.next < self.window.len() {
            self.unread = self.window.bytes_from(self.next, 1)?;
            self.next += self.unread.len() as u64;
        }
        (&mut self.unread).reader().read(buffer)
    }
}
