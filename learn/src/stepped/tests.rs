//! The steppers on made-up shards, against known answers and against each other's partitions.

use jam_model::math;
use jam_table::bins::{BLOCK_ROWS, BinMatrix, Bins, Feature};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use smartcore::linalg::basic::arrays::Array;
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linear::logistic_regression::{LogisticRegression, LogisticRegressionParameters};

use super::*;
use crate::Learner;
use crate::fixed::add_into;
use crate::learner::Method;
use crate::numeric_view::{Scaling, numeric_view};

/// Two numbers in bins 1 to 200 and a category in bins 2 to 13, where bin 0 is missing; then the label, weight and key.
type Row = ([u8; 3], u8, f32, u32);

fn rows(count: usize, chances: impl Fn([u8; 3]) -> Vec<f64>) -> Vec<Row> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(count as u64);
    let mut row = || {
        let cells = [1..=200, 0..=200, 2..=13].map(|bins| random.random_range(bins));
        let (draw, chances): (f64, _) = (random.random(), chances(cells));
        let label = (1..=chances.len()).filter(|&count| chances[..count].iter().sum::<f64>() < draw).count();
        (cells, label as u8, 1.0, random.random())
    };
    (0..count).map(|_| row()).collect()
}

fn shard(rows: &[Row], classes: usize) -> Shard {
    let numbers = Bins::Numbers {
        part: None,
        edges: (1..200u8).map(|edge| f32::from(edge) + 0.5).collect(),
        means: (1..=200u8).map(f32::from).collect(),
    };
    let all_bins = [numbers.clone(), numbers, Bins::Categories { names: ('a'..='l').map(String::from).collect() }];
    let feature = |(bins, input): (Bins, u32)| {
        let mut feature = Feature { input, name: input.to_string(), bins, shares: Vec::new() };
        feature.shares = vec![1.0 / feature.bin_count() as f32; feature.bin_count()];
        feature
    };
    let mut bins = BinMatrix::new(rows.len(), 3);
    (0..3).for_each(|column| bins.set_feature(column, &rows.iter().map(|row| row.0[column]).collect::<Vec<_>>()));
    Shard {
        features: all_bins.into_iter().zip(0..).map(feature).collect(),
        classes,
        bins,
        labels: rows.iter().map(|row| row.1).collect(),
        weights: rows.iter().map(|row| row.2).collect(),
        groups: Vec::new(),
        side: Default::default(),
        keys: rows.iter().map(|row| row.3).collect(),
        parts: std::iter::once(0..rows.len()).collect(),
    }
}

/// The classifier on all rows, and the round trips that it took.
fn fit(learner: &str, settings: &[&str], shards: &[Shard]) -> (Classifier, usize) {
    let learner = Learner::named(learner).unwrap();
    let (Method::Joint(stepper) | Method::Local(stepper)) = learner.method else { panic!("not a stepper") };
    let pairs: Vec<String> = settings.iter().map(|setting| format!("{}.{setting}", learner.name)).collect();
    let rows_of = |class: usize| shards.iter().map(|shard| shard.class_rows(0..0)[class]).sum::<u64>();
    let task = Task {
        learner: learner.name,
        shape: shards[0].shape(),
        class_rows: &(0..shards[0].classes).map(rows_of).collect::<Vec<_>>(),
        class_weights: &(0..shards[0].classes).map(|class| rows_of(class) as f64).collect::<Vec<_>>(),
        holdout: Holdout::NONE,
        fits: vec![Fit::All],
        steps: None,
        settings: &Settings::parse(pairs.iter().map(String::as_str)).unwrap(),
        cohort: 5,
        seed: 1,
        guard: None,
    };
    let (mut responders, mut trips): (Vec<Responders>, _) = (shards.iter().map(|_| Responders::default()).collect(), 0);
    let outcomes = drive(vec![stepper(task)], |asks, _| {
        let mut numbers = vec![0; asks[0].as_ref().unwrap().layout(1.0).length()];
        for (responders, shard) in responders.iter_mut().zip(shards) {
            let sums = responders.answer(shard, &asks, None)?.numbers;
            assert_eq!(sums.len(), numbers.len());
            add_into(&mut numbers, &sums);
        }
        trips += 1;
        Ok::<_, Unsound>(Sums { numbers, proposals: Vec::new() })
    });
    let classifier = outcomes.unwrap().remove(0).classifiers.remove(0);
    classifier.check(shards[0].shape()).unwrap();
    (classifier, trips)
}

/// Row by row.
fn probabilities(classifier: &Classifier, shard: &Shard) -> Vec<Vec<f64>> {
    let (plan, mut lanes) = (classifier.form.compile(), vec![[0.0; BLOCK_ROWS]; shard.classes]);
    let mut all = Vec::new();
    for block in (0..shard.bins.block_count()).map(|index| shard.bins.block(index)) {
        plan.logits(block, &mut lanes);
        math::softmax(&mut lanes, block.rows);
        all.extend((0..block.rows).map(|row| lanes.iter().map(|lane| f64::from(lane[row])).collect()));
    }
    all
}

/// The mean distance of a classifier's probabilities from the true ones, on fresh rows.
fn mean_error(classifier: &Classifier, classes: usize, chances: impl Fn([u8; 3]) -> Vec<f64>) -> f64 {
    let rows = rows(999, &chances);
    let found = probabilities(classifier, &shard(&rows, classes));
    let errors = rows
        .iter()
        .zip(found)
        .map(|(row, found)| chances(row.0).iter().zip(found).map(|(a, b)| (a - b).abs()).sum::<f64>());
    errors.sum::<f64>() / 999.0 / (classes - 1) as f64
}

