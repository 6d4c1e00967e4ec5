//! How the columns of a feed write their numbers and times.

use std::borrow::Borrow;

use rayon::prelude::*;

use super::arrival::Selection;
use crate::cell::{NumberForm, TimeForm, compact_time, is_gap, trim};
use crate::read::block::Block;
use crate::read::dictionary::Spellings;
use crate::read::part::Layout;
use crate::read::reading::Reading;
use crate::read::scan::SAMPLE_ROWS;
use crate::read::survey::{Habits, Survey};
use crate::{ColumnType, DateOrder, DecimalMark, parse_number};

pub(super) fn survey_rows(
    layout: &Layout,
    blocks: &[impl Borrow<Block>],
    column: usize,
    missing: &[String],
    rows: usize,
) -> Survey {
    let mut survey = Survey::default();
    for block in blocks {
        survey.add(&Spellings::of(&layout.cells(block.borrow(), column, rows), rows, 0, missing).cells);
    }
    survey
}

pub(super) fn survey(layout: &Layout, blocks: &[impl Borrow<Block>], column: usize, missing: &[String]) -> Survey {
    survey_rows(layout, blocks, column, missing, SAMPLE_ROWS)
}

/// Looks at every row for as long as the first ones leave a doubt.
pub(super) fn survey_whole(
    layout: &Layout,
    blocks: &[impl Borrow<Block>],
    column: usize,
    missing: &[String],
) -> Survey {
    let first = survey(layout, &blocks[..1], column, missing);
    let count = if first.is_empty() || first.has_open_dates() { blocks.len() } else { blocks.len().min(16) };
    survey_rows(layout, &blocks[..count], column, missing, usize::MAX)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Clock {
    /// No time has been seen yet.
    Unseen,
    /// Dates, or a count as numbers.
    Written(Reading),
    /// Digits such as `20240325`.
    Compact,
    /// Numbers that may be a spreadsheet's dates, which only the user can tell.
    DaysOrSeconds,
}

pub(super) struct Forms {
    pub time: Clock,
    pub numbers: Vec<Reading>,
}

impl Forms {
    pub fn judge<B: Borrow<Block> + Sync>(
        selection: &Selection,
        blocks: &[B],
        survey: impl Fn(&Layout, &[B], usize, &[String]) -> Survey + Sync,
    ) -> Self {
        let Selection { layout, options, .. } = selection;
        let survey = |&column: &usize| survey(layout, blocks, column, &options.missing);
        let (time, numbers) =
            (selection.time.as_ref().map(survey), Vec::from_par_iter(selection.numbers.par_iter().map(survey)));
        let mut habits = Habits::default();
        time.iter().chain(&numbers).for_each(|survey| habits.observe(survey, layout.locale));
        let all_are = |column, fits| selection.time_unit.is_none() && first_cells_fit(layout, blocks, column, fits);
        // Among the few rows that a pipe has given, one bad cell can make a column of counts look like text.
        let type_of = |survey: &Survey| match survey.column_type() {
            Some(ColumnType::Category) if options.keeps_bad_rows && survey.has_more_numbers_than_times() => {
                Some(ColumnType::Number)
            }
            found => found,
        };
        let clock = |(column, survey): (usize, Survey)| match type_of(&survey) {
            None => Clock::Unseen,
            Some(ColumnType::Number) if all_are(column, is_compact as fn(&str) -> bool) => Clock::Compact,
            Some(ColumnType::Number) if all_are(column, is_serial_date) => Clock::DaysOrSeconds,
            Some(ColumnType::Number) => Clock::Written(survey.reading(ColumnType::Number, &habits, options)),
            Some(_) => Clock::Written(survey.reading(ColumnType::Time, &habits, options)),
        };
        Self {
            time: selection.time.zip(time).map_or(Clock::Unseen, clock),
            numbers: numbers.iter().map(|survey| survey.reading(ColumnType::Number, &habits, options)).collect(),
        }
    }

    /// Takes from `informed` whatever leaves the value of every cell that these forms can read as it is.
    pub fn settled_by(&self, informed: &Self) -> Self {
        let time = match (self.time, informed.time) {
            (Clock::Unseen, later) => later,
            (Clock::Written(earlier), Clock::Written(later)) => Clock::Written(settled(earlier, later)),
            (earlier, _) => earlier,
        };
        let numbers = self.numbers.iter().zip(&informed.numbers).map(|(&earlier, &later)| settled(earlier, later));
        Self { time, numbers: numbers.collect() }
    }
}

fn settled(earlier: Reading, later: Reading) -> Reading {
    match (earlier, later) {
        (Reading::Number(NumberForm::Unknown), Reading::Number(NumberForm::Known(_)))
        | (Reading::Number(NumberForm::LikelyPoint), Reading::Number(NumberForm::Known(DecimalMark::Point)))
        | (Reading::Time(TimeForm::Unknown | TimeForm::EitherOrder), Reading::Time(TimeForm::Known(_))) => later,
        _ => earlier,
    }
}

/// Whether a cell that could not be read might be under other forms.
pub(super) fn has_some_form(text: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].iter().any(|&mark| NumberForm::Known(mark).parse(text).is_some())
        || [DateOrder::DayFirst, DateOrder::MonthFirst]
            .iter()
            .any(|&order| TimeForm::Known(order).parse(text).is_some())
}

fn is_compact(text: &str) -> bool {
    compact_time(text).is_some()
}

/// A spreadsheet counts days from 1900, so these are 1982 to 2064.
fn is_serial_date(text: &str) -> bool {
    parse_number(text).is_some_and(|days| (30_000.0..60_000.0).contains(&days))
}

/// A word is a bad cell whatever the numbers stand for, so it has no say.
fn first_cells_fit(layout: &Layout, blocks: &[impl Borrow<Block>], column: usize, fits: fn(&str) -> bool) -> bool {
    blocks.iter().all(|block| {
        let cells = layout.cells(block.borrow(), column, SAMPLE_ROWS);
        let mut texts = (0..cells.rows().min(SAMPLE_ROWS)).map(|row| trim(cells.get(row)));
        texts.all(|text| is_gap(text) || fits(text) || !has_some_form(text))
    })
}
