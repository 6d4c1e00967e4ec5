//! Guarded boosting, in which no histogram leaves a site.
//!
//! A few sites each grow a tree on their own rows, near the joint scores, and send only its splits. All sites then sum
//! the gradients in each leaf of those trees, and the coordinator chooses among them and sets their values. A round
//! takes one round trip, since sites propose the next round's trees while they sum for this one's.

mod choice;
mod random;
mod responder;
mod stepper;

use jam_model::forms::Split;
pub use responder::{Responder, answer};
use serde::{Deserialize, Serialize};
pub use stepper::ProposedBooster;

use super::Start;
use crate::guard::{Layout, Word};

/// Answered by the change in held-out loss that the finished trees made, and then by the gradient and the hessian of
/// each leaf of each candidate. A tree's slot is its place in a round: fit by fit, and output by output.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ask {
    /// In the first round.
    opening: Option<Opening>,
    /// Those that still need trees. The later fits drop out once they have stopped.
    slots: u32,
    /// The slot, splits and leaf values of each of the last round's trees.
    pub finished: Vec<(u32, Vec<Split>, Vec<f32>)>,
    /// The most by which one row's loss counts as having changed.
    most_change: f32,
    /// In the order of their slots.
    pub candidates: Vec<(u32, Vec<Split>)>,
    /// The tags of the sites that are to propose a tree for each slot.
    proposers: Vec<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Opening {
    start: Start,
    /// Proposers follow its settings.
    learner: String,
    random_thresholds: bool,
    rate: f32,
}

impl Ask {
    pub fn layout(&self, most_weight: f64) -> Layout {
        let leaves = self.candidates.iter().map(|(_, splits)| splits.len() + 1).sum();
        Layout::of([Word::Real(f64::from(self.most_change) * most_weight)], 1)
            .then([Word::Real(most_weight), Word::Real(most_weight / 4.0)], leaves)
    }
}
