//! A table that was spilled to a file is the table that was not.

use jam_table::{ColumnType, ReadOptions, Table, Values};

use crate::{read_large_table, read_table};

/// Two parts of several blocks each, with columns of every kind and some that only late rows explain.
fn parts() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let row = |row: usize| {
        let sparse = if row > 900 { (row % 77).to_string() } else { String::new() };
        let code = if row == 110_000 { "007".into() } else { (row % 9).to_string() };
        format!("{},{},c{},{sparse},{code},2024-01-{:02},,id-{row}", row % 2, row as f32 / 8.0, row % 40, 1 + row % 28)
    };
    let header = "label,number,text,sparse,code,day,empty,id";
    let first: String = (0..60_000).map(|number| row(number) + ",1.5\n").collect();
    let second: String = (60_000..120_000).map(|number| row(number) + ",x\n").collect();
    std::fs::write(folder.path().join("a.csv"), format!("{header},early\n{first}")).unwrap();
    std::fs::write(folder.path().join("b.csv"), format!("{header},late\n{second}")).unwrap();
    folder
}

/// With NaN equal to itself.
#[track_caller]
fn assert_same(found: &Values, expected: &Values) {
    let bits = |numbers: &[f32]| numbers.iter().map(|number| number.to_bits()).collect::<Vec<_>>();
    match (found, expected) {
        (Values::Numbers(found), Values::Numbers(expected)) => assert!(bits(found) == bits(expected)),
        _ => assert!(found == expected),
    }
}

#[test]
fn spilling_changes_no_cell_and_drops_identifiers() {
    let (folder, options) = (parts(), ReadOptions { label: Some("label".into()), ..ReadOptions::default() });
    let held: Table = read_table(&[folder.path()], &options).unwrap().table;
    let mut loaded = read_large_table(&[folder.path()], &options, 1).unwrap();
    let is_spilled = |name: &str| matches!(loaded.table.column(name).unwrap().values, Values::Spilled(_));
    assert!(["number", "text", "sparse", "code", "early", "late"].into_iter().all(is_spilled) && !is_spilled("label"));
    assert_eq!(held.column("code").unwrap().values.column_type(), Some(ColumnType::Category));
    assert!(loaded.notices.iter().any(|notice| notice.contains("`id` looks like an identifier")));
    assert_eq!(loaded.table.column("id").unwrap().values, Values::Empty);

    let (scattered, thirds) = ([119_999, 3, 70_001, 3], (0..120_000).step_by(3).collect::<Vec<u32>>());
    for (found, expected) in
        loaded.table.columns.iter_mut().zip(&held.columns).filter(|(column, _)| column.name != "id")
    {
        assert_same(&found.values.loaded(), &expected.values);
        assert_same(&found.values.select(&scattered), &expected.values.select(&scattered));
        found.values.retain(&thirds);
        assert_same(&found.values.loaded(), &expected.values.select(&thirds));
    }
}
