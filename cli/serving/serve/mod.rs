//! `jam serve`.

mod access;
mod files;
mod watch;

use std::net::ToSocketAddrs;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use jam_scoring::{Catalog, Listener, Service, stop_signal};

use super::{ServiceFlags, start_logs};
use crate::WrongCall;

#[derive(clap::Args)]
pub struct Arguments {
    /// Each is served under its file's stem, and swapped when the file is replaced
    #[arg(value_name = "MODEL.jam", env = "JAM_MODEL", required = true)]
    files: Vec<PathBuf>,
    /// The one port for gRPC, HTTP, health and metrics
    #[arg(long, value_name = "HOST:PORT", env = "JAM_LISTEN", default_value = "127.0.0.1:7701")]
    listen: String,
    /// Also score each call with this model file, for the metrics and the score log only
    #[arg(long, value_name = "[NAME=]FILE", env = "JAM_SHADOW")]
    shadow: Vec<String>,
    /// Threads that answer small calls [default: one for each core]
    #[arg(long, value_name = "N", env = "JAM_THREADS")]
    threads: Option<NonZero<usize>>,
    #[command(flatten)]
    service: ServiceFlags,
    #[command(flatten)]
    access: access::AccessFlags,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<()> {
        let address = self.listen.to_socket_addrs().ok().and_then(Iterator::min);
        let address = address.ok_or_else(|| WrongCall(format!("--listen {} is not a known HOST:PORT", self.listen)))?;
        self.access.check_exposure(address)?;
        start_logs();
        let threads = self.threads.map_or_else(std::thread::available_parallelism, Ok)?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads.get()).enable_all().build()?;

        let options = self.service.listener_options(self.access.tls()?);
        let catalog = Arc::new(Catalog::default());
        let service = Service::new(catalog.clone()).with_gate(self.access.gate()?);
        files::serve(&catalog, &self.files, &self.shadow)?;
        let router = service.with_score_log(self.service.score_log()?).router();
        runtime.block_on(async {
            let stop = stop_signal()?;
            let listener = Listener::bind(address).await;
            let listener =
                listener.with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
            let scheme = if options.tls.is_some() { "https" } else { "http" };
            tracing::info!(url = format!("{scheme}://{}", listener.address()), "listening");
            listener.serve(router, options, stop).await;
            tracing::info!("stopped");
            Ok(())
        })
    }
}
