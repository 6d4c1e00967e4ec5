//! Thresholds in training, in `predict` and `evaluate`, and as `jam thresholds` changes them in a file.

use serde_json::{Value, json};

use super::*;

const TRAIN: &str =
    "train north.csv south.csv --label fraud --learners bayes,joint-booster --set joint-booster.trees=40";

fn trained(flags: &str) -> (Sandbox, Value) {
    let sandbox = Sandbox::new();
    [("north.csv", 4000, 1), ("south.csv", 4000, 2), ("new.csv", 20_000, 3)]
        .into_iter()
        .for_each(|(name, rows, seed)| sandbox.write(name, payments(rows, seed)));
    let summary = sandbox.json(&format!("{TRAIN} {flags} --out model.jam"));
    (sandbox, summary)
}

/// Of the new rows whose class is one of `classes`, the share that gets one of `decisions`.
fn share(sandbox: &Sandbox, flags: &str, classes: &[&str], decisions: &[&str]) -> f64 {
    let scores = sandbox.run(&format!("predict model.jam new.csv --keep fraud {flags}"));
    let rows = column(&scores, "fraud").into_iter().zip(column(&scores, "decision"));
    let decided: Vec<&str> = rows.filter(|(class, _)| classes.contains(class)).map(|(_, decision)| decision).collect();
    decided.iter().filter(|decision| decisions.contains(decision)).count() as f64 / decided.len() as f64
}

#[test]
fn thresholds_hold_on_new_rows_and_change_without_retraining() {
    let (sandbox, summary) = trained("--review-fpr 10% --block-fpr 2%");
    let scores = || column(&sandbox.run("predict model.jam new.csv"), "score").join(" ");
    let before = scores();
    assert!((0.07..0.115).contains(&share(&sandbox, "", &["no"], &["review", "block"])));
    assert!((0.008..0.028).contains(&share(&sandbox, "", &["no"], &["block"])));
    let [low, high] = [0, 1].map(|end| summary["sites"][0]["gain"]["interval"][end].as_f64().unwrap());
    let gain = summary["sites"][0]["alone"]["log_loss"].as_f64().unwrap()
        - summary["sites"][0]["together"]["log_loss"].as_f64().unwrap();
    assert!(low < gain && gain < high && high - low < 0.03, "{low} {gain} {high}");

    let changed = sandbox.json("thresholds model.jam --review-budget 30%");
    assert_eq!(changed["block"], summary["thresholds"]["block"]);
    let reviewed = share(&sandbox, "", &["no", "yes"], &["review"]);
    assert!((0.24..0.32).contains(&reviewed), "{reviewed}");
    let figures = &sandbox.json("inspect model.jam")["validation"]["figures"];
    let expected = ["positives", "negatives"].map(|kind| figures["outcome"]["review"][kind].as_f64().unwrap());
    assert!(((expected[0] + expected[1]) / 8000.0 - reviewed).abs() < 0.025, "{expected:?}");

    sandbox.run("thresholds model.jam --site south --no-block --review-fpr 5% --on new.csv");
    assert_eq!(share(&sandbox, "--site south", &["no", "yes"], &["block"]), 0.0);
    assert!((0.04..=0.05).contains(&share(&sandbox, "--site south", &["no"], &["review"])));
    assert_eq!(share(&sandbox, "--site north", &["no", "yes"], &["review"]), reviewed);
    assert_eq!(sandbox.json("thresholds model.jam --site south --reset")["review"], changed["review"]);
    assert_eq!(scores(), before);
    sandbox.refused("predict model.jam new.csv --site suoth", 1, &["did you mean `south`"]);
    sandbox.refused("thresholds model.jam --review-budget 9/day", 1, &["needs rows with times"]);
}

