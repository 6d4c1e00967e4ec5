//! A network with one hidden layer, by one AdamW step (Loshchilov and Hutter, 2019) a round trip.
//!
//! Each batch also scores its held-out rows, so early stopping costs no extra trips. The member is a running average
//! of the weights, which is smoother than any one step's.

use jam_model::Classifier;
use jam_model::forms::{Form, Network};

use super::sums::BatchSums;
use super::{Adam, Batches, layers_from};
use crate::shard::prior_logits;
use crate::stepped::{Ask, Outcome, Status, Stepper, Task};

const MOST_WIDTH: usize = 160;
const BATCH_ROWS: f64 = 512.0;
/// The fewest steps without a lower held-out loss that end the fit.
const PATIENCE: u32 = 30;

struct Mlp<'a> {
    task: Task<'a>,
    batches: Batches,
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
    // Noise is the same for any batch and in every weight, so a guarded network is smaller and takes larger batches.
    let either = |exact: f64, guarded: f64| if task.guard.is_some() { guarded } else { exact };
    let batches = Batches::plan(&task, MOST_WIDTH, either(BATCH_ROWS, 4.0 * BATCH_ROWS));
    let hidden = task.setting("hidden").unwrap_or(either(48.0, 32.0));
    let widths = [batches.sample.view.width(), hidden as usize, task.shape.classes];
    let start = Adam::new(widths, prior_logits(&batches.log_prior), task.seed);
    Box::new(Mlp {
        optimisers: vec![start; task.fits.len()],
        most_steps: task.steps.unwrap_or(task.setting("steps").unwrap_or(either(300.0, 120.0)) as u32),
        steps: 0,
        held_out: (0.0, 0.0),
        best: (0, f64::INFINITY, Vec::new()),
        task,
        batches,
        widths,
    })
}

impl Mlp<'_> {
    fn averages(&self) -> Vec<Vec<f32>> {
        self.optimisers.iter().map(|optimiser| optimiser.average.clone()).collect()
    }

    /// Losses compare only over the same rows, so over whole passes through the batches.
    fn check_held_out(&mut self) {
        // Noise hides the differences between losses, and itself keeps the network from fitting single rows.
        if !self.steps.is_multiple_of(self.batches.sample.batches)
            || !self.task.validates()
            || self.task.guard.is_some()
        {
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
    fn question(&mut self) -> Option<Ask> {
        let layers = self.optimisers.iter().map(|optimiser| layers_from(&optimiser.parameters, &self.widths));
        let models = || self.task.fits.iter().copied().zip(layers).collect();
        (self.steps < self.most_steps).then(|| self.batches.ask(self.steps, models()))
    }

    fn absorb(&mut self, sums: &[i64]) {
        self.steps += 1;
        let rate = Adam::rate_for(self.widths[0]);
        let length = sums.len() / self.optimisers.len();
        for (optimiser, sums) in self.optimisers.iter_mut().zip(sums.chunks(length)) {
            let sums = BatchSums::read(sums, optimiser.parameters.len(), self.batches.rows);
            optimiser.step(&sums.gradient, self.steps, rate);
            self.held_out = (self.held_out.0 + sums.held_out_loss, self.held_out.1 + sums.held_out_weight);
        }
        self.check_held_out();
    }

    fn status(&self) -> Status {
        Status { steps: self.steps, planned_steps: Some(self.most_steps), log_loss: None }
    }

    fn finish(self: Box<Self>) -> Outcome {
        let was_still_improving = self.best.2.is_empty() || self.steps < self.best.0 + self.batches.sample.batches;
        let (steps, chosen) =
            if was_still_improving { (self.steps, self.averages()) } else { (self.best.0, self.best.2) };
        let classifier = |parameters: &Vec<f32>| {
            let network =
                Network { view: self.batches.sample.view.clone(), layers: layers_from(parameters, &self.widths) };
            Classifier { form: Form::Network(network), log_prior: self.batches.log_prior.clone() }
        };
        Outcome { classifiers: chosen.iter().map(classifier).collect(), steps }
    }
}
