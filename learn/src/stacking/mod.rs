//! The meta-learner: a softmax over members' evidence, fitted by Newton steps on sums over the held-out rows.
//!
//! The weights are fitted three times: on each half of the held-out rows, to report honest figures on the other half,
//! and on both, for the model.

mod arbitration;
mod combining;
mod derivatives;
mod held_out;
mod newton;
mod pairing;
mod quadratic;
mod slopes;
mod verdict;

pub use arbitration::Arbitration;
pub use combining::{Combined, Combining, Entrant, Seating};
pub use derivatives::Derivatives;
pub use held_out::HeldOut;
use jam_model::Classifier;
pub use newton::{Aim, Newton};
pub use pairing::Pairing;
use serde::{Deserialize, Serialize};
pub use slopes::{Objective, SlopeLimits, Slopes};
pub use verdict::Verdict;

/// One of a site's own members.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub learner: String,
    /// One for each fold that was asked for.
    pub classifiers: Vec<Classifier>,
}

/// One input of the stack: a member, or the weighted mean of one learner's members over the sites.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Candidate {
    /// Each member's share, and its classifier for each fold.
    pub members: Vec<(f32, Vec<Classifier>)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    /// The candidates that are still in, with their weights.
    pub candidates: Vec<(u32, f32)>,
    /// For each class after the first, whose own is 0.
    pub bias: Vec<f32>,
}

impl Weights {
    /// One candidate by itself, with the bias of the overall prior.
    pub fn alone(candidate: usize, prior_bias: &[f32]) -> Self {
        Self { candidates: vec![(candidate as u32, 1.0)], bias: prior_bias.to_vec() }
    }

    fn parameters(&self) -> usize {
        self.candidates.len() + self.bias.len()
    }
}

/// Which of the held-out rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rows {
    Half(u8),
    Both,
}

impl Rows {
    /// What every combiner is fitted on.
    pub const EACH: [Self; 3] = [Self::Half(0), Self::Half(1), Self::Both];

    fn include(self, half: u8) -> bool {
        self == Self::Both || self == Self::Half(half)
    }
}