#[test]
fn a_review_is_worth_its_cost_and_the_savings_add_up() {
    let (sandbox, summary) = trained("--amount amount --review-cost 12 --no-block");
    assert_eq!(summary["thresholds"]["by_amount"], json!({"amount": "amount", "review_cost": 12.0}));
    let scores = sandbox.run("predict model.jam new.csv --keep fraud,amount");
    let mut saved = 0.0;
    let rows = numbers(&scores, "score").into_iter().zip(numbers(&scores, "amount"));
    for ((score, amount), (class, decision)) in
        rows.zip(column(&scores, "fraud").into_iter().zip(column(&scores, "decision")))
    {
        assert_eq!(decision, if score * amount > 12.0 { "review" } else { "allow" });
        saved += f64::from(decision == "review") * (f64::from(class == "yes") * amount - 12.0);
    }
    let found = &sandbox.json("evaluate model.jam new.csv")["figures"]["money"]["saved"];
    assert!((found["value"].as_f64().unwrap() - saved).abs() < 0.5, "{found} is not {saved}");
    let held_out = &summary["validation"]["figures"]["money"]["saved"]["interval"];
    assert!(
        (0.9 * held_out[0].as_f64().unwrap()..1.1 * held_out[1].as_f64().unwrap()).contains(&(saved * 0.4)),
        "{held_out}"
    );
}

#[test]
fn a_missing_or_huge_amount_lets_no_likely_fraud_through() {
    // No review is worth this cost, so no score threshold saves anything.
    let (sandbox, summary) = trained("--amount amount --review-cost 1000000 --no-block");
    assert_eq!(summary["thresholds"]["review"], 0.5);
    sandbox.write(
        "odd.csv",
        "amount,age,city,channel,fraud\n1e40,60,Oslo,shop,yes\n,60,Oslo,shop,no\n9,60,Oslo,shop,no\n",
    );
    assert_eq!(column(&sandbox.run("predict model.jam odd.csv"), "decision"), ["review", "allow", "allow"]);
    assert!(sandbox.run("evaluate model.jam odd.csv").contains("rows without an amount"));
}

#[test]
fn a_kept_column_keeps_its_name() {
    let sandbox = with_model();
    sandbox.write("past.csv", "amount,age,city,channel,decision\n9,60,Oslo,shop,upheld\n");
    let scores = sandbox.run("predict model.jam past.csv --keep decision");
    assert_eq!([column(&scores, "decision"), column(&scores, "model_decision")], [["upheld"], ["allow"]]);
}

#[test]
fn a_site_whose_held_out_rows_have_no_positives_is_not_compared() {
    let sandbox = Sandbox::new();
    for (name, seed, is_calm) in [("north.csv", 1, false), ("south.csv", 2, true)] {
        let dated = |(row, line): (usize, &str)| match row {
            0 => format!("{line},day\n"),
            1000.. if is_calm && line.contains("yes") => String::new(),
            _ => format!("{line},2026-03-{:02}\n", 1 + row / 100),
        };
        sandbox.write(name, payments(2000, seed).lines().enumerate().map(dated).collect::<String>());
    }
    let text = sandbox.run(&format!("{TRAIN} --time day --out model.jam"));
    let line = |site: &str| text.lines().find(|line| line.starts_with(site)).unwrap();
    assert!(
        line("north ").contains('%') && line("south ").contains("unclear") && !line("south ").contains('%'),
        "{text}"
    );
}

#[test]
fn a_rule_that_cannot_be_followed_is_refused() {
    let sandbox = with_model();
    let train = format!("train rows.csv {QUICK_TRAINING} --out other.jam");
    sandbox.refused(&format!("{train} --review-cost 5"), 2, &["needs --amount"]);
    sandbox.refused(&format!("{train} --review-fpr 1"), 2, &["like 0.5%"]);
    sandbox.refused(&format!("{train} --review-fpr 1% --review-score 0.2"), 2, &["cannot be used with"]);
    sandbox.refused(&format!("{train} --review-fpr 1%"), 1, &["no held-out rows"]);
    sandbox.refused("train rows.csv --label city --review-fpr 1% --out other.jam", 1, &["--positive"]);
    sandbox.refused("train rows.csv --label fraud --review-budget 9/day --out other.jam", 1, &["--time"]);
    sandbox.refused("thresholds model.jam --amount amuont --review-cost 5", 1, &["--amount is not"]);
    sandbox.refused("thresholds model.jam --block-fpr 1%", 1, &["--on FILE"]);
    sandbox.refused("thresholds model.jam --no-block --on rows.csv --out rows.csv", 2, &["change an input"]);
}

#[test]
fn a_review_cost_goes_with_the_amount_column_of_training() {
    let sandbox = with_model();
    sandbox.run("train rows.csv --label fraud --learners bayes --amount amount --out other.jam");
    let thresholds = sandbox.json("thresholds other.jam --review-cost 8").to_string();
    assert!(thresholds.contains(r#""by_amount":{"amount":"amount","review_cost":8.0}"#), "{thresholds}");
}
