//! `jam predict`: one row of scores for each row of a file.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jam_learn::metrics::likeliest;
use jam_model::{Scorer, Summary, write_atomically};
use jam_table::{Batch, Scan, name_key, printable};

use super::ReadFlags;
use super::results::{Encoded, Format, Kind, Writer};
use super::scoring_flags::{ScoringFlags, bins};
use crate::WrongCall;

#[derive(clap::Args)]
pub struct Predict {
    #[command(flatten)]
    scoring: ScoringFlags,
    /// Where to write: CSV, or by its extension TSV or Parquet [default: standard output]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Columns to copy to the output as they are written, such as an id
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    keep: Vec<String>,
    /// Add the N columns that moved each score most, as reason_1, contribution_1 and so on
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    reasons: usize,
    #[command(flatten)]
    read: ReadFlags,
}

impl Predict {
    pub fn run(self) -> anyhow::Result<()> {
        let out = self.out.as_deref().filter(|path| *path != Path::new("-"));
        let format = Format::of(out)?;
        let scorer = Scorer::new(&self.scoring.start()?);
        let Some(path) = out else { return self.write(&scorer, format, &mut io::stdout()) };
        self.check_not_an_input(path)?;
        write_atomically(path, |out| self.write(&scorer, format, out)).map_err(|error| {
            if error.is::<io::Error>() { error.context(format!("cannot write {}", path.display())) } else { error }
        })
    }

    fn check_not_an_input(&self, out: &Path) -> Result<(), WrongCall> {
        let Some(target) = out.canonicalize().ok().filter(|target| target.is_file()) else { return Ok(()) };
        let mut inputs = self.scoring.files.iter().chain([&self.scoring.model]);
        if inputs.any(|input| input.canonicalize().is_ok_and(|input| target.starts_with(input))) {
            return Err(WrongCall(format!("--out {} would replace an input; choose another name", out.display())));
        }
        Ok(())
    }

    fn columns(&self, scorer: &Scorer) -> Result<Vec<(String, Kind)>, WrongCall> {
        let summary = scorer.summary();
        let mut columns: Vec<_> = self.keep.iter().map(|name| (name.trim().to_owned(), Kind::Text)).collect();
        columns.push(("prediction".to_owned(), Kind::Text));
        columns.extend(scored_class(summary).map(|_| ("score".to_owned(), Kind::Number)));
        columns.extend(summary.classes.iter().map(|class| (format!("p_{class}"), Kind::Number)));
        for rank in 1..=self.reason_count(scorer) {
            columns.extend([(format!("reason_{rank}"), Kind::Text), (format!("contribution_{rank}"), Kind::Number)]);
        }
        let mut seen = HashSet::new();
        match columns.iter().find(|(name, _)| !seen.insert(name_key(name))) {
            Some((name, _)) => {
                Err(WrongCall(format!("--keep would give the output two columns `{}`", printable(name))))
            }
            None => Ok(columns),
        }
    }

    fn write(&self, scorer: &Scorer, format: Format, out: &mut (dyn Write + Send)) -> anyhow::Result<()> {
        let columns = self.columns(scorer)?;
        let mut writer = Writer::new(out, format, &columns)?;
        let scan =
            Scan { options: &self.read.options_for(scorer.summary()), inputs: scorer.inputs(), verbatim: &self.keep };
        let encode = |batch: Batch<'_>| self.encode(scorer, &batch, format.batch(batch.rows * columns.len()));
        let notices = scan.run(&self.scoring.files, encode, |encoded| writer.append(encoded))?;
        super::print_notices(&notices);
        writer.finish()
    }

    fn reason_count(&self, scorer: &Scorer) -> usize {
        self.reasons.min(scorer.inputs().len())
    }

    fn encode(&self, scorer: &Scorer, batch: &Batch<'_>, mut encoded: Encoded) -> Encoded {
        let (classes, scored_class) = (&scorer.summary().classes, scored_class(scorer.summary()));
        let (bins, reason_count) = (bins(scorer, batch), self.reason_count(scorer));
        for (row, probabilities) in scorer.score_bins(&bins).chunks(classes.len()).enumerate() {
            batch.verbatim.iter().for_each(|cells| encoded.text(cells.get(row)));
            encoded.text(&classes[likeliest(probabilities)]);
            scored_class.iter().for_each(|&class| encoded.number(probabilities[class]));
            probabilities.iter().for_each(|&probability| encoded.number(probability));
            if reason_count > 0 {
                let strongest = scorer.reasons(&bins, row).strongest(reason_count).into_iter();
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

/// The class that the `score` column is about, which only a model of two classes has.
fn scored_class(summary: &Summary) -> Option<usize> {
    summary.positive_class().filter(|_| summary.classes.len() == 2)
}
