//! The commands that read a data file on this machine.

mod read_flags;

pub use read_flags::ReadFlags;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {}
    }
}
