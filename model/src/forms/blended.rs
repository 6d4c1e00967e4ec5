//! A tree in which an empty cell goes down both sides of a test, as in C4.5.

use jam_table::bins::{BLOCK_ROWS, Block, MISSING_BIN};
use serde::{Deserialize, Serialize};

use super::{Branch, Fitted, Link, Plan, Split, Tree, Trees};
use crate::{ScoreLane, Shape, Unsound, require};

/// A row's probabilities are those of the leaves that it reaches, each counted by the share of the row that does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Blended {
    /// One tree, whose leaves hold a probability for every class.
    pub trees: Trees,
    /// For each split, the share of an empty cell that moves.
    pub shares: Vec<f32>,
}

impl Blended {
    /// Of a [checked](Fitted::check) form.
    pub fn tree(&self) -> &Tree {
        &self.trees.trees[0]
    }

    /// The features that it tests, each once.
    pub fn features(&self) -> Vec<u32> {
        let mut features: Vec<u32> = self.tree().splits.iter().map(|split| split.feature).collect();
        features.sort_unstable();
        features.dedup();
        features
    }
}

impl Fitted for Blended {
    fn check(&self, shape: Shape<'_>) -> Result<(), Unsound> {
        self.trees.check(shape)?;
        let is_one_tree = matches!(&self.trees.trees[..], [tree] if tree.class.is_none() && !tree.splits.is_empty());
        require(is_one_tree && self.trees.link == Link::Probabilities, "it does not blend one tree of probabilities")?;
        let are_shares = self.shares.iter().all(|share| (0.0..=1.0).contains(share));
        require(are_shares && self.shares.len() == self.tree().splits.len(), "a test lacks its share of empty cells")
    }

    fn operations(&self) -> f64 {
        // As if a row with an empty cell reached a tenth of the tree.
        self.trees.operations() + 50.0 + self.shares.len() as f64
    }

    fn compile(&self) -> Box<dyn Plan> {
        let branches = Split::branches(&self.tree().splits);
        Box::new(BlendedPlan { whole: self.trees.compile(), tested: self.features(), branches, form: self.clone() })
    }
}

struct BlendedPlan {
    /// Right for the rows that have every tested feature.
    whole: Box<dyn Plan>,
    tested: Vec<u32>,
    branches: Vec<[Branch; 2]>,
    form: Blended,
}

impl Plan for BlendedPlan {
    fn logits(&self, block: Block<'_>, out: &mut [ScoreLane]) {
        self.whole.logits(block, out);
        let mut has_gap = [false; BLOCK_ROWS];
        for &feature in &self.tested {
            has_gap.iter_mut().zip(&block.lanes[feature as usize]).for_each(|(gap, &bin)| *gap |= bin == MISSING_BIN);
        }
        let (tree, mut sums, mut waiting) = (self.form.tree(), self.form.trees.base.clone(), Vec::new());
        for row in (0..block.rows).filter(|&row| has_gap[row]) {
            sums.copy_from_slice(&self.form.trees.base);
            waiting.push((Branch::Split(0), 1.0));
            while let Some((branch, share)) = waiting.pop() {
                match branch {
                    Branch::Leaf(leaf) => {
                        let values = &tree.values[leaf * sums.len()..];
                        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += share * value);
                    }
                    Branch::Split(at) => {
                        let (Split { feature, moves, .. }, sides) = (&tree.splits[at], self.branches[at]);
                        let moving = share * self.form.shares[at];
                        match block.lanes[*feature as usize][row] {
                            MISSING_BIN => waiting.extend([(sides[0], share - moving), (sides[1], moving)]),
                            bin => waiting.push((sides[usize::from(moves.contains(bin))], share)),
                        }
                    }
                }
            }
            out.iter_mut().zip(&sums).for_each(|(lane, &sum)| lane[row] = Link::Probabilities.logit(sum));
        }
    }
}
