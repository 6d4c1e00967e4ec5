//! Each method against values worked outside this project, and all of them against the rules that they share.

use jam_model::Model;
use jam_model::detect::Lens;
use jam_model::points::Points;
use jam_table::bins::Input;
use jam_table::{Column, ColumnType, Table, Values};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::cohorts::Means;
use super::neighbours::Base;
use super::*;
use crate::Settings;

/// From `METHOD SETTING...`.
fn spec(line: &str) -> DetectorSpec {
    let mut words = line.split_whitespace();
    let usual = DetectorSpec::new(Purpose::Outliers, words.next().unwrap());
    let spec = DetectorSpec { settings: Settings::parse_pairs(words).unwrap(), ..usual };
    spec.check().map(|()| spec).unwrap()
}

fn numbered(count: usize) -> Vec<Input> {
    (0..count).map(|at| Input { name: format!("x{at}"), column_type: ColumnType::Number }).collect()
}

/// The scaling of so many columns of numbers.
fn as_numbers(width: usize) -> Scaling {
    scaling::of_columns(&numbered(width), &vec![&Values::Numbers(vec![-1.0, 1.0]); width], 2)
}

fn own_scores(line: &str, points: &Points) -> Vec<f32> {
    let scaling = &as_numbers(points.width);
    let fitted = Fitting { points, scaling, rows: points.rows(), spec: &spec(line), seed: 0 }.fit().unwrap();
    let scores = fitted.ensemble.scores(points);
    assert!(fitted.scores.is_none_or(|known| known == scores), "{line}: fitting and scoring disagree");
    scores
}

fn line_of(values: &[f32]) -> Points {
    Points { width: 1, values: values.to_vec() }
}

/// Roughly Gaussian, with a standard deviation of 1.
fn cloud(rows: usize, width: usize, seed: u64) -> Points {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    Points { width, values: (0..rows * width).map(|_| (0..3).map(|_| random.random_range(-1.0..1.0)).sum()).collect() }
}

fn oddest(scores: &[f32]) -> usize {
    (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b])).unwrap()
}

fn detected(line: &str, points: &Points) -> Detected {
    let column = |at: usize| Column {
        name: format!("x{at}"),
        values: Values::Numbers(points.iter().map(|point| point[at]).collect()),
    };
    let table = Table { rows: points.rows(), columns: (0..points.width).map(column).collect(), ..Table::default() };
    detect_in(table, &spec(line), &Default::default(), 0).unwrap()
}

/// Every method, with few members, and every ensemble's other detectors and every variant.
fn every_line() -> Vec<String> {
    let usual = |method: &Method| match method.name {
        "care" => "care care.members=6 care.rounds=3".to_owned(),
        "depth" => "depth depth.directions=40".to_owned(),
        name if method.is_ensemble() => format!("{name} {name}.members=6"),
        name => name.to_owned(),
    };
    let over = |base: Base| format!("feature-bagging:{} feature-bagging.maximum=1", base.name());
    let variants = ["zscore zscore.robust=1", "density density.relative=1", "cluster cluster.relative=1"];
    Method::ALL.iter().map(usual).chain(Base::ALL.map(over)).chain(variants.map(str::to_owned)).collect()
}

#[test]
fn neighbour_distances_are_as_worked_by_hand() {
    let points = line_of(&[0.0, 1.0, 2.0, 10.0]);
    assert_eq!(own_scores("knn knn.k=2", &points), [2.0, 1.0, 2.0, 9.0]);
    assert_eq!(own_scores("knn knn.k=2 knn.mean=1", &points), [1.5, 1.0, 1.5, 8.5]);
    assert_eq!(own_scores("density density.k=2", &points), [1.5, 1.0, 1.5, 8.5]);
    // A row is not its own neighbour, but its copy is.
    assert_eq!(own_scores("knn knn.k=1", &line_of(&[0.0, 0.0, 3.0])), [0.0, 0.0, 3.0]);
}

