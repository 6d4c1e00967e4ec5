//! Finds the leaf of one row, or of a whole block at once.

use jam_table::bins::{BLOCK_ROWS, Block, Lane};

use super::Split;
use crate::{BinSet, ScoreLane, vectorised};

/// Moves the rows of leaf `from` whose bin lies in one of a split's [runs](BinSet::runs).
#[derive(Clone, Copy)]
struct Step {
    feature: u32,
    from: u8,
    to: u8,
    /// The run's first bin and extent, each with its top bit flipped, since most processors compare only signed bytes.
    first: u8,
    extent: i8,
}

impl Step {
    fn new(feature: u32, from: u8, to: u8, (first, extent): (u8, u8)) -> Self {
        Self { feature, from, to, first: first ^ 0x80, extent: (extent ^ 0x80).cast_signed() }
    }
}

struct Node {
    feature: u32,
    /// Where a row goes if it stays and if it moves: a node, or a leaf marked by `LEAF`.
    next: [u32; 2],
    /// The first bin and extent of the one run of bins that move, or a place among the router's sets marked by `SET`.
    /// Small nodes keep a forest in the cache.
    test: u32,
}

const LEAF: u32 = 1 << 31;
const SET: u32 = 1 << 31;
/// How far a walk goes before it sets aside the rows that have reached a leaf.
const STEPS_BETWEEN_SIFTS: usize = 4;

pub struct Router {
    nodes: Vec<Node>,
    sets: Vec<BinSet>,
    /// Empty if the tree has more leaves than a byte can number.
    steps: Vec<Step>,
}

impl Router {
    pub const MAX_BLOCK_LEAVES: usize = 256;

    /// The splits must have been [checked](Split::check_all).
    pub fn new(splits: &[Split]) -> Self {
        let mut nodes: Vec<Node> = Vec::with_capacity(splits.len());
        let mut parents: Vec<Option<(usize, usize)>> = vec![None; splits.len() + 1];
        let (mut steps, mut sets) = (Vec::with_capacity(splits.len()), Vec::new());
        for (index, &Split { leaf, feature, moves }) in splits.iter().enumerate() {
            if let Some((parent, side)) = parents[leaf as usize].replace((index, 0)) {
                nodes[parent].next[side] = index as u32;
            }
            parents[index + 1] = Some((index, 1));
            let only_run = moves.only_run();
            let test = if let Some((first, extent)) = only_run {
                u32::from_le_bytes([first, extent, 0, 0])
            } else {
                sets.push(moves);
                SET | (sets.len() as u32 - 1)
            };
            nodes.push(Node { feature, next: [LEAF | leaf, LEAF | (index as u32 + 1)], test });
            if splits.len() < Self::MAX_BLOCK_LEAVES {
                let step = |run| Step::new(feature, leaf as u8, index as u8 + 1, run);
                match only_run {
                    Some(run) => steps.push(step(run)),
                    None => steps.extend(moves.runs().map(step)),
                }
            }
        }
        Self { nodes, sets, steps }
    }

    pub(super) fn operations(splits: usize) -> f64 {
        if splits < Self::MAX_BLOCK_LEAVES { splits as f64 / 20.0 } else { 6.0 * f64::from(splits.ilog2()) }
    }

    /// Whether [`Router::leaves_of_block`] works for this tree, and beats walking `rows` rows one by one.
    pub fn suits_blocks(&self, rows: usize) -> bool {
        self.nodes.len() < Self::MAX_BLOCK_LEAVES && 8 + self.steps.len() / 6 < rows
    }

    /// The leaf of each of a block's rows, by the quicker of the two ways. `leaves` has a place for each.
    pub fn leaves(&self, block: Block<'_>, leaves: &mut [u32]) {
        if !self.suits_blocks(block.rows) {
            return self.walk(block.lanes, leaves);
        }
        let mut bytes = [0; BLOCK_ROWS];
        self.leaves_of_block(block.lanes, &mut bytes);
        leaves.iter_mut().zip(bytes).for_each(|(leaf, byte)| *leaf = byte.into());
    }

    #[inline]
    pub fn leaf_of_row(&self, lanes: &[Lane], row: usize) -> usize {
        let mut at = if self.nodes.is_empty() { LEAF } else { 0 };
        while at < LEAF {
            at = self.next(at, lanes, row);
        }
        (at - LEAF) as usize
    }

