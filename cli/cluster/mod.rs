//! The commands that train, and that run or manage a federation.

mod launcher;
mod local;
mod progress;
mod train;

pub use local::{LocalJob, train_locally};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Train a model from files, each of them one site, or across a coordinator's sites
    Train(Box<train::Train>),
    /// One site of `jam train FILE...`, which starts it
    #[command(hide = true)]
    LocalAgent(launcher::LocalAgent),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Train(command) => command.run(),
            Self::LocalAgent(command) => command.run(),
        }
    }
}

/// The calling thread counts as one of them, so work on a single thread is never handed over.
fn use_threads(threads: Option<std::num::NonZeroU16>) {
    let count = threads.map_or(0, |threads| threads.get().into());
    // It fails only if a pool is already running, as in `jam demo`, and that one will do.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(count).use_current_thread().build_global();
}

fn thread_count(text: &str) -> Result<std::num::NonZeroU16, &'static str> {
    text.parse().ok().filter(|count: &std::num::NonZeroU16| count.get() <= 1024).ok_or("give a number from 1 to 1024")
}
