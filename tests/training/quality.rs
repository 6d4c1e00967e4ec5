//! The generator knows each row's true chance of fraud, so it is the oracle.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{TRAIN, edited, list, scores, two_sites};
use crate::support::{Sandbox, chance_of_fraud, payments};

fn true_chance(cells: &[impl AsRef<str>]) -> f64 {
    let number = |column: usize| cells[column].as_ref().parse().unwrap();
    chance_of_fraud(number(0), number(1), cells[2].as_ref(), cells[3].as_ref())
}

/// How much more log loss the model has on `test.csv` than the true chances do, in expectation.
fn regret(sandbox: &Sandbox) -> f64 {
    let (rows, scores) = (sandbox.read("test.csv"), scores(sandbox, "test.csv"));
    let divergence = |(line, &score): (&str, &f64)| {
        let chance = true_chance(&line.split(',').collect::<Vec<_>>());
        chance * (chance / score).ln() + (1.0 - chance) * ((1.0 - chance) / (1.0 - score)).ln()
    };
    rows.lines().skip(1).zip(&scores).map(divergence).sum::<f64>() / scores.len() as f64
}

fn with_random_labels(csv: &str, seed: u64) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    edited(csv, |_, cells| cells[4] = if random.random() { "yes" } else { "no" }.into())
}

#[test]
fn each_policy_comes_close_to_the_true_chances_with_only_what_it_allows() {
    let sandbox = two_sites(2_000);
    for (share, has_own, has_joint) in [("all", true, true), ("sums", false, true), ("models", true, false)] {
        let summary = sandbox.json(&format!("{TRAIN} a.csv b.csv --share {share}"));
        // A constant score has a regret of 0.15.
        assert!(regret(&sandbox) < 0.012, "--share {share}: {}", regret(&sandbox));
        assert_eq!(list(&summary, "members").any(|member| member["site"].is_string()), has_own);
        assert_eq!(list(&summary, "members").any(|member| member["site"].is_null()), has_joint);
        for site in list(&summary, "sites") {
            assert!(site["together"]["log_loss"].as_f64().unwrap() < site["alone"]["log_loss"].as_f64().unwrap());
        }
    }
}

#[test]
fn scores_are_calibrated_at_one_fraud_in_a_thousand() {
    let (sandbox, mut random) = (Sandbox::new(), Xoshiro256PlusPlus::seed_from_u64(1));
    let rare = edited(&payments(120_000, 1), |_, cells| {
        cells[4] = if random.random_bool(true_chance(cells) / 200.0) { "yes" } else { "no" }.into();
    });
    sandbox.write("rare.csv", rare);
    sandbox.write("test.csv", payments(20_000, 2));
    sandbox.run(&format!("{TRAIN} rare.csv --sites 2"));
    let test = sandbox.read("test.csv");
    let chances = test.lines().skip(1).map(|line| true_chance(&line.split(',').collect::<Vec<_>>()) / 200.0);
    let mut pairs: Vec<(f64, f64)> = scores(&sandbox, "test.csv").into_iter().zip(chances).collect();
    pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
    // About 120 frauds leave each half's rate uncertain by a tenth to a fifth.
    for half in [&pairs[..16_000], &pairs[16_000..]] {
        let ratio = half.iter().map(|pair| pair.0).sum::<f64>() / half.iter().map(|pair| pair.1).sum::<f64>();
        assert!((0.7..1.4).contains(&ratio), "scores are {ratio} times the true chances");
    }
}

#[test]
fn copies_of_a_row_do_not_flatter_the_validation() {
    let (sandbox, noise) = (Sandbox::new(), with_random_labels(&payments(600, 1), 1));
    let copies = noise.clone() + &noise.split_once('\n').unwrap().1.repeat(3);
    sandbox.write("a.csv", &copies);
    sandbox.write("b.csv", &copies);
    let summary = sandbox.json(&format!("{TRAIN} a.csv b.csv"));
    assert!(summary["validation"]["log_loss"].as_f64().unwrap() > 0.675, "{}", summary["validation"]);
}

#[test]
fn a_site_whose_members_are_rubbish_gets_no_weight() {
    let sandbox = two_sites(2_000);
    sandbox.write("noisy.csv", with_random_labels(&payments(500, 4), 2));
    let flip = |_, cells: &mut Vec<String>| cells[4] = if cells[4] == "no" { "yes" } else { "no" }.into();
    sandbox.write("flipped.csv", edited(&payments(500, 5), flip));
    let summary = sandbox.json(&format!("{TRAIN} a.csv b.csv noisy.csv flipped.csv --share models"));
    let weight = |site: &str| -> f64 {
        list(&summary, "members")
            .filter(|member| member["site"] == site)
            .filter_map(|member| member["weight"].as_f64())
            .sum()
    };
    assert!(weight("a") > 0.1 && weight("b") > 0.1 && weight("flipped") == 0.0, "{}", summary["members"]);
    assert!(weight("noisy") < weight("a") / 2.0, "{}", summary["members"]);
}

#[test]
fn the_seed_decides_the_model_and_threads_do_not() {
    let sandbox = two_sites(600);
    let trained = |flags: &str| {
        sandbox.run(&format!("{TRAIN} {flags}"));
        scores(&sandbox, "test.csv")
    };
    let first = trained("a.csv b.csv --threads 1");
    assert_eq!(trained("b.csv a.csv --threads 6"), first);
    assert_ne!(trained("a.csv b.csv --seed 1"), first);
}

#[test]
fn a_round_takes_at_most_ten_trips_however_many_members_folds_and_classes() {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", payments(1_500, 1));
    let trips = |rounds: u32| {
        let settings = format!("--set joint-booster.trees={rounds} --set joint-random-booster.trees={rounds}");
        let line = format!("train a.csv --sites 2 --label city --out model.jam --set joint-mlp.steps=20 {settings}");
        sandbox.json(&line)["round_trips"].as_u64().unwrap()
    };
    assert!(trips(30) - trips(10) <= 20 * 10);
}

#[test]
fn many_sites_that_share_only_models_are_averaged() {
    let sandbox = two_sites(6_000);
    let summary = sandbox.json(&format!("{TRAIN} a.csv --sites 10 --share models --learners booster,bayes"));
    let weighted = list(&summary, "members").filter(|member| member["learner"] == "booster" && member["weight"] != 0.0);
    assert_eq!(weighted.count(), 10);
    assert!(regret(&sandbox) < 0.012, "{}", regret(&sandbox));
}

#[test]
fn rows_that_look_alike_are_learned_from_at_many_sites() {
    let sandbox = Sandbox::new();
    // 144 kinds of row, so each site has a few of each. The kind decides the class, by no simpler rule.
    let row = |row: usize| format!("p{},q{},{}\n", row % 12, row / 12 % 12, ["no", "yes"][(row % 144).pow(3) / 7 % 2]);
    sandbox.write("a.csv", format!("first,second,fraud\n{}", (0..5_000).map(row).collect::<String>()));
    let summary = sandbox.json(&format!("{TRAIN} a.csv --sites 5 --learners joint-booster --meta none"));
    assert!(summary["validation"]["accuracy"].as_f64().unwrap() > 0.95, "{}", summary["validation"]);
}
