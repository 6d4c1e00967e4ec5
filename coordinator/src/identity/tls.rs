//! The coordinator's side of TLS.

use std::path::PathBuf;
use std::sync::{Arc, RwLock};
use std::time::Duration;

use jam_proto::federation::{OWN_CLIENT_PROTOCOL, crypto_provider, new_key};
use jam_scoring::rustls::pki_types::pem::PemObject;
use jam_scoring::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use jam_scoring::rustls::server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier};
use jam_scoring::rustls::sign::CertifiedKey;
use jam_scoring::rustls::{RootCertStore, ServerConfig};

use super::Identities;
use crate::store::StateError;

#[derive(Clone, Debug)]
pub struct TlsOptions {
    /// Host names and addresses for the coordinator's certificate, besides loopback's.
    pub hosts: Vec<String>,
    /// The operator's certificate chain and key, shown to every client but jam's own.
    pub installed: Option<(PathBuf, PathBuf)>,
    /// Of the certificates that the authority issues.
    pub lifetime: Duration,
}

#[derive(Debug)]
pub struct ServerCertificates {
    options: TlsOptions,
    own: RwLock<Option<Arc<CertifiedKey>>>,
    installed: RwLock<Option<Arc<CertifiedKey>>>,
}

fn failed(error: impl std::fmt::Display) -> StateError {
    StateError::Other(format!("TLS cannot be set up: {error}"))
}

impl ServerCertificates {
    pub fn new(identities: &Identities, options: TlsOptions) -> Result<Arc<Self>, StateError> {
        let certificates = Self { options, own: RwLock::default(), installed: RwLock::default() };
        certificates.refresh(identities).map(|()| Arc::new(certificates))
    }

    /// Issues the coordinator a new certificate, and reads the operator's again.
    pub fn refresh(&self, identities: &Identities) -> Result<(), StateError> {
        let hosts = ["localhost", "127.0.0.1", "::1"].map(String::from).into_iter().chain(self.options.hosts.clone());
        let key = new_key();
        let chain = vec![identities.authority.issue_server(&hosts.collect::<Vec<_>>(), &key)?];
        let own = CertifiedKey::from_der(chain, key.into(), &crypto_provider()).map_err(failed)?;
        *self.own.write().expect("no holder panics") = Some(Arc::new(own));

        let Some((chain_path, key_path)) = &self.options.installed else { return Ok(()) };
        let chain = CertificateDer::pem_file_iter(chain_path).and_then(Iterator::collect);
        let chain = chain.map_err(StateError::in_file(chain_path))?;
        let key = PrivateKeyDer::from_pem_file(key_path).map_err(StateError::in_file(key_path))?;
        let installed =
            CertifiedKey::from_der(chain, key, &crypto_provider()).map_err(StateError::in_file(chain_path))?;
        *self.installed.write().expect("no holder panics") = Some(Arc::new(installed));
        Ok(())
    }

    /// A client certificate is optional here, since API keys and invites come without one.
    pub fn server_config(self: &Arc<Self>, identities: &Identities) -> Result<ServerConfig, StateError> {
        let (provider, mut roots) = (crypto_provider(), RootCertStore::empty());
        roots.add(identities.authority.certificate.clone()).map_err(failed)?;
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        let clients = clients.allow_unauthenticated().build().map_err(failed)?;
        let builder =
            ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().map_err(failed)?;
        Ok(builder.with_client_cert_verifier(clients).with_cert_resolver(self.clone()))
    }
}

impl ResolvesServerCert for ServerCertificates {
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let is_jam = hello.alpn().is_some_and(|mut offered| offered.any(|protocol| protocol == OWN_CLIENT_PROTOCOL));
        let chosen = if is_jam || self.options.installed.is_none() { &self.own } else { &self.installed };
        chosen.read().ok()?.clone()
    }
}
