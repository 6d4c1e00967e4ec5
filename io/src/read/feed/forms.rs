//! How the columns of a feed write their numbers and times.

use std::borrow::Borrow;
use std::sync::Arc;

use jam_table::cell::{NumberForm, TimeForm};
use jam_table::{ColumnType, DateOrder, DecimalMark};
use rayon::prelude::*;

use super::arrival::Selection;
use crate::read::block::Block;
use crate::read::clock::Clock;
use crate::read::dictionary::Spellings;
use crate::read::part::Layout;
use crate::read::reading::Reading;
use crate::read::scan::SAMPLE_ROWS;
use crate::read::survey::{Habits, Survey};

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

pub(super) struct Forms {
    /// `None` until a time has been seen.
    pub time: Option<Clock>,
    pub numbers: Vec<Reading>,
    /// For each of the texts, if every column is copied.
    pub copied: Arc<[Reading]>,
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
        let copied = Vec::from_par_iter(selection.copied().par_iter().map(survey));
        let mut habits = Habits::default();
        time.iter().chain(&numbers).chain(&copied).for_each(|survey| habits.observe(survey, layout.locale));
        let as_copied = |(survey, &column): (&Survey, &usize)| {
            let heading = &layout.headings[column];
            let told = jam_table::is_among(&heading.name, &options.categorical).then_some(ColumnType::Category);
            let column_type = told.or(heading.declared).or(survey.column_type());
            survey.reading(column_type.unwrap_or(ColumnType::Number), &habits, options)
        };
        Self {
            time: time.filter(|survey| !survey.is_empty()).map(|survey| survey.clock(&habits, options)),
            numbers: numbers.iter().map(|survey| survey.reading(ColumnType::Number, &habits, options)).collect(),
            copied: copied.iter().zip(selection.copied()).map(as_copied).collect(),
        }
    }

    /// Takes from `informed` whatever leaves the value of every cell that these forms can read as it is.
    pub fn settled_by(&self, informed: &Self) -> Self {
        let is_settled =
            |&later: &Clock| self.time.is_none_or(|earlier| settles(Reading::Time(later), Reading::Time(earlier)));
        let settled = |(&earlier, &later): (&Reading, &Reading)| if settles(later, earlier) { later } else { earlier };
        Self {
            time: informed.time.filter(is_settled).or(self.time),
            numbers: self.numbers.iter().zip(&informed.numbers).map(settled).collect(),
            copied: self.copied.iter().zip(&*informed.copied).map(settled).collect(),
        }
    }
}

fn settles(later: Reading, earlier: Reading) -> bool {
    let adds_a_mark = |earlier, later| {
        matches!(
            (earlier, later),
            (NumberForm::Unknown, NumberForm::Known(_))
                | (NumberForm::LikelyPoint, NumberForm::Known(DecimalMark::Point))
        )
    };
    match (earlier, later) {
        (Reading::Number(earlier), Reading::Number(later))
        | (Reading::Time(Clock::Count(earlier, _)), Reading::Time(Clock::Count(later, _))) => {
            adds_a_mark(earlier, later)
        }
        (
            Reading::Time(Clock::Dates(TimeForm::Unknown | TimeForm::EitherOrder | TimeForm::LongYearFirst)),
            Reading::Time(Clock::Dates(TimeForm::Known(_))),
        ) => true,
        _ => false,
    }
}

/// Whether a cell that could not be read might be under other forms.
pub(super) fn has_some_form(text: &str) -> bool {
    [DecimalMark::Point, DecimalMark::Comma].iter().any(|&mark| NumberForm::Known(mark).parse(text).is_some())
        || [DateOrder::DayFirst, DateOrder::MonthFirst]
            .iter()
            .any(|&order| TimeForm::Known(order).parse(text).is_some())
}
