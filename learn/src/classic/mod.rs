//! The learners that are fitted in one call, on one site's rows.

mod bayes;
mod cells;
mod histogram;
mod knn;
mod rules;
mod tree;

use jam_model::forms::{AdditiveTable, Form, Prototypes};
use jam_model::{Shape, math};

pub(crate) use self::knn::clusters;
use crate::learner::Method;
use crate::{Context, Examples, Learner, Setting};

pub(crate) const LEARNERS: &[Learner] = &[
    Learner {
        name: "tree",
        about: "a pruned decision tree, after C4.5",
        settings: &[],
        method: Method::Direct {
            fit: |examples, context| fit_if_possible(tree::fit, examples, context),
            most_rows: |shape| rows_within(300_000, shape),
        },
    },
    Learner {
        name: "bayes",
        about: "naive Bayes",
        settings: &[],
        method: Method::Direct {
            fit: |examples, context| fit_if_possible(bayes::fit, examples, context),
            most_rows: |shape| rows_within(1_000_000, shape),
        },
    },
    Learner {
        name: "knn",
        about: "nearest neighbours among the means of small groups of rows",
        settings: &[Setting {
            key: "k",
            about: "how many neighbours vote (5)",
            least: 1.0,
            most: Prototypes::MAX_NEIGHBOURS as f64,
            whole: true,
        }],
        method: Method::Direct {
            fit: |examples, context| fit_if_possible(knn::fit, examples, context),
            most_rows: |shape| rows_within(1_000_000, shape).min(4000),
        },
    },
    Learner {
        name: "rules",
        about: "an ordered list of rules, after RIPPER",
        settings: &[],
        method: Method::Direct {
            fit: |examples, context| fit_if_possible(rules::fit, examples, context),
            most_rows: |shape| rows_within(100_000, shape),
        },
    },
];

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
    fitted.unwrap_or_else(|| Form::Additive(AdditiveTable::constant(logs(&prior(examples)))))
}

/// Each class's share of the weight. An absent class gets a trace, so that its logarithm is finite.
fn prior(examples: &Examples<'_>) -> Vec<f32> {
    let weights = examples.class_weights();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| (weight / total).max(1e-9) as f32).collect()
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
