//! One row of scores for each row of the sources.

use jam_io::{Batch, Encoded, Kind, Scan, Sink, Source, Writer};
use jam_model::{OddityCounter, OddityCounts, Output, OutputType, Prepared, Scorer};
use jam_table::{ReadOptions, is_among};
use serde::{Deserialize, Serialize};

use crate::columns::{check_kept_names, reason_columns};
use crate::{RecordBatch, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PredictOptions {
    /// Columns to copy to the output as text, such as an id.
    pub keep: Vec<String>,
    /// How many of the columns that moved each score most to name.
    pub reasons: usize,
    pub read: ReadOptions,
}

pub struct Predictions {
    /// In the order of the rows. There is at least one.
    pub batches: Vec<RecordBatch>,
    pub notices: Vec<String>,
}

pub fn predict(scorer: &Scorer, sources: &[impl Source], options: &PredictOptions) -> Result<Predictions> {
    let mut batches = Vec::new();
    let notices = predict_into(scorer, sources, options, Sink::Batches(&mut batches))?;
    Ok(Predictions { batches, notices })
}

/// Writes rows as they are scored, so that memory does not grow with the sources. Returns the notices.
pub fn predict_into(
    scorer: &Scorer,
    sources: &[impl Source],
    options: &PredictOptions,
    sink: Sink<'_>,
) -> Result<Vec<String>> {
    let (outputs, format, mut notices) = (outputs(scorer), sink.format(), Vec::new());
    let columns = options.columns(scorer, &outputs, &mut notices)?;
    let mut writer = Writer::new(sink, &columns)?;
    let read = scorer.read_options(options.read.clone());
    let scan = Scan { options: &read, inputs: scorer.inputs(), verbatim: &options.keep };
    let (counter, mut oddities) = (OddityCounter::new(scorer.encoder().encoding()), OddityCounts::default());
    let encode = |batch: Batch<'_>| {
        let rows = scorer.prepare(&Vec::from_iter(&batch.values), batch.rows);
        let encoded = options.encode(scorer, &outputs, &batch, &rows, format.batch(batch.rows * columns.len()));
        (encoded, counter.count(&batch.values, &rows.bins))
    };
    let keep = |(encoded, found)| -> Result<()> {
        oddities.add(found);
        Ok(writer.append(encoded)?)
    };
    notices.extend(scan.run(sources, encode, keep)?);
    notices.extend(counter.notices(&oddities));
    writer.finish()?;
    Ok(notices)
}

impl PredictOptions {
    fn columns(&self, scorer: &Scorer, outputs: &[Output], notices: &mut Vec<String>) -> Result<Vec<(String, Kind)>> {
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
                    notices
                        .push(format!("`{name}` is the column that --keep copies, and `model_{name}` is the model's"));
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
