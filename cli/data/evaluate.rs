//! `jam evaluate`: how good a model is on labelled rows.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};

use anyhow::bail;
use jam_learn::metrics::{Outcomes, average_precision, roc_auc};
use jam_model::{Scorer, Summary};
use jam_table::bins::Input;
use jam_table::{Batch, ColumnType, Scan, Values, category_key, printable};
use rayon::prelude::*;
use serde::Serialize;

use super::scoring_flags::{ScoringFlags, bins};
use super::{ReadFlags, plain_table};

/// How many classes a message names.
const MOST_NAMED: usize = 5;

#[derive(clap::Args)]
pub struct Evaluate {
    #[command(flatten)]
    scoring: ScoringFlags,
    /// The column of true classes [default: the one the model was trained on]
    #[arg(long, value_name = "COLUMN")]
    label: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    read: ReadFlags,
}

#[derive(Clone, Copy)]
enum Truth {
    Class(u8),
    Unlabelled,
    /// A class that the model never saw.
    Unknown,
}

/// Every row's outcome.
struct Tally {
    outcomes: Outcomes,
    unlabelled_rows: u64,
    unknown_class_rows: u64,
    /// The first few, in order.
    unknown_classes: BTreeSet<String>,
}

#[derive(Serialize)]
struct Evaluation {
    label: String,
    positive: Option<String>,
    /// The labelled rows.
    rows: u64,
    unlabelled_rows: u64,
    /// These count as mistakes in `accuracy`, and in no other figure.
    unknown_class_rows: u64,
    log_loss: f64,
    brier_score: f64,
    accuracy: f64,
    balanced_accuracy: Option<f64>,
    /// For the positive class, or without one the mean over classes.
    roc_auc: Option<f64>,
    average_precision: Option<f64>,
    classes: Vec<ClassFigures>,
    /// For each true class, how many rows were given each class.
    confusion: Vec<Vec<u64>>,
}

#[derive(Serialize)]
struct ClassFigures {
    name: String,
    rows: u64,
    predicted: u64,
    precision: Option<f64>,
    recall: Option<f64>,
    f1: Option<f64>,
    roc_auc: Option<f64>,
    average_precision: Option<f64>,
}

impl Evaluate {
    pub fn run(self) -> anyhow::Result<()> {
        let scorer = Scorer::new(&self.scoring.start()?);
        let label = self.label.as_ref().unwrap_or(&scorer.summary().label);
        let tally = self.tally(&scorer, label)?;
        let unknown = quoted(&tally.unknown_classes);
        let evaluation = Evaluation::new(scorer.summary(), label, &tally);
        let (label, classes) = (printable(label), quoted(&scorer.summary().classes));
        if evaluation.rows == 0 {
            bail!("no row has a class in column `{label}`; `jam predict` scores rows without one");
        } else if evaluation.rows == tally.unknown_class_rows {
            bail!("column `{label}` holds {unknown}, but the model's classes are {classes}; write them the same way");
        } else if tally.unknown_class_rows > 0 {
            let rows = tally.unknown_class_rows;
            eprintln!(
                "note: {rows} row(s) have a class that the model never saw ({unknown}); they count only in accuracy"
            );
        }
        let text = if self.json { serde_json::to_string_pretty(&evaluation)? } else { evaluation.text() };
        Ok(writeln!(io::stdout(), "{text}")?)
    }

    fn tally(&self, scorer: &Scorer, label: &str) -> anyhow::Result<Tally> {
        let classes = &scorer.summary().classes;
        let class_of: HashMap<String, u8> = classes.iter().map(|class| category_key(class)).zip(0..=u8::MAX).collect();
        let inputs = [scorer.inputs(), &[Input { name: label.to_owned(), column_type: ColumnType::Category }]].concat();
        let work = |batch: Batch<'_>| {
            let Some(Values::Categories(labels)) = batch.values.last() else { unreachable!("the label is a category") };
            let mut unknown = Vec::new();
            let truths = labels.map(Truth::Unlabelled, |name| match class_of.get(&category_key(name)) {
                Some(&class) => Truth::Class(class),
                None if name == "NA" => Truth::Unlabelled,
                None => {
                    unknown.push(name.to_owned());
                    Truth::Unknown
                }
            });
            (truths, scorer.score_bins(&bins(scorer, &batch)), unknown)
        };
        let outcomes = Outcomes::new(classes.len());
        let mut tally = Tally { outcomes, unlabelled_rows: 0, unknown_class_rows: 0, unknown_classes: BTreeSet::new() };
        let keep = |(truths, probabilities, unknown): (Vec<Truth>, Vec<f32>, Vec<String>)| {
            for (truth, probabilities) in truths.into_iter().zip(probabilities.chunks(classes.len())) {
                match truth {
                    Truth::Class(class) => tally.outcomes.push(class, probabilities),
                    Truth::Unlabelled => tally.unlabelled_rows += 1,
                    Truth::Unknown => tally.unknown_class_rows += 1,
                }
            }
            if tally.unknown_classes.len() <= MOST_NAMED {
                tally.unknown_classes.extend(unknown);
            }
            anyhow::Ok(())
        };
        let scan = Scan { options: &self.read.options_for(scorer.summary()), inputs: &inputs, verbatim: &[] };
        super::print_notices(&scan.run(&self.scoring.files, work, keep)?);
        Ok(tally)
    }
}

