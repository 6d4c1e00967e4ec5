use std::fs::File;

use super::{ODD, cells, ones, rows_of, sales};
use crate::support::Sandbox;

fn with_odd_rows() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("sales.csv", sales(597, 10.0, 1) + ODD);
    sandbox
}

#[test]
fn rows_that_are_odd_in_a_number_a_category_or_a_time_are_flagged_with_that_column() {
    let sandbox = with_odd_rows();
    let output = sandbox.command("outliers sales.csv --keep receipt").output().unwrap();
    let (listing, notes) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap());
    assert!(notes.contains("`receipt` looks like an identifier") && notes.contains("Flagged 6 of 600 rows"), "{notes}");
    let rows = rows_of(&listing);
    for odd in &rows[597..] {
        assert_eq!((&*odd["flagged"], &odd["reason_1"]), ("1", &odd["receipt"]), "{odd:?}");
    }
    assert!(rows.iter().all(|row| (row["flagged"] == "1") != row["reason_1"].is_empty()));
    assert_eq!(ones(&sandbox.run("outliers sales.csv --rate 0.07"), "flagged"), 42);

    let piped = sandbox
        .command("outliers - --keep receipt --threads 1")
        .stdin(File::open(sandbox.path("sales.csv")).unwrap())
        .output();
    assert_eq!(String::from_utf8(piped.unwrap().stdout).unwrap(), listing);
    assert_ne!(cells(&sandbox.run("outliers sales.csv --seed 1"), "score"), cells(&listing, "score"));
}

#[test]
fn a_saved_detector_scores_a_row_alike_in_any_batch() {
    let sandbox = with_odd_rows();
    sandbox.write("odd.csv", sales(0, 10.0, 0) + ODD);
    for method in ["auto", "lof", "ecod"] {
        let listing = sandbox.run(&format!("outliers sales.csv --method {method} --model usual.jam"));
        let (again, alone) = (sandbox.run("predict usual.jam sales.csv"), sandbox.run("predict usual.jam odd.csv"));
        for column in ["score", "flagged"] {
            assert_eq!(cells(&again, column), cells(&listing, column), "{method}");
            assert_eq!(cells(&alone, column), cells(&listing, column)[597..], "{method}");
        }
    }
    let summary = sandbox.json("outliers sales.csv --method knn --model usual.jam --cohort 1 --out scores.parquet");
    assert_eq!((&summary["scored"], &summary["flagged"]), (&600.into(), &6.into()));
    assert_eq!(sandbox.json("inspect usual.jam")["detector"], summary["detector"]);
    assert!(sandbox.run("inspect usual.jam").contains("knn, holding 600 reference rows"));
    assert!(sandbox.run("describe scores.parquet").contains("flagged"));
    for line in ["export usual.jam --onnx x.onnx", "evaluate usual.jam sales.csv", "inspect usual.jam --member knn"] {
        sandbox.refused(line, 1, &["outlier detector"]);
    }
}

#[test]
fn a_saved_detector_holds_no_row_unless_the_cohort_is_one() {
    let sandbox = with_odd_rows();
    sandbox.write("new.csv", sales(20, 10.0, 2));
    let names_a_lone_city =
        || String::from_utf8_lossy(&std::fs::read(sandbox.path("d.jam")).unwrap()).contains("Atlantis");
    for rows in ["sales.csv", "new.csv --normal sales.csv"] {
        sandbox.run(&format!("outliers {rows} --model d.jam"));
        assert!(sandbox.json("inspect d.jam")["detector"]["cohort"] == 5 && !names_a_lone_city(), "{rows}");
        let listing = sandbox.run(&format!("outliers {rows} --model d.jam --cohort 1"));
        assert!(names_a_lone_city() && listing == sandbox.run(&format!("outliers {rows}")), "{rows}");
    }
    sandbox.write("few.csv", sales(9, 10.0, 3));
    sandbox.refused("outliers few.csv --model d.jam", 1, &["lower --cohort"]);
}

