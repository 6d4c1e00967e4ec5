//! `jam train`: its flags, and what it prints.

use std::io::Write;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use jam_learn::{JobSpec, Meta, Policy, Settings, Share};
use jam_model::Summary;

use super::local::{Division, LocalJob, MAX_LOCAL_SITES, train_locally};
use crate::WrongCall;
use crate::data::ReadFlags;

#[derive(clap::Args)]
pub struct Train {
    /// One file or folder for each site; `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The column to predict
    #[arg(long, env = "JAM_LABEL", value_name = "COLUMN")]
    label: String,
    /// Where to write the model
    #[arg(long, value_name = "MODEL.jam", required = true)]
    out: Option<PathBuf>,
    /// The class that `score` is about [default: the rarer of two]
    #[arg(long, env = "JAM_POSITIVE", value_name = "VALUE", allow_negative_numbers = true)]
    positive: Option<String>,
    /// Columns that are not features
    #[arg(long, env = "JAM_IGNORE", value_name = "A,B", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,

    /// The learners to fit [default: chosen by the data's size]
    #[arg(long, env = "JAM_LEARNERS", value_name = "A,B", value_delimiter = ',', help_heading = "Learning")]
    learners: Vec<String>,
    /// How members are combined: `stack`, or `none` for exactly one member
    #[arg(long, env = "JAM_META", value_name = "NAME", default_value = "stack", help_heading = "Learning")]
    meta: Meta,
    /// A learner's setting, such as joint-booster.trees=200 (repeatable)
    #[arg(long, value_name = "LEARNER.KEY=VALUE", help_heading = "Learning")]
    set: Vec<String>,
    /// The same rows and seed give the same model
    #[arg(long, env = "JAM_SEED", value_name = "N", default_value_t = 0, help_heading = "Learning")]
    seed: u64,

    #[command(flatten)]
    local: LocalFlags,
    #[command(flatten)]
    read: ReadFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "From files")]
struct LocalFlags {
    /// Pool the files, and divide their rows among N sites
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MAX_LOCAL_SITES)))]
    sites: Option<u16>,
    /// Pool the files, and make a site of each value of this column
    #[arg(long, value_name = "COLUMN", conflicts_with = "sites")]
    site_column: Option<String>,
    /// What may leave each site: `all`, `sums` or `models` [default: all]
    #[arg(long, value_name = "WHAT")]
    share: Option<Share>,
    /// The fewest rows that a model's part or a category's name may describe; 1 turns this off [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    cohort: Option<u32>,
    /// Threads for all the sites together [default: one for each core]
    #[arg(long, env = "JAM_THREADS", value_name = "N", value_parser = super::thread_count)]
    threads: Option<NonZeroU16>,
}

impl Train {
    pub fn run(self) -> anyhow::Result<()> {
        let spec = self.spec()?;
        if let Some(out) = &self.out {
            check_writable(out, &self.files)?;
        }
        let model = train_locally(self.local_job(spec))?;
        if let Some(out) = &self.out {
            model.save(out).map_err(|error| cannot_write(out, &error))?;
        }
        self.print(&model.summary)
    }

    fn spec(&self) -> anyhow::Result<JobSpec> {
        let names = |names: &[String]| {
            names.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
        };
        let spec = JobSpec {
            label: self.label.clone(),
            positive: self.positive.clone(),
            ignore: names(&self.ignore),
            categorical: names(&self.read.categorical),
            missing: self.read.missing.clone(),
            learners: names(&self.learners),
            meta: self.meta,
            settings: Settings::parse(self.set.iter().map(String::as_str))?,
            seed: self.seed,
        };
        spec.check()?;
        Ok(spec)
    }

    fn local_job(&self, spec: JobSpec) -> LocalJob {
        let (LocalFlags { sites, site_column, share, cohort, threads }, usual) = (&self.local, Policy::default());
        let policy = Policy {
            share: share.unwrap_or(usual.share),
            cohort: cohort.unwrap_or(usual.cohort),
            categorical: spec.categorical.clone(),
        };
        let division = sites.map(Division::Evenly).or(site_column.clone().map(Division::ByColumn)).unwrap_or_default();
        LocalJob { files: self.files.clone(), spec, policy, division, read: self.read.clone(), threads: *threads }
    }

    fn print(&self, summary: &Summary) -> anyhow::Result<()> {
        let mut stdout = std::io::stdout().lock();
        if self.json {
            return Ok(writeln!(stdout, "{}", serde_json::to_string_pretty(summary)?)?);
        }
        write!(stdout, "{}", crate::models::summary::render(summary))?;
        if let Some(out) = &self.out {
            writeln!(stdout, "\nSaved {0}. Next: jam predict {0} FILE", out.display())?;
        }
        Ok(())
    }
}

fn cannot_write(out: &Path, error: &std::io::Error) -> anyhow::Error {
    anyhow::anyhow!("{}: the model cannot be written there: {}", out.display(), error.kind())
}

/// Finds out before the training, not after it.
fn check_writable(out: &Path, inputs: &[PathBuf]) -> anyhow::Result<()> {
    let real = out.canonicalize().unwrap_or_else(|_| out.to_owned());
    if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real)) {
        bail!(WrongCall(format!("--out {} is one of the data files; name another file", out.display())));
    }
    if real.is_dir() || out.as_os_str().as_encoded_bytes().ends_with(b"/") || out == Path::new("-") {
        bail!(WrongCall(format!("--out {} is not a file's name; give one such as model.jam", out.display())));
    }
    if real.metadata().is_ok_and(|found| !found.is_file()) {
        return Ok(());
    }
    let folder = real.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder
        .is_dir()
        .then_some(())
        .with_context(|| format!("{}: there is no folder {}", out.display(), folder.display()))?;
    tempfile::tempfile_in(folder).map(drop).map_err(|error| cannot_write(out, &error))
}
