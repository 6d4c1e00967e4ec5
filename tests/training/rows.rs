//! Which rows a job uses, how it weighs them, and which it holds out.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde_json::Value;

use super::{TRAIN, edited, list, scores, two_sites};
use crate::cluster::federation::Federation;
use crate::support::{Sandbox, assert_says, payments};

const QUICKLY: &str = "--learners joint-booster,bayes";

/// [`payments`] with a further, sixth column.
fn with_column(csv: &str, name: &str, mut cell: impl FnMut(usize, &[String]) -> String) -> String {
    let longer = edited(csv, |row, cells| {
        let cell = cell(row, cells);
        cells.push(cell);
    });
    longer.replacen('\n', &format!(",{name}\n"), 1)
}

/// One payment every half hour, from the start of 2024.
fn half_hourly(row: usize) -> String {
    jiff::Timestamp::from_second(1_704_067_200 + 1_800 * row as i64).unwrap().to_string()
}

/// Sites `a.csv` and `b.csv`, each with 48 payments a day for 50 days.
fn dated_sites(name: &str, time: fn(usize) -> String) -> Sandbox {
    let sandbox = Sandbox::new();
    for (file, seed) in [("a.csv", 1), ("b.csv", 2)] {
        sandbox.write(file, with_column(&payments(2_400, seed), name, |row, _| time(row)));
    }
    sandbox
}

fn train(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.json(&format!("{TRAIN} a.csv b.csv {QUICKLY} {flags}"))
}

fn has_column(summary: &Value, name: &str) -> bool {
    list(summary, "columns").any(|column| column["name"] == name)
}

#[test]
fn the_one_time_column_is_used_unasked_and_shows_a_change_that_random_folds_hide() {
    let sandbox = dated_sites("when", half_hourly);
    for file in ["a.csv", "b.csv"] {
        let reverse = |row, cells: &mut Vec<String>| {
            if row >= 1_920 {
                cells[4] = if cells[0].parse::<f64>().unwrap() < 12.0 { "yes" } else { "no" }.into();
            }
        };
        sandbox.write(file, edited(&sandbox.read(file), reverse));
    }
    let (by_time, at_random) = (train(&sandbox, ""), train(&sandbox, "--no-time"));
    assert_eq!(
        (&by_time["split"]["latest"]["cut_off"], &by_time["validation"]["rows"]),
        (&"2024-02-10".into(), &960.into())
    );
    assert!(at_random["split"]["latest"].is_null());
    let area = |summary: &Value| summary["validation"]["roc_auc"].as_f64().unwrap();
    assert!(area(&by_time) < 0.6 && area(&at_random) > 0.8, "{} and {}", area(&by_time), area(&at_random));
    let text = sandbox.run(&format!("{TRAIN} a.csv b.csv {QUICKLY}"));
    assert!(text.contains("Held out by `when`: the rows from 2024-02-10 on (--no-time"), "{text}");
}

#[test]
fn a_column_that_does_not_date_the_rows_gives_random_folds_and_a_reason() {
    let check = |name: &str, time: fn(usize) -> String, flags: &str, reason: &str| {
        let summary = train(&dated_sites(name, time), flags);
        assert_eq!(summary["validation"]["folds"], 5);
        assert_says(&summary["notices"], reason);
    };
    check("date_of_birth", half_hourly, "", "its name speaks of another event");
    check("since", |row| format!("{}-03-01", 1940 + row % 60), "", "spans many years");
    check("clock", |row| format!("{}:15", row % 24), "", "times of day");
    check("when", |row| if row % 2 == 0 { half_hourly(row) } else { String::new() }, "", "empty in over a tenth");
    check("when", half_hourly, "--until 2024-01-04", "outside their commonest class, so rows are held out at random");
}

