//! How far some rows have moved from the training rows, given each column's population stability index.

use jam_model::text::counted;
use maud::{Markup, html};

use crate::chart::bar;
use crate::parts::{Tone, badge, folded_table};
use crate::words::{listed, name};

/// The customary limits of the index.
const MOVED: f64 = 0.1;
const SHIFTED: f64 = 0.25;
const COLUMNS_SHOWN: usize = 10;

fn verdict(index: f64) -> (Tone, &'static str) {
    match index {
        SHIFTED.. => (Tone::Bad, "large shift"),
        MOVED.. => (Tone::Warn, "some shift"),
        _ => (Tone::Good, "stable"),
    }
}

pub fn has_shifted(indexes: &[(String, f64)]) -> bool {
    indexes.iter().any(|(_, index)| *index >= MOVED)
}

/// The verdict on the column that has moved most.
pub fn worst(indexes: &[(String, f64)]) -> Option<Markup> {
    let (column, index) = indexes.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let (tone, text) = verdict(*index);
    Some(html! { (badge(tone, text)) @if *index >= MOVED { span.wide.faint { " in " (name(column)) } } })
}

/// A sentence about `rows`, and a table with the columns that have moved most at its top.
pub fn columns(rows: &str, indexes: &[(String, f64)]) -> Markup {
    let mut ranked: Vec<&(String, f64)> = indexes.iter().collect();
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    let moved = Vec::from_iter(ranked.iter().filter(|(_, index)| *index >= MOVED).map(|(column, _)| column.as_str()));
    let head = html! { th { "Column" } th.number { "Index" } th.drawn.wide {} th { "Verdict" } };
    let row = |(column, index): &(String, f64)| {
        let (tone, text) = verdict(*index);
        html! {
            th { (name(column)) }
            td.number { (format!("{index:.3}")) }
            td.drawn.wide { (bar(index / (2.0 * SHIFTED), tone)) }
            td { (badge(tone, text)) }
        }
    };
    html! {
        p {
            @if moved.is_empty() {
                "In " (rows) ", every column is spread much as it was in training."
            } @else {
                "In " (rows) ", " (moved.len()) " of " (counted(indexes.len() as u64, "column"))
                @if moved.len() == 1 { " has" } @else { " have" } " shifted since training: " (listed(moved, 4)) ". "
                "Check that the feed is sound. If the rows have really changed, train again on newer ones."
            }
        }
        (folded_table(&head, &Vec::from_iter(ranked.into_iter().map(row)), COLUMNS_SHOWN, "columns"))
        p.note {
            "The population stability index compares the shares of rows in about ten ranges of a column. By custom, under "
            (MOVED) " is stable and over " (SHIFTED) " is a large shift. Of a time column, only the share of empty cells counts."
        }
    }
}
