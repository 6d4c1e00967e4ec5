//! The serving model's losses on the rows that are newer than any it learned from.

use jam_model::{LastDay, Model, Scorer, Summary, Unsound, require};
use jam_table::Values;
use rayon::prelude::*;

use super::raw::RawRows;
use crate::protocol::Rival;

/// Bounds the copies of raw cells that scoring makes.
const ROWS_AT_ONCE: usize = 16_384;

/// One for each row, and NaN for a row that is not newer.
pub fn rival_losses(raw: &RawRows, rival: &Rival) -> Result<Vec<f32>, Unsound> {
    let classes = raw.classes.ok_or(super::OUT_OF_TURN)?;
    let summary = Summary { classes: vec![String::new(); classes], ..Summary::default() };
    let model = Model { summary, encoding: rival.encoding.clone(), stack: rival.stack.clone(), detector: None };
    require(model.encoding.is_sound(), "the serving model's bins do not fit its columns")?;
    model.stack.check(model.shape())?;
    let scorer = Scorer::new(&model);

    let is_newer = |(&time, row)| (LastDay::day_of(time) > Some(rival.last_day.days_since_1970)).then_some(row);
    let newer: Vec<u32> = raw.side.times.iter().zip(0..).filter_map(is_newer).collect();
    let loss = |row: u32, chances: &[f32]| -chances[usize::from(raw.labels[row as usize])].max(f32::MIN_POSITIVE).ln();
    let scored = probabilities(raw, &scorer, &newer, loss);
    let mut losses = vec![f32::NAN; raw.labels.len()];
    newer.iter().zip(scored).for_each(|(&row, loss)| losses[row as usize] = loss);
    Ok(losses)
}

/// What `take` makes of each of `rows` with its probabilities.
pub fn probabilities<T: Send>(
    raw: &RawRows,
    scorer: &Scorer,
    rows: &[u32],
    take: impl Fn(u32, &[f32]) -> T + Sync,
) -> Vec<T> {
    let score = |rows: &[u32]| -> Vec<T> {
        let columns: Vec<Values> = scorer.inputs().iter().map(|input| raw.column(input).select(rows)).collect();
        let chances = scorer.score_columns(&columns.iter().collect::<Vec<_>>(), rows.len());
        chances.chunks(scorer.summary().classes.len()).zip(rows).map(|(chances, &row)| take(row, chances)).collect()
    };
    rows.par_chunks(ROWS_AT_ONCE).flat_map_iter(score).collect()
}
