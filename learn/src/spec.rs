//! What an analyst asks of a job, and what a site's owner allows.

use std::collections::BTreeMap;
use std::str::FromStr;

use jam_table::nearest_name;
use serde::{Deserialize, Serialize};

use crate::detect::{DetectorSpec, Purpose};
use crate::metrics::RuleChange;
use crate::{Filter, Learner, Meta, RowSpec, Setting};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SpecError(pub(crate) String);

pub(crate) fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> SpecError {
    let known: Vec<&str> = known.collect();
    SpecError(match nearest_name(name, known.iter().copied()) {
        Some(nearest) => format!("there is no {kind} `{name}`; did you mean `{nearest}`?"),
        None if known.is_empty() => format!("there is no {kind} `{name}`, nor any other"),
        None => format!("there is no {kind} `{name}`; choose from {}", known.join(", ")),
    })
}

pub(crate) fn parse_choice<T: Copy>(kind: &str, name: &str, choices: &[(&'static str, T)]) -> Result<T, SpecError> {
    let found = choices.iter().find(|(known, _)| *known == name).map(|(_, choice)| *choice);
    found.ok_or_else(|| unknown(kind, name, choices.iter().map(|(known, _)| *known)))
}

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
            cohort: 5,
            numeric: Vec::new(),
            group: None,
            categorical: Vec::new(),
            pools_shares: false,
        }
    }
}

/// Values by `LEARNER.KEY`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings(pub BTreeMap<String, f64>);

impl Settings {
    /// From `LEARNER.KEY=VALUE` pairs. The last of a key wins.
    pub fn parse<'a>(pairs: impl IntoIterator<Item = &'a str>) -> Result<Self, SpecError> {
        let settings = Self::parse_pairs(pairs)?;
        settings.check().map(|()| settings)
    }

    /// The same for settings that are no learner's, and so are not checked.
    pub fn parse_pairs<'a>(pairs: impl IntoIterator<Item = &'a str>) -> Result<Self, SpecError> {
        let parse_pair = |pair: &str| {
            let parsed = pair.split_once('=').and_then(|(key, value)| Some((key.trim(), value.trim().parse().ok()?)));
            let (key, value) = parsed.ok_or_else(|| SpecError(format!("`{pair}` is not NAME.KEY=NUMBER")))?;
            Ok((key.to_owned(), value))
        };
        pairs.into_iter().map(parse_pair).collect::<Result<_, _>>().map(Self)
    }

    pub fn get(&self, learner: &str, key: &str) -> Option<f64> {
        self.0.get(&format!("{learner}.{key}")).copied()
    }

    fn check(&self) -> Result<(), SpecError> {
        for (name, &value) in &self.0 {
            let nameless =
                || SpecError(format!("a setting starts with its learner, as in joint-booster.{name}={value}"));
            let (learner, key) = name.rsplit_once('.').ok_or_else(nameless)?;
            Setting::check_among(learner_named(learner)?.settings, learner, key, value)?;
        }
        Ok(())
    }
}

impl Setting {
    /// Whether `key` is one of `owner`'s settings, and may have this value.
    pub fn check_among(settings: &[Self], owner: &str, key: &str, value: f64) -> Result<(), SpecError> {
        let absent = || unknown(&format!("{owner} setting"), key, settings.iter().map(|setting| setting.key));
        let Self { least, most, whole, .. } = *settings.iter().find(|setting| setting.key == key).ok_or_else(absent)?;
        if !(least..=most).contains(&value) || whole && value.fract() != 0.0 {
            let kind = if whole { "a whole number" } else { "a number" };
            return Err(SpecError(format!("{owner}.{key} must be {kind} from {least} to {most}")));
        }
        Ok(())
    }
}

fn learner_named(name: &str) -> Result<&'static Learner, SpecError> {
    if let Some(learner) = Learner::named(name) {
        return Ok(learner);
    }
    let schemes = || Learner::schemes().iter().map(|scheme| scheme.name);
    let (scheme, base) = name.split_once(':').unwrap_or((name, ""));
    Err(match (schemes().any(|known| known == scheme), base) {
        (false, _) if scheme == name => unknown("learner", name, Learner::all().map(|learner| learner.name)),
        (false, _) => unknown("ensemble", scheme, schemes()),
        (true, "") => SpecError(format!("{scheme} goes around a learner; name one, as in {scheme}:tree")),
        (true, _) => SpecError(match learner_named(base)?.is_joint() {
            true => format!("`{name}`: an ensemble is fitted at each site, so it cannot go around a joint learner"),
            false => format!("`{name}`: an ensemble cannot go around another; name one learner, as in {scheme}:tree"),
        }),
    })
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