#[test]
fn known_good_rows_show_a_fault_that_is_too_common_to_stand_out() {
    let sandbox = Sandbox::new();
    sandbox.write("good.csv", sales(1000, 10.0, 1));
    sandbox.write("more.csv", sales(1000, 10.0, 2));
    sandbox.write("dear.csv", sales(200, 100.0, 3));
    assert_eq!(ones(&sandbox.run("outliers dear.csv"), "flagged"), 2);
    assert!(ones(&sandbox.run("outliers dear.csv --normal good.csv"), "flagged") > 180);
    let false_alarms = ones(&sandbox.run("outliers more.csv --normal good.csv --rate 0.05"), "flagged");
    assert!((25..=75).contains(&false_alarms), "{false_alarms}");
}

#[test]
fn a_few_good_rows_raise_few_false_alarms_and_still_show_a_wild_value() {
    let sandbox = Sandbox::new();
    sandbox.write("new.csv", sales(1000, 10.0, 1) + ODD);
    let mut false_alarms = 0;
    for seed in 2..8 {
        sandbox.write("good.csv", sales(60, 10.0, seed));
        let listing = sandbox.run("outliers new.csv --normal good.csv --model usual.jam");
        assert_eq!(cells(&listing, "flagged")[1000], "1");
        false_alarms += ones(&listing, "flagged");
    }
    // The highest of the dozen held-out rows' scores would be exceeded by about 460.
    assert!(false_alarms < 240, "{false_alarms} of 6,000");
}

#[test]
fn neither_row_numbers_nor_the_order_of_columns_change_a_score() {
    let sandbox = with_odd_rows();
    let plain = sandbox.read("sales.csv");
    let number =
        |(row, line): (usize, &str)| format!("{line},{}\n", if row == 0 { "id".into() } else { row.to_string() });
    sandbox.write("numbered.csv", plain.lines().enumerate().map(number).collect::<String>());
    let reversed = |line: &str| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n";
    sandbox.write("reversed.csv", plain.lines().map(reversed).collect::<String>());
    let scores = |file| cells(&sandbox.run(&format!("outliers {file}.csv")), "score");
    assert_eq!(["numbered", "reversed"].map(scores), ["sales", "sales"].map(scores));
}

#[test]
fn mistakes_are_named_with_their_remedy() {
    let sandbox = with_odd_rows();
    sandbox.write("two.csv", sales(2, 10.0, 1));
    sandbox.write("other.csv", "city,items\nOslo,3\n");
    let cases: [(&str, i32, &[&str]); 14] = [
        ("sales.csv --method iforrest", 2, &["did you mean `iforest`"]),
        ("sales.csv --method care:iforest", 2, &["neighbour detector `iforest`"]),
        ("sales.csv --method knn:lof", 2, &["no ensemble"]),
        ("sales.csv --method lof --set lof.k=0", 2, &["lof.k must be a whole number from 1"]),
        ("sales.csv --method lof --set lof.row=9", 2, &["did you mean `rows`"]),
        ("sales.csv --set lof.k=9", 2, &["no effect"]),
        ("sales.csv --rate 5", 2, &["--rate"]),
        ("sales.csv --out sales.csv", 2, &["--out", "input"]),
        ("sales.csv --out a --model a", 2, &["same file"]),
        ("sales.csv --keep score", 2, &["two columns"]),
        ("sales.csv --ignore amont", 1, &["sales.csv", "did you mean `amount`"]),
        ("sales.csv --ignore when,city,items,amount", 1, &["no column is left", "identifier"]),
        ("two.csv", 1, &["two.csv", "at least 3 rows"]),
        ("other.csv --normal sales.csv --model left.jam", 1, &["other.csv", "`when`"]),
    ];
    for (line, status, words) in cases {
        sandbox.refused(&format!("outliers {line}"), status, words);
    }
}
