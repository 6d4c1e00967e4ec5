//! Learners that work from sums alone.
//!
//! A [`Stepper`] asks questions and absorbs the total of the answers; [`Responders`] answer them from a shard. Driven
//! over every site, a stepper gives a joint member. Driven over one local shard, it gives a site's own.

mod booster;
pub(crate) mod dense;

use jam_model::{Classifier, Shape, Unsound};
use serde::{Deserialize, Serialize};

use crate::holdout::{Fit, Holdout};
use crate::shard::Shard;
use crate::{Learner, Settings};

pub(crate) fn learners() -> impl Iterator<Item = &'static Learner> {
    booster::LEARNERS.iter().chain(dense::LEARNERS)
}

/// What a stepper is to fit.
#[derive(Clone)]
pub struct Task<'a> {
    pub learner: &'static str,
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
    /// The next question and the length of its answer, or `None` when fitting is over.
    fn question(&mut self) -> Option<(Ask, usize)>;

    /// Takes the total of the answers to the last question. Nonsense from a broken site gives a poor member, no more.
    fn absorb(&mut self, sums: &[i64]);

    fn status(&self) -> Status;

    fn finish(self: Box<Self>) -> Outcome;
}

/// Runs steppers to their end, with all their questions in one round trip. A stepper that is over asks `None`.
pub fn drive<E>(
    mut steppers: Vec<Box<dyn Stepper + '_>>,
    mut round_trip: impl FnMut(Vec<Option<Ask>>, usize, Status) -> Result<Vec<i64>, E>,
) -> Result<Vec<Outcome>, E> {
    loop {
        let (asks, lengths): (Vec<_>, Vec<_>) = steppers.iter_mut().map(|stepper| stepper.question().unzip()).unzip();
        let Some(first_live) = asks.iter().position(Option::is_some) else {
            return Ok(steppers.into_iter().map(Stepper::finish).collect());
        };
        let sums = round_trip(asks, lengths.iter().flatten().sum(), steppers[first_live].status())?;
        let mut rest = sums.as_slice();
        for (stepper, length) in steppers.iter_mut().zip(lengths) {
            if let Some(own) = length.and_then(|length| rest.split_off(..length)) {
                stepper.absorb(own);
            }
        }
    }
}

/// What a shard remembers for one stepper between its questions.
#[derive(Default)]
struct Responder {
    booster: Option<booster::Responder>,
    dense: Option<dense::Responder>,
}

#[derive(Default)]
pub struct Responders(Vec<Responder>);

impl Responders {
    pub fn answer(&mut self, shard: &Shard, asks: &[Option<Ask>]) -> Result<Vec<i64>, Unsound> {
        self.0.resize_with(asks.len(), Responder::default);
        let mut sums = Vec::new();
        for (responder, ask) in self.0.iter_mut().zip(asks) {
            match ask {
                None => *responder = Responder::default(),
                Some(Ask::Boost(ask)) => booster::answer(&mut responder.booster, shard, ask, &mut sums)?,
                Some(Ask::Dense(ask)) => dense::answer(&mut responder.dense, shard, ask, &mut sums)?,
            }
        }
        Ok(sums)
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
