//! Lets a stream that never ends be ended by a signal, between two rows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

impl Stop {
    /// The first SIGINT or SIGTERM asks for a stop. A second ends the program at once, since its output may be blocked.
    pub fn on_signal() -> anyhow::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let (first, stop) = (runtime.block_on(async { jam_scoring::stop_signal() })?, Self::default());
        let asked = stop.0.clone();
        std::thread::spawn(move || {
            runtime.block_on(async {
                first.await;
                let second = jam_scoring::stop_signal();
                asked.store(true, Relaxed);
                if let Ok(second) = second {
                    second.await;
                    std::process::exit(1);
                }
            });
        });
        Ok(stop)
    }

    pub fn is_asked(&self) -> bool {
        self.0.load(Relaxed)
    }
}
