//! When a row is reviewed or blocked, and what comes of that.

use jam_model::{Count, CurvePoint, Decision, Figures, Outcome, Summary, Thresholds};
use maud::{Markup, html};

use super::savings;
use crate::parts::{decision_badge, folded_table, table};
use crate::words::{message, name, percent, score, whole};

const SITES_SHOWN: usize = 6;
/// The shares of rows that a team might have the staff to look at.
const WORKLOADS: [f64; 8] = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2];

pub fn section(summary: &Summary) -> Option<Markup> {
    let (decisions, figures) = (summary.thresholds.as_ref(), summary.figures());
    let own_row = |(site, thresholds): (&String, &Thresholds)| {
        html! { th { (name(site)) } @for rule in thresholds.describe() { td.prose { (message(&rule)) } } }
    };
    let content = html! {
        h2 { "Decisions" }
        @if let Some(decisions) = decisions {
            @let [review, block] = decisions.common.describe();
            ul { li { strong { "Block" } " " (message(&block)) "." } li { strong { "Review" } " " (message(&review)) "." } }
            @if !decisions.sites.is_empty() {
                @let head = html! { th { "Site with its own" } th { "Review" } th { "Block" } };
                (folded_table(&head, &Vec::from_iter(decisions.sites.iter().map(own_row)), SITES_SHOWN, "sites"))
            }
        }
        @if let Some(figures) = figures {
            p.note {
                @if decisions.is_some() && figures.outcome.is_none() {
                    "These thresholds were set after training, so what they block and review has not been counted. To count it, give "
                    code { "jam report" } " a file of labelled rows. "
                }
                "The results below are on the held-out rows. A threshold that was chosen on them will do a little worse on new ones."
            }
            (results(figures))
            @if figures.money.is_none() {
                p.note { "To see the money saved at each threshold, train with " code { "--amount COLUMN --review-cost X" } "." }
            }
        }
    };
    (decisions.is_some() || figures.is_some()).then_some(content)
}

/// What the model's thresholds, and others, do to the rows behind `figures`.
pub fn results(figures: &Figures) -> Markup {
    html! {
        @if let Some(outcome) = &figures.outcome { (confusion(outcome, figures)) }
        @if let Some(money) = &figures.money { (savings::part(money, &figures.curve)) }
        (other_thresholds(figures))
    }
}

fn confusion(outcome: &Outcome, figures: &Figures) -> Markup {
    let head = html! {
        th { "Decision" } th.number { "Cases" } th.number { "Others" } th.number.wide { "Share of rows" }
        th.number { "Share of cases" } @if figures.days.is_some() { th.number.wide { "Rows a day" } }
    };
    let row = |(decision, Count { positives, negatives })| {
        html! {
            td { (decision_badge(decision)) }
            td.number { (whole(positives)) }
            td.number { (whole(negatives)) }
            td.number.wide { (percent((positives + negatives) / (figures.positives + figures.negatives))) }
            td.number { (percent(positives / figures.positives)) }
            @if let Some(days) = figures.days { td.number.wide { (whole((positives + negatives) / f64::from(days))) } }
        }
    };
    let decisions =
        [(Decision::Block, outcome.block), (Decision::Review, outcome.review), (Decision::Allow, outcome.allow)];
    table(&head, &decisions.map(row))
}

fn other_thresholds(figures: &Figures) -> Markup {
    let all = figures.positives + figures.negatives;
    let within = |share: &f64| figures.curve.iter().rfind(|point| point.weight() <= share * all);
    let mut points: Vec<&CurvePoint> = WORKLOADS.iter().filter_map(within).collect();
    points.dedup();
    let head = html! {
        th { "From a score of" } th.number { "Rows alerted" } th.number { "Cases caught" } th.number { "Precision" }
        @if figures.money.is_some() { th.number { "Saved" } }
    };
    let row = |point: &CurvePoint| {
        html! {
            td { (score(point.threshold.into())) }
            td.number { (percent(point.weight() / all)) }
            td.number { (percent(point.positives / figures.positives)) }
            td.number { (percent(point.precision())) }
            @if figures.money.is_some() { td.number { (whole(point.saved)) } }
        }
    };
    let rows: Vec<Markup> = points.into_iter().map(row).collect();
    html! { @if !rows.is_empty() { details { summary { "What other thresholds would do" } (table(&head, &rows)) } } }
}
