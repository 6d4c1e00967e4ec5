//! A network with one hidden layer, by one AdamW step (Loshchilov and Hutter, 2019) a round trip.
//!
//! Each batch also scores its held-out rows, so early stopping costs no extra trips. The member is a running average
//! of the weights, which is smoother than any one step's.

use jam_model::Classifier;
use jam_model::forms::{Form, Network};

use super::sums::BatchSums;
use super::{Adam, Ask, Sample, layers_from};
use crate::shard::prior_logits;
use crate::stepped::{self, Outcome, Status, Stepper, Task};

const MOST_WIDTH: usize = 160;
const BATCH_ROWS: f64 = 512.0;
/// The fewest steps without a lower held-out loss that end the fit.
const PATIENCE: u32 = 30;

struct Mlp<'a> {
    task: Task<'a>,
    sample: Sample,
    log_prior: Vec<Option<f32>>,
    widths: [usize; 3],
    /// One for each fit.
    optimisers: Vec<Adam>,
    steps: u32,
    most_steps: u32,
    /// The held-out loss and weight since the last check.
    held_out: (f64, f64),
    /// The step, mean held-out loss and averaged weights of the best check.
    best: (u32, f64, Vec<Vec<f32>>),
}

pub fn stepper(task: Task<'_>) -> Box<dyn Stepper + '_> {
    let (sample, log_prior) = Sample::plan(&task, MOST_WIDTH, BATCH_ROWS);
    let widths = [sample.view.width(), task.setting("hidden").unwrap_or(48.0) as usize, task.shape.classes];
    let start = Adam::new(widths, prior_logits(&log_prior), task.seed);
    Box::new(Mlp {
        optimisers: vec![start; task.fits.len()],
        most_steps: task.steps.unwrap_or(task.setting("steps").unwrap_or(300.0) as u32),
        steps: 0,
        held_out: (0.0, 0.0),
        best: (0, f64::INFINITY, Vec::new()),
        task,
        sample,
        log_prior,
        widths,
    })
}

impl Mlp<'_> {
    fn averages(&self) -> Vec<Vec<f32>> {
        self.optimisers.iter().map(|optimiser| optimiser.average.clone()).collect()
    }

    /// Losses compare only over the same rows, so over whole passes through the batches.
    fn check_held_out(&mut self) {
        if !self.steps.is_multiple_of(self.sample.batches) || !self.task.validates() {
            return;
        }
        let (loss, weight) = std::mem::take(&mut self.held_out);
        if loss / weight < self.best.1 {
            self.best = (self.steps, loss / weight, self.averages());
        } else if self.steps >= self.best.0 + (self.best.0 / 2).max(PATIENCE) {
            self.most_steps = self.steps;
        }
    }
}

impl Stepper for Mlp<'_> {
    fn question(&mut self) -> Option<(stepped::Ask, usize)> {
        if self.steps >= self.most_steps {
            return None;
        }
        let layers = self.optimisers.iter().map(|optimiser| layers_from(&optimiser.parameters, &self.widths));
        let ask = Ask {
            start: (self.steps == 0).then(|| self.sample.clone()),
            batch: self.steps % self.sample.batches,
            models: self.task.fits.iter().copied().zip(layers).collect(),
        };
        let length = self.optimisers.iter().map(|optimiser| BatchSums::length(optimiser.parameters.len())).sum();
        Some((stepped::Ask::Dense(ask), length))
    }

    fn absorb(&mut self, sums: &[i64]) {
        self.steps += 1;
        let rate = Adam::rate_for(self.widths[0]);
        let length = sums.len() / self.optimisers.len();
        for (optimiser, sums) in self.optimisers.iter_mut().zip(sums.chunks(length)) {
            let sums = BatchSums::read(sums, optimiser.parameters.len(), self.sample.batch_rows);
            optimiser.step(&sums.gradient, self.steps, rate);
            self.held_out = (self.held_out.0 + sums.held_out_loss, self.held_out.1 + sums.held_out_weight);
        }
        self.check_held_out();
    }

    fn status(&self) -> Status {
        Status { steps: self.steps, planned_steps: Some(self.most_steps), log_loss: None }
    }

    fn finish(self: Box<Self>) -> Outcome {
        let was_still_improving = self.best.2.is_empty() || self.steps < self.best.0 + self.sample.batches;
        let (steps, chosen) =
            if was_still_improving { (self.steps, self.averages()) } else { (self.best.0, self.best.2) };
        let classifier = |parameters: &Vec<f32>| {
            let network = Network { view: self.sample.view.clone(), layers: layers_from(parameters, &self.widths) };
            Classifier { form: Form::Network(network), log_prior: self.log_prior.clone() }
        };
        Outcome { classifiers: chosen.iter().map(classifier).collect(), steps }
    }
}
