//! What `jam serve` and `jam coordinator` share as scoring services.

use std::io::IsTerminal;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use jam_scoring::rustls::ServerConfig;
use jam_scoring::{ListenerOptions, ScoreLog};

use crate::duration::duration;

#[derive(clap::Args)]
pub struct ServiceFlags {
    /// Append each scored row's id, version and score to this file, as JSON lines
    #[arg(long, value_name = "FILE", env = "JAM_SCORE_LOG")]
    score_log: Option<PathBuf>,
    /// Refuse connections past this many
    #[arg(long, value_name = "N", env = "JAM_MAX_CONNECTIONS", default_value = "4096")]
    max_connections: NonZero<usize>,
    /// Ask clients to reconnect after this long, so that new replicas get traffic
    #[arg(long, value_name = "TIME", env = "JAM_MAX_CONNECTION_AGE", default_value = "5m", value_parser = duration)]
    max_connection_age: Duration,
    /// Close a silent connection, and drop a reply that is not read, after this long; make it longer than a load balancer's
    #[arg(long, value_name = "TIME", env = "JAM_IDLE_TIMEOUT", default_value = "75s", value_parser = duration)]
    idle_timeout: Duration,
}

impl ServiceFlags {
    pub fn listener_options(&self, tls: Option<Arc<ServerConfig>>) -> ListenerOptions {
        ListenerOptions {
            tls,
            max_connections: self.max_connections.get(),
            max_connection_age: self.max_connection_age,
            idle_timeout: self.idle_timeout,
            ..ListenerOptions::default()
        }
    }

    pub fn score_log(&self) -> anyhow::Result<Option<ScoreLog>> {
        let open = |path: &PathBuf| ScoreLog::open(path).with_context(|| format!("cannot write {}", path.display()));
        self.score_log.as_ref().map(open).transpose()
    }
}

/// Logs to stderr: for a person on a terminal, and otherwise as JSON lines.
pub fn start_logs() {
    let logs = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    if std::io::stderr().is_terminal() { logs.init() } else { logs.json().flatten_event(true).init() }
}
