//! Trains across files in this one process, and scores the first rows of the first file.
//!
//! `cargo run --release --example train -- fraud north.csv south.csv`

use std::error::Error;
use std::path::Path;

use jam_learn::{InProcess, JobSpec, Policy, run_job};
use jam_model::Scorer;
use jam_table::{ReadOptions, Values, read_table, site_name};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (label, files) = arguments.split_first().ok_or("give a label, and then one file for each site")?;
    let options = ReadOptions { label: Some(label.clone()), ..ReadOptions::default() };
    let mut tables = Vec::new();
    for file in files {
        tables.push((site_name(Path::new(file)), read_table(&[file], &options)?.table));
    }
    let (_, first) = tables.first().ok_or("give at least one file")?;
    let sample = first.select(&(0..first.rows.min(3) as u32).collect::<Vec<_>>());

    let spec = JobSpec { label: label.clone(), ..JobSpec::default() };
    let mut sites = InProcess::open(tables, &spec, &Policy::default())?;
    let model = run_job(&spec, &sites.names(), &mut sites, &mut drop)?;

    let scorer = Scorer::new(&model);
    let values_of = |name: &str| sample.column(name).map_or(&Values::Empty, |column| &column.values);
    let columns: Vec<&Values> = scorer.inputs().iter().map(|input| values_of(&input.name)).collect();
    println!("{:?}", model.summary.classes);
    for probabilities in scorer.score_columns(&columns, sample.rows).chunks(model.summary.classes.len()) {
        println!("{probabilities:?}");
    }
    Ok(())
}
