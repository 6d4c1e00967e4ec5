//! Reads frauds from members, as another site sees them.

use jam_learn::stepped::Ask;
use jam_learn::stepped::booster::Stage;
use jam_model::forms::{Blended, Form, Split, Tree};
use jam_model::{Classifier, Model};
use jam_table::bins::{BLOCK_ROWS, BinMatrix, Encoding};

use super::claims::{Claim, Claims};
use super::tape::Tape;
use crate::protocol::Step;

/// From all that a site is sent in a job, and its copy of the model.
pub fn read(tape: &Tape, model: &Model) -> Claims {
    let mut reader = Reader { encoding: &model.encoding, claims: Claims::default() };
    for (step, _) in tape.steps() {
        match step {
            Step::Score { candidates, .. } => {
                let members = candidates.iter().flat_map(|candidate| &candidate.members);
                members.flat_map(|(_, folds)| folds).for_each(|classifier| reader.classifier(classifier));
            }
            Step::Joint(asks) => asks.iter().flatten().for_each(|ask| reader.growing(ask)),
            _ => {}
        }
    }
    model.stack.for_sites().members.iter().for_each(|member| reader.classifier(&member.classifier));
    reader.claims
}

struct Reader<'a> {
    encoding: &'a Encoding,
    claims: Claims,
}

impl Reader<'_> {
    fn growing(&mut self, ask: &Ask) {
        match ask {
            Ask::Boost(ask) => {
                let Stage::Round(round) = &ask.stage else { return };
                round.finished.iter().for_each(|(splits, values)| self.leaves(splits, values.iter().copied()));
            }
            Ask::Leaves(ask) => {
                ask.finished.iter().for_each(|(_, splits, values)| self.leaves(splits, values.iter().copied()));
            }
            Ask::Dense(_) => {}
        }
    }

    /// A leaf that leans to fraud holds one.
    fn leaves(&mut self, splits: &[Split], leanings: impl Iterator<Item = f32>) {
        let leaves = Claim::of_leaves(self.encoding, splits).into_iter().zip(leanings);
        self.claims.fragments.extend(leaves.filter(|(_, leaning)| *leaning > 0.0).map(|(leaf, _)| leaf));
    }

    fn tree(&mut self, tree: &Tree) {
        let mut leanings: Vec<f32> = tree.values.chunks(tree.width()).map(|values| values[values.len() - 1]).collect();
        if tree.class.is_none() {
            let least = leanings.iter().copied().fold(f32::INFINITY, f32::min);
            leanings.iter_mut().for_each(|leaning| *leaning -= least);
        }
        self.leaves(&tree.splits, leanings.into_iter());
    }

    fn classifier(&mut self, classifier: &Classifier) {
        let encoding = self.encoding;
        match &classifier.form {
            Form::Trees(trees) | Form::Blended(Blended { trees, .. }) => {
                trees.trees.iter().for_each(|tree| self.tree(tree))
            }
            Form::Rules(list) => self.claims.fragments.extend(list.rules.iter().map(|rule| {
                let within =
                    |claim: Claim, test: &jam_model::forms::Condition| claim.within(encoding, test.feature, test.bins);
                rule.conditions.iter().fold(Claim::anywhere(encoding), within)
            })),
            Form::Prototypes(form) => {
                let frauds = form.prototypes.iter().filter(|prototype| prototype.class == 1);
                self.claims
                    .records
                    .extend(frauds.flat_map(|prototype| Claim::around(encoding, &form.view, &prototype.point)));
            }
            Form::Committee(committee) => committee.everyone().for_each(|member| self.classifier(&member.classifier)),
            // No part of these belongs to few rows and several columns. See `read_difference`.
            Form::Additive(_) | Form::Network(_) | Form::Fourier(_) => {}
        }
    }
}

/// Climbs, a column at a time, to where one more fraud has raised the odds most. It needs only scores, so it suits any form.
pub fn read_difference(encoding: &Encoding, with: &Classifier, without: &Classifier) -> Claim {
    let (plans, columns) = ([with, without].map(|classifier| classifier.form.compile()), encoding.features.len());
    let mut best: Vec<u8> = encoding.features.iter().map(|feature| (feature.bin_count() / 2) as u8).collect();
    let mut claim = Claim::anywhere(encoding);
    for (pass, column) in (0..2).flat_map(|pass| (0..columns).map(move |column| (pass, column))) {
        let bins = Vec::from_iter((1..encoding.features[column].bin_count()).map(|bin| bin as u8));
        let mut rows = BinMatrix::new(bins.len(), columns);
        best.iter().enumerate().for_each(|(other, &bin)| rows.set_feature(other, &vec![bin; bins.len()]));
        rows.set_feature(column, &bins);
        let [with, without] = plans.each_ref().map(|plan| {
            let mut logits = [[0.0; BLOCK_ROWS]; 2];
            plan.logits(rows.block(0), &mut logits);
            logits
        });
        let rise = |&bin: &u8| {
            let row = usize::from(bin) - 1;
            with[1][row] - with[0][row] - (without[1][row] - without[0][row])
        };
        best[column] = bins.iter().copied().max_by(|a, b| rise(a).total_cmp(&rise(b))).unwrap();
        if pass == 1 {
            let (top, bottom) = (rise(&best[column]), bins.iter().map(rise).fold(f32::INFINITY, f32::min));
            let peak = bins.iter().filter(|bin| rise(bin) >= top - 0.3 * (top - bottom));
            claim = claim.within(encoding, column as u32, peak.copied().collect());
        }
    }
    claim
}
