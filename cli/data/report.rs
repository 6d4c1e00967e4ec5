//! `jam report`.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use jam_model::{Model, OddityCounter, OddityCounts, Scorer, write_atomically};
use jam_report::{ClassResult, Labelled, Rows};
use jam_table::bins::BinMatrix;
use jam_table::{Period, Scan, SideColumns, column_names, is_among, keep_pipes, printable, site_name, written_time};

use super::ReadFlags;
use super::evaluate::labelled::Source;
use super::evaluate::{Evaluation, measure};
use super::row_flags::SideFlags;
use super::scoring_flags::bins;
use crate::WrongCall;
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

#[derive(clap::Args, Default)]
pub struct FileFlags {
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
        let read = || read_rows(&model, &self.files, &self.flags, self.seed);
        let rows = (!self.files.is_empty()).then(read).transpose()?;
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

/// A report is passed around, so it names neither a folder nor a database's address.
fn shown_name(source: &Path) -> String {
    source
        .file_name()
        .filter(|_| source.is_file())
        .map_or_else(|| site_name(source), |name| name.to_string_lossy().into())
}

/// Such as `north.csv and 2 more, from 2026-03-01`.
fn rows_name(files: &[PathBuf], period: Period) -> String {
    let mut name = shown_name(&files[0]);
    if files.len() > 1 {
        name += &format!(" and {} more", files.len() - 1);
    }
    for (word, bound) in [("from", period.since), ("before", period.until)] {
        let Some(bound) = bound else { continue };
        let date = written_time(bound).filter(|_| bound.abs() >= Period::LEAST_CALENDAR_SECONDS);
        name += &format!(", {word} {}", date.unwrap_or_else(|| bound.to_string()));
    }
    name
}

pub fn read_rows(model: &Model, files: &[PathBuf], flags: &FileFlags, seed: u64) -> anyhow::Result<Rows> {
    let (FileFlags { label, side, read }, trained) = (flags, &model.summary);
    let name = rows_name(files, side.period());
    let (mut rows, scorer) = (Rows::new(name.clone(), &model.encoding, seed), Scorer::new(model));
    // The header is read before the rows are.
    keep_pipes(files)?;
    let columns = column_names(files, &scorer.read_options(read.options()))?;
    let is_labelled = label.is_some() || is_among(&trained.label, &columns);
    let label = label.as_ref().unwrap_or(&trained.label);
    let source = Source { files, label, read, side: side.names(), period: side.period(), trained };
    if is_labelled {
        rows.labelled = measure(&scorer, &source, seed, &mut |bins| rows.add(bins))?.map(labelled);
    } else {
        // Drift counts rows, whatever they weigh.
        let mut options = source.options(&scorer)?;
        (options.label, options.side.weight) = (None, None);
        let (counter, mut oddities) = (OddityCounter::new(&model.encoding), OddityCounts::default());
        let work = |batch: jam_table::Batch<'_>| {
            let bins = bins(&scorer, &batch);
            (counter.count(&batch.values, &bins), bins, batch.side)
        };
        let keep = |(odd, bins, side): (OddityCounts, BinMatrix, SideColumns)| {
            oddities.add(odd);
            source.show(&bins, &side, &mut |bins| rows.add(bins));
            anyhow::Ok(())
        };
        print_notices(&Scan { options: &options, inputs: scorer.inputs(), verbatim: &[] }.run(files, work, keep)?);
        print_notices(&counter.notices(&oddities));
    }
    let remedy = if source.period.is_bounded() { "widen --since or --until" } else { "check the export that wrote it" };
    ensure!(rows.count() > 0, "there are no rows in {}; {remedy}", printable(&name));
    Ok(rows)
}

fn labelled(evaluation: Evaluation) -> Labelled {
    let Evaluation { rows, unknown_class_rows, weight, log_loss, accuracy, classes, figures, .. } = evaluation;
    let classes = classes.into_iter().map(|class| ClassResult {
        name: class.name,
        rows: class.rows,
        precision: class.precision,
        recall: class.recall,
        average_precision: class.average_precision,
    });
    Labelled {
        rows,
        unknown_class_rows,
        is_weighted: weight.is_some(),
        log_loss,
        accuracy,
        classes: classes.collect(),
        figures,
    }
}
