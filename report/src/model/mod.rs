//! The report on one model, for those who run a review queue and those who audit them.

mod calibration;
mod classes;
mod columns;
mod decisions;
mod disclosure;
mod gains;
mod members;
mod quality;
mod rows;
mod savings;

pub use classes::ClassResult;
use jam_model::text::{counted, with_commas};
use jam_model::{Model, Summary};
use maud::{Markup, html};
pub use rows::{Labelled, Rows};

use crate::drift;
use crate::page::Page;
use crate::words::{message, name, term};

pub struct Report<'a> {
    pub title: &'a str,
    pub model: &'a Model,
    /// The rows of a file, to set against the model.
    pub rows: Option<&'a Rows>,
}

/// Whether this is the copy of a model that one site has fetched, which holds no figures of the others.
fn is_site_copy(summary: &Summary) -> bool {
    summary.class_rows.is_empty() && summary.sites.len() == 1
}

impl Report<'_> {
    /// One file that needs nothing else. The same model and rows give the same bytes.
    pub fn page(&self) -> String {
        Page { title: self.title, bar: html! { span.faint { "Model report" } }, main: self.body(), is_live: false }
            .render()
    }

    pub(crate) fn body(&self) -> Markup {
        let Self { model, rows, .. } = *self;
        let summary = &model.summary;
        let sections = [
            ("gains", "Gains", Some(gains::section(summary))),
            ("held-out", "Quality", Some(quality::held_out(summary))),
            ("decisions", "Decisions", decisions::section(summary)),
            (
                "file",
                "On your rows",
                rows.and_then(|rows| Some(quality::on_file(summary, &rows.name, rows.labelled.as_ref()?))),
            ),
            ("members", "Members", Some(members::weights(summary))),
            ("columns", "Columns", Some(columns::section(model, rows))),
            ("rules", "Rules", members::rules(model)),
            ("drift", "Drift", rows.map(|rows| drift_section(model, rows))),
            ("disclosure", "What left each site", Some(disclosure::section(summary))),
            ("record", "Record", Some(record(model))),
        ];
        let sections =
            Vec::from_iter(sections.into_iter().filter_map(|(id, link, content)| Some((id, link, content?))));
        html! {
            h1 { (name(self.title)) }
            p.faint { (origin(summary)) }
            nav.contents aria-label="Contents" { @for (id, link, _) in &sections { a href={ "#" (id) } { (link) } } }
            @for (id, _, content) in &sections { section id=(id) { (content) } }
        }
    }
}

fn origin(summary: &Summary) -> Markup {
    let (rows, columns) = (counted(summary.rows, "row"), counted(summary.columns.len() as u64, "column"));
    let sites = summary.sites_learned_from() as u64;
    html! {
        "A model of " (term(&summary.label))
        @if is_site_copy(summary) {
            " from " (columns) ". This is the copy of " (name(&summary.sites[0].name)) ", which gave " (rows)
            ". It scores as the original does, and holds no figures of other sites."
        } @else {
            ", learned from " (rows) " and " (columns) " at " (counted(sites, "site")) "."
        }
        @if let Some(day) = &summary.last_day { " Its newest rows are from " span.whole { (day) } "." }
    }
}

fn drift_section(model: &Model, rows: &Rows) -> Markup {
    let (indexes, count) = (rows.drift(&model.encoding), counted(rows.count(), "row"));
    html! {
        h2 { "Drift in " (name(&rows.name)) }
        @if indexes.is_empty() {
            p { "With " (count) ", chance alone would look like drift, so none is measured." }
        } @else {
            (drift::columns(&format!("these {count}"), &indexes))
        }
        @if rows.labelled.is_none() {
            p.note { "They have no classes in a column " (term(&model.summary.label)) ", so the model's quality on them is not known." }
        }
    }
}

fn record(model: &Model) -> Markup {
    let summary = &model.summary;
    html! {
        h2 { "For the record" }
        p {
            "The model's fingerprint is " code { (model.fingerprint()) } ", which a server shows for it in " code { "/metrics" }
            ". It was trained with the seed " (summary.seed) ", in " (with_commas(summary.round_trips)) " round trips. "
            "Jamboree " (env!("CARGO_PKG_VERSION")) " wrote this report."
        }
        @if !summary.notices.is_empty() {
            h3 { "Notes from training" }
            ul { @for notice in &summary.notices { li { (message(notice)) } } }
        }
    }
}
