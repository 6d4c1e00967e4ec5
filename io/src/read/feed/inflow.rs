//! Reads one part ahead of its user, on a thread that may wait on a pipe for ever.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::read::ReadError;
use crate::read::block::Block;
use crate::read::part::{Chunk, Rows, wave_size};
use crate::read::scan::MOST_BLOCKS_AHEAD;

/// How long the user waits for rows before it may see to other things, such as a signal.
pub(super) const LULL: Duration = Duration::from_millis(100);
/// How long a closed pipe's thread is given to hand over what it has read.
const LAST_CALL: Duration = Duration::from_millis(500);
/// How long a pipe is given to settle a doubt that would otherwise be an error.
const LOOK_AHEAD: Duration = Duration::from_secs(1);

pub(super) struct Inflow {
    chunks: Receiver<Chunk>,
    /// Ends with the notices about the part.
    thread: JoinHandle<Option<Vec<String>>>,
    ahead: VecDeque<Result<Block, ReadError>>,
    is_live: bool,
    is_closed: Arc<AtomicBool>,
}

/// A chunk's block, or its sound rows and then its error.
fn split(chunk: Chunk) -> impl Iterator<Item = Result<Block, ReadError>> {
    let mut outcome = chunk();
    let above = outcome.as_mut().err().and_then(ReadError::take_rows_above);
    above.map(Block::Rows).map(Ok).into_iter().chain([outcome])
}

impl Inflow {
    pub fn start(mut rows: Rows, file: String, is_live: bool) -> Result<Self, ReadError> {
        let (sender, chunks) = sync_channel(4 * wave_size());
        let is_closed = Arc::<AtomicBool>::default();
        let is_told_to_end = is_closed.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            while let Some(chunk) = rows.wave(1).pop() {
                sender.send(chunk).ok()?;
                if is_told_to_end.load(Relaxed) {
                    break;
                }
            }
            Some(rows.notices(&file))
        })?;
        Ok(Self { chunks, thread, ahead: VecDeque::new(), is_live, is_closed })
    }

    /// Reads no further. What has been read is still given.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }

    /// The blocks that are ready, up to the first that cannot be split. `None` at the end.
    pub fn next_wave(&mut self) -> Result<Option<Vec<Block>>, ReadError> {
        let most = 2 * wave_size();
        if self.ahead.is_empty() {
            let is_closed = self.is_closed.load(Relaxed);
            let first = match self.chunks.recv_timeout(if is_closed { LAST_CALL } else { LULL }) {
                Ok(chunk) => chunk,
                Err(RecvTimeoutError::Timeout) if !is_closed => return Ok(Some(Vec::new())),
                Err(_) => return Ok(None),
            };
            let chunks: Vec<Chunk> = [first].into_iter().chain(self.chunks.try_iter()).take(most).collect();
            self.ahead.par_extend(chunks.into_par_iter().with_max_len(1).flat_map_iter(split));
        }
        let sound = self.ahead.iter().take(most).take_while(|block| block.is_ok()).count();
        let blocks: Vec<Block> = self.ahead.drain(..sound.max(1)).collect::<Result<_, _>>()?;
        Ok(Some(blocks.into_iter().filter(|block| block.rows() > 0).collect()))
    }

    /// Later blocks, which will still be given in their turn.
    pub fn look_ahead(&mut self) -> impl Iterator<Item = &Block> {
        let deadline = Instant::now() + LOOK_AHEAD;
        while self.ahead.len() < MOST_BLOCKS_AHEAD && self.ahead.back().is_none_or(Result::is_ok) {
            let patience =
                if self.is_live { deadline.saturating_duration_since(Instant::now()) } else { Duration::MAX };
            let Ok(chunk) = self.chunks.recv_timeout(patience) else { break };
            self.ahead.extend(split(chunk));
        }
        self.ahead.iter().flatten()
    }

    /// For a part that has been read to its end, or closed. The thread of a closed one may still be waiting.
    pub fn finish(self) -> Vec<String> {
        if self.is_closed.load(Relaxed) {
            return Vec::new();
        }
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).unwrap_or_default()
    }
}
