//! A model's figures on labelled rows.

use jam_learn::metrics::{Measured, Request, average_precision, roc_auc};
use jam_model::{Cost, Figures, Scorer, Thresholds};
use rayon::prelude::*;
use serde::Serialize;

use super::labelled::Labelled;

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
    pub measured: Measured,
    #[serde(skip)]
    pub notices: Vec<String>,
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
    pub(crate) fn new(
        scorer: &Scorer,
        label: &str,
        rows: Labelled,
        review_cost: Option<f64>,
        asked: Request,
    ) -> Option<Self> {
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
            notices: rows.notices,
        })
    }
}
