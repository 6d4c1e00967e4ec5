//! `jam outliers`: its flags, and where its detector is fitted.

mod listing;

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use jam_learn::detect::{Detected, DetectorSpec, Method, Purpose, detect_in};
use jam_learn::{JobSpec, RowSpec, Settings};
use jam_model::Model;
use jam_model::text::{counted, printable, with_commas};
use jam_table::{ReadOptions, keep_pipes, read_table};

use self::listing::{Listing, Tally};
use super::local::train_locally;
use super::remote::RemoteFlags;
use super::train::{LocalFlags, names};
use crate::WrongCall;
use crate::data::ReadFlags;
use crate::data::results::{Format, write_to};
use crate::paths::{cannot_write, check_distinct, check_writable_as};
use crate::print::{print_json, print_text};
use crate::threads::join_threads;

const EXAMPLES: &str = "\
Examples:
  jam outliers payments.csv --keep id --out scores.csv
  jam outliers today.csv --normal last-month.csv --method lof --model usual.jam";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, after_long_help = methods() + "\n" + EXAMPLES)]
pub struct Outliers {
    /// The rows to score; each file or folder is a site, and `-` is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Fit on these known-good rows, not on the rows to score (repeatable, once for each site)
    #[arg(long, value_name = "FILE")]
    normal: Vec<PathBuf>,
    /// The detector; --help lists them
    #[arg(long, value_name = "NAME", default_value = "auto")]
    method: String,
    /// A method's setting, such as lof.k=30 (repeatable)
    #[arg(long, value_name = "METHOD.KEY=VALUE")]
    set: Vec<String>,
    /// The share of rows to flag; with --normal, the share of good rows that may be
    #[arg(long, value_name = "SHARE", default_value_t = DetectorSpec::USUAL_RATE, allow_negative_numbers = true)]
    rate: f64,
    /// Columns not to look at
    #[arg(long, env = "JAM_IGNORE", value_name = "A,B", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Columns to copy to the output as they are written, such as an id
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    keep: Vec<String>,
    /// Name up to N columns that make each flagged row odd, as reason_1, contribution_1 and so on
    #[arg(long, value_name = "N", default_value_t = 3)]
    reasons: usize,
    /// Where to write the scores: CSV, or by its extension TSV or Parquet [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Save the detector, for `jam predict` and `jam serve`; it is then built on means of --cohort rows, not on rows
    #[arg(long, value_name = "MODEL.jam")]
    model: Option<PathBuf>,
    /// Print the summary as JSON; the scores then go only to --out
    #[arg(long)]
    json: bool,
    /// The same rows and seed give the same scores
    #[arg(long, env = "JAM_SEED", value_name = "N", default_value_t = 0)]
    seed: u64,

    #[command(flatten)]
    local: LocalFlags,
    #[command(flatten, next_help_heading = "Across a coordinator's sites")]
    remote: RemoteFlags,
    #[command(flatten)]
    read: ReadFlags,
}

fn methods() -> String {
    let mut text = String::from("Methods, and their settings with the defaults in brackets:\n");
    for method in Method::ALL {
        let _ = writeln!(text, "  {:<18} {}", method.name, method.about);
        method.settings.iter().for_each(|setting| _ = writeln!(text, "{:21}.{}: {}", "", setting.key, setting.about));
    }
    text + "The last seven are ensembles. `subsampling:lof` makes one of knn, density, lof, abod or parzen.\n"
}

/// What `--json` prints.
#[derive(serde::Serialize)]
struct Report<'a, T> {
    #[serde(flatten)]
    outcome: T,
    #[serde(flatten)]
    summary: &'a jam_model::Summary,
}

impl Outliers {
    pub fn run(self) -> anyhow::Result<()> {
        let spec = self.spec()?;
        self.local.check_call(&self.files, &self.remote, &self.read)?;
        self.check_outputs()?;
        if self.files.is_empty() { self.run_remotely(&spec) } else { self.run_on_files(spec) }
    }

    fn spec(&self) -> anyhow::Result<JobSpec> {
        let purpose = if self.normal.is_empty() { Purpose::Outliers } else { Purpose::Normal };
        let settings = Settings::parse_pairs(self.set.iter().map(String::as_str))?;
        let spec = JobSpec {
            label: JobSpec::NO_LABEL.into(),
            ignore: names(&self.ignore),
            categorical: names(&self.read.categorical),
            numeric: names(&self.read.numeric),
            missing: self.read.missing.clone(),
            seed: self.seed,
            rows: RowSpec { no_time: true, ..RowSpec::default() },
            detector: Some(DetectorSpec { settings, rate: self.rate, ..DetectorSpec::new(purpose, &self.method) }),
            ..JobSpec::default()
        };
        spec.check()?;
        Ok(spec)
    }

