use jam_model::{Cost, Figures, Outcome, Rule, Rules, Thresholds};
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::*;
use crate::Secret;
use crate::agreement::noisy::Noise;
use crate::fixed::add_into;

fn row(score: f32, is_positive: bool, unit: u64) -> ScoredRow {
    ScoredRow::new(&[1.0 - score, score], is_positive.into(), Some(1), unit)
}

fn rows(scored: &[(f32, bool)]) -> Vec<ScoredRow> {
    scored.iter().zip(0..).map(|(&(score, is_positive), unit)| row(score, is_positive, unit)).collect()
}

/// Labels are drawn from the scores, so those are calibrated.
fn drawn(count: u64, seed: u64) -> Vec<ScoredRow> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut draw = |unit: u64| {
        let score = random.random::<f32>().powi(12);
        let (amount, day) = (random.random_range(1.0..200.0), Some(random.random_range(250..262)));
        ScoredRow { amount, day, ..row(score, random.random_bool(score.into()), unit) }
    };
    (0..count).map(&mut draw).collect()
}

fn cost(review_cost: f64) -> Option<Cost> {
    Some(Cost { amount: "amount".into(), review_cost })
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not {expected}");
}

#[test]
fn ties_are_counted_as_worked_by_hand() {
    let scored = [(0.1, false), (0.9, true), (0.5, true), (0.5, false), (0.3, true), (0.5, false)];
    let found = figures(rows(&scored), &Request { k: 2, ..Request::default() }).unwrap();
    // Precisions 1/1, 2/4 and 3/5. Of nine pairs, the positives win 3, 1 + 2 halves, and 1.
    assert_near(found.average_precision.value, 0.7, 1e-12);
    assert_near(found.roc_auc.value, 6.0 / 9.0, 1e-12);
    assert_near(found.precision_at_k.precision.value, (1.0 + 1.0 / 3.0) / 2.0, 1e-12);
    assert_eq!(ranking::recall_at(&groups_by_score(scored), 0.6), Some((1.0 / 3.0, 0.0)));
    assert_eq!(ranking::recall_at(&groups_by_score(scored), 2.0 / 3.0), Some((1.0, 2.0 / 3.0)));
}

#[test]
fn losses_are_as_worked_by_hand() {
    let mut outcomes = Outcomes::new(2);
    outcomes.push(0, &[0.5, 0.5]);
    outcomes.push(1, &[0.75, 0.25]);
    assert_near(outcomes.log_loss(), 1.5 * 2f64.ln(), 1e-12);
    assert_eq!((outcomes.brier_score(), outcomes.confusion()), ((0.25 + 0.5625) / 2.0, vec![vec![1, 0]; 2]));
}

#[test]
fn one_kind_of_row_has_no_ranking() {
    assert_eq!(average_precision(groups_by_score([(0.5, false)])), None);
    assert_eq!(figures(rows(&[(0.5, true), (0.2, true)]), &Request::default()), None);
}

/// With ties, and made by arithmetic that numpy repeats.
fn repeatable(index: u64) -> ScoredRow {
    let (step, chance) = (index * 7919 % 1000, index * 104_729 % 9973);
    row((step as f32 + 0.5) / 1024.0, chance * 100_000_000 < step.pow(4), index)
}

/// Recorded from scikit-learn 1.9: `precision_score` of the top 1,000, the mean gap of `calibration_curve` with ten
/// quantile bins, `brier_score_loss`, and `confusion_matrix` at each threshold.
#[test]
fn counted_figures_agree_with_scikit_learn() {
    let rows: Vec<_> = (0..20_000).map(repeatable).collect();
    let mut outcomes = Outcomes::new(2);
    rows.iter().for_each(|row| outcomes.push(row.is_positive.into(), &[1.0 - row.score, row.score]));
    let thresholds = Some(Thresholds { review: Some(0.5), block: Some(0.9), ..Thresholds::default() });
    let found = figures(rows, &Request { k: 1000, thresholds, ..Request::default() }).unwrap();
    assert_near(found.precision_at_k.precision.value, 0.905, 1e-9);
    assert_near(found.calibration.error, 0.288_181_25, 1e-9);
    assert_near(found.top_calibration.error, 0.032_167_968_75, 1e-9);
    assert_near(outcomes.brier_score(), 0.192_276_125, 1e-7);
    let Outcome { allow, block, .. } = found.outcome.unwrap();
    assert_eq!([allow.negatives, allow.positives, block.negatives, block.positives], [10_100.0, 140.0, 223.0, 1337.0]);
}

