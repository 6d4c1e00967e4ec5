//! The pieces that pages are made of.

use jam_model::Decision;
use maud::{Markup, Render, html};

/// A colour with a meaning. Words always say the same, for those who cannot see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Main,
    Good,
    Warn,
    Bad,
    Faint,
}

impl Render for Tone {
    fn render_to(&self, buffer: &mut String) {
        buffer.push_str(match self {
            Self::Main => "main",
            Self::Good => "good",
            Self::Warn => "warn",
            Self::Bad => "bad",
            Self::Faint => "faint",
        });
    }
}

pub fn badge(tone: Tone, text: &str) -> Markup {
    html! { span class={ "badge " (tone) } { (text) } }
}

pub fn decision_tone(decision: Decision) -> Tone {
    match decision {
        Decision::Allow => Tone::Good,
        Decision::Review => Tone::Warn,
        Decision::Block => Tone::Bad,
    }
}

pub fn decision_badge(decision: Decision) -> Markup {
    badge(decision_tone(decision), decision.name())
}

/// One large figure, for a `dl.tiles`.
pub fn tile(title: &str, figure: impl Render, remark: impl Render) -> Markup {
    html! { div { dt { (title) } dd { (figure) small { (remark) } } } }
}

pub fn table(head: &Markup, rows: &[Markup]) -> Markup {
    html! { div.table { table { thead { tr { (head) } } tbody { @for row in rows { tr { (row) } } } } } }
}

/// A table whose rows past the first `shown` are behind a fold, unless they are very few.
pub fn folded_table(head: &Markup, rows: &[Markup], shown: usize, plural: &str) -> Markup {
    let (first, rest) = rows.split_at(if rows.len() > shown + 3 { shown } else { rows.len() });
    html! {
        (table(head, first))
        @if !rest.is_empty() {
            details { summary { (jam_model::text::with_commas(rest.len() as u64)) " more " (plural) } (table(head, rest)) }
        }
    }
}
