//! The commands that read a data file on this machine.

mod clean;
mod describe;
mod evaluate;
mod predict;
mod report;
mod thresholds;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Shows how files are understood, before any training
    #[command(after_help = "Example:\n  jam describe north.csv south.csv --label fraud")]
    Describe(describe::Describe),
    /// Scores each row of a file with a model
    Predict(predict::Predict),
    /// Measures a model on labelled rows, in files or at a coordinator's sites
    Evaluate(Box<evaluate::Evaluate>),
    /// Shows or changes when a model's decision is review or block, without retraining
    Thresholds(Box<thresholds::Thresholds>),
    /// Finds the rows whose labels are probably wrong, and writes a file without them
    Clean(clean::Clean),
    /// Writes a report on a model, as one HTML file
    Report(Box<report::Report>),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Describe(command) => command.run(),
            Self::Predict(command) => command.run(),
            Self::Evaluate(command) => command.run(),
            Self::Thresholds(command) => command.run(),
            Self::Clean(command) => command.run(),
            Self::Report(command) => command.run(),
        }
    }
}
