//! The library's side of `bench/contests/learners.py`, which times it. For each line of standard input it fits one
//! learner on `train.csv`, writes the scores of `test.csv` to `scores.csv`, and prints a line. `label` holds 0 and 1.
//!
//! `timed LEARNER [LEARNER.KEY=VALUE...]`

use std::error::Error;
use std::io::Write;

use jam_learn::{InProcess, JobSpec, Meta, Policy, Settings, run_job};
use jam_model::Scorer;
use jam_table::{Batch, ReadError, ReadOptions, Scan, Values, read_table};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (learner, settings) = arguments.split_first().ok_or("give a learner, and then any settings")?;
    let spec = JobSpec {
        label: "label".into(),
        learners: vec![learner.clone()],
        meta: Meta::None,
        settings: Settings::parse(settings.iter().map(String::as_str))?,
        ..JobSpec::default()
    };
    for line in std::io::stdin().lines() {
        line?;
        write_scores(&fit(&spec)?)?;
        println!("done");
    }
    Ok(())
}

fn fit(spec: &JobSpec) -> Result<Scorer, Box<dyn Error>> {
    let options = ReadOptions { label: Some(spec.label.clone()), ..ReadOptions::default() };
    let table = read_table(&["train.csv"], &options)?.table;
    let mut sites = InProcess::open(vec![("train".into(), table)], spec, &Policy::default())?;
    Ok(Scorer::new(&run_job(spec, &sites.names(), &mut sites, &mut drop)?))
}

fn write_scores(scorer: &Scorer) -> Result<(), Box<dyn Error>> {
    let lines_of = |batch: Batch<'_>| {
        let (columns, mut lines): (Vec<&Values>, _) = (batch.values.iter().collect(), String::new());
        for chances in scorer.score_columns(&columns, batch.rows).chunks(2) {
            lines.extend([if chances[1] > 0.5 { "1," } else { "0," }, zmij::Buffer::new().format(chances[1]), "\n"]);
        }
        lines
    };
    let mut out = std::fs::File::create("scores.csv")?;
    writeln!(out, "prediction,p_1")?;
    let scan = Scan { options: &ReadOptions::default(), inputs: scorer.inputs(), verbatim: &[] };
    scan.run(&["test.csv"], lines_of, |lines| Ok::<_, ReadError>(out.write_all(lines.as_bytes())?))?;
    Ok(())
}
