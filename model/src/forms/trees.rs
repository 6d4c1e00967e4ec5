//! Binary trees, alone or summed.

use jam_table::bins::{BLOCK_ROWS, Block};
use serde::{Deserialize, Serialize};

use super::{Fitted, Plan, Router};
use crate::{BinSet, ScoreLane, Shape, Unsound, math, require, require_finite};

/// Split number `i` of a tree moves some rows of an existing leaf to the new leaf `i + 1`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Split {
    pub leaf: u32,
    pub feature: u32,
    pub moves: BinSet,
}

/// Where one side of a split leads, by number.
#[derive(Clone, Copy)]
pub(crate) enum Branch {
    Split(usize),
    Leaf(usize),
}

impl Split {
    /// For each of the [checked](Split::check_all) `splits`, where the rows go that stay and that move.
    pub(crate) fn branches(splits: &[Self]) -> Vec<[Branch; 2]> {
        let mut next: Vec<Branch> = (0..=splits.len()).map(Branch::Leaf).collect();
        let mut branches = vec![[Branch::Leaf(0); 2]; splits.len()];
        for (index, split) in splits.iter().enumerate().rev() {
            branches[index] =
                [std::mem::replace(&mut next[split.leaf as usize], Branch::Split(index)), next[index + 1]];
        }
        branches
    }

    /// Whether `splits` form a tree over `shape`'s features.
    pub fn check_all(splits: &[Self], shape: Shape<'_>) -> Result<(), Unsound> {
        splits.iter().enumerate().try_for_each(|(index, split)| {
            shape.bin_count(split.feature)?;
            require(split.leaf as usize <= index, "a tree splits a leaf that it lacks")
        })
    }
}

/// All rows start in leaf 0, and the splits apply in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree {
    pub splits: Vec<Split>,
    /// The one class that this tree speaks for, or `None` if each leaf has a value for every class.
    pub class: Option<u8>,
    /// Leaf by leaf.
    pub values: Vec<f32>,
    /// The weight of the training rows in each leaf.
    pub covers: Vec<f32>,
}

impl Tree {
    /// The values in each leaf of a [checked](Fitted::check) tree.
    pub fn width(&self) -> usize {
        self.values.len() / self.covers.len()
    }
}

/// What the sum of the leaves' values means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Link {
    Logits,
    Probabilities,
}

impl Link {
    /// A smaller sum of probabilities counts as this.
    pub(crate) const LEAST_SHARE: f32 = 1e-12;

    #[inline]
    pub(crate) fn logit(self, sum: f32) -> f32 {
        match self {
            Self::Logits => sum,
            Self::Probabilities => math::ln(sum.max(Self::LEAST_SHARE)),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trees {
    pub link: Link,
    /// Where each class's sum starts.
    pub base: Vec<f32>,
    pub trees: Vec<Tree>,
}

impl Fitted for Trees {
    fn check(&self, shape: Shape<'_>) -> Result<(), Unsound> {
        require(self.base.len() == shape.classes, "trees have the wrong number of classes")?;
        require_finite(&self.base)?;
        self.trees.iter().try_for_each(|tree| {
            Split::check_all(&tree.splits, shape)?;
            let (leaves, width) = (tree.splits.len() + 1, if tree.class.is_some() { 1 } else { shape.classes });
            require(tree.class.is_none_or(|class| usize::from(class) < shape.classes), "a tree has an unknown class")?;
            require(tree.values.len() == leaves * width && tree.covers.len() == leaves, "a tree lacks leaves")?;
            require_finite(tree.values.iter().chain(&tree.covers))
        })
    }

    fn operations(&self) -> f64 {
        self.trees.iter().map(|tree| Router::operations(tree.splits.len()) + tree.width() as f64).sum()
    }

    fn compile(&self) -> Box<dyn Plan> {
        let mut values = Vec::new();
        let compile = |tree: &Tree| {
            let first_value = values.len();
            values.extend(&tree.values);
            let first_class = tree.class.map_or(0, usize::from);
            TreePlan { router: Router::new(&tree.splits), first_class, width: tree.width(), first_value }
        };
        let mut trees: Vec<TreePlan> = self.trees.iter().map(compile).collect();
        values.extend([0.0; Router::MAX_BLOCK_LEAVES]);
        if trees.iter().all(|tree| tree.width == 1) {
            // Each class's sum still runs in the trees' order.
            trees.sort_by_key(|tree| tree.first_class);
        }
        Box::new(TreesPlan { link: self.link, base: self.base.clone(), trees, values })
    }
}

/// Trees of one class are added this many in a pass over the sums.
const TREES_AT_ONCE: usize = 4;

struct TreePlan {
    router: Router,
    first_class: usize,
    width: usize,
    first_value: usize,
}

struct TreesPlan {
    link: Link,
    base: Vec<f32>,
    trees: Vec<TreePlan>,
    /// Those of every tree, and then enough padding that any byte can index a tree's.
    values: Vec<f32>,
}

impl TreesPlan {
    fn add_together(&self, trees: &[TreePlan; TREES_AT_ONCE], block: Block<'_>, sums: &mut ScoreLane) {
        let mut leaves = [[0; BLOCK_ROWS]; TREES_AT_ONCE];
        trees.iter().zip(&mut leaves).for_each(|(tree, leaves)| tree.router.leaves_of_block(block.lanes, leaves));
        let values = trees.each_ref().map(|tree| &self.values[tree.first_value..][..Router::MAX_BLOCK_LEAVES]);
        for (row, sum) in sums[..block.rows].iter_mut().enumerate() {
            (0..TREES_AT_ONCE).for_each(|tree| *sum += values[tree][usize::from(leaves[tree][row])]);
        }
    }

    /// `leaves` is room to work in, with a place for each row.
    fn add_one(&self, tree: &TreePlan, block: Block<'_>, leaves: &mut [u32], out: &mut [ScoreLane]) {
        tree.router.leaves(block, leaves);
        for (class, lane) in out[tree.first_class..][..tree.width].iter_mut().enumerate() {
            let values = &self.values[tree.first_value + class..];
            lane.iter_mut().zip(&*leaves).for_each(|(sum, &leaf)| *sum += values[leaf as usize * tree.width]);
        }
    }
}

impl Plan for TreesPlan {
    fn logits(&self, block: Block<'_>, out: &mut [ScoreLane]) {
        for (lane, &base) in out.iter_mut().zip(&self.base) {
            lane[..block.rows].fill(base);
        }
        let (mut rest, mut leaves) = (self.trees.as_slice(), [0; BLOCK_ROWS]);
        while let [first, others @ ..] = rest {
            let joins = |tree: &TreePlan| {
                tree.router.suits_blocks(block.rows) && (tree.first_class, tree.width) == (first.first_class, 1)
            };
            if let Some((trees, later)) = rest.split_first_chunk().filter(|(trees, _)| trees.iter().all(joins)) {
                self.add_together(trees, block, &mut out[first.first_class]);
                rest = later;
            } else {
                self.add_one(first, block, &mut leaves[..block.rows], out);
                rest = others;
            }
        }
        if self.link == Link::Probabilities {
            for lane in out {
                lane[..block.rows].iter_mut().for_each(|share| *share = Link::Probabilities.logit(*share));
            }
        }
    }
}
