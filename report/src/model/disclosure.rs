//! What left each site.

use std::collections::BTreeMap;

use indicatif::DecimalBytes;
use jam_model::text::counted;
use jam_model::{SiteState, SiteSummary, Summary, Terms};
use maud::{Markup, html};

use crate::parts::folded_table;
use crate::words::{listed, name};

const SITES_SHOWN: usize = 12;

/// One line for each set of terms that some site declared.
fn terms(sites: &[SiteSummary]) -> Markup {
    let mut declared: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for site in sites {
        let Some(terms) = &site.terms else { continue };
        declared.entry(terms).or_default().push(&site.name);
    }
    html! {
        @for (&Terms { ref sums, ref share, cohort, min_peers }, names) in declared {
            p {
                "The terms of " @if names.len() == sites.len() && names.len() > 1 { "every site" } @else { (listed(names, sites.len())) }
                " were " code { "--sums " (sums) " --share " (share) }
                @if cohort > 1 { ", with no part of a model describing fewer than " (cohort) " rows" }
                @if min_peers > 0 { ", and sums only under masks with at least " (counted(min_peers.into(), "other site")) }
                "."
            }
        }
    }
}

pub fn section(summary: &Summary) -> Markup {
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
            @if let Some(disclosure) = summary.disclosure() { strong { (disclosure) } }
            " A site that took part sent:"
        }
        ul {
            li { "its number of rows, and the names of its classes, its columns and their common categories;" }
            li { "sums over its rows, to agree on ranges of values, to train the joint members and to weigh and test all members;" }
            @if summary.is_guarded() {
                li { "the splits of trees that it proposed for the joint boosters, unless it shared only sums or models;" }
            }
            li { "its own models, if the table lists any or the combiner has arbiters, which the other sites saw too, without its name;" }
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
            "Guarded sums give no formal bound, as differential privacy would. "
            "An agent that keeps state logs each message before it leaves, and " code { "jam audit" } " adds up that log."
        }
    }
}
