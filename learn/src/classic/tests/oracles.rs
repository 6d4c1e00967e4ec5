//! Each learner against values worked outside this project, or against smartcore.

use jam_model::BinSet;
use jam_model::forms::Form;
use rand::RngExt;
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::naive_bayes::categorical::CategoricalNB;
use smartcore::neighbors::knn_classifier::{KNNClassifier, KNNClassifierParameters};
use smartcore::tree::decision_tree_classifier::{DecisionTreeClassifier, DecisionTreeClassifierParameters};

use super::{Rows, agreement};
use crate::classic::{bayes, information};

fn matrix<T: Copy + std::fmt::Debug + std::fmt::Display>(rows: impl Iterator<Item = Vec<T>>) -> DenseMatrix<T> {
    DenseMatrix::from_2d_vec(&rows.collect()).unwrap()
}

fn wide(labels: &[u8]) -> Vec<u32> {
    labels.iter().copied().map(u32::from).collect()
}

fn narrow(labels: Vec<u32>) -> Vec<u8> {
    labels.into_iter().map(|label| label as u8).collect()
}

#[test]
fn information_matches_quinlans_weather_table() {
    let bits = |nats: f32| nats / 14.0 / std::f32::consts::LN_2;
    let after_outlook: f32 = [[2.0, 3.0], [4.0, 0.0], [3.0, 2.0]].iter().map(|branch| information(branch)).sum();
    let gain = information(&[9.0, 5.0]) - after_outlook;
    assert!((bits(information(&[9.0, 5.0])) - 0.9403).abs() < 1e-4 && (bits(gain) - 0.2467).abs() < 1e-4);
    assert!((gain / information(&[5.0, 4.0, 5.0]) - 0.1564).abs() < 1e-4);
}

#[test]
fn the_tree_is_small_and_as_accurate_as_smartcores() {
    let (train, test) = (Rows::planted(2000, 0.1, 1), Rows::planted(2000, 0.0, 2));
    let numbers = |rows: &Rows| matrix(rows.cells.iter().map(|cells| cells.map(f64::from).into()));
    let parameters = DecisionTreeClassifierParameters::default().with_max_depth(4);
    let theirs = DecisionTreeClassifier::fit(&numbers(&train), &wide(&train.labels), parameters).unwrap();
    let form = train.fit("tree");
    assert!(test.accuracy(&form) >= agreement(&narrow(theirs.predict(&numbers(&test)).unwrap()), &test.labels) - 0.005);
    let Form::Trees(form) = form else { panic!("not trees") };
    // The pattern takes three tests, and a full tree as deep as theirs has fifteen.
    assert!(form.trees[0].splits.len() < 15, "{}", form.trees[0].splits.len());
}

#[test]
fn bayes_agrees_with_smartcore_on_categories() {
    let rows = Rows::new(3000, 3, 1, |cells, random| {
        cells[..2].fill(1);
        (cells[2] + 2 * cells[3] + random.random_range(0..12) - 6) / 9
    });
    let codes = matrix(rows.cells.iter().map(|cells| vec![u32::from(cells[2] - 2), u32::from(cells[3] - 2)]));
    let theirs = CategoricalNB::fit(&codes, &wide(&rows.labels), Default::default()).unwrap();
    let form = Form::Additive(bayes::untempered(&rows.examples(), 1, None));
    // The two smooth a little differently, which moves a probability by under a point.
    for (cells, scores) in rows.cells.iter().zip(rows.scores(&form)) {
        let joint = |class: usize| {
            let term = |column: usize| theirs.feature_log_prob()[column][class][usize::from(cells[column + 2] - 2)];
            theirs.class_count()[class] as f64 * (term(0) + term(1)).exp()
        };
        let expected = joint(1) / (0..3).map(joint).sum::<f64>();
        assert!((f64::from(scores[1]) - expected).abs() < 0.01, "{scores:?} against {expected}");
    }
}

#[test]
fn knn_without_cohorts_agrees_with_smartcore_in_the_same_space() {
    let (train, test) = (Rows::planted(256, 0.05, 1), Rows::planted(256, 0.05, 2));
    let form = train.fit_with("knn", 1, &["knn.k=5"]);
    let Form::Prototypes(prototypes) = &form else { panic!("not prototypes") };
    let points = |rows: &Rows| {
        let numbers = prototypes.view.project(rows.examples().bins.block(0));
        matrix((0..256).map(|row| numbers.iter().skip(row).step_by(256).copied().map(f64::from).collect()))
    };
    let parameters = KNNClassifierParameters::default().with_k(5);
    let theirs = KNNClassifier::fit(&points(&train), &wide(&train.labels), parameters).unwrap();
    // Our votes fade with distance and theirs do not, so close calls differ.
    let agreed = agreement(&test.predictions(&form), &narrow(theirs.predict(&points(&test)).unwrap()));
    assert!(agreed > 0.94 && prototypes.prototypes.len() > 250, "{agreed}");
}

#[test]
fn rules_recover_a_planted_pattern_and_find_none_in_noise() {
    let Form::Rules(list) = Rows::planted(3000, 0.05, 1).fit("rules") else { panic!("not rules") };
    let low_second = (1..=15).collect::<BinSet>();
    assert!(list.rules.iter().any(|rule| rule.conditions.iter().any(|condition| condition.bins == low_second)));
    // A category is one condition, so `a or b` takes two rules; then comes the default.
    assert_eq!(list.rules.len(), 4);
    assert!(Rows::planted(2000, 0.0, 2).accuracy(&Form::Rules(list)) > 0.99);

    let noise = Rows::new(3000, 2, 1, |_, random| random.random_bool(0.2).into());
    assert!(matches!(noise.fit("rules"), Form::Rules(list) if list.rules.len() <= 2));
}

