//! `jam report`.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use jam_api::{examine, shown_name};
use jam_model::write_atomically;

use crate::WrongCall;
use crate::flags::{ReadFlags, SideFlags};
use crate::paths::check_writable;
use crate::print::{print_notices, print_text};
use crate::threads::{thread_count, use_threads};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jam report fraud.jam --out report.html\n  \
                        jam report fraud.jam payments.csv --since 2026-03-01 --out march.html")]
pub struct Report {
    /// A model file from `jam train --out` or `jam fetch`
    model: PathBuf,
    /// Rows to check for drift and, if they have the label, to measure the model on: files, a folder, or -
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write the page; `-` is standard output
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The page's heading [default: the model file's name]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// For the intervals of the figures on FILE, and the sample of its rows
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = thread_count)]
    threads: Option<NonZeroU16>,
    #[command(flatten)]
    flags: FileFlags,
}

#[derive(clap::Args)]
struct FileFlags {
    /// FILE's column of true classes [default: the one the model was trained on, if FILE has it]
    #[arg(long, value_name = "COLUMN", requires = "files")]
    label: Option<String>,
    #[command(flatten)]
    side: SideFlags,
    #[command(flatten)]
    read: ReadFlags,
}

impl Report {
    pub fn run(self) -> anyhow::Result<()> {
        use_threads(self.threads)?;
        let lacks_rows = self.files.is_empty() && self.flags.side.period().is_bounded();
        ensure!(!lacks_rows, WrongCall("--since and --until pick the rows of a FILE; name one".into()));
        let is_printed = self.out == Path::new("-");
        if !is_printed {
            check_writable(&self.out, &[&self.files, std::slice::from_ref(&self.model)].concat())?;
        }
        let model = crate::models::load(&self.model)?;
        model.require_classifier().with_context(|| self.model.display().to_string())?;
        let FileFlags { label, side, read } = &self.flags;
        let examined = || examine(&model, &self.files, &side.rows(label.clone(), read), self.seed);
        let (rows, notices) = (!self.files.is_empty()).then(examined).transpose()?.unzip();
        print_notices(&notices.unwrap_or_default());
        let title = self.title.unwrap_or_else(|| format!("Report on {}", shown_name(&self.model)));
        let page = jam_report::Report { title: &title, model: &model, rows: rows.as_ref() }.page();
        if is_printed {
            return print_text(&page);
        }
        let written = write_atomically(&self.out, |out| out.write_all(page.as_bytes()));
        written.with_context(|| format!("cannot write {}", self.out.display()))?;
        eprintln!("Saved {}. Open it in a browser.", self.out.display());
        Ok(())
    }
}
