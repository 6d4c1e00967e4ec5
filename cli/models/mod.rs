//! The commands that read a model alone.

pub mod detector;
mod export;
pub mod figures;
mod inspect;
mod learners;
pub mod summary;

use std::io::Read;
use std::path::Path;

use anyhow::Context;
use jam_model::Model;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Shows what a model was trained on and what it is made of, or prints one of its members
    #[command(after_help = "Examples:
  jam inspect fraud.jam
  jam inspect fraud.jam --member north/rules")]
    Inspect(inspect::Arguments),
    /// Writes a model in a format that other programs can score
    #[command(after_help = "Example:\n  jam export fraud.jam --onnx fraud.onnx")]
    Export(export::Arguments),
    /// Lists the learners with their settings and defaults, and the combiners
    Learners(learners::Arguments),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Inspect(arguments) => inspect::run(&arguments),
            Self::Export(arguments) => export::run(&arguments),
            Self::Learners(arguments) => learners::run(&arguments),
        }
    }
}

/// Reads a model file, or standard input for `-`, with its name in any error.
pub fn load(path: &Path) -> anyhow::Result<Model> {
    if path != Path::new("-") {
        return Model::load(path).with_context(|| path.display().to_string());
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Model::from_bytes(&bytes).context("standard input")
}
