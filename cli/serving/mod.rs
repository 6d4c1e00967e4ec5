//! The commands that serve models and manage their versions.

mod demo;
mod serve;
mod service_flags;

pub use service_flags::{ServiceFlags, start_logs};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Shows four made-up banks catching more fraud together than alone
    Demo(demo::Arguments),
    /// Answers scoring calls over gRPC and HTTP
    Serve(serve::Arguments),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Demo(arguments) => arguments.run(),
            Self::Serve(arguments) => arguments.run(),
        }
    }
}
