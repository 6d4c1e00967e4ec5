//! What every learner in the list must do.

use jam_model::forms::{Form, View};
use jam_model::{Classifier, Member, Model, Stack, Summary};
use jam_table::ColumnType;
use jam_table::bins::{Encoding, Feature, Input};
use rand::RngExt;

use super::Rows;
use crate::Settings;
use crate::classic::LEARNERS;

fn learners() -> impl Iterator<Item = &'static str> {
    LEARNERS.iter().map(|learner| learner.name)
}

#[test]
fn a_pattern_is_learned_with_useful_probabilities() {
    // Knowing only the classes' shares gives 0.60, and knowing the pattern 0.20.
    let (train, test) = (Rows::planted(2000, 0.05, 1), Rows::planted(2000, 0.05, 2));
    for learner in learners() {
        let loss = test.log_loss(&train.fit(learner));
        assert!(loss < 0.4, "{learner}: {loss}");
    }
}

#[test]
fn noise_is_not_mistaken_for_a_pattern() {
    let (train, test) = (Rows::planted(2000, 0.5, 1), Rows::planted(4000, 0.5, 2));
    for learner in learners() {
        let form = train.fit(learner);
        let (loss, accuracy) = (test.log_loss(&form), test.accuracy(&form));
        assert!(loss < 0.76 && (accuracy - 0.5).abs() < 0.04, "{learner}: {loss}, {accuracy}");
    }
}

#[test]
fn one_class_or_one_row_gives_that_class() {
    for (learner, count) in learners().flat_map(|learner| [(learner, 1), (learner, 300)]) {
        let rows = Rows::new(count, 3, 1, |_, _| 1);
        assert!(rows.log_loss(&rows.fit_with(learner, 1, &Settings::default())) < 1e-3, "{learner}");
    }
}

#[test]
fn rows_that_are_all_alike_give_the_classes_shares() {
    let mut rows = Rows::new(400, 2, 1, |cells, _| {
        *cells = [5, 0, 3, 0];
        0
    });
    rows.labels[..100].fill(1);
    for learner in learners() {
        assert!((rows.scores(&rows.fit(learner))[0][1] - 0.25).abs() < 1e-3, "{learner}");
    }
}

#[test]
fn any_small_table_gives_probabilities() {
    for seed in 0..150 {
        let classes = 2 + seed as usize % 7;
        let mut rows = Rows::new(1 + seed as usize % 60, classes, seed, |cells, random| {
            cells.iter_mut().for_each(|cell| *cell *= u8::from(random.random_bool(0.7)));
            random.random_range(0..classes as u8).min(cells[2])
        });
        rows.weights.iter_mut().step_by(3).for_each(|weight| *weight = [1e-9, 1.0, 3.0][seed as usize % 3]);
        for learner in learners() {
            let form = rows.fit_with(learner, 1 + seed as u32 % 4, &Settings::default());
            for scores in Rows::planted(50, 0.0, seed).with_classes(classes).scores(&form) {
                assert!((scores.iter().sum::<f32>() - 1.0).abs() < 1e-4, "{learner}, seed {seed}: {scores:?}");
            }
        }
    }
}

impl Rows {
    fn with_classes(self, classes: usize) -> Self {
        Self { classes, ..self }
    }
}

#[test]
fn many_classes_are_told_apart_and_absent_ones_never_chosen() {
    let table = |seed| Rows::new(2000, 20, seed, |cells, _| 2 * cells[2] + u8::from(cells[0] > 50));
    for learner in learners() {
        let (form, test) = (table(1).fit(learner), table(2));
        assert!(test.accuracy(&form) > 0.9, "{learner}: {}", test.accuracy(&form));
        assert!(test.scores(&form).iter().all(|scores| scores[0] < 1e-4 && scores[19] < 1e-4), "{learner}");
    }
}

#[test]
fn an_empty_cell_is_evidence() {
    for (learner, column) in learners().flat_map(|learner| [(learner, 0), (learner, 3)]) {
        let table = |seed| {
            Rows::new(600, 2, seed, |cells, random| {
                cells[column] *= u8::from(random.random_bool(0.7));
                u8::from(cells[column] == 0)
            })
        };
        assert!(table(2).accuracy(&table(1).fit(learner)) > 0.97, "{learner}, column {column}");
    }
}

