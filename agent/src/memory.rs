//! Says that rows will not fit, while the agent is still alive to say it.

use jam_federate::Site;
use jam_federate::protocol::{Addends, Answer, Question};
use jam_table::{check_memory, release_memory};

use crate::Refusal;

/// A table that takes more than this as parsed cells waits in a temporary file until it is binned.
pub const MOST_HELD_BYTES: u64 = 128 << 20;
/// Less is not worth asking the system about.
const LEAST_CHECKED_BYTES: u64 = 16 << 20;

/// The site's answer, if there is memory for it and for what follows from it.
pub fn answer_if_it_fits(site: &mut Site, question: &Question, addends: Addends<'_>) -> Result<Answer, Refusal> {
    let needed = site.bytes_needed(question);
    if needed <= LEAST_CHECKED_BYTES {
        return Ok(site.answer(question, addends)?);
    }
    check_memory("to train, its rows", needed).map_err(Refusal::Memory)?;
    let answer = site.answer(question, addends)?;
    release_memory();
    Ok(answer)
}
