//! Streams a data set whose types are known, as they are for a file to be scored.

use jam_table::bins::Input;
use jam_table::cell::column_key;
use jam_table::{ColumnType, ReadOptions, SideColumns, Values, Zone, printable};

use super::block::{Block, Cells};
use super::clock::Clock;
use super::dictionary::Spellings;
use super::formats::{Opener, Request};
use super::part::{Layout, Rows};
use super::reading::{CellReader, Piece, Reading};
use super::side::SideReader;
use super::survey::{Habits, Survey};
use super::{ReadError, listing};
use crate::Source;

/// How many rows of a block are examined for the way that numbers and dates are written.
pub(super) const SAMPLE_ROWS: usize = 200;
/// How many blocks may be held while looking for a cell that settles an ambiguous one.
pub(super) const MOST_BLOCKS_AHEAD: usize = 256;

/// Consecutive rows.
pub struct Batch<'a> {
    pub rows: usize,
    /// One for each of [`Scan::inputs`], of its type.
    pub values: Vec<Values>,
    /// One for each of [`Scan::verbatim`].
    pub verbatim: Vec<Cells<'a>>,
    /// Those that [`ReadOptions::side`] names.
    pub side: SideColumns,
}

/// The columns to take from a data set. Its others are never parsed.
pub struct Scan<'a> {
    pub options: &'a ReadOptions,
    pub inputs: &'a [Input],
    /// Columns that are wanted as they were written.
    pub verbatim: &'a [String],
}

