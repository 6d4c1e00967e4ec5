//! `jam clean`: a file without the rows whose labels are probably wrong.

use std::io::{self, Write};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use jam_api::{CleanedRows, clean};
use jam_federate::Cleaned;
use jam_io::{FileKind, Out};
use jam_learn::{ClassCounts, Cleaning, Filter};
use jam_model::text::{counted, printable, with_commas};
use jam_table::ReadOptions;

use crate::WrongCall;
use crate::flags::ReadFlags;
use crate::output::deliver;
use crate::paths::{check_distinct, check_outside_inputs, check_writable_as};
use crate::print::{plain_table, print_notices};
use crate::threads::{thread_count, use_threads};

const EXAMPLES: &str = "Examples:
  jam clean payments.csv --label fraud
  jam clean payments.csv --label fraud --filter majority --out kept.csv --removed doubtful.csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Clean {
    /// A file or folder of labelled rows; `-` is standard input. It is never changed
    file: PathBuf,
    /// The column whose values may be wrong
    #[arg(long, env = "JAM_LABEL", value_name = "COLUMN")]
    label: String,
    /// `consensus` removes a row that all three classifiers get wrong, and `majority` one that two do
    #[arg(long, value_name = "NAME", default_value = "consensus")]
    filter: Filter,
    /// Where to write the rows that stay, as they were written; `-` is standard output [default: only report]
    #[arg(long, value_name = "KEPT.csv")]
    out: Option<PathBuf>,
    /// Where to write the rows that go
    #[arg(long, value_name = "REMOVED.csv")]
    removed: Option<PathBuf>,
    /// Remove rows of a rare class even if over a fifth of it looks mislabelled, as real fraud often does
    #[arg(long)]
    include_rare: bool,
    /// Columns that are not features. They are still written
    #[arg(long, env = "JAM_IGNORE", value_name = "A,B", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// The same rows and seed give the same result
    #[arg(long, env = "JAM_SEED", value_name = "N", default_value_t = 0)]
    seed: u64,
    /// [default: one for each core]
    #[arg(long, env = "JAM_THREADS", value_name = "N", value_parser = thread_count)]
    threads: Option<NonZeroU16>,
    #[command(flatten)]
    read: ReadFlags,
}

impl Clean {
    pub fn run(self) -> anyhow::Result<()> {
        self.check_call()?;
        use_threads(self.threads)?;
        let read = ReadOptions { label: Some(self.label.clone()), ignore: self.ignore.clone(), ..self.read.options() };
        let cleaning = Cleaning { filter: self.filter, spares_rare_classes: !self.include_rare, seed: self.seed };
        let cleaned = clean(&self.file, &read, cleaning)?;
        print_notices(&cleaned.notices);
        let rows = self.outputs().next().map(|_| CleanedRows::new(&self.file, &read, &cleaned)).transpose()?;
        let write = |removed, path: &Path, out: Out<'_>| -> anyhow::Result<()> {
            Ok(rows.as_ref().map_or(Ok(()), |rows| rows.write(removed, path, out))?)
        };
        let write_removed =
            || self.removed.iter().try_for_each(|path| deliver(Some(path), |out| write(true, path, out)));
        match &self.out {
            // One inside the other, so that a failure in either leaves neither.
            Some(path) => deliver(Some(path), |out| write(false, path, out).and_then(|()| write_removed()))?,
            None => write_removed()?,
        }

        let report = if self.json { self.as_json(&cleaned)? } else { self.in_words(&cleaned) };
        let rows_took_stdout = self.outputs().any(|(_, path)| path == Path::new("-"));
        Ok(if rows_took_stdout { writeln!(io::stderr(), "{report}") } else { writeln!(io::stdout(), "{report}") }?)
    }

    fn outputs(&self) -> impl Iterator<Item = (&'static str, &PathBuf)> {
        [("--out", &self.out), ("--removed", &self.removed)]
            .into_iter()
            .filter_map(|(flag, path)| Some((flag, path.as_ref()?)))
    }

    fn check_call(&self) -> anyhow::Result<()> {
        let wrong = |problem: String| Err(WrongCall(problem).into());
        if self.read.query.is_some() {
            return wrong("a query may give its rows in another order each time; export them to a file first".into());
        }
        check_distinct([("--out", self.out.as_deref()), ("--removed", self.removed.as_deref())])?;
        for (flag, path) in self.outputs().filter(|(_, path)| *path != Path::new("-")) {
            if FileKind::of(path).is_some_and(|kind| !kind.is_text()) {
                let shown = path.display();
                return wrong(format!("{flag} {shown}: rows are written as plain text; end the name in .csv"));
            }
            check_outside_inputs(flag, path, std::slice::from_ref(&self.file))?;
            check_writable_as(flag, path, &[])?;
        }
        Ok(())
    }

    fn as_json(&self, cleaned: &Cleaned) -> anyhow::Result<String> {
        let class = |(class, ClassCounts { rows, flagged, removed, is_spared }): &(String, ClassCounts)| serde_json::json!({"class": class, "rows": rows, "flagged": flagged, "removed": removed, "spared_as_rare": is_spared});
        let (rows, removed) = (cleaned.is_removed.len() as u64, total(cleaned, |class| class.removed));
        Ok(serde_json::to_string_pretty(&serde_json::json!({
            "filter": self.filter,
            "rows": rows,
            "unlabelled": rows - total(cleaned, |class| class.rows),
            "kept": rows - removed,
            "removed": removed,
            "classes": cleaned.classes.iter().map(class).collect::<Vec<_>>(),
        }))?)
    }

    fn in_words(&self, cleaned: &Cleaned) -> String {
        let line = |(class, counts): &(String, ClassCounts)| {
            let share = format!("{:.1}%", 100.0 * counts.removed as f64 / counts.rows as f64);
            let numbers = [counts.rows, counts.flagged, counts.removed].map(with_commas);
            [printable(class)].into_iter().chain(numbers).chain([share]).collect()
        };
        let header = ["Class", "Rows", "Flagged", "Removed", "Share"];
        let mut lines = vec![plain_table(&header, 1..5, cleaned.classes.iter().map(line)), String::new()];
        for (class, counts) in cleaned.classes.iter().filter(|(_, counts)| counts.flagged > counts.removed) {
            let (class, spared) = (printable(class), counted(counts.flagged - counts.removed, "flagged row"));
            lines.push(match counts.is_spared {
                true => format!("Class `{class}` is rare, and rare rows look like noise, so it keeps its {spared}; --include-rare overrides that."),
                false => format!("Class `{class}` keeps {spared}, as no class may lose over half its rows or be left with under 5."),
            });
        }
        let (rows, removed) = (cleaned.is_removed.len() as u64, total(cleaned, |class| class.removed));
        let unlabelled = rows - total(cleaned, |class| class.rows);
        lines.extend((unlabelled > 0).then(|| format!("{} without a label stayed.", counted(unlabelled, "row"))));
        let verb = if self.out.is_some() { "removed" } else { "would remove" };
        lines.push(format!(
            "The {} filter {verb} {} of {}.",
            self.filter.name(),
            with_commas(removed),
            counted(rows, "row")
        ));
        lines.extend(
            self.outputs()
                .next()
                .is_none()
                .then(|| "Add --out KEPT.csv or --removed REMOVED.csv to write them.".into()),
        );
        lines.join("\n")
    }
}

fn total(cleaned: &Cleaned, count: fn(&ClassCounts) -> u64) -> u64 {
    cleaned.classes.iter().map(|(_, counts)| count(counts)).sum()
}
