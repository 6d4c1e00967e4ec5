use super::*;
use crate::support::chance_of_fraud;

#[test]
fn scores_follow_the_true_chances_in_the_order_of_the_rows() {
    let sandbox = with_model();
    let rows = payments(40_000, 3);
    sandbox.write("many.csv", &rows);
    let scores = sandbox.run("predict model.jam many.csv --threads 3 --keep amount");
    assert_eq!(scores.lines().next(), Some("amount,prediction,score,p_no,p_yes,decision"));
    assert!(
        column(&scores, "amount") == column(&rows, "amount") && column(&scores, "score") == column(&scores, "p_yes")
    );
    let (amounts, ages) = (numbers(&rows, "amount"), numbers(&rows, "age"));
    let (cities, channels) = (column(&rows, "city"), column(&rows, "channel"));
    let mut error = 0.0;
    for (row, (score, prediction)) in
        numbers(&scores, "score").into_iter().zip(column(&scores, "prediction")).enumerate()
    {
        assert_eq!(prediction == "yes", score > 0.5);
        error += (score - chance_of_fraud(amounts[row], ages[row], cities[row], channels[row])).abs();
    }
    // Guessing the overall share would be off by 0.2 a row.
    assert!(error / 40_000.0 < 0.07, "{error}");
    assert!(run_piped(&sandbox, "predict model.jam - --threads 1 --keep amount", rows.as_bytes()) == scores);
}

#[test]
fn columns_match_by_name_and_odd_cells_are_scored() {
    let sandbox = with_model();
    sandbox.write("a.csv", "amount,age,city,channel\n200,,Atlantis,web\n,,,\n20,50,Oslo,shop\n");
    sandbox.write("b.csv", "Channel;notes;CITY;age;amount\nweb;?;Mu;n/a;200,00\n;;NA;;\nshop;1..2;Oslo;050;20\n");
    let scores = sandbox.run("predict model.jam a.csv");
    assert_eq!((scores.lines().count(), &scores), (4, &sandbox.run("predict model.jam b.csv")));
}

#[test]
fn kept_cells_are_unchanged_unless_a_spreadsheet_would_run_them() {
    let sandbox = with_model();
    let same = ["007", "4111111111111111111", "1e5", "-5.0", " NA ", "", "\"a,\"\"b\"\"\"", "-"];
    let formulas = [("=1+1", "'=1+1"), ("@SUM(A1)", "'@SUM(A1)"), ("-2+3", "'-2+3"), ("a;=b", "\"a;'=b\"")];
    let money = [("-$5", "-$5"), ("-1e-5", "-1e-5"), ("-R$5", "'-R$5"), ("+inf", "'+inf")];
    let cases = same.map(|cell| (cell, cell)).into_iter().chain(formulas).chain(money);
    let (given, expected): (Vec<_>, Vec<_>) = cases.unzip();
    let rows: String = given.iter().map(|id| format!("{id},20,50,Oslo,shop\n")).collect();
    sandbox.write("ids.csv", format!("id,amount,age,city,channel\n{rows}"));
    let scores = sandbox.run("predict model.jam ids.csv --keep id");
    assert_eq!(scores.lines().skip(1).map(|line| line.split(",no,").next().unwrap()).collect::<Vec<_>>(), expected);
}

#[test]
fn parquet_holds_what_csv_holds() {
    let sandbox = with_model();
    let described = ["out.csv", "out.parquet"].map(|name| {
        sandbox.run(&format!("predict model.jam rows.csv --keep city --reasons 2 --out {name}"));
        sandbox.json(&format!("describe {name}"))
    });
    assert!(std::fs::read(sandbox.path("out.parquet")).unwrap().starts_with(b"PAR1"));
    assert_eq!(described[0], described[1]);
}

#[test]
fn reasons_name_what_made_a_row_risky() {
    let sandbox = with_model();
    sandbox.write("one.csv", "amount,age,city,channel\n300,50,Malmö,web\n");
    let scores = sandbox.run("predict model.jam one.csv --reasons 2");
    let mut reasons = [column(&scores, "reason_1")[0], column(&scores, "reason_2")[0]];
    reasons.sort();
    assert_eq!(reasons, ["amount", "city"]);
    assert!(numbers(&scores, "contribution_1")[0] >= numbers(&scores, "contribution_2")[0].max(0.5));
}

#[test]
fn what_was_missing_in_training_is_missing_in_scoring() {
    let sandbox = Sandbox::new();
    let rows = (0..600).map(|row| if row % 3 == 0 { "-200,yes\n".to_owned() } else { format!("{},no\n", row % 50) });
    sandbox.write("site.csv", format!("level,fraud\n{}", rows.collect::<String>()));
    sandbox.run(&format!("train site.csv {QUICK_TRAINING} --missing -200 --out model.jam"));
    sandbox.write("new.csv", "level\n-200\n-199\n");
    assert_eq!(column(&sandbox.run("predict model.jam new.csv"), "prediction"), ["yes", "no"]);
}

#[test]
fn a_failure_leaves_earlier_files_alone() {
    let sandbox = with_model();
    sandbox.write("out.csv", "earlier");
    sandbox.write("late.csv", payments(30_000, 3) + "twelve,40,Oslo,web,no\n");
    sandbox.write("narrow.csv", "amout,age,city,channel\n1,2,Oslo,web\n");
    sandbox.refused("predict model.jam late.csv --out out.csv", 1, &["late.csv, line 30002, column `amount`"]);
    sandbox.refused("predict model.jam narrow.csv --out out.csv", 1, &["no column `amount`", "`amout`"]);
    sandbox.refused("predict rows.csv rows.csv --out out.csv", 1, &["rows.csv", "not a model"]);
    sandbox.refused("predict model.jam rows.csv --out ./rows.csv", 2, &["change an input"]);
    sandbox.refused("predict model.jam rows.csv --out out.xlsx", 2, &[".parquet"]);
    sandbox.refused("predict model.jam rows.csv --out absent/out.csv", 1, &["absent/out.csv"]);
    assert_eq!((sandbox.read("out.csv"), sandbox.read("rows.csv")), ("earlier".into(), payments(500, 2)));
}
