//! Lets a stream that never ends be ended between two rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use jam_io::{Arrival, Flow, ReadError};

use crate::{Error, Result};

#[derive(Default)]
struct Flags {
    is_following: AtomicBool,
    is_asked: AtomicBool,
}

/// Its clones are one and the same, so another thread can [ask](Stop::ask).
#[derive(Clone, Default)]
pub struct Stop {
    flags: Arc<Flags>,
    left_a_file: bool,
}

impl Stop {
    /// Says that rows have begun to come, so that there is something to finish.
    pub fn follow(&self) {
        self.flags.is_following.store(true, SeqCst);
    }

    pub fn is_following(&self) -> bool {
        self.flags.is_following.load(SeqCst)
    }

    pub fn ask(&self) {
        self.flags.is_asked.store(true, SeqCst);
    }

    /// The next rows of `flow`, which soon ends once a stop is asked for.
    pub fn next_wave(&mut self, flow: &mut Flow) -> Result<Option<Vec<Arrival>>, ReadError> {
        if self.flags.is_asked.load(SeqCst) {
            self.left_a_file |= flow.stop();
        }
        flow.next_wave()
    }

    pub fn check_no_file_was_left(&self) -> Result<()> {
        let problem = "a signal came before the end of a file, so its last rows have no answer";
        if self.left_a_file { Err(Error::Data(problem.into())) } else { Ok(()) }
    }
}
