//! How large calls are kept out of the way of small ones.

use std::num::NonZero;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::Semaphore;

use crate::limits::{MAX_NESTING, MAX_REPLY_BYTES, MAX_REQUEST_BYTES};
use crate::refusal::Refusal;

/// Up to this size a request is read on the thread that received it, and is never refused for lack of room.
pub const SMALL_BYTES: usize = 32 << 10;
/// The most rows that a network thread scores, and the longest that it spends on one call's reasons.
pub const SMALL_ROWS: usize = 128;
const SMALL_NANOSECONDS: u64 = 1_500_000;
/// For all requests that are arriving, waiting or being scored, not counting the first [`SMALL_BYTES`] of each.
const ROOM_BYTES: usize = 4 * MAX_REQUEST_BYTES;
/// For all replies that are being made or sent, of those over [`SMALL_REPLY_BYTES`].
const REPLY_ROOM_BYTES: usize = 2 * MAX_REPLY_BYTES;
pub const SMALL_REPLY_BYTES: usize = 64 << 10;
const MAX_BATCH_CALLS: usize = 1024;

/// The room that large requests share.
pub struct Room {
    bytes_taken: AtomicUsize,
    reply_bytes_taken: AtomicUsize,
    batch_calls: Arc<Semaphore>,
}

impl Default for Room {
    fn default() -> Self {
        Self {
            bytes_taken: AtomicUsize::new(0),
            reply_bytes_taken: AtomicUsize::new(0),
            batch_calls: Arc::new(Semaphore::new(MAX_BATCH_CALLS)),
        }
    }
}

/// The bytes that one reply holds in the [`Room`], until this is dropped.
pub struct ReplyClaim {
    room: Arc<Room>,
    bytes: usize,
}

impl Drop for ReplyClaim {
    fn drop(&mut self) {
        self.room.reply_bytes_taken.fetch_sub(self.bytes, Relaxed);
    }
}

impl Room {
    /// For a reply that exists already.
    pub fn hold_reply(self: &Arc<Self>, bytes: usize) -> ReplyClaim {
        self.reply_bytes_taken.fetch_add(bytes, Relaxed);
        ReplyClaim { room: self.clone(), bytes }
    }

    /// For a reply that is about to be made.
    pub fn claim_reply(self: &Arc<Self>, bytes: usize) -> Result<Option<ReplyClaim>, Refusal> {
        if bytes > MAX_REPLY_BYTES {
            return Err(Refusal::ReplyTooLarge);
        }
        let claim = (bytes > SMALL_REPLY_BYTES).then(|| self.hold_reply(bytes));
        if claim.is_some() && self.reply_bytes_taken.load(Relaxed) > REPLY_ROOM_BYTES {
            Err(Refusal::Busy)
        } else {
            Ok(claim)
        }
    }

    /// Runs `work` on a batch thread, unless its caller has left by then. `work` can ask whether it has left since.
    pub async fn run_batch<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Fn() -> bool) -> T + Send + 'static,
    ) -> Result<T, Refusal> {
        let place = self.batch_calls.clone().try_acquire_owned().map_err(|_| Refusal::Busy)?;
        let (done, result) = tokio::sync::oneshot::channel();
        BATCH_THREADS.spawn_blocking(move || {
            if !done.is_closed() {
                let result = work(&|| done.is_closed());
                let _ = done.send(result);
            }
            drop(place);
        });
        result.await.map_err(|_| tonic::Status::internal("scoring failed; see the server's log").into())
    }
}

/// More threads than cores, so that a middling batch need not wait for a huge one to end, and all of low priority.
static BATCH_THREADS: LazyLock<Runtime> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let mut builder = Builder::new_current_thread();
    builder.max_blocking_threads(4 * cores).thread_name("jam-batch").on_thread_start(lower_thread_priority);
    builder.build().expect("a runtime with no drivers needs nothing from the system")
});

/// Makes the calling thread give way to those that answer small scoring calls.
pub fn lower_thread_priority() {
    // Elsewhere this would lower the whole process.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(10);
}

/// A running mean of how long one piece of work takes.
#[derive(Default)]
pub struct Cost {
    /// 0 until it has been measured.
    nanoseconds: AtomicU64,
}

