//! `jam serve`.

mod access;
mod copies;
mod files;
mod follow;
mod watch;

use std::net::ToSocketAddrs;
use std::num::NonZero;
use std::path::PathBuf;

use anyhow::Context;
use jam_scoring::{Listener, Service, stop_signal};

use crate::WrongCall;
use crate::flags::{ServiceFlags, start_logs};
use crate::threads::thread_count;

#[derive(clap::Args)]
pub struct Arguments {
    /// Each is served under its file's stem, and swapped when the file is replaced
    #[arg(value_name = "MODEL.jam", env = "JAM_MODEL")]
    files: Vec<PathBuf>,
    /// The one port for gRPC, HTTP, health and metrics
    #[arg(long, value_name = "HOST:PORT", env = "JAM_LISTEN", default_value = "127.0.0.1:7701")]
    listen: String,
    /// Also score each call with this file (when following: NAME for the newest version, or NAME=VERSION), for the
    /// metrics and the score log only
    #[arg(long, value_name = "[NAME=]FILE", env = "JAM_SHADOW")]
    shadow: Vec<String>,
    /// Decide by this site's own thresholds [default: the common ones, or when following as a site its own]
    #[arg(long, value_name = "NAME", env = "JAM_SITE")]
    site: Option<String>,
    /// Threads that answer small calls [default: one for each core]
    #[arg(long, value_name = "N", env = "JAM_THREADS", value_parser = thread_count)]
    threads: Option<NonZero<u16>>,
    #[command(flatten)]
    service: ServiceFlags,
    #[command(flatten)]
    access: access::AccessFlags,
    #[command(flatten)]
    follow: follow::FollowFlags,
}

impl Arguments {
    pub fn run(self) -> anyhow::Result<()> {
        if self.files.is_empty() && !self.follow.client.is_given() || !self.files.is_empty() && self.follow.was_typed()
        {
            anyhow::bail!(WrongCall("give either model files, or --credentials or --coordinator to follow".into()));
        }
        let address = self.listen.to_socket_addrs().ok().and_then(Iterator::min);
        let address = address.ok_or_else(|| WrongCall(format!("--listen {} is not a known HOST:PORT", self.listen)))?;
        self.access.check_exposure(address)?;
        start_logs();
        let threads = self.threads.map_or_else(std::thread::available_parallelism, |threads| Ok(threads.into()))?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads.get()).enable_all().build()?;

        let options = self.service.listener_options(self.access.tls()?);
        let (gate, score_log) = (self.access.gate()?, self.service.score_log()?);
        let (catalog, readiness) = if self.files.is_empty() {
            self.follow.start(&self.shadow, self.site.clone()).map(|(catalog, readiness)| (catalog, Some(readiness)))?
        } else {
            (files::serve(&self.files, &self.shadow, self.site.clone())?, None)
        };
        let router = Service::new(catalog.clone())
            .with_gate(gate)
            .with_score_log(score_log)
            .with_patience(options.idle_timeout)
            .router();
        runtime.block_on(async {
            let mut stop = std::pin::pin!(stop_signal()?);
            if let Some(readiness) = readiness {
                tokio::select! {
                    ready = readiness => ready??,
                    () = &mut stop => return Ok(()),
                }
            }
            let listener = Listener::bind(address).await;
            let listener =
                listener.with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
            let scheme = if options.tls.is_some() { "https" } else { "http" };
            tracing::info!(url = format!("{scheme}://{}", listener.address()), "listening");
            let stop = async {
                stop.await;
                catalog.announce_stop();
            };
            listener.serve(router, options, stop).await;
            tracing::info!("stopped");
            Ok(())
        })
    }
}
