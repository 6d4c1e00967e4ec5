//! What a model learns from, and what it decides.

use super::*;

/// Slightly more frauds than others.
fn undersampled(fraud: &str, other: &str) -> String {
    let line = |row: usize| {
        if row % 21 < 11 { format!("{}.5,{fraud}\n", 160 + row % 40) } else { format!("{}.5,{other}\n", row % 150) }
    };
    "amount,fraud\n".to_owned() + &String::from_iter((0..420).map(line))
}

#[test]
fn the_positive_class_goes_by_spelling_then_by_clear_rarity_and_is_otherwise_asked_for() {
    for (fraud, other) in [("1", "0"), ("Fraud", "legit"), ("scam", "genuine")] {
        assert_tells_apart(&trained(&undersampled(fraud, other), ""), "amount\n190\n20\n");
    }
    let sandbox = trained(&labelled("amount", by_amount).replace("yes", "a").replace("no\n", "b\n"), "");
    assert_tells_apart(&sandbox, "amount\n190\n20\n");
    sandbox.write("even.csv", undersampled("a", "b"));
    sandbox.refused(&format!("train even.csv {QUICK}"), 1, &["`fraud`", "--positive a"]);
    sandbox.write("kinds.csv", undersampled("a", "b").replace("fraud", "kind"));
    assert_has(
        &said(&sandbox, "train kinds.csv --label kind --out kinds.jam"),
        &["no `score` or `decision`", "--positive a"],
    );
    assert!(sandbox.run("predict kinds.jam kinds.csv --reasons 1").starts_with("prediction,p_a,p_b,reason_1"));
    sandbox.run("report kinds.jam kinds.csv --out kinds.html");
    sandbox.refused("train kinds.csv --label kind --out kinds.jam --review-score 0.5", 1, &["--positive"]);
}

#[test]
fn dates_of_birth_or_of_opening_do_not_date_the_rows() {
    for (name, first_year, years) in [("Geburtsdatum", 1982, 23), ("opened", 2021, 5)] {
        let rows = labelled(name, |_, chance| {
            let year = chance % years;
            (
                format!("{}-{:02}-{:02}", first_year + year, 1 + chance / 100 % 12, 1 + chance / 7 % 28),
                5 * year >= 4 * years,
            )
        });
        let new = format!("{name}\n{}-06-01\n{first_year}-06-01\n", first_year + years - 1);
        assert_tells_apart(&trained(&rows, ""), &new);
    }
}

#[test]
fn labels_that_are_shifted_at_one_site_are_refused() {
    let (sandbox, rows) = (Sandbox::new(), labelled("amount", by_amount));
    sandbox.write("north.csv", rows.replace(",yes", ",1").replace(",no", ",0"));
    sandbox.write("south.csv", rows.replace(",yes", ",2").replace(",no", ",1"));
    let line = format!("train north.csv south.csv {QUICK}");
    sandbox.refused(&line, 1, &["`fraud`", "0, 1", "1, 2", "--categorical fraud"]);
    assert_eq!(sandbox.json(&format!("{line} --categorical fraud"))["classes"].as_array().unwrap().len(), 3);
}

#[test]
fn a_model_that_only_guesses_is_saved_with_a_warning() {
    let (sandbox, line) = (Sandbox::new(), "train noise.csv --label fraud --out model.jam");
    sandbox.write("noise.csv", labelled("amount", by_amount));
    assert!(!said(&sandbox, line).contains("WARNING"));
    sandbox.write("noise.csv", labelled("amount", |row, chance| (by_amount(row, chance).0, row % 5 == 0)));
    assert_has(&said(&sandbox, line), &["WARNING", "no better than chance"]);
    assert_has(&said(&sandbox, "inspect model.jam"), &["WARNING"]);
}

#[test]
fn a_model_that_is_far_worse_than_its_sites_alone_is_saved_with_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "north.csv",
        labelled("amount,age", |row, chance| {
            (format!("{},{}", by_amount(row, chance).0, row % 7), chance % 200 >= 160 || row % 7 == 0)
        }),
    );
    sandbox.write(
        "south.csv",
        labelled("amount,age", |row, chance| {
            (format!("{},{}", by_amount(row, chance).0, row % 7), chance % 200 < 40 || row % 7 == 0)
        }),
    );
    assert_has(&said(&sandbox, "train north.csv south.csv --label fraud --out model.jam"), &["WARNING", "far worse"]);
}

