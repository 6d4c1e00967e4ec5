//! Reads a whole data set.
//!
//! A column's type depends on all its cells, but holding them all as text would be slow. So a column whose first
//! rows are numbers or times is parsed as such at once, and read again as text only if a later cell disagrees.
//! Columns of text get their types at the end, in [`super::settle`].

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;

use jam_table::cell::{FIRST_SHORT_YEAR, column_key};
use jam_table::zone::Offsets;
use jam_table::{ColumnType, ReadOptions, SideColumns, Table, is_among, printable};
use rayon::prelude::*;

use super::block::Block;
use super::dictionary::Dictionary;
use super::draft::{Draft, DraftColumn};
use super::formats::{Opener, Request};
use super::part::{Heading, Layout, Rows};
use super::reading::{CellReader, Piece, Reading};
use super::settle::Settler;
use super::side::SideReader;
use super::spiller::Spiller;
use super::survey::{Habits, Survey};
use super::{ReadError, limits, listing};
use crate::Source;

/// How many rows the first guess at each type looks at.
const GUESS_ROWS: usize = 200;
/// Fewer columns are not worth handing to another thread.
const GUESSED_AT_ONCE: usize = 32;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loaded {
    pub table: Table,
    /// What the data's owner should know about how it was read. These name files and columns, never values.
    pub notices: Vec<String>,
}

/// Reads `sources` as one data set, on the current rayon pool.
pub fn read_table(sources: &[impl Source], options: &ReadOptions) -> Result<Loaded, ReadError> {
    load(sources, Loader::new(options, None))
}

/// The same, for training. If the cells take more than `most_held_bytes`, the features are [spilled](jam_table::Values::Spilled) and
/// text identifiers are left out. It is an error if the rows leave too little memory for a job to start.
pub fn read_large_table(
    sources: &[impl Source],
    options: &ReadOptions,
    most_held_bytes: u64,
) -> Result<Loaded, ReadError> {
    load(sources, Loader::new(options, Some(Spiller::new(most_held_bytes))))
}

fn load(sources: &[impl Source], mut loader: Loader<'_>) -> Result<Loaded, ReadError> {
    let options = loader.options;
    let mut openers: Vec<Opener> =
        listing::list(sources, options.share, &mut loader.notices)?.into_iter().map(Opener::new).collect();
    let expected = Vec::from_iter(options.label.as_deref().map(column_key));
    let request =
        Request { options, expected: &expected, keeps_empty_rows: options.label.is_none(), header_only: false };
    for opener in &mut openers {
        loader.read_part(opener, request)?;
    }
    loader.read_doubtful_columns_again(&mut openers, request)?;
    loader.finish()
}

/// The names in the headers of `sources`, each once. Unnamed columns are among them, under their made-up names.
pub fn column_names(sources: &[impl Source], options: &ReadOptions) -> Result<Vec<String>, ReadError> {
    let expected = Vec::from_iter(options.label.as_deref().map(column_key));
    let request = Request { options, expected: &expected, keeps_empty_rows: false, header_only: true };
    let (mut names, mut keys) = (Vec::new(), HashSet::new());
    for source in listing::list(sources, options.share, &mut Vec::new())? {
        let (layout, _) = Opener::new(source).open(request)?;
        layout.positions().map_err(|error| layout.place(error))?;
        names.extend(
            layout.headings.into_iter().map(|heading| heading.name).filter(|name| keys.insert(column_key(name))),
        );
    }
    Ok(names)
}

/// A column of a part, the column of the table that it goes to, and how it is read.
type Route = (usize, usize, Reading);

struct Loader<'a> {
    options: &'a ReadOptions,
    reader: CellReader,
    ignored: HashSet<String>,
    categorical: HashSet<String>,
    columns: Vec<DraftColumn>,
    positions: HashMap<String, usize>,
    side: SideColumns,
    /// Of the side column of times.
    offsets: Offsets,
    spiller: Option<Spiller>,
    rows: usize,
    /// Each part's layout, and how many rows came before it.
    parts: Vec<(Layout, usize)>,
    stored_bytes: u64,
    habits: Habits,
    notices: Vec<String>,
}

impl<'a> Loader<'a> {
    fn new(options: &'a ReadOptions, spiller: Option<Spiller>) -> Self {
        let keys = |names: &[String]| names.iter().map(|name| column_key(name)).collect::<HashSet<_>>();
        let set_apart: HashSet<String> = options.side.set_apart().map(|name| column_key(name)).collect();
        let categorical = keys(&options.categorical);
        Self {
            options,
            reader: CellReader::new(options, true),
            ignored: &keys(&options.ignore) | &(&set_apart - &categorical),
            categorical,
            columns: Vec::new(),
            positions: HashMap::new(),
            side: SideColumns::default(),
            offsets: Offsets::default(),
            spiller,
            rows: 0,
            parts: Vec::new(),
            stored_bytes: 0,
            habits: Habits::default(),
            notices: Vec::new(),
        }
    }

