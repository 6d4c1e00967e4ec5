//! One table in each format. `fixtures/make.py` wrote the binary files.

use std::io::Write;

use super::*;

pub(super) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn compressed() {
    let (first, second) = CLEAN.as_bytes().split_at(50);
    assert_reads_as_clean("a.csv.gz", [gzip(first), gzip(second)].concat());
    assert_reads_as_clean("a.csv.zst", zstd::encode_all(CLEAN.as_bytes(), 0).unwrap());
}

#[test]
fn parquet() {
    assert_reads_as_clean("a.parquet", include_bytes!("fixtures/payments.snappy.parquet"));
    assert_reads_as_clean("part-0", include_bytes!("fixtures/payments.zstd.parquet"));
    assert_reads_as_clean("a.parquet.gz", gzip(include_bytes!("fixtures/payments.gzip.parquet")));
}

#[test]
fn arrow_and_parquets_rarer_codecs() {
    assert_reads_as_clean("a.feather", include_bytes!("fixtures/payments.arrow"));
    assert_reads_as_clean("a.arrows", include_bytes!("fixtures/payments.arrows"));
    assert_reads_as_clean("a.parquet", include_bytes!("fixtures/payments.lz4.parquet"));
    assert_reads_as_clean("a.parquet", include_bytes!("fixtures/payments.brotli.parquet"));
}

#[test]
fn a_page_with_a_wrong_checksum_is_refused() {
    let mut file = include_bytes!("fixtures/checksums.parquet").to_vec();
    assert_eq!(lines(&read("a.parquet", &file, &ReadOptions::default()).unwrap().table), ["amount: number 1|2|3"]);
    let three = memchr::memmem::find(&file, &3f64.to_le_bytes()).unwrap();
    file[three + 7] += 1;
    assert_refused(read("a.parquet", file, &ReadOptions::default()), &["damaged"]);
}

#[test]
fn a_workbooks_merged_cells_and_totals_are_read_and_a_formula_needs_its_value() {
    let file = include_bytes!("fixtures/laid_out.xlsx");
    let sheet = |name: &str| read("a.xlsx", file, &ReadOptions { sheet: Some(name.into()), ..ReadOptions::default() });
    assert_eq!(lines(&sheet("Sheet").unwrap().table), ["bank: category north|north|south", "amount: number 1.5|2|4"]);
    assert_refused(sheet("Formulas"), &["formula", "save it again"]);
}

#[test]
fn parquet_types() {
    let file = include_bytes!("fixtures/kinds.parquet");
    assert_refused(read("a.parquet", file, &ReadOptions::default()), &["`items`", "--ignore"]);
    let options =
        ReadOptions { ignore: vec!["items".into()], categorical: vec!["huge".into()], ..ReadOptions::default() };
    let expected = [
        "price: number -12.05|0.5",
        "wide: number 250|-7.25",
        "wait: number 120|0.5",
        "zoned: time 86400|_",
        "huge: category 9223372036854775808|1",
        "day: time 172800|-86400",
        "clock: time 3630|_",
        "card.country: category DE|_",
        "key: category 00000000-0000-0000-0000-0000000000ff|_",
        "items: empty",
    ];
    assert_eq!(lines(&read("a.parquet", file, &options).unwrap().table), expected);
}

#[test]
fn a_workbook_is_read_from_the_sheet_that_has_the_label() {
    let file = include_bytes!("fixtures/payments.xlsx");
    assert_reads_as_clean("a.xlsx", file);
    assert_refused(
        read("a.xlsx", file, &ReadOptions { sheet: Some("April".into()), ..labelled() }),
        &["April", "March"],
    );
}

#[test]
fn json_lines() {
    let text = r#"{"amount": 1234.5, "age": 40, "city": "Z\u00fcrich", "at": "2024-03-25T10:11:00", "online": true, "fraud": "no"}
        {"fraud": "yes", "amount": -1e-1, "age": 31, "city": "São Paulo, SP", "at": "2024-01-02T09:00:00Z", "online": false}

        {"amount": null, "age": 77, "online": true, "fraud": "no"}
        {"amount": "15000", "city": "Zürich", "at": "2023-12-31 23:59", "fraud": "yes"}"#;
    assert_reads_as_clean("a.txt", text);
    let python = read("a.jsonl", r#"{"a": NaN, "b": "\"NaN\" Infinity\\", "c": -Infinity}"#, &ReadOptions::default());
    assert_eq!(lines(&python.unwrap().table), ["a: empty", r#"b: category "NaN" Infinity\"#, "c: empty"]);
    let nested = read("a.jsonl", "{\"a\": 1}\n{\"card\": {\"country\": \"DE\"}}\n", &ReadOptions::default());
    assert_eq!(lines(&nested.unwrap().table), ["a: number 1|_", "card.country: category _|DE"]);
}

#[test]
fn arff() {
    let text =
        "% Payments\n@RELATION payments\n@attribute amount real\n@attribute 'age' integer\n@attribute city string
        @attribute at date \"dd/MM/yyyy'T'HH:mm\"\n@attribute online {true, false}\n@attribute fraud{no,yes}\n@data
        1234.5, 40, Zürich, 25/03/2024T10:11, true, no % a remark
        {0 -0.1, 1 31, 2 'São Paulo, SP', 3 02/01/2024T09:00, 4 false, 5 yes}
        {0 ?, 1 77, 2 ?, 3 ?}
        15000\t?\t\"Zürich\"\t31/12/2023T23:59\t?\tyes";
    assert_reads_as_clean("a.arff", text);
    let sparse = read(
        "a.txt",
        "@relation r\n@attribute a numeric\n@attribute b {1,2}\n@data\n{}\n{0 5,1 2}",
        &Default::default(),
    );
    assert_eq!(lines(&sparse.unwrap().table), ["a: number 0|5", "b: category 1|2"]);
}

#[test]
fn a_folder_is_one_data_set() {
    let folder = Folder::new();
    folder.write("city=Oslo/part-0.csv", "amount,code,fraud\n1.5,12,no\n");
    folder.write("city=S%C3%A3o/part-0.csv.gz", gzip(b"FRAUD;code;amount;age\nyes;007;2,5;40\nno;12;3;41\n"));
    folder.write("_SUCCESS", "");
    folder.write("notes.md", "# Notes");
    let Loaded { table, notices } = folder.read(&labelled()).unwrap();
    let expected = [
        "amount: number 1.5|2.5|3",
        "code: category 12|007|12",
        "fraud: category no|yes|no",
        "city: category Oslo|São|São",
        "age: number _|40|41",
    ];
    assert_eq!(lines(&table), expected);
    assert!(["notes.md", "`age` is in only 1 of the 2 files"].iter().all(|words| notices.concat().contains(words)));
}

#[test]
fn a_table_that_keeps_old_parts_is_refused() {
    for (marker, name) in [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")] {
        let folder = Folder::new();
        folder.write("data/part-0.csv", CLEAN);
        folder.write(marker, "{}");
        assert_refused(folder.read(&labelled()), &[name]);
    }
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let rows = (0..120_000u64).map(|row| format!("{},\"c\n{}\",{}\n", row as f64 / 8.0, row * row % 613, row % 2));
    let text = format!("amount,city,fraud\n{}", rows.collect::<String>());
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| read("a.csv", &text, &labelled())).unwrap().table
    });
    assert!(one == three);
    assert!(one.columns[0].values == Values::Numbers((0..120_000).map(|row| row as f32 / 8.0).collect()));
}
