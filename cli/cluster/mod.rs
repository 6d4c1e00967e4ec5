//! The commands that train, and that run or manage a federation.

mod admin;
mod agent;
mod audit;
mod backup;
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

pub use local::train_locally;
pub use remote::Fetch;

#[derive(clap::Subcommand)]
#[command(defer = true)]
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
    /// Copies a coordinator's state, while it runs
    Backup(backup::Backup),
    /// Puts a backup in place, without reviving revoked credentials
    Restore(backup::Restore),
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
            Self::Backup(command) => command.run(),
            Self::Restore(command) => command.run(),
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