/// Recorded from scikit-learn 1.9 with `sample_weight`: `average_precision_score`, `roc_auc_score`, `log_loss`, and the
/// highest recall of `roc_curve` within each rate.
#[test]
fn weighted_figures_agree_with_scikit_learn() {
    let made = |index: u64| ScoredRow { weight: (1 + index % 4) as f32 / 2.0, ..repeatable(index) };
    let found = figures((0..20_000).map(made).collect(), &Request::default()).unwrap();
    let (strict, loose) = (found.recall_at[0].recall, found.recall_at[1].recall);
    let recorded = [0.747_232_653, 0.916_724_146, 0.560_529_879, 0.096_932_147, 0.284_900_570];
    for (found, recorded) in
        [found.average_precision, found.roc_auc, found.log_loss, strict, loose].iter().zip(recorded)
    {
        // A row's loss is kept in 32 bits.
        assert_near(found.value, recorded, 1e-7);
    }
}

#[test]
fn money_follows_the_cost_model() {
    let payments = [
        (0.9, true, 100.0),
        (0.8, true, 3.0),
        (0.7, false, 50.0),
        (0.6, false, 5.0),
        (0.1, true, 40.0),
        (0.1, true, -9.0),
    ];
    let saved = |review| {
        let rows = payments.map(|(score, is_fraud, amount)| ScoredRow { amount, ..row(score, is_fraud, 0) });
        let thresholds = Some(Thresholds { review, ..Thresholds::default() });
        let money = figures(rows.into(), &Request { cost: cost(5.0), thresholds, ..Request::default() })
            .unwrap()
            .money
            .unwrap();
        (money.at_stake, money.saved.unwrap().value)
    };
    assert_eq!([None, Some(0.5), Some(0.0)].map(saved), [(143.0, 0.0), (143.0, 95.0 - 5.0), (143.0, 90.0 + 35.0)]);
}

#[test]
fn rows_without_a_usable_amount_are_counted_and_spoil_no_sum() {
    let mut rows = drawn(600, 5);
    for (row, amount) in rows.iter_mut().filter(|row| row.is_positive).zip([f32::NAN, f32::MAX, 1e30]) {
        row.amount = amount;
    }
    let request = Request { cost: cost(5.0), ..Request::default() };
    let [summed, exact] =
        [over_sites(&rows, &request, Noise(0.0)), figures(rows, &request).unwrap()].map(|own| own.money.unwrap());
    assert_eq!((summed.rows_without_amount, exact.rows_without_amount), (3, 3));
    assert_near(summed.at_stake, exact.at_stake, 100.0);
}

/// The bounds are Clopper and Pearson's, for 10 of 10 and 0 of 20.
#[test]
fn a_flawless_figure_still_has_doubt() {
    let ranked = |positives: std::ops::Range<u64>| {
        let rows = (0..500).map(|unit| row(unit as f32 / 512.0, positives.contains(&unit), unit));
        figures(rows.collect(), &Request { k: 20, ..Request::default() }).unwrap()
    };
    let (best, worst) = (ranked(490..500), ranked(0..10));
    for figure in [best.average_precision, best.roc_auc, best.recall_at[1].recall] {
        assert_near(figure.interval.unwrap()[0], 0.6915, 1e-4);
    }
    assert_near(worst.precision_at_k.precision.interval.unwrap()[1], 0.1684, 1e-4);
}

#[test]
fn a_card_counts_once_and_not_after_it_is_caught() {
    let on = |day, card, score, is_fraud| ScoredRow { day: Some(day), ..row(score, is_fraud, card) };
    let mut payments = vec![on(1, 1, 0.9, true); 10];
    payments.extend([on(1, 2, 0.8, false), on(1, 3, 0.1, true)]);
    payments.extend([
        on(2, 1, 0.9, true),
        on(2, 2, 0.7, false),
        on(2, 3, 0.6, false),
        on(2, 3, 0.1, true),
        on(2, 4, 0.5, true),
    ]);
    payments.push(on(3, 4, 0.2, true));
    let found = figures(payments, &Request { k: 2, by_card: true, ..Request::default() }).unwrap();
    assert_near(found.card_precision_at_k.unwrap().precision.value, 0.5, 1e-12);
}

