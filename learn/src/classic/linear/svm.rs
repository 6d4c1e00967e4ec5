//! A linear support vector machine with the squared hinge, solved in the primal.
//!
//! With more than two classes, a row's own class must beat each other one by the margin (Weston and Watkins 1999).

use jam_model::forms::{Form, Layer};
use jam_model::{ScoreLane, vectorised};

use super::descent::Objective;
use super::platt::calibrated;
use super::{Design, fit_table, most_rows};
use crate::classic::direct;
use crate::kernels::sum;
use crate::{Context, Examples, Learner, Setting};

pub const LEARNER: Learner = Learner {
    name: "svm",
    about: "a linear support vector machine",
    settings: &[COST],
    has_leaves: false,
    is_baseline: false,
    method: direct!(fit, most_rows),
};

pub(super) const COST: Setting =
    Setting { key: "c", about: "the cost of a row inside the margin (1)", least: 1e-6, most: 1e6, whole: false };

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    fit_table(examples, context, |design| solve(LEARNER.name, design, context))
}

pub(super) fn solve(learner: &str, design: &Design<'_>, context: &Context<'_>) -> Option<Layer> {
    let l2 = 1.0 / context.settings.get(learner, COST.key).unwrap_or(1.0) as f32;
    let objective = Objective { loss: squared_hinge, l2, tolerance: 5e-5 };
    calibrated(design, |weights| objective.minimise(design, weights, context))
}

vectorised! {
    fn squared_hinge(lanes: &mut [ScoreLane], labels: &[u8], weights: &[f32]) -> f32 {
        let [mut own, mut losses, mut pulls]: [ScoreLane; 3] = [[0.0; _]; 3];
        for (class, lane) in lanes.iter().enumerate() {
            for ((own, &margin), &label) in own.iter_mut().zip(lane).zip(labels) {
                *own = if label == class as u8 { margin } else { *own };
            }
        }
        for (class, lane) in lanes.iter_mut().enumerate() {
            for (row, (&label, weight)) in labels[..labels.len().min(lane.len())].iter().zip(weights).enumerate() {
                let shortfall = 1.0 - own[row] + lane[row];
                let shortfall = if (label != class as u8) & (shortfall > 0.0) { shortfall } else { 0.0 };
                losses[row] += weight * shortfall * shortfall;
                lane[row] = 2.0 * weight * shortfall;
                pulls[row] += lane[row];
            }
        }
        for (class, lane) in lanes.iter_mut().enumerate() {
            for ((error, pull), &label) in lane.iter_mut().zip(&pulls).zip(labels) {
                *error = if label == class as u8 { -pull } else { *error };
            }
        }
        sum(&losses)
    }
}