fn quoted<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let mut names = names.into_iter().map(|name| format!("`{}`", printable(name)));
    let shown: Vec<String> = names.by_ref().take(MOST_NAMED).collect();
    shown.join(", ") + if names.next().is_some() { " and more" } else { "" }
}

fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Evaluation {
    fn new(summary: &Summary, label: &str, tally: &Tally) -> Self {
        let confusion = tally.outcomes.confusion();
        let figures = |(class, name): (usize, &String)| {
            let (right, groups) = (confusion[class][class], tally.outcomes.groups(class));
            let (rows, predicted) = (confusion[class].iter().sum(), confusion.iter().map(|given| given[class]).sum());
            ClassFigures {
                name: name.clone(),
                rows,
                predicted,
                precision: ratio(right, predicted),
                recall: ratio(right, rows),
                f1: ratio(2 * right, rows + predicted),
                roc_auc: roc_auc(groups.iter().copied()),
                average_precision: average_precision(groups),
            }
        };
        let classes: Vec<ClassFigures> = summary.classes.par_iter().enumerate().map(figures).collect();
        let mean = |figure: fn(&ClassFigures) -> Option<f64>| {
            let known: Vec<f64> = classes.iter().filter_map(figure).collect();
            (!known.is_empty()).then(|| known.iter().sum::<f64>() / known.len() as f64)
        };
        let overall = |figure: fn(&ClassFigures) -> Option<f64>| {
            summary.positive_class().map_or_else(|| mean(figure), |class| figure(&classes[class]))
        };
        let rows = classes.iter().map(|class| class.rows).sum::<u64>() + tally.unknown_class_rows;
        Self {
            label: label.to_owned(),
            positive: summary.positive.clone(),
            rows,
            unlabelled_rows: tally.unlabelled_rows,
            unknown_class_rows: tally.unknown_class_rows,
            log_loss: tally.outcomes.log_loss(),
            brier_score: tally.outcomes.brier_score(),
            accuracy: (0..classes.len()).map(|class| confusion[class][class]).sum::<u64>() as f64 / rows as f64,
            balanced_accuracy: mean(|class| class.recall),
            roc_auc: overall(|class| class.roc_auc),
            average_precision: overall(|class| class.average_precision),
            classes,
            confusion,
        }
    }

    fn text(&self) -> String {
        let shown = |figure: Option<f64>| figure.map_or("-".to_owned(), |figure| format!("{figure:.4}"));
        let about =
            self.positive.as_ref().map_or("mean over classes".into(), |class| format!("for `{}`", printable(class)));
        let figures = [
            ("log loss", Some(self.log_loss), "lower is better"),
            ("Brier score", Some(self.brier_score), "lower is better"),
            ("accuracy", Some(self.accuracy), ""),
            ("balanced accuracy", self.balanced_accuracy, ""),
            ("ROC AUC", self.roc_auc, &about),
            ("average precision", self.average_precision, &about),
        ];
        let figures = figures
            .map(|(name, figure, remark)| format!(" {name:<18} {:>7}  {remark}", shown(figure)).trim_end().to_owned());
        let class_row = |class: &ClassFigures| {
            let mut cells = vec![printable(&class.name), class.rows.to_string(), class.predicted.to_string()];
            cells.extend([class.precision, class.recall, class.f1].map(shown));
            cells
        };
        let header = ["class", "rows", "predicted", "precision", "recall", "F1"];
        let classes = plain_table(&header, 1..header.len(), self.classes.iter().map(class_row));
        let left_out = match self.unlabelled_rows {
            0 => String::new(),
            rows => format!(" ({rows} more have none, and were left out)"),
        };
        format!(
            "{} rows with a class in `{}`{left_out}\n\n{}\n\n{classes}",
            self.rows,
            printable(&self.label),
            figures.join("\n")
        )
    }
}
