//! `jam evaluate`: how good a model is on labelled rows, in files or at a coordinator's sites.

mod remote;
mod text;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use jam_api::{Compared, EvaluateOptions, evaluate, evaluate_against};
use jam_model::Scorer;

use self::text::text;
use crate::WrongCall;
use crate::flags::{ReadFlags, ScoringFlags, SideFlags, money};
use crate::models::figures;
use crate::print::{print_json, print_notices, print_text};
use crate::threads::use_threads;

#[derive(clap::Args)]
#[command(
    after_help = "Where they are not given, --time, --group, --weight, --amount and --review-cost are those of training.

Examples:
  jam evaluate model.jam march.csv --amount amount --review-cost 5
  jam evaluate --credentials admin.pem --name fraud --since 2026-03-01 --against 2"
)]
pub struct Evaluate {
    /// A model that `jam train --out` wrote
    #[arg(required_unless_present = "name", requires = "files")]
    model: Option<PathBuf>,
    /// The rows: files, a folder of parts, or - for standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The column of true classes [default: the one the model was trained on]
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// Another model file, or with --name another version, to compare with on the same rows
    #[arg(long, value_name = "MODEL.jam|N")]
    against: Option<PathBuf>,
    /// The k of precision at k, and of card precision at k a day
    #[arg(long, value_name = "K", default_value_t = EvaluateOptions::default().top, value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    /// What one review costs, in the units of --amount, for the money saved
    #[arg(long, value_name = "X", value_parser = money)]
    review_cost: Option<f64>,
    /// For the resamples behind the intervals
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    scoring: ScoringFlags,
    #[command(flatten)]
    side: SideFlags,
    #[command(flatten, next_help_heading = "At a coordinator's sites, in place of files")]
    remote: remote::RemoteFlags,
    #[command(flatten)]
    read: ReadFlags,
}

impl Evaluate {
    pub fn run(self) -> anyhow::Result<()> {
        let Some(model) = &self.model else { return remote::run(&self) };
        if self.remote.was_typed() {
            bail!(WrongCall("give either a model file and rows, or --coordinator with --name, but not both".into()));
        } else if self.against.is_some() && self.files.iter().any(|file| !file.is_file() && !file.is_dir()) {
            bail!(WrongCall("--against reads the rows twice, so they must be in files that exist".into()));
        }
        use_threads(self.scoring.threads)?;
        let scorer = self.scorer(model)?;
        let rows = self.side.rows(self.label.clone(), &self.read);
        let options = EvaluateOptions { rows, top: self.top, review_cost: self.review_cost, seed: self.seed };
        let Some(other) = &self.against else {
            let evaluation = evaluate(&scorer, &self.files, &options)?;
            print_notices(&evaluation.notices);
            return if self.json { print_json(&evaluation) } else { print_text(&(text(&evaluation) + "\n")) };
        };
        let compared = evaluate_against(&scorer, &self.scorer(other)?, &self.files, &options)?;
        let Compared { evaluation, against, difference } = &compared;
        print_notices(&[&evaluation.notices[..], &against.notices].concat());
        if self.json {
            return print_json(&compared);
        }
        let names = [model, other].map(|path| path.display().to_string());
        let table = figures::comparison(names, [&evaluation.measured, &against.measured], difference);
        print_text(&format!("{}\n\n{table}\n", text(evaluation)))
    }

    fn scorer(&self, path: &Path) -> anyhow::Result<Scorer> {
        let model = self.scoring.load(path)?;
        model.require_classifier().with_context(|| path.display().to_string())?;
        Ok(Scorer::new(&model))
    }
}
