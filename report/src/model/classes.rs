//! Class by class, for a model that has no one class to find.

use jam_model::Summary;
use jam_model::text::with_commas;
use maud::{Markup, html};

use crate::chart::bar;
use crate::parts::{Tone, folded_table};
use crate::words::{name, or_nothing, percent};

const CLASSES_SHOWN: usize = 10;

/// How one class fares when each row gets its likeliest.
pub struct ClassResult {
    pub name: String,
    pub rows: u64,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub average_precision: Option<f64>,
}

pub fn in_training(summary: &Summary) -> Markup {
    let mut classes: Vec<(&String, u64)> = summary.classes.iter().zip(summary.class_rows.iter().copied()).collect();
    classes.sort_by_key(|&(_, rows)| std::cmp::Reverse(rows));
    let all = summary.class_rows.iter().map(|&rows| rows as f64).sum::<f64>();
    let row = |(class, rows): (&String, u64)| {
        let share = rows as f64 / all;
        html! { th { (name(class)) } td.number { (with_commas(rows)) } td.number { (percent(share)) } td.drawn { (bar(share, Tone::Main)) } }
    };
    let head = html! { th { "Class" } th.number { "Training rows" } th.number { "Share" } th.drawn {} };
    folded_table(&head, &Vec::from_iter(classes.into_iter().map(row)), CLASSES_SHOWN, "classes")
}

pub fn on_file(classes: &[ClassResult]) -> Markup {
    let mut classes: Vec<&ClassResult> = classes.iter().collect();
    classes.sort_by_key(|class| std::cmp::Reverse(class.rows));
    let head = html! {
        th { "Class" } th.number { "Rows" } th.number { "Found (recall)" } th.drawn.wide {}
        th.number { "Right when named (precision)" } th.number.wide { "Average precision" }
    };
    let row = |class: &ClassResult| {
        html! {
            th { (name(&class.name)) }
            td.number { (with_commas(class.rows)) }
            td.number { (or_nothing(class.recall, percent)) }
            td.drawn.wide { (bar(class.recall.unwrap_or(0.0), Tone::Main)) }
            td.number { (or_nothing(class.precision, percent)) }
            td.number.wide { (or_nothing(class.average_precision, |precision| format!("{precision:.3}"))) }
        }
    };
    folded_table(&head, &Vec::from_iter(classes.into_iter().map(row)), CLASSES_SHOWN, "classes")
}
