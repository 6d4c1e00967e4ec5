//! What a learner is.

use jam_model::forms::Form;
use jam_model::{Classifier, Shape};

use crate::stepped::{Stepper, Task};
use crate::{Context, Examples, Setting, Settings};

pub(crate) type MakeStepper = for<'a> fn(Task<'a>) -> Box<dyn Stepper + 'a>;

#[derive(Clone, Copy)]
pub enum Method {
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
    Ensemble(&'static dyn EnsembleScheme, &'static Learner),
}

pub trait EnsembleScheme: Sync {
    /// `name` is the ensemble's, under which the settings may also hold some for `base`.
    fn fit(&self, name: &str, base: &Learner, examples: &Examples<'_>, context: &Context<'_>) -> Classifier;
}

#[derive(Clone, Copy)]
pub struct Learner {
    pub name: &'static str,
    pub about: &'static str,
    pub settings: &'static [Setting],
    /// Whether its models are made of leaves or rules, each of which describes its own rows.
    pub(crate) has_leaves: bool,
    /// Whether it stands for what a site would fit if it worked alone.
    pub is_baseline: bool,
    pub method: Method,
}

impl Learner {
    /// Whether it is trained across sites from sums, not at each site.
    pub fn is_joint(&self) -> bool {
        matches!(self.method, Method::Joint(_))
    }

    /// Whether held-out rows decide how long it trains.
    pub fn stops_early(&self, settings: &Settings) -> bool {
        let decides_length = |setting: &&Setting| ["trees", "steps"].contains(&setting.key);
        let is_open = |setting: &Setting| settings.get(self.name, setting.key).is_none();
        matches!(self.method, Method::Local(_) | Method::Joint(_))
            && self.settings.iter().find(decides_length).is_some_and(is_open)
    }
}
