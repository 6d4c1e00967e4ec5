//! `jam predict`: one row of scores for each row of a file.

use std::path::PathBuf;

use jam_model::{OddityCounter, OddityCounts, Output, OutputType, Prepared, Scorer};
use jam_table::{Batch, Scan, is_among};

use super::ReadFlags;
use super::results::{Encoded, Format, Kind, Out, Writer, check_kept_names, reason_columns, write_to};
use super::scoring_flags::{ScoringFlags, inputs};
use crate::WrongCall;
use crate::print::print_notices;
use crate::threads::use_threads;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  jam predict model.jam payments.csv --keep id --out scores.csv
  jam predict model.jam payments.csv --site north --reasons 3")]
pub struct Predict {
    /// A model that `jam train --out` wrote, or a detector from `jam outliers --model`
    model: PathBuf,
    /// The rows: files, a folder of parts, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Where to write: CSV, or by its extension TSV or Parquet [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Columns to copy to the output as they are written, such as an id
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    keep: Vec<String>,
    /// Add the N columns that moved each score most, as reason_1, contribution_1 and so on
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    reasons: usize,
    /// Scoring draws no random numbers. Scripts may still pass every command the same seed.
    #[arg(long, hide = true)]
    seed: Option<u64>,
    #[command(flatten)]
    scoring: ScoringFlags,
    #[command(flatten)]
    read: ReadFlags,
}

impl Predict {
    pub fn run(self) -> anyhow::Result<()> {
        use_threads(self.scoring.threads)?;
        let read = [std::slice::from_ref(&self.model), &self.files].concat();
        write_to(self.out.as_deref(), &read, |format, out| {
            self.write(&Scorer::new(&self.scoring.load(&self.model)?), format, out)
        })
    }

    fn columns(&self, scorer: &Scorer, outputs: &[Output]) -> Result<Vec<(String, Kind)>, WrongCall> {
        let mut columns: Vec<_> = self.keep.iter().map(|name| (name.trim().to_owned(), Kind::Text)).collect();
        for &output in outputs {
            let kind = match output.output_type() {
                OutputType::Text => Kind::Text,
                OutputType::Number => Kind::Number,
                OutputType::Flag => Kind::Whole,
            };
            match output {
                Output::Probabilities => {
                    columns.extend(scorer.summary().classes.iter().map(|class| (format!("p_{class}"), kind)));
                }
                // Only some models have these, so a script may keep a column of that name and meet one later.
                Output::Decision | Output::Novelty | Output::Novel if self.keeps(output.name()) => {
                    let name = output.name();
                    eprintln!("note: `{name}` is the column that --keep copies, and `model_{name}` is the model's");
                    columns.push((format!("model_{name}"), kind));
                }
                _ => columns.push((output.name().to_owned(), kind)),
            }
        }
        columns.extend(reason_columns(self.reason_count(scorer)));
        check_kept_names(&columns)?;
        Ok(columns)
    }

    fn keeps(&self, column: &str) -> bool {
        is_among(column, &self.keep)
    }

    fn write(&self, scorer: &Scorer, format: Format, out: Out<'_>) -> anyhow::Result<()> {
        let outputs = outputs(scorer);
        let columns = self.columns(scorer, &outputs)?;
        let mut writer = Writer::new(out, format, &columns)?;
        let options = scorer.read_options(self.read.options());
        let scan = Scan { options: &options, inputs: scorer.inputs(), verbatim: &self.keep };
        let (counter, mut oddities) = (OddityCounter::new(scorer.encoder().encoding()), OddityCounts::default());
        let encode = |batch: Batch<'_>| {
            let rows = scorer.prepare(&inputs(scorer, &batch), batch.rows);
            let encoded = self.encode(scorer, &outputs, &batch, &rows, format.batch(batch.rows * columns.len()));
            (encoded, counter.count(&batch.values, &rows.bins))
        };
        let keep = |(encoded, found)| {
            oddities.add(found);
            writer.append(encoded)
        };
        print_notices(&scan.run(&self.files, encode, keep)?);
        print_notices(&counter.notices(&oddities));
        writer.finish()
    }

    fn reason_count(&self, scorer: &Scorer) -> usize {
        self.reasons.min(scorer.inputs().len())
    }

    fn encode(
        &self,
        scorer: &Scorer,
        outputs: &[Output],
        batch: &Batch<'_>,
        rows: &Prepared,
        mut encoded: Encoded,
    ) -> Encoded {
        let reason_count = self.reason_count(scorer);
        let mut reasons = scorer.explain_each(rows, 0..if reason_count > 0 { batch.rows } else { 0 });
        for (row, answer) in scorer.answer(rows).rows(scorer).enumerate() {
            batch.verbatim.iter().for_each(|cells| encoded.text(cells.get(row)));
            for &output in outputs {
                match output.output_type() {
                    OutputType::Text => encoded.text(answer.text(output).unwrap_or_default()),
                    OutputType::Number => answer.numbers(output).iter().for_each(|&number| encoded.number(number)),
                    OutputType::Flag => encoded.whole(answer.flag(output).map(u64::from)),
                }
            }
            if let Some(reasons) = reasons.next() {
                let strongest = reasons.strongest(reason_count).into_iter();
                let named = strongest.map(|(input, contribution)| (scorer.inputs()[input].name.as_str(), contribution));
                for (name, contribution) in named.chain(std::iter::repeat(("", f32::NAN))).take(reason_count) {
                    encoded.text(name);
                    encoded.number(contribution);
                }
            }
            encoded.end_row();
        }
        encoded
    }
}

/// In a file `score` comes before the probabilities, and only if there are at most two of those.
fn outputs(scorer: &Scorer) -> Vec<Output> {
    let mut outputs = scorer.outputs();
    outputs.retain(|&output| output != Output::Score || scorer.summary().classes.len() <= 2);
    outputs.sort_by_key(|output| !matches!(output, Output::Prediction | Output::Score));
    outputs
}
