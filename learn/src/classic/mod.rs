//! The learners that are fitted in one call, on one site's rows.

mod bayes;
mod cells;
mod folds;
mod histogram;
mod knn;
mod linear;
mod mlp;
mod numbers;
mod rules;
mod trees;

pub(crate) use folds::Folds;
use jam_model::forms::{AdditiveTable, Form};
use jam_model::{Shape, math};
pub(crate) use knn::labels_of_nearest;

pub(crate) use self::knn::clusters;
use crate::{Context, Examples, Learner};

pub(crate) const LEARNERS: &[Learner] = &[
    trees::tree::LEARNER,
    bayes::LEARNER,
    knn::LEARNER,
    rules::LEARNER,
    trees::id3::LEARNER,
    trees::c45::LEARNER,
    trees::cart::LEARNER,
    trees::forest::LEARNER,
    linear::logistic::LEARNER,
    linear::perceptron::LEARNER,
    linear::machine::LEARNER,
    linear::svm::LEARNER,
    linear::rbf::LEARNER,
    mlp::LEARNER,
];

/// A learner's method, from its `fit` the most rows to give that, and perhaps fewer for the default job. `fit` gets at
/// least a cohort of rows and two classes, and returns `None` if it finds nothing to say.
macro_rules! direct {
    ($fit:expr, $most_rows:expr) => {
        direct!($fit, $most_rows, $most_rows)
    };
    ($fit:expr, $most_rows:expr, $quick_rows:expr) => {
        $crate::learner::Method::Direct {
            fit: |examples, context| $crate::classic::fit_if_possible($fit, examples, context),
            most_rows: $most_rows,
            quick_rows: $quick_rows,
        }
    };
}
use direct;

/// The rows that cost about as much as `cells` cells of two classes, but enough to learn from however wide they are.
fn rows_within(cells: usize, shape: Shape<'_>) -> usize {
    let cost_of_a_row = shape.features.len().max(12) * (shape.classes + 10) / 12;
    (cells / cost_of_a_row).max(500).max(20 * shape.classes)
}

/// Answers for a learner when there is nothing to learn, or nothing that may be told.
fn fit_if_possible(
    fit: fn(&Examples<'_>, &Context<'_>) -> Option<Form>,
    examples: &Examples<'_>,
    context: &Context<'_>,
) -> Form {
    if examples.labels.len() < context.cohort as usize {
        return Form::Additive(AdditiveTable::constant(vec![0.0; examples.shape.classes]));
    }
    let has_two_classes = examples.labels.iter().any(|&label| label != examples.labels[0]);
    let fitted = has_two_classes.then(|| fit(examples, context)).flatten();
    fitted.unwrap_or_else(|| Form::Additive(AdditiveTable::constant(logs(&prior(&examples.class_weights())))))
}

/// Each class's share of the weight. An absent class gets a trace, so that its logarithm is finite.
fn prior(class_weights: &[impl Copy + Into<f64>]) -> Vec<f32> {
    let total: f64 = class_weights.iter().map(|&weight| weight.into()).sum();
    class_weights.iter().map(|&weight| (weight.into() / total).max(1e-9) as f32).collect()
}

/// The classes' shares of `weights`, as if `strength` more rows had fallen as `expected` says (the m-estimate).
fn smoothed(weights: &[f32], expected: &[f32], strength: f32) -> Vec<f32> {
    let total = weights.iter().sum::<f32>() + strength;
    weights.iter().zip(expected).map(|(weight, share)| (weight + strength * share) / total).collect()
}

fn logs(shares: &[f32]) -> Vec<f32> {
    shares.iter().map(|share| math::ln(share.max(1e-12))).collect()
}

/// x ln x, and 0 at 0.
#[inline(always)]
fn x_ln_x(x: f32) -> f32 {
    x * math::ln(if x > 1e-20 { x } else { 1e-20 })
}

/// The nats that it takes to tell the class of every row, given each class's weight.
fn information(weights: &[f32]) -> f32 {
    x_ln_x(weights.iter().sum()) - weights.iter().copied().map(x_ln_x).sum::<f32>()
}

#[cfg(test)]
mod tests;
