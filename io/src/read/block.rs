//! Consecutive rows as a format gives them, before any cell has a type.

use std::borrow::Cow;
use std::fmt::{Display, Write};

use super::ReadError;
use super::coded::Coded;
use super::stored::{Moments, Stored};

/// Cells of text, row by row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Grid {
    text: String,
    /// Where each cell starts, and one more. A byte that is no part of it follows each cell.
    starts: Vec<u32>,
    width: usize,
    lines: RowLines,
    /// The cells are as a file has them, so may have quotes around them or a carriage return after them.
    is_raw: bool,
    /// The rows of empty cells that stand for lines which could not be split, and why not.
    unsplit: Vec<(usize, ReadError)>,
}

#[derive(Clone, Debug, PartialEq)]
enum RowLines {
    From(u64),
    Listed(Vec<u64>),
}

impl Grid {
    /// An empty grid to push cells into.
    pub fn new(width: usize) -> Self {
        Self { lines: RowLines::Listed(Vec::new()), ..Self::over(String::new(), vec![0], width, 0, false) }
    }

    /// A grid that `fill` pushes rows into. Its error keeps the rows that came before.
    pub fn filled(width: usize, fill: impl FnOnce(&mut Self) -> Result<(), ReadError>) -> Result<Self, ReadError> {
        let mut grid = Self::new(width);
        match fill(&mut grid) {
            Ok(()) => Ok(grid),
            Err(error) => Err(error.below(grid)),
        }
    }

    /// An index over a file's own text, with one row a line.
    pub fn over(text: String, starts: Vec<u32>, width: usize, first_line: u64, is_raw: bool) -> Self {
        Self { text, starts, width, lines: RowLines::From(first_line), is_raw, unsplit: Vec::new() }
    }

    /// One column, in which `None` is an empty cell.
    pub fn of_column<T: Display>(cells: impl Iterator<Item = Option<T>>, first_line: u64) -> Self {
        let mut grid = Self { lines: RowLines::From(first_line), ..Self::new(1) };
        for cell in cells {
            let _ = cell.map(|cell| write!(grid.text, "{cell}"));
            grid.push_cell("");
        }
        grid
    }

    /// The same for text, and quicker.
    pub fn of_text_column<'a>(cells: impl Iterator<Item = &'a str>, first_line: u64) -> Self {
        let mut grid = Self { lines: RowLines::From(first_line), ..Self::new(1) };
        cells.for_each(|cell| grid.push_cell(cell));
        grid
    }

    fn push_cell(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.text.push('\n');
        self.starts.push(self.text.len() as u32);
    }

    /// Cuts or pads the row to the grid's width.
    pub fn push_row<'a>(&mut self, line: u64, cells: impl IntoIterator<Item = &'a str>) {
        cells.into_iter().chain(std::iter::repeat("")).take(self.width).for_each(|cell| self.push_cell(cell));
        if let RowLines::Listed(lines) = &mut self.lines {
            lines.push(line);
        }
    }

    /// An empty grid of the same width.
    pub fn emptied(&self) -> Self {
        Self::new(self.width)
    }

    /// Pushes the rows that `line` gave, or else one that stands for it.
    pub fn push_split(&mut self, line: u64, split: Result<Self, ReadError>) {
        match split {
            Ok(grid) => {
                for first in (0..grid.rows()).map(|row| row * grid.width) {
                    self.push_row(
                        line,
                        (first..first + grid.width)
                            .map(|cell| grid.span(cell))
                            .map(|(start, end)| &grid.text[start..end]),
                    );
                }
            }
            Err(error) => {
                self.unsplit.push((self.rows(), error));
                self.push_row(line, []);
            }
        }
    }

    pub fn rows(&self) -> usize {
        (self.starts.len() - 1) / self.width.max(1)
    }

    fn truncate(&mut self, rows: usize) {
        self.starts.truncate(rows * self.width + 1);
    }

    #[inline(always)]
    fn span(&self, cell: usize) -> (usize, usize) {
        let (mut start, mut end) = (self.starts[cell] as usize, self.starts[cell + 1] as usize - 1);
        if self.is_raw && start < end {
            let bytes = self.text.as_bytes();
            end -= usize::from(bytes[end - 1] == b'\r');
            if bytes[start] == b'"' {
                (start, end) = (start + 1, end - 1);
            }
        }
        (start, end)
    }
}

/// One column of a block, as text.
pub struct Cells<'a> {
    grid: Cow<'a, Grid>,
    column: usize,
}

