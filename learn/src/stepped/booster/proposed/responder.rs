//! A site's side of guarded boosting: totals for the leaves of others' trees, and trees of its own.

use jam_model::forms::Router;
use jam_model::{ScoreLane, Unsound, require, vectorised};
use jam_table::bins::{BLOCK_ROWS, Lane};

use super::Ask;
use crate::Learner;
use crate::fixed::to_fixed;
use crate::holdout::{Fit, Holdout};
use crate::protocol::ProposedTrees;
use crate::shard::Shard;
use crate::stepped::booster::params::Params;
use crate::stepped::booster::planter::Planter;
use crate::stepped::booster::responder::{self, Stripe, histograms, padded, router_of, sum_stripes};
use crate::stepped::booster::{Start, gradients, outputs_for};
use crate::stepped::{Proposer, Task, extend_sums};

/// Within a block, the heaviest row's gradient of 1 is this many units, so that a block's sum fits half a word.
const UNITS: f32 = (1 << 22) as f32;

pub struct Responder {
    /// It holds the joint scores, and gives the histograms that this site grows its proposals from.
    own: responder::Responder,
    planter: Planter,
    fits: Vec<Fit>,
    /// A whole number that no row's weight exceeds.
    heaviest: f32,
}

/// Returns the site's proposals, if it was asked for any.
pub fn answer(
    state: &mut Option<Responder>,
    shard: &Shard,
    ask: &Ask,
    proposer: &Proposer<'_>,
    sums: &mut Vec<i64>,
) -> Result<Option<ProposedTrees>, Unsound> {
    if let Some((start, learner, is_random)) = &ask.start {
        *state = Some(Responder::new(shard, start, learner, *is_random, proposer)?);
    }
    let responder = state.as_mut().ok_or(Unsound("boosting has not started"))?;
    let (outputs, slots) = (outputs_for(shard.classes), ask.slots as usize);
    require(slots % outputs == 0 && slots <= responder.fits.len() * outputs, "a round has a wrong number of trees")?;
    let named = ask.finished.iter().map(|tree| tree.0).chain(ask.candidates.iter().map(|tree| tree.0));
    require(named.into_iter().all(|slot| slot < ask.slots), "a tree has no place in its round")?;
    require(ask.candidates.is_sorted_by_key(|tree| tree.0), "a round's trees are out of order")?;

    let finished = ask.finished.iter().map(|(_, splits, values)| router_of(splits, values.len(), shard));
    let candidates = ask.candidates.iter().map(|(_, splits)| router_of(splits, splits.len() + 1, shard));
    let pass = Pass {
        shard,
        ask,
        finished: finished.collect::<Result<_, _>>()?,
        candidates: candidates.collect::<Result<_, _>>()?,
        held_out: &responder.own.held_out,
        heaviest: responder.heaviest,
    };
    let out = extend_sums(sums, ask.layout(1.0).length());
    sum_stripes(&mut responder.own.stripes, out, |stripe, out| pass.sum(stripe, out));
    ask.proposers.contains(&proposer.tag).then(|| responder.propose(shard, slots)).transpose()
}

impl Responder {
    fn new(
        shard: &Shard,
        start: &Start,
        learner: &str,
        is_random: bool,
        proposer: &Proposer<'_>,
    ) -> Result<Self, Unsound> {
        let own = responder::Responder::new(shard, start)?;
        let task = Task {
            learner: Learner::named(learner).ok_or(Unsound("it names a learner that this site lacks"))?.name,
            shape: shard.shape(),
            class_rows: &shard.class_rows(0..0),
            class_weights: &shard.class_weights(),
            holdout: Holdout::NONE,
            fits: start.fits.clone(),
            steps: None,
            settings: proposer.settings,
            cohort: proposer.cohort,
            seed: proposer.secret.with(learner).number(),
            guard: None,
        };
        let mut params = Params::new(&task, is_random);
        params.least_rows = crate::knob("LEAST", params.least_rows.into()) as i32;
        params.l2 = crate::knob("PL2", params.l2.into()) as f32;
        params.cells = crate::knob("CELLS", params.cells as f64) as usize;
        let planter = Planter::new(params, &task);
        Ok(Self { own, planter, fits: task.fits, heaviest: shard.heaviest().ceil() })
    }

    /// One tree for each slot, grown on this site's rows alone.
    fn propose(&mut self, shard: &Shard, slots: usize) -> Result<ProposedTrees, Unsound> {
        let mut sums = Vec::new();
        while !self.planter.is_stuck() {
            let ask = self.planter.next_wave();
            let ask = ask.unwrap_or_else(|| self.planter.begin_round(shard.shape(), slots, None, Vec::new()));
            sums.clear();
            histograms(&mut self.own, shard, &ask, &mut sums)?;
            if let Some(trees) = self.planter.absorb(&sums) {
                let fits = self.fits.iter().flat_map(|&fit| std::iter::repeat_n(fit, outputs_for(shard.classes)));
                return Ok(fits.zip(trees).map(|(fit, tree)| (fit, tree.splits)).collect());
            }
        }
        Ok(Vec::new())
    }
}

