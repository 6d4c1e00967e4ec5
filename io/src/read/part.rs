//! One open part of a data set, whatever its format, and the loop that works through it in parallel.

use std::collections::{HashMap, VecDeque};

use jam_table::cell::{column_key, composed, trim};
use jam_table::{ColumnType, nearest_name, printable};
use rayon::prelude::*;

use super::ReadError;
use super::block::{Block, Cells};

/// Rows that have been read, and the rest of the work of parsing them, which any thread can do.
pub(crate) type Chunk = Box<dyn FnOnce() -> Result<Block, ReadError> + Send>;

pub(crate) trait Chunks: Send {
    /// The format may leave out the columns that are not `wanted`.
    fn next(&mut self, wanted: &[bool]) -> Result<Option<Chunk>, ReadError>;

    /// What the data's owner should know of the rows that were read.
    fn notices(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A part that goes no further.
impl Chunks for ReadError {
    fn next(&mut self, _: &[bool]) -> Result<Option<Chunk>, ReadError> {
        Err(self.clone())
    }
}

/// A row that is not kept in a table may be as wide as a frame of video.
const MAX_WIDTH: usize = 500_000;

pub(crate) fn check_width(cells: usize) -> Result<(), ReadError> {
    if cells <= MAX_WIDTH {
        return Ok(());
    }
    Err(ReadError::new(format_args!("there are more than {MAX_WIDTH} cells in a row; keep fewer, with one row a line")))
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Heading {
    pub name: String,
    /// The file gives it no name, so it is named by its position.
    pub is_unnamed: bool,
    /// The row numbers that a data frame saves with its rows.
    pub is_index: bool,
    pub declared: Option<ColumnType>,
    /// The value of every cell, for a column that only the file's path holds.
    pub constant: Option<String>,
}

impl Heading {
    pub fn named(name: &str) -> Self {
        Self { name: composed(trim(name)).into_owned(), ..Self::default() }
    }
}

/// How much a format leaves to the locale of whoever saved it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Locale {
    /// Its numbers are always written as programs write them.
    #[default]
    Fixed,
    Any,
    /// Semicolons between cells suggest decimal commas.
    Continental,
}

/// What is known of a part before its rows are read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Layout {
    pub file: String,
    pub headings: Vec<Heading>,
    pub locale: Locale,
    /// Places are rows, not lines.
    pub counts_rows: bool,
    /// The header may be a row of data, so its names must not leave the site.
    pub header_is_doubtful: bool,
    /// About how many chunks there are, or 0.
    pub expected_chunks: usize,
    pub notices: Vec<String>,
}

impl Layout {
    /// The position of each column by its key. Repeated names are an error.
    pub fn positions(&self) -> Result<HashMap<String, usize>, ReadError> {
        check_width(self.headings.len())?;
        let mut positions = HashMap::new();
        for (position, heading) in self.headings.iter().enumerate() {
            if let Some(earlier) = positions.insert(column_key(&heading.name), position) {
                let (first, second) = (earlier + 1, position + 1);
                let problem = format!("columns {first} and {second} have the same name; rename or remove one");
                return Err(ReadError::new(problem).in_column(&heading.name));
            }
        }
        Ok(positions)
    }

    pub fn find<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Result<Vec<usize>, ReadError> {
        let positions = self.positions()?;
        let find = |name: &String| positions.get(&column_key(name)).copied().ok_or_else(|| self.no_such_column(name));
        names.into_iter().map(find).collect()
    }

    pub fn no_such_column(&self, name: &str) -> ReadError {
        let names = || self.headings.iter().map(|heading| heading.name.as_str());
        let absent = format!("there is no column `{}`", printable(name));
        let advice = match nearest_name(name, names()) {
            _ if self.headings.len() == 1 => "only one column was found, so try --delimiter".to_owned(),
            _ if name.parse::<usize>().is_ok_and(|number| number <= self.headings.len()) => {
                "if the first line is data, pass --no-header".to_owned()
            }
            Some(nearest) => format!("did you mean `{}`?", printable(nearest)),
            None => {
                let shown: Vec<String> = names().take(12).map(|name| format!("`{}`", printable(name))).collect();
                let more = if self.headings.len() > shown.len() { " and more" } else { "" };
                let listed = format!("{absent}; the columns are {}{more}", shown.join(", "));
                return ReadError::new(format_args!("{absent}; `jam describe` lists the columns")).privately(listed);
            }
        };
        let advised = format!("{absent}; {advice}");
        if self.header_is_doubtful { ReadError::new(absent).privately(advised) } else { ReadError::new(advised) }
    }