/// The first five scores from scikit-learn 1.9 and PyOD 3.6. The kernel density leaves each row's own kernel out, and
/// the angles' variance is given as minus its logarithm. They worked in 64 bits, and were recorded to five digits.
#[test]
fn scores_are_those_of_scikit_learn_and_pyod() {
    let value = |index: u64| 4.0 * (((index * index * 7919 + index * 104_729 + 13) % 10_007) as f64 / 10_007.0).powi(2);
    let points = Points { width: 3, values: (0..180).map(|index| value(index) as f32).collect() };
    let recorded: [(&str, [f32; 5]); 5] = [
        ("lof", [0.96824, 0.99362, 0.97602, 1.1557, 1.0611]),
        ("mahalanobis", [2.923, 1.4563, 2.0775, 3.9522, 1.3363]),
        ("parzen parzen.bandwidth=0.7", [4.1545, 4.031, 3.7791, 5.0414, 4.7871]),
        ("abod", [-1.0175, -0.24957, -0.49356, 1.6223, 0.78138]),
        ("ecod", [7.2461, 3.5835, 4.6922, 5.6497, 3.2948]),
    ];
    for (line, expected) in recorded {
        let scores = own_scores(line, &points);
        assert!(scores.iter().zip(expected).all(|(own, other)| (own - other).abs() < 2e-4), "{line}: {scores:?}");
    }
}

#[test]
fn depth_on_a_line_orders_rows_by_their_nearer_end() {
    let scores = own_scores("depth", &line_of(&[0.0, 1.0, 2.0, 3.0, 40.0]));
    assert_eq!(scores.iter().map(|score| (-5.0 * score).ceil()).collect::<Vec<_>>(), [1.0, 2.0, 3.0, 2.0, 1.0]);
    assert!(scores[4] > scores[0]);
}

#[test]
fn a_forest_of_equal_rows_scores_a_half() {
    assert!((forest::usual_length(256) - 10.2448).abs() < 1e-4);
    assert!(own_scores("iforest", &line_of(&[3.0; 300])).iter().all(|score| (score - 0.5).abs() < 1e-5));
}

#[test]
fn relative_density_catches_a_row_beside_a_tight_cluster_that_density_misses() {
    let (tight, loose) = (cloud(100, 2, 1).values, cloud(100, 2, 2).values);
    let values =
        [0.3, 0.3].into_iter().chain(tight.iter().map(|x| 0.02 * x)).chain(loose.iter().map(|x| 20.0 + 3.0 * x));
    let points = Points { width: 2, values: values.collect() };
    assert_ne!(oddest(&own_scores("density", &points)), 0);
    assert_eq!(["density density.relative=1", "lof"].map(|line| oddest(&own_scores(line, &points))), [0, 0]);
}

#[test]
fn rows_that_leave_the_gaussian_no_longer_hide_a_lesser_outlier() {
    let mut points = cloud(300, 2, 3);
    points.values[..8].copy_from_slice(&[400.0, 1.0, -300.0, 0.0, 200.0, -1.0, 9.0, 0.0]);
    let place = |line| {
        let scores = own_scores(line, &points);
        scores.iter().filter(|&&score| score > scores[3]).count()
    };
    assert!(place("likelihood") == 3 && place("mahalanobis") > 100);
}

#[test]
fn a_clump_of_outliers_hides_from_knn_but_not_from_auto() {
    let mut points = cloud(1000, 4, 4);
    points.values[..4 * 40].iter_mut().for_each(|value| *value = 5.0 + 0.1 * *value);
    let clump_in_the_top = |line| {
        let scores = own_scores(line, &points);
        let threshold = cdfs::threshold(&cdfs::exact(scores.clone()), 40.0);
        scores[..40].iter().filter(|&&score| score > threshold).count()
    };
    assert_eq!(["knn", "auto"].map(clump_in_the_top), [0, 40]);
}

#[test]
fn many_rare_categories_do_not_drown_a_wild_number() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(11);
    let names = Vec::from_iter((0..30).map(|name| format!("v{name}")));
    let mut text = || (0..1500).map(|_| Some(&*names[(30.0 * random.random::<f32>().powi(4)) as usize])).collect();
    let mut amounts = cloud(1500, 1, 12).values;
    amounts[7] = 25.0;
    let values = (0..8).map(|_| Values::Categories(text())).chain([Values::Numbers(amounts)]);
    let columns = values.zip(0..).map(|(values, at): (_, u8)| Column { name: format!("x{at}"), values }).collect();
    assert_eq!(
        oddest(
            &detect_in(Table { rows: 1500, columns, ..Table::default() }, &spec("auto"), &Default::default(), 0)
                .unwrap()
                .scores
        ),
        7
    );
}

