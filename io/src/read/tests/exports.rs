//! What other programs leave in and around their exports.

use super::*;

#[track_caller]
fn assert_reads(content: &str, expected: &[&str]) -> Vec<String> {
    let loaded = read("a.csv", content, &ReadOptions::default()).unwrap();
    assert_eq!(lines(&loaded.table), expected);
    loaded.notices
}

#[test]
fn a_repeated_header_a_total_and_row_names_are_no_data() {
    assert_reads("shop,amount\nA,1\nshop,amount\nB,2\n", &["shop: category A|B", "amount: number 1|2"]);
    let notices = assert_reads("shop,amount\nA,1\nB,2\nTotal,3\n", &["shop: category A|B", "amount: number 1|2"]);
    assert!(notices[0].contains("total"), "{notices:?}");
    assert_reads("shop,amount\nTotal,1\nB,2\nTotal,3\n", &["shop: category Total|B|Total", "amount: number 1|2|3"]);
    assert_reads(
        "\"shop\" \"amount\"\n\"1\" \"A\" 1.5\n\"2\" \"B\" 2\n",
        &["shop: category A|B", "amount: number 1.5|2"],
    );
}

#[test]
fn sparks_quotes_are_read_and_stray_ones_are_refused() {
    let rows = "amount,shop\n12.5,\"The \\\"Blue\\\", Oslo\"\n8,\"C:\\\"\n";
    assert_reads(rows, &["amount: number 12.5|8", "shop: category The \"Blue\", Oslo|C:\\"]);
    let rows = format!("amount,note,fraud\n1,\"big,no\n{}3,tv 42\",no\n", "2,ok,no\n".repeat(50));
    assert_refused(read("a.csv", rows, &labelled()), &["line 2", "stray quotes"]);
}

#[test]
fn amounts_in_doubt_are_refused() {
    let refused =
        |rows: &str, words| assert_refused(read("a.csv", format!("amount,fraud\n{rows}"), &labelled()), words);
    refused("249,no\n1.543,no\n12.080,yes\n75,no\n", &["`amount`", "--decimal"]);
    refused("$ 249,no\n$ 1.543,no\n$ 12.080,yes\n$ 75,no\n", &["`amount`", "--decimal"]);
    refused("$10.50,no\n€9.25,no\n$3.10,yes\n", &["`amount`", "currency"]);
    refused("12.50 DR,no\n8.25 CR,no\n3.10 DR,yes\n", &["`amount`", "sign"]);
    assert_reads("amount\nUSD 12.50\n-$3.25\n$-1\n", &["amount: number 12.5|-3.25|-1"]);
}

#[test]
fn a_year_of_two_digits_is_not_put_in_the_future() {
    // `date -ud 1945-03-15 +%s`, and the same for 2025
    let notices = assert_reads("born\n15-Mar-45\n15-Mar-25\n", &["born: time -782611200|1741996800"]);
    assert!(notices[0].contains("1940 to 2039"), "{notices:?}");
}

#[test]
fn a_folders_empty_parts_are_passed_over_and_those_without_an_extension_are_read() {
    let folder = Folder::new();
    for (name, content) in
        [("000000_0", "amount\n1\n"), ("part-00001.csv", ""), ("part-00002", "amount\n2\n"), ("README", "Rows")]
    {
        folder.write(name, content);
    }
    assert_eq!(lines(&folder.read(&ReadOptions::default()).unwrap().table), ["amount: number 1|2"]);
}

#[test]
fn files_that_databricks_has_replaced_or_not_committed_are_left_out() {
    let folder = Folder::new();
    (1..4).for_each(|write| _ = folder.write(&format!("part-0-tid-{write}-a.csv"), format!("amount\n{write}\n")));
    folder.write("_committed_1", r#"{"added":["part-0-tid-1-a.csv"],"removed":[]}"#);
    folder.write("_committed_2", r#"{"added":["part-0-tid-2-a.csv"],"removed":["part-0-tid-1-a.csv"]}"#);
    folder.write("_started_2", "");
    folder.write("_started_3", "");
    assert_eq!(lines(&folder.read(&ReadOptions::default()).unwrap().table), ["amount: number 2"]);
}

#[test]
fn a_folder_inside_a_table_that_keeps_deleted_rows_is_refused() {
    for (marker, format) in [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")] {
        let folder = Folder::new();
        folder.write(marker, "{}");
        let part = folder.write("data/country=DE/part-0.csv", CLEAN);
        assert_refused(read_table(&[part.parent().unwrap()], &labelled()), &[format, "deleted"]);
    }
}

#[test]
fn json_whose_names_would_outgrow_the_file_is_refused() {
    let long = format!(r#"{{"{}":{{"a":1,"b":2}}}}"#, "k".repeat(2000));
    assert_refused(read("a.jsonl", long, &ReadOptions::default()), &["name is over"]);
}

#[test]
fn sound_cells_that_resemble_faults_are_read_as_they_are() {
    assert_reads("os\niOS 10.11\niOS 10.12\niOS 11.10\n", &["os: category iOS 10.11|iOS 10.12|iOS 11.10"]);
    let limits = "limit\n".to_owned() + &"5000\n99999999\n100000000\n".repeat(3);
    assert!(
        shown(&read("a.csv", limits, &ReadOptions::default()).unwrap().table.columns[0].values).starts_with("number")
    );
    let address = read("a.csv", "n,address,fraud\n1,\"12 Main St,Apt 4\nSpringfield,IL 62701\",no\n", &labelled());
    assert_eq!(address.unwrap().table.rows, 1);
}

#[test]
fn a_model_from_before_conventions_gets_the_values_that_it_learned_from() {
    let old = ReadOptions { predates_conventions: true, ignore: vec!["items".into()], ..ReadOptions::default() };
    let found = lines(&read("a.parquet", include_bytes!("fixtures/kinds.parquet"), &old).unwrap().table);
    assert!(
        ["wait: number 120000|500", "zoned: time 104400|_"].iter().all(|line| found.contains(&(*line).into())),
        "{found:?}"
    );
    // `date -ud 2045-03-15 +%s`, and the same for 1945
    assert_eq!(
        lines(&read("a.csv", "born\n15-Mar-45\n15-Mar-1945\n", &old).unwrap().table),
        ["born: time 2373148800|-782611200"]
    );
}
