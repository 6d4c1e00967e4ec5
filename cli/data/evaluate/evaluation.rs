//! A model's figures on the rows of a file, as JSON and as text.

use jam_learn::metrics::{Measured, Request, average_precision, roc_auc};
use jam_model::text::{counted, printable, with_commas};
use jam_model::{Cost, Figures, Scorer, Thresholds};
use rayon::prelude::*;
use serde::Serialize;

use super::labelled::Labelled;
use crate::models::figures::{self, plain, shown};
use crate::print::aligned;

/// Counts are of rows. Every other figure is weighted, if the rows are.
#[derive(Serialize)]
pub struct Evaluation {
    pub label: String,
    pub positive: Option<String>,
    /// The column of weights, if any was not 1.
    pub weight: Option<String>,
    /// Those that the figures are about.
    pub rows: u64,
    pub unlabelled_rows: u64,
    /// Of a class that the model never saw. They are in no figure.
    pub unknown_class_rows: u64,
    /// Outside the period, or with a weight of 0.
    pub left_out_rows: u64,
    pub log_loss: f64,
    pub brier_score: f64,
    pub accuracy: f64,
    pub balanced_accuracy: Option<f64>,
    /// For the positive class, or without one the mean over classes.
    pub roc_auc: Option<f64>,
    pub average_precision: Option<f64>,
    pub classes: Vec<ClassFigures>,
    /// For each true class, how many rows were given each class.
    pub confusion: Vec<Vec<u64>>,
    pub thresholds: Option<Thresholds>,
    pub figures: Option<Figures>,
    /// For comparing it with another model.
    #[serde(skip)]
    pub(super) measured: Measured,
}

#[derive(Serialize)]
pub struct ClassFigures {
    pub name: String,
    pub rows: u64,
    pub predicted: u64,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Option<f64>,
    pub roc_auc: Option<f64>,
    pub average_precision: Option<f64>,
}

fn ratio(part: f64, whole: f64) -> Option<f64> {
    (whole > 0.0).then(|| part / whole)
}

impl Evaluation {
    /// `None` if no row has a class.
    pub fn new(scorer: &Scorer, label: &str, rows: Labelled, review_cost: Option<f64>, asked: Request) -> Option<Self> {
        let Labelled { outcomes, scored, side, .. } = rows;
        let (summary, thresholds) = (scorer.summary(), scorer.thresholds().cloned());
        let cost = side.amount.zip(review_cost).map(|(amount, review_cost)| Cost { amount, review_cost });
        let request = Request { cost, thresholds: thresholds.clone(), by_card: side.group.is_some(), ..asked };
        let (measured, (confusion, weighted, log_loss, brier_score)) = rayon::join(
            || Measured::of_rows(scored, &request),
            || (outcomes.confusion(), outcomes.weighted_confusion(), outcomes.log_loss(), outcomes.brier_score()),
        );
        let measured = measured?;
        let of_class = |(class, name): (usize, &String)| {
            let (right, groups) = (weighted[class][class], outcomes.groups(class));
            let (held, given) = (weighted[class].iter().sum(), weighted.iter().map(|given| given[class]).sum());
            ClassFigures {
                name: name.clone(),
                rows: confusion[class].iter().sum(),
                predicted: confusion.iter().map(|given| given[class]).sum(),
                precision: ratio(right, given),
                recall: ratio(right, held),
                f1: ratio(2.0 * right, held + given),
                roc_auc: roc_auc(&groups),
                average_precision: average_precision(&groups),
            }
        };
        let classes: Vec<ClassFigures> = summary.classes.par_iter().enumerate().map(of_class).collect();
        let mean = |figure: fn(&ClassFigures) -> Option<f64>| {
            let known: Vec<f64> = classes.iter().filter_map(figure).collect();
            ratio(known.iter().sum(), known.len() as f64)
        };
        let overall = |figure: fn(&ClassFigures) -> Option<f64>| {
            summary.positive_class().map_or_else(|| mean(figure), |class| figure(&classes[class]))
        };
        Some(Self {
            label: label.to_owned(),
            positive: summary.positive.clone(),
            weight: side.weight,
            rows: measured.rows,
            unlabelled_rows: rows.unlabelled_rows,
            unknown_class_rows: rows.unknown_class_rows,
            left_out_rows: rows.left_out_rows,
            log_loss,
            brier_score,
            accuracy: measured.accuracy,
            balanced_accuracy: mean(|class| class.recall),
            roc_auc: overall(|class| class.roc_auc),
            average_precision: overall(|class| class.average_precision),
            classes,
            confusion,
            thresholds,
            figures: measured.figures.clone(),
            measured,
        })
    }

    pub fn text(&self) -> String {
        let mut lines = vec![
            figures::line("log loss", self.measured.log_loss, "lower is better"),
            plain("Brier score", Some(self.brier_score), "lower is better"),
            plain("accuracy", Some(self.accuracy), ""),
            plain("balanced accuracy", self.balanced_accuracy, ""),
        ];
        match &self.figures {
            Some(found) => lines.extend(figures::lines(found)),
            None => {
                let remark = if self.positive.is_some() { "" } else { "mean over classes" };
                lines.push(plain("average precision", self.average_precision, remark));
                lines.push(plain("ROC AUC", self.roc_auc, remark));
            }
        }
        let class_row = |class: &ClassFigures| {
            let is_positive = Some(&class.name) == self.positive.as_ref();
            let name = printable(&class.name) + if is_positive { " (positive)" } else { "" };
            let mut cells = vec![name, with_commas(class.rows), with_commas(class.predicted)];
            cells.extend([class.precision, class.recall, class.f1].map(shown));
            cells
        };
        let header = ["Class", "Rows", "Predicted", "Precision", "Recall", "F1"];
        let mut paragraphs = vec![
            self.heading(),
            figures::table(lines),
            aligned(&header, 1..header.len(), self.classes.iter().map(class_row)),
        ];
        paragraphs
            .extend(self.thresholds.iter().map(|thresholds| figures::decisions(thresholds, self.figures.as_ref())));
        paragraphs.join("\n\n")
    }

    fn heading(&self) -> String {
        let mut text = format!("{} with a class in `{}`", counted(self.rows, "row"), printable(&self.label));
        text.extend(self.weight.iter().map(|weight| format!(", weighted by `{}`", printable(weight))));
        let causes = [
            (self.unlabelled_rows, "without a class"),
            (self.unknown_class_rows, "of a class that the model lacks"),
            (self.left_out_rows, "outside the period or weightless"),
        ];
        let causes = causes.iter().filter(|(rows, _)| *rows > 0);
        let causes: Vec<String> = causes.map(|(rows, cause)| format!("{} {cause}", with_commas(*rows))).collect();
        if causes.is_empty() { text } else { format!("{text} (left out: {})", causes.join(", ")) }
    }
}