    /// Says which file an error is about.
    pub fn place(&self, mut error: ReadError) -> ReadError {
        if self.counts_rows {
            error = error.counting_rows();
        }
        if self.header_is_doubtful {
            error = error.with_private_column();
        }
        error.in_file(&self.file)
    }

    /// The cells of at least the first `rows` rows of a block.
    pub fn cells<'a>(&self, block: &'a Block, column: usize, rows: usize) -> Cells<'a> {
        match &self.headings[column].constant {
            Some(text) => Cells::constant(text, rows.min(block.rows())),
            None => block.cells(column, rows),
        }
    }
}

/// How many chunks keep every thread busy.
pub(crate) fn wave_size() -> usize {
    match rayon::current_num_threads() {
        1 => 1,
        threads => (4 * threads).min(64),
    }
}

pub(crate) struct Rows {
    pub chunks: Box<dyn Chunks>,
    /// Set before the first row is read.
    pub wanted: Vec<bool>,
    head: VecDeque<Block>,
}

impl Rows {
    pub fn new(chunks: impl Chunks + 'static) -> Self {
        Self { chunks: Box::new(chunks), wanted: Vec::new(), head: VecDeque::new() }
    }

    /// The first `count` blocks, or as many as there are. They will still be worked through.
    pub fn head(&mut self, count: usize) -> Result<&[Block], ReadError> {
        while self.head.len() < count {
            let Some(chunk) = self.chunks.next(&self.wanted)? else { break };
            self.head.push_back(chunk()?);
        }
        Ok(self.head.make_contiguous())
    }

    /// The first block, or its rows above a bad one, whose error then comes in its turn.
    pub fn sound_head(&mut self) -> Result<&[Block], ReadError> {
        if let Err(mut error) = self.head(1) {
            let Some(above) = error.take_rows_above() else { return Err(error) };
            self.head.push_back(Block::Rows(above));
            self.chunks = Box::new(error);
        }
        self.head(1)
    }

    pub fn notices(&self, file: &str) -> Vec<String> {
        self.chunks.notices().iter().map(|notice| format!("{}: {notice}", printable(file))).collect()
    }

    /// Up to `count` chunks. An error in reading is the last of them, so that errors come in the file's order.
    pub fn wave(&mut self, count: usize) -> Vec<Chunk> {
        let mut wave: Vec<Chunk> = Vec::new();
        while wave.len() < count {
            match self
                .head
                .pop_front()
                .map_or_else(|| self.chunks.next(&self.wanted), |block| Ok(Some(Box::new(|| Ok(block)))))
            {
                Ok(Some(chunk)) => wave.push(chunk),
                Ok(None) => break,
                Err(error) => {
                    wave.push(Box::new(|| Err(error)));
                    break;
                }
            }
        }
        wave
    }

    /// Calls `work` on each block in parallel, and `keep` on the results in order.
    ///
    /// One wave of chunks is read while the one before is worked on and the one before that is kept,
    /// so memory does not grow with the file.
    pub fn work_through<T: Send, E: From<ReadError> + Send>(
        &mut self,
        layout: &Layout,
        work: impl Fn(&Block) -> Result<T, ReadError> + Sync,
        mut keep: impl FnMut(T) -> Result<(), E> + Send,
    ) -> Result<(), E> {
        let wave_size = wave_size();
        let run = |chunk: Chunk| chunk().and_then(|block| work(&block)).map_err(|error| layout.place(error));
        let (mut wave, mut done) = (self.wave(wave_size), Vec::new());
        while wave.len() == wave_size {
            let ((next, kept), worked) = rayon::join(
                || rayon::join(|| self.wave(wave_size), || done.into_iter().try_for_each(&mut keep)),
                || wave.into_par_iter().with_max_len(1).map(run).collect::<Vec<_>>(),
            );
            kept?;
            (wave, done) = (next, worked.into_iter().collect::<Result<_, _>>()?);
        }
        let last: Vec<_> = wave.into_par_iter().with_max_len(1).map(run).collect();
        done.into_iter().map(Ok).chain(last).try_for_each(|result| keep(result?))
    }
}