#[test]
fn a_time_that_was_asked_for_never_gives_way() {
    let sandbox = dated_sites("when", half_hourly);
    let few = train(&sandbox, "--time when --until 2024-01-04");
    assert_eq!((&few["rows"], &few["validation"]["folds"]), (&288.into(), &1.into()));
    assert_says(&few["notices"], "so the figures are rough");

    let refused =
        |flags: &str, status, words: &[&str]| sandbox.refused(&format!("{TRAIN} a.csv b.csv {flags}"), status, words);
    refused("--time wen", 1, &["site", "did you mean `when`"]);
    refused("--time city", 1, &["line 2", "city", "not a date"]);
    refused("--label-delay 14d", 1, &["under half", "shorter delay"]);
    refused("--since 2025-01-01", 1, &["from about 2024-01-01 to 2024-02-19"]);
    refused("--label-delay 7d --ignore when", 1, &["--label-delay needs", "--time"]);
    refused("--time when --no-time", 2, &["contradict"]);
    refused("--since 2024-02-01 --until 2024-01-01", 2, &["--since must come before"]);
    refused("--since 1500", 1, &["--since 1500 is a number", "`when` holds dates"]);
    refused("--time age --until 2024-02-01", 1, &["--until is a date", "`age` holds numbers"]);
    refused("--since yesterday", 2, &["2024-01-31"]);
    sandbox.write("b.csv", sandbox.read("a.csv").lines().take(99).collect::<Vec<_>>().join("\n"));
    sandbox.write(
        "a.csv",
        edited(&sandbox.read("a.csv"), |row, cells| cells[4] = if row > 999 { "no".into() } else { cells[4].clone() }),
    );
    refused("--time when", 1, &["cannot be held out", "two classes", "--no-time"]);
}

#[test]
fn rows_too_new_for_their_labels_are_counted_and_change_nothing() {
    let sandbox = dated_sites("when", half_hourly);
    // Neither a mistyped year nor a last day without labels moves the end of the data.
    let spoil = |row, cells: &mut Vec<String>| match row {
        0 => cells[5] = "2042-01-01".into(),
        2_352.. => cells[4].clear(),
        _ => {}
    };
    sandbox.write("a.csv", edited(&sandbox.read("a.csv"), spoil));
    sandbox.write("b.csv", sandbox.read("b.csv").lines().take(2_353).collect::<Vec<_>>().join("\n"));
    let flags = "--label-delay 5d --since 2024-01-03";
    let summary = train(&sandbox, flags);
    // The newest row is told to the hour, 23:00, so the rows from 23:30 on five days earlier are too new.
    let (split, too_new) = (&summary["split"], 2 * (4 * 48 + 1) + 1);
    assert_eq!((&split["rows_too_new"], &split["rows_outside_period"]), (&too_new.into(), &(2 * 96 - 1).into()));
    assert_eq!((&split["latest"]["gap_rows"], &summary["rows"]), (&(2 * 5 * 48).into(), &(2 * (43 * 48 - 1)).into()));

    assert_says(&summary["notices"], "but for 1 row much later");

    let expected = scores(&sandbox, "a.csv");
    let change = |row, cells: &mut Vec<String>| {
        if row >= 45 * 48 {
            (cells[0], cells[2], cells[4]) = ("9999".into(), "Bern".into(), "maybe".into());
        }
    };
    sandbox.write("b.csv", edited(&sandbox.read("b.csv"), change));
    train(&sandbox, flags);
    assert_eq!(scores(&sandbox, "a.csv"), expected);
}

#[test]
fn numbers_date_rows_to_the_second_and_are_no_feature() {
    // In 32 bits, all these milliseconds would be a handful of values.
    let sandbox = dated_sites("at", |row| (1_704_067_200_000 + 250 * row as u64).to_string());
    let summary = train(&sandbox, "--time at --since 1704067210");
    assert_eq!((&summary["rows"], has_column(&summary, "at")), (&(2 * 2_360).into(), false));
    assert_eq!(summary["split"]["latest"]["cut_off"], "2024-01-01 00:08:02");
}

