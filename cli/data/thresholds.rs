//! `jam thresholds`: shows or changes when a model's decision is `review` or `block`, without retraining.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};
use jam_api::choose_cutoffs;
use jam_learn::metrics::Revision;
use jam_model::{Model, Summary};
use jam_proto::federation::check_model_name;

use crate::WrongCall;
use crate::flags::{ClientFlags, ReadFlags, RuleFlags, SideFlags, load_for_site};
use crate::models::figures;
use crate::paths::check_writable;
use crate::print::{print_json, print_notices, print_text};
use crate::registry::revise_thresholds;
use crate::threads::{thread_count, use_threads};

#[derive(clap::Args)]
#[command(after_help = "With no rule, it shows the thresholds and changes nothing.

Examples:
  jam thresholds model.jam --review-budget 100/day --block-precision 95%
  jam thresholds --credentials admin.pem --name fraud --site north --review-cost 8")]
pub struct Thresholds {
    /// The model file to show or change
    #[arg(required_unless_present = "name", conflicts_with_all = ["name", "version"])]
    model: Option<PathBuf>,
    /// Show or change this site's own thresholds [default: the common ones, or with a site's credentials its own]
    #[arg(long, value_name = "NAME")]
    site: Option<String>,
    /// Go back to the default rules, or for a site to the common thresholds
    #[arg(long)]
    reset: bool,
    /// Choose on these labelled rows, which the model has not learned from [default: its held-out rows]
    #[arg(long, value_name = "FILE")]
    on: Vec<PathBuf>,
    /// The column of true classes in those rows [default: the one the model was trained on]
    #[arg(long, value_name = "COLUMN", requires = "on")]
    label: Option<String>,
    /// Write the changed model here, and leave the file as it is
    #[arg(long, value_name = "MODEL.jam", conflicts_with = "name")]
    out: Option<PathBuf>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = thread_count)]
    threads: Option<std::num::NonZeroU16>,
    /// Choosing draws no random numbers. Scripts may still pass every command the same seed.
    #[arg(long, hide = true)]
    seed: Option<u64>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    rules: RuleFlags,
    #[command(flatten, next_help_heading = "At a coordinator, in place of a file")]
    client: ClientFlags,
    /// The model's name
    #[arg(long, value_name = "NAME", value_parser = check_model_name)]
    name: Option<String>,
    /// [default: the version being served]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    #[command(flatten)]
    side: SideFlags,
    #[command(flatten)]
    read: ReadFlags,
}

impl Thresholds {
    pub fn run(self) -> anyhow::Result<()> {
        use_threads(self.threads)?;
        let side = self.side.names();
        if self.on.is_empty() && (side.set_apart().next().is_some() || self.side.period().is_bounded()) {
            bail!(WrongCall("--time, --since, --until, --group and --weight are for the rows of --on FILE".into()));
        }
        let (summary, done) = match (&self.model, &self.name) {
            (Some(path), _) => self.in_file(path)?,
            (None, name) => self.at_coordinator(name.as_deref().unwrap_or_default())?,
        };
        let Some(decisions) = &summary.thresholds else {
            bail!("the model has no thresholds; give it some with a rule, such as --review-score 0.2");
        };
        self.site.iter().try_for_each(|site| summary.require_site(site)).map_err(|problem| anyhow!(problem))?;
        let decisions = self.site.as_ref().map_or_else(|| decisions.clone(), |site| decisions.for_site(site));
        if self.json {
            return print_json(&decisions);
        }
        let mut paragraphs =
            vec![figures::decisions(&decisions.common, summary.figures().filter(|_| self.site.is_none()))];
        paragraphs.extend(figures::own_thresholds(&decisions, usize::MAX).into_iter().chain(done));
        print_text(&(paragraphs.join("\n\n") + "\n"))
    }

    /// `None` if the call asks for no change.
    fn revision(&self, model: &Model) -> anyhow::Result<Option<Revision>> {
        model.require_classifier()?;
        let (change, side, site) = (self.rules.change(), self.side.names(), self.site.clone());
        if change.is_empty() && side.amount.is_none() && !self.reset && self.on.is_empty() {
            return Ok(None);
        }
        let mut revision = Revision { change, amount: side.amount.clone(), site, reset: self.reset, cutoffs: None };
        let rules = revision.rules(&model.summary).map_err(|problem| WrongCall(problem.into()))?;
        if side.amount.is_some() && rules.cost.is_none() {
            bail!(WrongCall("--amount needs --review-cost, what one review costs".into()));
        }
        if !self.on.is_empty() {
            let (cutoffs, notices) =
                choose_cutoffs(model, &rules, &self.on, &self.side.rows(self.label.clone(), &self.read))?;
            print_notices(&notices);
            revision.cutoffs = Some(cutoffs);
        }
        Ok(Some(revision))
    }

    fn in_file(&self, path: &Path) -> anyhow::Result<(Summary, Option<String>)> {
        if self.client.was_typed() {
            bail!(WrongCall("give either a model file, or --coordinator with --name, but not both".into()));
        }
        let (mut model, out) = (load_for_site(path, None)?, self.out.as_deref().unwrap_or(path));
        let Some(revision) = self.revision(&model)? else {
            let idle = || WrongCall("--out needs a change to write, such as --review-fpr 0.5%".into()).into();
            return if self.out.is_some() { Err(idle()) } else { Ok((model.summary, None)) };
        };
        check_writable(out, &self.on)?;
        revision.apply(&mut model.summary, true).map_err(|problem| anyhow!("{}: {problem}", path.display()))?;
        model.save(out).with_context(|| format!("cannot write {}", out.display()))?;
        Ok((model.summary, Some(format!("Saved {}.", out.display()))))
    }

    fn at_coordinator(&self, name: &str) -> anyhow::Result<(Summary, Option<String>)> {
        let model = self.client.run(async |client| Ok(client.fetch(name, self.version).await?))?;
        let Some(revision) = self.revision(&model)? else { return Ok((model.summary, None)) };
        let (version, summary) =
            self.client.run(async |client| revise_thresholds(client, name, self.version, &model, &revision).await)?;
        Ok((
            summary,
            Some(format!("Version {version} of {name} now decides this way, as will later ones by the same rules.")),
        ))
    }
}
