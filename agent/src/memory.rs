//! Says that rows will not fit, while the agent is still alive to say it.

use jam_learn::Site;
use jam_learn::protocol::Question;
use jam_table::{free_memory, shortage};

use crate::worker::Refusal;

/// A table that takes more than this as parsed cells waits in a temporary file until it is binned.
pub const MOST_HELD_BYTES: u64 = 128 << 20;
/// Less is not worth asking the system about.
const LEAST_CHECKED_BYTES: u64 = 16 << 20;

pub fn check(site: &Site, question: &Question) -> Result<(), Refusal> {
    let needed = site.bytes_needed(question);
    match (needed > LEAST_CHECKED_BYTES).then(free_memory) {
        Some(free) if free < needed => Err(Refusal::Memory(shortage("to train, its rows", needed, free))),
        _ => Ok(()),
    }
}
