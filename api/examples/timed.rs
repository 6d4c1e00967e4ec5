//! The library's side of `bench/contests/learners.py`, which times it. For each line of standard input it fits one
//! learner on `train.csv`, writes the scores of `test.csv` to `scores.csv`, and prints a line. `label` holds 0 and 1.
//!
//! `timed LEARNER [LEARNER.KEY=VALUE...]`

use std::error::Error;
use std::fs::File;

use jam_api::{Format, Meta, Scorer, Settings, Sink, TrainOptions, predict_into, train};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (learner, settings) = arguments.split_first().ok_or("give a learner, and then any settings")?;
    let mut options = TrainOptions::new("label");
    options.job.learners = vec![learner.clone()];
    options.job.meta = Meta::None;
    options.job.settings = Settings::parse(settings.iter().map(String::as_str))?;
    for line in std::io::stdin().lines() {
        line?;
        let scorer = Scorer::new(&train(&["train.csv"], &options)?);
        let sink = Sink::Stream(Format::Delimited(b','), &mut File::create("scores.csv")?);
        predict_into(&scorer, &["test.csv"], &Default::default(), sink)?;
        println!("done");
    }
    Ok(())
}
