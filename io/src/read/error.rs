//! Errors that say where, what and what to do, in two forms: one for the data's owner, and one that may leave a site.

use std::fmt::{self, Display};

use jam_table::{escaped, printable};

use super::block::Grid;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct ReadError(Box<Details>);

#[derive(Clone, Debug, Default, PartialEq)]
struct Details {
    file: Option<String>,
    /// A word such as "line", and its number.
    line: Option<(&'static str, u64)>,
    column: Option<String>,
    /// The header was never confirmed to be one, so a column's name may be a cell's value.
    column_is_private: bool,
    problem: String,
    private_problem: Option<String>,
    /// The sound rows that were split before the bad one, for a reader that answers each row.
    rows_above: Option<Grid>,
}

impl ReadError {
    /// `problem` must quote nothing from the data.
    pub(crate) fn new(problem: impl Display) -> Self {
        Self(Box::new(Details { problem: problem.to_string(), ..Details::default() }))
    }

    /// What the data's owner reads in place of the plain problem. It may quote the data.
    pub(crate) fn privately(mut self, problem: impl Display) -> Self {
        self.0.private_problem = Some(problem.to_string());
        self
    }

    /// A problem with one cell, where `rest` goes on from "the cell".
    pub(crate) fn about_cell(text: &str, rest: impl Display) -> Self {
        Self::new(format_args!("the cell {rest}")).privately(format_args!("`{}` {rest}", printable(text)))
    }

    /// A problem whose `cause`, in a library's words, may quote the data.
    pub(crate) fn caused(problem: impl Display, cause: impl Display) -> Self {
        Self::new(&problem).privately(format_args!("{problem} ({})", escaped(&cause.to_string(), 300)))
    }

    pub(crate) fn changed_while_read() -> Self {
        Self::new("the file changed while it was being read; try again once it is complete")
    }

    pub(crate) fn in_file(mut self, file: &str) -> Self {
        self.0.file.get_or_insert_with(|| escaped(file, usize::MAX));
        self
    }

    pub(crate) fn at_line(mut self, line: u64) -> Self {
        self.0.line.get_or_insert(("line", line));
        self
    }

    pub(crate) fn line(&self) -> Option<u64> {
        self.0.line.map(|(_, number)| number)
    }

    pub(crate) fn below(mut self, rows: Grid) -> Self {
        self.0.rows_above = Some(rows).filter(|rows| rows.rows() > 0);
        self
    }

    pub(crate) fn take_rows_above(&mut self) -> Option<Grid> {
        self.0.rows_above.take()
    }

    /// For a format that has no lines.
    pub(crate) fn counting_rows(mut self) -> Self {
        self.0.line = self.0.line.map(|(_, number)| ("row", number));
        self
    }

    pub(crate) fn in_column(mut self, column: &str) -> Self {
        self.0.column = Some(printable(column));
        self
    }

    pub(crate) fn with_private_column(mut self) -> Self {
        self.0.column_is_private = true;
        self
    }

    /// The message as it may leave a site: the file, line, column and remedy, but nothing that a cell holds.
    pub fn without_values(&self) -> String {
        self.message(self.0.column.as_ref().filter(|_| !self.0.column_is_private), &self.0.problem)
    }

    fn message(&self, column: Option<&String>, problem: &str) -> String {
        let line = self.0.line.map(|(word, number)| format!("{word} {number}"));
        let column = column.map(|column| format!("column `{column}`"));
        let place: Vec<String> = [self.0.file.clone(), line, column].into_iter().flatten().collect();
        if place.is_empty() { problem.to_owned() } else { format!("{}: {problem}", place.join(", ")) }
    }
}

impl Display for ReadError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let problem = self.0.private_problem.as_ref().unwrap_or(&self.0.problem);
        formatter.write_str(&self.message(self.0.column.as_ref(), problem))
    }
}

impl From<std::io::Error> for ReadError {
    fn from(error: std::io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::new(format_args!("cannot be read: {error}")))
    }
}
