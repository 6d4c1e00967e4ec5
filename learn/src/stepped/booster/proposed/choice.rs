//! Judges a proposed tree by its leaves' totals over all sites: prunes it, and gives it values.

use jam_model::forms::{Split, Tree};

use crate::fixed::from_fixed;
use crate::pruning::{Pruned, Verdict};
use crate::stepped::booster::grow::LARGEST_STEP;

/// The noisy totals of some leaves.
#[derive(Clone, Copy, Default)]
struct Node {
    gradient: f32,
    hessian: f32,
    leaves: f32,
}

impl std::ops::Add for Node {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            gradient: self.gradient + other.gradient,
            hessian: self.hessian + other.hessian,
            leaves: self.leaves + other.leaves,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Judge {
    pub l2: f32,
    /// The variance of the noise in one leaf's gradient.
    pub noise: f32,
}

pub struct Judged {
    /// Its values are whole steps, before the rate.
    pub tree: Tree,
    /// Twice the loss that it promises to save.
    pub gain: f32,
}

impl Judge {
    /// Noise in a gradient calls for more shrinking, as noise in the labels does.
    fn curvature(self, node: Node) -> f32 {
        let hessian = node.hessian.max(0.0);
        hessian + self.l2 * (1.0 + self.noise * node.leaves / (hessian + self.noise.sqrt()))
    }

    /// What a step of its own saves, less what its noise would seem to.
    fn worth(self, node: Node) -> f32 {
        (node.gradient.powi(2) - self.noise * node.leaves) / self.curvature(node)
    }

    /// `sums` are the gradient and hessian of each leaf.
    pub fn judge(self, splits: &[Split], sums: &[i64], class: u8) -> Judged {
        // A broken site could make a total anything.
        let read = |sum: i64| from_fixed(sum) as f32;
        let leaves: Vec<Node> =
            sums.chunks(2).map(|sums| Node { gradient: read(sums[0]), hessian: read(sums[1]), leaves: 1.0 }).collect();
        let (mut nodes, mut gains) = (leaves.clone(), vec![0.0; leaves.len()]);
        let mut verdicts = vec![Verdict::Keep; splits.len()];
        let mut sides = vec![[Node::default(); 2]; splits.len()];
        // From the last split back, so that each side's leaf holds all that lies below it.
        for (index, split) in splits.iter().enumerate().rev() {
            let (stayed, moved) = (split.leaf as usize, index + 1);
            sides[index] = [nodes[stayed], nodes[moved]];
            let whole = nodes[stayed] + nodes[moved];
            let own = self.worth(nodes[stayed]) + self.worth(nodes[moved]) - self.worth(whole);
            let gain = own + gains[stayed] + gains[moved];
            verdicts[index] = if gain > 0.0 { Verdict::Keep } else { Verdict::Merge };
            (nodes[stayed], gains[stayed]) = (whole, if verdicts[index] == Verdict::Keep { gain } else { 0.0 });
        }
        let pruned = Pruned::new(splits, &verdicts);
        let mut kept = vec![nodes[0]];
        for (split, &index) in pruned.splits.iter().zip(&pruned.kept) {
            let [stayed, moved] = sides[index];
            kept[split.leaf as usize] = stayed;
            kept.push(moved);
        }
        let step = |&node: &Node| (-node.gradient / self.curvature(node)).clamp(-LARGEST_STEP, LARGEST_STEP);
        let (values, covers) =
            (kept.iter().map(step).collect(), kept.iter().map(|node| node.hessian.max(0.1)).collect());
        Judged {
            tree: Tree { splits: pruned.splits, class: Some(class), values, covers },
            gain: gains[0] + self.worth(nodes[0]),
        }
    }
}
