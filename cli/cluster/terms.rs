//! An agent's terms, from its flags and from what it kept of its earlier starts.
//!
//! They are kept so that a start without a flag never shares more than the start before it.

use std::path::Path;

use anyhow::{Context, bail};
use clap::Parser;
use jam_agent::{Rename, Rows, Terms};
use jam_federate::{Share, SumKind};
use jam_proto::federation::write_secret;
use serde::{Deserialize, Serialize};

use crate::flags::ReadFlags;

const FILE: &str = "terms.json";
/// Version 2 added the kind of sums and the group, which an earlier release would pass over.
const VERSION: u32 = 2;

#[derive(clap::Args)]
#[command(next_help_heading = "What the site allows (kept in --state until changed)")]
pub struct TermsFlags {
    /// `guarded` sums carry noise, so that no row can be read from them; `exact` ones trust the coordinator with the rows
    /// [default: guarded; exact for a --shard with --min-peers 0]
    #[arg(long, env = "JAM_SUMS", value_name = "KIND")]
    sums: Option<SumKind>,
    /// What may leave: `all`, `sums` (no models of its own) or `models` (no sums for joint members) [default: all]
    #[arg(long, env = "JAM_SHARE", value_name = "WHAT")]
    share: Option<Share>,
    /// The fewest people that a model's part or a category's name may describe; 1 turns this off [default: 5]
    #[arg(long, env = "JAM_COHORT", value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    cohort: Option<u32>,
    /// The column that tells people apart, whatever a job says; it never leaves. '' takes the job's --group again
    #[arg(long, env = "JAM_GROUP", value_name = "COLUMN")]
    group: Option<String>,
    /// Send sums only when masked with this many other sites [default: 1 if invited and not a --shard, else 0]
    #[arg(long, env = "JAM_MIN_PEERS", value_name = "N")]
    min_peers: Option<u32>,
    /// The columns to offer, the label among them [default: those that the data has at the first start; all, for a --shard]
    #[arg(long, env = "JAM_COLUMNS", value_name = "A,B", value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Offer every column that the data has now
    #[arg(long, conflicts_with = "columns")]
    all_columns: bool,
    /// Forget the kept terms, or do without lost ones, and start from the defaults and these flags
    #[arg(long)]
    pub new_terms: bool,
    /// The only label that a job may have; '' allows any again
    #[arg(long, env = "JAM_LABEL", value_name = "COLUMN")]
    label: Option<String>,
    /// COLUMN=NEW renames a column, and COLUMN:CLASS=NEW a class or category (repeatable); '' renames nothing again
    #[arg(long, env = "JAM_RENAME", value_name = "OLD=NEW")]
    rename: Vec<String>,
}

/// What an agent keeps between starts.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    version: u32,
    pub terms: Terms,
    /// Only if the owner chose it, since the default follows from how the agent connects.
    chosen_min_peers: Option<u32>,
    /// Likewise. Terms that were kept before there was a choice get the default too.
    #[serde(default)]
    chosen_sums: Option<SumKind>,
    /// As arguments.
    reading: Vec<String>,
}

#[derive(Parser)]
struct Reading {
    #[command(flatten)]
    flags: ReadFlags,
}

impl Kept {
    pub fn load(state: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = state.map(|state| state.join(FILE)).filter(|path| path.exists()) else {
            // The defaults may share more than the lost terms did.
            if let Some(state) = state.filter(|state| state.join(super::agent::AUDIT_FILE).is_file()) {
                bail!(
                    "{} is gone; restore it, or give all the terms again with --new-terms",
                    state.join(FILE).display()
                );
            }
            return Ok(Self { version: VERSION, ..Self::default() });
        };
        let read = || anyhow::Ok(serde_json::from_slice::<Self>(&std::fs::read(&path)?)?);
        let kept = read()
            .with_context(|| format!("{}: repair it, or give all the terms again with --new-terms", path.display()))?;
        if kept.version > VERSION {
            bail!("{}: a newer release of jam wrote it; upgrade jam", path.display());
        }
        Ok(kept)
    }

    /// Writes only a change, so that an agent starts on a full disk too.
    pub fn save(&self, state: &Path) -> anyhow::Result<()> {
        let path = state.join(FILE);
        if Self::load(Some(state)).is_ok_and(|kept| path.exists() && kept == *self) {
            return Ok(());
        }
        let text = serde_json::to_string_pretty(self)? + "\n";
        write_secret(&path, &text).with_context(|| format!("{} cannot be written", path.display()))
    }

    /// The flags that were given replace the kept ones of the same name.
    pub fn reading(&mut self, given: &ReadFlags) -> anyhow::Result<ReadFlags> {
        let name_of = |argument: &String| argument.split('=').next().map(str::to_owned);
        let given = given.to_arguments();
        self.reading.retain(|kept| !given.iter().any(|given| name_of(given) == name_of(kept)));
        self.reading.extend(given);
        let arguments = std::iter::once("jam").chain(self.reading.iter().map(String::as_str));
        let mut flags = Reading::try_parse_from(arguments).with_context(|| format!("{FILE} is damaged"))?.flags;
        flags.categorical.retain(|name| !name.is_empty());
        flags.numeric.retain(|name| !name.is_empty());
        self.reading = flags.to_arguments();
        self.terms.policy.numeric.clone_from(&flags.numeric);
        self.terms.policy.categorical.clone_from(&flags.categorical);
        Ok(flags)
    }

    pub fn amend(&mut self, flags: TermsFlags, rows: &Rows, needs_a_peer: bool) -> anyhow::Result<()> {
        self.version = VERSION;
        let terms = &mut self.terms;
        terms.policy.share = flags.share.unwrap_or(terms.policy.share);
        terms.policy.cohort = flags.cohort.unwrap_or(terms.policy.cohort);
        self.chosen_min_peers = flags.min_peers.or(self.chosen_min_peers);
        terms.min_peers = self.chosen_min_peers.unwrap_or(needs_a_peer.into());
        self.chosen_sums = flags.sums.or(self.chosen_sums);
        let trusts_coordinator = rows.is_share() && terms.min_peers == 0;
        terms.policy.sums =
            self.chosen_sums.unwrap_or(if trusts_coordinator { SumKind::Exact } else { SumKind::Guarded });
        if let Some(group) = flags.group {
            terms.policy.group = Some(group).filter(|group| !group.is_empty());
        }
        if !flags.rename.is_empty() {
            let names = rows.column_names(&Terms::default())?;
            let renames = flags.rename.iter().filter(|text| !text.is_empty()).map(|text| Rename::parse(text, &names));
            terms.renames =
                renames.collect::<Result<_, _>>().map_err(|problem| anyhow::anyhow!("--rename: {problem}"))?;
        }
        if let Some(label) = flags.label {
            terms.label = Some(label).filter(|label| !label.is_empty());
        }
        let given = flags.columns.map(|names| names.iter().map(|name| terms.original(name)).collect::<Vec<_>>());
        // Kept columns are not checked, since a later export may rightly lack one.
        rows.check(&Terms { columns: given.clone(), ..terms.clone() })?;
        let named = given.or(terms.columns.take().filter(|_| !flags.all_columns));
        // A share may lack some of the data set's columns, and hold other files by the next job.
        let is_open = named.is_none() && rows.is_share() && terms.may_pool();
        terms.columns = if is_open { None } else { Some(named.map_or_else(|| rows.column_names(terms), Ok)?) };
        Ok(())
    }
}
