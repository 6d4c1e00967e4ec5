//! What the model is made of: its members' weights, and those of them that a person can read.

use jam_federate::Meta;
use jam_model::forms::Form;
use jam_model::text::{counted, describe};
use jam_model::{Member, MemberSummary, Model, Summary};
use maud::{Markup, html};

use crate::chart::bar;
use crate::parts::{Tone, folded_table, table};
use crate::words::{name, number, or_nothing};

const MEMBERS_SHOWN: usize = 12;
/// `jam inspect` prints the rest of a longer member.
const MOST_LINES: usize = 150;

pub fn weights(summary: &Summary) -> Markup {
    let mut members: Vec<&MemberSummary> = summary.members.iter().collect();
    let loss = |member: &MemberSummary| member.log_loss.unwrap_or(f64::INFINITY);
    members.sort_by(|a, b| b.weight.abs().total_cmp(&a.weight.abs()).then(loss(a).total_cmp(&loss(b))));
    let (weighted, pruned) = members.split_at(members.partition_point(|member| member.weight != 0.0));
    let has_losses = members.iter().any(|member| member.log_loss.is_some());
    let head = html! {
        th { "Member" } th.wide { "Learned from" } th.number { "Weight" } th.drawn.wide {}
        @if has_losses { th.number { "Log loss by itself" } }
    };
    let row = |member: &&MemberSummary| {
        html! {
            th { (name(&member.name)) }
            td.wide.prose { @if let Some(site) = &member.site { "the rows of " (name(site)) } @else { "sums over the sites" } }
            td.number { (format!("{:.3}", member.weight)) }
            td.drawn.wide { (bar((member.weight / members[0].weight).abs(), Tone::Main)) }
            @if has_losses { td.number { (or_nothing(member.log_loss, |loss| number(loss, 3))) } }
        }
    };
    html! {
        h2 { "Members and their weights" }
        @if weighted.is_empty() {
            p { "No member beat the classes' overall shares, so every row gets the same score." }
        } @else {
            p {
                "The score comes from " (counted(weighted.len() as u64, "member")) ". A member is a model in its own right. "
                @match summary.meta.as_ref().and_then(|meta| Some((meta, meta.parse::<Meta>().ok()?))) {
                    None | Some((_, Meta::Stack | Meta::None)) => "One with more weight has more say.",
                    Some((called, meta)) => { "They are combined by " code { (called) } ": " (meta.about()) "." },
                }
                @if !pruned.is_empty() { " Others were tried, and pruned because they added too little." }
            }
            (folded_table(&head, &Vec::from_iter(weighted.iter().map(row)), MEMBERS_SHOWN, "members"))
        }
        @if !pruned.is_empty() {
            details { summary { (counted(pruned.len() as u64, "pruned member")) } (table(&head, &Vec::from_iter(pruned.iter().map(row)))) }
        }
    }
}

/// `None` if no member is a list of rules or a single tree.
pub fn rules(model: &Model) -> Option<Markup> {
    let rank = |member: &Member| match &member.classifier.form {
        Form::Rules(form) => Some(if form.rules.len() > 1 { 0 } else { 2 }),
        Form::Trees(form) if form.trees.len() == 1 => Some(1),
        _ => None,
    };
    let mut readable: Vec<&Member> =
        model.stack.named_members().into_iter().filter(|member| rank(member).is_some()).collect();
    readable.sort_by(|a, b| rank(a).cmp(&rank(b)).then(b.weight.total_cmp(&a.weight)));
    let content = html! {
        h2 { "Rules in plain text" }
        p {
            "These members can be read in full. Each shows the patterns in the rows that it learned from, even if it was "
            "pruned and has no say in the score."
        }
        @for (index, member) in readable.iter().enumerate() {
            @let lines = describe(model, &member.classifier);
            details open[index == 0 || (index < 4 && rank(member) == Some(0))] .unprinted[rank(member) != Some(0) && member.weight == 0.0] {
                summary {
                    (name(&member.name)) " "
                    span.faint { @if member.weight == 0.0 { "pruned" } @else { "weight " (format!("{:.3}", member.weight)) } }
                }
                pre { @for line in lines.iter().take(MOST_LINES) { span { (line) } } }
                @if lines.len() > MOST_LINES {
                    p.note { code { "jam inspect --member" } " prints the other " (counted((lines.len() - MOST_LINES) as u64, "line")) "." }
                }
            }
        }
    };
    (!readable.is_empty()).then_some(content)
}
