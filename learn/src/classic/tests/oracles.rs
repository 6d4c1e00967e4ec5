//! Each learner against values worked outside this project, or against smartcore.

use jam_model::BinSet;
use jam_model::forms::Form;
use rand::RngExt;
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::naive_bayes::categorical::CategoricalNB;
use smartcore::neighbors::knn_classifier::{KNNClassifier, KNNClassifierParameters};
use smartcore::tree::decision_tree_classifier::{DecisionTreeClassifier, DecisionTreeClassifierParameters};

use super::{Rows, agreement};
use crate::Settings;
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
    let form = Form::Additive(bayes::untempered(&rows.examples(), 1));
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
    let form = train.fit_with("knn", 1, &Settings::parse(["knn.k=5"]).unwrap());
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