    /// Finds out before the fitting, not after it.
    fn check_outputs(&self) -> anyhow::Result<()> {
        let inputs = [&self.files[..], &self.normal, self.remote.client.credentials.as_slice()].concat();
        let out = self.out.as_deref().filter(|out| *out != Path::new("-"));
        if self.json && self.out.is_some() && out.is_none() {
            bail!(WrongCall("--json takes standard output, so give --out a file".into()));
        }
        let outputs = [("--out", out), ("--model", self.model.as_deref())];
        check_distinct(outputs)?;
        Format::of(out)?;
        for (flag, path) in outputs {
            path.map_or(Ok(()), |path| check_writable_as(flag, path, &inputs))?;
        }
        Ok(Listing::check_keep(&self.keep, self.reasons)?)
    }

    fn save(&self, model: &Model) -> anyhow::Result<()> {
        self.model.iter().try_for_each(|path| model.save(path).map_err(|error| cannot_write(path, &error)))
    }

    fn run_remotely(&self, spec: &JobSpec) -> anyhow::Result<()> {
        if self.out.is_some() || !self.keep.is_empty() || !self.normal.is_empty() {
            let problem = "with --coordinator, rows and their scores stay at the sites, so --out, --keep and --normal \
                           have no use; each site runs `jam fetch` and `jam predict`";
            bail!(WrongCall(problem.into()));
        }
        let (model, stored) = self.remote.train(spec)?;
        self.save(&model)?;
        if self.json {
            return print_json(&Report { outcome: stored, summary: &model.summary });
        }
        let name = &stored.name;
        let next = format!("Each site scores its own rows: jam fetch {name} --out {name}.jam, then jam predict\n");
        print_text(&format!("{}\n{}{next}", crate::models::summary::render(&model.summary), stored.in_words()))
    }

    fn run_on_files(&self, spec: JobSpec) -> anyhow::Result<()> {
        let is_fitted_on_files = self.normal.is_empty();
        let sources = if is_fitted_on_files { self.files.len() } else { self.normal.len() };
        let at_sites = sources > 1 || self.local.needs_sites(self.model.is_some());
        let is_read_twice = is_fitted_on_files && (at_sites || !self.keep.is_empty());
        if self.files.iter().chain(&self.normal).filter(|file| *file == Path::new("-")).count() > 1 {
            bail!(WrongCall("standard input (`-`) can be read only once".into()));
        } else if is_read_twice {
            keep_pipes(&self.files)?;
        }
        let fitted_on = if is_fitted_on_files { &self.files } else { &self.normal };

        let Detected { model, columns, scores } = if at_sites {
            let model = train_locally(self.local.job(fitted_on, spec, &self.read))?;
            Detected { model, columns: Vec::new(), scores: Vec::new() }
        } else {
            join_threads(self.local.threads);
            let loaded = read_table(fitted_on, &ReadOptions { ignore: spec.ignore.clone(), ..self.read.options() })?;
            let mut detected = detect_in(loaded.table, &spec).with_context(|| self.fitted_file())?;
            detected.model.summary.conventions.get_or_insert_default().remember(&self.read.options());
            detected.model.summary.notices.splice(..0, loaded.notices);
            detected
        };
        let options = jam_model::Scorer::new(&model).read_options(self.read.options());
        let mut listing = Listing::new(&model, &self.keep, self.reasons, &options);
        let mut list = |format, out: &mut (dyn std::io::Write + Send)| match scores.is_empty() {
            true => listing.score_files(&self.files, is_fitted_on_files, format, out),
            false => listing.list_scores(&self.files, &columns, &scores, format, out),
        };
        let mut save_and_list = |format, out: &mut (dyn std::io::Write + Send)| {
            // First, since a reader such as `head` may end the listing early.
            self.save(&model).and_then(|()| list(format, out))
        };
        match &self.out {
            None if self.json => save_and_list(Format::of(None)?, &mut std::io::sink())?,
            out => write_to(out.as_deref(), &[], save_and_list)?,
        }
        self.report(&model, listing.tally)
    }

    fn fitted_file(&self) -> String {
        let file = self.normal.first().unwrap_or(&self.files[0]);
        if file == Path::new("-") { "standard input".into() } else { printable(&file.to_string_lossy()) }
    }

    fn report(&self, model: &Model, tally: Tally) -> anyhow::Result<()> {
        let summary = &model.summary;
        let is_new = |notice: &&String| !summary.notices.iter().any(|said| said.ends_with(notice.as_str()));
        for notice in summary.notices.iter().chain(tally.notices.iter().filter(is_new)) {
            eprintln!("note: {}", printable(notice));
        }
        if self.json {
            return print_json(&Report { outcome: &tally, summary });
        }
        let (flagged, rows) = (with_commas(tally.flagged), counted(tally.scored, "row"));
        let threshold = model.detector.as_ref().map_or(0.0, |detector| detector.threshold);
        eprintln!("Flagged {flagged} of {rows}, which score above {threshold:.4} (--rate {}).", self.rate);
        if let Some(path) = &self.model {
            let holds = summary.detector.as_ref().map(crate::models::detector::contents);
            eprintln!("Saved {0}.{1} Next: jam predict {0} FILE", path.display(), holds.unwrap_or_default());
        }
        Ok(())
    }
}
