//! Alarms on a stream: a method that is fitted once, and a state for each key that moves with each row.

mod account;
mod chain;
mod fado;
mod file;
mod foom;
mod leaps;
mod normal;
mod signature;
mod smooth;
mod tracks;

use std::num::NonZeroUsize;

pub use file::StateError;
use jam_learn::{Setting, Settings};
use leaps::Leaps;
pub use normal::Normal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tracks::{Tracker, Tracks};

pub const METHODS: [Method; 5] = [fado::METHOD, smooth::METHOD, account::METHOD, signature::METHOD, foom::METHOD];

type Load = fn(&[u8]) -> postcard::Result<Box<dyn Tracker>>;

pub struct Method {
    pub name: &'static str,
    pub about: &'static str,
    pub settings: &'static [Setting],
    /// Whether labels count in the stream too, and not only in the normal rows.
    pub follows_labels: bool,
    /// The columns that it takes unless told, from the columns of numbers that there are.
    pub default_columns: fn(Vec<String>) -> Result<Vec<String>, WatchError>,
    fit: fn(&Setup<'_>) -> Result<Box<dyn Tracker>, WatchError>,
    load: Load,
}

impl Method {
    pub fn named(name: &str) -> Option<&'static Self> {
        METHODS.iter().find(|method| method.name == name)
    }

    const fn of<D: Detector>(name: &'static str, about: &'static str, settings: &'static [Setting]) -> Self {
        Self {
            name,
            about,
            settings,
            follows_labels: false,
            default_columns: Ok,
            fit: Tracks::<D>::fit,
            load: Tracks::<D>::load,
        }
    }

    /// From `METHOD.KEY=VALUE` pairs, all of which must be about this method.
    pub fn parse_settings(&self, pairs: &[String]) -> Result<Settings, WatchError> {
        let wrong = |error: jam_learn::SpecError| WatchError::Call(error.to_string());
        let settings = Settings::parse_pairs(pairs.iter().map(String::as_str)).map_err(wrong)?;
        for (name, &value) in &settings.0 {
            let (owner, key) = name.rsplit_once('.').unwrap_or(("", name));
            if owner != self.name {
                return call(format!(
                    "--set {name} has no effect on {0}; its settings are written as {0}.{key}",
                    self.name
                ));
            }
            Setting::check_among(self.settings, owner, key, value).map_err(wrong)?;
        }
        Ok(settings)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum WatchError {
    /// The flags do not suit the method.
    #[error("{0}")]
    Call(String),
    /// The normal rows do not.
    #[error("{0}")]
    Normal(String),
}

fn call<T>(problem: impl Into<String>) -> Result<T, WatchError> {
    Err(WatchError::Call(problem.into()))
}

/// What was asked for. It is saved with the state, so its fields are fixed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub method: String,
    pub columns: Vec<String>,
    /// Their numbers follow those of `columns` in each row.
    pub auxiliary: Vec<String>,
    pub key: Option<String>,
    pub time: Option<String>,
    /// The seconds that 1 stands for, if times are numbers.
    pub time_unit: Option<f64>,
    pub settings: Settings,
}

/// What a later run may ask for anew, and otherwise inherits. It is saved with the state, so its fields are fixed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    pub label: Option<String>,
    pub positive: Option<String>,
    pub missing: Vec<String>,
    pub categorical: Vec<String>,
    pub most_keys: Option<NonZeroUsize>,
}

/// What a method is fitted from.
struct Setup<'a> {
    recipe: &'a Recipe,
    normal: Option<&'a Normal>,
    seed: u64,
}

impl Setup<'_> {
    fn setting(&self, key: &str) -> Option<f64> {
        self.recipe.settings.get(&self.recipe.method, key)
    }

    fn normal(&self) -> Result<&Normal, WatchError> {
        let needed = format!("{} is fitted first; give it earlier rows with --normal FILE", self.recipe.method);
        self.normal.ok_or(WatchError::Call(needed))
    }
}

/// NaN is missing.
#[derive(Clone, Copy, Debug)]
pub struct Row<'a> {
    pub time: f64,
    pub numbers: &'a [f64],
    pub is_fraud: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Verdict {
    /// NaN if the row has none.
    pub score: f64,
    pub alarm: bool,
}

impl Verdict {
    pub const NONE: Self = Self { score: f64::NAN, alarm: false };

