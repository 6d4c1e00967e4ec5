//! Counts rows by leaf and rule. A guarded site's members leave without their counts, and reasons need some.

use jam_learn::shard::Shard;
use jam_model::forms::{Blended, Form, Router};
use jam_model::{Classifier, Unsound};
use jam_table::bins::{BLOCK_ROWS, BinMatrix, Block};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

/// Answered by the rows behind each of the members' [covers](Classifier::covers_mut), in the order of a
/// [visit](Classifier::visit).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Leaves {
    pub members: Vec<Classifier>,
    /// The share of the rows to count.
    pub share: f32,
}

impl Leaves {
    fn parts(&self) -> Vec<&Form> {
        fn add<'a>(classifier: &'a Classifier, parts: &mut Vec<&'a Form>) {
            parts.push(&classifier.form);
            if let Form::Committee(committee) = &classifier.form {
                committee.everyone().for_each(|member| add(&member.classifier, parts));
            }
        }
        let mut parts = Vec::new();
        self.members.iter().for_each(|member| add(member, &mut parts));
        parts
    }

    pub(crate) fn length(&self) -> usize {
        let of_form = |form: &Form| match form {
            Form::Trees(form) | Form::Blended(Blended { trees: form, .. }) => {
                form.trees.iter().map(|tree| tree.splits.len() + 1).sum()
            }
            Form::Rules(form) => form.rules.len(),
            _ => 0,
        };
        self.parts().into_iter().map(of_form).sum()
    }

    pub(crate) fn count(&self, shard: &Shard) -> Result<Vec<i64>, Unsound> {
        self.members.iter().try_for_each(|member| member.check(shard.shape()))?;
        let bins = shard.bins.select(&shard.sample(&vec![self.share; shard.classes], 0));
        let of_form = |form: &Form| match form {
            Form::Trees(form) | Form::Blended(Blended { trees: form, .. }) => {
                let of_tree = |tree: &jam_model::forms::Tree| {
                    let router = Router::new(&tree.splits);
                    count_places(&bins, tree.splits.len() + 1, |block, leaves| router.leaves(block, leaves))
                };
                form.trees.par_iter().flat_map_iter(of_tree).collect()
            }
            Form::Rules(form) => count_places(&bins, form.rules.len(), |block, rules| form.first_met(block, rules)),
            _ => Vec::new(),
        };
        Ok(self.parts().into_iter().flat_map(of_form).collect())
    }
}

/// `place` writes which of so many `places` each row of a block has.
fn count_places(bins: &BinMatrix, places: usize, place: impl Fn(Block<'_>, &mut [u32])) -> Vec<i64> {
    let (mut counts, mut found) = (vec![0; places], [0; BLOCK_ROWS]);
    for block in (0..bins.block_count()).map(|index| bins.block(index)) {
        place(block, &mut found[..block.rows]);
        found[..block.rows].iter().for_each(|&place| counts[place as usize] += 1);
    }
    counts
}
