//! Logistic regression and a small network. Sites compute gradients alike for both; only the optimiser differs.

mod adam;
mod backward;
mod lbfgs;
mod logistic;
mod mlp;
mod optimiser;
mod regression;
mod responder;
mod sums;

pub use adam::Adam;
pub use backward::Piece;
use jam_model::forms::{Layer, View};
use jam_table::bins::Feature;
pub use lbfgs::Lbfgs;
pub use logistic::{as_table, stepper as logistic_stepper};
pub use mlp::stepper as mlp_stepper;
pub use optimiser::Optimiser;
pub use regression::fit_regression;
pub use responder::{Responder, answer};
use serde::{Deserialize, Serialize};
pub use sums::BatchSums;

use super::Task;
use crate::Setting;
use crate::fixed::rounded;
use crate::guard::Layout;
use crate::hash::salt;
use crate::holdout::Fit;
use crate::numeric_view::{Scaling, twofold_view, typical_length};
use crate::shard::{class_aware_shares, log_prior};

pub const LOGISTIC_SETTINGS: &[Setting] = &[Setting {
    key: "l2",
    about: "the penalty on squared weights, which are per standard deviation (10)",
    least: 0.0,
    most: 1e9,
    whole: false,
}];

pub const MLP_SETTINGS: &[Setting] = &[
    Setting {
        key: "hidden",
        about: "units in the hidden layer (48; guarded: 32)",
        least: 1.0,
        most: 1024.0,
        whole: true,
    },
    Setting { key: "steps", about: "the most Adam steps (300; guarded: 120)", least: 1.0, most: 1e6, whole: true },
];

/// Answered by [`sums`] for each model in turn.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ask {
    /// In the first question.
    pub start: Option<Sample>,
    batch: u32,
    /// The rows that a batch is expected to have at all sites together. Gradients are divided by it.
    pub batch_rows: f32,
    /// Each row's gradient is shortened to this length. `None` for exact sums.
    most_gradient: Option<f32>,
    pub models: Vec<(Fit, Vec<Layer>)>,
}

impl Ask {
    pub fn layout(&self) -> Layout {
        let of_model = |(_, layers): &(Fit, Vec<Layer>)| {
            BatchSums::layout(parameters_of(layers), self.batch_rows, self.most_gradient)
        };
        self.models.iter().map(of_model).collect()
    }
}

pub fn parameters_of(layers: &[Layer]) -> usize {
    layers.iter().map(|layer| layer.weights.len() + layer.biases.len()).sum()
}

/// Which rows take part, and as what numbers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    pub view: View,
    /// The share of each class that is kept.
    shares: Vec<f32>,
    /// Brings each class's mean weight to 1, so that the sample's prior follows from its rows.
    weight_scales: Vec<f32>,
    batches: u32,
    salt: u32,
}

/// A sample, with what only the coordinator needs to know of it.
struct Batches {
    sample: Sample,
    /// That of the sample's rows.
    log_prior: Vec<Option<f32>>,
    /// About how many each batch has.
    rows: f32,
    most_gradient: Option<f32>,
}

impl Batches {
    /// At most this many numbers are kept for all sites together.
    const MOST_NUMBERS: usize = 3_000_000;

    /// In a guarded job, a row's gradient is limited to this many times the typical length of its point. Less would
    /// need less noise, but would also silence the rows that the model gets wrong.
    const GRADIENT_REACH: f32 = 2.0;

    fn plan(task: &Task<'_>, most_width: usize, batch_rows: f64) -> Self {
        let view = view_of(task.shape.features, most_width);
        let most_rows = (Self::MOST_NUMBERS / view.width().max(1)).clamp(10_000, 50_000);
        let shares = class_aware_shares(task.class_rows, most_rows);
        let kept = || task.class_rows.iter().zip(&shares).map(|(&rows, &share)| rows as f64 * f64::from(share));
        let rows: f64 = kept().sum();
        let batches = (rows / batch_rows).ceil().max(1.0);
        let (log_prior, salt) = (log_prior(kept()), salt(task.seed, "sample"));
        let scale = |(&rows, weight): (&u64, &f64)| rounded((rows as f64 / weight.max(1e-9)) as f32);
        let weight_scales = task.class_rows.iter().zip(task.class_weights).map(scale).collect();
        Self {
            most_gradient: task.guard.map(|_| Self::GRADIENT_REACH * typical_length(&view, task.shape.features)),
            sample: Sample { view, shares, weight_scales, batches: batches as u32, salt },
            log_prior,
            rows: rounded((rows / batches).max(1.0) as f32),
        }
    }

    /// The question for step number `step`, from 0.
    fn ask(&self, step: u32, models: Vec<(Fit, Vec<Layer>)>) -> super::Ask {
        let (start, batch) = ((step == 0).then(|| self.sample.clone()), step % self.sample.batches);
        super::Ask::Dense(Ask { start, batch, batch_rows: self.rows, most_gradient: self.most_gradient, models })
    }
}

/// Normal scores, which tame long tails, and also the values themselves where those have another shape: an amount
/// against its usual size is a ratio of values, not of ranks.
pub(crate) fn view_of(features: &[Feature], most_width: usize) -> View {
    twofold_view(features, [Scaling::NormalScores, Scaling::Means], most_width)
}

/// Cuts `parameters` into layers between `widths`, each as its weights and then its biases.
pub(crate) fn layers_from(mut parameters: &[f32], widths: &[usize]) -> Vec<Layer> {
    let mut take = |count: usize| parameters.split_off(..count).expect("the widths fit the parameters").to_vec();
    widths.windows(2).map(|pair| Layer { weights: take(pair[0] * pair[1]), biases: take(pair[1]) }).collect()
}
