//! A shard's side of boosting.

use std::ops::Range;

use jam_model::forms::{Router, Split};
use jam_model::{ScoreLane, Unsound, require};
use jam_table::bins::{BLOCK_ROWS, Lane};
use rayon::prelude::*;

use super::gradients::{self, Draws, RowMask, Targets};
use super::histogram::KeptRows;
use super::layout::Layout;
use super::packed::Totals;
use super::{Ask, Division, Round, Stage, Start, outputs_for};
use crate::fixed::{add_into, to_fixed};
use crate::holdout::Holdout;
use crate::kernels::prefetch;
use crate::shard::Shard;
use crate::stepped::extend_sums;

/// Fewer blocks are not worth waking a thread for.
const LEAST_STRIPE_BLOCKS: usize = 256;

pub struct Responder {
    /// For each fit, the rows that it must not learn from, and those of them that judge it.
    pub(super) held_out: Vec<[Range<usize>; 2]>,
    layout: Layout,
    /// One for each thread. Sums are whole numbers, so their number changes nothing.
    pub(super) stripes: Vec<Stripe>,
}

pub fn answer(state: &mut Option<Responder>, shard: &Shard, ask: &Ask, sums: &mut Vec<i64>) -> Result<(), Unsound> {
    if let Stage::Round(Round { start: Some(start), .. }) = &ask.stage {
        *state = Some(Responder::new(shard, start)?);
    }
    histograms(state.as_mut().ok_or(Unsound("boosting has not started"))?, shard, ask, sums)
}

/// Checks a finished tree, and lays it out.
pub(super) fn router_of(splits: &[Split], leaves: usize, shard: &Shard) -> Result<Router, Unsound> {
    Split::check_all(splits, shard.shape())?;
    require(leaves == splits.len() + 1, "a tree lacks leaves")?;
    require(leaves <= Router::MAX_BLOCK_LEAVES, "a tree has too many leaves")?;
    Ok(Router::new(splits))
}

pub(super) fn histograms(
    responder: &mut Responder,
    shard: &Shard,
    ask: &Ask,
    sums: &mut Vec<i64>,
) -> Result<(), Unsound> {
    let Responder { held_out, layout, stripes } = responder;
    match &ask.stage {
        Stage::Round(round) => {
            *layout = Layout::new(round.columns.clone(), shard.shape())?;
            let outputs = outputs_for(shard.classes);
            let trees = round.scales.len();
            require(trees % outputs == 0 && trees <= held_out.len() * outputs, "a round has a wrong number of trees")?;
            let finished = round
                .finished
                .iter()
                .map(|(splits, values)| Ok((router_of(splits, values.len(), shard)?, values.as_slice())));
            let finished: Vec<_> = finished.collect::<Result<_, _>>()?;
            let out = extend_sums(sums, 1 + trees * (Totals::LENGTH + layout.length()));
            let pass = Pass { shard, round, finished: &finished, held_out, layout };
            sum_stripes(stripes, out, |stripe, out| stripe.begin_round(&pass, out));
        }
        Stage::Divide(wave) => {
            require(wave.len() == stripes[0].trees.len(), "a wave has a wrong number of trees")?;
            for (divisions, tree) in wave.iter().zip(&stripes[0].trees) {
                for (Division { split, .. }, leaves) in divisions.iter().zip(tree.leaves.len()..) {
                    require((split.leaf as usize) < leaves, "a split has no leaf")?;
                    require((split.feature as usize) < layout.columns.len(), "a split has no column")?;
                }
                require(tree.leaves.len() + divisions.len() <= Router::MAX_BLOCK_LEAVES, "a tree has too many leaves")?;
            }
            let out = extend_sums(sums, Division::histograms(wave) * layout.length());
            sum_stripes(stripes, out, |stripe, out| stripe.divide(layout, wave, out));
        }
    }
    Ok(())
}

