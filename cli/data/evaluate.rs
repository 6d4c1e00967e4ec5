//! `jam evaluate`: how good a model is on labelled rows, in files or at a coordinator's sites.

mod evaluation;
pub mod labelled;
mod remote;

use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
pub use evaluation::Evaluation;
use jam_learn::metrics::{Difference, Request};
use jam_model::Scorer;
use jam_table::bins::BinMatrix;

use self::labelled::Source;
use super::ReadFlags;
use super::row_flags::SideFlags;
use super::rule_flags::money;
use super::scoring_flags::ScoringFlags;
use crate::WrongCall;
use crate::models::figures;
use crate::print::{print_json, print_text};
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
    #[arg(long, value_name = "K", default_value_t = Request::default().k, value_parser = clap::value_parser!(u32).range(1..))]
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

#[derive(serde::Serialize)]
struct Compared {
    #[serde(flatten)]
    evaluation: Evaluation,
    against: Evaluation,
    difference: Difference,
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
        let Some(other) = &self.against else {
            let evaluation = self.evaluate(&scorer, &scorer)?;
            return if self.json { print_json(&evaluation) } else { print_text(&(evaluation.text() + "\n")) };
        };
        let rival = self.scorer(other)?;
        let (own, others) = (scorer.summary(), rival.summary());
        if (&own.classes, &own.positive) != (&others.classes, &others.positive) {
            bail!("{} has other classes, or another positive one, so the two cannot be compared", other.display());
        }
        let (evaluation, against) = (self.evaluate(&scorer, &scorer)?, self.evaluate(&rival, &scorer)?);
        let difference = evaluation.measured.minus(&against.measured);
        if self.json {
            return print_json(&Compared { evaluation, against, difference });
        }
        let names = [model, other].map(|path| path.display().to_string());
        let table = figures::comparison(names, [&evaluation.measured, &against.measured], &difference);
        print_text(&format!("{}\n\n{table}\n", evaluation.text()))
    }

    fn scorer(&self, path: &Path) -> anyhow::Result<Scorer> {
        let model = self.scoring.load(path)?;
        model.require_classifier().with_context(|| path.display().to_string())?;
        Ok(Scorer::new(&model))
    }

    /// What the flags leave open is as `main` was trained, so that two models are judged alike.
    fn evaluate(&self, scorer: &Scorer, main: &Scorer) -> anyhow::Result<Evaluation> {
        let label = self.label.as_ref().unwrap_or(&main.summary().label);
        let (side, period) = (self.side.names(), self.side.period());
        let source = Source { files: &self.files, label, read: &self.read, side, period, trained: main.summary() };
        let (rows, review_cost) =
            (source.score_some(scorer)?, self.review_cost.or(main.summary().cost().map(|cost| cost.review_cost)));
        if self.review_cost.is_some() && rows.side.amount.is_none() {
            bail!(WrongCall("--review-cost needs --amount, a column of what a missed positive costs".into()));
        } else if review_cost.is_none() && source.side.amount.is_some() {
            bail!(WrongCall("--amount needs --review-cost, for the money saved".into()));
        }
        let request = Request { k: self.top, seed: self.seed, ..Request::default() };
        Evaluation::new(scorer, label, rows, review_cost, request).context("the rows' weights are too small to count")
    }
}

/// What `jam evaluate` finds without further flags, or `None` if no row has a class. `see` is given the period's rows in
/// order, labelled or not.
pub fn measure(
    scorer: &Scorer,
    source: &Source<'_>,
    seed: u64,
    see: &mut (dyn FnMut(&BinMatrix) + Send),
) -> anyhow::Result<Option<Evaluation>> {
    let (request, cost) = (Request { seed, ..Request::default() }, source.trained.cost().map(|cost| cost.review_cost));
    Ok(Evaluation::new(scorer, source.label, source.score(scorer, see)?, cost, request))
}