/// Rows from a formula, on which scikit-learn 1.9 gave the values below. Only the columns `kept` vary.
fn recorded(kept: std::ops::Range<usize>) -> Rows {
    let next = std::cell::Cell::new(0u32);
    Rows::new(400, 2, 1, |cells, _| {
        let row = next.replace(next.get() + 1);
        let [a, b, c, d] = [1 + row * 37 % 100, 1 + row * row % 97, 2 + row % 6, 2 + row * row % 31 % 6];
        *cells = [2; 4];
        cells[kept.clone()].copy_from_slice(&[a, b, c, d].map(|bin| bin as u8)[kept.clone()]);
        u8::from(row * row * row % 101 < a / 3 + b / 4 + 6 * (c - 2) + 5 * (d % 3))
    })
}

#[test]
fn logistic_matches_scikit_learns() {
    let rows = recorded(2..4);
    let scores = rows.scores(&rows.fit("logistic"));
    for (found, expected) in scores.iter().zip([0.4386, 0.377, 0.4148, 0.6183, 0.4775, 0.6613]) {
        assert!((found[1] - expected).abs() < 2e-3, "{found:?} against {expected}");
    }
}

#[test]
fn the_svms_log_odds_are_a_line_through_the_margins_of_linear_svc() {
    let (rows, margins) = (recorded(2..4), [-0.1136, -0.2531, -0.1686, 0.2602, -0.0382, 0.3341]);
    let odds: Vec<f32> = rows.scores(&rows.fit("svm")).iter().map(|scores| (scores[1] / scores[0]).ln()).collect();
    let slope = (odds[5] - odds[1]) / (margins[5] - margins[1]);
    for (odds_of_row, margin) in odds.iter().zip(margins) {
        assert!(
            slope > 0.0 && (margins[1] + (odds_of_row - odds[1]) / slope - margin).abs() < 0.015,
            "{:?}",
            &odds[..6]
        );
    }
}

#[test]
fn cart_prunes_along_scikit_learns_path() {
    // With `min_samples_leaf=10`, between the steps of `cost_complexity_pruning_path`. Lower down, splits tie.
    for (alpha, leaves) in
        [(0.00365, 9), (0.00373, 8), (0.00439, 7), (0.00518, 6), (0.00633, 4), (0.01314, 3), (0.03, 1)]
    {
        let Form::Trees(form) = recorded(0..2).fit_with("cart", 10, &[&format!("cart.alpha={alpha}")]) else {
            panic!()
        };
        assert_eq!(form.trees[0].covers.len(), leaves, "{alpha}");
    }
}

#[test]
fn c45_shares_an_empty_cell_among_the_branches() {
    // Of the rows that have the first cell, 30% are above 70 and positive.
    let rows = Rows::new(3000, 2, 1, |cells, random| {
        let label = u8::from(cells[0] > 70);
        *cells = [cells[0] * u8::from(random.random_bool(0.8)), 1, 2, 2];
        label
    });
    let known = rows.cells.iter().filter(|cells| cells[0] > 0).count() as f32;
    let share = rows.cells.iter().filter(|cells| cells[0] > 70).count() as f32 / known;
    let form = rows.fit("c45");
    assert!(matches!(&form, Form::Blended(form) if form.shares.len() == 1 && (form.shares[0] - share).abs() < 1e-3));
    for (cells, scores) in rows.cells.iter().zip(rows.scores(&form)) {
        // A fifth of each leaf's weight comes from rows of either class.
        let expected = if cells[0] == 0 { 0.3 } else { 0.8 * f32::from(cells[0] > 70) + 0.2 * 0.3 };
        assert!((scores[1] - expected).abs() < 0.02, "{cells:?}: {scores:?}");
    }
}

#[test]
fn a_ring_is_told_from_its_middle() {
    let rings = |seed| {
        Rows::new(1500, 2, seed, |cells, _| {
            cells[2..].fill(2);
            u8::from(cells[..2].iter().map(|&cell| (i32::from(cell) - 50).pow(2)).sum::<i32>() < 1600)
        })
    };
    for learner in ["svm-rbf", "mlp", "forest"] {
        let accuracy = rings(2).accuracy(&rings(1).fit(learner));
        assert!(accuracy > 0.94, "{learner}: {accuracy}");
    }
}

#[test]
fn wrong_labels_far_from_the_boundary_barely_move_the_linear_machine() {
    let table = |seed, noise| {
        Rows::new(2000, 2, seed, |cells, random| {
            u8::from(cells[0] > 50 && !(cells[0] > 90 && random.random_bool(noise)))
        })
    };
    let accuracy = |learner| {
        let scores = table(2, 0.0).scores(&table(1, 0.4).fit(learner));
        // By rank, since calibration shifts the boundary.
        let (mut ranked, labels): (Vec<usize>, _) = ((0..2000).collect(), table(2, 0.0).labels);
        ranked.sort_by(|&a, &b| scores[a][1].total_cmp(&scores[b][1]));
        ranked[1000..].iter().filter(|&&row| labels[row] == 1).count() as f32 / 1000.0
    };
    assert!(accuracy("linear-machine") > 0.94, "{}", accuracy("linear-machine"));
}
