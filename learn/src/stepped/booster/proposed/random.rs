//! Trees that are drawn from the agreed bins alone, for a round in which no site proposes any.

use jam_model::BinSet;
use jam_model::forms::Split;
use jam_table::bins::{Feature, MISSING_BIN};
use rand::seq::IndexedRandom;
use rand::{RngExt, rngs::Xoshiro256PlusPlus};

/// A leaf, with about the share of all rows that reach it.
#[derive(Clone)]
struct Leaf {
    share: f32,
    /// The bins of each feature that the splits above it let through.
    tests: Vec<(u32, BinSet)>,
}

/// With at most so many `leaves`, on these of the `features`. Each split is likely to halve a large leaf.
pub fn random_tree(
    features: &[Feature],
    columns: &[u32],
    leaves: usize,
    random: &mut Xoshiro256PlusPlus,
) -> Vec<Split> {
    let (mut splits, mut grown) = (Vec::new(), vec![Leaf { share: 1.0, tests: Vec::new() }]);
    for _ in 1..leaves {
        let (Some(&column), Some(leaf)) =
            (columns.choose(random), by_weight(grown.iter().map(|leaf| leaf.share.sqrt()), random))
        else {
            break;
        };
        let (feature, parent) = (&features[column as usize], grown[leaf].clone());
        let reaches = |bin: u8| parent.tests.iter().all(|(tested, bins)| *tested != column || bins.contains(bin));
        let shares =
            || feature.shares.iter().zip(0..=u8::MAX).map(|(&share, bin)| if reaches(bin) { share } else { 0.0 });
        // Rare bins are drawn more often than their rows would have it, since fraud lives in the tails.
        let Some(bin) = by_weight(shares().map(f32::sqrt), random).map(|bin| bin as u8) else { continue };
        let moves = if feature.is_ordered() && bin != MISSING_BIN {
            BinSet::starting_at(bin)
        } else {
            BinSet::from_iter([bin])
        };
        let moved =
            shares().zip(0..=u8::MAX).filter(|(_, bin)| moves.contains(*bin)).map(|(share, _)| share).sum::<f32>()
                / shares().sum::<f32>();
        if moved < 1.0 {
            let side = |share: f32, bins| Leaf {
                share: parent.share * share,
                tests: [&parent.tests[..], &[(column, bins)]].concat(),
            };
            grown[leaf] = side(1.0 - moved, moves.complement());
            grown.push(side(moved, moves));
            splits.push(Split { leaf: leaf as u32, feature: column, moves });
        }
    }
    splits
}

/// A position among `weights`, drawn in proportion to them. `None` if they are all 0.
pub fn by_weight(mut weights: impl Iterator<Item = f32> + Clone, random: &mut Xoshiro256PlusPlus) -> Option<usize> {
    let mut left = random.random::<f32>() * weights.clone().sum::<f32>();
    weights.position(|weight| {
        left -= weight;
        left < 0.0
    })
}
