//! What every learner in the list must do. A check names all the learners that fail it.

use std::fmt::Debug;

use jam_model::forms::{Form, View};
use jam_model::text::describe;
use jam_model::{Member, Model, Scorer, Stack, Summary};
use jam_table::ColumnType;
use jam_table::bins::{Encoding, Feature, Input};
use rand::RngExt;

use super::Rows;
use crate::Learner;
use crate::shard::{log_prior, prior_logits};

/// Every learner, and an ensemble of each scheme.
pub fn learners() -> impl Iterator<Item = &'static str> {
    Learner::all().map(|learner| learner.name).chain([
        "bagging:svm",
        "boost3:tree",
        "adaboost-m1:c45",
        "adaboost-m2:cart",
    ])
}

/// Those whose models leave a site.
fn site_learners() -> impl Iterator<Item = &'static str> {
    learners().filter(|name| !Learner::named(name).unwrap().is_joint())
}

#[track_caller]
pub fn check<T: Debug>(
    learners: impl Iterator<Item = &'static str>,
    measure: impl Fn(&str) -> T,
    holds: impl Fn(&T) -> bool,
) {
    let failures: Vec<_> = learners.map(|name| (name, measure(name))).filter(|(_, found)| !holds(found)).collect();
    assert!(failures.is_empty(), "{failures:?}");
}

impl Rows {
    fn with_classes(self, classes: usize) -> Self {
        Self { classes, ..self }
    }

    /// As `--meta none` makes it.
    fn model(&self, learner: &str, cohort: u32) -> Model {
        let input = |feature: &Feature| Input {
            name: feature.name.clone(),
            column_type: if feature.is_ordered() { ColumnType::Number } else { ColumnType::Category },
        };
        let member = Member { name: learner.into(), weight: 1.0, classifier: self.classifier(learner, cohort, &[]) };
        Model {
            summary: Summary {
                classes: (0..self.classes).map(|class| format!("c{class}")).collect(),
                ..Summary::default()
            },
            encoding: Encoding { inputs: self.features.iter().map(input).collect(), features: self.features.clone() },
            stack: Stack { bias: prior_logits(&log_prior(self.examples().class_weights())), members: vec![member] },
            detector: None,
        }
    }

    /// Row by row, the chance that `model` gives each class, and the label.
    fn chances(&self, model: &Model) -> Vec<(Vec<f32>, usize)> {
        let scores = Scorer::new(model).score_bins(&self.examples().bins);
        scores.chunks(self.classes).zip(&self.labels).map(|(scores, &label)| (scores.to_vec(), label.into())).collect()
    }

    /// The log loss and the accuracy.
    fn judge(&self, model: &Model) -> (f32, f32) {
        let (chances, rows) = (self.chances(model), self.labels.len() as f32);
        let right =
            chances.iter().filter(|(scores, label)| scores.iter().all(|score| *score <= scores[*label])).count();
        (chances.iter().map(|(scores, label)| -scores[*label].ln()).sum::<f32>() / rows, right as f32 / rows)
    }
}

/// The chance of the second class rises with the first number and with the first category.
fn sloped(count: usize, seed: u64) -> Rows {
    Rows::new(count, 2, seed, |cells, random| {
        let logit = (f64::from(cells[0]) - 70.0) / 15.0 + f64::from(cells[2] % 2) * 1.5;
        random.random_bool(1.0 / (1.0 + (-logit).exp())).into()
    })
}

#[test]
fn a_pattern_is_learned() {
    // Knowing only the classes' shares gives 0.60, and knowing the pattern 0.20.
    let (train, test) = (Rows::planted(2000, 0.05, 1), Rows::planted(2000, 0.05, 2));
    check(learners(), |learner| test.judge(&train.model(learner, 5)).0, |&loss| loss < 0.5);
}

#[test]
fn probabilities_are_calibrated() {
    let (train, test) = (sloped(3000, 1), sloped(6000, 2));
    // The mean distance between promise and outcome, in five bands of the promise.
    let error = |learner: &str| {
        let mut gaps = [0.0f32; 5];
        for (scores, label) in test.chances(&train.model(learner, 5)) {
            gaps[(scores[1] * 4.999) as usize] += scores[1] - label as f32;
        }
        gaps.iter().map(|gap| gap.abs()).sum::<f32>() / 6000.0
    };
    check(learners(), error, |&error| error < 0.05);
}

#[test]
fn noise_is_not_mistaken_for_a_pattern() {
    let (train, test) = (Rows::planted(2000, 0.5, 1), Rows::planted(4000, 0.5, 2));
    // A coin gives 0.69.
    check(learners(), |learner| test.judge(&train.model(learner, 5)).0, |loss| (0.685..0.76).contains(loss));
}

