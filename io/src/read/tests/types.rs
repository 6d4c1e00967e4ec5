//! What type a column gets, wherever in the file its telling cells are.

use jam_table::bins::Input;
use jam_table::{ColumnType, DateOrder, DecimalMark};

use super::*;

fn file(cells: &str) -> String {
    format!("x\tfraud\n{}", cells.split('|').map(|cell| format!("{cell}\tno\n")).collect::<String>())
}

fn column(cells: &str, options: &ReadOptions) -> Result<String, String> {
    let loaded = read("a.tsv", file(cells), options).map_err(|error| error.to_string())?;
    Ok(shown(&loaded.table.columns[0].values))
}

/// Enough rows to fill several chunks, and then `last`.
fn after_many(usual: impl Fn(usize) -> String, last: &str) -> String {
    (0..70_000).map(|row| usual(row) + "|").collect::<String>() + last
}

#[test]
fn small_columns() {
    let cases = [
        ("NA|DE|FR|", "category NA|DE|FR|_"),
        ("NA|web|shop", "category _|web|shop"),
        ("None|-|web", "category None|-|web"),
        ("NA|None|-|3", "number _|_|_|3"),
        ("007|12|113", "category 007|12|113"),
        ("05|12.5", "number 5|12.5"),
        ("1|2|3+|3+|3+|1|2", "category 1|2|3+|3+|3+|1|2"),
        ("36 months|60 months", "category 36 months|60 months"),
        ("1.234|5", "number 1.234|5"),
        ("1.234|5,5", "number 1234|5.5"),
        ("1,234|5.5", "number 1234|5.5"),
        ("18.00.00|00.30.00", "time 64800|1800"),
        ("01/02/1970|13/01/1970", "time 2678400|1036800"),
        ("01/02/1970|01/13/1970", "time 86400|1036800"),
        ("?||NULL", "empty"),
    ];
    for (cells, expected) in cases {
        assert_eq!(column(cells, &labelled()).as_deref(), Ok(expected));
    }
}

#[test]
fn a_flag_settles_what_is_ambiguous() {
    let comma = ReadOptions { decimal: Some(DecimalMark::Comma), ..labelled() };
    let month_first = ReadOptions { dates: Some(DateOrder::MonthFirst), ..labelled() };
    let missing = ReadOptions { missing: vec!["unknown".into(), "-200".into()], ..labelled() };
    let categorical = ReadOptions { categorical: vec!["X".into()], ..labelled() };
    let cases = [
        ("1,234|5", "--decimal", comma, "number 1.234|5"),
        ("01/02/1970", "--dates", month_first, "time 86400"),
        ("1|-200.0|unknown|4", "--missing", missing, "number 1|_|_|4"),
        ("1.5 kg|2 kg|3 kg", "unit", categorical, "category 1.5 kg|2 kg|3 kg"),
    ];
    for (cells, cause, options, expected) in cases {
        assert!(column(cells, &labelled()).unwrap_err().contains(cause), "{cells}");
        assert_eq!(column(cells, &options).as_deref(), Ok(expected));
    }
}

#[test]
fn other_columns_show_the_decimal_mark() {
    let table = read("a.csv", "a;b;fraud\n1.234;0,5;no\n12;1;yes\n", &labelled()).unwrap().table;
    assert_eq!(shown(&table.columns[0].values), "number 1234|12");
    assert_refused(read("a.csv", "a;b;fraud\n1.234;5;no\n12;1;yes\n", &labelled()), &["line 2", "--decimal"]);
}

#[test]
fn a_late_cell_counts_as_much_as_an_early_one() {
    let ending = |cells: String| {
        column(&cells, &labelled()).map(|shown| format!("{} {}", &shown[..4], shown.rsplit('|').next().unwrap()))
    };
    assert_eq!(ending(after_many(|row| (100 + row % 50).to_string(), "007")).unwrap(), "cate 007");
    assert_eq!(ending(after_many(|_| String::new(), "2.5")).unwrap(), "numb 2.5");
    assert_eq!(ending(after_many(|row| row.to_string(), "2,5")).unwrap(), "numb 2.5");
    assert_eq!(
        ending(after_many(|row| if row < 40_000 { row.to_string() } else { format!("V{}", row % 9) }, "V1")).unwrap(),
        "cate V1"
    );
    assert_eq!(ending(after_many(|_| "01/02/1970".into(), "01/13/1970")).unwrap(), "time 1036800");
    let stray = ending(after_many(|row| row.to_string(), "12..5")).unwrap_err();
    assert!(stray.contains("line 70002, column `x`: `12..5` is not a number"), "{stray}");
}

#[test]
fn an_ignored_column_is_never_an_error() {
    assert_eq!(column("1|2|3|oops", &ReadOptions { ignore: vec!["x".into()], ..labelled() }).unwrap(), "empty");
}

fn scanned(content: &str, column_type: ColumnType) -> Result<Vec<String>, ReadError> {
    let scan =
        Scan { options: &ReadOptions::default(), inputs: &[Input { name: "x".into(), column_type }], verbatim: &[] };
    let mut batches = Vec::new();
    let keep = |batch| {
        batches.push(batch);
        Ok::<(), ReadError>(())
    };
    scan.run(&[Folder::new().write("a.tsv", content)], |batch| shown(&batch.values[0]), keep)?;
    Ok(batches)
}

#[test]
fn a_scan_keeps_to_the_types_it_is_given() {
    assert_eq!(scanned(&file("007|12"), ColumnType::Number).unwrap(), ["number 7|12"]);
    assert_eq!(scanned(&file("1.0|2"), ColumnType::Category).unwrap(), ["category 1|2"]);
    assert_eq!(scanned(&file("1,5|1.000"), ColumnType::Number).unwrap(), ["number 1.5|1000"]);
    assert!(scanned(&file("old|young"), ColumnType::Number).unwrap_err().to_string().contains("line 2, column `x`"));
}

#[test]
fn a_scan_looks_ahead_for_the_order_of_dates() {
    let dates = after_many(|row| format!("01/{:02}/1970", 1 + row / 5000), "01/15/1970");
    assert!(scanned(&file(&dates), ColumnType::Time).unwrap().last().unwrap().ends_with("|1209600"));
}

#[test]
fn a_scan_keeps_an_empty_row_unless_it_is_below_the_table() {
    assert_eq!(scanned("x\ty\n1\t1\n\t\n\n2\t2\n\t\n\t\n", ColumnType::Number).unwrap(), ["number 1|_|2"]);
}
