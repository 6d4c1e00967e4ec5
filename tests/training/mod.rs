//! What a job learns, and what it makes of awkward sites.

mod agreement;
mod combiners;
mod large;
mod quality;
mod rows;
mod stored;

use serde_json::Value;

use crate::support::{Sandbox, payments};

const TRAIN: &str = "train --label fraud --out model.jam";

/// A sandbox with the sites `a.csv` and `b.csv`, and `test.csv`.
fn two_sites(rows: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.csv", payments(rows, 1));
    sandbox.write("b.csv", payments(rows, 2));
    sandbox.write("test.csv", payments(5_000, 3));
    sandbox
}

/// Changes the cells of each row after the header, given the row's number.
fn edited(csv: &str, mut edit: impl FnMut(usize, &mut Vec<String>)) -> String {
    let (header, rows) = csv.split_once('\n').unwrap();
    let line = |(row, line): (usize, &str)| {
        let mut cells = line.split(',').map(String::from).collect();
        edit(row, &mut cells);
        cells.join(",") + "\n"
    };
    format!("{header}\n{}", rows.lines().enumerate().map(line).collect::<String>())
}

/// The `score` of each row of a file.
fn scores(sandbox: &Sandbox, file: &str) -> Vec<f64> {
    let predictions = sandbox.run(&format!("predict model.jam {file}"));
    predictions.lines().skip(1).map(|line| line.split(',').nth(1).unwrap().parse().unwrap()).collect()
}

fn list<'a>(summary: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> {
    summary[key].as_array().unwrap().iter()
}
