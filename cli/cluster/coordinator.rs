//! `jam coordinator`.

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use jam_coordinator::{CoordinatorOptions, TlsOptions};
use jam_scoring::rustls::pki_types::ServerName;

use crate::duration::duration;
use crate::flags::{ServiceFlags, start_logs};
use crate::threads::{thread_count, thread_pool};

#[derive(clap::Args)]
pub struct Coordinator {
    /// The folder for its keys, sites, jobs and models
    #[arg(long, env = "JAM_STATE", value_name = "DIR")]
    state: PathBuf,
    /// Where to listen; 0.0.0.0:7700 opens it to other machines
    #[arg(long, env = "JAM_LISTEN", value_name = "HOST:PORT", default_value = "127.0.0.1:7700")]
    listen: String,
    /// No TLS and no credentials: anyone who can reach the port can do anything
    #[arg(long, env = "JAM_INSECURE", value_parser = clap::builder::FalseyValueParser::new())]
    insecure: bool,
    /// The host names and addresses by which it is reached, for its certificate
    #[arg(long, env = "JAM_HOSTS", value_name = "A,B", value_delimiter = ',', value_parser = host)]
    hosts: Vec<String>,
    /// Your own certificate chain in PEM, shown to scoring clients
    #[arg(long, env = "JAM_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key in PEM
    #[arg(long, env = "JAM_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// How long the certificates that it issues last; they are renewed after a third of that
    #[arg(long, env = "JAM_CERTIFICATE_LIFE", value_name = "TIME", default_value = "90d", value_parser = duration)]
    certificate_life: Duration,
    /// How long a job waits for a site that has dropped out or frozen
    #[arg(long, env = "JAM_SITE_WAIT", value_name = "TIME", default_value = "30s", value_parser = duration)]
    site_wait: Duration,
    /// Threads for training [default: one for each core]
    #[arg(long, env = "JAM_THREADS", value_name = "N", value_parser = thread_count)]
    threads: Option<NonZeroU16>,
    /// Also score each call with a model's newest version, or the one named, for the metrics and the score log only
    #[arg(long, env = "JAM_SHADOW", value_name = "NAME[=VERSION]")]
    shadow: Vec<jam_scoring::ShadowChoice>,
    #[command(flatten)]
    service: ServiceFlags,
}

fn host(text: &str) -> Result<String, &'static str> {
    ServerName::try_from(text).map(|_| text.to_owned()).map_err(|_| "give a host name or an IP address, with no port")
}

impl Coordinator {
    pub fn run(self) -> anyhow::Result<()> {
        if self.insecure && (self.tls_cert.is_some() || !self.hosts.is_empty()) {
            anyhow::bail!(crate::WrongCall(
                "--insecure turns TLS off, so drop it or drop --tls-cert and --hosts".into()
            ));
        }
        start_logs();
        thread_pool(self.threads).start_handler(|_| jam_scoring::lower_thread_priority()).build_global()?;
        let tls = TlsOptions {
            hosts: self.hosts,
            installed: self.tls_cert.zip(self.tls_key),
            lifetime: self.certificate_life,
        };
        Ok(jam_coordinator::serve(CoordinatorOptions {
            state: self.state,
            listen: self.listen,
            tls: (!self.insecure).then_some(tls),
            patience: self.site_wait,
            listener: self.service.listener_options(None),
            score_log: self.service.score_log()?,
            shadows: self.shadow,
        })?)
    }
}
