use std::io::Write;
use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType, Int32Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Long enough that a few thousand rows make a file that is read by stretches.
fn note(id: i32, kind: u8) -> Option<String> {
    let text = match kind {
        0 => format!("plain {}", id % 7),
        1 => format!("two\nlines, \"quoted\" {}\n{}", id % 7, "filler,\n".repeat(25)),
        _ => format!("{} {}", id % 7, "long ".repeat(40)).trim().to_owned(),
    };
    (id % 11 != 3).then(|| text.trim().to_owned())
}

fn csv(ids: std::ops::Range<i32>, kind: u8) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(b"id,note\n".to_vec());
    ids.for_each(|id| writer.serialize((id, note(id, kind))).unwrap());
    writer.into_inner().unwrap()
}

fn parquet(ids: std::ops::Range<i32>, kind: u8, group_rows: usize) -> Vec<u8> {
    let schema =
        parquet::schema::parser::parse_message_type("message m { required int32 id; optional binary note (UTF8); }");
    let properties = WriterProperties::builder().set_data_page_row_count_limit(50).set_write_batch_size(50).build();
    let mut writer = SerializedFileWriter::new(Vec::new(), Arc::new(schema.unwrap()), Arc::new(properties)).unwrap();
    for ids in Vec::from_iter(ids).chunks(group_rows) {
        let notes: Vec<ByteArray> =
            ids.iter().filter_map(|&id| note(id, kind)).map(|note| note.as_str().into()).collect();
        let levels: Vec<i16> = ids.iter().map(|&id| note(id, kind).is_some().into()).collect();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<Int32Type>().write_batch(ids, None, None).unwrap();
        column.close().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<ByteArrayType>().write_batch(&notes, Some(&levels), None).unwrap();
        column.close().unwrap();
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

fn share(index: u32, count: u32) -> ReadOptions {
    ReadOptions { share: Some(DataShare { index, count, listing: None }), ..ReadOptions::default() }
}

fn rows_of(table: &Table) -> Vec<(i32, Option<String>)> {
    let Some(Values::Numbers(ids)) = table.column("id").map(|column| &column.values) else { return Vec::new() };
    let note = |row: usize| match &table.column("note")?.values {
        Values::Categories(notes) => notes.names.get(notes.codes[row] as usize).cloned(),
        _ => None,
    };
    ids.iter().enumerate().map(|(row, &id)| (id as i32, note(row))).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

    #[test]
    fn the_shares_hold_every_row_once(
        parts in prop::collection::vec((0..4u8, prop_oneof![1..30i32, 5500..6000i32], 0..3u8, 1..40usize), 1..4),
        count in 1..20u32,
    ) {
        let (folder, mut expected) = (Folder::new(), Vec::new());
        for (number, (format, rows, kind, groups)) in parts.into_iter().enumerate() {
            let ids = expected.len() as i32..expected.len() as i32 + rows;
            expected.extend(ids.clone().map(|id| (id, note(id, kind))));
            match format {
                0 => folder.write(&format!("{number}.csv"), csv(ids, kind)),
                1 => folder.write(&format!("{number}.parquet"), parquet(ids, kind, (rows as usize).div_ceil(groups))),
                2 => {
                    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                    packed.write_all(&csv(ids, kind)).unwrap();
                    folder.write(&format!("{number}.csv.gz"), packed.finish().unwrap())
                }
                _ => {
                    let line = |id| serde_json::json!({"id": id, "note": note(id, kind)}).to_string() + "\n";
                    folder.write(&format!("{number}.jsonl"), ids.map(line).collect::<String>())
                }
            };
        }
        let rows_in = |index| rows_of(&folder.read(&share(index, count)).unwrap().table);
        let mut found: Vec<_> = (0..count).flat_map(rows_in).collect();
        found.sort();
        prop_assert!(found == expected, "{} rows of {}", found.len(), expected.len());
    }
}

#[test]
fn one_file_of_any_kind_is_divided_evenly() {
    let files =
        [("a.csv", csv(0..40_000, 1)), ("b.csv", csv(0..40_000, 0)), ("c.parquet", parquet(0..40_000, 0, 40_000))];
    for (name, content) in files {
        let folder = Folder::new();
        folder.write(name, content);
        for index in 0..4 {
            let rows = folder.read(&share(index, 4)).unwrap().table.rows;
            assert!((9000..11_000).contains(&rows), "{name}: {rows}");
        }
    }
}

#[test]
fn a_share_of_a_large_file_reads_no_other_and_says_where_its_own_faults_are() {
    let (folder, mut content) = (Folder::new(), csv(0..12_000, 2));
    content.extend(b"1,2,3\n");
    folder.write("big.csv", content);
    assert!(folder.read(&share(1, 3)).is_ok());
    assert_refused(folder.read(&share(2, 3)), &["big.csv after byte", "3 cells"]);
}

#[test]
fn a_cut_inside_a_huge_quoted_cell_is_an_error_and_never_extra_rows() {
    let folder = Folder::new();
    folder.write("big.csv", format!("id,note\n1,a\n2,\"{}\"\n", "3,like a row\n".repeat(100_000)));
    assert_refused(folder.read(&share(0, 2)), &["line 3", "quote"]);
}

#[test]
fn a_share_is_cut_only_from_the_listing_that_was_agreed() {
    let folder = Folder::new();
    folder.write("a.csv", csv(0..10, 0));
    let listing = Some(listing_digest(&[folder.0.path()]).unwrap());
    let options = ReadOptions { share: Some(DataShare { index: 0, count: 1, listing }), ..ReadOptions::default() };
    assert_eq!(folder.read(&options).unwrap().table.rows, 10);
    folder.write("b.csv", csv(10..20, 0));
    assert_refused(folder.read(&options), &["files changed"]);
}

#[test]
fn the_top_of_a_volume_is_read_without_its_lost_and_found() {
    let folder = Folder::new();
    folder.write("a.csv", csv(0..10, 0));
    folder.write("lost+found/b.csv", csv(10..20, 0));
    assert_eq!(folder.read(&share(0, 1)).unwrap().table.rows, 10);
}

#[test]
fn a_file_from_an_old_mac_is_not_cut_at_the_line_feeds_in_its_cells() {
    let folder = Folder::new();
    let rows: String = (0..6000).map(|id| format!("{id},\"two\nlines {}\"\r", "long ".repeat(40))).collect();
    folder.write("mac.csv", format!("id,note\r{rows}"));
    let rows_in = |index| folder.read(&share(index, 2)).unwrap().table.rows;
    assert_eq!(rows_in(0) + rows_in(1), 6000);
}
