//! The numbers that tune learners and detectors, and the errors for names that are not known.

use std::collections::BTreeMap;

use jam_table::nearest_name;
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SpecError(pub String);

pub fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> SpecError {
    let known: Vec<&str> = known.collect();
    SpecError(match nearest_name(name, known.iter().copied()) {
        Some(nearest) => format!("there is no {kind} `{name}`; did you mean `{nearest}`?"),
        None if known.is_empty() => format!("there is no {kind} `{name}`, nor any other"),
        None => format!("there is no {kind} `{name}`; choose from {}", known.join(", ")),
    })
}

pub fn parse_choice<T: Copy>(kind: &str, name: &str, choices: &[(&'static str, T)]) -> Result<T, SpecError> {
    let found = choices.iter().find(|(known, _)| *known == name).map(|(_, choice)| *choice);
    found.ok_or_else(|| unknown(kind, name, choices.iter().map(|(known, _)| *known)))
}

/// A number that `--set LEARNER.KEY=VALUE` changes.
#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub key: &'static str,
    /// What it does, and its default.
    pub about: &'static str,
    pub least: f64,
    pub most: f64,
    pub whole: bool,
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

/// Values by `LEARNER.KEY`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings(pub BTreeMap<String, f64>);

impl Settings {
    /// From `NAME.KEY=VALUE` pairs, whose names are not checked. The last of a key wins.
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
}