#[test]
fn one_class_or_one_row_gives_that_class() {
    for rows in [1, 300].map(|count| Rows::new(count, 3, 1, |_, _| 1)) {
        check(learners(), |learner| rows.judge(&rows.model(learner, 1)).0, |&loss| loss < 1e-3);
    }
}

#[test]
fn rows_that_are_all_alike_give_the_classes_shares() {
    // Enough that a bootstrap sample has nearly the same shares.
    let mut rows = Rows::new(8000, 2, 1, |cells, _| {
        *cells = [5, 0, 3, 0];
        0
    });
    rows.labels[..2000].fill(1);
    check(learners(), |learner| rows.chances(&rows.model(learner, 5))[0].0[1], |share| (share - 0.25).abs() < 0.01);
}

#[test]
fn any_small_table_gives_probabilities() {
    for seed in 0..40 {
        let classes = 2 + seed as usize % 7;
        let mut rows = Rows::new(1 + seed as usize * 7 % 60, classes, seed, |cells, random| {
            cells.iter_mut().for_each(|cell| *cell *= u8::from(random.random_bool(0.7)));
            random.random_range(0..classes as u8).min(cells[2])
        });
        rows.weights.iter_mut().step_by(3).for_each(|weight| *weight = [1e-9, 1.0, 3.0][seed as usize % 3]);
        let test = Rows::planted(50, 0.0, seed).with_classes(classes);
        let worst = |learner: &str| {
            let scores = test.scores(&rows.fit_with(learner, 1 + seed as u32 % 4, &[]));
            (seed, scores.into_iter().find(|scores| !(0.9999..1.0001).contains(&scores.iter().sum::<f32>())))
        };
        check(learners(), worst, |(_, unsound)| unsound.is_none());
    }
}

#[test]
fn many_classes_are_told_apart_and_absent_ones_never_chosen() {
    let table = |seed| Rows::new(2000, 20, seed, |cells, _| 2 * cells[2] + u8::from(cells[0] > 50));
    let (train, test) = (table(1), table(2));
    let measure = |learner: &str| {
        let model = train.model(learner, 5);
        (
            test.judge(&model).1,
            test.chances(&model).iter().map(|(scores, _)| scores[0].max(scores[19])).fold(0.0, f32::max),
        )
    };
    check(learners(), measure, |&(accuracy, absent)| accuracy > 0.9 && absent < 1e-4);
}

#[test]
fn empty_cells_do_not_hide_a_pattern() {
    let table = |seed, filled| {
        Rows::new(1000, 2, seed, |cells, random| {
            let label = u8::from(cells[0] > 40);
            cells.iter_mut().for_each(|cell| *cell *= u8::from(random.random_bool(filled)));
            label
        })
    };
    let (train, test) = (table(1, 0.7), table(2, 1.0));
    check(learners(), |learner| test.judge(&train.model(learner, 5)).1, |&accuracy| accuracy > 0.9);
}

#[test]
fn an_empty_cell_is_evidence_except_to_c45() {
    for column in [0, 3] {
        let table = |seed| {
            Rows::new(600, 2, seed, |cells, random| {
                cells[column] *= u8::from(random.random_bool(0.7));
                u8::from(cells[column] == 0)
            })
        };
        let learners = learners().filter(|learner| !learner.ends_with("c45"));
        check(learners, |learner| table(2).judge(&table(1).model(learner, 5)).1, |&accuracy| accuracy > 0.97);
    }
}

#[test]
fn weights_decide_between_rows_that_disagree() {
    // Every other row says the opposite of the one before.
    let mut rows = Rows::new(1000, 2, 1, |cells, _| u8::from(cells[0] > 70));
    let truth = rows.clone();
    rows.labels.iter_mut().step_by(2).for_each(|label| *label ^= 1);
    rows.weights = [0.1, 1.9].repeat(500);
    check(learners(), |learner| truth.judge(&rows.model(learner, 5)).1, |&accuracy| accuracy > 0.9);
}

#[test]
fn one_heavy_row_does_not_stand_for_its_class() {
    let truth = Rows::new(1000, 2, 1, |cells, _| u8::from(cells[0] > 50));
    let mut rows = truth.clone();
    rows.weights = rows.labels.iter().map(|&label| [1.0, 1e-3][usize::from(label)]).collect();
    (rows.cells[0], rows.labels[0], rows.weights[0]) = ([1, 1, 2, 2], 1, 500.0);
    let learners = crate::classic::LEARNERS.iter().map(|learner| learner.name);
    // The row keeps a twentieth of its class. Held out with a fifth, it would rightly stop a network early.
    check(learners, |learner| truth.judge(&rows.model(learner, 20)).1, |&accuracy| accuracy > 0.7);
}

/// With gaps, which give some learners another form.
fn gappy() -> Rows {
    let mut rows = Rows::planted(2500, 0.1, 1);
    rows.cells.iter_mut().step_by(9).for_each(|cells| cells[1] = 0);
    rows
}

