//! The commands that serve models and manage their versions.

mod serve;
mod service_flags;

pub use service_flags::{ServiceFlags, start_logs};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Answers scoring calls over gRPC and HTTP
    Serve(serve::Arguments),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Serve(arguments) => arguments.run(),
        }
    }
}
