//! Columns too large to hold, as runs of 32-bit words in a temporary file that only this process can reach.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// Other files on the volume, such as the audit log, must still be able to grow.
const SPARE_BYTES: u64 = 16 << 20;
/// What Linux calls a file system that lives in memory.
const TMPFS: i128 = 0x0102_1994;

/// It has no name, so it is gone when its last tape is, however the process ends.
#[derive(Debug)]
pub struct Scratch {
    file: File,
    end: AtomicU64,
}

impl Scratch {
    /// In `TMPDIR`. Without that, `/tmp` will often not do, since many systems keep it in memory.
    pub fn create() -> Option<Arc<Self>> {
        match std::env::var_os("TMPDIR").filter(|folder| !folder.is_empty()) {
            Some(folder) => Self::create_in(folder.as_ref()),
            None => ["/tmp", "/var/tmp"].into_iter().find_map(|folder| Self::create_in(folder.as_ref())),
        }
    }

    /// `None` if the folder cannot be written, is full, or is itself memory.
    fn create_in(folder: &Path) -> Option<Arc<Self>> {
        let file = tempfile::tempfile_in(folder).ok()?;
        let is_disk = i128::from(rustix::fs::fstatfs(&file).ok()?.f_type) != TMPFS;
        let scratch = Self { file, end: AtomicU64::new(0) };
        (is_disk && scratch.has_room(SPARE_BYTES)).then(|| Arc::new(scratch))
    }

    fn has_room(&self, bytes: u64) -> bool {
        let volume = rustix::fs::fstatvfs(&self.file);
        volume.is_ok_and(|volume| volume.f_bavail.saturating_mul(volume.f_frsize) > bytes + SPARE_BYTES)
    }

    /// Where the words now are, or `None` if the volume is full.
    fn append(&self, words: &[u32]) -> Option<u64> {
        let bytes = size_of_val(words) as u64;
        self.write(words, self.has_room(bytes).then(|| self.end.fetch_add(bytes, Ordering::Relaxed))?)
    }

    fn write(&self, words: &[u32], offset: u64) -> Option<u64> {
        self.file.write_all_at(bytemuck::cast_slice(words), offset).ok().map(|()| offset)
    }
}

#[derive(Debug)]
enum Run {
    Written {
        scratch: Arc<Scratch>,
        offset: u64,
        words: usize,
    },
    /// The file had no room for it.
    Held(Vec<u32>),
}

impl Run {
    fn new(words: &[u32], place: Option<(&Arc<Scratch>, u64)>) -> Self {
        match place {
            Some((scratch, offset)) => Self::Written { scratch: scratch.clone(), offset, words: words.len() },
            None => Self::Held(words.to_vec()),
        }
    }

    fn len(&self) -> usize {
        match self {
            Self::Written { words, .. } => *words,
            Self::Held(words) => words.len(),
        }
    }

    /// Fills `into` with the words from `first` on.
    fn read(&self, first: usize, into: &mut [u32]) {
        match self {
            Self::Written { scratch, offset, .. } => {
                let read = scratch
                    .file
                    .read_exact_at(bytemuck::cast_slice_mut(into), offset + (first * size_of::<u32>()) as u64);
                read.expect("the temporary file holds what was written to it");
            }
            Self::Held(words) => into.copy_from_slice(&words[first..][..into.len()]),
        }
    }

    /// With no more words than it has.
    fn overwrite(&mut self, words: &[u32]) {
        let place = match &*self {
            Self::Written { scratch, offset, .. } => scratch.write(words, *offset).map(|offset| (scratch, offset)),
            Self::Held(_) => None,
        };
        *self = Self::new(words, place);
    }
}

/// One column's cells: the bits of numbers, or the codes of categories.
#[derive(Debug, Default)]
pub struct Tape(Vec<Run>);

impl Tape {
    /// So that a run stays in the processor's cache while it is worked on.
    const MOST_RUN_WORDS: usize = 1 << 16;

    pub fn len(&self) -> usize {
        self.0.iter().map(Run::len).sum()
    }

    /// The bytes that found no room in the file.
    pub fn held_bytes(&self) -> usize {
        self.0.iter().map(|run| if let Run::Held(words) = run { size_of_val(words.as_slice()) } else { 0 }).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn append(&mut self, words: &[u32], scratch: Option<&Arc<Scratch>>) {
        let run = |words| Run::new(words, scratch.and_then(|scratch| Some((scratch, scratch.append(words)?))));
        self.0.extend(words.chunks(Self::MOST_RUN_WORDS).map(run));
    }

    /// Each run's rows, and the way to put its words into a buffer.
    pub fn runs<T: bytemuck::Pod>(&self) -> impl Iterator<Item = (std::ops::Range<usize>, impl Fn(&mut Vec<T>))> {
        self.0.iter().scan(0usize, |end, run| {
            *end += run.len();
            let read = move |buffer: &mut Vec<T>| {
                buffer.resize(run.len(), T::zeroed());
                run.read(0, bytemuck::cast_slice_mut(buffer));
            };
            Some((*end - run.len()..*end, read))
        })
    }

    pub fn all<T: bytemuck::Pod>(&self) -> Vec<T> {
        let mut cells = bytemuck::zeroed_vec(self.len());
        let mut rest: &mut [u32] = bytemuck::cast_slice_mut(&mut cells);
        self.0.iter().for_each(|run| run.read(0, rest.split_off_mut(..run.len()).unwrap_or_default()));
        cells
    }

    /// The cells of `rows`, in that order. Only the stretch of each run that holds them is read.
    pub fn pick<T: bytemuck::Pod>(&self, rows: &[u32]) -> Vec<T> {
        let mut places: Vec<(u32, u32)> = rows.iter().copied().zip(0..).collect();
        places.sort_unstable();
        let (mut picked, mut buffer, mut rest) = (bytemuck::zeroed_vec(rows.len()), Vec::new(), places.as_slice());
        let mut start = 0;
        for run in &self.0 {
            let end = start + run.len();
            let within = rest.split_off(..rest.partition_point(|&(row, _)| (row as usize) < end)).unwrap_or_default();
            if let (Some(&(first, _)), Some(&(last, _))) = (within.first(), within.last()) {
                buffer.resize((last - first) as usize + 1, T::zeroed());
                run.read(first as usize - start, bytemuck::cast_slice_mut(&mut buffer));
                within.iter().for_each(|&(row, place)| picked[place as usize] = buffer[(row - first) as usize]);
            }
            start = end;
        }
        picked
    }

    /// Replaces each run by what `edit`, which is told its first row, leaves of it. That takes no further room.
    pub fn rewrite(&mut self, mut edit: impl FnMut(usize, &mut Vec<u32>)) {
        let (mut first_row, mut words) = (0, Vec::new());
        for run in &mut self.0 {
            words.resize(run.len(), 0);
            run.read(0, &mut words);
            edit(first_row, &mut words);
            first_row += run.len();
            run.overwrite(&words);
        }
    }
}