    #[inline(always)]
    fn next(&self, at: u32, lanes: &[Lane], row: usize) -> u32 {
        let node = &self.nodes[at as usize];
        let (bin, [first, extent, ..]) = (lanes[node.feature as usize][row], node.test.to_le_bytes());
        let moves = match node.test.checked_sub(SET) {
            None => bin.wrapping_sub(first) <= extent,
            Some(set) => self.sets[set as usize].contains(bin),
        };
        node.next[usize::from(moves)]
    }

    /// The leaf of each of the first `leaves.len()` rows, for a tree of any size. All rows take one step before any
    /// takes the next, so that none waits for its own loads or for a mispredicted end.
    pub fn walk(&self, lanes: &[Lane], leaves: &mut [u32]) {
        if let [leaf] = leaves {
            *leaf = self.leaf_of_row(lanes, 0) as u32;
            return;
        }
        leaves.fill(0);
        let Some(last) = (self.nodes.len() as u32).checked_sub(1) else { return };
        let (mut rows, mut places): (Lane, _) = (std::array::from_fn(|row| row as u8), [0; BLOCK_ROWS]);
        let mut count = leaves.len();
        while count > 0 {
            for _ in 0..STEPS_BETWEEN_SIFTS {
                for (at, &row) in places[..count].iter_mut().zip(&rows) {
                    *at = std::hint::select_unpredictable(*at < LEAF, self.next(last.min(*at), lanes, row.into()), *at);
                }
            }
            // A loop of its own, since a store whose address waits for a node would hold up the loads after it.
            let mut still = 0;
            for place in 0..count {
                let (row, at) = (rows[place], places[place]);
                (leaves[usize::from(row)], rows[still % BLOCK_ROWS], places[still % BLOCK_ROWS]) =
                    (at & !LEAF, row, at);
                still += usize::from(at < LEAF);
            }
            count = still;
        }
    }

    /// Only for trees of at most [`Router::MAX_BLOCK_LEAVES`] leaves.
    pub fn leaves_of_block(&self, lanes: &[Lane], leaves: &mut Lane) {
        apply_steps(&self.steps, lanes, leaves);
    }

    /// Adds to each row's score the value of its leaf.
    pub fn add_leaf_values(leaves: &Lane, values: &[f32], scores: &mut ScoreLane) {
        let last = values.len() - 1;
        for (score, &leaf) in scores.iter_mut().zip(leaves) {
            *score += values[last.min(leaf.into())];
        }
    }
}

vectorised! {
    fn apply_steps(steps: &[Step], lanes: &[Lane], out: &mut Lane) {
        let mut leaves = [0u8; BLOCK_ROWS];
        for &Step { feature, from, to, first, extent } in steps {
            let bins = &lanes[feature as usize];
            for (leaf, bin) in leaves.iter_mut().zip(bins) {
                let moves = (*leaf == from) & (bin.wrapping_sub(first).cast_signed() <= extent);
                *leaf = std::hint::select_unpredictable(moves, to, *leaf);
            }
        }
        *out = leaves;
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn all_paths_agree_with_applying_the_splits_in_order() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(2);
        let lanes: Vec<Lane> = (0..5).map(|_| std::array::from_fn(|_| random.random())).collect();
        for split_count in [0, 1, 2, 30, 63, 255, 600] {
            let random_split = |index| Split {
                leaf: random.random_range(0..=index),
                feature: random.random_range(0..5),
                moves: match index % 2 {
                    0 => BinSet::starting_at(random.random()),
                    _ => (0..=255).filter(|_| random.random()).collect(),
                },
            };
            let splits: Vec<Split> = (0..split_count).map(random_split).collect();
            let (router, mut leaves) = (Router::new(&splits), [0; BLOCK_ROWS]);
            router.leaves_of_block(&lanes, &mut leaves);
            let mut walked = [0; BLOCK_ROWS];
            router.walk(&lanes, &mut walked);
            for row in 0..BLOCK_ROWS {
                let expected = splits.iter().zip(1..).fold(0, |leaf, (split, new_leaf)| {
                    let moves = split.leaf == leaf && split.moves.contains(lanes[split.feature as usize][row]);
                    if moves { new_leaf } else { leaf }
                });
                assert_eq!((router.leaf_of_row(&lanes, row), walked[row]), (expected as usize, expected));
                assert!(splits.len() >= Router::MAX_BLOCK_LEAVES || u32::from(leaves[row]) == expected);
            }
        }
    }
}
