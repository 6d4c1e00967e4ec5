//! `jam models`.

use jam_proto::federation::wire::{Handover, PromoteRequest, RollBackRequest, Version};
use jam_proto::federation::{Client, check_model_name};
use serde_json::json;

use crate::cluster::Fetch;
use crate::flags::ClientFlags;
use crate::print::{print_json, print_text, text_table};
use crate::registry::{held_back_notice, list_versions, registry};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    common: CommonFlags,
}

#[derive(clap::Args)]
struct CommonFlags {
    #[command(flatten)]
    client: ClientFlags,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Lists the versions of one model, or of all (the default)
    #[command(after_help = "Example:\n  jam models list fraud --credentials hub/admin.pem")]
    List {
        #[arg(value_parser = check_model_name)]
        name: Option<String>,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// Makes a version the serving one
    #[command(after_help = "Example:\n  jam models promote fraud 3 --credentials hub/admin.pem")]
    Promote {
        #[arg(value_parser = check_model_name)]
        name: String,
        version: u32,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// Goes back to the version that served before the serving one
    #[command(after_help = "Example:\n  jam models rollback fraud --credentials hub/admin.pem")]
    Rollback {
        #[arg(value_parser = check_model_name)]
        name: String,
        #[command(flatten)]
        common: CommonFlags,
    },
    /// Copies a version to a file
    #[command(
        after_help = "Example:\n  jam models download fraud --version 2 --out old.jam --credentials hub/admin.pem"
    )]
    Download(Fetch),
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<()> {
        match self.action.unwrap_or(Action::List { name: None, common: self.common }) {
            Action::List { name, common } => common.list(name),
            Action::Promote { name, version, common } => common.hand_over(&name, async |client| {
                let request = PromoteRequest { name: name.clone(), version };
                Ok(client.reply(registry(client).promote(request).await)?.handover)
            }),
            Action::Rollback { name, common } => common.hand_over(&name, async |client| {
                Ok(client.reply(registry(client).roll_back(RollBackRequest { name: name.clone() }).await)?.handover)
            }),
            Action::Download(fetch) => fetch.run(),
        }
    }
}

impl CommonFlags {
    fn list(&self, name: Option<String>) -> anyhow::Result<()> {
        let versions =
            self.client.run(async |client| Ok(list_versions(client, Vec::from_iter(name.clone())).await?))?;
        if let Some(name) = name.filter(|_| versions.is_empty()) {
            anyhow::bail!("there is no model {name} that these credentials may see; `jam models list` shows them all");
        }
        if self.json {
            return print_json(&json!({ "versions": Vec::from_iter(versions.iter().map(as_json)) }));
        }
        let header = ["Model", "Version", "", "Trained (UTC)", "Sites", "Rows", "Held-out log loss"];
        let table = text_table(header, versions.iter().map(as_cells));
        let mut text =
            table.unwrap_or_else(|| "There is no model yet; `jam train --name NAME` makes one.".into()) + "\n";
        for newest in versions.chunk_by(|a, b| a.name == b.name).filter_map(<[Version]>::last) {
            if let Some(reason) = newest.held_back.as_ref().filter(|_| !newest.serving) {
                text += &format!("\n{}", held_back_notice(&newest.name, newest.number, reason));
            }
        }
        print_text(&text)
    }

    fn hand_over(
        &self,
        name: &str,
        change: impl AsyncFnOnce(&Client) -> anyhow::Result<Option<Handover>>,
    ) -> anyhow::Result<()> {
        let Handover { before, after } = self.client.run(change)?.unwrap_or_default();
        if self.json {
            print_json(&json!({"name": name, "version": after, "previous": before}))
        } else if before == 0 {
            print_text(&format!("Version {after} of {name} is now serving.\n"))
        } else if before == after {
            print_text(&format!("Version {after} of {name} was serving already.\n"))
        } else {
            print_text(&format!("Version {after} of {name} is now serving, in place of version {before}.\n"))
        }
    }
}

fn created(version: &Version) -> jiff::Timestamp {
    jiff::Timestamp::from_second(version.created as i64).unwrap_or_default()
}

/// A site is told no figures.
fn figure<T>(version: &Version, value: T) -> Option<T> {
    (!version.sites.is_empty()).then_some(value)
}

fn as_json(version: &Version) -> serde_json::Value {
    json!({
        "name": version.name,
        "version": version.number,
        "serving": version.serving,
        "created": created(version).to_string(),
        "sites": figure(version, &version.sites),
        "rows": figure(version, version.rows),
        "log_loss": version.log_loss,
        "held_back": version.held_back,
    })
}

fn as_cells(version: &Version) -> [String; 7] {
    let state = match version.held_back {
        _ if version.serving => "serving",
        Some(_) => "held back",
        None => "",
    };
    [
        version.name.clone(),
        version.number.to_string(),
        state.into(),
        created(version).strftime("%Y-%m-%d %H:%M").to_string(),
        figure(version, version.sites.len().to_string()).unwrap_or_default(),
        figure(version, version.rows.to_string()).unwrap_or_default(),
        version.log_loss.map(|loss| format!("{loss:.4}")).unwrap_or_default(),
    ]
}
