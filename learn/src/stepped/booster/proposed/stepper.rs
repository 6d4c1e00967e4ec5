//! The coordinator's side of guarded boosting.

use jam_model::forms::{Router, Split};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use super::choice::{Judge, Judged};
use super::random::{by_weight, random_tree};
use super::{Ask, Opening};
use crate::fixed::from_fixed;
use crate::stepped::booster::column_sampler::ColumnSampler;
use crate::stepped::booster::params::Params;
use crate::stepped::booster::stopping::Rounds;
use crate::stepped::booster::{Start, classes_of_trees};
use crate::stepped::{self, Guard, Outcome, Proposal, Status, Stepper, Task};

/// A round has at most this many candidates for each tree.
const MOST_CANDIDATES: usize = 4;
/// A further site's proposal adds little once the proposers have this many rows, and this many of the rarest class.
const ENOUGH_ROWS: [f64; 2] = [100_000.0, 2_000.0];

pub struct ProposedBooster<'a> {
    params: Params,
    judge: Judge,
    rounds: Rounds<'a>,
    random: Xoshiro256PlusPlus,
    sampler: ColumnSampler,
    /// The tag and rows of each site that may propose, and has not been lost.
    proposers: Vec<(u64, u64)>,
    /// The last question. `None` before the first.
    asked: Option<Ask>,
    /// The next question's.
    candidates: Vec<(u32, Vec<Split>)>,
    /// The held-out loss, as far as its noisy changes tell.
    loss: f64,
}

impl<'a> ProposedBooster<'a> {
    pub fn new(params: Params, task: Task<'a>, guard: &Guard) -> Self {
        let judge = Judge { l2: params.l2, noise: (guard.noise.0 * guard.most_weight).powi(2) as f32 };
        let (random, sampler) = (Xoshiro256PlusPlus::seed_from_u64(task.seed), ColumnSampler::new(task.shape.features));
        let rounds = Rounds::new(params, task);
        let entropy: f32 =
            rounds.log_prior.iter().flatten().map(|&log_share| -log_share * jam_model::math::exp(log_share)).sum();
        let (proposers, loss) = (guard.proposers.clone(), f64::from(entropy) * rounds.held_out_weight());
        Self { params, judge, rounds, random, sampler, proposers, asked: None, candidates: Vec::new(), loss }
    }

    /// Without replacement, and in proportion to their rows.
    fn draw_proposers(&mut self) -> Vec<u64> {
        let (task, [of_all, of_rarest]) = (&self.rounds.task, ENOUGH_ROWS);
        let rarest = task.class_rows.iter().copied().min().unwrap_or(0).max(1);
        let enough = of_all.max(of_rarest * task.rows() / rarest as f64) as u64;
        let (mut left, mut drawn, mut rows) = (self.proposers.clone(), Vec::new(), 0);
        while drawn.len() < MOST_CANDIDATES
            && rows < enough
            && let Some(site) = by_weight(left.iter().map(|&(_, rows)| rows as f32), &mut self.random)
        {
            let (tag, own_rows) = left.swap_remove(site);
            drawn.push(tag);
            rows += own_rows;
        }
        drawn
    }
}

impl Stepper for ProposedBooster<'_> {
    fn question(&mut self) -> Option<stepped::Ask> {
        let slots @ 1.. = self.rounds.live_slots() as u32 else { return None };
        let Rounds { task, log_prior, trees, .. } = &self.rounds;
        let opening = self.asked.is_none().then(|| Opening {
            start: Start::new(&task.fits, log_prior),
            learner: task.learner.to_owned(),
            random_thresholds: self.params.random_thresholds,
            rate: self.params.rate,
        });
        let last_round = trees.last().into_iter().flatten().filter(|(slot, _)| *slot < slots as usize);
        let finished: Vec<_> =
            last_round.map(|(slot, tree)| (*slot as u32, tree.splits.clone(), tree.values.clone())).collect();
        let most_change =
            finished.iter().flat_map(|(_, _, values)| values).fold(1e-3, |most: f32, value| most.max(value.abs()));
        let mut candidates = std::mem::take(&mut self.candidates);
        candidates.retain(|(slot, _)| *slot < slots);
        let ask = Ask { opening, slots, finished, most_change, candidates, proposers: self.draw_proposers() };
        Some(stepped::Ask::Leaves(self.asked.insert(ask).clone()))
    }

    fn absorb(&mut self, sums: &[i64]) {
        let (Some(asked), [change, totals @ ..]) = (&self.asked, sums) else { return };
        self.loss += from_fixed(*change);
        self.rounds.watch_loss(self.loss.max(f64::MIN_POSITIVE));
        if asked.opening.is_some() {
            return;
        }
        let (mut totals, mut round) = (totals, Vec::new());
        let classes = classes_of_trees(self.rounds.task.shape.classes);
        for (candidates, class) in asked.candidates.chunk_by(|a, b| a.0 == b.0).zip(classes) {
            let judge = |(_, splits): &(u32, Vec<Split>)| {
                self.judge.judge(splits, totals.split_off(..2 * (splits.len() + 1)).expect("the ask's length"), class)
            };
            let best = candidates.iter().map(judge).max_by(|a, b| a.gain.total_cmp(&b.gain));
            let Judged { mut tree, .. } = best.expect("a chunk is not empty");
            tree.values.iter_mut().for_each(|value| *value *= self.params.rate);
            round.push((candidates[0].0 as usize, tree));
        }
        self.rounds.trees.push(round);
    }

    fn consider(&mut self, proposals: Vec<Proposal>) {
        let Some(Ask { slots, proposers: asked, .. }) = &self.asked else { return };
        self.proposers.retain(|(tag, _)| !asked.contains(tag) || proposals.iter().any(|proposal| proposal.by == *tag));
        let shape = self.rounds.task.shape;
        let is_sound = |splits: &&Vec<Split>| {
            (1..Router::MAX_BLOCK_LEAVES).contains(&splits.len()) && Split::check_all(splits, shape).is_ok()
        };
        for slot in 0..*slots {
            let proposed = proposals.iter().filter_map(|proposal| Some(&proposal.trees.get(slot as usize)?.1));
            let mut trees: Vec<Vec<Split>> = proposed.filter(is_sound).cloned().collect();
            for _ in 0..if trees.is_empty() { MOST_CANDIDATES } else { 0 } {
                let columns = self.sampler.draw(self.params.columns, &mut self.random);
                trees.push(random_tree(shape.features, &columns, self.params.leaves, &mut self.random));
            }
            self.candidates.extend(trees.into_iter().map(|splits| (slot, splits)));
        }
    }

    fn status(&self) -> Status {
        self.rounds.status()
    }

    fn finish(self: Box<Self>) -> Outcome {
        self.rounds.finish()
    }
}
