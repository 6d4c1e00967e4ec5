//! What `features` and `watch` share: where rows come from and go to.

use std::num::NonZeroU16;
use std::path::PathBuf;

use jam_io::Source;

use crate::output::file_of;
use crate::print::print_notices;
use crate::threads::thread_count;

#[derive(clap::Args)]
pub struct StreamFlags {
    /// The rows: files, a folder of parts, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// The label that means fraud [default: 1, true, yes or fraud]
    #[arg(long, env = "JAM_POSITIVE", value_name = "VALUE", requires = "label", allow_negative_numbers = true)]
    pub positive: Option<String>,
    /// Where to write: CSV, or by its extension TSV or Parquet [default: standard output, as rows arrive]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    /// How many threads to use [default: one for each core]
    #[arg(long, env = "JAM_THREADS", value_name = "N", value_parser = thread_count)]
    pub threads: Option<NonZeroU16>,
}

impl StreamFlags {
    pub fn has_pipe(&self) -> bool {
        self.files.iter().any(Source::is_private)
    }

    /// For a stream that ended in an error, whose `--out` was written all the same.
    pub fn note_partial_out(&self, rows: u64) {
        if let Some(path) = file_of(self.out.as_deref()) {
            print_notices(&[format!("{} holds the {rows} row(s) that were answered", path.display())]);
        }
    }
}
