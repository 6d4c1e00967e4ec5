//! Fitted outlier detectors. Every method fits to an [`Ensemble`] of a few [`Form`]s over one [`Scaling`].

mod cdf;
mod ensemble;
mod forest;
mod forms;
mod neighbours;
mod reasons;
mod scaling;

pub use cdf::{EmpiricalCdf, Rung};
pub use ensemble::{Ensemble, Lens, Member, Output, Part};
pub use forest::{Forest, IsolationTree};
pub use forms::Form;
use jam_table::bins::Input;
pub use neighbours::{Measure, density};
pub use scaling::{Category, Coding, Coordinates, Number, Scaling};
use serde::{Deserialize, Serialize};

use crate::points::Points;
use crate::{Unsound, require};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Detector {
    pub scaling: Scaling,
    pub ensemble: Ensemble,
    /// The ensemble's scores of held-out rows. With them, a score is the share of those rows that are less odd.
    pub held_out: Option<EmpiricalCdf>,
    pub threshold: f32,
    /// The centres of groups of ordinary rows. Reasons are measured from the nearest.
    pub landmarks: Points,
}

impl Detector {
    /// Higher is odder. A row's score depends on nothing but the row. Runs on the calling thread.
    pub fn scores(&self, points: &Points) -> Vec<f32> {
        let mut scores = self.ensemble.scores(points);
        scores.iter_mut().for_each(|score| *score = self.reported(*score));
        scores
    }

    pub fn flags(&self, score: f32) -> bool {
        score > self.threshold
    }

    fn reported(&self, score: f32) -> f32 {
        self.held_out.as_ref().map_or(score, |held_out| held_out.share_below(score))
    }

    /// Whether a detector from a file is safe to score.
    pub fn check(&self, inputs: &[Input]) -> Result<(), Unsound> {
        self.scaling.check(inputs)?;
        self.ensemble.check(self.scaling.width())?;
        self.held_out.iter().try_for_each(EmpiricalCdf::check)?;
        let Self { landmarks, .. } = self;
        let landmarks_fit = landmarks.is_sound() && landmarks.width == self.scaling.width() && landmarks.rows() > 0;
        require(landmarks_fit && self.threshold.is_finite(), "its detector's threshold or landmarks are unsound")
    }
}

/// How a detector was fitted. It is part of the [`Summary`](crate::Summary).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DetectorSummary {
    pub method: String,
    /// The share of rows like those it was fitted on that it is meant to flag.
    pub rate: f64,
    /// A row is flagged if its score is higher.
    pub threshold: f32,
    pub members: u64,
    /// How many points it holds to measure distances from.
    pub reference_points: u64,
    /// The fewest rows behind each point that it was built from. With 1 those are the rows themselves.
    pub cohort: u32,
}
