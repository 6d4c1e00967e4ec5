//! Times and amounts in `features` and `watch`.

use super::*;

const FEATURES: &str = "features rows.csv --time paid --key card --amount amount --windows 1d,2d";

fn one_card(rows: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let lines = rows.iter().map(|(paid, amount)| format!("{paid},a,\"{amount}\"\n"));
    sandbox.write("rows.csv", "paid,card,amount\n".to_owned() + &String::from_iter(lines));
    sandbox
}

#[test]
fn the_span_between_two_times_is_right_however_they_are_written() {
    let cases = [
        (["2025-11-02 01:50:00 EDT", "2025-11-02 01:10:00 EST"], "", "1200"),
        (["2025-06-01 12:00:00 CEST", "2025-06-01 10:30:00 UTC"], "", "1800"),
        (["20250131235900", "20250201000100"], "", "120"),
        (["20250131.0", "20250201.0"], "", "86400"),
        (["2025013123", "2025020101"], "", "7200"),
        (["31.01.2025. 23:00", "01.02.2025. 01:00"], "", "7200"),
        (["25/03/10 10:00", "25/03/11 09:00"], "--dates year-first", "82800"),
        (["45000.5", "45001"], "--time-unit 1d", "43200"),
    ];
    for (times, flags, seconds) in cases {
        let written = one_card(&times.map(|time| (time, "1"))).run(&format!("{FEATURES} {flags}"));
        assert_eq!(cells(&written, "card_seconds_since_last")[1], format!("{seconds}.0"), "{times:?}");
    }
    let days = ["25/03/10", "25/03/11", "25/03/12", "25/03/13"].map(|day| (day, "1"));
    one_card(&days).refused(FEATURES, 1, &["`paid`", "--dates year-first"]);
    one_card(&[("2025-06-01 12:00 IST", "1"), ("2025-06-01 12:00 UTC", "1")]).refused(FEATURES, 1, &["`paid`", "zone"]);
}

#[test]
fn a_refund_cancels_its_payments_and_currencies_are_not_added() {
    let times = ["2025-01-01 10:00", "2025-01-01 10:01", "2025-01-01 10:02"];
    let with = |amounts: [&'static str; 3]| one_card(&Vec::from_iter(times.into_iter().zip(amounts)));
    let written = with(["$19.99", "USD 19.99", "-$39.98"]).run(FEATURES);
    assert_eq!([&cells(&written, "card_mean_1d")[2], &cells(&written, "card_ratio_1d")[2]], ["0.0", ""]);
    with(["$10", "¥1500", "€9"]).refused(FEATURES, 1, &["`amount`", "currency"]);
    with(["12.50 DR", "8.00 CR", "1.25 DR"]).refused(FEATURES, 1, &["`amount`", "sign"]);
}

#[test]
fn what_features_writes_is_read_back_as_the_same_values() {
    let sandbox = Sandbox::new();
    let rows = "paid;card;amount;domain;branch;abroad\n25.03.2025 10:00;a;1.543;@temp.example;007;true\n\
                26.03.2025 10:00;a;249;mail.example;012;false\n";
    sandbox.write("rows.csv", rows);
    let columns =
        |line: &str| sandbox.json(&format!("describe {line}"))["files"][0]["columns"].as_array().unwrap()[..6].to_vec();
    let right = columns("rows.csv --decimal comma");
    assert!(right[2]["max"] == 1543.0 && right[3].to_string().contains("\"@temp"), "{right:?}");
    for out in ["out.csv", "out.parquet"] {
        sandbox.run(&format!("{FEATURES} --decimal comma --out {out}"));
        assert_eq!(columns(out), right, "{out}");
    }
    use parquet::basic::Type::{BOOLEAN, BYTE_ARRAY, DOUBLE, INT64};
    let file = std::fs::File::open(sandbox.path("out.parquet")).unwrap();
    let stored = parquet::file::metadata::ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let types =
        Vec::from_iter(stored.file_metadata().schema_descr().columns().iter().map(|column| column.physical_type()));
    assert!(matches!(types[..6], [INT64, BYTE_ARRAY, INT64 | DOUBLE, BYTE_ARRAY, BYTE_ARRAY, BOOLEAN]), "{types:?}");
}

#[test]
fn features_copies_no_gap_as_a_number_and_no_key_as_a_float() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "rows.csv",
        "paid;card;amount\n2025-01-01;+4712345678901234567;-200,0\n2025-01-02;+4712345678901234568;5,5\n",
    );
    sandbox.run(&format!("{FEATURES} --missing=-200 --out out.parquet"));
    let again = sandbox.run("features out.parquet --time paid --key amount --amount amount");
    assert_eq!(cells(&again, "amount"), ["", "5.5"]);
    assert_eq!(cells(&again, "card"), ["+4712345678901234567", "+4712345678901234568"]);
}

fn level(row: usize) -> f64 {
    (row * 7919 % 1000) as f64 / 1000.0
}

#[test]
fn a_glitch_in_the_first_rows_does_not_blind_a_watch() {
    let sandbox = Sandbox::new();
    let line = |row| {
        format!(
            "{}\n",
            if (3..6).contains(&row) {
                -999.0
            } else if row % 500 == 499 {
                50.0
            } else {
                level(row)
            }
        )
    };
    sandbox.write("rows.csv", "level\n".to_owned() + &String::from_iter((0..5000).map(line)));
    let alarms = cells(&sandbox.run("watch rows.csv"), "alarm");
    assert!(alarms[499..].iter().step_by(500).all(|alarm| alarm == "1"));
}

#[test]
fn one_mistyped_year_costs_no_later_row() {
    let sandbox = Sandbox::new();
    let line = |row| format!("{}-01-01 10:{row:02}:00,a,{}\n", if row == 30 { 2062 } else { 2026 }, level(row));
    let rows = "paid,card,amount\n".to_owned() + &String::from_iter((0..40).map(line));
    sandbox.write("rows.csv", &rows);
    assert_has(&said(&sandbox, "watch rows.csv --key card --time paid --state state"), &["1 row(s) lie far ahead"]);
    sandbox.write("later.csv", "paid,card,amount\n2026-06-01 10:00:00,a,9999\n");
    assert_eq!(cells(&sandbox.run("watch later.csv --state state"), "alarm"), ["1"]);

    let piped = crate::data::run_piped(&sandbox, &FEATURES.replace("rows.csv", "-"), rows.as_bytes());
    assert_eq!(piped, sandbox.run(FEATURES).replace(&cells(&sandbox.run(FEATURES), "card_seconds_since_last")[30], ""));
}
