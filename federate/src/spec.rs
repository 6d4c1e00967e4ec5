//! What an analyst asks of a job, and what a site's owner allows.

use std::str::FromStr;

use jam_learn::catalog::learner_named;
use jam_learn::detect::{DetectorSpec, Purpose};
use jam_learn::guard::USUAL_COHORT;
use jam_learn::metrics::RuleChange;
use jam_learn::settings::parse_choice;
use jam_learn::{Filter, Settings, SpecError};
use serde::{Deserialize, Serialize};

use crate::{Meta, RowSpec};

/// What may leave a site, besides sums for the bins and the stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Share {
    /// Its own members, and sums for joint members.
    #[default]
    All,
    /// Sums for joint members.
    Sums,
    /// Its own members.
    Models,
}

impl Share {
    const NAMES: [(&str, Self); 3] = [("all", Self::All), ("sums", Self::Sums), ("models", Self::Models)];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }

    pub fn allows_members(self) -> bool {
        self != Self::Sums
    }

    pub fn allows_joint_sums(self) -> bool {
        self != Self::Models
    }
}

impl FromStr for Share {
    type Err = SpecError;

    fn from_str(name: &str) -> Result<Self, SpecError> {
        parse_choice("policy", name, &Self::NAMES)
    }
}

/// How much a site's sums may show.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SumKind {
    /// Coarse and with noise, so that no row can be read from them.
    Guarded,
    /// For rows that the coordinator may see. An agent chooses its own default, and never takes this one.
    #[default]
    Exact,
}

impl SumKind {
    const NAMES: [(&str, Self); 2] = [("guarded", Self::Guarded), ("exact", Self::Exact)];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].0
    }
}

impl FromStr for SumKind {
    type Err = SpecError;

    fn from_str(name: &str) -> Result<Self, SpecError> {
        parse_choice("kind of sums", name, &Self::NAMES)
    }
}

/// Set by a site's owner. No job can loosen it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    #[serde(default)]
    pub sums: SumKind,
    pub share: Share,
    /// The fewest people that a part of a member, or a category's name, may describe.
    pub cohort: u32,
    /// The column that tells people apart, in place of any that a job names. Without either, each row is a person.
    #[serde(default)]
    pub group: Option<String>,
    /// Columns that may be used as categories even if they look like identifiers.
    pub categorical: Vec<String>,
    /// Columns of numbers that may be used even if they look like identifiers or times.
    #[serde(default)]
    pub numeric: Vec<String>,
    /// The site is a shard in a job of one owner, whose coordinator applies `cohort` to all the shares together.
    #[serde(skip)]
    pub pools_shares: bool,
}

impl Policy {
    pub(crate) fn declared(&self) -> jam_table::Declared<'_> {
        jam_table::Declared { categorical: &self.categorical, numeric: &self.numeric }
    }

    /// With guarded sums, a text column with more values than this stays home, as they may be people's names.
    pub const MOST_GUARDED_NAMES: usize = 64;

    /// As a summary records it.
    pub fn terms(&self, min_peers: u32) -> jam_model::Terms {
        jam_model::Terms {
            sums: self.sums.name().into(),
            share: self.share.name().into(),
            cohort: self.cohort,
            min_peers,
        }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            sums: SumKind::Exact,
            share: Share::All,
            cohort: USUAL_COHORT,
            numeric: Vec::new(),
            group: None,
            categorical: Vec::new(),
            pools_shares: false,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobSpec {
    pub label: String,
    pub positive: Option<String>,
    pub ignore: Vec<String>,
    /// Columns to read as categories though they hold numbers.
    pub categorical: Vec<String>,
    /// [`Policy::numeric`], where whoever asks owns the rows.
    #[serde(default)]
    pub numeric: Vec<String>,
    /// Further spellings of an empty cell.
    pub missing: Vec<String>,
    /// Empty lets the job choose from the data's size.
    pub learners: Vec<String>,
    pub meta: Meta,
    pub settings: Settings,
    pub seed: u64,
    #[serde(default)]
    pub rows: RowSpec,
    #[serde(default)]
    pub rules: RuleChange,
    /// The whole of a job without a label, or a classifier's novelty.
    #[serde(default)]
    pub detector: Option<DetectorSpec>,
    /// Has each site leave out the training rows whose labels this filter doubts.
    #[serde(default)]
    pub clean: Option<Filter>,
}

impl JobSpec {
    /// The label of a job that only fits a detector.
    pub const NO_LABEL: &str = "(no label)";

    pub fn is_unlabelled(&self) -> bool {
        self.label == Self::NO_LABEL && self.detector.as_ref().is_some_and(|spec| spec.purpose != Purpose::Novelty)
    }

    /// Finds the mistakes that show without any data.
    pub fn check(&self) -> Result<(), SpecError> {
        self.learners.iter().try_for_each(|name| learner_named(name).map(drop))?;
        if self.meta == Meta::None && self.learners.len() != 1 {
            return Err(SpecError("--meta none needs exactly one learner; name it with --learners".into()));
        }
        self.rows.check(&self.label).map_err(SpecError)?;
        self.settings.check()?;
        self.detector.iter().try_for_each(DetectorSpec::check)?;
        self.rules.check().map_err(|problem| SpecError(problem.into()))?;
        let is_idle = |name: &&String| {
            let own = name.rsplit_once('.').map_or("", |(own, _)| own);
            let reads =
                |learner: &String| learner == own || learner.split_once(':').is_some_and(|(_, base)| base == own);
            // Any learner but an ensemble may be among the defaults.
            !self.learners.iter().any(reads) && (!self.learners.is_empty() || own.contains(':'))
        };
        match self.settings.0.keys().find(is_idle) {
            Some(name) => Err(SpecError(format!("--set {name} has no effect, as its learner is not among --learners"))),
            None => Ok(()),
        }
    }
}
