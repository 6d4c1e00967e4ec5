//! Calling a coordinator from the command line.

use std::path::PathBuf;

use jam_proto::federation::{Address, Client, DialError, Dialer};

#[derive(Clone, clap::Args)]
pub struct ClientFlags {
    /// The coordinator [default: the one in the credentials]
    #[arg(long, env = "JAM_COORDINATOR", value_name = "URL")]
    pub coordinator: Option<Address>,
    /// The coordinator's admin.pem, a file from `jam join`, or the site.pem in an agent's --state
    #[arg(long, env = "JAM_CREDENTIALS", value_name = "FILE")]
    pub credentials: Option<PathBuf>,
}

impl ClientFlags {
    pub fn is_given(&self) -> bool {
        self.coordinator.is_some() || self.credentials.is_some()
    }

    /// A coordinator that only the environment names is no obstacle to working on files.
    pub fn was_typed(&self) -> bool {
        let is_unset = |variable| std::env::var_os(variable).is_none();
        (self.coordinator.is_some() && is_unset("JAM_COORDINATOR"))
            || (self.credentials.is_some() && is_unset("JAM_CREDENTIALS"))
    }

    /// Connects, renewing the credentials if that is due, and runs `work` on a runtime of its own.
    pub fn run<T>(&self, work: impl AsyncFnOnce(&Client) -> anyhow::Result<T>) -> anyhow::Result<T> {
        if !self.is_given() {
            anyhow::bail!(crate::WrongCall(
                "say which coordinator, with --credentials FILE or --coordinator URL".into()
            ));
        }
        block_on(async { work(&self.connect().await?).await })?
    }

    pub async fn connect(&self) -> Result<Client, DialError> {
        let dialer = Dialer::new(self.coordinator.clone(), self.credentials.clone())?;
        let connection = dialer.connect().await?;
        if let Err(error) = dialer.renew_if_due().await {
            eprintln!("warning: the credentials are due for renewal, which failed: {error}");
        }
        Ok(Client { dialer, connection })
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> std::io::Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work))
}
