//! TLS and API keys for `jam serve`. Both come from files, and follow changes to them.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, ensure};
use arc_swap::{ArcSwap, ArcSwapOption};
use jam_scoring::rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use jam_scoring::rustls::server::{ClientHello, ResolvesServerCert};
use jam_scoring::rustls::{ServerConfig, sign::CertifiedKey};
use jam_scoring::{Gate, bearer_key, crypto_provider, refuse_web_pages};
use ring::digest::{SHA256, digest};
use tonic::Status;

use super::watch::load_and_watch;
use crate::WrongCall;

const SHORTEST_KEY: usize = 16;

#[derive(clap::Args)]
pub struct AccessFlags {
    /// Speak TLS with this certificate chain, in PEM
    #[arg(long, value_name = "FILE", env = "JAM_TLS_CERT", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM
    #[arg(long, value_name = "FILE", env = "JAM_TLS_KEY", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Answer only calls with `Authorization: Bearer KEY`, for a key that is a line of this file
    #[arg(long, value_name = "FILE", env = "JAM_KEYS")]
    keys: Option<PathBuf>,
    /// Listen beyond loopback, and answer under any host name, even without TLS or keys
    #[arg(long, env = "JAM_INSECURE", value_parser = clap::builder::BoolishValueParser::new())]
    insecure: bool,
}

impl AccessFlags {
    pub fn check_exposure(&self, address: SocketAddr) -> Result<(), WrongCall> {
        if address.ip().is_loopback() || self.insecure || (self.tls_cert.is_some() && self.keys.is_some()) {
            return Ok(());
        }
        Err(WrongCall(format!(
            "other machines can reach {address}, so give --tls-cert, --tls-key and --keys; \
             or --insecure, if something else guards the port"
        )))
    }

    pub fn tls(&self) -> anyhow::Result<Option<Arc<ServerConfig>>> {
        let Some((chain, key)) = self.tls_cert.clone().zip(self.tls_key.clone()) else { return Ok(None) };
        let current = Arc::new(CurrentCertificate::default());
        let versions = ServerConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions()?;
        let config = versions.with_no_client_auth().with_cert_resolver(current.clone());
        load_and_watch(vec![chain.clone(), key.clone()], move || {
            current.0.store(Some(read_certificate(&chain, &key)?.into()));
            tracing::info!("loaded the certificate");
            Ok(())
        })?;
        Ok(Some(config.into()))
    }

    pub fn gate(&self) -> anyhow::Result<Gate> {
        let Some(path) = self.keys.clone() else {
            let takes_any_name = self.insecure || self.tls_cert.is_some();
            return Ok(Box::new(move |request| refuse_web_pages(request, takes_any_name)));
        };
        let keys = Arc::new(ArcSwap::<HashSet<KeyDigest>>::default());
        let (shown, latest) = (path.display().to_string(), keys.clone());
        load_and_watch(vec![path.clone()], move || {
            latest.store(read_keys(&path).with_context(|| path.display().to_string())?.into());
            tracing::info!(keys = latest.load().len(), "loaded the API keys");
            Ok(())
        })?;
        ensure!(!keys.load().is_empty(), "{shown} holds no key; add one with `openssl rand -hex 32 >> {shown}`");
        Ok(Box::new(move |request| match bearer_key(&request.headers) {
            Some(key) if keys.load().contains(&key_digest(key)) => Ok(()),
            Some(_) => Err(Status::unauthenticated("this server does not know that API key")),
            None => Err(Status::unauthenticated("send an API key, as `Authorization: Bearer KEY`")),
        }))
    }
}

#[derive(Debug, Default)]
struct CurrentCertificate(ArcSwapOption<CertifiedKey>);

impl ResolvesServerCert for CurrentCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.load_full()
    }
}

fn read_certificate(chain: &Path, key: &Path) -> anyhow::Result<CertifiedKey> {
    let (chain_name, key_name) = (chain.display(), key.display());
    let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = certificates.with_context(|| format!("cannot read the certificates in {chain_name}"))?;
    ensure!(!certificates.is_empty(), "{chain_name} holds no certificate in PEM");
    let key = std::fs::read(key).with_context(|| format!("cannot read {key_name}"))?;
    // The parser's own message may quote the file.
    let key = PrivateKeyDer::from_pem_slice(&key)
        .map_err(|_| anyhow!("{key_name} holds no unencrypted private key in PEM"))?;
    CertifiedKey::from_der(certificates, key, &crypto_provider())
        .with_context(|| format!("the key in {key_name} does not fit the first certificate in {chain_name}"))
}

/// Keys are compared by digest, so that the time taken says nothing about them.
type KeyDigest = Vec<u8>;

fn key_digest(key: &str) -> KeyDigest {
    digest(&SHA256, key.as_bytes()).as_ref().to_vec()
}

fn read_keys(path: &Path) -> anyhow::Result<HashSet<KeyDigest>> {
    let text = std::fs::read_to_string(path)?;
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
    let keys = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')).map(|(key, number)| {
        let is_fit = key.len() >= SHORTEST_KEY && key.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(is_fit, "line {number} is not a key: a key is {SHORTEST_KEY} or more ASCII characters, with no space");
        Ok(key_digest(key))
    });
    keys.collect()
}
