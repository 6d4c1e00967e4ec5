//! `jam inspect`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::bail;
use jam_model::text::{describe, printable};
use jam_model::{Member, Model};
use jam_table::nearest_name;

use super::summary;

const HINT: &str = "Add `--member NAME` to read a member.";

#[derive(clap::Args)]
pub struct Arguments {
    /// A model file from `jam train --out`
    model: PathBuf,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Print this member, such as `north/rules`: a tree or rules in full, and any other in outline
    #[arg(long, value_name = "NAME")]
    member: Option<String>,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<()> {
    let model = super::load(&arguments.model)?;
    let member = arguments.member.as_deref().map(|name| find(&model, name)).transpose()?;
    let text = match (member, arguments.json) {
        (None, true) => serde_json::to_string_pretty(&model.summary)?,
        (None, false) => overview(&model),
        (Some(member), true) => {
            let candidate = model.summary.members.iter().find(|candidate| candidate.name == member.name);
            // A committee and its arbiters are no candidates.
            let bare = serde_json::json!({ "name": member.name, "weight": member.weight });
            let mut document = candidate.map_or(Ok(bare), serde_json::to_value)?;
            document["text"] = describe(&model, &member.classifier).into();
            serde_json::to_string_pretty(&document)?
        }
        (Some(member), false) => in_words(&model, member),
    };
    Ok(writeln!(std::io::stdout(), "{}", text.trim_end())?)
}

fn overview(model: &Model) -> String {
    let ending = match model.stack.members.as_slice() {
        [] => String::new(),
        [first, ..] if model.summary.meta.as_ref() == Some(&first.name) => {
            format!("{}\n\n{HINT}", in_words(model, first))
        }
        [only] => in_words(model, only),
        _ => HINT.into(),
    };
    format!("{}\n{ending}", summary::render_in_full(&model.summary))
}

fn in_words(model: &Model, member: &Member) -> String {
    let weight = if member.weight == 0.0 { "pruned".into() } else { format!("weight {:.3}", member.weight) };
    format!("{} ({weight})\n{}", printable(&member.name), describe(model, &member.classifier).join("\n"))
}

/// The member of this name, or the only one of this learner.
fn find<'a>(model: &'a Model, name: &str) -> anyhow::Result<&'a Member> {
    anyhow::ensure!(!model.is_detector(), "an outlier detector has no members to read; leave out --member");
    let (kept, shown) = (model.stack.named_members(), printable(name));
    if let Some(member) = kept.iter().copied().find(|member| member.name == name) {
        return Ok(member);
    }
    let candidates = || model.summary.members.iter();
    if candidates().any(|candidate| candidate.name == name) {
        bail!("`{shown}` was pruned, and of the pruned members a model keeps only trees and rules");
    }
    let of_learner = |member: &&Member| candidates().any(|own| own.name == member.name && own.learner == name);
    let (first, second) = {
        let mut found = kept.iter().copied().filter(of_learner);
        (found.next(), found.next())
    };
    let nearest = match (first, second) {
        (Some(only), None) => return Ok(only),
        (Some(first), _) => Some(first.name.as_str()),
        _ => nearest_name(name, kept.iter().map(|member| member.name.as_str())),
    };
    match nearest {
        Some(nearest) => bail!("the model has no member `{shown}`; did you mean `{}`?", printable(nearest)),
        None => bail!("the model has no member `{shown}`; leave out --member to list them"),
    }
}
