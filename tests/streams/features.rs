use super::Live;
use crate::support::Sandbox;

const FLAGS: &str = "--time at --key card --amount amount --windows 2d --label fraud --label-delay 1d";

/// The two cards differ only past the digits that a float holds.
const EXPORT: &str = "at,card,amount,fraud,note
2024-03-01 10:00,4000000000000000001,10.00,yes,\"a, b\"
2024-03-01 10:00,4000000000000000002,7,no,007
2024-03-01 10:00,4000000000000000001,30.00,no,
2024-03-02 10:00,4000000000000000001,,,
,4000000000000000001,5,no,
2024-03-02 11:00,NA,5,no,
2024-03-03 10:00,4000000000000000001,5,no,
2024-03-09 10:00,4000000000000000002,1,no,
";

/// Worked by hand.
const EXPECTED: &str = "at,card,amount,fraud,note,\
card_seconds_since_last,card_count_2d,card_mean_2d,card_ratio_2d,card_fraud_rate_2d
2024-03-01 10:00,4000000000000000001,10.00,yes,\"a, b\",,1,10.0,1.0,
2024-03-01 10:00,4000000000000000002,7,no,007,,1,7.0,1.0,
2024-03-01 10:00,4000000000000000001,30.00,no,,0.0,2,20.0,1.5,
2024-03-02 10:00,4000000000000000001,,,,86400.0,3,20.0,,0.5
,4000000000000000001,5,no,,,,,,
2024-03-02 11:00,NA,5,no,,,,,,
2024-03-03 10:00,4000000000000000001,5,no,,86400.0,2,5.0,1.0,0.5
2024-03-09 10:00,4000000000000000002,1,no,,,1,1.0,1.0,
";

fn with_export(content: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("export.csv", content);
    sandbox
}

fn newest_first(csv: &str) -> String {
    csv.split_inclusive('\n').take(1).chain(csv.split_inclusive('\n').rev().take(csv.lines().count() - 1)).collect()
}

#[test]
fn a_file_in_either_order_and_a_slow_pipe_give_the_same_features() {
    let sandbox = with_export(EXPORT);
    assert_eq!(sandbox.run(&format!("features export.csv {FLAGS}")), EXPECTED);
    sandbox.write("newest.csv", newest_first(EXPORT));
    assert_eq!(sandbox.run(&format!("features newest.csv {FLAGS}")), newest_first(EXPECTED));

    let mut live = Live::start(&sandbox, &format!("features - {FLAGS}"));
    assert_eq!(live.converse(EXPORT), EXPECTED);
    live.signal("-INT");
    assert_eq!(live.status(), Some(0));
}

#[test]
fn a_pipe_that_goes_back_in_time_is_refused_at_that_line() {
    let sandbox = Sandbox::new();
    let mut live = Live::start(&sandbox, &format!("features - {FLAGS}"));
    live.converse(EXPORT);
    live.send("2024-03-08 10:00,1,1,no,");
    assert_eq!(live.status(), Some(1));
    let errors = sandbox.read("errors");
    assert!(errors.contains("stdin, line 10, column `at`") && errors.contains("as a file"), "{errors}");
}

#[test]
fn a_bad_row_on_a_pipe_loses_none_of_those_above_it() {
    let bad_rows = ["2024-03-08 10:00,1,1,no,", "2024-04-01,1,wet,no,", "2024-04-01,1,1,maybe,", "2024-04-01,1"];
    for bad in bad_rows.into_iter().chain(["2024-04-01,4.00001E+18,1,no,"]) {
        let sandbox = Sandbox::new();
        let mut live = Live::start(&sandbox, &format!("features - {FLAGS} --out rows.csv"));
        live.send(&format!("{EXPORT}{bad}\n2024-05-01,1,1,no,"));
        live.close();
        assert_eq!(live.status(), Some(1));
        let errors = sandbox.read("errors");
        assert!(errors.contains("stdin, line 10") && errors.contains("rows.csv holds the 8 row(s)"), "{errors}");
        assert_eq!(sandbox.read("rows.csv"), EXPECTED);
    }
}

#[test]
fn a_signal_ends_the_wait_for_a_pipe_that_follows_a_file() {
    let sandbox = with_export(EXPORT);
    let live = Live::start(&sandbox, &format!("features export.csv - {FLAGS}"));
    assert_eq!(EXPECTED.lines().map(|_| live.receive()).collect::<String>(), EXPECTED);
    live.signal("-TERM");
    // It may not have seen yet that the file has no more rows, which is status 1.
    assert!(matches!(live.status(), Some(0 | 1)));
}

#[test]
fn parts_in_any_order_are_one_history_and_parquet_holds_the_same_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("late.csv", "card,hour,amount\n7,30,30\n");
    sandbox.write("early.csv", "hour;amount;card\n1;99;7\n7;10,0;7.0\n");
    let call = "features late.csv early.csv --time hour --time-unit 1h --key card --amount amount --windows 1d";
    let rows = sandbox.run(call);
    assert_eq!(rows.lines().nth(1), Some("7,30,30,82800.0,2,20.0,1.5"));
    sandbox.run(&format!("{call} --out rows.parquet"));
    let again = sandbox.run("features rows.parquet --time hour --key amount --amount card_count_1d --windows 1s");
    assert_eq!(again.lines().nth(1), Some("7,30,30,82800,2,20,1.5,,1,2.0,1.0"));
    sandbox.write("early.csv", "hour,amount,card,tip\n1,99,7,2\n");
    sandbox.refused(call, 1, &["early.csv, column `tip`", "same columns"]);
}

#[test]
fn labels_of_unclear_meaning_need_positive() {
    let sandbox = with_export(&EXPORT.replace(",yes,", ",disputed,").replace(",no,", ",settled,"));
    let call = format!("features export.csv {FLAGS} --out rows.csv");
    sandbox.refused(&call, 1, &["line 2", "`disputed`", "--positive"]);
    sandbox.refused(&format!("{call} --positive dispute"), 1, &["`disputed`, `settled`"]);
    assert!(!sandbox.path("rows.csv").exists());
    sandbox.run(&format!("{call} --positive Disputed"));
    assert_eq!(sandbox.read("rows.csv").replace("disputed", "yes").replace("settled", "no"), EXPECTED);
}

#[test]
fn mistakes_are_named() {
    let sandbox = with_export(EXPORT);
    let call = "features export.csv --time at --amount amount --key";
    sandbox.refused(&format!("{call} card --label fraud"), 2, &["--label-delay"]);
    sandbox.refused(&format!("{call} fraud --label fraud --label-delay 1d"), 2, &["its own"]);
    sandbox.refused(&format!("{call} card --windows 1d,1d"), 2, &["card_count_1d"]);
    sandbox.refused(&format!("{call} card --out export.csv"), 2, &["change an input"]);
    sandbox.refused(&format!("{call} crad"), 1, &["did you mean `card`"]);
    sandbox.write("export.csv", "at,card,amount\n23:59:00,1,5\n00:01:00,1,7\n");
    sandbox.refused(&format!("{call} card"), 1, &["column `at`", "no date"]);
    sandbox.write("export.csv", EXPECTED);
    sandbox.refused(&format!("{call} card"), 1, &["already have a column `card_seconds_since_last`"]);
    sandbox.write("export.csv", EXPORT.replace("4000000000000000002", "4.00001E+18"));
    sandbox.refused(&format!("{call} card"), 1, &["line 3", "lost digits"]);
    sandbox.write("export.csv", EXPORT.replace("2024-03-03 10:00", "soon"));
    sandbox.refused(&format!("{call} card"), 1, &["line 8, column `at`", "`soon`"]);
}
