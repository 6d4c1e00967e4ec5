//! One table, as different people and programs save it as text.

use super::*;

const GERMAN: &str = "amount;age;city;at;online;fraud
1.234,50 €;40;Zürich;25.03.2024 10:11;TRUE;no
-0,10 €;31;São Paulo, SP;02.01.2024 09:00;FALSE;yes
;77;;;TRUE;no
15.000 €;#N/A;Zürich;31.12.2023 23:59;;yes
";

const AMERICAN: &str = "Amount, AGE , City, At, Online, Fraud
\"$1,234.50\", 40.0, \"Zürich\", 3/25/2024 10:11 AM, True, no
($0.10), 31.0, \"São Paulo, SP\", 1/2/2024 9:00 AM, False, yes
n/a, 77.0, NA, NULL, True, no
\"$15,000\", -, Zu\u{308}rich, 12/31/2023 11:59 PM, ?, yes
";

#[test]
fn locales_and_separators() {
    assert_reads_as_clean("clean.csv", CLEAN);
    assert_reads_as_clean("german.csv", GERMAN);
    assert_reads_as_clean("american.csv", AMERICAN);
    assert_reads_as_clean("tabs.txt", GERMAN.replace(';', "\t"));
    assert_reads_as_clean("pipes.csv", GERMAN.replace(';', "|"));
    assert_reads_as_clean("told.csv", format!("sep=;\n{GERMAN}"));
}

#[test]
fn line_ends() {
    assert_reads_as_clean("windows.csv", CLEAN.replace('\n', "\r\n"));
    assert_reads_as_clean("mac.csv", CLEAN.replace('\n', "\r"));
    assert_reads_as_clean("mixed.csv", CLEAN.replacen('\n', "\r\n", 2));
    assert_reads_as_clean("unended.csv", CLEAN.trim_end());
}

#[test]
fn encodings() {
    let utf16 = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>();
    assert_reads_as_clean("bom.csv", format!("\u{feff}{CLEAN}"));
    assert_reads_as_clean("unicode.txt", utf16);
    assert_reads_as_clean("ansi.csv", encoding_rs::WINDOWS_1252.encode(GERMAN).0);
}

#[test]
fn an_accent_may_first_appear_far_down() {
    let text = format!("city,fraud\n{}Besançon,yes\nZürich,no\n", "Oslo,no\n".repeat(100_000));
    for bytes in [text.as_bytes(), &encoding_rs::WINDOWS_1252.encode(&text).0] {
        let table = read("late.csv", bytes, &labelled()).unwrap().table;
        assert!(shown(&table.columns[0].values).ends_with("Oslo|Besançon|Zürich"));
    }
}

#[test]
fn whatever_surrounds_the_table() {
    assert_reads_as_clean("title.csv", format!("fraud\nPayments, March,,,,\n\n{CLEAN}"));
    assert_reads_as_clean("notes.csv", format!("{}{GERMAN}", "Payments, March, all shops\n".repeat(30)));
    assert_reads_as_clean("groups.csv", format!(",X1,X2,X3,X4,Y\n{CLEAN}"));
    assert_reads_as_clean("blank.csv", CLEAN.replacen("no\n", "no\n\n   \n,,,,,\n", 1) + ",,,,,\n,,,,,\n\n");
    assert_reads_as_clean("columns.csv", CLEAN.replace('\n', ",,\n"));
    let indexed = CLEAN.lines().zip(["", "0", "1", "2", "3"]).map(|(line, index)| format!("{index},{line}\n"));
    assert_reads_as_clean("frame.csv", indexed.collect::<String>());
}

#[test]
fn the_header_is_found_without_a_label_too() {
    for above in ["", "Payments, March\n\n", ",X1,X2,X3,X4,Y\n", "# exported; by: hand\n"] {
        let table = read("a.csv", format!("{above}{CLEAN}"), &ReadOptions::default()).unwrap().table;
        assert_eq!((table.rows, table.position("fraud")), (4, Some(5)), "{above}");
    }
}

#[test]
fn a_lone_column_is_not_split() {
    for (text, expected) in [
        ("city\nNew York\nSan Jose\nEl Paso\n", "city: category New York|San Jose|El Paso"),
        ("day\n1970/01/02\n1970/01/03\n", "day: time 86400|172800"),
        ("amount\n1.5\n\n\"\"\n2\n", "amount: number 1.5|_|_|2"),
    ] {
        assert_eq!(lines(&read("one.csv", text, &ReadOptions::default()).unwrap().table), [expected]);
    }
    assert_refused(read("one.csv", "amount\n1,5\n2,25\n3,75\n", &ReadOptions::default()), &["line 2"]);
}

#[test]
fn columns_may_be_lined_up_with_spaces() {
    let options = ReadOptions { no_header: true, delimiter: Some(b' '), ..ReadOptions::default() };
    let table = read("a.dat", "  1.5  a 7\n 12.25 b 8\n  3    a 9 \n", &options).unwrap().table;
    assert_eq!(lines(&table), ["1: number 1.5|12.25|3", "2: category a|b|a", "3: number 7|8|9"]);
}