fn over_sites(rows: &[ScoredRow], request: &Request, noise: Noise) -> Figures {
    let of_site = |site| rows.iter().filter(|row| row.unit % 3 == site).copied().collect();
    let mut sites = [0, 1, 2].map(|site| Scored::new(of_site(site)));
    let mut normal = Secret::of_seed(request.seed, "noise").noise();
    let sum = |Tallying { ask, unit, limits }| {
        let layout = ask.layout(unit, limits);
        let mut totals = vec![0; layout.length()];
        sites.iter_mut().for_each(|site| add_into(&mut totals, &site.sums(&ask, unit, limits).unwrap()));
        if noise.is_some() {
            layout.add_noise(&mut totals, noise.0, &mut normal);
        }
        Ok::<_, ()>(totals)
    };
    let mut source = Summed::new(sum, 1.0, noise).unwrap();
    Ranking::of(&mut source, true, request).unwrap().unwrap().measure(&mut source, request).unwrap().figures.unwrap()
}

#[test]
fn sums_over_sites_come_close_to_exact_figures() {
    let rows: Vec<_> = drawn(30_000, 1).into_iter().map(|row| ScoredRow { unit: row.unit % 5000, ..row }).collect();
    let thresholds = Some(Thresholds { review: Some(0.1), block: Some(0.8), ..Thresholds::default() });
    let request = Request { cost: cost(20.0), thresholds, by_card: true, cohort: 5, ..Request::default() };
    let (exact, summed) = (figures(rows.clone(), &request).unwrap(), over_sites(&rows, &request, Noise(0.0)));
    let list = |figures: &Figures| {
        let saved = figures.money.as_ref().unwrap().saved.unwrap().value / exact.money.as_ref().unwrap().at_stake;
        let cards = figures.card_precision_at_k.unwrap().precision;
        let estimates = [
            figures.average_precision,
            figures.roc_auc,
            figures.recall_at[1].recall,
            figures.precision_at_k.precision,
            cards,
        ];
        let ends = estimates.into_iter().flat_map(|estimate| estimate.interval.unwrap());
        estimates
            .iter()
            .map(|estimate| estimate.value)
            .chain(ends)
            .chain([saved, figures.calibration.error])
            .collect::<Vec<_>>()
    };
    list(&exact).into_iter().zip(list(&summed)).for_each(|(exact, summed)| assert_near(summed, exact, 0.006));
    assert_eq!((summed.outcome, summed.days), (exact.outcome, Some(12)));
    assert!(exact.calibration.error < 0.005 && summed.curve.len() <= 150);
    assert!(summed.curve.windows(2).all(|pair| pair[1].weight() - pair[0].weight() >= 5.0));
}

#[test]
fn noisy_figures_stay_within_their_own_intervals_of_the_exact_ones() {
    let thresholds = Some(Thresholds { review: Some(0.1), block: Some(0.8), ..Thresholds::default() });
    for (count, seed) in [1_500, 30_000].into_iter().flat_map(|count| (0..5).map(move |seed| (count, seed))) {
        let request =
            Request { cost: cost(20.0), thresholds: thresholds.clone(), cohort: 5, seed, ..Request::default() };
        let rows = drawn(count, seed);
        let (exact, noisy) = (figures(rows.clone(), &request).unwrap(), over_sites(&rows, &request, Noise(1.0)));
        let list = |figures: &Figures| {
            [figures.average_precision, figures.roc_auc, figures.money.as_ref().unwrap().saved.unwrap()]
        };
        for (exact, noisy) in list(&exact).into_iter().zip(list(&noisy)) {
            let [low, high] = noisy.interval.unwrap();
            assert!((low..=high).contains(&exact.value), "{count} rows, seed {seed}: {noisy:?} against {exact:?}");
        }
    }
}

#[test]
fn no_step_of_a_curve_shows_one_rows_amount() {
    let mut rows = drawn(1500, 4);
    rows.iter_mut().find(|row| row.is_positive && row.score < 0.3).unwrap().amount = 1e6;
    let largest_step = |cohort| {
        let curve = figures(rows.clone(), &Request { cost: cost(5.0), cohort, ..Request::default() }).unwrap().curve;
        let each = |pair: &[jam_model::CurvePoint]| {
            (pair[1].amount - pair[0].amount) / (pair[1].positives - pair[0].positives)
        };
        curve.windows(2).map(each).fold(0.0, f64::max)
    };
    assert!(largest_step(1) > 3e5 && largest_step(5) < 2.01e5);
}

