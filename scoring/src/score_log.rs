//! A line of JSON for each row scored, so that outcomes can be joined to scores later. It holds no cell's value.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::value::RawValue;

use crate::served::rows::{Brief, Scores};

/// The file is opened afresh this often, so that it can be rotated by renaming.
const REOPEN_AFTER: Duration = Duration::from_secs(1);
/// A huge batch is written in pieces of this size, between which small calls get their turn.
const PIECE_BYTES: usize = 32 << 10;

pub struct ScoreLog {
    path: PathBuf,
    /// `None` after a write that failed, and may have left half a line.
    file: Mutex<Option<(File, Instant)>>,
}

#[derive(Serialize)]
struct Line<'a> {
    time: &'a str,
    id: Option<&'a RawValue>,
    model: &'a str,
    version: u64,
    fingerprint: &'a str,
    shadow: bool,
    #[serde(flatten)]
    answer: Brief<'a>,
}

impl ScoreLog {
    /// Appends to the file, which is made if need be.
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), file: Mutex::new(Some((append_to(path)?, Instant::now()))) })
    }

    pub(crate) fn write(&self, scores: &Scores, shadow: bool) -> io::Result<()> {
        let (time, model) = (format!("{:.3}", jiff::Timestamp::now()), &scores.model);
        let mut piece = Vec::new();
        for row in scores.rows() {
            let line = Line {
                time: &time,
                id: row.id,
                model: &model.name,
                version: model.version,
                fingerprint: &model.fingerprint,
                shadow,
                answer: row.answer.into(),
            };
            serde_json::to_writer(&mut piece, &line)?;
            piece.push(b'\n');
            if piece.len() >= PIECE_BYTES {
                self.append(&std::mem::take(&mut piece))?;
            }
        }
        self.append(&piece)
    }

    fn append(&self, lines: &[u8]) -> io::Result<()> {
        let mut held = self.file.lock().expect("writing cannot panic");
        let (mut file, opened) = match held.take().filter(|(_, opened)| opened.elapsed() < REOPEN_AFTER) {
            Some(open) => open,
            None => (append_to(&self.path)?, Instant::now()),
        };
        file.write_all(lines).map(|()| *held = Some((file, opened)))
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    let is_file = path.metadata().is_ok_and(|found| found.is_file());
    let file = OpenOptions::new().read(is_file).append(true).create(true).mode(0o600).open(path)?;
    jam_model::end_torn_line(&file).map(|()| file)
}
