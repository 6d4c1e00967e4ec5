//! The parts of a data set, opened one after another.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};

use jam_table::{ReadOptions, printable};

use super::inflow::LULL;
use crate::read::ReadError;
use crate::read::formats::{Opener, Request};
use crate::read::part::{Layout, Rows};
use crate::read::stored_part::StoredPart;

type Part = (Layout, Rows);

pub(super) struct Parts {
    /// Those that are still to be opened.
    sources: VecDeque<StoredPart>,
    opening: Option<Receiver<Result<Part, ReadError>>>,
    /// Whether the latest part to be opened is a pipe.
    pub is_on_pipe: bool,
    pub options: ReadOptions,
    pub expected: Vec<String>,
    pub notices: Vec<String>,
}

fn open(source: StoredPart, options: &ReadOptions, expected: &[String]) -> Result<Part, ReadError> {
    let mut opener = Opener::new(source);
    opener.is_live = opener.source.is_pipe();
    let part = opener.open(Request { options, expected, keeps_empty_rows: true, header_only: false })?;
    opener.source.stop_copying();
    Ok(part)
}

impl Parts {
    pub fn new(sources: Vec<StoredPart>, options: ReadOptions, expected: Vec<String>, notices: Vec<String>) -> Self {
        Self { sources: sources.into(), opening: None, is_on_pipe: false, options, expected, notices }
    }

    pub fn are_left(&self) -> bool {
        self.opening.is_some() || !self.sources.is_empty()
    }

    /// The next part, or `None` if it has not shown its header within a moment. A pipe may not do so for ever, so it is
    /// opened on a thread of its own.
    pub fn try_next(&mut self) -> Result<Option<Part>, ReadError> {
        let opening = match self.opening.take() {
            Some(opening) => opening,
            None => {
                let source = self.sources.pop_front().ok_or_else(|| ReadError::new("there is no file to read"))?;
                self.is_on_pipe = source.is_pipe();
                let ((sender, opening), options, expected) = (channel(), self.options.clone(), self.expected.clone());
                std::thread::Builder::new().spawn(move || drop(sender.send(open(source, &options, &expected))))?;
                opening
            }
        };
        let (layout, rows) = match opening.recv_timeout(LULL) {
            Err(RecvTimeoutError::Timeout) => {
                self.opening = Some(opening);
                return Ok(None);
            }
            outcome => outcome.expect("a part's opening does not panic")?,
        };
        self.notices.extend(layout.notices.iter().map(|notice| format!("{}: {notice}", printable(&layout.file))));
        Ok(Some((layout, rows)))
    }

    /// Gives up those that are left, and says whether a file was among them.
    pub fn abandon(&mut self) -> bool {
        let was_opening_a_file = self.opening.take().is_some() && !self.is_on_pipe;
        self.sources.drain(..).any(|source| !source.is_pipe()) || was_opening_a_file
    }
}