#[test]
fn negative_debits_are_reviewed_by_their_size() {
    let debit = |row, chance| {
        let (amount, is_risky) = by_amount(row, chance);
        (format!("-{amount}"), is_risky)
    };
    let sandbox = trained(&labelled("amount", debit), "--amount amount --review-cost 5 --no-block");
    sandbox.write("new.csv", "amount\n-190\n-3\n");
    assert_eq!(cells(&sandbox.run("predict model.jam new.csv"), "decision"), ["review", "allow"]);
}

#[test]
fn a_column_that_only_frauds_fill_is_named() {
    let (sandbox, rows) = (Sandbox::new(), labelled("amount", by_amount));
    let case = |(row, line): (usize, &str)| {
        format!(
            "{line},{}\n",
            if row == 0 {
                "case"
            } else if line.ends_with("yes") && row % 2 == 0 {
                "open"
            } else {
                ""
            }
        )
    };
    sandbox.write("rows.csv", String::from_iter(rows.lines().enumerate().map(case)));
    assert_has(&said(&sandbox, &format!("train rows.csv {QUICK}")), &["`case` is filled for only one class"]);
}

#[test]
fn every_command_leaves_out_row_numbers_and_unix_times_unless_told() {
    let row = |row: usize, chance| {
        let (amount, is_risky) = by_amount(row, chance);
        (format!("{row},{},{amount}", 1_700_000_000 + 977 * row), is_risky)
    };
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", labelled("serial,stamp,amount", row));
    for line in [&format!("train rows.csv {QUICK}"), "describe rows.csv", "outliers rows.csv", "watch rows.csv"] {
        assert_has(
            &said(&sandbox, line),
            &["`serial` looks like an identifier", "`stamp` looks like times", "--numeric"],
        );
    }
    let used =
        |flags: &str| sandbox.json(&format!("train rows.csv {QUICK} {flags}"))["columns"].as_array().unwrap().len();
    assert_eq!((used(""), used("--numeric serial,stamp")), (1, 3));
}

#[test]
fn codes_that_a_float_would_merge_stay_apart() {
    let rows = labelled("issuer", |_, chance| ((45_717_360 + chance % 12).to_string(), chance % 12 == 1));
    assert_tells_apart(&trained(&rows, ""), "issuer\n45717361\n45717360\n");
}

#[test]
fn rows_of_an_unknown_class_are_counted_and_are_in_no_figure() {
    let rows = labelled("amount", by_amount);
    let sandbox = trained(&rows, "");
    sandbox.write("more.csv", rows + "12.5,disputed\n190.5,disputed\n");
    let [plain, more] = ["rows", "more"].map(|file| sandbox.json(&format!("evaluate model.jam {file}.csv")));
    assert_eq!(
        (&more["unknown_class_rows"], &more["rows"], &more["accuracy"]),
        (&2.into(), &ROWS.into(), &plain["accuracy"])
    );
}

#[test]
fn compact_times_and_serial_dates_split_the_rows_as_dates_do() {
    let sandbox = Sandbox::new();
    let write = |date: &dyn Fn(usize, usize) -> String| {
        let row = |row: usize, chance| (format!("{},{}", date(row / 50, row % 24), chance % 200), chance % 200 >= 160);
        sandbox.write("rows.csv", labelled("paid,amount", row));
    };
    let line = format!("train rows.csv {QUICK} --time paid --label-delay 3d --dry-run");
    let split = |flags: &str| {
        let split = sandbox.json(&format!("{line} {flags}"))["split"].take();
        (split["rows_too_new"].clone(), split["latest"]["cut_off"].clone())
    };
    write(&|day, hour| format!("2026-01-{:02} {hour:02}:00", 1 + day));
    let right = split("");
    assert!(right.0.as_u64().unwrap() > 100);
    write(&|day, hour| format!("202601{:02}{hour:02}0000", 1 + day));
    assert_eq!(split(""), right);
    // 1 January 2026 is a spreadsheet's day 46023.
    write(&|day, hour| (46_023.0 + day as f64 + hour as f64 / 24.0).to_string());
    sandbox.refused(&line, 1, &["`paid`", "--time-unit 1d"]);
    assert_eq!(split("--time-unit 1d"), right);
}