    fn against(threshold: f64, score: f64) -> Self {
        Self { score, alarm: score >= threshold }
    }
}

/// Why a row cannot be scored. The state is as it was before the row.
#[derive(Debug, PartialEq)]
pub enum RowFault {
    BackInTime,
    /// The place of a number in the row, and what is wrong with it.
    Number(usize, String),
}

/// One method, fitted. It and its states are saved by position, so a change to either needs a new format of file.
trait Detector: Serialize + DeserializeOwned + 'static {
    type State: Serialize + DeserializeOwned;

    fn fit(setup: &Setup<'_>) -> Result<Self, WatchError>;

    /// The names of what it says beside the score.
    fn details(&self, recipe: &Recipe) -> Vec<String>;

    fn start(&self) -> Self::State;

    /// About how many bytes a state grows to.
    fn state_bytes(&self) -> usize;

    /// `last_time` is that of the key's previous row, or NaN. `details` start as NaN.
    fn step(
        &self,
        state: &mut Self::State,
        row: Row<'_>,
        last_time: f64,
        details: &mut [f32],
    ) -> Result<Verdict, RowFault>;
}

pub struct Watch {
    pub choices: Choices,
    recipe: Recipe,
    tracker: Box<dyn Tracker>,
    /// How many rows it has seen, in all its runs.
    rows: u64,
    usual_most_keys: usize,
    leaps: Leaps,
}

impl Watch {
    /// States take about this much memory at most, unless more keys are asked for.
    const STATE_BYTES: usize = 1 << 30;
    const KEY_BYTES: usize = 200;

    pub fn fit(recipe: Recipe, normal: Option<&Normal>, seed: u64) -> Result<Self, WatchError> {
        let method = Method::named(&recipe.method).ok_or(WatchError::Call("there is no such method".into()))?;
        if !recipe.auxiliary.is_empty() && method.name != foom::METHOD.name {
            return call("only --method foom takes --auxiliary columns");
        }
        let tracker = (method.fit)(&Setup { recipe: &recipe, normal, seed })?;
        Ok(Self::new(recipe, tracker, 0))
    }

    fn new(recipe: Recipe, tracker: Box<dyn Tracker>, rows: u64) -> Self {
        let usual_most_keys = (Self::STATE_BYTES / (tracker.state_bytes() + Self::KEY_BYTES)).clamp(1, 1_000_000);
        let leaps = Leaps::after(tracker.latest_time());
        Self { choices: Choices::default(), recipe, tracker, rows, usual_most_keys, leaps }
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    pub fn rows(&self) -> u64 {
        self.rows
    }

    /// How many keys this run has forgotten to make room for others.
    pub fn forgotten_keys(&self) -> u64 {
        self.tracker.forgotten_keys()
    }

    /// How many rows of this run lay far ahead of the rest, and were scored as if they had come in their turn.
    pub fn mistyped_times(&self) -> u64 {
        self.leaps.count
    }

    pub fn details(&self) -> Vec<String> {
        self.tracker.details(&self.recipe)
    }

    /// Scores a row, and then learns from it. A row whose key is missing gets no score.
    pub fn step(&mut self, key: Option<&str>, row: Row<'_>, details: &mut [f32]) -> Result<Verdict, RowFault> {
        details.fill(f32::NAN);
        let row = Row { time: self.leaps.settle(row.time), ..row };
        let most_keys = self.choices.most_keys.map_or(self.usual_most_keys, NonZeroUsize::get);
        let step = |key| self.tracker.step((key, self.rows, most_keys), row, details);
        let verdict = key.map_or(Ok(Verdict::NONE), step)?;
        self.rows += 1;
        Ok(verdict)
    }
}

#[cfg(test)]
fn recipe(method: &str, columns: usize, settings: &[&str]) -> Recipe {
    let pairs: Vec<String> = settings.iter().map(|pair| format!("{method}.{pair}")).collect();
    Recipe {
        method: method.to_owned(),
        columns: (0..columns).map(|column| column.to_string()).collect(),
        settings: Method::named(method).unwrap().parse_settings(&pairs).unwrap(),
        ..Recipe::default()
    }
}

#[cfg(test)]
fn row(numbers: &[f64]) -> Row<'_> {
    Row { time: f64::NAN, numbers, is_fraud: None }
}