impl Responder {
    pub(super) fn new(shard: &Shard, Start { fits, scores: base }: &Start) -> Result<Self, Unsound> {
        require(base.len() == outputs_for(shard.classes), "boosting starts with the wrong number of scores")?;
        require(fits.len() <= 1 + usize::from(Holdout::MOST_FOLDS), "boosting has too many fits")?;
        let blocks = shard.bins.block_count();
        let count = (blocks / LEAST_STRIPE_BLOCKS).clamp(1, rayon::current_num_threads());
        let stripe = |index: usize| {
            let blocks = blocks * index / count..blocks * (index + 1) / count;
            let lanes = base.iter().cycle().take(blocks.len() * fits.len() * base.len());
            let scores = lanes.map(|&score| [score; BLOCK_ROWS]).collect();
            Stripe { blocks, scores, kept: KeptRows::new(), trees: Vec::new() }
        };
        Ok(Self {
            held_out: fits.iter().map(|&fit| [shard.held_out(fit), shard.scored(fit)]).collect(),
            layout: Layout::default(),
            stripes: (0..count).map(stripe).collect(),
        })
    }
}

pub(super) fn sum_stripes<S: Send>(stripes: &mut [S], out: &mut [i64], answer: impl Fn(&mut S, &mut [i64]) + Sync) {
    if let [only] = stripes {
        return answer(only, out);
    }
    let own_sums = |stripe| {
        let mut sums = vec![0; out.len()];
        answer(stripe, &mut sums);
        sums
    };
    let all: Vec<Vec<i64>> = stripes.par_iter_mut().map(own_sums).collect();
    all.iter().for_each(|sums| add_into(out, sums));
}

/// What every stripe needs to begin a round.
struct Pass<'a> {
    shard: &'a Shard,
    round: &'a Round,
    finished: &'a [(Router, &'a [f32])],
    held_out: &'a [[Range<usize>; 2]],
    layout: &'a Layout,
}

/// One growing tree's rows.
#[derive(Default)]
struct TreeRows {
    /// For each of the round's kept rows.
    words: Vec<i64>,
    /// The kept rows that this tree uses, leaf by leaf.
    order: Vec<u32>,
    leaves: Vec<Range<usize>>,
    totals: Totals,
}

pub(super) struct Stripe {
    pub blocks: Range<usize>,
    /// Block by block, one lane for each tree of a round.
    pub scores: Vec<ScoreLane>,
    kept: KeptRows,
    trees: Vec<TreeRows>,
}

impl Stripe {
    /// One pass does everything that needs all rows, while each block is in the cache.
    fn begin_round(&mut self, pass: &Pass<'_>, out: &mut [i64]) {
        let Pass { shard, round, finished, held_out, layout } = *pass;
        let outputs = outputs_for(shard.classes);
        self.kept.restart(layout);
        self.trees.resize_with(round.scales.len(), TreeRows::default);
        for tree in &mut self.trees {
            tree.words.clear();
            tree.order.clear();
            tree.totals = Totals::default();
        }
        let mut packed = vec![([0; BLOCK_ROWS], RowMask::default()); self.trees.len()];
        let mut probabilities = vec![[0.0; BLOCK_ROWS]; outputs];
        let (mut draws, mut leaves) = (Draws::ZERO, [0; BLOCK_ROWS]);
        for (index, scores) in self.blocks.clone().zip(self.scores.chunks_mut((held_out.len() * outputs).max(1))) {
            let block = shard.bins.block(index);
            let rows = index * BLOCK_ROWS..index * BLOCK_ROWS + block.rows;
            let scores = &mut scores[..self.trees.len()];
            // Splits read lanes in no order that the processor could foresee. Three helpings keep its queue short.
            let next = if index + 1 < self.blocks.end { shard.bins.block(index + 1).lanes } else { &[] };
            let next = if next.len() <= 2 * layout.columns.len() { next } else { &[] };
            let mut helpings = next.chunks(next.len().div_ceil(3).max(1)).map(prefetch);
            helpings.next();
            for ((router, values), scores) in finished.iter().zip(&mut *scores) {
                router.leaves_of_block(block.lanes, &mut leaves);
                Router::add_leaf_values(&leaves, values, scores);
            }
            helpings.next();
            let labels: Lane = padded(&shard.labels[rows.clone()]);
            gradients::draw(&shard.keys[rows.clone()], round.salt, &mut draws);
            for (fit, (scores, held_out)) in scores.chunks(outputs).zip(held_out).enumerate() {
                gradients::probabilities(scores, &mut probabilities);
                let mut weights: ScoreLane = padded(shard.block_weights(rows.clone()));
                let within_block = |row: usize| row.clamp(rows.start, rows.end) - rows.start;
                let [held, scored] = held_out.clone().map(|rows| within_block(rows.start)..within_block(rows.end));
                if !scored.is_empty() {
                    let mut held_weights = [0.0; BLOCK_ROWS];
                    held_weights[scored.clone()].copy_from_slice(&weights[scored]);
                    out[0] =
                        out[0].wrapping_add(to_fixed(gradients::loss(&probabilities, &labels, &held_weights).into()));
                }
                weights[held.clone()].fill(0.0);
                for (output, probabilities) in probabilities.iter().enumerate() {
                    let (tree, class) = (fit * outputs + output, (output + shard.classes - outputs) as u8);
                    let ((words, mask), totals) = (&mut packed[tree], &mut self.trees[tree].totals);
                    let targets = Targets { probabilities, class, labels: &labels, weights: &weights };
                    *mask = match held.len() < block.rows {
                        true => gradients::pack_block(targets, &draws, round.scales[tree], words, totals),
                        false => RowMask::default(),
                    };
                }
            }
            helpings.next();
            let next_rows = rows.end..shard.rows().min(rows.end + BLOCK_ROWS);
            prefetch(&shard.keys[next_rows.clone()]);
            prefetch(shard.block_weights(next_rows));
            keep_rows(&mut self.kept, &mut self.trees, block.lanes, &packed);
        }
        for (tree, out) in self.trees.iter_mut().zip(out[1..].chunks_mut(Totals::LENGTH + layout.length())) {
            tree.leaves.clear();
            tree.leaves.push(0..tree.order.len());
            let (totals, histogram) = out.split_at_mut(Totals::LENGTH);
            totals.copy_from_slice(&tree.totals.to_sums());
            self.kept.histogram(layout, &tree.order, &tree.words, histogram);
        }
    }

