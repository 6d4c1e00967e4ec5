use jam_table::bins::{BinMatrix, Feature};

use super::walk::typical_bin;
use crate::fixtures::Fixture;
use crate::forms::{Condition, Form, Link, Rule, RuleList, Split, Tree, Trees};
use crate::{BinSet, Model, Scorer};

/// By the definition, from the worth of every coalition of `players`.
fn shapley(players: usize, worth: impl Fn(u32) -> f64) -> Vec<f64> {
    let worths: Vec<f64> = (0..1 << players).map(worth).collect();
    let factorial = |n: usize| (1..=n).map(|n| n as f64).product::<f64>();
    let weights: Vec<f64> =
        (0..players).map(|n| factorial(n) * factorial(players - 1 - n) / factorial(players)).collect();
    let of_player = |player: usize| {
        let without = (0..worths.len()).filter(|coalition| coalition >> player & 1 == 0);
        without
            .map(|others| weights[others.count_ones() as usize] * (worths[others | 1 << player] - worths[others]))
            .sum()
    };
    (0..players).map(of_player).collect()
}

/// A tree's mean output for `class` when only the inputs in `known` are, and the others follow the training weight.
fn expected_output(tree: &Tree, class: usize, features: &[Feature], row: &BinMatrix, known: u32) -> f64 {
    let value = |leaf: usize| match tree.class {
        None => tree.values[leaf * tree.width() + class],
        Some(own) => tree.values[leaf] * f32::from(usize::from(own) == class),
    };
    let mut merged: Vec<(f64, f64)> =
        (0..).zip(&tree.covers).map(|(leaf, &cover)| (value(leaf).into(), cover.into())).collect();
    for split in tree.splits.iter().rev() {
        let ((moved, moved_cover), (stayed, cover)) = (merged.pop().unwrap(), merged[split.leaf as usize]);
        let moving = match known >> features[split.feature as usize].input & 1 {
            1 => f64::from(split.moves.contains(row.bin(0, split.feature as usize))),
            _ => moved_cover / (moved_cover + cover),
        };
        merged[split.leaf as usize] = (moving * moved + (1.0 - moving) * stayed, moved_cover + cover);
    }
    merged[0].0
}

fn log_odds(scorer: &Scorer, row: &BinMatrix, class: usize, against: usize) -> f64 {
    let scores = scorer.score_bins(row);
    (f64::from(scores[class]) / f64::from(scores[against])).ln()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f64]) {
    assert!(expected.iter().any(|value| value.abs() > 1e-3));
    assert!(found.iter().zip(expected).all(|(&a, b)| (f64::from(a) - b).abs() < 1e-5), "{found:?}\n{expected:?}");
}

fn check_trees(model: &Model, row: &BinMatrix) {
    let (member, reasons) = (&model.stack.members[0], Scorer::new(model).reasons(row, 0));
    let Form::Trees(form) = &member.classifier.form else { panic!("not trees") };
    let worth = |known| {
        let output = |tree, class| expected_output(tree, class, &model.encoding.features, row, known);
        let margins = form.trees.iter().map(|tree| output(tree, reasons.class) - output(tree, reasons.against));
        f64::from(member.weight) * margins.sum::<f64>()
    };
    assert_close(&reasons.contributions, &shapley(model.encoding.inputs.len(), worth));
}

#[test]
fn trees_get_their_shapley_values() {
    for seed in 0..30 {
        let mut fixture = Fixture::new(6, 2 + seed as usize % 3, seed);
        let Form::Trees(mut form) = fixture.booster(0.5) else { panic!("not trees") };
        form.trees.push(fixture.tree(60, None, -1.0..1.0));
        check_trees(&fixture.model(vec![Form::Trees(form)]), &fixture.rows(1));
    }
}

#[test]
fn a_path_through_many_columns_is_exact_too() {
    let mut fixture = Fixture::new(17, 2, 1);
    let mut tree = fixture.tree(18, Some(1), -2.0..2.0);
    tree.splits = (0..18).map(|leaf| Split { leaf, feature: leaf, moves: BinSet::starting_at(1) }).collect();
    let form = Form::Trees(Trees { link: Link::Logits, base: vec![0.0; 2], trees: vec![tree] });
    check_trees(&fixture.model(vec![form]), &fixture.rows(1));
}