impl Scan<'_> {
    /// Calls `work` on each batch in parallel, on the current rayon pool, and `keep` on the results in the rows' order.
    /// Returns notices about how the data was read.
    pub fn run<T: Send, E: From<ReadError> + Send>(
        &self,
        sources: &[impl Source],
        work: impl Fn(Batch<'_>) -> T + Sync,
        mut keep: impl FnMut(T) -> Result<(), E> + Send,
    ) -> Result<Vec<String>, E> {
        let names: Vec<&String> = self.inputs.iter().map(|input| &input.name).chain(self.verbatim).collect();
        let expected: Vec<String> = names.iter().map(|name| column_key(name)).collect();
        let request =
            Request { options: self.options, expected: &expected, keeps_empty_rows: true, header_only: false };
        let (reader, mut notices) = (CellReader::new(self.options, false), Vec::new());
        for mut opener in listing::list(sources, self.options.share, &mut notices)?.into_iter().map(Opener::new) {
            let (layout, mut rows) = opener.open(request)?;
            opener.source.stop_copying();
            let columns = layout.find(names.iter().copied()).map_err(|error| layout.place(error))?;
            rows.wanted = vec![false; layout.headings.len()];
            columns.iter().for_each(|&column| rows.wanted[column] = true);
            let side_names = self.options.side.flagged().map(|(_, name)| name);
            let needed = side_names.filter(|name| !self.options.optional_side.contains(name));
            layout.find(needed).map_err(|error| layout.place(error))?;
            let side = SideReader::open(self.options, &layout, &mut rows).map_err(|error| layout.place(error))?;
            let (typed, verbatim) = columns.split_at(self.inputs.len());
            let readings = self.readings(&layout, &mut rows, typed, &reader).map_err(|error| layout.place(error))?;
            for (&column, &reading) in typed.iter().zip(&readings) {
                notices.extend(self.zone_notice(&layout, rows.head(1)?, column, reading, &reader));
            }
            let read_batch = |block: &Block| {
                let values = typed.iter().zip(&readings).map(|(&column, &reading)| {
                    Ok(match reader.read(&layout, block, column, reading, 0)? {
                        Piece::Numbers(numbers) => Values::Numbers(numbers),
                        Piece::Times(times, _) => Values::Times(times),
                        Piece::Text(spellings) => Values::Categories(spellings.into_categories(|_| false)),
                    })
                });
                let values = values.collect::<Result<_, ReadError>>()?;
                let verbatim = verbatim.iter().map(|&column| layout.cells(block, column, usize::MAX)).collect();
                Ok(work(Batch { rows: block.rows(), values, verbatim, side: side.read(&layout, block)?.0 }))
            };
            rows.work_through(&layout, read_batch, &mut keep)?;
            notices.extend(layout.notices.iter().map(|notice| format!("{}: {notice}", printable(&layout.file))));
            notices.extend(rows.notices(&layout.file));
        }
        Ok(notices)
    }

    /// Says so if times have lost the zone that they had in training, or gained one.
    fn zone_notice(
        &self,
        layout: &Layout,
        head: &[Block],
        column: usize,
        reading: Reading,
        reader: &CellReader,
    ) -> Option<String> {
        let Reading::Time(Clock::Dates(_)) = reading else { return None };
        let Piece::Times(times, offsets) = reader.read(layout, head.first()?, column, reading, 0).ok()? else {
            return None;
        };
        let name = &layout.headings[column].name;
        let change = match (self.options.zone_of(name), offsets.zone()) {
            _ if self.options.zone.is_some() || times.iter().all(|time| time.is_nan()) => return None,
            (Some(Zone::Named(zone)), _) if offsets.is_empty() => {
                format!("had a zone in training and has none here, so its times are taken to be in {zone}")
            }
            (None, Some(zone)) if zone.is_utc() && !self.options.predates_conventions => {
                "had no zone in training and is in UTC here; if the model learned from local times, pass their --zone"
                    .into()
            }
            _ => return None,
        };
        Some(format!("column `{}` {change}", printable(name)))
    }

    /// How each typed column is written. That is judged from the first rows, or from many if those leave a doubt.
    pub(super) fn readings(
        &self,
        layout: &Layout,
        rows: &mut Rows,
        columns: &[usize],
        reader: &CellReader,
    ) -> Result<Vec<Reading>, ReadError> {
        let survey = |blocks: &[Block], first_rows: usize| {
            let survey = |(&column, input): (&usize, &Input)| {
                if let ([block], ColumnType::Number) = (blocks, input.column_type) {
                    return Survey::guess(&layout.cells(block, column, first_rows), first_rows, &reader.missing);
                }
                let blocks = if input.column_type == ColumnType::Category { &[] } else { blocks };
                survey_first_rows(layout, blocks, column, &reader.missing, first_rows)
            };
            columns.iter().zip(self.inputs).map(survey).collect::<Vec<Survey>>()
        };
        let readings = |surveys: &[Survey]| {
            let mut habits = Habits::default();
            surveys.iter().for_each(|survey| habits.observe(survey, layout.locale));
            let reading = |(survey, input): (&Survey, &Input)| survey.reading(input.column_type, &habits, self.options);
            surveys.iter().zip(self.inputs).map(reading).collect::<Vec<Reading>>()
        };
        let head = rows.head(1)?;
        let surveys = survey(head, SAMPLE_ROWS);
        let first_guess = readings(&surveys);
        let fits = |block| {
            columns
                .iter()
                .zip(&first_guess)
                .all(|(&column, &reading)| reader.read(layout, block, column, reading, 0).is_ok())
        };
        if head.iter().all(fits) && (self.options.dates.is_some() || !surveys.iter().any(Survey::has_open_dates)) {
            return Ok(first_guess);
        }
        Ok(readings(&survey(rows.head(MOST_BLOCKS_AHEAD)?, usize::MAX)))
    }
}

/// Of `first_rows` rows of each block, and of only a sample once the column leaves no doubt.
pub(super) fn survey_first_rows(
    layout: &Layout,
    blocks: &[Block],
    column: usize,
    missing: &[String],
    first_rows: usize,
) -> Survey {
    let mut survey = Survey::default();
    for block in blocks {
        let rows = if survey.is_empty() || survey.has_open_dates() { first_rows } else { SAMPLE_ROWS };
        survey.add(&Spellings::of(&layout.cells(block, column, rows), rows, 0, missing).cells);
    }
    survey
}
