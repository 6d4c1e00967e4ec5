//! How good a model is on labelled rows.

mod evaluation;
pub(crate) mod labelled;

use jam_io::Source;
use jam_learn::metrics::{Cutoffs, Difference, Request, curve_of};
use jam_model::{Model, Rules, Scorer, Summary};
use jam_table::printable;
use serde::{Deserialize, Serialize};

pub use self::evaluation::{ClassFigures, Evaluation};
use self::labelled::LabelledRows;
pub use self::labelled::RowOptions;
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EvaluateOptions {
    pub rows: RowOptions,
    /// The k of precision at k, and of card precision at k a day.
    pub top: u32,
    /// What one review costs, if not what it did in training.
    pub review_cost: Option<f64>,
    /// For the resamples behind the intervals.
    pub seed: u64,
}

impl Default for EvaluateOptions {
    fn default() -> Self {
        Self { rows: RowOptions::default(), top: Request::default().k, review_cost: None, seed: 0 }
    }
}

/// Two models on the same rows.
#[derive(Serialize)]
pub struct Compared {
    #[serde(flatten)]
    pub evaluation: Evaluation,
    pub against: Evaluation,
    pub difference: Difference,
}

pub fn evaluate(scorer: &Scorer, sources: &[impl Source], options: &EvaluateOptions) -> Result<Evaluation> {
    evaluate_as(scorer, scorer.summary(), sources, options)
}

/// Reads the sources twice. What the options leave open is as `scorer` was trained, so that both are judged alike.
pub fn evaluate_against(
    scorer: &Scorer,
    rival: &Scorer,
    sources: &[impl Source],
    options: &EvaluateOptions,
) -> Result<Compared> {
    let (own, others) = (scorer.summary(), rival.summary());
    if (&own.classes, &own.positive) != (&others.classes, &others.positive) {
        let problem = "the other model has other classes, or another positive one, so the two cannot be compared";
        return Err(Error::Data(problem.into()));
    }
    let evaluation = evaluate_as(scorer, own, sources, options)?;
    let against = evaluate_as(rival, own, sources, options)?;
    Ok(Compared { difference: evaluation.measured.minus(&against.measured), evaluation, against })
}

fn evaluate_as(
    scorer: &Scorer,
    trained: &Summary,
    sources: &[impl Source],
    options: &EvaluateOptions,
) -> Result<Evaluation> {
    if scorer.summary().classes.is_empty() {
        return Err(Error::Data("the model is an outlier detector, which has no classes to be judged by".into()));
    }
    let labelled = LabelledRows::new(sources, &options.rows, trained);
    let rows = labelled.score_some(scorer)?;
    let review_cost = options.review_cost.or(trained.cost().map(|cost| cost.review_cost));
    if options.review_cost.is_some() && rows.side.amount.is_none() {
        return Err(Error::Options("--review-cost needs --amount, a column of what a missed positive costs".into()));
    } else if review_cost.is_none() && options.rows.side.amount.is_some() {
        return Err(Error::Options("--amount needs --review-cost, for the money saved".into()));
    }
    let request = Request { k: options.top, seed: options.seed, ..Request::default() };
    let evaluation = Evaluation::new(scorer, labelled.label, rows, review_cost, request);
    evaluation.ok_or_else(|| Error::Data("the rows' weights are too small to count".into()))
}

/// The thresholds that `rules` give on rows which the model has not learned from, and the notices.
pub fn choose_cutoffs(
    model: &Model,
    rules: &Rules,
    sources: &[impl Source],
    options: &RowOptions,
) -> Result<(Cutoffs, Vec<String>)> {
    let mut options = options.clone();
    options.side.amount = rules.cost.as_ref().map(|cost| cost.amount.clone());
    let labelled = LabelledRows::new(sources, &options, &model.summary);
    let undecided = Model { summary: Summary { thresholds: None, ..model.summary.clone() }, ..model.clone() };
    let rows = labelled.score_some(&Scorer::new(&undecided))?;
    let curve = curve_of(rows.scored);
    if curve.points.is_empty() {
        let label = printable(labelled.label);
        return Err(Error::Data(format!(
            "column `{label}` must hold both positive and other rows to choose thresholds on"
        )));
    }
    let cutoffs = curve.cutoffs(rules).map_err(|problem| Error::Data(format!("{problem}; give --time")))?;
    Ok((cutoffs, rows.notices))
}