    /// The table's column for a heading, which is added if it is new.
    fn target(&mut self, heading: &Heading) -> usize {
        let key = column_key(&heading.name);
        let is_label = self.options.is_label(&key);
        let is_text = is_label || self.categorical.contains(&key);
        let is_ignored = !is_label && (self.ignored.contains(&key) || heading.is_index);
        let target = *self.positions.entry(key).or_insert_with(|| {
            let is_numeric = is_among(&heading.name, &self.options.numeric);
            let told = if is_text { Some(ColumnType::Category) } else { is_numeric.then_some(ColumnType::Number) };
            let declared = told.or(heading.declared);
            let heading = Heading { declared, ..heading.clone() };
            self.columns.push(DraftColumn::new(heading, is_ignored.then_some(Draft::Ignored)));
            self.columns.len() - 1
        });
        self.columns[target].parts += 1;
        target
    }

    fn read_part(&mut self, opener: &mut Opener, request: Request<'_>) -> Result<(), ReadError> {
        let (mut layout, mut rows) = opener.open(request)?;
        let (routes, side) = self.plan(&layout, &mut rows).map_err(|error| layout.place(error))?;
        let first_row = self.rows;
        self.rows =
            self.read_rows(opener, &layout, &mut rows, (&routes, Some(&side)), (self.parts.len(), first_row))?;
        self.stored_bytes += opener.source.size().load(Relaxed);
        let file = printable(&layout.file);
        self.notices.extend(layout.notices.drain(..).map(|notice| format!("{file}: {notice}")));
        self.notices.extend(rows.notices(&layout.file));
        self.parts.push((layout, first_row));
        Ok(())
    }

    /// Matches a part's columns to the table's, and guesses from its first rows how to read each.
    fn plan(&mut self, layout: &Layout, rows: &mut Rows) -> Result<(Vec<Route>, SideReader<'a>), ReadError> {
        let positions = layout.positions()?;
        if let Some(label) = self.options.label.as_deref().filter(|label| !positions.contains_key(&column_key(label))) {
            return Err(layout.no_such_column(label));
        }
        let targets: Vec<usize> = layout.headings.iter().map(|heading| self.target(heading)).collect();
        limits::check_columns(self.columns.len())?;
        limits::check_expansion(self.stored_bytes, self.rows as u64 * self.columns.len() as u64)?;
        let is_read = |&target: &usize| {
            !matches!(self.columns[target].draft, Some(Draft::Ignored | Draft::Identifier | Draft::Doubtful))
        };
        rows.wanted = targets.iter().map(is_read).collect();
        let read: Vec<usize> = (0..targets.len()).filter(|&column| rows.wanted[column]).collect();
        let side = SideReader::open(self.options, layout, rows)?;
        let head = rows.head(1)?.first();
        let survey = |&column: &usize| {
            let guess =
                |block| Survey::guess(&layout.cells(block, column, GUESS_ROWS), GUESS_ROWS, &self.reader.missing);
            head.map(guess).unwrap_or_default()
        };
        let surveys: Vec<Survey> = read.par_iter().with_min_len(GUESSED_AT_ONCE).map(survey).collect();
        let mut habits = Habits::default();
        for (survey, &column) in surveys.iter().zip(&read) {
            if self.columns[targets[column]].heading.declared != Some(ColumnType::Category) {
                habits.observe(survey, layout.locale);
                self.habits.observe(survey, layout.locale);
            }
            if survey.has_doubtful_century() && self.parts.is_empty() {
                let (name, last) = (printable(&layout.headings[column].name), FIRST_SHORT_YEAR + 99);
                self.notices.push(format!(
                    "column `{name}` has years of two digits, which are read as {FIRST_SHORT_YEAR} to {last}"
                ));
            }
        }
        // Room for the whole part at once saves copying each column as it grows.
        let expected_rows = head.map_or(0, Block::rows) * layout.expected_chunks / 20 * 21;
        let expected_rows =
            self.spiller.as_mut().map_or(expected_rows, |spiller| spiller.expect(expected_rows, read.len()));
        let route = |(column, survey): (usize, Survey)| {
            let DraftColumn { heading, draft, .. } = &mut self.columns[targets[column]];
            let draft = draft.get_or_insert_with(|| match heading.declared.or(survey.column_type()) {
                Some(ColumnType::Number) => Draft::Numbers(Vec::new()),
                Some(ColumnType::Time) => Draft::Times(Vec::new(), Default::default()),
                Some(ColumnType::Category) | None => Draft::Text(Dictionary::default()),
            });
            let reading = survey.reading(draft.column_type()?, &habits, self.options);
            self.columns[targets[column]].pad(self.rows, expected_rows);
            Some((column, targets[column], reading))
        };
        Ok((read.into_iter().zip(surveys).filter_map(route).collect(), side))
    }

