//! What left each site.

use std::collections::BTreeMap;

use indicatif::DecimalBytes;
use jam_model::text::counted;
use jam_model::{SiteState, SiteSummary, Summary, Terms};
use maud::{Markup, html};

use super::is_site_copy;
use crate::parts::folded_table;
use crate::words::{listed, name};

const SITES_SHOWN: usize = 12;

/// One line for each set of terms that some site declared.
fn terms(sites: &[SiteSummary]) -> Markup {
    let mut declared: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for site in sites {
        let Some(Terms { share, cohort, min_peers }) = &site.terms else { continue };
        declared.entry((share, *cohort, *min_peers)).or_default().push(&site.name);
    }
    html! {
        @for ((share, cohort, min_peers), names) in declared {
            p {
                "The terms of " @if names.len() == sites.len() && names.len() > 1 { "every site" } @else { (listed(names, sites.len())) }
                " were " code { "--share " (share) }
                @if cohort > 1 { ", with no part of a model describing fewer than " (cohort) " rows" }
                @if min_peers > 0 { ", and sums only under masks with at least " (counted(min_peers.into(), "other site")) }
                "."
            }
        }
    }
}

/// Whether it sent models with `--cohort` off, in which a neighbour, a leaf or a rule can be one row.
fn may_have_sent_rows(summary: &Summary, site: &SiteSummary) -> bool {
    let sent_models =
        summary.detector.is_some() || summary.members.iter().any(|member| member.site.as_ref() == Some(&site.name));
    sent_models && site.terms.as_ref().is_some_and(|terms| terms.cohort <= 1 && terms.share != "sums")
}

pub fn section(summary: &Summary) -> Markup {
    let unguarded = summary.sites.iter().filter(|site| may_have_sent_rows(summary, site));
    let unguarded = Vec::from_iter(unguarded.map(|site| site.name.as_str()));
    let head = html! { th { "Site" } th.number { "Sent" } th { "Its own models that left" } };
    let row = |site: &SiteSummary| {
        let own = summary.members.iter().filter(|member| member.site.as_ref() == Some(&site.name));
        let own: Vec<&str> = own.map(|member| member.learner.as_str()).collect();
        html! {
            th { (name(&site.name)) }
            @if site.state == SiteState::Lost {
                td.number { "unknown" } td.prose { "it dropped out; its audit log has what it sent until then" }
            } @else {
                td.number { (DecimalBytes(site.bytes_sent)) } td.prose { @if own.is_empty() { "none" } (listed(own, 20)) }
            }
        }
    };
    html! {
        h2 { "What left each site" }
        p {
            @if unguarded.is_empty() {
                strong { "No row left " @if is_site_copy(summary) { "this" } @else { "any" } " site." }
            } @else {
                strong.bad { "Single rows may have left " (listed(unguarded, SITES_SHOWN)) "." }
                " With " code { "--cohort 1" } ", a site's own models can hold or describe them."
            }
            " A site that took part sent:"
        }
        ul {
            li { "its number of rows, and the names of its classes, its columns and their common categories;" }
            li { "sums over its rows, to agree on ranges of values, to train the joint members and to weigh and test all members;" }
            li { "its own models, if the table lists any or the combiner has arbiters, which the other sites saw too;" }
            @if summary.detector.is_some() {
                li { "means of groups of its rows, for the novelty output, unless it shared only sums;" }
            }
            li { "its own figures, alone and together, and any notes about its columns." }
        }
        (folded_table(&head, &Vec::from_iter(summary.sites.iter().map(row)), SITES_SHOWN, "sites"))
        p { "Sums go out at every step of training, so a site can send more bytes than its rows take up." }
        (terms(&summary.sites))
        p.note {
            "Agents that join a coordinator mask their sums, so that it sees only totals over the sites. Files trained on one "
            "machine, and shards of one owner's data, are not masked, and such shards name their rare categories too. "
            "A total can still describe a single rare row: this is not differential privacy. "
            "An agent that keeps state logs each message before it leaves, and " code { "jam audit" } " adds up that log."
        }
    }
}
