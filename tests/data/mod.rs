//! `jam describe`, `predict` and `evaluate`, and training on files as people keep them.

mod describe;
mod evaluate;
mod postgres;
mod predict;
mod thresholds;

use std::io::Write;
use std::process::Stdio;
use std::sync::LazyLock;

use crate::support::{Sandbox, payments};

const QUICK_TRAINING: &str = "--label fraud --learners joint-booster --meta none --set joint-booster.trees=30";

/// A folder with `model.jam`, trained on [`payments`], and 500 other rows in `rows.csv`.
fn with_model() -> Sandbox {
    static MODEL: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let sandbox = Sandbox::new();
        sandbox.write("bank.csv", payments(3000, 1));
        sandbox.run(&format!("train bank.csv {QUICK_TRAINING} --out model.jam"));
        std::fs::read(sandbox.path("model.jam")).unwrap()
    });
    let sandbox = Sandbox::new();
    sandbox.write("model.jam", &*MODEL);
    sandbox.write("rows.csv", payments(500, 2));
    sandbox
}

/// The standard output of a call that must succeed, given `input` through a pipe.
pub fn run_piped(sandbox: &Sandbox, line: &str, input: &[u8]) -> String {
    let mut child = sandbox.command(line).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut pipe = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        scope.spawn(move || pipe.write_all(input).unwrap());
        child.wait_with_output().unwrap()
    });
    assert!(output.status.success(), "jam {line}");
    String::from_utf8(output.stdout).unwrap()
}

/// One column of CSV text that has no quotes, without its name.
fn column<'a>(csv: &'a str, name: &str) -> Vec<&'a str> {
    let position = csv.lines().next().unwrap().split(',').position(|cell| cell == name).unwrap();
    csv.lines().skip(1).map(|line| line.split(',').nth(position).unwrap()).collect()
}

fn numbers(csv: &str, name: &str) -> Vec<f64> {
    column(csv, name).iter().map(|cell| cell.parse().unwrap()).collect()
}
