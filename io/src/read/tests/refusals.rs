//! Files that cannot be read, and what the owner and others are told.

use super::formats::gzip;
use super::*;

#[test]
fn the_message_names_the_place_and_the_cause() {
    let cases: [(&str, &[u8], &[&str]); 12] = [
        ("empty.csv", b" \n", &["empty"]),
        ("long.csv", b"a,fraud\n1,no\n\"x\ny\",no\n2,no,surplus\n", &["line 5", "3 cells"]),
        ("short.csv", b"a,b,fraud\n1,2,no\n3,4,yes\n5,6", &["line 4", "2 cells"]),
        ("quote.csv", b"a,fraud\n1,no\n\"2,no\n3,yes\n", &["line 3", "quote"]),
        ("twice.csv", b"a,fraud,A \n1,no,2\n", &["`A`", "columns 1 and 3"]),
        ("label.csv", b"a,fruad\n1,no\n", &["no column `fraud`", "`fruad`"]),
        ("bare.csv", b"5.1,3.5,no\n4.9,3.0,yes\n", &["line 1", "--no-header"]),
        ("array.json", b"[{\"fraud\": 1}]", &["line 1", "one whole object on each line"]),
        ("twice.jsonl", b"{\"fraud\": 1}\n{\"fraud\": 1, \"Fraud\": 2}", &["line 2", "twice"]),
        ("row.arff", b"@relation r\n@attribute fraud {a}\n@data\na\na,a\n", &["line 5"]),
        ("old.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", &[".xlsx"]),
        ("wide.txt", b"a\0,\0f\0r\0\n\0", &["--encoding"]),
    ];
    for (name, content, words) in cases {
        assert_refused(read(name, content, &labelled()), &[words, &[name]].concat());
    }
}

#[test]
fn a_file_that_is_cut_short_is_never_taken_for_a_whole_one() {
    let files = [
        gzip(CLEAN.as_bytes()),
        zstd::encode_all(CLEAN.as_bytes(), 0).unwrap(),
        include_bytes!("fixtures/payments.snappy.parquet").to_vec(),
        include_bytes!("fixtures/payments.xlsx").to_vec(),
    ];
    for file in files {
        for length in [file.len() / 2, file.len() - 3] {
            assert_refused(read("cut", &file[..length], &labelled()), &["cut", " again"]);
        }
    }
}

#[test]
fn what_may_leave_a_site_holds_no_cell() {
    let unlabelled = ReadOptions::default();
    let cases = [
        ("a.csv", "a,fraud\n1,no\n2,no\nsecret,yes\n", labelled()),
        ("a.csv", "secret,fraudster\nann,honest\n", labelled()),
        ("a.csv", "secret,secret\nann,bob\n", unlabelled.clone()),
        ("a.csv", "secret,x\nNA,y\n1,y\n2,y\nz,y\n", unlabelled),
        ("a.jsonl", "{\"fraud\": 1}\n\"secret\"\n", labelled()),
    ];
    for (name, content, options) in cases {
        let error = read(name, content, &options).unwrap_err();
        let is_told = |message: &str| message.contains("secret") || message.contains("fraudster");
        assert!(is_told(&error.to_string()) && !is_told(&error.without_values()), "{}", error.without_values());
        assert!(error.without_values().contains(name));
    }
}

#[test]
fn a_row_that_holds_the_labels_name_is_not_the_header() {
    for text in ["name,verdict\nann,fraud\nbob,fine\n", "name,age,verdict\nann,40,fine\nbob,31,fraud\ncy,77,fine\n"] {
        assert_refused(read("a.csv", text, &labelled()), &["no column `fraud`"]);
    }
}

#[test]
fn a_cell_cannot_steer_the_terminal() {
    assert_refused(read("a.csv", "a,fraud\n1,no\n2,no\n\"\x1b[2J\nx\",yes\n", &labelled()), &["`\\u{1b}[2J\\nx`"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let columns: String = (0..limits::MAX_COLUMNS).map(|column| format!("c{column},")).collect();
    assert_refused(read("a.csv", columns + "fraud\n", &labelled()), &["50000 columns"]);
    let endless = format!("a,fraud\n1,no\n\"{}", "1,no\n".repeat(limits::MAX_LINE_BYTES / 4));
    assert_refused(read("a.csv", endless, &labelled()), &["line 3", "16 MiB"]);
    let megabyte = zstd::encode_all(format!("{},no\n", "x".repeat(1 << 10)).repeat(1 << 10).as_bytes(), 1).unwrap();
    let bomb = [zstd::encode_all(&b"a,fraud\n"[..], 1).unwrap(), megabyte.repeat(10_000)].concat();
    assert_refused(read("a.csv.zst", bomb, &labelled()), &["500 times"]);
}
