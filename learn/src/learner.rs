//! The list of learners.

use jam_model::Shape;
use jam_model::forms::Form;

use crate::ensembles::{self, Scheme};
use crate::stepped::{self, Stepper, Task};
use crate::{Context, Examples, Settings, classic};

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

pub(crate) type MakeStepper = for<'a> fn(Task<'a>) -> Box<dyn Stepper + 'a>;

#[derive(Clone, Copy)]
pub(crate) enum Method {
    /// Fitted in one call at one site, on a class-aware sample if the site has more than `most_rows`, or
    /// than `quick_rows` if nobody asked for this learner by name.
    Direct {
        fit: fn(&Examples<'_>, &Context<'_>) -> Form,
        most_rows: fn(Shape<'_>) -> usize,
        quick_rows: fn(Shape<'_>) -> usize,
    },
    /// A stepper driven over one site's rows.
    Local(MakeStepper),
    /// A stepper driven over every site's rows.
    Joint(MakeStepper),
    /// Many of a site learner, fitted as it is.
    Ensemble(&'static Scheme, &'static Learner),
}

#[derive(Clone, Copy)]
pub struct Learner {
    pub name: &'static str,
    pub about: &'static str,
    pub settings: &'static [Setting],
    /// Whether its models are made of leaves or rules, each of which describes its own rows.
    pub(crate) has_leaves: bool,
    pub(crate) method: Method,
}

impl Learner {
    /// All but the ensembles.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        classic::LEARNERS.iter().chain(stepped::learners())
    }

    pub fn schemes() -> &'static [Scheme] {
        &ensembles::SCHEMES
    }

    /// Every scheme around every site learner.
    pub fn ensembles() -> impl Iterator<Item = &'static Self> {
        ensembles::LEARNERS.iter()
    }

    pub fn with_ensembles() -> impl Iterator<Item = &'static Self> {
        Self::all().chain(Self::ensembles())
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::with_ensembles().find(|learner| learner.name == name)
    }

    /// Whether it is trained across sites from sums, not at each site.
    pub fn is_joint(&self) -> bool {
        matches!(self.method, Method::Joint(_))
    }

    /// Whether held-out rows decide how long it trains.
    pub(crate) fn stops_early(&self, settings: &Settings) -> bool {
        let decides_length = |setting: &&Setting| ["trees", "steps"].contains(&setting.key);
        let is_open = |setting: &Setting| settings.get(self.name, setting.key).is_none();
        matches!(self.method, Method::Local(_) | Method::Joint(_))
            && self.settings.iter().find(decides_length).is_some_and(is_open)
    }
}