/// One pass over the rows, which applies the finished trees and sums the candidates' leaves.
struct Pass<'a> {
    shard: &'a Shard,
    ask: &'a Ask,
    finished: Vec<Router>,
    candidates: Vec<Router>,
    held_out: &'a [[std::ops::Range<usize>; 2]],
    heaviest: f32,
}

impl Pass<'_> {
    fn sum(&self, stripe: &mut Stripe, out: &mut [i64]) {
        let Self { shard, ask, held_out, .. } = *self;
        let (outputs, (change, out)) = (outputs_for(shard.classes), out.split_first_mut().expect("the ask's length"));
        let (mut before, mut chances) = (vec![[0.0; BLOCK_ROWS]; outputs], vec![[0.0; BLOCK_ROWS]; outputs]);
        let (mut leaves, mut words) = ([0; BLOCK_ROWS], [0; BLOCK_ROWS]);
        for (index, scores) in stripe.blocks.clone().zip(stripe.scores.chunks_mut((held_out.len() * outputs).max(1))) {
            let block = shard.bins.block(index);
            let rows = index * BLOCK_ROWS..index * BLOCK_ROWS + block.rows;
            let labels: Lane = padded(&shard.labels[rows.clone()]);
            let (mut candidates, mut out) = (ask.candidates.iter().zip(&self.candidates).peekable(), &mut *out);
            for (fit, (scores, held_out)) in scores[..ask.slots as usize].chunks_mut(outputs).zip(held_out).enumerate()
            {
                let within_block = |row: usize| row.clamp(rows.start, rows.end) - rows.start;
                let [held, scored] = held_out.clone().map(|rows| within_block(rows.start)..within_block(rows.end));
                if !scored.is_empty() {
                    gradients::probabilities(scores, &mut before);
                }
                let finished = ask.finished.iter().zip(&self.finished);
                for ((slot, _, values), router) in finished.filter(|(tree, _)| tree.0 as usize / outputs == fit) {
                    router.leaves_of_block(block.lanes, &mut leaves);
                    Router::add_leaf_values(&leaves, values, &mut scores[*slot as usize % outputs]);
                }
                gradients::probabilities(scores, &mut chances);
                let mut weights: ScoreLane = padded(shard.block_weights(rows.clone()));
                if !scored.is_empty() {
                    let mut judging = [0.0; BLOCK_ROWS];
                    judging[scored.clone()].copy_from_slice(&weights[scored]);
                    let changed = gradients::change_of_loss(&before, &chances, &labels, &judging, ask.most_change);
                    *change = change.wrapping_add(to_fixed(changed.into()));
                }
                weights[held.clone()].fill(0.0);
                for (output, chances) in chances.iter().enumerate() {
                    let class = (output + shard.classes - outputs) as u8;
                    pack(chances, class, &labels, &weights, UNITS / self.heaviest, &mut words);
                    while let Some(((_, splits), router)) =
                        candidates.next_if(|(tree, _)| tree.0 as usize == fit * outputs + output)
                    {
                        let totals = out.split_off_mut(..2 * (splits.len() + 1)).expect("the ask's length");
                        if held.len() < block.rows {
                            router.leaves_of_block(block.lanes, &mut leaves);
                            add_by_leaf(&leaves, &words, totals);
                        }
                    }
                }
            }
        }
        // A whole factor, so that the total is the same however the rows are striped.
        let scale = to_fixed(f64::from(self.heaviest / UNITS));
        out.iter_mut().for_each(|total| *total = total.wrapping_mul(scale));
    }
}

vectorised! {
    /// Puts each row's gradient in the high half of a word, and its hessian in the low half.
    fn pack(chances: &ScoreLane, class: u8, labels: &Lane, weights: &ScoreLane, units: f32, words: &mut [i64; BLOCK_ROWS]) {
        for row in 0..BLOCK_ROWS {
            // A score that is no number must not add more than a row can.
            let (chance, weight) = (if chances[row] <= 1.0 { chances[row] } else { 0.0 }, units * weights[row]);
            let gradient = weight * (chance - if labels[row] == class { 1.0 } else { 0.0 });
            let [gradient, hessian] = [gradient, weight * chance * (1.0 - chance)].map(gradients::nearest);
            words[row] = (i64::from(gradient) << 32) + i64::from(hessian);
        }
    }
}

/// Adds to each leaf's gradient and hessian those of its rows.
fn add_by_leaf(leaves: &Lane, words: &[i64; BLOCK_ROWS], totals: &mut [i64]) {
    // Neighbouring rows often share a leaf, and one addition would wait for the one before it.
    let mut sums = [[0i64; 2]; Router::MAX_BLOCK_LEAVES];
    for (leaves, words) in leaves.as_chunks::<2>().0.iter().zip(words.as_chunks::<2>().0) {
        (0..2).for_each(|lane| sums[usize::from(leaves[lane])][lane] += words[lane]);
    }
    for ([gradient, hessian], [first, second]) in totals.as_chunks_mut().0.iter_mut().zip(&sums) {
        *gradient += (first + second) >> 32;
        *hessian += i64::from((first + second) as u32);
    }
}
