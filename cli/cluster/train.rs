//! `jam train`: its flags, and what it prints.

use std::num::NonZeroU16;
use std::path::PathBuf;

use anyhow::bail;
use jam_api::{Division, MOST_SITES, TrainOptions};
use jam_federate::{JobSpec, Meta, Policy, Share, SumKind};
use jam_learn::Settings;
use jam_learn::detect::{DetectorSpec, Purpose};
use jam_model::Summary;

use super::local::{launch, train_locally};
use super::progress::ProgressLine;
use super::remote::{RemoteFlags, Stored};
use crate::WrongCall;
use crate::flags::{ReadFlags, RowFlags, RuleFlags};
use crate::paths::{cannot_write, check_writable};
use crate::print::{print_json, print_text};
use crate::threads::thread_count;

#[derive(clap::Args)]
pub struct Train {
    /// One file or folder for each site; `-` is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The column to predict
    #[arg(long, env = "JAM_LABEL", value_name = "COLUMN")]
    label: String,
    /// Where to write the model
    #[arg(long, value_name = "MODEL.jam")]
    out: Option<PathBuf>,
    /// The class that `score` is about [default: of two, the one spelt like 1, yes or fraud, else a clearly rarer one]
    #[arg(long, env = "JAM_POSITIVE", value_name = "VALUE", allow_negative_numbers = true)]
    positive: Option<String>,
    /// Columns that are not features
    #[arg(long, env = "JAM_IGNORE", value_name = "A,B", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
    /// Show the columns and classes that the sites would agree on, and train nothing
    #[arg(long)]
    dry_run: bool,

    /// The learners to fit, which `jam learners` lists [default: chosen by the data's size]
    #[arg(long, env = "JAM_LEARNERS", value_name = "A,B", value_delimiter = ',', help_heading = "Learning")]
    learners: Vec<String>,
    /// How members are combined: stack, vote, weighted-vote, class-attribute, arbiter, arbiter-tree, experts, or none
    /// for exactly one member
    #[arg(long, env = "JAM_META", value_name = "NAME", default_value = "stack", help_heading = "Learning")]
    meta: Meta,
    /// A learner's setting, such as joint-booster.trees=200 (repeatable)
    #[arg(long, value_name = "LEARNER.KEY=VALUE", help_heading = "Learning")]
    set: Vec<String>,
    /// Add a `novelty` output, which says when a row is unlike all training rows; =METHOD picks one of `jam outliers`
    #[arg(long, value_name = "METHOD", num_args = 0..=1, require_equals = true, default_missing_value = "auto")]
    #[arg(help_heading = "Learning")]
    novelty: Option<String>,
    /// Have each site leave out the training rows whose labels look wrong: `consensus`, or the bolder `majority`
    #[arg(long, env = "JAM_CLEAN", value_name = "FILTER", help_heading = "Learning")]
    clean: Option<jam_learn::Filter>,
    /// The same rows and seed give the same model
    #[arg(long, env = "JAM_SEED", value_name = "N", default_value_t = 0, help_heading = "Learning")]
    seed: u64,

    #[command(flatten)]
    rows: RowFlags,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten)]
    local: LocalFlags,
    #[command(flatten, next_help_heading = "Across a coordinator's sites")]
    remote: RemoteFlags,
    #[command(flatten)]
    read: ReadFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "From files")]
pub struct LocalFlags {
    /// Pool the files, and divide their rows among N sites
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_SITES)))]
    sites: Option<u16>,
    /// Pool the files, and make a site of each value of this column
    #[arg(long, value_name = "COLUMN", conflicts_with = "sites")]
    site_column: Option<String>,
    /// `exact`, or `guarded` to see what a federation's agents would get by default [default: exact]
    #[arg(long, value_name = "KIND")]
    sums: Option<SumKind>,
    /// What may leave each site: `all`, `sums` or `models` [default: all]
    #[arg(long, value_name = "WHAT")]
    share: Option<Share>,
    /// The fewest people that a model's part or a category's name may describe; 1 turns this off [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    cohort: Option<u32>,
    /// Threads for all the sites together [default: one for each core]
    #[arg(long, env = "JAM_THREADS", value_name = "N", value_parser = thread_count)]
    pub threads: Option<NonZeroU16>,
}

impl Train {
    pub fn run(self) -> anyhow::Result<()> {
        let spec = self.spec()?;
        self.local.check_call(&self.files, &self.remote, &self.read)?;
        if !self.files.is_empty() && self.out.is_none() && !self.dry_run {
            bail!(WrongCall("say where to write the model, as in --out model.jam".into()));
        }
        if self.dry_run {
            let summary = if self.files.is_empty() {
                self.remote.survey(&spec)?
            } else {
                launch(&self.files, &self.options(spec), self.local.threads)?.survey()?
            };
            return if self.json { print_json(&summary) } else { print_text(&super::survey::render(&summary)) };
        }
        if let Some(out) = &self.out {
            check_writable(out, &self.files)?;
        }
        let (model, stored) = match self.files.is_empty() {
            true => self.remote.train(&spec).map(|(model, stored)| (model, Some(stored)))?,
            false => (train_locally(&self.files, &self.options(spec), self.local.threads)?, None),
        };
        if let Some(out) = &self.out {
            model.save(out).map_err(|error| cannot_write(out, &error))?;
        }
        self.print(&model.summary, stored)
    }