#[test]
fn one_stray_cell_among_many_columns_comes_first_with_its_column_but_a_long_tail_does_not() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(13);
    let mut numbers: Vec<Vec<f32>> = (0..40).map(|seed| cloud(2000, 1, seed).values).collect();
    numbers[0][7] = 8.0;
    numbers[1].iter_mut().for_each(|number| *number = number.exp());
    let mut cities: Vec<_> = (0..2000).map(|_| Some(["Oslo", "Porto", "Riga"][random.random_range(0..3)])).collect();
    cities[9] = Some("Atlantis");
    let values = numbers.into_iter().map(Values::Numbers).chain([Values::Categories(cities.into_iter().collect())]);
    let columns = values.zip(0..).map(|(values, at): (_, u8)| Column { name: format!("x{at}"), values }).collect();
    let Detected { model, columns, scores } =
        detect_in(Table { rows: 2000, columns, ..Table::default() }, &spec("auto"), &Default::default(), 0).unwrap();
    let detector = model.detector.unwrap();
    for (row, column) in [(7, 0), (9, 40)] {
        assert!(scores.iter().filter(|&&score| score > scores[row]).count() < 2, "row {row}: {}", scores[row]);
        let point = detector.scaling.points(&Vec::from_iter(&columns), [row]);
        assert_eq!(detector.reasons(point.row(0)).strongest(1)[0].0, column);
    }
}

#[test]
fn an_ensemble_of_one_member_on_all_rows_is_its_detector_standardised() {
    let points = cloud(200, 3, 5);
    let (alone, standard) = (own_scores("lof", &points), crate::points::standard);
    let expected: Vec<f32> = alone.iter().map(|&score| standard(alone.iter().copied()).apply(score)).collect();
    assert_eq!(own_scores("subsampling:lof subsampling.share=1 subsampling.members=1", &points), expected);
}

#[test]
fn a_rotation_is_orthonormal() {
    let fitting = Fitting {
        points: &cloud(3, 30, 0),
        scaling: &as_numbers(30),
        rows: 3,
        spec: &spec("rotated-bagging"),
        seed: 0,
    };
    let Lens::Projected { directions, .. } = ensembles::rotation(&fitting, 0) else { panic!("another lens") };
    assert_eq!(directions.rows(), 5);
    for (a, b) in (0..5).flat_map(|a| (0..5).map(move |b| (a, b))) {
        let product: f32 = directions.row(a).iter().zip(directions.row(b)).map(|(a, b)| a * b).sum();
        assert!((product - f32::from(a == b)).abs() < 1e-5);
    }
}

#[test]
fn ulara_gives_a_reversed_member_the_least_weight() {
    let ranks =
        |turn: usize| (0..200).map(|row| ((row + turn * (row % 3)).min(199)) as f32 / 200.0).collect::<Vec<_>>();
    let weights = ulara::weights(&[ranks(0), ranks(4), ranks(8), ranks(0).into_iter().rev().collect()]);
    assert!(weights[..3].iter().all(|&weight| weight > 10.0 * weights[3]), "{weights:?}");
}

#[test]
fn agreement_puts_members_in_the_order_of_their_errors() {
    let errors = [0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45];
    let agreement = |a: f32, b: f32| if a == b { 1.0 } else { 1.0 - a - b + 2.0 * a * b };
    let found = care::error_rates(&errors.map(|a| errors.map(|b| agreement(a, b)).to_vec()));
    assert!(found.is_sorted_by(|a, b| a < b) && found[6] > 2.0 * found[0], "{found:?}");
}

#[test]
fn cares_next_sample_leaves_out_what_it_flags() {
    let rows = line_of(&Vec::from_iter((0..200).map(|row| row as f32)));
    let scores = Vec::from_iter((0..200).map(|row| if row < 10 { 0.9 } else { 0.1 }));
    for drawn in (0..20).map(|seed| care::next_sample(&rows, &scores, [6, 1000], seed)) {
        assert!(drawn.rows() >= 47 && drawn.values.iter().all(|&row| row >= 10.0));
    }
}