impl Cells<'_> {
    /// The same text in every row.
    pub(crate) fn constant(text: &str, rows: usize) -> Self {
        Self { grid: Cow::Owned(Grid::of_column(std::iter::repeat_n(Some(text), rows), 1)), column: 0 }
    }

    pub(crate) fn of_column(grid: Grid) -> Self {
        Self { grid: Cow::Owned(grid), column: 0 }
    }

    /// The cell as it was written, without the quotes of its format.
    #[inline]
    pub fn get(&self, row: usize) -> &str {
        let (start, end) = self.grid.span(row * self.grid.width + self.column);
        &self.grid.text[start..end]
    }

    pub(crate) fn rows(&self) -> usize {
        self.grid.rows()
    }

    pub(crate) fn line(&self, row: usize) -> u64 {
        match &self.grid.lines {
            RowLines::From(first) => first + row as u64,
            RowLines::Listed(lines) => lines[row],
        }
    }

    /// The text that the cells lie in, and each one's start and end.
    #[inline(always)]
    pub(crate) fn spans(&self) -> (&[u8], impl Iterator<Item = (usize, usize)>) {
        let (grid, column) = (&*self.grid, self.column);
        (grid.text.as_bytes(), (0..grid.rows()).map(move |row| grid.span(row * grid.width + column)))
    }
}

pub(crate) enum Block {
    Rows(Grid),
    Columns { first_row: u64, rows: usize, columns: Vec<Stored> },
}

impl Block {
    pub fn rows(&self) -> usize {
        match self {
            Self::Rows(grid) => grid.rows(),
            Self::Columns { rows, .. } => *rows,
        }
    }

    pub fn line(&self, row: usize) -> u64 {
        match self {
            Self::Rows(_) => self.cells(0, 0).line(row),
            Self::Columns { first_row, .. } => first_row + row as u64,
        }
    }

    /// The rows that stand for lines which could not be split, in order.
    pub fn unsplit(&self) -> &[(usize, ReadError)] {
        if let Self::Rows(grid) = self { &grid.unsplit } else { &[] }
    }

    /// Drops the rows from `line` on, and always the last one.
    pub fn end_above(&mut self, line: u64) {
        let count = (0..self.rows().saturating_sub(1)).take_while(|&row| self.line(row) < line).count();
        let (first_row, rows, columns) = match self {
            Self::Rows(grid) => return grid.truncate(count),
            Self::Columns { first_row, rows, columns } => (*first_row, rows, columns),
        };
        *rows = count;
        for column in columns {
            match column {
                Stored::Unread => {}
                Stored::Whole(numbers) => numbers.truncate(count),
                Stored::Singles(numbers) => numbers.truncate(count),
                Stored::Doubles(numbers) => numbers.truncate(count),
                Stored::Moments(times) => times.counts.truncate(count),
                Stored::Text(grid) => grid.truncate(count),
                Stored::Coded(coded) => *column = Stored::Text(coded.grid(count, first_row)),
            }
        }
    }

    /// The cells of at least the first `rows` rows, or of all that there are.
    pub fn cells(&self, column: usize, rows: usize) -> Cells<'_> {
        let (stored, first_row) = match self {
            Self::Rows(grid) => return Cells { grid: Cow::Borrowed(grid), column },
            Self::Columns { columns, first_row, .. } => (&columns[column], *first_row),
        };
        let grid = match stored {
            Stored::Unread => return Cells::constant("", self.rows().min(rows)),
            Stored::Whole(numbers) => Cow::Owned(Grid::of_column(numbers.iter().take(rows), first_row)),
            Stored::Singles(numbers) => Cow::Owned(Grid::of_column(numbers.iter().take(rows), first_row)),
            Stored::Doubles(numbers) => Cow::Owned(Grid::of_column(numbers.iter().take(rows), first_row)),
            Stored::Moments(times) => Cow::Owned(Grid::of_column(times.texts().take(rows), first_row)),
            Stored::Text(grid) => Cow::Borrowed(grid),
            Stored::Coded(coded) => Cow::Owned(coded.grid(rows, first_row)),
        };
        Cells { grid, column: 0 }
    }

    /// The column, if the format stores it as numbers.
    pub fn numbers(&self, column: usize) -> Option<Vec<f32>> {
        let Self::Columns { columns, .. } = self else { return None };
        match &columns[column] {
            Stored::Whole(numbers) => Some(numbers.spread_out(f32::NAN, |&number| number as f64 as f32)),
            Stored::Singles(numbers) => Some(numbers.spread_out(f32::NAN, |&number| number)),
            Stored::Doubles(numbers) => Some(numbers.spread_out(f32::NAN, |&number| number as f32)),
            Stored::Unread | Stored::Moments(_) | Stored::Text(_) | Stored::Coded(_) => None,
        }
    }

    /// The column, if the format stores it as codes.
    pub fn coded(&self, column: usize) -> Option<&Coded> {
        let Self::Columns { columns, .. } = self else { return None };
        if let Stored::Coded(coded) = &columns[column] { Some(coded) } else { None }
    }

    /// The column, if the format stores it as times.
    pub fn moments(&self, column: usize) -> Option<&Moments> {
        if let Stored::Moments(times) = self.stored(column)? { Some(times) } else { None }
    }

    /// `None` unless the format stores the column with a type.
    pub fn stored(&self, column: usize) -> Option<&Stored> {
        if let Self::Columns { columns, .. } = self { columns.get(column) } else { None }
    }
}
