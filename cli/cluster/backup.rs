//! `jam backup` and `jam restore`.

use std::path::PathBuf;

use jam_coordinator::Restored;
use jam_proto::federation::one_line;

use super::train::names;
use crate::print::print_text;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  jam backup --state hub --out backups/monday")]
pub struct Backup {
    /// The coordinator's folder
    #[arg(long, env = "JAM_STATE", value_name = "DIR")]
    state: PathBuf,
    /// A new folder for the copy. It holds the coordinator's keys, so keep it as safe
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl Backup {
    pub fn run(self) -> anyhow::Result<()> {
        jam_coordinator::back_up(&self.state, &self.out)?;
        print_text(&format!("Saved {0}. To put it back: jam restore {0} --state DIR\n", self.out.display()))
    }
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  jam restore backups/monday --state hub
  jam restore backups/monday --state new-hub --trust north,south,checkout")]
pub struct Restore {
    /// What `jam backup` wrote
    backup: PathBuf,
    /// The coordinator's folder, which may be new. The coordinator must be stopped
    #[arg(long, env = "JAM_STATE", value_name = "DIR")]
    state: PathBuf,
    /// The names that have not been revoked since the backup; '' for none [default: as the replaced database has them]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    trust: Option<Vec<String>>,
}

impl Restore {
    pub fn run(self) -> anyhow::Result<()> {
        let trusted = self.trust.as_deref().map(names);
        let Restored { serving, revoked } = jam_coordinator::restore(&self.backup, &self.state, trusted.as_deref())?;
        let mut lines = vec![format!("Restored {}.", self.state.display())];
        lines.extend(
            serving.iter().map(|(name, version)| format!("Version {version} of {} will serve.", one_line(name))),
        );
        lines.extend((!revoked.is_empty()).then(|| format!("Without credentials: {}.", one_line(&revoked.join(", ")))));
        print_text(&(lines.join("\n") + "\n"))
    }
}