/// The first two classes' chances. They need a threshold, a set of categories and their interaction.
fn three_classes([first, second, category]: [u8; 3]) -> Vec<f64> {
    match (first > 120, category % 3 == 0) {
        (true, true) => vec![0.8, 0.1],
        (false, false) => vec![0.7, 0.05],
        _ => vec![0.1, if second < 50 { 0.7 } else { 0.2 }],
    }
}

#[test]
fn boosters_and_the_network_approach_the_true_probabilities() {
    let shards = [shard(&rows(12_000, three_classes), 3)];
    // The best constant is 0.24 away.
    for (learner, setting, limit) in
        [("booster", "trees=40", 0.04), ("random-booster", "trees=30", 0.04), ("joint-mlp", "steps=300", 0.08)]
    {
        let error = mean_error(&fit(learner, &[setting], &shards).0, 3, three_classes);
        assert!(error < limit, "{learner}: {error}");
    }
}

#[test]
fn a_joint_booster_is_the_pooled_one_whatever_the_partition_or_threads() {
    let mut rows = rows(140_000, |cells| vec![three_classes(cells)[0]]);
    let with_threads = |threads, shards: &[Shard]| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| fit("joint-booster", &["trees=8"], shards))
    };
    let (pooled, trips) = with_threads(2, &[shard(&rows, 2)]);
    assert!(trips <= 8 * 10, "{trips} round trips");
    rows.sort_by_key(|row| (row.1, row.0));
    let parts = [&rows[..0], &rows[..1], &rows[1..30_000], &rows[30_000..]].map(|rows| shard(rows, 2));
    assert_eq!(with_threads(1, &parts).0, pooled);
}

#[test]
fn a_stump_takes_the_newton_step_worked_by_hand() {
    // 200 rows at each of two values, of which 20 and 140 are positive. At p = 0.4 each side has H = 48 and |G| = 60.
    let row = |index: u32| {
        ([if index < 200 { 10 } else { 90 }, 5, 2], u8::from(!(20..260).contains(&index)), 1.0, crate::hash::mix(index))
    };
    let shards = [shard(&(0..400).map(row).collect::<Vec<_>>(), 2)];
    let found = probabilities(&fit("booster", &["trees=1", "rate=1", "sample=1"], &shards).0, &shards[0]);
    for (row, step) in [(0, -60.0 / 51.0), (399, 60.0 / 51.0)] {
        assert!(((found[row][1] / found[row][0]).ln() - ((0.4f64 / 0.6).ln() + step)).abs() < 1e-3);
    }
}

#[test]
fn weights_shift_every_stepper_as_copies_would() {
    let mut rows = rows(4_000, |_| vec![0.5]);
    // Where the first number is high, positives now weigh three times as much, and the reverse where it is low.
    rows.iter_mut().for_each(|row| row.2 = if (row.0[0] > 100) == (row.1 == 1) { 1.5 } else { 0.5 });
    for (learner, setting) in [("booster", "leaves=2"), ("joint-logistic", "l2=1"), ("joint-mlp", "steps=100")] {
        let classifier = fit(learner, &[setting], &[shard(&rows, 2)]).0;
        let error = mean_error(&classifier, 2, |cells| vec![if cells[0] > 100 { 0.25 } else { 0.75 }]);
        assert!(error < 0.12, "{learner}: {error}");
    }
}

#[test]
fn a_round_that_overflows_its_fields_is_asked_again() {
    let light = rows(3_000, |cells| vec![three_classes(cells)[0]]);
    let heavy: Vec<Row> = light.iter().map(|&(cells, label, _, key)| (cells, label, 50.0, key)).collect();
    let settings = ["trees=30", "leaves=4", "depth=2", "sample=1"];
    let (classifier, trips) = fit("booster", &settings, &[shard(&heavy, 2)]);
    assert!(trips > fit("booster", &settings, &[shard(&light, 2)]).1);
    let error = mean_error(&classifier, 2, |cells| vec![three_classes(cells)[0]]);
    assert!(error < 0.2, "{error}");
}

#[test]
fn logistic_over_two_sites_agrees_with_smartcore_on_pooled_rows() {
    let rows = rows(1_500, |[first, _, category]| {
        vec![1.0 / (1.0 + (f64::from(first) / 50.0 - f64::from(category % 4)).exp())]
    });
    let pooled = shard(&rows, 2);
    let view = numeric_view(&pooled.features, Scaling::NormalScores, 100);
    let numbers =
        |row: usize| view.project(pooled.bins.slice(row..row + 1).block(0)).into_iter().map(f64::from).collect();
    let numbers: Vec<Vec<f64>> = (0..rows.len()).map(numbers).collect();
    let labels: Vec<u32> = pooled.labels.iter().map(|&label| label.into()).collect();
    // A softmax over two classes shares each log-odds weight between them, which halves the penalty.
    let parameters = LogisticRegressionParameters::default().with_alpha(5.0);
    let oracle = LogisticRegression::fit(&DenseMatrix::from_2d_vec(&numbers).unwrap(), &labels, parameters).unwrap();
    let ours = fit("joint-logistic", &[], &[shard(&rows[..400], 2), shard(&rows[400..], 2)]).0;
    for (found, numbers) in probabilities(&ours, &pooled).iter().zip(&numbers) {
        let terms = numbers.iter().zip(oracle.coefficients().iterator(0)).map(|(a, b)| a * b);
        let expected = 1.0 / (1.0 + (-oracle.intercept().get((0, 0)) - terms.sum::<f64>()).exp());
        // Ours stops when a step promises under a ten-thousandth of the loss.
        assert!((found[1] - expected).abs() < 0.03, "{} against {expected}", found[1]);
    }
}