#[test]
fn a_table_gets_its_shapley_values() {
    let mut fixture = Fixture::new(2, 3, 1);
    let form = fixture.table(1.0);
    let (model, row) = (fixture.model(vec![form]), fixture.rows(1));
    let (scorer, features) = (Scorer::new(&model), &model.encoding.features);
    let reasons = scorer.reasons(&row, 0);
    // The mean log-odds over every way to fill in the three features that are not known.
    let worth = |known: u32| {
        let weighted = |filling: usize| {
            let (mut filled, mut chance) = (row.clone(), 1.0);
            for (index, (feature, bin)) in features.iter().zip([filling % 6, filling / 6 % 6, filling / 36]).enumerate()
            {
                chance *= f64::from(feature.shares[bin]);
                if known >> feature.input & 1 == 0 {
                    filled.set(0, index, bin as u8);
                }
            }
            chance * log_odds(&scorer, &filled, reasons.class, reasons.against)
        };
        (0..216).map(weighted).sum()
    };
    assert_close(&reasons.contributions, &shapley(2, worth));
    assert_close(&[reasons.baseline], &[worth(0)]);
}

#[test]
fn a_rule_on_two_columns_gets_its_shapley_values_against_the_typical_row() {
    let mut fixture = Fixture::new(4, 2, 1);
    let conditions = [2, 4].map(|feature| Condition { feature, bins: BinSet::starting_at(5) }).into();
    let rule = |conditions, logit| Rule { conditions, logits: vec![0.0, logit], cover: 9.0 };
    let model =
        fixture.model(vec![Form::Rules(RuleList { rules: vec![rule(conditions, 2.0), rule(Vec::new(), -1.0)] })]);
    let (scorer, mut row) = (Scorer::new(&model), fixture.rows(1));
    (0..5).for_each(|feature| row.set(0, feature, 5));
    let worth = |known: u32| {
        let mut mixed = row.clone();
        for (index, feature) in model.encoding.features.iter().enumerate() {
            mixed.set(0, index, if known >> feature.input & 1 == 1 { 5 } else { typical_bin(feature) });
        }
        log_odds(&scorer, &mixed, 1, 0)
    };
    let reasons = scorer.reasons(&row, 0);
    assert_close(&reasons.contributions, &shapley(4, worth));
    assert_eq!(reasons.strongest(4).iter().map(|(input, _)| *input).collect::<Vec<_>>(), [1, 3]);
}

#[test]
fn every_form_adds_up_to_the_log_odds_even_when_clipped_or_short_of_a_class() {
    for seed in 0..24 {
        let mut fixture = Fixture::new(7, 2 + seed as usize % 3, seed);
        let forms = fixture.every_form([0.5, 9.0][seed as usize % 2]);
        let (mut model, rows) = (fixture.model(forms), fixture.rows(300));
        model.stack.members[seed as usize % 6].classifier.log_prior[0] = None;
        model.summary.positive = Some("c0".into());
        let scorer = Scorer::new(&model);
        for row in (0..300).step_by(23) {
            let (reasons, alone) = (scorer.reasons(&rows, row), rows.select(&[row as u32]));
            let total = f64::from(reasons.baseline + reasons.contributions.iter().sum::<f32>());
            let expected = log_odds(&scorer, &alone, reasons.class, reasons.against);
            assert!((total - expected).abs() < 1e-3, "seed {seed}, row {row}: {total} against {expected}");
            let scores = scorer.score_bins(&alone);
            let rank = |class: usize| scores.iter().filter(|&&score| score > scores[class]).count();
            assert!(if scores.len() == 2 {
                reasons.class == 0
            } else {
                [reasons.class, reasons.against].map(rank) == [0, 1]
            });
        }
    }
}

#[test]
fn a_row_gets_the_same_reasons_alone_and_in_any_batch() {
    for classes in [2, 5] {
        let mut fixture = Fixture::new(7, classes, 3);
        let forms = fixture.every_form(2.0);
        let (scorer, rows) = (Scorer::new(&fixture.model(forms)), fixture.rows(290));
        let alone: Vec<_> = (0..rows.rows()).map(|row| scorer.reasons(&rows, row)).collect();
        assert_eq!(scorer.reasons_of_rows(&rows), alone);
    }
}
