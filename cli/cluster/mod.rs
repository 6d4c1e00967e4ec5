//! The commands that train, and that run or manage a federation.

mod admin;
mod agent;
mod audit;
mod client;
mod compare;
mod coordinator;
mod launcher;
mod local;
mod outliers;
mod progress;
mod remote;
mod secrets;
mod status;
mod survey;
mod terms;
mod train;

use std::io::Write;
use std::time::Duration;

pub use client::{Client, ClientFlags, block_on};
pub use local::{LocalJob, is_stream, train_locally};
pub use remote::Fetch;
pub use train::check_writable;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Trains a model from files, each of them one site, or across a coordinator's sites
    #[command(after_help = "Examples:
  jam train north.csv south.csv --label fraud --out fraud.jam
  jam train --credentials hub/admin.pem --label fraud --name fraud --time at --label-delay 7d")]
    Train(Box<train::Train>),
    /// Ranks learners and combiners on the same held-out rows, with the flags of `train`
    Compare(Box<compare::Compare>),
    /// Finds the odd rows, with no labels
    Outliers(Box<outliers::Outliers>),
    /// Runs the coordinator, which trains across its sites and serves the models
    #[command(after_help = "Example:\n  jam coordinator --state hub --listen 0.0.0.0:7700")]
    Coordinator(coordinator::Coordinator),
    /// Runs one site's agent, beside its data
    Agent(Box<agent::AgentCommand>),
    /// Lists a coordinator's sites, models and jobs
    #[command(after_help = "Example:\n  jam status --credentials hub/admin.pem")]
    Status(status::Status),
    /// Cancels a job
    #[command(after_help = "Example:\n  jam cancel j-7 --credentials hub/admin.pem")]
    Cancel(remote::Cancel),
    /// Copies a model from a coordinator to a file
    #[command(after_help = "Example:\n  jam fetch fraud --out fraud.jam --credentials hub/admin.pem")]
    Fetch(remote::Fetch),
    /// Prints a token that lets a site or a person join, or an API key for scoring
    #[command(after_help = "Examples:
  jam invite north --credentials hub/admin.pem
  jam invite checkout --role scorer --credentials hub/admin.pem")]
    Invite(admin::InviteCommand),
    /// Exchanges an analyst's or admin's invite for a credentials file
    #[command(after_help = "Example:\n  jam join TOKEN --credentials me.pem")]
    Join(admin::Join),
    /// Withdraws the credentials of a site, a person or an API key, at once
    #[command(after_help = "Example:\n  jam revoke north --credentials hub/admin.pem")]
    Revoke(admin::Revoke),
    /// From a pod, makes the Secrets that hold the other pods' invites and keys
    KubernetesSecrets(secrets::Secrets),
    /// Summarises what has left a site
    #[command(after_help = "Example:\n  jam audit --state north --job j-7")]
    Audit(audit::Audit),
    /// One site of `jam train FILE...`, which starts it
    #[command(hide = true)]
    LocalAgent(launcher::LocalAgent),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Train(command) => command.run(),
            Self::Compare(command) => command.run(),
            Self::Outliers(command) => command.run(),
            Self::Coordinator(command) => command.run(),
            Self::Agent(command) => command.run(),
            Self::Status(command) => command.run(),
            Self::Cancel(command) => command.run(),
            Self::Fetch(command) => command.run(),
            Self::Invite(command) => command.run(),
            Self::Join(command) => command.run(),
            Self::Revoke(command) => command.run(),
            Self::KubernetesSecrets(command) => command.run(),
            Self::Audit(command) => command.run(),
            Self::LocalAgent(command) => command.run(),
        }
    }
}

pub fn print_text(text: &str) -> anyhow::Result<()> {
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}

pub fn print_json(document: &impl serde::Serialize) -> anyhow::Result<()> {
    print_text(&(serde_json::to_string_pretty(document)? + "\n"))
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)];
    let seconds = units
        .iter()
        .find_map(|(unit, seconds)| Some(text.strip_suffix(unit)?.parse::<u64>().ok()?.saturating_mul(*seconds)));
    let seconds = seconds.filter(|seconds| (1..=3650 * 86_400).contains(seconds));
    seconds.map(Duration::from_secs).ok_or("write it like 30s, 15m, 12h or 7d, from 1s to 3650d")
}

/// The calling thread counts as one of them, so work on a single thread is never handed over.
fn use_threads(threads: Option<std::num::NonZeroU16>) {
    let count = threads.map_or(0, |threads| threads.get().into());
    // It fails only if a pool is already running, as in `jam demo`, and that one will do.
    let _ = rayon::ThreadPoolBuilder::new().num_threads(count).use_current_thread().build_global();
}

pub fn thread_count(text: &str) -> Result<std::num::NonZeroU16, &'static str> {
    text.parse().ok().filter(|count: &std::num::NonZeroU16| count.get() <= 1024).ok_or("give a number from 1 to 1024")
}

/// Cells aligned on the left, or `None` if there are no rows.
pub fn text_table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Option<String> {
    let mut table = comfy_table::Table::new();
    let rows = rows.map(|row| row.map(|cell| jam_proto::federation::printable(&cell)));
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 3)));
    (!table.is_empty()).then(|| table.trim_fmt())
}
