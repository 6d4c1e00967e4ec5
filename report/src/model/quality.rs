//! How good the model is, on the rows that were held out and on those of a file.

use jam_model::text::{counted, with_commas};
use jam_model::{CurvePoint, Decision, Estimate, Figures, Summary, Validation};
use maud::{Markup, html};

use super::{Labelled, calibration, classes, decisions, is_site_copy};
use crate::chart::{Axis, Chart, Dot};
use crate::parts::{decision_tone, tile};
use crate::words::{message, name, number, percent, term, whole};

pub fn held_out(summary: &Summary) -> Markup {
    html! {
        h2 { "How good the model is" }
        @if let Some(validation) = &summary.validation {
            p { (method(validation)) @for line in summary.split.lines() { " " (message(&line)) "." } }
            @if let Some(figures) = &validation.figures { (ranking(summary, figures, !summary.split.class_weights.is_empty())) } @else { (overall(validation)) }
            @if let Some(paired) = &summary.against_serving {
                p {
                    "On " (counted(paired.rows, "held-out row")) " newer than " (paired.newer_than) ", its log loss was "
                    (number(paired.log_loss, 3)) ", against " (number(paired.serving_log_loss, 3)) " for the version then serving."
                }
            }
            @if validation.figures.is_none() || summary.classes.len() > 2 { (classes::in_training(summary)) }
            @if summary.positive.is_none() {
                p.note { "Curves and thresholds are about one class. Name it with " code { "jam train --positive CLASS" } "." }
            }
        } @else {
            p {
                @if is_site_copy(summary) { "A site's copy holds no figures over all sites." }
                @else { "No rows were held out in training, so the model holds no figures on its quality." }
                " To measure it, give " code { "jam report" } " a file of labelled rows that it has not learned from."
            }
        }
    }
}

fn method(validation: &Validation) -> Markup {
    html! {
        "These figures come from " (counted(validation.rows, "row")) " that were held out"
        @if validation.folds > 1 { " in turn, in " (validation.folds) " folds" }
        ". Each was scored at its own site by members that had not learned from it, and only sums of the results left."
    }
}

fn overall(validation: &Validation) -> Markup {
    html! {
        dl.tiles {
            (loss_and_accuracy(validation.log_loss, validation.accuracy))
            @for (title, figure) in [("Average precision", validation.average_precision), ("ROC AUC", validation.roc_auc)] {
                @if let Some(figure) = figure { (tile(title, three_places(figure), "1 is perfect")) }
            }
        }
    }
}

fn loss_and_accuracy(log_loss: f64, accuracy: f64) -> Markup {
    html! {
        (tile("Accuracy", percent(accuracy), "of rows get their true class"))
        (tile("Log loss", number(log_loss, 3), "lower is better"))
    }
}

pub fn on_file(summary: &Summary, file: &str, labelled: &Labelled) -> Markup {
    html! {
        h2 { "How it does on " (name(file)) }
        p {
            "These figures come from its " (counted(labelled.rows, "labelled row")) ". "
            "They flatter the model if it learned from any of them."
            @if labelled.unknown_class_rows > 0 {
                " Rows of a class that it never saw (" (with_commas(labelled.unknown_class_rows)) ") count only against its accuracy."
            }
        }
        @if let Some(figures) = &labelled.figures {
            (ranking(summary, figures, labelled.is_weighted))
            (decisions::results(figures))
        } @else {
            dl.tiles { (loss_and_accuracy(labelled.log_loss, labelled.accuracy)) }
        }
        @if labelled.figures.is_none() || summary.classes.len() > 2 { (classes::on_file(&labelled.classes)) }
    }
}

fn three_places(figure: f64) -> String {
    format!("{figure:.3}")
}

fn estimate_tile(title: &str, estimate: Estimate, show: fn(f64) -> String) -> Markup {
    let interval = estimate
        .interval
        .filter(|[low, high]| low < high)
        .map(|[low, high]| format!("{} to {}", show(low), show(high)));
    tile(title, show(estimate.value), interval.unwrap_or_else(|| "no interval".into()))
}

/// The positive class, such as `fraud` = `yes`.
fn positive(summary: &Summary) -> Markup {
    term(&format!("{} = {}", summary.label, summary.positive.as_deref().unwrap_or_default()))
}

fn ranking(summary: &Summary, figures: &Figures, is_weighted: bool) -> Markup {
    let base_rate = figures.positives / (figures.positives + figures.negatives);
    html! {
        p {
            @if is_weighted { "Counted by their weights, " }
            (whole(figures.positives)) " of them (" (percent(base_rate)) ") are " strong { "cases" } ", with " (positive(summary)) "."
            @if let Some(at) = figures.recall_at.last() {
                " If it may raise false alarms on " (percent(at.false_positive_rate)) " of the others, the model catches "
                strong { (percent(at.recall.value)) } " of the cases."
            }
        }
        dl.tiles {
            (estimate_tile("Average precision", figures.average_precision, three_places))
            (estimate_tile("ROC AUC", figures.roc_auc, three_places))
            (estimate_tile("Log loss", figures.log_loss, |loss| number(loss, 3)))
            @for at in &figures.recall_at {
                (estimate_tile(&format!("Caught at {} false alarms", percent(at.false_positive_rate)), at.recall, percent))
            }
            @let top = figures.precision_at_k;
            (estimate_tile(&format!("Cases in the top {}", with_commas(top.k.into())), top.precision, percent))
            @if let Some(cards) = figures.card_precision_at_k {
                (estimate_tile(&format!("Cases among a day's top {} cards", with_commas(cards.k.into())), cards.precision, percent))
            }
        }
        p.note { "Under each figure is its 95% interval." }
        div.pair {
            div {
                h3 { "Precision and recall" }
                (precision_recall(figures, base_rate))
                p.note {
                    "A lower threshold catches more cases, and raises more false alarms. Average precision is the area under "
                    "the curve, and the dashed line is what picking rows at random would give."
                    @if summary.thresholds.as_ref().is_some_and(|decisions| decisions.common.by_amount.is_some()) {
                        " Reviews go by the amount too, so their dot lies off the curve."
                    }
                }
            }
            div { h3 { "Calibration" } (calibration::chart(figures, base_rate)) }
        }
    }
}

fn precision_recall(figures: &Figures, base_rate: f64) -> Chart {
    let place = |point: &CurvePoint| [point.positives / figures.positives, point.precision()];
    let mut line: Vec<[f64; 2]> = figures.curve.iter().map(place).collect();
    line.splice(..0, line.first().map(|&[_, precision]| [0.0, precision]));
    let dot = |(decision, positives, negatives): (Decision, f64, f64)| {
        let at = place(&CurvePoint { positives, negatives, ..CurvePoint::default() });
        let hint = format!("catches {}, with a precision of {}", percent(at[0]), percent(at[1]));
        (positives + negatives > 0.0).then_some(Dot { at, tone: decision_tone(decision), label: decision.name(), hint })
    };
    let decided = figures.outcome.into_iter().flat_map(|outcome| {
        let (block, review) = (outcome.block, outcome.review);
        let alerts = (Decision::Review, block.positives + review.positives, block.negatives + review.negatives);
        let alerts = (review.positives + review.negatives > 0.0).then_some(alerts);
        alerts.into_iter().chain([(Decision::Block, block.positives, block.negatives)])
    });
    Chart {
        guide: vec![[0.0, base_rate], [1.0, base_rate]],
        dots: decided.filter_map(dot).collect(),
        ..Chart::new(
            Axis::shares("Share of cases caught (recall)"),
            Axis::shares("Share of alerts that are cases (precision)"),
            line,
        )
    }
}
