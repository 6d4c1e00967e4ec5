//! The `api` crate, against the binary.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use jam_api::arrow::cast::AsArray;
use jam_api::arrow::types::{Float32Type, Int64Type};
use jam_api::arrow::{ArrayRef, Float64Array, RecordBatch, StringArray};
use jam_api::{
    Division, Error, FeatureOptions, Features, Frame, JobError, LocalJob, Model, OutlierOptions, PredictOptions,
    Scorer, Sink, Stop, SumKind, TrainOptions,
};

use crate::support::{Sandbox, payments};

/// The rows of CSV text with no quotes, in batches of 400.
fn frame(name: &str, csv: &str) -> Frame {
    let lines: Vec<Vec<&str>> = csv.lines().map(|line| line.split(',').collect()).collect();
    let column = |(place, name): (usize, &&str)| -> (String, ArrayRef) {
        let cells = || lines[1..].iter().map(|line| line[place]);
        let array: ArrayRef = match cells().map(str::parse).collect::<Result<Vec<f64>, _>>() {
            Ok(numbers) => Arc::new(Float64Array::from(numbers)),
            Err(_) => Arc::new(StringArray::from_iter_values(cells())),
        };
        (name.to_string(), array)
    };
    let all = RecordBatch::try_from_iter(lines[0].iter().enumerate().map(column)).unwrap();
    let batch = |first: usize| all.slice(first, 400.min(all.num_rows() - first));
    Frame { name: name.into(), schema: all.schema(), batches: (0..all.num_rows()).step_by(400).map(batch).collect() }
}

fn numbers(batches: &[RecordBatch], name: &str) -> Vec<f32> {
    batches.iter().flat_map(|batch| batch[name].as_primitive::<Float32Type>().values().to_vec()).collect()
}

fn printed(csv: &str, name: &str) -> Vec<f32> {
    let place = csv.lines().next().unwrap().split(',').position(|own| own == name).unwrap();
    csv.lines().skip(1).map(|line| line.split(',').nth(place).unwrap().parse().unwrap()).collect()
}

fn two_banks() -> (Sandbox, [Frame; 2]) {
    let sandbox = Sandbox::new();
    let frames = [("south", 1), ("north", 2)].map(|(name, seed)| {
        sandbox.write(&format!("{name}.csv"), payments(900, seed));
        frame(name, &payments(900, seed))
    });
    (sandbox, frames)
}

#[test]
fn frames_in_one_process_give_the_model_that_the_binary_gives_from_files() {
    let (sandbox, frames) = two_banks();
    let usual = TrainOptions::new("fraud");
    let mut guarded = usual.clone();
    guarded.terms.sums = SumKind::Guarded;
    let divided = TrainOptions { sites: Division::ByColumn("channel".into()), ..usual.clone() };
    for (options, flags) in [(usual, ""), (guarded, "--sums guarded"), (divided, "--site-column channel")] {
        sandbox.run(&format!("train south.csv north.csv --label fraud --out model.jam {flags}"));
        let (theirs, own) =
            (Model::load(&sandbox.path("model.jam")).unwrap(), jam_api::train(&frames, &options).unwrap());
        assert_eq!(own.fingerprint(), theirs.fingerprint(), "{flags}");
        let losses = [own, theirs].map(|model| model.summary.validation.unwrap().log_loss as f32);
        assert_eq!(losses[0], losses[1], "{flags}");
        assert_eq!(serde_json::from_value::<TrainOptions>(serde_json::json!(options)).unwrap(), options);
    }
}

#[test]
fn a_frame_is_scored_evaluated_and_described_as_its_file_is() {
    let (sandbox, frames) = two_banks();
    sandbox.run("train south.csv --label fraud --out model.jam");
    let (scorer, north) = (Scorer::new(&Model::load(&sandbox.path("model.jam")).unwrap()), &frames[1..]);
    let options = PredictOptions { keep: vec!["city".into()], reasons: 1, ..PredictOptions::default() };
    let (batches, csv) = (
        jam_api::predict(&scorer, north, &options).unwrap().batches,
        sandbox.run("predict model.jam north.csv --keep city --reasons 1"),
    );
    let names = Vec::from_iter(batches[0].schema().fields().iter().map(|field| field.name().clone()));
    assert_eq!(names.join(","), csv.lines().next().unwrap());
    assert!(["score", "contribution_1"].iter().all(|name| numbers(&batches, name) == printed(&csv, name)));

    let evaluation = jam_api::evaluate(&scorer, north, &Default::default()).unwrap();
    assert_eq!(
        serde_json::to_string_pretty(&evaluation).unwrap() + "\n",
        sandbox.run("evaluate model.jam north.csv --json")
    );
    let description = jam_api::describe(north, &Default::default()).unwrap();
    assert_eq!(serde_json::to_string_pretty(&description).unwrap() + "\n", sandbox.run("describe north.csv --json"));

    let (options, mut listed) = (OutlierOptions::default(), Vec::new());
    jam_api::outliers(north, &[], &options).unwrap().list(Sink::Batches(&mut listed)).unwrap();
    assert_eq!(numbers(&listed, "score"), printed(&sandbox.run("outliers north.csv"), "score"));

    let empty = Frame { batches: Vec::new(), ..frames[1].clone() };
    assert_eq!(jam_api::predict(&scorer, &[empty], &Default::default()).unwrap().batches[0].num_rows(), 0);
}

#[test]
fn a_frame_gets_its_history_with_its_types() {
    let rows =
        [frame("rows", "at,card,amount\n2026-01-01 11:00,a,30.5\n2026-01-01 10:00,a,9.5\n2026-01-01 10:30,b,1.5\n")];
    let windows = vec![("1d".into(), std::time::Duration::from_secs(86_400))];
    let options = FeatureOptions {
        time: "at".into(),
        key: vec!["card".into()],
        amount: "amount".into(),
        windows,
        ..Default::default()
    };
    let mut batches = Vec::new();
    Features::open(&rows, &options).unwrap().write(Sink::Batches(&mut batches), Stop::default()).unwrap();
    assert_eq!(numbers(&batches, "card_mean_1d"), [20.0, 9.5, 1.5]);
    assert_eq!(batches[0]["card_count_1d"].as_primitive::<Int64Type>().values()[..], [2, 1, 1]);
    assert_eq!(&batches[0]["amount"], &rows[0].batches[0]["amount"]);
}

#[test]
fn a_job_reports_its_progress_and_can_be_cancelled() {
    let ((_sandbox, frames), options) = (two_banks(), TrainOptions::new("fraud"));
    let job = LocalJob::new(&frames, &options).unwrap();
    let (flag, mut stages) = (job.cancel_flag(), Vec::new());
    let outcome = job.train(&mut |progress| {
        stages.push(progress.stage.activity());
        flag.store(progress.done >= 3, Relaxed);
    });
    stages.dedup();
    assert!(matches!(outcome, Err(Error::Job(JobError::Cancelled))));
    assert_eq!(stages, ["Reading rows", "Agreeing on bins", "Fitting members"]);
}

#[test]
fn errors_say_whether_the_options_or_the_rows_are_at_fault() {
    let (_sandbox, frames) = two_banks();
    let mut options = TrainOptions::new("fraud");
    options.job.learners = vec!["tre".into()];
    assert!(matches!(jam_api::train(&frames, &options), Err(Error::Options(said)) if said.contains("`tree`")));
    assert!(matches!(jam_api::train(&frames, &TrainOptions::new("fruad")), Err(Error::Read(_))));
    assert!(matches!(jam_api::train(&frames[..0], &TrainOptions::new("fraud")), Err(Error::Options(_))));
}
