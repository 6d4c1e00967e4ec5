use std::sync::atomic::AtomicBool;

use jam_model::forms::Router;
use jam_model::{Shape, math};
use jam_table::bins::{Bins, Feature};
use rand::RngExt;

use super::*;
use crate::Settings;
use crate::fitting::spreading;

fn features() -> Vec<Feature> {
    let edges: Vec<f32> = (1..100u8).map(|edge| f32::from(edge) + 0.5).collect();
    let bins = Bins::Numbers { part: None, edges, means: (1..=100u8).map(f32::from).collect() };
    let shares = [vec![0.0], vec![0.01; 100]].concat();
    (0..3).map(|input| Feature { input, name: input.to_string(), bins: bins.clone(), shares: shares.clone() }).collect()
}

/// The chance of the second class rises across a diagonal plane, which no small tree can follow.
fn true_chance(bins: &BinMatrix, row: usize, steepness: f32) -> f32 {
    let height: f32 = (0..3).map(|feature| f32::from(bins.bin(row, feature))).sum();
    1.0 / (1.0 + (steepness * (190.0 - height)).exp())
}

fn examples(features: &[Feature], rows: usize, steepness: f32, seed: u64) -> Examples<'_> {
    let (mut random, mut bins) = (Xoshiro256PlusPlus::seed_from_u64(seed), BinMatrix::new(rows, 3));
    (0..3 * rows).for_each(|cell| bins.set(cell / 3, cell % 3, random.random_range(1..=100)));
    let labels: Vec<u8> =
        (0..rows).map(|row| u8::from(random.random::<f32>() < true_chance(&bins, row, steepness))).collect();
    let rows_before_sampling = [0, 1].map(|class| labels.iter().filter(|&&label| label == class).count() as u64).into();
    Examples { shape: Shape { features, classes: 2 }, bins, labels, weights: vec![1.0; rows], rows_before_sampling }
}

fn fit(learner: &str, examples: &Examples<'_>, cohort: u32) -> Form {
    let context =
        Context { settings: &Settings::default(), cohort, seed: 7, secret: None, stop: &AtomicBool::new(false) };
    let classifier = Learner::named(learner).unwrap().fit(examples, &context);
    assert_eq!(classifier.check(examples.shape), Ok(()), "{learner}");
    classifier.form
}

/// Of the second class.
fn chances(form: &Form, bins: &BinMatrix) -> Vec<f32> {
    let plan = form.compile();
    let scores = Scores::new(bins, 2, |block, lanes| {
        plan.logits(block, lanes);
        math::softmax(lanes, block.rows);
    });
    (0..bins.rows()).map(|row| scores.get(row, 1)).collect()
}

#[test]
fn a_bag_holds_about_63_percent_of_the_rows_and_all_of_each_class_s_weight() {
    let by_class = [(0..20_000).collect(), vec![20_000, 20_001, 20_002]];
    let draws = bagging::bootstrap(&by_class, &mut Xoshiro256PlusPlus::seed_from_u64(1));
    let distinct = draws.iter().filter(|&&draws| draws > 0).count() as f32 / 20_003.0;
    assert!((distinct - 0.632).abs() < 0.01, "{distinct}");
    assert_eq!(draws[20_000..].iter().sum::<u8>(), 3);
}

#[test]
fn reweighting_leaves_the_last_member_wrong_half_the_time() {
    let (mut weights, wrong) = ([1.0, 2.0, 3.0, 4.0], [true, false, true, false]);
    boosting::balance(&mut weights, &wrong, 0.4);
    assert!(
        weights.iter().zip([0.5, 2.0 / 3.0, 1.5, 4.0 / 3.0]).all(|(found, expected)| (found - expected).abs() < 1e-6)
    );
    assert!((boosting::error_of(&wrong, &weights) - 0.5).abs() < 1e-6);
}

