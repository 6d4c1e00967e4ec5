//! What `predict` and `evaluate` share: a model, and rows to read with its types.

use std::num::NonZeroU16;
use std::path::PathBuf;

use anyhow::Context;
use jam_model::{Model, Scorer};
use jam_table::bins::BinMatrix;
use jam_table::{Batch, Values};

#[derive(clap::Args)]
pub struct ScoringFlags {
    /// A model that `jam train --out` wrote
    pub model: PathBuf,
    /// The rows: files, a folder of parts, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroU16>,
    /// Scoring draws no random numbers. Scripts may still pass every command the same seed.
    #[arg(long, hide = true)]
    seed: Option<u64>,
}

impl ScoringFlags {
    pub fn start(&self) -> anyhow::Result<Model> {
        super::use_threads(self.threads)?;
        Model::load(&self.model).with_context(|| self.model.display().to_string())
    }
}

/// The bins of a batch that starts with the model's inputs.
pub fn bins(scorer: &Scorer, batch: &Batch<'_>) -> BinMatrix {
    let columns: Vec<&Values> = batch.values.iter().take(scorer.inputs().len()).collect();
    scorer.encoder().encode(&columns, batch.rows)
}
