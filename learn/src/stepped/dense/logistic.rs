//! Ridge-penalised softmax regression, by one step a round trip.

use jam_model::forms::{AdditiveTable, Form, Layer, Term, View};
use jam_model::{Classifier, Shape};

use super::sums::BatchSums;
use super::{Batches, Optimiser, layers_from};
use crate::shard::prior_logits;
use crate::stepped::{Ask, Outcome, Status, Stepper, Task};

const MOST_WIDTH: usize = 1_500;
const MOST_STEPS: u32 = 60;
const TOLERANCE: f64 = 1e-4;

struct Logistic<'a> {
    task: Task<'a>,
    batches: Batches,
    widths: [usize; 2],
    /// One for each fit.
    optimisers: Vec<Optimiser>,
    steps: u32,
}

pub fn stepper(task: Task<'_>) -> Box<dyn Stepper + '_> {
    let batches = Batches::plan(&task, MOST_WIDTH, f64::INFINITY);
    let widths = [batches.sample.view.width(), task.shape.classes];
    let start = [vec![0.0; widths[0] * widths[1]], prior_logits(&batches.log_prior)].concat();
    let optimisers = task.fits.iter().map(|_| Optimiser::new(start.clone(), task.guard.is_some())).collect();
    Box::new(Logistic { task, batches, widths, optimisers, steps: 0 })
}

impl Stepper for Logistic<'_> {
    fn question(&mut self) -> Option<Ask> {
        let model = |(&fit, optimiser): (_, &Optimiser)| Some((fit, layers_from(optimiser.proposal()?, &self.widths)));
        let models: Vec<_> = self.task.fits.iter().zip(&self.optimisers).filter_map(model).collect();
        (!models.is_empty() && self.steps < MOST_STEPS).then(|| self.batches.ask(self.steps, models))
    }

    fn absorb(&mut self, sums: &[i64]) {
        let (weights, parameters) = (self.widths[0] * self.widths[1], (self.widths[0] + 1) * self.widths[1]);
        let l2 = self.task.setting("l2").unwrap_or(10.0) as f32 / self.batches.rows;
        let live = self.optimisers.iter_mut().filter(|optimiser| optimiser.proposal().is_some());
        for (optimiser, sums) in live.zip(sums.chunks(BatchSums::length(parameters))) {
            let BatchSums { mut training_loss, mut gradient, .. } =
                BatchSums::read(sums, parameters, self.batches.rows);
            for (slope, weight) in gradient[..weights].iter_mut().zip(optimiser.proposal().into_iter().flatten()) {
                *slope += l2 * weight;
                training_loss += f64::from(l2 * weight * weight) / 2.0;
            }
            optimiser.absorb(training_loss, gradient, TOLERANCE);
        }
        self.steps += 1;
    }

    fn status(&self) -> Status {
        Status { steps: self.steps, ..Status::default() }
    }

    fn finish(self: Box<Self>) -> Outcome {
        let classifier = |optimiser: &Optimiser| {
            let table =
                as_table(&layers_from(optimiser.point(), &self.widths)[0], &self.batches.sample.view, self.task.shape);
            Classifier { form: Form::Additive(table), log_prior: self.batches.log_prior.clone() }
        };
        Outcome { classifiers: self.optimisers.iter().map(classifier).collect(), steps: self.steps }
    }
}

/// A linear function of a view is a sum of one logit for each feature's bin, which is quicker to score.
pub fn as_table(layer: &Layer, view: &View, shape: Shape<'_>) -> AdditiveTable {
    let mut logits: Vec<Vec<f32>> =
        shape.features.iter().map(|feature| vec![0.0; feature.bin_count() * shape.classes]).collect();
    for (class, weights) in layer.weights.chunks(view.width().max(1)).enumerate() {
        let mut add = |feature: u32, bin: usize, logit: f32| {
            logits[feature as usize][class * shape.features[feature as usize].bin_count() + bin] += logit;
        };
        for (scale, weight) in view.scales.iter().zip(weights) {
            scale.values.iter().enumerate().for_each(|(bin, value)| add(scale.feature, bin, weight * value));
        }
        for (one_hot, weight) in view.one_hots.iter().zip(&weights[view.scales.len()..]) {
            add(one_hot.feature, one_hot.bin.into(), weight * one_hot.value);
        }
    }
    let terms = logits.into_iter().zip(0..).map(|(logits, feature)| Term { feature, logits });
    let terms = terms.filter(|term| term.logits.iter().any(|&logit| logit != 0.0)).collect();
    AdditiveTable { base: layer.biases.clone(), terms }
}