#[test]
fn every_scheme_errs_less_than_its_tree() {
    let features = features();
    let (training, test) = (examples(&features, 1_500, 10.0, 1), examples(&features, 10_000, 10.0, 2));
    let errors = |learner: &str| {
        let chances = chances(&fit(learner, &training, 10), &test.bins);
        chances.iter().zip(&test.labels).filter(|(chance, label)| u8::from(**chance > 0.5) != **label).count() as f32
    };
    let alone = errors("tree");
    for (scheme, most) in [("bagging", 0.85), ("boost3", 1.0), ("adaboost-m1", 0.65), ("adaboost-m2", 0.65)] {
        let found = errors(&format!("{scheme}:tree"));
        assert!(found < most * alone, "{scheme}: {found} against {alone}");
    }
}

#[test]
fn chances_are_calibrated_around_learners_of_every_kind() {
    let features = features();
    let (training, test) = (examples(&features, 2_000, 0.05, 1), examples(&features, 5_000, 0.05, 2));
    for learner in ["bagging:tree", "bagging:knn", "adaboost-m1:tree", "adaboost-m2:bayes", "boost3:booster"] {
        let mut pairs: Vec<(f32, usize)> =
            chances(&fit(learner, &training, 5), &test.bins).into_iter().zip(0..).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        for fifth in pairs.chunks(1_000) {
            let gap: f32 = fifth.iter().map(|&(chance, row)| chance - true_chance(&test.bins, row, 0.05)).sum();
            assert!(gap.abs() < 80.0, "{learner} is off by {} in a fifth of the rows", gap / 1_000.0);
        }
    }
}

#[test]
fn every_leaf_of_every_member_holds_a_cohort_of_real_rows() {
    let features = features();
    let examples = examples(&features, 600, 0.05, 1);
    for scheme in Learner::schemes() {
        let Form::Committee(committee) = fit(&format!("{}:tree", scheme.name), &examples, 12) else { panic!("alone") };
        for member in committee.everyone() {
            let Form::Trees(form) = &member.classifier.form else { panic!("not a tree") };
            let (router, mut rows) = (Router::new(&form.trees[0].splits), vec![0; form.trees[0].covers.len()]);
            for row in 0..600 {
                rows[router.leaf_of_row(examples.bins.block(row / BLOCK_ROWS).lanes, row % BLOCK_ROWS)] += 1;
            }
            assert!(rows.iter().all(|&rows| rows >= 12), "{}: {rows:?}", scheme.name);
        }
    }
}

#[test]
fn no_row_keeps_more_than_its_share_of_a_cohort() {
    let features = features();
    let mut examples = examples(&features, 7, 0.05, 1);
    (examples.labels, examples.weights) = (vec![0, 0, 0, 0, 0, 1, 1], vec![1.0, 90.0, 1.0, 7.0, 1.0, 3.0, 1.0]);
    assert_eq!(spreading::spread_weights(&examples, 1), None);
    // Capped at 3, the two heavy rows have a third each. A class of two can only be even.
    let (found, ninth) = (spreading::spread_weights(&examples, 3).unwrap(), 100.0 / 9.0);
    let expected = [ninth, 3.0 * ninth, ninth, 3.0 * ninth, ninth, 2.0, 2.0];
    assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-4), "{found:?}");
}

#[test]
fn every_ensemble_copes_with_a_handful_of_rows() {
    let features = features();
    for (rows, cohort) in [(1, 1), (3, 1), (7, 5), (14, 1)] {
        let examples = examples(&features, rows, 0.01, 3);
        for learner in Learner::ensembles().filter(|learner| rows < 4 || learner.name.ends_with("tree")) {
            let chances = chances(&fit(learner.name, &examples, cohort), &examples.bins);
            assert!(chances.iter().all(|chance| (0.0..=1.0).contains(chance)), "{} on {rows} rows", learner.name);
        }
    }
}

#[test]
fn an_ensemble_whose_samples_are_under_the_cohort_is_its_learner_alone() {
    let features = features();
    let examples = examples(&features, 60, 0.05, 1);
    for scheme in ["bagging", "boost3"] {
        assert_eq!(fit(&format!("{scheme}:tree"), &examples, 50), fit("tree", &examples, 50), "{scheme}");
    }
}