impl Cost {
    pub fn measure<T>(&self, work: impl FnOnce() -> T) -> T {
        let (started, done) = (Instant::now(), work());
        let (took, mean) = (started.elapsed().as_nanos() as u64, self.nanoseconds.load(Relaxed));
        // One run that was interrupted should not count for much.
        self.nanoseconds.store(if mean == 0 { took } else { (3 * mean + took.min(2 * mean)) / 4 }, Relaxed);
        done
    }

    /// Whether this many pieces are known to be quick enough for a network thread.
    pub fn is_small(&self, pieces: usize) -> bool {
        (1..=SMALL_NANOSECONDS).contains(&self.nanoseconds.load(Relaxed).saturating_mul(pieces as u64))
    }
}

/// The bytes that one call holds in the [`Room`], until this is dropped.
pub struct Claim {
    room: Arc<Room>,
    bytes: AtomicUsize,
}

impl Claim {
    pub fn new(room: Arc<Room>) -> Self {
        Self { room, bytes: AtomicUsize::new(0) }
    }

    /// Counts bytes that have arrived.
    pub fn grow(&self, bytes: usize) -> Result<(), Refusal> {
        let before = self.bytes.fetch_add(bytes, Relaxed);
        let extra = counted(before + bytes) - counted(before);
        if extra > 0 && self.room.bytes_taken.fetch_add(extra, Relaxed) + extra > ROOM_BYTES {
            return Err(Refusal::Busy);
        }
        Ok(())
    }

    /// Gives back the bytes of one answered message of a stream.
    pub fn shrink(&self, bytes: usize) {
        let before = self.bytes.fetch_sub(bytes, Relaxed);
        let freed = counted(before) - counted(before - bytes);
        if freed > 0 {
            self.room.bytes_taken.fetch_sub(freed, Relaxed);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.shrink(self.bytes.load(Relaxed));
    }
}

fn counted(bytes: usize) -> usize {
    bytes.saturating_sub(SMALL_BYTES)
}

/// Parsers skip what a model does not read without minding its depth, so the limit is checked here.
pub fn check_nesting(json: &[u8]) -> Result<(), Refusal> {
    let (mut depth, mut in_text, mut escaped) = (0usize, false, false);
    for piece in json.chunks(32) {
        // Most pieces hold no bracket or backslash, and vector instructions count their quotes.
        let count =
            |is_counted: fn(u8) -> bool| piece.iter().fold(0u8, |count, &byte| count + u8::from(is_counted(byte)));
        if !escaped && count(|byte| matches!(byte, b'['..=b']' | b'{'..=b'}')) == 0 {
            in_text ^= count(|byte| byte == b'"') % 2 == 1;
            continue;
        }
        for &byte in piece {
            match byte {
                _ if escaped => escaped = false,
                b'\\' => escaped = true,
                b'"' => in_text = !in_text,
                b'[' | b'{' if !in_text && depth == MAX_NESTING => return Err(Refusal::TooDeep),
                b'[' | b'{' if !in_text => depth += 1,
                b']' | b'}' if !in_text => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_room_refuses_large_requests_only_until_one_leaves() {
        let room = Arc::new(Room::default());
        let claim = |bytes| {
            let claim = Claim::new(room.clone());
            claim.grow(bytes).map(|()| claim)
        };
        let mut held: Vec<_> = (0..4).map(|_| claim(MAX_REQUEST_BYTES).unwrap()).collect();
        assert!(matches!(claim(1 << 20), Err(Refusal::Busy)));
        assert!(claim(SMALL_BYTES).is_ok());
        held.pop();
        assert!(claim(MAX_REQUEST_BYTES).is_ok());
        held.clear();
        assert_eq!(room.bytes_taken.load(Relaxed), 0);
    }

    #[test]
    fn brackets_in_text_are_not_nesting() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        assert!(check_nesting(nested(MAX_NESTING).as_bytes()).is_ok());
        assert!(check_nesting(nested(MAX_NESTING + 1).as_bytes()).is_err());
        assert!(check_nesting(format!(r#"["\"{}"]"#, nested(100)).as_bytes()).is_ok());
        for gap in (0..100).map(|length| " ".repeat(length)) {
            let check = |text: &str| check_nesting(format!("{gap}{text}{gap}{}", nested(100)).as_bytes());
            assert!(check(&format!(r#""{gap}\""#)).is_ok() && check(&format!(r#""{gap}\\""#)).is_err());
        }
    }
}
