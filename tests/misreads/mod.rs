//! Ordinary inputs that are easy to get wrong without a word. Each must give the right value, or a message with the cause.

mod decisions;
mod history;
mod new_rows;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use crate::support::Sandbox;

const QUICK: &str = "--label fraud --learners joint-booster --meta none --set joint-booster.trees=20 --out model.jam";
const ROWS: usize = 1500;

/// A file with `columns`, and then `fraud`. `row` gives a row's cells from its number and a random one below a million,
/// and whether it is risky. Risky rows are 80% fraud, and others 4%.
fn labelled(columns: &str, row: impl Fn(usize, usize) -> (String, bool)) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let line = |number| {
        let (cells, is_risky) = row(number, random.random_range(0..1_000_000));
        format!("{cells},{}\n", if random.random_bool(if is_risky { 0.8 } else { 0.04 }) { "yes" } else { "no" })
    };
    format!("{columns},fraud\n") + &String::from_iter((0..ROWS).map(line))
}

/// A folder with `rows.csv`, and `model.jam` from it.
fn trained(rows: &str, flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", rows);
    sandbox.run(&format!("train rows.csv {QUICK} {flags}"));
    sandbox
}

/// All that a call which must succeed prints.
#[track_caller]
fn said(sandbox: &Sandbox, line: &str) -> String {
    let output = sandbox.command(line).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "jam {line}: {text}");
    text
}

#[track_caller]
fn assert_has(text: &str, words: &[&str]) {
    assert!(words.iter().all(|word| text.contains(word)), "no {words:?} in {text}");
}

fn cells(csv: &str, name: &str) -> Vec<String> {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let place =
        reader.headers().unwrap().iter().position(|own| own == name).unwrap_or_else(|| panic!("no {name}: {csv}"));
    reader.records().map(|record| record.unwrap()[place].to_owned()).collect()
}

#[track_caller]
fn scores(sandbox: &Sandbox, rows: &str) -> Vec<f64> {
    sandbox.write("new.csv", rows);
    cells(&sandbox.run("predict model.jam new.csv"), "score").iter().map(|score| score.parse().unwrap()).collect()
}

/// The first row must be a likely fraud, and the second an unlikely one.
#[track_caller]
fn assert_tells_apart(sandbox: &Sandbox, rows: &str) {
    let found = scores(sandbox, rows);
    assert!(found[0] > 0.5 && found[1] < 0.2, "{rows} score {found:?}");
}

fn by_amount(_: usize, chance: usize) -> (String, bool) {
    (format!("{}.5", chance % 200), chance % 200 >= 160)
}
