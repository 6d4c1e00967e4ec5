//! A site's side of guarded boosting: totals for the leaves of others' trees, and trees of its own.

use jam_model::forms::{Router, Split};
use jam_model::{ScoreLane, Unsound, require, vectorised};
use jam_table::bins::{BLOCK_ROWS, Lane};

use super::{Ask, Opening};
use crate::fixed::to_fixed;
use crate::holdout::{Fit, Holdout};
use crate::shard::Shard;
use crate::stepped::booster::params::Params;
use crate::stepped::booster::planter::Planter;
use crate::stepped::booster::responder::{self, Stripe, histograms, padded, router_of, sum_stripes};
use crate::stepped::booster::{gradients, outputs_for};
use crate::stepped::{ProposedTrees, Proposer, Task, extend_sums};

/// Within a block, the heaviest row's gradient of 1 is this many units, so that a block's sum fits half a word.
const UNITS: f32 = (1 << 22) as f32;
/// The joint trees never remove what is peculiar to one site's rows, so at the joint scores a site would propose the
/// same splits for ever. It proposes at scores of its own, which take this share of each step from its own proposal.
const OWN_SHARE: f32 = 0.35;

pub struct Responder {
    /// It holds the site's own scores, and gives the histograms that proposals grow from.
    own: responder::Responder,
    /// For each of its stripes, laid out as the scores there are.
    joint_scores: Vec<Vec<ScoreLane>>,
    /// The site's share of its latest proposals, until the next ones add it to its scores.
    own_steps: Vec<(Vec<Split>, Vec<f32>)>,
    /// Whether it proposed for the trees that the next question finishes, and for those of the one after.
    has_proposed: [bool; 2],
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
    if let Some(opening) = &ask.opening {
        *state = Some(Responder::new(shard, opening, proposer)?);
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
        joint_share: if responder.has_proposed[0] { 1.0 - OWN_SHARE } else { 1.0 },
    };
    let out = extend_sums(sums, ask.layout(1.0).length());
    let mut stripes = Vec::from_iter(responder.own.stripes.iter_mut().zip(&mut responder.joint_scores));
    sum_stripes(&mut stripes, out, |(stripe, joint_scores), out| pass.sum(stripe, joint_scores, out));
    let is_asked = ask.proposers.contains(&proposer.tag);
    responder.has_proposed = [responder.has_proposed[1], is_asked];
    is_asked.then(|| responder.propose(shard, slots)).transpose()
}

impl Responder {
    fn new(shard: &Shard, opening: &Opening, proposer: &Proposer<'_>) -> Result<Self, Unsound> {
        let Opening { ref start, ref learner, random_thresholds, rate } = *opening;
        require((0.0..=1.0).contains(&rate), "a booster's rate is unsound")?;
        let own = responder::Responder::new(shard, start)?;
        let task = Task {
            learner,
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
        let planter = Planter::new(Params { rate, ..Params::new(&task, random_thresholds) }, &task);
        Ok(Self {
            joint_scores: own.stripes.iter().map(|stripe| stripe.scores.clone()).collect(),
            own,
            own_steps: Vec::new(),
            has_proposed: [false; 2],
            planter,
            fits: task.fits,
            heaviest: shard.heaviest().ceil(),
        })
    }

    /// One tree for each slot, grown on this site's rows alone.
    fn propose(&mut self, shard: &Shard, slots: usize) -> Result<ProposedTrees, Unsound> {
        let mut sums = Vec::new();
        while !self.planter.is_stuck() {
            let ask = self.planter.next_wave();
            let finished = std::mem::take(&mut self.own_steps);
            let ask = ask.unwrap_or_else(|| self.planter.begin_round(shard.shape(), slots, None, finished));
            sums.clear();
            histograms(&mut self.own, shard, &ask, &mut sums)?;
            if let Some(trees) = self.planter.absorb(&sums) {
                let own_share = |values: &[f32]| values.iter().map(|value| value * OWN_SHARE).collect();
                self.own_steps = trees.iter().map(|tree| (tree.splits.clone(), own_share(&tree.values))).collect();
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
    /// The share of the finished trees that the site's own scores take.
    joint_share: f32,
}

impl Pass<'_> {
    fn sum(&self, stripe: &mut Stripe, joint_scores: &mut [ScoreLane], out: &mut [i64]) {
        let Self { shard, ask, held_out, .. } = *self;
        let (outputs, (change, out)) = (outputs_for(shard.classes), out.split_first_mut().expect("the ask's length"));
        let (mut before, mut chances) = (vec![[0.0; BLOCK_ROWS]; outputs], vec![[0.0; BLOCK_ROWS]; outputs]);
        let (mut leaves, mut words) = ([0; BLOCK_ROWS], [0; BLOCK_ROWS]);
        let lanes = (held_out.len() * outputs).max(1);
        let scores = joint_scores.chunks_mut(lanes).zip(stripe.scores.chunks_mut(lanes));
        for (index, (scores, own_scores)) in stripe.blocks.clone().zip(scores) {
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
                    let (slot, mut steps) = (*slot as usize, [0.0; BLOCK_ROWS]);
                    Router::add_leaf_values(&leaves, values, &mut steps);
                    add_steps(&steps, self.joint_share, &mut scores[slot % outputs], &mut own_scores[slot]);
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
    fn add_steps(steps: &ScoreLane, own_share: f32, joint: &mut ScoreLane, own: &mut ScoreLane) {
        for ((joint, own), step) in joint.iter_mut().zip(own).zip(steps) {
            (*joint, *own) = (*joint + step, *own + own_share * step);
        }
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