    /// Appends a part's rows to the routes' columns, and returns how many rows those then have.
    fn read_rows(
        &mut self,
        opener: &Opener,
        layout: &Layout,
        rows: &mut Rows,
        (routes, side): (&[Route], Option<&SideReader<'_>>),
        (part, mut row_count): (usize, usize),
    ) -> Result<usize, ReadError> {
        let (reader, columns) = (&self.reader, &mut self.columns);
        let stored_bytes = opener.source.size();
        let work = |block: &Block| {
            let piece = |&(column, _, reading): &Route| reader.read(layout, block, column, reading, part).ok();
            let side = side.map(|side| side.read(layout, block)).transpose()?.unwrap_or_default();
            Ok((block.rows(), routes.iter().map(piece).collect::<Vec<_>>(), side))
        };
        let mut keep = |(block_rows, pieces, (side, offsets)): (usize, Vec<Option<Piece>>, (SideColumns, Offsets))| {
            row_count += block_rows;
            self.side.append(side);
            self.offsets.append(offsets);
            limits::check_cells(row_count, columns.len())?;
            let cells = row_count as u64 * columns.len() as u64;
            limits::check_expansion(self.stored_bytes + stored_bytes.load(Relaxed), cells)?;
            for (&(_, target, _), piece) in routes.iter().zip(pieces) {
                columns[target].draft.iter_mut().zip([piece]).try_for_each(|(draft, piece)| draft.append(piece))?;
            }
            self.spiller.as_mut().map_or(Ok(()), |spiller| spiller.look(columns, block_rows * routes.len(), row_count))
        };
        rows.work_through(layout, work, |block| keep(block).map_err(|error| layout.place(error)))?;
        Ok(row_count)
    }

    fn read_doubtful_columns_again(&mut self, openers: &mut [Opener], request: Request<'_>) -> Result<(), ReadError> {
        let is_doubtful: Vec<bool> =
            self.columns.iter().map(|column| matches!(column.draft, Some(Draft::Doubtful))).collect();
        if !is_doubtful.contains(&true) {
            return Ok(());
        }
        for (column, _) in self.columns.iter_mut().zip(&is_doubtful).filter(|(_, is_doubtful)| **is_doubtful) {
            column.start_again(Draft::Text(Dictionary::default()));
        }
        for (part, opener) in openers.iter_mut().enumerate() {
            let (layout, mut rows) = opener.open(request)?;
            let (first_row, end) = (self.parts[part].1, self.parts.get(part + 1).map_or(self.rows, |next| next.1));
            let target = |heading: &Heading| {
                self.positions.get(&column_key(&heading.name)).copied().filter(|&target| is_doubtful[target])
            };
            let targets: Vec<Option<usize>> = layout.headings.iter().map(target).collect();
            rows.wanted = targets.iter().map(Option::is_some).collect();
            let routes: Vec<Route> =
                (0..).zip(targets).filter_map(|(column, target)| Some((column, target?, Reading::Text))).collect();
            for &(_, target, _) in &routes {
                self.columns[target].pad(first_row, if self.spiller.is_some() { 0 } else { end - first_row });
            }
            if self.read_rows(opener, &layout, &mut rows, (&routes, None), (part, first_row))? != end {
                return Err(layout.place(ReadError::changed_while_read()));
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Loaded, ReadError> {
        let layouts: Vec<Layout> = self.parts.into_iter().map(|(layout, _)| layout).collect();
        let settler = Settler {
            options: self.options,
            reader: &self.reader,
            categorical: &self.categorical,
            layouts: &layouts,
            rows: self.rows,
            habits: self.habits,
        };
        let (columns, offsets): (Vec<_>, Vec<_>) =
            settler.settle(self.columns, self.spiller.as_ref(), &mut self.notices)?.into_iter().unzip();
        let is_time = |column: &&jam_table::Column| column.values.column_type() == Some(ColumnType::Time);
        let times = columns.iter().zip(&offsets).filter(|(column, _)| is_time(column));
        let dating = self.options.side.time.iter().filter(|_| self.side.has_dates).map(|name| (name, &self.offsets));
        let zone = |(name, offsets): (&String, &Offsets)| {
            Some((column_key(name), self.options.zone.clone().or_else(|| offsets.zone())?))
        };
        let zones = times.map(|(column, offsets)| (&column.name, offsets)).chain(dating).filter_map(zone).collect();
        for (flag, names) in [("--categorical", &self.options.categorical), ("--numeric", &self.options.numeric)] {
            let absent = names.iter().filter(|name| !self.positions.contains_key(&column_key(name)));
            self.notices
                .extend(absent.map(|name| format!("{flag} names `{}`, which is not a column", printable(name))));
        }
        Ok(Loaded { table: Table { rows: self.rows, columns, side: self.side, zones }, notices: self.notices })
    }
}
