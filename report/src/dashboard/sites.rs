//! Sites and their health.

use maud::{Markup, html};

use crate::parts::{Tone, badge, folded_table};
use crate::words::{NOTHING, listed, name, span};

const SITES_SHOWN: usize = 12;

/// The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Offline,
    /// Its link has broken, and a job would still wait for it.
    Reconnecting,
    Connected,
}

pub struct Site {
    pub name: String,
    pub health: Health,
    /// How long its health has been as it is, or how long the coordinator has run.
    pub seconds: u64,
    /// Since the coordinator started.
    pub broken_links: u64,
    /// Until its certificate expires. `None` if none is known.
    pub valid_seconds: Option<u64>,
    /// Those whose serving version it took part in.
    pub models: Vec<String>,
}

pub fn list(sites: &[Site]) -> Markup {
    let has_certificates = sites.iter().any(|site| site.valid_seconds.is_some());
    let head = html! {
        th { "Site" } th { "Health" } th.number { "Broken links" }
        @if has_certificates { th.wide { "Certificate" } }
        th.wide { "Part of" }
    };
    let row = |site: &Site| {
        let health = match site.health {
            Health::Offline => badge(Tone::Bad, "offline"),
            Health::Reconnecting => badge(Tone::Warn, "reconnecting"),
            Health::Connected => badge(Tone::Good, "connected"),
        };
        html! {
            th { (name(&site.name)) }
            td { (health) " " span.faint.whole { "for " (span(site.seconds)) } }
            td.number { (site.broken_links) }
            @if has_certificates {
                td.wide { @match site.valid_seconds {
                    None => (NOTHING),
                    Some(0) => (badge(Tone::Bad, "expired")),
                    Some(seconds) => { (span(seconds)) " left" },
                } }
            }
            td.wide.prose { @if site.models.is_empty() { (NOTHING) } (listed(site.models.iter().map(String::as_str), 3)) }
        }
    };
    let mut sites: Vec<&Site> = sites.iter().collect();
    sites.sort_by_key(|site| (site.health, &site.name));
    html! {
        section #sites {
            h2 { "Sites" }
            @if sites.is_empty() {
                p.faint { "No site has connected yet. Start " code { "jam agent" } " at each one." }
            } @else {
                (folded_table(&head, &Vec::from_iter(sites.into_iter().map(row)), SITES_SHOWN, "sites"))
            }
        }
    }
}
