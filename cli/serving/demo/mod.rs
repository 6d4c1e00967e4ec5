//! `jam demo`: four made-up banks train alone and together, and the result scores a payment.

mod exports;
mod payments;
mod story;

use std::io;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use jam_api::{RowOptions, TrainOptions};
use jam_federate::{JobSpec, Policy, RowSpec, SumKind};
use jam_learn::metrics::RuleChange;
use jam_model::text::counted;
use jam_model::{Model, Scorer, write_atomically};
use jam_proto::scoring::scoring_service_client::ScoringServiceClient;
use jam_proto::scoring::{Cell, Row, RowScore, ScoreRequest, cell};
use jam_report::Report;
use jam_scoring::{Catalog, Listener, ListenerOptions, Service};
use jam_table::bins::BinMatrix;
use jam_table::{CellParser, SideNames};
use payments::{AMOUNT, BANKS, COLUMNS, FRAUD, Generator, LABEL, Month, Payment, to_csv};

use crate::cluster::train_locally;
use crate::print::print_text;
use crate::threads::thread_count;

const PAST_PAYMENTS: usize = 4_000;
const NEXT_PAYMENTS: usize = 20_000;
/// Each bank has staff to look at one payment in this many.
const REVIEW_ONE_IN: usize = 50;
const REVIEW_COST: f64 = 5.0;
const CLASSIC_LEARNERS: [&str; 4] = ["tree", "bayes", "knn", "rules"];

const MODEL_NAME: &str = "fraud";
const MODEL_FILE: &str = "fraud.jam";
const REPORT_FILE: &str = "report.html";
const NEXT_MONTH_FILE: &str = "next-month.csv";
/// Marks a folder whose files an earlier demo wrote, and which may be written again.
const MARK_FILE: &str = ".jam-demo";

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  jam demo\n  jam demo --raw --dir banks")]
pub struct Arguments {
    /// Where to leave the payments, the model and its report
    #[arg(long, value_name = "DIR", default_value = "jam-demo")]
    dir: PathBuf,
    /// Only write this bank's payments, to DIR/BANK.csv
    #[arg(long, value_parser = BANKS.map(|bank| bank.name))]
    bank: Option<String>,
    /// Only write three banks' raw exports, with a time, card, terminal and amount, for `jam features`
    #[arg(long, conflicts_with = "bank")]
    raw: bool,
    /// Another seed makes other payments
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// For all the agents together [default: one for each core]
    #[arg(long, value_name = "N", value_parser = thread_count)]
    threads: Option<NonZeroU16>,
}

/// One bank's frauds next month, and how many of them each model catches.
#[derive(Clone, Copy)]
struct Catch {
    frauds: usize,
    alone: usize,
    classic: usize,
    full: usize,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<()> {
        if self.raw {
            return self.write_raw_exports();
        }
        let out = &mut io::stdout();
        let files = BANKS.map(|bank| self.dir.join(format!("{}.csv", bank.name)));
        let [next_month_file, model_file, report_file] =
            [NEXT_MONTH_FILE, MODEL_FILE, REPORT_FILE].map(|name| self.dir.join(name));
        claim_folder(&self.dir, files.iter().chain([&next_month_file, &model_file, &report_file]))?;

        let mut generator = Generator::new(self.seed);
        for (bank, file) in BANKS.iter().zip(&files) {
            let payments = generator.month(bank, Month::Past, PAST_PAYMENTS);
            if self.bank.as_ref().is_none_or(|only| only == bank.name) {
                save(file, to_csv(&payments).as_bytes())?;
            }
        }
        if self.bank.is_some() {
            return Ok(());
        }
        let next_month = BANKS.map(|bank| generator.month(&bank, Month::Next, NEXT_PAYMENTS));
        save(&next_month_file, to_csv(next_month.iter().flatten()).as_bytes())?;
        story::opening(out)?;

        let alone = story::step(out, "each bank alone: every default learner, on its own payments", || {
            files.chunks(1).map(|file| self.train(file, &[])).collect::<Result<Vec<_>, _>>()
        })?;
        let classic = story::step(out, "classic stack: every bank's tree, naive Bayes, kNN and rules", || {
            self.train(&files, &CLASSIC_LEARNERS)
        })?;
        let full = story::step(out, "full stack: those, and models trained on sums over all banks", || {
            self.train(&files, &[])
        })?;
        save(&model_file, &full.to_bytes())?;
        let rows = jam_api::examine(&full, &[&next_month_file], &RowOptions::default(), self.seed)?.0;
        save(
            &report_file,
            Report { title: "Fraud at four made-up banks", model: &full, rows: Some(&rows) }.page().as_bytes(),
        )?;

        let catch = |(payments, alone): (&Vec<Payment>, &Model)| {
            let cells: Vec<_> = payments.iter().map(Payment::cells).collect();
            let [alone, classic, full] = [alone, &classic, &full].map(|model| caught(&score(model, &cells), payments));
            Catch { frauds: payments.iter().filter(|payment| payment.is_fraud()).count(), alone, classic, full }
        };
        story::results(out, &next_month.iter().zip(&alone).map(catch).collect::<Vec<_>>())?;
        story::scored_payment(out, &score_over_grpc(&full, &Payment::SUSPICIOUS)?)?;
        Ok(story::next_steps(out, &files, &next_month_file, &model_file, &report_file)?)
    }