#[test]
fn every_method_finds_a_far_row_names_its_columns_and_scores_it_alike_in_any_batch() {
    let mut points = cloud(300, 5, 6);
    points.values[77 * 5..][..3].copy_from_slice(&[9.0, -9.0, 9.0]);
    for line in every_line() {
        let Detected { model, columns, scores } = detected(&line, &points);
        let detector = Model::from_bytes(&model.to_bytes()).unwrap().detector.unwrap();
        assert!(oddest(&scores) == 77 && detector.flags(scores[77]), "{line}");
        assert_eq!(scores.iter().filter(|&&score| detector.flags(score)).count(), 3, "{line}");

        let of_rows = |rows: &[usize]| detector.scaling.points(&Vec::from_iter(&columns), rows.iter().copied());
        assert_eq!(detector.scores(&of_rows(&[299, 77, 0])), [299, 77, 0].map(|row| scores[row]), "{line}");
        let reasons = detector.reasons(of_rows(&[77]).row(0));
        let total = reasons.baseline + reasons.contributions.iter().sum::<f32>();
        assert!(reasons.strongest(1)[0].0 < 3 && (total - scores[77]).abs() < 1e-3, "{line}: {reasons:?}");

        let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        assert!(one_thread.install(|| detected(&line, &points)).model == model, "{line} depends on the threads");
    }
}

#[test]
fn every_method_copes_with_copies_constants_gaps_extremes_and_few_rows() {
    let mut awkward = Points { width: 3, values: [1.5, 7.0, 0.0].repeat(60) };
    awkward.values.extend([f32::MAX, 7.0, f32::NAN, f32::MIN, 7.0, 1e-40, 2.5, 7.0, 0.0]);
    for points in [awkward, line_of(&[4.0; 30]), line_of(&[1.0, 2.0, 9.0]), cloud(4, 40, 7)] {
        for line in every_line() {
            let Detected { model, scores, .. } = detected(&line, &points);
            assert!(scores.iter().all(|score| score.abs() < 1e20) && model.check().is_ok(), "{line}: {scores:?}");
        }
    }
}

#[test]
fn an_edited_detector_is_refused_or_gives_finite_scores() {
    let (points, mut random) = (cloud(12, 2, 8), Xoshiro256PlusPlus::seed_from_u64(9));
    let mut refused = 0;
    for line in every_line() {
        let Model { encoding, detector, .. } = detected(&line, &points).model;
        let mut detector = detector.unwrap();
        detector.ensemble.parts.truncate(1);
        let bytes = postcard::to_stdvec(&detector).unwrap();
        for _ in 0..200 {
            let mut edited = bytes.clone();
            (0..2).for_each(|_| edited[random.random_range(0..bytes.len().min(400))] = random.random());
            match postcard::from_bytes::<Detector>(&edited).ok().filter(|read| read.check(&encoding.inputs).is_ok()) {
                None => refused += 1,
                Some(read) => {
                    let rows = read.scaling.points(&[&Values::Numbers(vec![0.5, 1e30]); 2], 0..2);
                    assert!(read.scores(&rows).iter().all(|score| score.is_finite()), "{line}");
                    read.reasons(rows.row(1));
                }
            }
        }
    }
    assert!((500..5000).contains(&refused), "{refused} were refused");
}

#[test]
fn each_mean_is_of_a_cohort_of_different_rows_and_hides_a_lone_number() {
    let mut lone = vec![f32::NAN; 103];
    lone[..2].copy_from_slice(&[3.0, 5.0]);
    // The last 50 rows are copies of one.
    let mut amounts = cloud(103, 1, 10).values;
    amounts[53..].fill(0.25);
    let columns = [&Values::Numbers(amounts), &Values::Numbers(lone)];
    let scaling = scaling::of_columns(&numbered(2), &columns, 103);
    let points = scaling.points(&columns, 0..103);
    let means = Means::of(&points, &scaling, 5);
    assert_eq!((means.rows.len(), means.rows.iter().sum::<u32>()), (10, 103));
    for (mean, &rows) in means.points.iter().zip(&means.rows) {
        assert!(rows >= 5 && points.iter().all(|row| row[0] != mean[0]));
        assert_eq!(mean[1], scaling.blank(1).values[1]);
    }
    assert_eq!(Means::of(&points.select(&[60; 20]), &scaling, 5).rows, [0u32; 0]);
}
