use std::fmt::Write;
use std::process::Command;

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::trained;
use crate::support::Sandbox;

#[test]
fn an_export_goes_to_a_file_or_a_pipe_but_never_over_its_model() {
    let sandbox = trained("--learners bayes");
    sandbox.refused("export model.jam --onnx ./model.jam", 2, &["would change an input"]);
    sandbox.refused("export model.jam --onnx absent/model.onnx", 1, &["absent/model.onnx"]);
    sandbox.run("export model.jam --onnx model.onnx");
    let model = std::fs::File::open(sandbox.path("model.jam")).unwrap();
    let piped = sandbox.command("export - --onnx -").stdin(model).output().unwrap().stdout;
    assert!(!piped.is_empty() && piped == std::fs::read(sandbox.path("model.onnx")).unwrap());
}

/// Three classes, from a number with gaps, a date, a flag, and more shops than one feature can name.
fn orders(rows: usize, shops: u32, seed: u64) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut csv = String::from("price,placed,gift,shop,outcome\n");
    for _ in 0..rows {
        let (price, shop) = (random.random_range(100..9000), random.random_range(0..shops));
        let [month, day, hour] = [1..=12, 1..=28, 0..=23].map(|range| random.random_range(range));
        let gift = ["True", "False", "?"][random.random_range(0..3)];
        let signs = [price > 6000, hour < 6, gift == "True", shop % 3 == 0, random.random_bool(0.3)];
        let outcome = ["kept", "returned", "disputed"][signs.iter().filter(|&&sign| sign).count().clamp(1, 3) - 1];
        let price = if random.random_bool(0.1) { String::new() } else { (f64::from(price) / 100.0).to_string() };
        writeln!(csv, "{price},2024-{month:02}-{day:02} {hour:02}:30:00,{gift},shop-{shop},{outcome}").unwrap();
    }
    csv
}

#[test]
#[ignore = "needs Python with onnxruntime; .ci/onnx runs it"]
fn onnx_runtime_gives_the_scores_of_predict() {
    let sandbox = Sandbox::new();
    sandbox.write("train.csv", orders(6000, 300, 1));
    sandbox.write("new.csv", orders(1000, 330, 2));
    let listed = sandbox.json("learners");
    let names = listed["learners"].as_array().unwrap().iter().filter(|learner| learner["kind"] != "ensemble");
    let alone: Vec<_> =
        names.map(|learner| format!("--learners {} --meta none", learner["name"].as_str().unwrap())).collect();
    let ensembles = ["bagging:tree", "boost3:rules", "adaboost-m1:tree", "adaboost-m2:bayes"]
        .map(|learner| format!("--learners {learner} --meta none"));
    let combiners = ["vote", "weighted-vote", "class-attribute", "arbiter", "arbiter-tree", "experts"]
        .map(|meta| format!("--sites 2 --learners tree,bayes,boost3:tree --meta {meta}"));
    for flags in alone.iter().chain(&ensembles).chain(&combiners).map(String::as_str).chain(["--sites 2"]) {
        sandbox.run(&format!("train train.csv --label outcome --out model.jam {flags}"));
        sandbox.run("export model.jam --onnx model.onnx");
        let scores = sandbox.run("predict model.jam new.csv");
        let cells = scores.lines().skip(1).flat_map(|line| line.split(',').skip(1));
        let expected: Vec<f32> = cells.map(|cell| cell.parse().unwrap()).collect();

        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/onnx_runtime.py");
        let files = ["model.onnx", "new.csv"].map(|name| sandbox.path(name));
        let output = Command::new("python3").arg(script).args(files).output().unwrap();
        assert!(output.status.success(), "{flags}: {}", String::from_utf8_lossy(&output.stderr));
        let found: Vec<f32> = serde_json::from_slice(&output.stdout).unwrap();
        let worst = found.iter().zip(&expected).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        assert!(found.len() == 3000 && expected.len() == 3000 && worst < 1e-4, "{flags}: {worst}");
    }
}
