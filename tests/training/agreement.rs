//! Sites that differ: the job goes on and says so, or stops and names the cause.

use super::{TRAIN, edited, list, scores, two_sites};
use crate::support::payments;

const QUICKLY: &str = "--learners joint-booster,bayes";

#[test]
fn empty_one_row_and_one_class_sites_are_normal() {
    let sandbox = two_sites(500);
    sandbox.write("empty.csv", payments(0, 4));
    sandbox.write("lone.csv", payments(1, 4));
    sandbox.write("honest.csv", edited(&payments(20, 4), |_, cells| cells[4] = "NO ".into()));
    let summary = sandbox.json(&format!("{TRAIN} a.csv b.csv empty.csv honest.csv lone.csv"));
    let states: Vec<_> = list(&summary, "sites").map(|site| site["state"].as_str().unwrap()).collect();
    assert_eq!(states, ["took part", "took part", "left out", "took part", "left out"]);
    assert_eq!((&summary["rows"], &summary["classes"]), (&1_020.into(), &["no", "yes"].into()));
    assert!(summary["sites"][3]["together"].is_null(), "20 rows are too few for a figure");
}

#[test]
fn sites_that_cannot_agree_are_named_and_an_earlier_model_survives() {
    let sandbox = two_sites(200);
    sandbox.write("model.jam", "earlier");
    let check = |edit: fn(usize, &mut Vec<String>), flags: &str, words: &[&str]| {
        sandbox.write("odd.csv", edited(&payments(200, 4), edit));
        sandbox.refused(&format!("{TRAIN} odd.csv {flags}"), 1, words);
        assert_eq!(sandbox.read("model.jam"), "earlier");
    };
    check(|row, cells| cells[4] = (row % 2).to_string(), "a.csv", &["odd", "fraud", "no class in common"]);
    check(|_, cells| cells[4] = cells[4].replace("yes", "Y"), "a.csv", &["odd", "no, yes", "Y, no"]);
    check(|_, cells| cells[4] = "0".into(), "a.csv", &["odd", "fraud", "no class in common"]);
    check(|row, cells| cells[1] = ["old", "young"][row % 2].into(), "a.csv", &["odd", "age", "--categorical"]);
    check(|_, cells| cells[4] = "yes".into(), "", &["fraud", "two classes"]);
    check(|row, cells| cells[4] = format!("card-{row}"), "a.csv", &["odd", "fraud", "200 different values"]);
    check(|_, _| (), "--ignore amuont", &["amuont", "did you mean `amount`"]);
    check(|_, _| (), "--positive maybe", &["maybe", "no, yes"]);
    check(|_, _| (), "--ignore amount,age,city,channel", &["no column"]);
    check(|_, _| (), "--share models --learners joint-booster", &["joint-booster", "--share models"]);
    check(|_, _| (), "a.csv --learners tree --meta none", &["exactly one member"]);
}

#[test]
fn absent_columns_other_units_and_identifiers_are_called_out() {
    let sandbox = two_sites(500);
    let in_cents =
        edited(&payments(500, 4), |_, cells| cells[0] = format!("{:.0}", cells[0].parse::<f64>().unwrap() * 100.0));
    sandbox.write("cents.csv", in_cents);
    let with_cards = edited(&payments(500, 5), |row, cells| cells[2] = format!("token-{row}"));
    sandbox.write("cards.csv", with_cards.replacen("city", "card", 1));
    let summary = sandbox.json(&format!("{TRAIN} a.csv b.csv cents.csv cards.csv {QUICKLY}"));
    let notices: Vec<_> = list(&summary, "notices").map(|notice| notice.as_str().unwrap()).collect();
    let starts = [
        "cards: column `card` looks like an identifier",
        "cards: column `city` is absent",
        "cents: column `amount` is far",
    ];
    assert!(
        notices.len() == 3 && notices.iter().zip(starts).all(|(notice, start)| notice.starts_with(start)),
        "{notices:?}"
    );
    assert!(list(&summary, "columns").all(|column| column["name"] != "card"));
}

#[test]
fn the_partition_does_not_change_a_joint_booster() {
    let sandbox = two_sites(3_000);
    let trained = |flags: &str| {
        sandbox
            .run(&format!("{TRAIN} a.csv --learners joint-booster --meta none --set joint-booster.trees=15 {flags}"));
        scores(&sandbox, "test.csv")
    };
    assert_eq!(trained("--site-column city"), trained(""));
}

#[test]
fn sites_that_each_see_some_classes_learn_them_all() {
    let sandbox = two_sites(0);
    for (name, seed, ages) in
        [("a.csv", 1, 18..50), ("b.csv", 2, 30..70), ("c.csv", 3, 50..90), ("test.csv", 4, 18..90)]
    {
        let banded = edited(&payments(400, seed), |row, cells| {
            let age = ages.start + row % ages.len();
            (cells[1], cells[4]) = (age.to_string(), format!("band-{}", (age - 10) / 20));
        });
        sandbox.write(name, banded);
    }
    sandbox.run(&format!("{TRAIN} a.csv b.csv c.csv"));
    assert!(sandbox.json("evaluate model.jam test.csv")["accuracy"].as_f64().unwrap() > 0.98);
}

#[test]
fn a_declared_category_with_hundreds_of_values_is_learned() {
    let sandbox = two_sites(0);
    let rows = |count: usize| {
        let row = |row: usize| {
            format!("shop-{},{},{}\n", row % 600, row / 600, ["no", "yes"][usize::from((row % 600).is_multiple_of(7))])
        };
        format!("shop,visit,fraud\n{}", (0..count).map(row).collect::<String>())
    };
    sandbox.write("a.csv", rows(30_000));
    sandbox.write("test.csv", rows(600));
    sandbox.run(&format!("{TRAIN} a.csv --sites 2 --categorical shop {QUICKLY}"));
    assert_eq!(sandbox.json("evaluate model.jam test.csv")["accuracy"], 1.0);
}

#[test]
fn a_category_in_another_case_is_the_same_category() {
    let sandbox = two_sites(800);
    let trained = || {
        let summary = sandbox.json(&format!("{TRAIN} a.csv b.csv --learners joint-logistic --meta none"));
        (scores(&sandbox, "test.csv"), summary["notices"].clone())
    };
    let (expected, notices) = trained();
    for file in ["b.csv", "test.csv"] {
        let shout =
            |_, cells: &mut Vec<String>| (cells[2], cells[3]) = (cells[2].to_lowercase(), cells[3].to_uppercase());
        sandbox.write(file, edited(&sandbox.read(file), shout));
    }
    let found = trained();
    assert!(
        found.0.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-3) && found.1 == notices
    );
}

#[test]
fn doubtful_classes_are_called_out() {
    let sandbox = two_sites(300);
    let notices = |edit: fn(usize, &mut Vec<String>)| {
        sandbox.write("b.csv", edited(&payments(300, 2), edit));
        sandbox.json(&format!("{TRAIN} a.csv b.csv {QUICKLY}"))["notices"].to_string()
    };
    assert!(notices(|row, cells| cells[4] += if row == 7 { "?" } else { "" }).contains("?` has only 1 row"));
    assert!(notices(|_, cells| cells[4] = cells[4].replace("yes", "lost")).contains("b: its classes are lost, no"));
    assert!(notices(|_, cells| cells[4] = if cells[4] == "no" { "yes" } else { "no" }.into()).contains("swapped"));
    sandbox.write("b.csv", payments(300, 2).replace(",yes", ",fraud"));
    sandbox.refused(&format!("{TRAIN} a.csv b.csv"), 1, &["no, yes at site a but fraud, no at site b"]);
}
