//! Jamboree as functions. Each takes [sources](Source) and a value of options, and returns data, notices and a typed
//! [`Error`]. This crate prints nothing, and works on the current rayon pool.
//!
//! ```
//! use std::sync::Arc;
//!
//! use jam_api::arrow::{ArrayRef, BooleanArray, Float64Array, RecordBatch};
//! use jam_api::{Frame, Scorer, TrainOptions, evaluate, predict, train};
//!
//! let payments = |name: &str, first: u32| {
//!     let amounts: Vec<f64> = (first..first + 500).map(|row| f64::from(row * 37 % 200) + 0.5).collect();
//!     let frauds = BooleanArray::from_iter(amounts.iter().map(|amount| Some(*amount > 170.0)));
//!     let columns: [(_, ArrayRef); 2] = [("amount", Arc::new(Float64Array::from(amounts))), ("fraud", Arc::new(frauds))];
//!     Frame::new(name, RecordBatch::try_from_iter(columns).unwrap())
//! };
//! let model = train(&[payments("north", 0), payments("south", 500)], &TrainOptions::new("fraud"))?;
//!
//! let (scorer, later) = (Scorer::new(&model), [payments("later", 1000)]);
//! let scores = predict(&scorer, &later, &Default::default())?.batches.remove(0);
//! assert_eq!(scores.num_rows(), 500);
//! assert!(scores.column_by_name("decision").is_some());
//! assert!(evaluate(&scorer, &later, &Default::default())?.accuracy > 0.95);
//! # Ok::<(), jam_api::Error>(())
//! ```

mod clean;
mod columns;
pub mod describe;
mod error;
mod evaluate;
mod features;
mod options;
mod outliers;
mod predict;
mod report;
mod sites;
mod stop;
mod train;

pub use arrow_array as arrow;
pub use arrow_array::RecordBatch;
pub use clean::{CleanedRows, clean};
pub use columns::repeated_name;
pub use describe::describe;
pub use error::{Error, Result};
pub use evaluate::{
    ClassFigures, Compared, EvaluateOptions, Evaluation, RowOptions, choose_cutoffs, evaluate, evaluate_against,
};
pub use features::{Answered, FeatureOptions, Features};
pub use jam_federate::{Cleaned, JobError, JobSpec, Leaderboard, Meta, Policy, Progress, RowSpec, Share, SumKind};
pub use jam_io::{Format, Frame, Place, Sink, Source};
pub use jam_learn::detect::{DetectorSpec, Purpose};
pub use jam_learn::{Cleaning, Filter, Settings};
pub use jam_model::{Model, Scorer, Summary};
pub use jam_report::Report;
pub use jam_table::ReadOptions;
pub use options::{Division, TrainOptions};
pub use outliers::{Detection, OutlierOptions, Tally, outliers};
pub use predict::{PredictOptions, Predictions, predict, predict_into};
pub use report::{examine, shown_name};
pub use sites::{MOST_SITES, SiteRows, Sites};
pub use stop::Stop;
pub use train::{Host, LocalJob, train};
