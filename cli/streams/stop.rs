//! Lets a stream that never ends be ended by a signal, between two rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use jam_table::{Arrival, Flow, ReadError};

#[derive(Default)]
struct Signals {
    is_following: AtomicBool,
    is_asked: AtomicBool,
}

/// The default one leaves signals alone.
#[derive(Default)]
pub struct Stop {
    signals: Arc<Signals>,
    left_a_file: bool,
}

impl Stop {
    /// Once [`Stop::follow`] has been called, the first SIGINT or SIGTERM asks for a stop. Before that there is nothing to
    /// finish, and it ends the program at once. So does a second, since the output may be blocked.
    pub fn on_signal() -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (first, stop) = (runtime.block_on(async { jam_scoring::stop_signal() })?, Self::default());
        let signals = stop.signals.clone();
        std::thread::spawn(move || {
            runtime.block_on(async {
                first.await;
                if signals.is_following.load(SeqCst) {
                    let second = jam_scoring::stop_signal();
                    signals.is_asked.store(true, SeqCst);
                    let Ok(second) = second else { return };
                    second.await;
                }
                std::process::exit(1);
            });
        });
        Ok(stop)
    }

    pub fn follow(&self) {
        self.signals.is_following.store(true, SeqCst);
    }

    /// The next rows of `flow`, which soon ends once a stop is asked for.
    pub fn next_wave(&mut self, flow: &mut Flow) -> Result<Option<Vec<Arrival>>, ReadError> {
        if self.signals.is_asked.load(SeqCst) {
            self.left_a_file |= flow.stop();
        }
        flow.next_wave()
    }

    pub fn check_no_file_was_left(&self) -> anyhow::Result<()> {
        anyhow::ensure!(!self.left_a_file, "a signal came before the end of a file, so its last rows have no answer");
        Ok(())
    }
}
