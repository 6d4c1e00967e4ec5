//! Logistic regression, or softmax regression for more than two classes, with a ridge penalty.

use jam_model::forms::Form;
use jam_table::bins::BLOCK_ROWS;

use super::descent::{Objective, log_loss};
use super::{fit_table, most_rows};
use crate::classic::direct;
use crate::{Context, Examples, Learner, Setting};

pub const LEARNER: Learner = Learner {
    name: "logistic",
    about: "logistic regression",
    settings: &[Setting {
        key: "l2",
        about: "the penalty on squared weights, which are per standard deviation (1)",
        least: 0.0,
        most: 1e9,
        whole: false,
    }],
    has_leaves: false,
    is_baseline: false,
    method: direct!(fit, most_rows),
};

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let objective = Objective {
        loss: |lanes, labels, weights| log_loss(lanes, labels, weights, &[0.0; BLOCK_ROWS]),
        l2: context.settings.get(LEARNER.name, "l2").unwrap_or(1.0) as f32,
        tolerance: 3e-6,
    };
    fit_table(examples, context, |design| Some(design.completed(objective.minimise(design, &design.weights, context))))
}
