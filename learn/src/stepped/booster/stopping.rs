//! A booster's trees so far, and when each of its fits has enough.

use jam_model::Classifier;
use jam_model::forms::{Form, Link, Tree, Trees};

use super::outputs_for;
use super::params::{Params, refit_rounds};
use crate::holdout::Fit;
use crate::shard::{log_prior, prior_logits};
use crate::stepped::{Outcome, Status, Task};

/// The fewest rounds without a lower held-out loss that end the fit.
const PATIENCE: u32 = 10;
const MOST_ROUNDS: u32 = 1_000;

pub struct Rounds<'a> {
    pub task: Task<'a>,
    pub log_prior: Vec<Option<f32>>,
    /// Round by round, each tree with its slot. Slots go fit by fit, and output by output.
    pub trees: Vec<Vec<(usize, Tree)>>,
    /// The round with the lowest held-out loss, and that loss.
    best: (u32, f64),
    /// The rounds for the folds and for the fit on all rows, once they are known.
    lengths: Option<(u32, u32)>,
}

impl<'a> Rounds<'a> {
    pub fn new(params: Params, task: Task<'a>) -> Self {
        let can_learn = task.shape.features.iter().any(|feature| feature.varies());
        let rounds = if can_learn { params.rounds.or((!task.validates()).then_some(100)) } else { Some(0) };
        let (log_prior, lengths) =
            (log_prior(task.class_weights.iter().copied()), rounds.map(|rounds| (rounds, rounds)));
        Self { task, log_prior, trees: Vec::new(), best: (0, f64::INFINITY), lengths }
    }

    fn length_of(&self, fit: Fit) -> Option<usize> {
        self.lengths.map(|(folds, all)| if fit == Fit::All { all } else { folds } as usize)
    }

    /// Those of the first fits, which still need trees.
    pub fn live_slots(&self) -> usize {
        let is_live = |fit: &&Fit| self.length_of(**fit).is_none_or(|length| self.trees.len() < length);
        self.task.fits.iter().take_while(is_live).count() * outputs_for(self.task.shape.classes)
    }

    pub fn give_up(&mut self) {
        self.lengths = Some((0, 0));
    }

    /// Takes the held-out loss with all the trees so far.
    pub fn watch_loss(&mut self, loss: f64) {
        let round = self.trees.len() as u32;
        if self.lengths.is_some() {
            return;
        }
        // Gains too small to matter must not keep a job running.
        if loss < self.best.1 * (1.0 - 1e-5 * f64::from(round - self.best.0)) {
            self.best = (round, loss);
        }
        // A long fit gains slowly, so it needs longer to tell a plateau from noise.
        if round >= self.best.0 + PATIENCE + self.best.0 / 5 || round >= MOST_ROUNDS {
            self.lengths = Some((self.best.0, refit_rounds(self.best.0, &self.task)));
        }
    }

    pub fn held_out_weight(&self) -> f64 {
        let held_out_share = f64::from(self.task.holdout.share) * f64::from(self.task.holdout.folds);
        held_out_share * self.task.class_weights.iter().sum::<f64>()
    }

    pub fn status(&self) -> Status {
        Status {
            steps: self.trees.len() as u32,
            planned_steps: self.lengths.map(|(_, all)| all.max(self.trees.len() as u32)),
            log_loss: Some(self.best.1 / self.held_out_weight()).filter(|loss| loss.is_finite()),
        }
    }

    pub fn finish(self) -> Outcome {
        let outputs = outputs_for(self.task.shape.classes);
        let classifier = |(index, &fit): (usize, &Fit)| {
            let all = self.trees.iter().take(self.length_of(fit).unwrap_or(0)).flatten();
            let trees = all.filter(|(slot, _)| slot / outputs == index).map(|(_, tree)| tree.clone()).collect();
            let form = Form::Trees(Trees { link: Link::Logits, base: prior_logits(&self.log_prior), trees });
            Classifier { form, log_prior: self.log_prior.clone() }
        };
        let classifiers = self.task.fits.iter().enumerate().map(classifier).collect();
        Outcome { classifiers, steps: self.lengths.map_or(0, |(folds, _)| folds) }
    }
}
