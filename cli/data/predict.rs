//! `jam predict`: one row of scores for each row of a file.

use std::path::PathBuf;

use jam_api::{PredictOptions, predict_into};
use jam_io::Sink;
use jam_model::Scorer;

use crate::flags::{ReadFlags, ScoringFlags};
use crate::output::write_to;
use crate::print::print_notices;
use crate::threads::use_threads;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  jam predict model.jam payments.csv --keep id --out scores.csv
  jam predict model.jam payments.csv --site north --reasons 3")]
pub struct Predict {
    /// A model that `jam train --out` wrote, or a detector from `jam outliers --model`
    model: PathBuf,
    /// The rows: files, a folder of parts, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write: CSV, or by its extension TSV or Parquet [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Columns to copy to the output as they are written, such as an id
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    keep: Vec<String>,
    /// Add the N columns that moved each score most, as reason_1, contribution_1 and so on
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    reasons: usize,
    /// Scoring draws no random numbers. Scripts may still pass every command the same seed.
    #[arg(long, hide = true)]
    seed: Option<u64>,
    #[command(flatten)]
    scoring: ScoringFlags,
    #[command(flatten)]
    read: ReadFlags,
}

impl Predict {
    pub fn run(self) -> anyhow::Result<()> {
        use_threads(self.scoring.threads)?;
        let read = [std::slice::from_ref(&self.model), &self.files].concat();
        let options = PredictOptions { keep: self.keep, reasons: self.reasons, read: self.read.options() };
        write_to(self.out.as_deref(), &read, |format, out| {
            let scorer = Scorer::new(&self.scoring.load(&self.model)?);
            print_notices(&predict_into(&scorer, &self.files, &options, Sink::Stream(format, out))?);
            Ok(())
        })
    }
}
