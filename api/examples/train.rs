//! Trains on two banks' payments in Arrow batches, and then scores and evaluates a later month.
//!
//! `cargo run --release --example train`

use std::error::Error;
use std::sync::Arc;

use jam_api::arrow::cast::AsArray;
use jam_api::arrow::types::Float32Type;
use jam_api::arrow::{ArrayRef, BooleanArray, Float64Array, RecordBatch, StringArray};
use jam_api::{Frame, PredictOptions, Scorer, TrainOptions, evaluate, predict, train};

/// Made up: most large payments on the web are frauds.
fn payments(name: &str, rows: std::ops::Range<u32>) -> Result<Frame, Box<dyn Error>> {
    let amount = |row: u32| f64::from(row * 37 % 499) + 0.95;
    let channel = |row: u32| ["web", "shop", "phone"][row as usize % 3];
    let is_fraud = |row: u32| amount(row) > 400.0 && channel(row) == "web" && !row.is_multiple_of(7);
    let columns: [(_, ArrayRef); 3] = [
        ("amount", Arc::new(Float64Array::from_iter_values(rows.clone().map(amount)))),
        ("channel", Arc::new(StringArray::from_iter_values(rows.clone().map(channel)))),
        ("fraud", Arc::new(BooleanArray::from_iter(rows.map(|row| Some(is_fraud(row)))))),
    ];
    Ok(Frame::new(name, RecordBatch::try_from_iter(columns)?))
}

fn main() -> Result<(), Box<dyn Error>> {
    let banks = [payments("north", 0..3000)?, payments("south", 3000..5000)?];
    let model = train(&banks, &TrainOptions::new("fraud"))?;

    let (scorer, later) = (Scorer::new(&model), [payments("later", 5000..6000)?]);
    let predictions = predict(&scorer, &later, &PredictOptions::default())?;
    let scores = predictions.batches[0].column_by_name("score").ok_or("the model has no positive class")?;
    println!("The first scores: {:.3?}", &scores.as_primitive::<Float32Type>().values()[..5]);

    let evaluation = evaluate(&scorer, &later, &Default::default())?;
    println!(
        "Log loss {:.4} and accuracy {:.3}, on {} rows",
        evaluation.log_loss, evaluation.accuracy, evaluation.rows
    );
    Ok(())
}