    fn write_raw_exports(&self) -> anyhow::Result<()> {
        let files = exports::BANKS.map(|(bank, _)| self.dir.join(format!("{bank}.csv")));
        claim_folder(&self.dir, files.iter())?;
        let mut generator = Generator::new(self.seed);
        for ((bank, cards), file) in exports::BANKS.into_iter().zip(&files) {
            let csv = exports::to_csv(&mut generator, bank, cards);
            save(file, csv.as_bytes())?;
            print_text(&format!(
                "Wrote {}, with {}.\n",
                file.display(),
                counted(csv.lines().count() as u64 - 1, "payment")
            ))?;
        }
        Ok(())
    }

    fn train(&self, files: &[PathBuf], learners: &[&str]) -> anyhow::Result<Model> {
        let spec = JobSpec {
            label: LABEL.into(),
            positive: Some(FRAUD.into()),
            learners: learners.iter().map(|&name| name.into()).collect(),
            seed: self.seed,
            rows: RowSpec {
                side: SideNames { amount: Some(AMOUNT.into()), ..SideNames::default() },
                ..RowSpec::default()
            },
            rules: RuleChange { review_cost: Some(REVIEW_COST), ..RuleChange::default() },
            ..JobSpec::default()
        };
        // Banks that train together guard their sums. One that trains alone sends nothing.
        let policy =
            Policy { sums: if files.len() > 1 { SumKind::Guarded } else { SumKind::Exact }, ..Policy::default() };
        train_locally(files, &TrainOptions { job: spec, terms: policy, ..TrainOptions::default() }, self.threads)
    }
}

/// Makes sure that writing `files` destroys nothing of the user's.
fn claim_folder<'a>(folder: &Path, mut files: impl Iterator<Item = &'a PathBuf>) -> anyhow::Result<()> {
    let mark = folder.join(MARK_FILE);
    if let Some(taken) = files.find(|file| file.exists()).filter(|_| !mark.exists()) {
        bail!("the demo would overwrite {}, which it did not write; choose another folder with --dir", taken.display());
    }
    let made = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(mark, ""));
    made.with_context(|| format!("cannot write in {}; choose another folder with --dir", folder.display()))
}

fn save(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    write_atomically(path, |out| out.write_all(bytes)).with_context(|| format!("cannot write {}", path.display()))
}

/// Each payment's chance of being a fraud.
fn score(model: &Model, payments: &[[String; COLUMNS.len()]]) -> Vec<f32> {
    let scorer = Scorer::new(model);
    let mut bins = BinMatrix::new(payments.len(), model.encoding.features.len());
    for (index, input) in scorer.inputs().iter().enumerate() {
        let column = COLUMNS.iter().position(|name| *name == input.name).expect("it was trained on these columns");
        let parser = CellParser::new(input, &scorer.read_options(Default::default()));
        for (row, cells) in payments.iter().enumerate() {
            parser.parse(&cells[column], |cell| scorer.encoder().encode_cell(index, cell, &mut bins, row));
        }
    }
    let fraud = model.summary.positive_class().expect("the job named it");
    scorer.score_bins(&bins).chunks(model.summary.classes.len()).map(|row| row[fraud]).collect()
}

/// The frauds among the payments that score highest.
fn caught(scores: &[f32], payments: &[Payment]) -> usize {
    let mut ranked: Vec<_> = scores.iter().zip(payments).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(a.0));
    ranked[..payments.len() / REVIEW_ONE_IN].iter().filter(|(_, payment)| payment.is_fraud()).count()
}

/// Starts the service that `jam serve` runs, and calls it as an application would.
#[tokio::main(flavor = "current_thread")]
async fn score_over_grpc(model: &Model, payment: &Payment) -> anyhow::Result<RowScore> {
    let catalog = Arc::new(Catalog::default());
    catalog.serve(MODEL_NAME, 1, model);
    let listener = Listener::bind("127.0.0.1:0").await.context("no port can be opened on 127.0.0.1")?;
    let url = format!("http://{}", listener.address());
    tokio::spawn(listener.serve(Service::new(catalog).router(), ListenerOptions::default(), std::future::pending()));

    let cells = payment.cells().map(|text| Cell { value: Some(cell::Value::Text(text)) });
    let request = ScoreRequest {
        model: MODEL_NAME.into(),
        columns: COLUMNS.map(String::from).to_vec(),
        rows: vec![Row { cells: cells.to_vec(), ..Row::default() }],
        reasons: 3,
        ..ScoreRequest::default()
    };
    let reply = ScoringServiceClient::connect(url).await?.score(request).await?;
    reply.into_inner().results.pop().context("the service gave no result")
}
