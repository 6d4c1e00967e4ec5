//! The commands that follow rows in their order, from a file or a live pipe.

mod features;
mod flags;
mod stop;
mod watch;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Adds each card's or terminal's recent history to a raw export of payments
    Features(Box<features::Features>),
    /// Scores each row of a stream as it arrives, and raises alarms
    Watch(Box<watch::Watch>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Features(command) => command.run(),
            Self::Watch(command) => command.run(),
        }
    }
}
