//! Takes splits out of a tree.

use jam_model::forms::Split;

/// What becomes of one split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Keep,
    /// All that lies below it becomes one leaf.
    Merge,
    /// The side that moves goes, with all below it, and its rows stay.
    DropMoved,
    /// The side that stays goes, with all below it, and its rows move.
    DropStayed,
}

pub struct Pruned {
    pub splits: Vec<Split>,
    /// The number that each of them had.
    pub kept: Vec<usize>,
    /// For each leaf that the tree had, the leaf that it is now part of, or `None` if it was dropped.
    pub places: Vec<Option<usize>>,
}

impl Pruned {
    /// There is one verdict for each of the [checked](Split::check_all) `splits`.
    pub fn new(splits: &[Split], verdicts: &[Verdict]) -> Self {
        let mut pruned = Self { splits: Vec::new(), kept: Vec::new(), places: vec![Some(0)] };
        let mut is_merged = vec![false];
        for (index, (split, verdict)) in splits.iter().zip(verdicts).enumerate() {
            let stayed = split.leaf as usize;
            let place = pruned.places[stayed];
            let moved = match place.filter(|_| !is_merged[stayed]).map(|leaf| (leaf, verdict)) {
                None => place,
                Some((leaf, Verdict::Keep)) => {
                    pruned.splits.push(Split { leaf: leaf as u32, ..*split });
                    pruned.kept.push(index);
                    Some(pruned.splits.len())
                }
                Some((_, Verdict::Merge)) => {
                    is_merged[stayed] = true;
                    place
                }
                Some((_, Verdict::DropMoved)) => None,
                Some((_, Verdict::DropStayed)) => pruned.places[stayed].take(),
            };
            pruned.places.push(moved);
            is_merged.push(is_merged[stayed]);
        }
        pruned
    }

    pub fn leaves(&self) -> usize {
        self.splits.len() + 1
    }
}

#[cfg(test)]
mod tests {
    use jam_model::BinSet;

    use super::Verdict::*;
    use super::*;

    #[test]
    fn each_verdict_keeps_the_leaves_worked_by_hand() {
        // The root's sides are leaves 0 and 1, which then lose leaves 2 and 3.
        let splits = [0, 0, 1].map(|leaf| Split { leaf, feature: 0, moves: BinSet::starting_at(1) });
        let outcome = |root| {
            let pruned = Pruned::new(&splits, &[root, Keep, Keep]);
            (pruned.kept, pruned.places)
        };
        assert_eq!(outcome(Keep), (vec![0, 1, 2], vec![Some(0), Some(1), Some(2), Some(3)]));
        assert_eq!(outcome(Merge), (vec![], vec![Some(0); 4]));
        assert_eq!(outcome(DropMoved), (vec![1], vec![Some(0), None, Some(1), None]));
        assert_eq!(outcome(DropStayed), (vec![2], vec![None, Some(0), None, Some(1)]));
    }
}
