//! `jam outliers`: its flags, and what it prints.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::bail;
use jam_api::{Detection, OutlierOptions, Tally};
use jam_federate::JobSpec;
use jam_io::{Out, Sink};
use jam_learn::Settings;
use jam_learn::detect::{DetectorSpec, Method, Purpose};
use jam_model::Model;
use jam_model::text::{counted, printable, with_commas};

use super::local::train_locally;
use super::remote::RemoteFlags;
use super::train::{LocalFlags, names};
use crate::WrongCall;
use crate::flags::ReadFlags;
use crate::output::{deliver, format_of};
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
    #[arg(long, value_name = "N", default_value_t = OutlierOptions::USUAL_REASONS)]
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
        let options = self.options()?;
        options.check()?;
        self.local.check_call(&self.files, &self.remote, &self.read)?;
        self.check_outputs()?;
        if self.files.is_empty() { self.run_remotely(&options.fitting.job) } else { self.run_on_files(&options) }
    }

    fn options(&self) -> anyhow::Result<OutlierOptions> {
        let purpose = if self.normal.is_empty() { Purpose::Outliers } else { Purpose::Normal };
        let settings = Settings::parse_pairs(self.set.iter().map(String::as_str))?;
        let detector = DetectorSpec { settings, rate: self.rate, ..DetectorSpec::new(purpose, &self.method) };
        let job = JobSpec {
            ignore: names(&self.ignore),
            categorical: names(&self.read.categorical),
            numeric: names(&self.read.numeric),
            missing: self.read.missing.clone(),
            seed: self.seed,
            ..OutlierOptions::new(detector).fitting.job
        };
        Ok(OutlierOptions {
            fitting: self.local.options(job, &self.read),
            as_site: self.local.needs_sites(self.model.is_some()),
            keep: self.keep.clone(),
            reasons: self.reasons,
        })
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
        format_of(out)?;
        for (flag, path) in outputs {
            path.map_or(Ok(()), |path| check_writable_as(flag, path, &inputs))?;
        }
        Ok(())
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

    fn run_on_files(&self, options: &OutlierOptions) -> anyhow::Result<()> {
        join_threads(self.local.threads);
        let train = |sites: &[PathBuf]| train_locally(sites, &options.fitting, self.local.threads);
        let detection = Detection::fit(&self.files, &self.normal, options, train)?;
        let format = format_of(self.out.as_deref())?;
        let save_and_list = |out: Out<'_>| -> anyhow::Result<Tally> {
            // First, since a reader such as `head` may end the listing early.
            self.save(detection.model())?;
            Ok(detection.list(Sink::Stream(format, out))?)
        };
        let tally = match &self.out {
            None if self.json => save_and_list(&mut std::io::sink())?,
            out => deliver(out.as_deref(), save_and_list)?,
        };
        self.report(detection.model(), tally)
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