#[test]
fn the_same_seed_gives_the_same_model_on_any_threads_and_a_file_keeps_it() {
    let rows = gappy();
    let [one, three] = [1, 3].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    let is_same = |learner: &str| {
        let saved = one.install(|| rows.model(learner, 5)).to_bytes();
        Model::from_bytes(&saved).unwrap() == three.install(|| rows.model(learner, 5))
    };
    check(learners(), is_same, |&is_same| is_same);
}

/// That ONNX Runtime gives the same scores is tested on the whole list too, where it is installed.
#[test]
fn a_model_gives_reasons_that_add_up_and_text_and_onnx() {
    let measure_on = |rows: &Rows, learner: &str| {
        let (model, bins) = (rows.model(learner, 5), rows.examples().bins.slice(0..40));
        let (scorer, mut worst_gap, mut pushes) = (Scorer::new(&model), 0.0f32, [0.0; 4]);
        for (row, scores) in scorer.score_bins(&bins).chunks(2).enumerate() {
            let reasons = scorer.reasons(&bins, row);
            let odds = (scores[reasons.class] / scores[reasons.against]).ln();
            worst_gap = worst_gap.max((reasons.baseline + reasons.contributions.iter().sum::<f32>() - odds).abs());
            pushes.iter_mut().zip(&reasons.contributions).for_each(|(sum, push)| *sum += push.abs());
        }
        let text = describe(&model, &model.stack.members[0].classifier).join("\n");
        let is_readable = text.contains("column 1") && !text.contains("NaN");
        // The last column is noise.
        (worst_gap, pushes[1] / pushes[3].max(1e-9), is_readable, model.to_onnx().is_ok())
    };
    let (noisy, clean) = (gappy(), Rows::planted(2500, 0.0, 1));
    let measure = |learner: &str| {
        let (gap, lead, is_readable, exports) = measure_on(&noisy, learner);
        // These chase wrong labels and gaps into the column of noise, and their reasons rightly say so.
        let chases_noise = ["boost3:tree", "adaboost-m1:c45"].contains(&learner);
        (gap, if chases_noise { measure_on(&clean, learner).1 } else { lead }, is_readable, exports)
    };
    check(learners(), measure, |&(gap, lead, is_readable, exports)| gap < 5e-3 && lead > 1.5 && is_readable && exports);
}

#[test]
fn every_setting_states_its_default_and_changes_the_model() {
    let rows = sloped(400, 1);
    let idle_keys = |learner: &str| {
        let settings = Learner::named(learner).unwrap().settings.iter();
        let is_idle = |setting: &&crate::Setting| {
            // Not both extremes, at which a learner may equally find nothing.
            let values = [setting.least, setting.most.min(if setting.whole { 150.0 } else { 0.5 })];
            let [low, high] =
                values.map(|value| rows.fit_with(learner, 5, &[&format!("{learner}.{}={value}", setting.key)]));
            low == high || !setting.about.ends_with(')')
        };
        settings.filter(is_idle).map(|setting| setting.key).collect::<Vec<_>>()
    };
    check(Learner::all().map(|learner| learner.name), idle_keys, Vec::is_empty);
}

#[test]
fn fewer_rows_than_the_cohort_tell_nothing() {
    let is_same = |learner: &str| Rows::new(4, 2, 1, |_, _| 0).fit(learner) == Rows::planted(3, 0.5, 2).fit(learner);
    check(learners(), is_same, |&is_same| is_same);
}

#[test]
fn no_weight_rests_on_a_class_or_a_category_smaller_than_the_cohort() {
    let mut rows = Rows::new(500, 3, 1, |cells, _| {
        cells[3] = cells[3].min(6);
        u8::from(cells[0] > 50)
    });
    rows.labels[..4].fill(2);
    // Other sites have the last category too.
    rows.cells[4..8].iter_mut().for_each(|cells| cells[3] = 7);
    rows.features[3].shares[7] = 0.1;
    let mut changed = rows.clone();
    changed.cells[..4].fill([1, 1, 2, 2]);
    let leaks = |learner: &str| {
        let form = rows.fit(learner);
        let names_category = match &form {
            Form::Network(network) | Form::Fourier(jam_model::forms::RandomFourierFeatures(network)) => {
                network.view.one_hots.iter().any(|one_hot| (one_hot.feature, one_hot.bin) == (3, 7))
            }
            // No row has bin 1.
            Form::Additive(table) => {
                table.terms.iter().any(|term| term.feature == 3 && term.logits[7] != term.logits[1])
            }
            Form::Prototypes(_) => false,
            _ => return false,
        };
        names_category || form != changed.fit(learner)
    };
    check(site_learners(), leaks, |leaks| !leaks);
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
