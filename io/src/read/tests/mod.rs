//! Whole files in, tables out.

mod exports;
mod formats;
mod forms;
mod refusals;
mod shares;
mod spilling;
mod types;

use std::path::PathBuf;

use jam_table::{DataShare, ReadOptions, Table, Values};

use super::*;

/// The same rows as the binary fixtures hold.
const CLEAN: &str = "amount,age,city,at,online,fraud
1234.5,40,Zürich,2024-03-25 10:11:00,true,no
-0.1,31,\"São Paulo, SP\",2024-01-02 09:00:00,false,yes
,77,,,true,no
15000,,Zürich,2023-12-31 23:59:00,,yes
";

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    fn read(&self, options: &ReadOptions) -> Result<Loaded, ReadError> {
        read_table(&[self.0.path()], options)
    }
}

fn labelled() -> ReadOptions {
    ReadOptions { label: Some("fraud".into()), ..ReadOptions::default() }
}

fn read(name: &str, content: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Loaded, ReadError> {
    read_table(&[Folder::new().write(name, content)], options)
}

/// A column's type and cells on one line, with `_` for a missing cell.
fn shown(values: &Values) -> String {
    let number = |number: f64| if number.is_nan() { "_".to_owned() } else { number.to_string() };
    let cells: Vec<String> = match values {
        Values::Empty => return "empty".to_owned(),
        Values::Spilled(_) => return shown(&values.loaded()),
        Values::Numbers(numbers) => {
            numbers.iter().map(|n| if n.is_nan() { "_".to_owned() } else { n.to_string() }).collect()
        }
        Values::Times(times) => times.iter().copied().map(number).collect(),
        Values::Categories(column) => column
            .codes
            .iter()
            .map(|&code| column.names.get(code as usize).map_or("_", String::as_str).into())
            .collect(),
    };
    format!("{} {}", values.column_type().unwrap(), cells.join("|"))
}

fn lines(table: &Table) -> Vec<String> {
    table.columns.iter().map(|column| format!("{}: {}", column.name.to_lowercase(), shown(&column.values))).collect()
}

#[track_caller]
fn assert_reads_as_clean(name: &str, content: impl AsRef<[u8]>) {
    let expected = [
        "amount: number 1234.5|-0.1|_|15000",
        "age: number 40|31|77|_",
        "city: category Zürich|São Paulo, SP|_|Zürich",
        "at: time 1711361460|1704186000|_|1704067140",
        "online: category true|false|true|_",
        "fraud: category no|yes|no|yes",
    ];
    let loaded = read(name, content, &labelled()).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(lines(&loaded.table), expected, "{name}");
}

#[track_caller]
fn assert_refused(outcome: Result<Loaded, ReadError>, words: &[&str]) -> ReadError {
    let Err(error) = outcome else { panic!("it was read") };
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
    error
}
