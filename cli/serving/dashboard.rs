//! `jam dashboard`.

use std::time::Duration;

use anyhow::Context;
use jam_coordinator::DashboardRelay;
use jam_proto::federation::Dialer;
use jam_proto::federation::wire::OverviewRequest;

use crate::flags::ClientFlags;
use crate::print::print_text;

const RENEWAL_PERIOD: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(after_help = "Example:\n  jam dashboard --credentials hub/admin.pem")]
pub struct Arguments {
    #[command(flatten)]
    client: ClientFlags,
    /// The port on 127.0.0.1 for your browser [default: any free one]
    #[arg(long, value_name = "N", env = "JAM_PORT")]
    port: Option<u16>,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<()> {
        self.client.run(async |client| {
            // Credentials that cannot see the dashboard fail here, and not in the browser.
            client.reply(client.control().get_overview(OverviewRequest {}).await)?;
            let (stop, port) = (jam_scoring::stop_signal()?, self.port.unwrap_or(0));
            let relay = DashboardRelay::bind(port, client.dialer.clone()).await;
            let relay = relay.with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
            print_text(&format!("{}\n", relay.url()))?;
            eprintln!("Open this address in a browser on this machine, and keep it to yourself. Ctrl-C ends it.");
            tokio::spawn(keep_renewed(client.dialer.clone()));
            relay.serve(stop).await;
            Ok(())
        })
    }
}

/// A dashboard on a wall may run for longer than its credentials last.
async fn keep_renewed(dialer: Dialer) {
    loop {
        tokio::time::sleep(RENEWAL_PERIOD).await;
        if let Err(error) = dialer.renew_if_due().await {
            eprintln!("warning: the credentials are due for renewal, which failed: {error}");
        }
    }
}