#[test]
fn intervals_cover_the_truth_about_19_times_in_20() {
    let truth = figures(drawn(400_000, 0), &Request::default()).unwrap();
    let covers = |seed: u64| {
        let found = figures(drawn(3000, seed), &Request { seed, ..Request::default() }).unwrap();
        let pairs = [(found.average_precision, truth.average_precision), (found.log_loss, truth.log_loss)];
        pairs
            .iter()
            .filter(|(found, truth)| found.interval.is_some_and(|[low, high]| (low..high).contains(&truth.value)))
            .count()
    };
    let covered: usize = (1..=60).map(covers).sum();
    assert!((106..120).contains(&covered), "{covered} of 120");
}

#[test]
fn copies_of_a_cards_row_narrow_no_interval() {
    let once = drawn(3000, 2);
    let interval = |rows| figures(rows, &Request::default()).unwrap().roc_auc.interval.unwrap();
    let (plain, repeated) = (interval(once.clone()), interval(once.repeat(9)));
    assert_near(repeated[1] - repeated[0], plain[1] - plain[0], 0.002);
}

#[test]
fn a_paired_interval_sees_what_two_separate_ones_miss() {
    let good = drawn(20_000, 3);
    let worse = good.iter().map(|own| row(own.score.powf(1.4), own.is_positive, own.unit)).collect();
    let [good, worse] = [good, worse].map(|rows| Measured::of_rows(rows, &Request::default()).unwrap());
    assert_eq!(good.minus(&good).average_precision.unwrap().interval, Some([0.0, 0.0]));
    assert!(worse.log_loss.interval.unwrap()[0] < good.log_loss.interval.unwrap()[1]);
    assert!(worse.minus(&good).log_loss.interval.unwrap()[0] > 0.0);
}

#[test]
fn each_rule_finds_its_threshold() {
    let scored =
        [(0.95, true), (0.8, true), (0.7, false), (0.6, true), (0.4, false), (0.3, false), (0.2, true), (0.1, false)];
    let dated = rows(&scored).into_iter().map(|row| ScoredRow { day: Some(row.unit as u16 % 2), amount: 30.0, ..row });
    let curve = curve_of(dated.collect());
    let cutoffs = |review, block| curve.cutoffs(&Rules { review, block, cost: cost(11.0) }).unwrap();
    assert_eq!(cutoffs(Rule::Default, Rule::Default), [Some(0.5), Some(0.9)]);
    assert_eq!(cutoffs(Rule::FalsePositiveRate(0.5), Rule::Precision(0.75)), [Some(0.4), Some(0.6)]);
    assert_eq!(cutoffs(Rule::Budget(0.25), Rule::Never), [Some(0.8), None]);
    assert_eq!(cutoffs(Rule::DailyBudget(2.0), Rule::Score(0.75)), [Some(0.3), Some(0.75)]);
    assert_eq!(cutoffs(Rule::Cost, Rule::Never), [Some(0.6), None]);
    assert!(Curve::default().cutoffs(&Rules { review: Rule::Budget(0.1), ..Rules::default() }).is_err());
}

#[test]
fn by_default_plainly_safe_rows_fill_no_queue() {
    let made = |unit: u64| if unit < 20 { row(0.99, true, unit) } else { row(unit as f32 * 1e-8, false, unit) };
    let [review, _] = curve_of((0..1000).map(made).collect()).cutoffs(&Rules::default()).unwrap();
    assert_near(review.unwrap().into(), 0.002, 1e-6);
}

#[test]
fn a_rule_that_cannot_be_met_takes_no_other_with_it() {
    let adopted = |review, block| {
        let (mut summary, rules) = (jam_model::Summary::default(), Rules { review, block, cost: None });
        let notices = adopt_rules(&mut summary, jam_model::Decisions::new(Thresholds { rules, ..Default::default() }));
        let Thresholds { review, block, .. } = summary.thresholds.unwrap().common;
        (review, block, notices.len())
    };
    assert_eq!(adopted(Rule::DailyBudget(9.0), Rule::Never), (Some(0.5), None, 1));
    assert_eq!(adopted(Rule::Score(0.25), Rule::Precision(0.9)), (Some(0.25), Some(0.9), 1));
    assert_eq!(adopted(Rule::Budget(0.1), Rule::Precision(0.9)), (Some(0.5), Some(0.9), 1));
}

#[test]
fn a_daily_budget_counts_part_of_a_day_as_part() {
    let days = |times: [(u16, u8); 2]| {
        let dated = times.into_iter().map(|(day, hour)| ScoredRow { day: Some(day), hour, ..row(0.5, hour > 9, 0) });
        curve_of(dated.collect()).days.unwrap()
    };
    assert_eq!([[(7, 6), (7, 11)], [(7, 12), (8, 23)], [(7, 0), (8, 0)]].map(days), [0.25, 1.5, 2.0]);
}
