//! A site's rows by day, and the serving model's losses on those that are newer than any it learned from.

use jam_model::{LastDay, Model, Scorer, Summary, Unsound, require};
use jam_table::bins::Input;
use jam_table::{ColumnType, Values};
use rayon::prelude::*;

use super::raw::RawRows;
use crate::protocol::Rival;

/// Bounds the copies of raw cells that scoring makes.
const ROWS_AT_ONCE: usize = 16_384;

fn days<'a>(raw: &'a RawRows, column: &str) -> impl Iterator<Item = Option<u16>> + use<'a> {
    let times = match raw.column(&Input { name: column.to_owned(), column_type: ColumnType::Time }) {
        Values::Times(times) => times.as_slice(),
        _ => &[],
    };
    times.iter().map(|&time| LastDay::day_of(time))
}

pub fn count_days(raw: &RawRows, column: &str, run: Option<u8>) -> Vec<i64> {
    let mut counts = vec![0; 256];
    for [own_run, day] in days(raw, column).flatten().map(u16::to_be_bytes) {
        match run {
            None => counts[usize::from(own_run)] += 1,
            Some(run) => counts[usize::from(day)] += i64::from(run == own_run),
        }
    }
    counts
}

/// One for each row, and NaN for a row that is not newer.
pub fn rival_losses(raw: &RawRows, rival: &Rival) -> Result<Vec<f32>, Unsound> {
    let classes = raw.classes.ok_or(super::OUT_OF_TURN)?;
    let summary = Summary { classes: vec![String::new(); classes], ..Summary::default() };
    let model = Model { summary, encoding: rival.encoding.clone(), stack: rival.stack.clone(), detector: None };
    require(model.encoding.is_sound(), "the serving model's bins do not fit its columns")?;
    model.stack.check(model.shape())?;
    let scorer = Scorer::new(&model);

    let is_newer = |(day, row)| (day > Some(rival.last_day.days_since_1970)).then_some(row);
    let newer: Vec<u32> = days(raw, &rival.last_day.column).zip(0..).filter_map(is_newer).collect();
    let score = |rows: &[u32]| -> Vec<f32> {
        let columns: Vec<Values> = scorer.inputs().iter().map(|input| raw.column(input).select(rows)).collect();
        let chances = scorer.score_columns(&columns.iter().collect::<Vec<_>>(), rows.len());
        let of_label = |(chances, &row): (&[f32], &u32)| chances[usize::from(raw.labels[row as usize])];
        chances.chunks(classes).zip(rows).map(of_label).map(|chance| -chance.max(f32::MIN_POSITIVE).ln()).collect()
    };
    let scored: Vec<f32> = newer.par_chunks(ROWS_AT_ONCE).flat_map_iter(score).collect();
    let mut losses = vec![f32::NAN; raw.labels.len()];
    newer.iter().zip(scored).for_each(|(&row, loss)| losses[row as usize] = loss);
    Ok(losses)
}