    /// What `jam compare` does with these flags.
    pub fn compare(self) -> anyhow::Result<()> {
        if self.out.is_some() || self.remote.name.is_some() || self.novelty.is_some() {
            bail!(WrongCall("`jam compare` keeps no model; --out, --name and --novelty are for `jam train`".into()));
        } else if self.dry_run {
            return self.run();
        }
        let spec = self.spec()?;
        self.local.check_call(&self.files, &self.remote, &self.read)?;
        let board = if self.files.is_empty() {
            self.remote.compare(&spec)?
        } else {
            let progress = ProgressLine::new();
            launch(&self.files, &self.options(spec), self.local.threads)?.compare(&mut |step| progress.show(step))?
        };
        super::compare::print(&board, self.meta, self.json)
    }

    fn spec(&self) -> anyhow::Result<JobSpec> {
        let spec = JobSpec {
            label: self.label.clone(),
            positive: self.positive.clone(),
            ignore: names(&self.ignore),
            categorical: names(&self.read.categorical),
            numeric: names(&self.read.numeric),
            missing: self.read.missing.clone(),
            learners: names(&self.learners),
            meta: self.meta,
            settings: Settings::parse(self.set.iter().map(String::as_str))?,
            seed: self.seed,
            clean: self.clean,
            rows: self.rows.spec(),
            rules: self.rules.change(),
            detector: self.novelty.as_deref().map(|method| DetectorSpec::new(Purpose::Novelty, method)),
        };
        spec.check()?;
        // At a coordinator, the amount may carry over from the serving version.
        if !self.files.is_empty() {
            let amount = spec.rows.side.amount.as_deref();
            spec.rules.applied_to(&Default::default(), amount).map_err(|why| WrongCall(why.into()))?;
        }
        Ok(spec)
    }

    fn options(&self, job: JobSpec) -> TrainOptions {
        self.local.options(job, &self.read)
    }

    fn print(&self, summary: &Summary, stored: Option<Stored>) -> anyhow::Result<()> {
        #[derive(serde::Serialize)]
        struct Report<'a> {
            #[serde(flatten)]
            stored: Option<Stored>,
            #[serde(flatten)]
            summary: &'a Summary,
            #[serde(skip_serializing_if = "Option::is_none")]
            warning: Option<String>,
        }
        let warning = summary.warning().map(|warning| format!("the model {warning}"));
        let warn = || warning.iter().for_each(|warning| eprintln!("\nWARNING: {warning}."));
        if self.json {
            return print_json(&Report { stored, summary, warning: warning.clone() }).map(|()| warn());
        }
        let mut text = crate::models::summary::render(summary) + "\n";
        text.extend(stored.as_ref().map(Stored::in_words));
        if let Some(out) = &self.out {
            text += &format!("Saved {0}. Next: jam predict {0} FILE\n", out.display());
        }
        print_text(&text).map(|()| warn())
    }
}

impl LocalFlags {
    /// A flag that would do nothing is refused, since its user may be relying on it.
    pub fn check_call(&self, files: &[PathBuf], remote: &RemoteFlags, read: &ReadFlags) -> Result<(), WrongCall> {
        let wrong = |problem: &str| Err(WrongCall(problem.into()));
        let LocalFlags { sites, site_column, sums, share, cohort, threads: _ } = self;
        let for_files = ReadFlags { categorical: Vec::new(), missing: Vec::new(), ..read.clone() };
        if !files.is_empty() {
            if remote.was_typed() {
                return wrong("give either data files, or --coordinator with --name and --min-sites, but not both");
            }
        } else if !remote.client.is_given() {
            return wrong("give one data file for each site, or a --coordinator whose sites hold the data");
        } else if sites.is_some() || site_column.is_some() {
            return wrong("--sites and --site-column divide files; a coordinator's sites are its agents");
        } else if sums.is_some() || share.is_some() || cohort.is_some() {
            return wrong("--sums, --share and --cohort are for each site's owner to set, on `jam agent`");
        } else if let Some(flag) = for_files.to_arguments().first() {
            let flag = flag.split('=').next().unwrap_or_default();
            return wrong(&format!("{flag} says how files are read, so it belongs on `jam agent`"));
        }
        Ok(())
    }

    pub fn options(&self, job: JobSpec, read: &ReadFlags) -> TrainOptions {
        let usual = Policy::default();
        let terms = Policy {
            sums: self.sums.unwrap_or(usual.sums),
            share: self.share.unwrap_or(usual.share),
            cohort: self.cohort.unwrap_or(usual.cohort),
            ..usual
        };
        let sites = self.sites.map(Division::Evenly).or(self.site_column.clone().map(Division::ByColumn));
        TrainOptions { job, sites: sites.unwrap_or_default(), terms, read: read.options() }
    }

    /// Whether even one file must be a site. What is saved has the usual cohort, unless --cohort is 1.
    pub fn needs_sites(&self, is_saved: bool) -> bool {
        let has_cohort = self.cohort.map_or(is_saved, |cohort| cohort > 1);
        self.sites.is_some()
            || self.site_column.is_some()
            || self.share.is_some()
            || self.sums == Some(SumKind::Guarded)
            || has_cohort
    }
}

/// Without outer spaces, and without the empty ones.
pub fn names(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
}