    fn divide(&mut self, layout: &Layout, wave: &[Vec<Division>], mut out: &mut [i64]) {
        for (tree, divisions) in self.trees.iter_mut().zip(wave) {
            for &Division { split, count_moved } in divisions {
                let whole = tree.leaves[split.leaf as usize].clone();
                // Children that will never be counted or split need not be told apart.
                let Some(count_moved) = count_moved else {
                    tree.leaves.push(0..0);
                    continue;
                };
                let middle = self.kept.divide(&mut tree.order, whole.clone(), split.feature as usize, split.moves);
                let (stayed, moved) = (whole.start..middle, middle..whole.end);
                let rows = &tree.order[if count_moved { moved.clone() } else { stayed.clone() }];
                let histogram = out.split_off_mut(..layout.length()).expect("the answer has room for each histogram");
                self.kept.histogram(layout, rows, &tree.words, histogram);
                tree.leaves[split.leaf as usize] = stayed;
                tree.leaves.push(moved);
            }
        }
    }
}

pub(super) fn padded<T: Copy + Default>(values: &[T]) -> [T; BLOCK_ROWS] {
    values.try_into().unwrap_or_else(|_| std::array::from_fn(|row| values.get(row).copied().unwrap_or_default()))
}

/// Appends the rows of a block that any tree kept.
fn keep_rows(kept: &mut KeptRows, trees: &mut [TreeRows], lanes: &[Lane], packed: &[([i64; BLOCK_ROWS], RowMask)]) {
    let any =
        packed.iter().fold(RowMask::default(), |any, (_, mask)| std::array::from_fn(|word| any[word] | mask[word]));
    let (mut rows, mut count) = ([0u8; BLOCK_ROWS], 0);
    for (mut bits, first) in any.into_iter().zip([0, 64, 128, 192]) {
        while bits != 0 {
            rows[count % BLOCK_ROWS] = first + bits.trailing_zeros() as u8;
            count += 1;
            bits &= bits - 1;
        }
    }
    let rows = &rows[..count];
    kept.gather(lanes, rows);
    for (tree, (words, mask)) in trees.iter_mut().zip(packed) {
        let first = tree.words.len() as u32;
        tree.words.extend(rows.iter().map(|&row| words[usize::from(row)]));
        if *mask == any {
            tree.order.extend(first..first + count as u32);
        } else if *mask != RowMask::default() {
            let (mut own, mut own_count) = ([0; BLOCK_ROWS], 0);
            for (&row, position) in rows.iter().zip(first..) {
                own[own_count % BLOCK_ROWS] = position;
                own_count += (mask[usize::from(row >> 6)] >> (row & 63) & 1) as usize;
            }
            tree.order.extend_from_slice(&own[..own_count]);
        }
    }
}
