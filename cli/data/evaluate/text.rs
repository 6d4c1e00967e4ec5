//! An evaluation, to be read.

use jam_api::{ClassFigures, Evaluation};
use jam_model::text::{counted, printable, with_commas};

use crate::models::figures::{self, plain, shown};
use crate::print::aligned;

pub fn text(evaluation: &Evaluation) -> String {
    let mut lines = vec![
        figures::line("log loss", evaluation.measured.log_loss, "lower is better"),
        plain("Brier score", Some(evaluation.brier_score), "lower is better"),
        plain("accuracy", Some(evaluation.accuracy), ""),
        plain("balanced accuracy", evaluation.balanced_accuracy, ""),
    ];
    match &evaluation.figures {
        Some(found) => lines.extend(figures::lines(found)),
        None => {
            let remark = if evaluation.positive.is_some() { "" } else { "mean over classes" };
            lines.push(plain("average precision", evaluation.average_precision, remark));
            lines.push(plain("ROC AUC", evaluation.roc_auc, remark));
        }
    }
    let class_row = |class: &ClassFigures| {
        let is_positive = Some(&class.name) == evaluation.positive.as_ref();
        let name = printable(&class.name) + if is_positive { " (positive)" } else { "" };
        let mut cells = vec![name, with_commas(class.rows), with_commas(class.predicted)];
        cells.extend([class.precision, class.recall, class.f1].map(shown));
        cells
    };
    let header = ["Class", "Rows", "Predicted", "Precision", "Recall", "F1"];
    let mut paragraphs = vec![
        heading(evaluation),
        figures::table(lines),
        aligned(&header, 1..header.len(), evaluation.classes.iter().map(class_row)),
    ];
    paragraphs.extend(
        evaluation.thresholds.iter().map(|thresholds| figures::decisions(thresholds, evaluation.figures.as_ref())),
    );
    paragraphs.join("\n\n")
}

fn heading(evaluation: &Evaluation) -> String {
    let mut text = format!("{} with a class in `{}`", counted(evaluation.rows, "row"), printable(&evaluation.label));
    text.extend(evaluation.weight.iter().map(|weight| format!(", weighted by `{}`", printable(weight))));
    let causes = [
        (evaluation.unlabelled_rows, "without a class"),
        (evaluation.unknown_class_rows, "of a class that the model lacks"),
        (evaluation.left_out_rows, "outside the period or weightless"),
    ];
    let causes = causes.iter().filter(|(rows, _)| *rows > 0);
    let causes: Vec<String> = causes.map(|(rows, cause)| format!("{} {cause}", with_commas(*rows))).collect();
    if causes.is_empty() { text } else { format!("{text} (left out: {})", causes.join(", ")) }
}
