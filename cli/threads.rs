//! `--threads`, and the pool that it sizes.

use std::num::NonZeroU16;

use rayon::ThreadPoolBuilder;

pub fn thread_count(text: &str) -> Result<NonZeroU16, &'static str> {
    text.parse().ok().filter(|count: &NonZeroU16| count.get() <= 1024).ok_or("give a number from 1 to 1024")
}

/// With a thread for each core unless told.
pub fn thread_pool(threads: Option<NonZeroU16>) -> ThreadPoolBuilder {
    ThreadPoolBuilder::new().num_threads(threads.map_or(0, |threads| threads.get().into()))
}

/// The calling thread is not one of them.
pub fn use_threads(threads: Option<NonZeroU16>) -> anyhow::Result<()> {
    Ok(thread_pool(threads).build_global()?)
}

/// The calling thread counts as one of them, so work on a single thread is never handed over.
pub fn join_threads(threads: Option<NonZeroU16>) {
    // It fails only if a pool is already running, as in `jam demo`, and that one will do.
    let _ = thread_pool(threads).use_current_thread().build_global();
}