#[test]
fn weights_decide_between_rows_that_disagree() {
    // Every other row says the opposite of the one before.
    let mut rows = Rows::new(1000, 2, 1, |cells, _| u8::from(cells[0] > 70));
    let truth = rows.clone();
    rows.labels.iter_mut().step_by(2).for_each(|label| *label ^= 1);
    rows.weights = [0.1, 1.9].repeat(500);
    for learner in learners() {
        assert!(truth.accuracy(&rows.fit(learner)) > 0.9, "{learner}");
    }
}

#[test]
fn the_same_seed_gives_the_same_form_and_a_file_keeps_it() {
    let rows = Rows::planted(700, 0.1, 1);
    let input = |feature: &Feature| Input {
        name: feature.name.clone(),
        column_type: if feature.is_ordered() { ColumnType::Number } else { ColumnType::Category },
    };
    let encoding = Encoding { inputs: rows.features.iter().map(input).collect(), features: rows.features.clone() };
    for learner in learners() {
        let classifier = Classifier { form: rows.fit(learner), log_prior: vec![None; 2] };
        let model = Model {
            summary: Summary { classes: vec!["no".into(), "yes".into()], ..Summary::default() },
            encoding: encoding.clone(),
            stack: Stack {
                bias: vec![0.0; 2],
                members: vec![Member { name: learner.into(), weight: 1.0, classifier }],
            },
            detector: None,
        };
        let reloaded = Model::from_bytes(&model.to_bytes()).unwrap();
        assert_eq!(reloaded.stack.members[0].classifier.form, rows.fit(learner), "{learner}");
    }
}

#[test]
fn no_leaf_rule_or_prototype_describes_fewer_rows_than_the_cohort() {
    // Heavy rows must not pass for many.
    let mut rows = Rows::planted(600, 0.15, 1);
    rows.weights = vec![8.0; 600];
    for (learner, cohort) in learners().flat_map(|learner| [(learner, 5), (learner, 40)]) {
        let covers = match rows.fit_with(learner, cohort, &Settings::default()) {
            Form::Trees(form) => form.trees[0].covers.clone(),
            Form::Rules(form) => form.rules.iter().map(|rule| rule.cover).collect(),
            Form::Prototypes(form) => form.prototypes.iter().map(|prototype| prototype.vote).collect(),
            _ => continue,
        };
        assert!(covers.len() > 1 && covers.iter().sum::<f32>() == 4800.0, "{learner}");
        assert!(covers.iter().all(|cover| cover / 8.0 >= cohort as f32), "{learner}: {covers:?}");
    }
}

#[test]
fn fewer_rows_than_the_cohort_tell_nothing() {
    for learner in learners() {
        assert_eq!(Rows::new(4, 2, 1, |_, _| 0).fit(learner), Rows::planted(3, 0.5, 2).fit(learner), "{learner}");
    }
}

#[test]
fn a_class_smaller_than_the_cohort_is_in_no_table_or_prototype() {
    let mut rows = Rows::planted(500, 0.05, 1).with_classes(3);
    rows.labels[..4].fill(2);
    let Form::Additive(table) = rows.fit("bayes") else { panic!("not a table") };
    assert!(table.terms.iter().all(|term| term.logits[term.logits.len() / 3 * 2..].iter().all(|&logit| logit == 0.0)));

    let form = rows.fit("knn");
    rows.cells[..4].fill([1, 1, 2, 2]);
    assert!(matches!(form, Form::Prototypes(_)) && form == rows.fit("knn"));
}

#[test]
fn copies_of_a_row_do_not_make_a_cohort() {
    let rows = Rows::new(900, 3, 1, |cells, random| {
        let is_copy = random.random_bool(0.2);
        *cells = if is_copy { [9, 9, 2, 2] } else { *cells };
        if is_copy { 2 } else { u8::from(cells[0] > 50) }
    });
    let Form::Prototypes(form) = rows.fit("knn") else { panic!("not prototypes") };
    assert!(form.view != View::default() && form.prototypes.iter().all(|prototype| prototype.class != 2));
}
