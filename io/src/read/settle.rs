//! From the drafts of a data set that has been read to its typed columns.

use std::collections::HashSet;

use jam_table::cell::column_key;
use jam_table::tape::Tape;
use jam_table::zone::Offsets;
use jam_table::{Column, ColumnType, ReadOptions, Spilled, Values, printable};
use rayon::prelude::*;

use super::ReadError;
use super::dictionary::Spellings;
use super::draft::{Draft, DraftColumn};
use super::part::{Heading, Layout};
use super::reading::CellReader;
use super::spiller::Spiller;
use super::survey::{Habits, Survey};

pub(super) struct Settler<'a> {
    pub options: &'a ReadOptions,
    pub reader: &'a CellReader,
    /// The keys of the columns in [`ReadOptions::categorical`].
    pub categorical: &'a HashSet<String>,
    /// Of each part.
    pub layouts: &'a [Layout],
    pub rows: usize,
    pub habits: Habits,
}

enum Content {
    Ignored,
    Identifier,
    Typed(Values, Offsets),
    /// The codes are on the tape, unless that is empty.
    Text(Spellings, Survey, Tape),
}

struct Surveyed {
    heading: Heading,
    /// How many parts have it.
    parts: usize,
    content: Content,
}

fn notice(heading: &Heading, words: &str) -> String {
    format!("column `{}` {words}", printable(&heading.name))
}

impl Settler<'_> {
    pub fn settle(
        mut self,
        mut drafts: Vec<DraftColumn>,
        spiller: Option<&Spiller>,
        notices: &mut Vec<String>,
    ) -> Result<Vec<(Column, Offsets)>, ReadError> {
        for draft in &mut drafts {
            draft.pad(self.rows, 0);
            if let Some(spiller) = spiller.filter(|_| !draft.spilled.is_empty()) {
                spiller.spill(draft);
            }
        }
        // A column on disk comes back to memory for its turn, so those go one at a time.
        let together = if drafts.iter().all(|draft| draft.spilled.is_empty()) { 1 } else { drafts.len() };
        // All columns of text are surveyed before any is typed, since each can show how the others are written.
        let surveyed: Vec<Surveyed> = drafts.into_par_iter().with_min_len(together).map(survey).collect();
        for Surveyed { heading, content, .. } in &surveyed {
            match content {
                Content::Text(_, survey, _) => self.habits.observe(survey, self.layouts[0].locale),
                Content::Identifier => {
                    notices
                        .push(notice(heading, "looks like an identifier, so it is left out; --categorical keeps it"));
                }
                Content::Ignored | Content::Typed(..) => {}
            }
        }
        let settle = |surveyed| {
            let mut notices = Vec::new();
            self.column(surveyed, &mut notices).map(|column| (column, notices))
        };
        let mut columns = Vec::new();
        for outcome in surveyed.into_par_iter().with_min_len(together).map(settle).collect::<Vec<_>>() {
            let (column, its_notices) = outcome?;
            columns.extend(column);
            notices.extend(its_notices);
        }
        Ok(columns)
    }

    /// `None` if it is left out of the table.
    fn column(&self, surveyed: Surveyed, notices: &mut Vec<String>) -> Result<Option<(Column, Offsets)>, ReadError> {
        let Surveyed { heading, parts, content } = surveyed;
        let mut note = |words: &str| notices.push(notice(&heading, words));
        let is_ignored = matches!(content, Content::Ignored | Content::Identifier);
        let (values, offsets) = match content {
            Content::Ignored | Content::Identifier => (Values::Empty, Offsets::default()),
            Content::Typed(values, offsets) => (values, offsets),
            Content::Text(spellings, survey, spilled) if spilled.is_empty() => {
                self.type_text(&heading, spellings, &survey, &mut note)?
            }
            Content::Text(mut spellings, survey, spilled) => {
                spellings.cells.codes = spilled.all();
                let (values, offsets) = self.type_text(&heading, spellings, &survey, &mut note)?;
                let is_label = self.options.is_label(&column_key(&heading.name));
                (if is_label { values } else { Spilled::over(spilled, values) }, offsets)
            }
        };
        let values = if has_no_value(&values) { Values::Empty } else { values };
        if heading.is_index && is_ignored {
            note("has no name, so it is taken for row numbers and left out; name it to use it");
            return Ok(None);
        }
        if heading.is_unnamed && values == Values::Empty {
            return Ok(None);
        }
        if parts < self.layouts.len() && !is_ignored {
            note(&format!("is in only {parts} of the {} files, and missing in the rest", self.layouts.len()));
        }
        Ok(Some((Column { name: heading.name, values }, offsets)))
    }

    fn type_text(
        &self,
        heading: &Heading,
        spellings: Spellings,
        survey: &Survey,
        mut note: impl FnMut(&str),
    ) -> Result<(Values, Offsets), ReadError> {
        let Some(column_type) = heading.declared.or(survey.column_type()) else {
            if spellings.cells.names.iter().any(|name| jam_table::parse_category(name).is_some()) {
                note("holds only words for a missing value; if they are real, pass --categorical");
            }
            return Ok((Values::Empty, Offsets::default()));
        };
        let reading = survey.reading(column_type, &self.habits, self.options);
        match self.reader.convert(&spellings, reading, &heading.name) {
            Some(Ok(values)) => return Ok(values),
            Some(Err(_)) if heading.declared.is_none() && survey.is_few_open_dates(&self.habits) => {
                note("holds a few dates of unknown order as text, so it is read as categories; see --dates");
            }
            Some(Err((place, error))) => {
                return Err(self.layouts[place.part].place(error.at_line(place.line).in_column(&heading.name)));
            }
            None => {}
        }
        if let Some(doubt) = survey.doubt().filter(|_| heading.declared.is_none()) {
            note(doubt);
        }
        // `NA` is Namibia or North America among codes like it, and otherwise how R writes a gap.
        let is_code = |name: &String| {
            (2..=5).contains(&name.len())
                && name.bytes().all(|byte| byte.is_ascii_uppercase())
                && !["NA", "NO", "YES", "TRUE", "FALSE", "NULL"].contains(&name.as_str())
        };
        let keeps_na =
            self.categorical.contains(&column_key(&heading.name)) || spellings.cells.names.iter().any(is_code);
        let categories = spellings.into_distinct_categories(|name| name == "NA" && !keeps_na);
        Ok((Values::Categories(categories), Offsets::default()))
    }
}