#[test]
fn a_group_stays_in_one_fold_at_every_site() {
    // A card's rows all look alike, and whether it is stolen follows from nothing.
    let sandbox = Sandbox::new();
    for (file, spelling) in [("a.csv", "c"), ("b.csv", " C")] {
        let row = |row: u64| {
            let mut random = Xoshiro256PlusPlus::seed_from_u64(row % 150);
            let (habit, is_stolen): (f64, _) = (random.random(), random.random_bool(0.4));
            format!("{spelling}{},{habit},{}{},{is_stolen}\n", row % 150, row, file.as_bytes()[0])
        };
        sandbox.write(file, format!("card,habit,noise,fraud\n{}", (0..1_200).map(row).collect::<String>()));
    }
    let (flattered, honest) = (train(&sandbox, "--ignore card"), train(&sandbox, "--group card"));
    let area = |summary: &Value| summary["validation"]["roc_auc"].as_f64().unwrap();
    assert!(area(&flattered) > 0.9 && area(&honest) < 0.65, "{} and {}", area(&flattered), area(&honest));
    assert!(!has_column(&honest, "card"));
    sandbox.refused(&format!("{TRAIN} a.csv --group cart"), 1, &["--group", "did you mean `card`"]);
    sandbox.write("a.csv", edited(&sandbox.read("a.csv"), |_, cells| cells[0] = "one".into()));
    sandbox.refused(&format!("{TRAIN} a.csv --group card"), 1, &["too few groups"]);
}

