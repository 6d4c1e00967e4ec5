//! Fits a detector to one table in memory, whose rows belong to whoever asks.

use jam_model::detect::{Ensemble, Scaling};
use jam_model::points::Points;
use jam_model::text::{counted, with_commas};
use jam_model::{ColumnSummary, Model, Stack, Summary};
use jam_table::bins::{Encoding, Input};
use jam_table::{Column, Conventions, Declared, ReadOptions, Role, Table, Values, did_you_mean, printable};
use rayon::prelude::*;

use super::neighbours::most_references;
use super::{DetectorSpec, Fitted, Fitting, LEAST_ROWS, Purpose, cdfs, scaling, scores_of, summarise};
use crate::hash::derive_seed;
use crate::points::{batch_rows, sample};

pub struct Detected {
    pub model: Model,
    /// The table's columns that are the model's inputs, in their order.
    pub columns: Vec<Values>,
    /// One for each row, or none if the rows were known to be normal.
    pub scores: Vec<f32>,
}

/// Runs on the current rayon pool. `read` is how the table was read.
pub fn detect_in(mut table: Table, spec: &DetectorSpec, read: &ReadOptions, seed: u64) -> Result<Detected, String> {
    spec.check().map_err(|error| error.to_string())?;
    check_ignored(&table, &read.ignore)?;
    let mut conventions = Conventions { zones: std::mem::take(&mut table.zones), ..Conventions::default() };
    conventions.remember(read);
    let (rows, mut notices) = (table.rows, leave_out_identifiers(&mut table, read.declared()));
    if rows < LEAST_ROWS {
        return Err(format!("a detector needs at least {LEAST_ROWS} rows, and there are {rows}"));
    }
    let input = |Column { name, values }| Some((Input { column_type: values.column_type()?, name }, values));
    let (inputs, columns): (Vec<Input>, Vec<Values>) = table.columns.into_iter().filter_map(input).unzip();
    if inputs.is_empty() {
        let reasons: String = notices.iter().flat_map(|notice| ["\n  ", notice]).collect();
        return Err(format!("no column is left to look at, as all are empty or left out{reasons}"));
    }
    let lent: Vec<&Values> = columns.iter().collect();
    let scaling = scaling::of_columns(&inputs, &lent, rows);
    let drawn = sample(spec.most_rows(), rows, derive_seed(seed, "detector rows"));
    let points = scaling.points(&lent, drawn.iter().map(|&row| row as usize));
    let fitting = Fitting { points: &points, scaling: &scaling, rows, spec, seed };
    notices.extend(sampling_notice(&fitting));

    let Fitted { ensemble, scores } = fitting.fit()?;
    let scores = match (spec.purpose, scores) {
        (Purpose::Outliers, Some(scores)) if scores.len() == rows => scores,
        (Purpose::Outliers, _) => score_rows(&scaling, &ensemble, &lent, rows),
        _ => Vec::new(),
    };
    let for_threshold = if scores.is_empty() { held_out_scores(&fitting)? } else { scores.clone() };
    let own = (!scores.is_empty()).then(|| drawn.iter().map(|&row| scores[row as usize]).collect());
    let detector = fitting.finish(Fitted { ensemble, scores: own }, &cdfs::exact(for_threshold));
    let column = |input: &Input| ColumnSummary { name: input.name.clone(), column_type: input.column_type };
    let summary = Summary {
        rows: rows as u64,
        seed,
        columns: inputs.iter().map(column).collect(),
        missing: read.missing.clone(),
        conventions: Some(conventions),
        detector: Some(summarise(&detector, spec, 1)),
        notices,
        ..Summary::default()
    };
    let (encoding, stack) =
        (Encoding { inputs, features: Vec::new() }, Stack { bias: Vec::new(), members: Vec::new() });
    Ok(Detected { model: Model { summary, encoding, stack, detector: Some(detector) }, columns, scores })
}

/// A misspelt `--ignore` would quietly use the column that it was meant to keep out.
fn check_ignored(table: &Table, ignored: &[String]) -> Result<(), String> {
    let Some(absent) = ignored.iter().find(|name| table.position(name).is_none()) else { return Ok(()) };
    let hint = did_you_mean(absent, table.columns.iter().map(|column| column.name.as_str())).unwrap_or_default();
    Err(format!("--ignore names `{}`, but there is no such column{hint}", printable(absent)))
}

/// Empties the columns that name, number or date the rows, and returns a notice of each. With no label to learn from, nothing
/// would tell a detector that they mean nothing.
pub fn leave_out_identifiers(table: &mut Table, declared: Declared<'_>) -> Vec<String> {
    let rows = table.rows;
    let leave_out = |Column { name, values }: &mut Column| {
        Role::of(name, values, rows, declared).why_left_out(name, false).inspect(|_| *values = Values::Empty)
    };
    table.columns.iter_mut().filter_map(leave_out).collect()
}

fn sampling_notice(fitting: &Fitting<'_>) -> Option<String> {
    let (method, _) = fitting.spec.parsed().ok()?;
    let references = most_references(fitting);
    (method.is_neighbour_detector() && references < fitting.rows).then(|| {
        let (references, rows) = (with_commas(references as u64), counted(fitting.rows as u64, "row"));
        format!(
            "neighbours come from a sample of {references} of the {rows}; --set {}.rows=N changes that",
            method.name
        )
    })
}

/// Runs on the current rayon pool.
fn score_rows(scaling: &Scaling, ensemble: &Ensemble, columns: &[&Values], rows: usize) -> Vec<f32> {
    let at_once = batch_rows(rows, scaling.width());
    let score = |first: usize| ensemble.scores(&scaling.points(columns, first..rows.min(first + at_once)));
    (0..rows).into_par_iter().step_by(at_once).with_max_len(1).map(score).collect::<Vec<_>>().concat()
}

/// Scores of rows by detectors that were fitted without them: of five folds, or of one if that is plenty.
fn held_out_scores(fitting: &Fitting<'_>) -> Result<Vec<f32>, String> {
    const FOLDS: u32 = 5;
    let (points, mut scores): (&Points, _) = (fitting.points, Vec::new());
    for fold in 0..if points.rows() < 20_000 { FOLDS } else { 1 } {
        let (held, mut kept): (Vec<u32>, Vec<u32>) = (0..points.rows() as u32).partition(|row| row % FOLDS == fold);
        if kept.len() < LEAST_ROWS {
            kept.extend(&held);
        }
        let fitted = Fitting { points: &points.select(&kept), ..*fitting }.fit()?;
        scores.extend(scores_of(&fitted.ensemble, &points.select(&held)));
    }
    Ok(scores)
}
