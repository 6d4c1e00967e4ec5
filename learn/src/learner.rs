//! The list of learners.

use jam_model::Shape;
use jam_model::forms::Form;

use crate::{Context, Examples, classic};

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

#[derive(Clone, Copy)]
pub(crate) enum Method {
    /// Fitted in one call at one site, on a class-aware sample if the site has more than `most_rows`.
    Direct { fit: fn(&Examples<'_>, &Context<'_>) -> Form, most_rows: fn(Shape<'_>) -> usize },
}

#[derive(Clone, Copy)]
pub struct Learner {
    pub name: &'static str,
    pub about: &'static str,
    pub settings: &'static [Setting],
    pub(crate) method: Method,
}

impl Learner {
    pub fn all() -> impl Iterator<Item = &'static Self> {
        classic::LEARNERS.iter()
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().find(|learner| learner.name == name)
    }
}