fn survey(DraftColumn { heading, draft, spilled, parts, .. }: DraftColumn) -> Surveyed {
    let content = match draft.unwrap_or(Draft::Ignored) {
        Draft::Numbers(_) if !spilled.is_empty() => Content::Typed(Spilled::numbers(spilled), Offsets::default()),
        Draft::Identifier => Content::Identifier,
        Draft::Numbers(numbers) => Content::Typed(Values::Numbers(numbers), Offsets::default()),
        Draft::Times(times, offsets) => Content::Typed(Values::Times(times), offsets),
        Draft::Ignored | Draft::Doubtful => Content::Ignored,
        Draft::Text(dictionary) => {
            let mut spellings = dictionary.finish();
            let is_text = heading.declared == Some(ColumnType::Category);
            let survey = match (is_text, spilled.is_empty()) {
                (true, _) => Survey::default(),
                (false, true) => Survey::of(&spellings.cells),
                (false, false) => {
                    spellings.cells.codes = spilled.all();
                    let survey = Survey::of(&spellings.cells);
                    spellings.cells.codes = Vec::new();
                    survey
                }
            };
            Content::Text(spellings, survey, spilled)
        }
    };
    Surveyed { heading, parts, content }
}

fn has_no_value(values: &Values) -> bool {
    match values {
        Values::Empty => true,
        Values::Numbers(numbers) => numbers.iter().all(|number| number.is_nan()),
        Values::Times(times) => times.iter().all(|time| time.is_nan()),
        Values::Categories(categories) => categories.names.is_empty(),
        Values::Spilled(spilled) => spilled.has_no_value(),
    }
}
