//! The coordinator's side of boosting from exact histograms.

use super::Start;
use super::params::Params;
use super::planter::Planter;
use super::stopping::Rounds;
use crate::fixed::from_fixed;
use crate::stepped::{Ask, Outcome, Status, Stepper, Task};

pub struct Booster<'a> {
    planter: Planter,
    rounds: Rounds<'a>,
    /// How many rounds the sites' scores include, or `None` before the first question.
    applied: Option<usize>,
}

impl<'a> Booster<'a> {
    pub fn new(params: Params, task: Task<'a>) -> Self {
        Self { planter: Planter::new(params, &task), rounds: Rounds::new(params, task), applied: None }
    }
}

impl Stepper for Booster<'_> {
    fn question(&mut self) -> Option<Ask> {
        let (slots @ 1.., Rounds { task, log_prior, trees, .. }) = (self.rounds.live_slots(), &self.rounds) else {
            return None;
        };
        let ask = self.planter.next_wave().unwrap_or_else(|| {
            let start = self.applied.is_none().then(|| Start::new(&task.fits, log_prior));
            let unapplied = trees[self.applied.replace(trees.len()).unwrap_or(0)..].iter().flatten();
            let finished = unapplied.take(slots).map(|(_, tree)| (tree.splits.clone(), tree.values.clone()));
            self.planter.begin_round(task.shape, slots, start, finished.collect())
        });
        Some(Ask::Boost(ask))
    }

    fn absorb(&mut self, sums: &[i64]) {
        if self.planter.has_just_begun() {
            self.rounds.watch_loss(from_fixed(sums[0]));
        }
        let trees = self.planter.absorb(sums);
        self.rounds.trees.extend(trees.map(|trees| trees.into_iter().enumerate().collect()));
        if self.planter.is_stuck() {
            self.rounds.give_up();
        }
    }

    fn status(&self) -> Status {
        self.rounds.status()
    }

    fn finish(self: Box<Self>) -> Outcome {
        self.rounds.finish()
    }
}
