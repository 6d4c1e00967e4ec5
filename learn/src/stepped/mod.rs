//! Learners that work from sums alone.
//!
//! A [`Stepper`] asks questions and absorbs the total of the answers; [`Responders`] answer them from a shard. Driven
//! over every site, a stepper gives a joint member. Driven over one local shard, it gives a site's own.

pub mod booster;
pub mod dense;

use jam_model::forms::Split;
use jam_model::{Classifier, Shape, Unsound};
use serde::{Deserialize, Serialize};

use crate::Settings;
use crate::agreement::noisy::Noise;
use crate::guard::{Layout, Secret};
use crate::holdout::{Fit, Holdout};
use crate::shard::Shard;

/// One site's answer to a question for sums, or all sites' answers together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sums {
    /// In fixed point. Only their wrapping total over all sites is used.
    pub numbers: Vec<i64>,
    pub proposals: Vec<Proposal>,
}

/// Trees that a site has grown on its own rows for a guarded joint booster. They have no values or counts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// The site's tag.
    pub by: u64,
    /// The booster's position in the question.
    pub member: u32,
    pub trees: ProposedTrees,
}

/// One for each tree of a round, with the fit that it is for.
pub type ProposedTrees = Vec<(Fit, Vec<Split>)>;

/// What a stepper is to fit.
#[derive(Clone)]
pub struct Task<'a> {
    pub learner: &'a str,
    pub shape: Shape<'a>,
    /// Of all the rows that will answer, held out or not.
    pub class_rows: &'a [u64],
    /// Of the same rows.
    pub class_weights: &'a [f64],
    pub holdout: Holdout,
    /// They advance together. [`Fit::All`] comes first if it is there.
    pub fits: Vec<Fit>,
    /// How long an earlier run on the folds found it best to train.
    pub steps: Option<u32>,
    pub settings: &'a Settings,
    pub cohort: u32,
    pub seed: u64,
    /// `None` for exact sums.
    pub guard: Option<&'a Guard>,
}

/// What a stepper must know of a guarded job.
pub struct Guard {
    pub noise: Noise,
    /// No row weighs more.
    pub most_weight: f64,
    /// The tag and the rows of each site that may propose trees.
    pub proposers: Vec<(u64, u64)>,
}

/// What a site grows its proposals with.
pub struct Proposer<'a> {
    pub tag: u64,
    pub settings: &'a Settings,
    pub cohort: u32,
    pub secret: Secret,
}

impl Task<'_> {
    fn setting(&self, key: &str) -> Option<f64> {
        self.settings.get(self.learner, key)
    }

    fn rows(&self) -> f64 {
        self.class_rows.iter().sum::<u64>() as f64
    }

    fn validates(&self) -> bool {
        self.fits.iter().any(|&fit| fit != Fit::All)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ask {
    Boost(booster::Ask),
    Dense(dense::Ask),
    Leaves(booster::proposed::Ask),
}

impl Ask {
    pub fn layout(&self, most_weight: f64) -> Layout {
        match self {
            Self::Boost(ask) => ask.layout(),
            Self::Dense(ask) => ask.layout(),
            Self::Leaves(ask) => ask.layout(most_weight),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    pub steps: u32,
    pub planned_steps: Option<u32>,
    /// The lowest so far, on held-out rows.
    pub log_loss: Option<f64>,
}

pub struct Outcome {
    /// One for each of the task's fits.
    pub classifiers: Vec<Classifier>,
    /// For [`Task::steps`].
    pub steps: u32,
}

pub trait Stepper {
    /// The next question, or `None` when fitting is over.
    fn question(&mut self) -> Option<Ask>;

    /// Takes the total of the answers to the last question. Nonsense from a broken site gives a poor member, no more.
    fn absorb(&mut self, sums: &[i64]);

    /// Takes the trees that came with those answers, if it asked for any.
    fn consider(&mut self, _proposals: Vec<Proposal>) {}

    fn status(&self) -> Status;

    fn finish(self: Box<Self>) -> Outcome;
}

/// Runs steppers to their end, with all their questions in one round trip. A stepper that is over asks `None`.
pub fn drive<E>(
    mut steppers: Vec<Box<dyn Stepper + '_>>,
    mut round_trip: impl FnMut(Vec<Option<Ask>>, Status) -> Result<Sums, E>,
) -> Result<Vec<Outcome>, E> {
    loop {
        let asks: Vec<Option<Ask>> = steppers.iter_mut().map(|stepper| stepper.question()).collect();
        let Some(first_live) = asks.iter().position(Option::is_some) else {
            return Ok(steppers.into_iter().map(Stepper::finish).collect());
        };
        let lengths: Vec<_> = asks.iter().map(|ask| Some(ask.as_ref()?.layout(1.0).length())).collect();
        let Sums { numbers, mut proposals } = round_trip(asks, steppers[first_live].status())?;
        let mut rest = numbers.as_slice();
        for ((stepper, length), member) in steppers.iter_mut().zip(lengths).zip(0..) {
            if let Some(own) = length.and_then(|length| rest.split_off(..length)) {
                stepper.absorb(own);
                stepper.consider(proposals.extract_if(.., |proposal| proposal.member == member).collect());
            }
        }
    }
}

/// What a shard remembers for one stepper between its questions.
#[derive(Default)]
struct Responder {
    booster: Option<booster::Responder>,
    dense: Option<dense::Responder>,
    leaves: Option<booster::proposed::Responder>,
}

#[derive(Default)]
pub struct Responders(Vec<Responder>);

impl Responders {
    /// A guarded job has a `proposer`.
    pub fn answer(
        &mut self,
        shard: &Shard,
        asks: &[Option<Ask>],
        proposer: Option<&Proposer<'_>>,
    ) -> Result<Sums, Unsound> {
        self.0.resize_with(asks.len(), Responder::default);
        let Sums { mut numbers, mut proposals } = Sums::default();
        for ((responder, ask), member) in self.0.iter_mut().zip(asks).zip(0..) {
            match ask {
                None => *responder = Responder::default(),
                Some(Ask::Boost(ask)) => booster::answer(&mut responder.booster, shard, ask, &mut numbers)?,
                Some(Ask::Dense(ask)) => dense::answer(&mut responder.dense, shard, ask, &mut numbers)?,
                Some(Ask::Leaves(ask)) => {
                    let proposer =
                        proposer.ok_or(Unsound("it asks for leaves' totals in a job that is not guarded"))?;
                    let trees = booster::proposed::answer(&mut responder.leaves, shard, ask, proposer, &mut numbers)?;
                    proposals.extend(trees.map(|trees| Proposal { by: proposer.tag, member, trees }));
                }
            }
        }
        Ok(Sums { numbers, proposals })
    }
}

/// Lengthens `sums` by `length` zeros, and returns those.
fn extend_sums(sums: &mut Vec<i64>, length: usize) -> &mut [i64] {
    let start = sums.len();
    sums.resize(start + length, 0);
    &mut sums[start..]
}

#[cfg(test)]
mod tests;