#[test]
fn a_card_that_was_caught_before_the_cut_off_is_not_validated_on() {
    let sandbox = dated_sites("when", half_hourly);
    let card = |row: usize, cells: &[String]| {
        if cells[4] == "yes" && row.is_multiple_of(4) { "stolen".into() } else { format!("c{row}") }
    };
    sandbox.write("a.csv", with_column(&sandbox.read("a.csv"), "card", card));
    let later_rows = sandbox.read("a.csv").lines().skip(1 + 40 * 48).filter(|line| line.ends_with("stolen")).count();
    let summary = train(&sandbox, "--time when --group card");
    assert_eq!(
        (&summary["split"]["latest"]["caught_rows"], &summary["validation"]["rows"]),
        (&later_rows.into(), &(960 - later_rows).into())
    );
    assert_eq!(train(&sandbox, "--time when --group city")["validation"]["rows"], 960);
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

#[test]
fn a_site_that_sampled_its_legitimate_rows_gets_true_probabilities() {
    let sandbox = two_sites(1_500);
    let (whole, mut legitimate) = (payments(9_000, 1), 0);
    let weigh = |_, cells: &[String]| {
        legitimate += u32::from(cells[4] == "no");
        if cells[4] == "yes" {
            "1"
        } else if legitimate % 10 == 0 {
            "10"
        } else {
            "0"
        }
        .to_owned()
    };
    sandbox.write("a.csv", with_column(&whole, "weight", weigh));
    let true_share = whole.matches("yes").count() as f64 / 9_000.0;
    for flags in
        ["a.csv b.csv", "a.csv --learners tree --meta none", "a.csv b.csv --learners joint-logistic --meta none"]
    {
        let summary = sandbox.json(&format!("{TRAIN} --weight weight {flags}"));
        let found = mean(&scores(&sandbox, "test.csv"));
        assert!((found / true_share - 1.0).abs() < 0.08, "{flags}: {found} against {true_share}");
        assert!(summary["positive"] == "yes" && !has_column(&summary, "weight"));
    }
    // With one site and one member, there is nothing to gain.
    let site = &sandbox.json(&format!("{TRAIN} --weight weight a.csv --learners bayes"))["sites"][0];
    let [alone, together] = ["alone", "together"].map(|key| site[key]["log_loss"].as_f64().unwrap());
    assert!((alone / together - 1.0).abs() < 0.05, "{alone} against {together}");
    for (cell, words) in
        [("-1", "`-1` is not a weight"), ("inf", "not a weight"), ("", "no weight"), ("x", "not a number")]
    {
        sandbox.write(
            "a.csv",
            with_column(&payments(300, 1), "weight", |row, _| if row == 7 { cell } else { "2" }.into()),
        );
        sandbox.refused(&format!("{TRAIN} a.csv --weight weight"), 1, &["a.csv, line 9", words]);
    }
}

#[test]
fn large_weights_overflow_nothing() {
    let sandbox = two_sites(0);
    let trained = |fraud: &str, legitimate: &str| {
        let weight = |_, cells: &[String]| if cells[4] == "yes" { fraud } else { legitimate }.to_owned();
        sandbox.write("a.csv", with_column(&payments(2_000, 1), "weight", weight));
        sandbox.run(&format!("{TRAIN} a.csv --sites 2 --weight weight {QUICKLY}"));
        scores(&sandbox, "test.csv")
    };
    assert_eq!(trained("1048576", "1048576"), trained("1", "1"));
    let (plain, rare) = (mean(&trained("1", "1")), mean(&trained("1", "1e9")));
    assert!((0.3..10.0).contains(&(rare * 1e9 / plain)), "{rare} and {plain}");
}

#[test]
fn sampling_negatives_keeps_the_same_rows_at_any_site_and_true_probabilities() {
    let sandbox = two_sites(6_000);
    let trained = |flags: &str| {
        let booster = "--learners joint-booster --meta none --set joint-booster.trees=40";
        let summary = sandbox.json(&format!("{TRAIN} a.csv {booster} {flags}"));
        (summary["class_rows"].clone(), scores(&sandbox, "test.csv"), summary["notices"].to_string())
    };
    let (all, thinned) = (trained(""), trained("--sample-negatives 0.2"));
    let kept = thinned.0[0].as_f64().unwrap() / all.0[0].as_f64().unwrap();
    assert!((0.18..0.22).contains(&kept) && thinned.0[1] == all.0[1], "{} of {}", thinned.0, all.0);
    let divided = trained("--sample-negatives 0.2 --site-column city");
    assert!((&divided.0, &divided.1) == (&thinned.0, &thinned.1));
    assert!(!divided.2.contains("`city`"), "{}", divided.2);
    train(&sandbox, "--sample-negatives 0.2");
    let (found, expected) = (mean(&scores(&sandbox, "test.csv")), mean(&all.1));
    assert!((found / expected - 1.0).abs() < 0.08, "{found} against {expected}");
}

#[test]
fn a_remote_job_has_the_same_flags_but_cannot_single_out_rows_or_read_withheld_columns() {
    let mut federation = Federation::start("--insecure", &[]);
    for (site, seed) in [("north", 1), ("south", 2)] {
        let dated = with_column(&payments(2_400, seed), "when", |row, _| half_hourly(row));
        federation.sandbox.write(&format!("{site}.csv"), with_column(&dated, "secret", |row, _| row.to_string()));
        federation.start_agent(site, "--columns amount,age,city,channel,fraud,when");
    }
    federation.await_sites(&["north", "south"]);
    let train = format!("train {} --name fraud --label fraud {QUICKLY}", federation.admin());
    let sandbox = &federation.sandbox;

    let period = "--time when --since 2024-01-03 --until 2024-02-17 --group age";
    let remote = sandbox.json(&format!("{train} {period}"));
    let local = sandbox.json(&format!("{TRAIN} north.csv south.csv {QUICKLY} {period} --ignore secret"));
    assert_eq!(remote["rows"], local["rows"]);
    let [remote, local] = [remote, local].map(|summary| summary["validation"]["rows"].as_f64().unwrap());
    assert!((remote / local - 1.0).abs() < 0.1, "{remote} rows are held out, and with exact sums {local}");

    let rows = |flags: &str| sandbox.json(&format!("{train} --dry-run {flags}"))["sites"][0]["rows"].as_u64().unwrap();
    assert_eq!(
        ["00:00", "00:10", "00:40"].map(|time| rows(&format!("--since 2024-01-02T{time}"))),
        [2_352, 2_346, 2_346]
    );
    sandbox.refused(&format!("{train} --since 2024-01-02 --until 2024-01-02T02:00"), 1, &["no site has enough rows"]);
    for flag in ["--time", "--group", "--weight", "--amount"] {
        sandbox.refused(&format!("{train} {flag} secret"), 1, &["`secret`", "column"]);
    }
}
