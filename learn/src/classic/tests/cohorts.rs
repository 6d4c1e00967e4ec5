//! No part of any learner's member describes fewer than a cohort. Rows are counted here, not taken from the member.

use std::collections::{HashMap, HashSet};

use jam_model::Classifier;
use jam_model::forms::{Blended, Form, RandomFourierFeatures, Split, View};

use super::conformance::{check, learners};
use super::{Cells, Rows};
use crate::guard::USUAL_COHORT;
use crate::holdout::Fit;
use crate::witnesses::Witnesses;
use crate::{Learner, Secret};

/// Heavy rows must not pass for many.
const WEIGHT: f32 = 8.0;

fn leaf_of(splits: &[Split], cells: &Cells) -> usize {
    let moves =
        |leaf: usize, split: &Split| split.leaf as usize == leaf && split.moves.contains(cells[split.feature as usize]);
    splits.iter().zip(1..).fold(0, |leaf, (split, new_leaf)| if moves(leaf, split) { new_leaf } else { leaf })
}

/// The people in the smallest part that has any. `part_of` gives a row's part.
fn fewest(rows: &Rows, people: &[u64], part_of: impl Fn(&Cells) -> usize) -> usize {
    let mut parts = HashMap::<usize, HashSet<u64>>::new();
    for (cells, &person) in rows.cells.iter().zip(people) {
        parts.entry(part_of(cells)).or_default().insert(person);
    }
    parts.values().map(HashSet::len).min().unwrap()
}

/// The fewest people that a leaf, a rule, a prototype or a category's own weight describes.
fn fewest_in(classifier: &Classifier, rows: &Rows, people: &[u64]) -> usize {
    let in_category = |feature: u32, bin: u8| fewest(rows, people, |cells| (cells[feature as usize] == bin).into());
    let in_view = |view: &View| view.one_hots.iter().map(|one_hot| in_category(one_hot.feature, one_hot.bin)).min();
    let found = match &classifier.form {
        Form::Trees(trees) | Form::Blended(Blended { trees, .. }) => {
            trees.trees.iter().map(|tree| fewest(rows, people, |cells| leaf_of(&tree.splits, cells))).min()
        }
        Form::Rules(list) => Some(fewest(rows, people, |cells| {
            let meets = |test: &jam_model::forms::Condition| test.bins.contains(cells[test.feature as usize]);
            list.rules.iter().position(|rule| rule.conditions.iter().all(meets)).unwrap()
        })),
        Form::Prototypes(form) => {
            form.prototypes.iter().map(|prototype| (prototype.vote / WEIGHT).round() as usize).min()
        }
        Form::Network(network) | Form::Fourier(RandomFourierFeatures(network)) => in_view(&network.view),
        Form::Additive(table) => {
            // No row has bin 1, so its logit is that of a category that the member does not know.
            let categories = table.terms.iter().filter(|term| term.feature >= 2);
            let known = categories.flat_map(|term| {
                (2..8).filter(|&bin| term.logits[bin] != term.logits[1]).map(|bin| (term.feature, bin))
            });
            known.map(|(feature, bin)| in_category(feature, bin as u8)).min()
        }
        Form::Committee(committee) => {
            committee.everyone().map(|member| fewest_in(&member.classifier, rows, people)).min()
        }
    };
    found.expect("the member has learned something")
}

/// Wrong labels tempt a learner to single rows out. So does a category of three rows that other sites have more of.
fn tempting(has_rare_category: bool) -> Rows {
    let mut rows = Rows::planted(600, 0.15, 1);
    rows.weights.fill(WEIGHT);
    if has_rare_category {
        rows.cells.iter_mut().zip(0..).for_each(|(cells, row)| cells[3] = if row < 3 { 7 } else { cells[3].min(6) });
        rows.labels[..3].fill(1);
    }
    rows
}

#[test]
fn no_part_of_any_member_describes_fewer_rows_than_the_cohort() {
    let people = Vec::from_iter(0..600);
    for cohort in [USUAL_COHORT, 40] {
        let smallest = |learner: &str| {
            // A joint member learns from all sites, where a category that has a name has a cohort.
            let rows = tempting(!Learner::named(learner).unwrap().is_joint());
            fewest_in(&rows.classifier(learner, cohort, &[]), &rows, &people)
        };
        check(learners(), smallest, |&rows| rows >= cohort as usize);
    }
}

#[test]
fn leaves_and_rules_that_pass_the_gate_hold_a_cohort_of_people() {
    // A person's rows are alike, so that five rows are easily one or two people.
    let (mut rows, cohort) = (tempting(false), USUAL_COHORT);
    rows.cells = (0..600).map(|row| rows.cells[row / 4]).collect();
    rows.labels = (0..600).map(|row| rows.labels[row / 4]).collect();
    let mut shard = rows.examples().to_shard(0);
    shard.groups = (0..600).map(|row| 1 + row / 4).collect();
    let secret = Secret::of_seed(0, "north");
    let witnesses = Witnesses::new(&shard, cohort, secret);
    let before_and_after = |learner: &str| {
        let mut classifier = rows.classifier(learner, cohort, &[]);
        let before = fewest_in(&classifier, &rows, &shard.groups);
        witnesses.guard(&mut classifier, Fit::All, 0.1, secret);
        (before, fewest_in(&classifier, &rows, &shard.groups))
    };
    let with_leaves = learners().filter(|name| Learner::named(name).unwrap().has_leaves);
    check(with_leaves, before_and_after, |&(_, after)| after >= cohort as usize);
    assert!(before_and_after("booster").0 < cohort as usize, "the gate had nothing to do");
}
