//! Reaching a coordinator, through a proxy if the environment names one, and keeping credentials fresh.

use std::error::Error;
use std::io;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use rcgen::KeyPair;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::ClientConfig;
use tokio_rustls::rustls::pki_types::ServerName;
use tonic::service::interceptor::InterceptedService;
use tonic::transport::{Channel, Endpoint, Uri};
use tonic::{Code, Request, Status};
use tower::{ServiceExt, service_fn};

use super::wire::identity_service_client::IdentityServiceClient;
use super::wire::{EnrolRequest, RenewRequest};
use super::{
    Credentials, FRAME_BYTES, Invite, WINDOW_BYTES, new_key, one_line, one_line_with_reasons, state_version, tls,
    unix_time, write_secret,
};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const CALL_LIMIT: Duration = Duration::from_secs(30);

/// What the generated clients take. It states the protocol's version on each call.
pub type Connection = InterceptedService<Channel, fn(Request<()>) -> Result<Request<()>, Status>>;

type Cause = Box<dyn Error + Send + Sync>;

/// A coordinator's URL.
#[derive(Clone, Debug)]
pub struct Address(Uri);

impl Address {
    pub fn is_secure(&self) -> bool {
        self.0.scheme_str() == Some("https")
    }
}

impl FromStr for Address {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = |uri: &Uri| {
            let has_host = uri.host().is_some_and(|host| !host.is_empty()) && !text.contains('@');
            matches!(uri.scheme_str(), Some("http" | "https")) && has_host && uri.path() == "/" && uri.query().is_none()
        };
        let uri = text.trim().parse().ok().filter(is_plain);
        uri.map(Self).ok_or("write it as https://HOST:PORT, or as http://HOST:PORT if the coordinator is --insecure")
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.0.to_string().trim_end_matches('/'))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum DialError {
    /// Another try may succeed.
    #[error("{0}")]
    Unreachable(String),
    /// Another try would end the same way.
    #[error("{0}")]
    Refused(String),
}

impl DialError {
    fn in_file(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::Refused(format!("{}: {error}", path.display()))
    }
}

#[derive(Clone, Debug)]
pub struct Dialer {
    pub address: Address,
    /// Read at each connection, since it is renewed.
    credentials: Option<PathBuf>,
}

impl Dialer {
    /// With no address, takes the one in the credentials.
    pub fn new(address: Option<Address>, credentials: Option<PathBuf>) -> Result<Self, DialError> {
        let refused = |problem: &str| DialError::Refused(problem.into());
        let loaded = credentials.as_deref().map(|path| Credentials::load(path).map_err(DialError::in_file(path)));
        let address = match (address, loaded.transpose()?) {
            (Some(address), _) => address,
            (None, Some(loaded)) => loaded.coordinator.parse().map_err(refused)?,
            (None, None) => return Err(refused("say which coordinator, with --credentials or --coordinator")),
        };
        match (address.is_secure(), credentials.is_some()) {
            (true, false) => Err(refused("an https:// coordinator needs --credentials, such as its admin.pem")),
            (false, true) => Err(refused("credentials are used only over TLS; write the coordinator as https://")),
            _ => Ok(Self { address, credentials }),
        }
    }

    pub fn credentials(&self) -> Result<Option<Credentials>, DialError> {
        let Some(path) = &self.credentials else { return Ok(None) };
        let credentials = Credentials::load(path).map_err(DialError::in_file(path))?;
        if credentials.expires <= unix_time() {
            let problem = "these credentials have expired; ask the coordinator's admin for a new invite";
            return Err(DialError::in_file(path)(io::Error::other(problem)));
        }
        Ok(Some(credentials))
    }

    /// For calls that send little. It notices a coordinator that has frozen or been cut off.
    pub async fn connect(&self) -> Result<Connection, DialError> {
        self.open(self.tls()?, true).await
    }

    /// For the agents' stream, which has its own heartbeats: on a slow link a ping would wait behind large replies.
    pub async fn connect_without_pings(&self) -> Result<Connection, DialError> {
        self.open(self.tls()?, false).await
    }

    /// Replaces the credentials with a new key and certificate, if a third of their life has passed.
    pub async fn renew_if_due(&self) -> Result<(), DialError> {
        let (Some(path), Some(old)) = (&self.credentials, self.credentials()?) else { return Ok(()) };
        if unix_time() < old.renew_after {
            return Ok(());
        }
        let key = new_key();
        let request = within_limit(RenewRequest { public_key: key.public_key_raw().to_vec().into() });
        let reply = IdentityServiceClient::new(self.connect().await?).renew(request).await;
        let certificate = reply.map_err(|status| self.failure(&status))?.into_inner();
        let mut new = Credentials::new(old.coordinator, &key, certificate);
        new.invite = old.invite;
        new.save(path).map_err(DialError::in_file(path))
    }

    /// Spends an invite, and writes the credentials that it gives to `path`.
    pub async fn enrol(invite: &Invite, address: Option<Address>, path: &Path) -> Result<Credentials, DialError> {
        let damaged = || DialError::Refused("the invite is damaged; copy it again".into());
        let address = address.or_else(|| invite.coordinator.parse().ok()).ok_or_else(damaged)?;
        if !address.is_secure() {
            return Err(DialError::Refused(
                "an invite is used only over TLS; write the coordinator as https://".into(),
            ));
        }
        let tls = tls::client_config(invite.authority.clone().into(), None).map_err(|_| damaged())?;
        let dialer = Self { address, credentials: None };
        // The coordinator accepts a spent invite again from the same key, so a reply that is lost loses nothing.
        let pending = path.with_added_extension("pending");
        let key = std::fs::read_to_string(&pending).ok().and_then(|pem| KeyPair::from_pem(&pem).ok());
        let key = key.unwrap_or_else(new_key);
        write_secret(&pending, &key.serialize_pem()).map_err(DialError::in_file(path))?;

        let request = EnrolRequest { secret: invite.secret.clone(), public_key: key.public_key_raw().to_vec().into() };
        let reply = IdentityServiceClient::new(dialer.open(Some(tls), true).await?).enrol(within_limit(request)).await;
        let certificate = reply.map_err(|status| dialer.failure(&status)).inspect_err(|error| {
            if let DialError::Refused(_) = error {
                let _ = std::fs::remove_file(&pending);
            }
        });
        let mut credentials = Credentials::new(dialer.address.to_string(), &key, certificate?.into_inner());
        credentials.invite = Some(invite.fingerprint());
        credentials.save(path).and_then(|()| std::fs::remove_file(pending)).map_err(DialError::in_file(path))?;
        Ok(credentials)
    }

    /// What a failed call means to its caller.
    pub fn failure(&self, status: &Status) -> DialError {
        use Code::{Aborted, Cancelled, DeadlineExceeded, Internal, Unavailable, Unknown};
        match status.code() {
            Aborted | Cancelled | DeadlineExceeded | Internal | Unavailable | Unknown => self.unreachable(status),
            _ if status.source().is_some() => self.unreachable(status),
            _ => DialError::Refused(one_line_with_reasons(status.message())),
        }
    }

    fn unreachable(&self, error: &(dyn Error + 'static)) -> DialError {
        let cause = explain(error);
        let hint = if cause.contains("UnknownIssuer") || cause.contains("BadSignature") {
            "; it is not the coordinator that issued these credentials"
        } else if cause.contains("corrupt message") {
            "; if it runs with --insecure, use http:// and no credentials"
        } else if self.address.is_secure() || cause.contains("refused") {
            ""
        } else {
            "; unless it runs with --insecure, it needs https:// and credentials"
        };
        DialError::Unreachable(format!("the coordinator at {} cannot be reached: {cause}{hint}", self.address))
    }

    fn tls(&self) -> Result<Option<ClientConfig>, DialError> {
        let (Some(path), Some(credentials)) = (&self.credentials, self.credentials()?) else { return Ok(None) };
        let config =
            || tls::client_config(credentials.authority()?, Some(credentials.identity()?)).map_err(io::Error::other);
        config().map(Some).map_err(DialError::in_file(path))
    }

    async fn open(&self, tls: Option<ClientConfig>, pings: bool) -> Result<Connection, DialError> {
        let uri = self.address.0.clone();
        tls.iter().try_for_each(|_| jam_io::check_proxy_variables()).map_err(DialError::Refused)?;
        // TLS is added here, so tonic must take the transport for a plain one.
        let mut endpoint = Endpoint::from_static("http://coordinator")
            .origin(uri.clone())
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        if pings {
            endpoint = endpoint.http2_keep_alive_interval(CONNECT_LIMIT / 2).keep_alive_timeout(CONNECT_LIMIT);
        }
        let connect = async {
            let Some(tls) = tls.map(|config| TlsConnector::from(Arc::new(config))) else {
                return endpoint.connect_with_connector(service_fn(move |_| socket(uri.clone(), None))).await;
            };
            endpoint.connect_with_connector(service_fn(move |_| secure_socket(uri.clone(), tls.clone()))).await
        };
        match tokio::time::timeout(CONNECT_LIMIT, connect).await {
            Ok(Ok(channel)) => Ok(InterceptedService::new(channel, state_version)),
            Ok(Err(error)) => Err(self.unreachable(&error)),
            Err(_) => Err(self.unreachable(&io::Error::other("it does not answer"))),
        }
    }
}

async fn socket(uri: Uri, proxies: Option<Matcher>) -> Result<TokioIo<TcpStream>, Cause> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_keepalive(Some(Duration::from_secs(60)));
    let Some(proxy) = proxies.and_then(|proxies| proxies.intercept(&uri)) else {
        return Ok(connector.oneshot(uri).await?);
    };
    if proxy.uri().scheme_str() != Some("http") {
        return Err("HTTPS_PROXY must be an http:// proxy that supports CONNECT".into());
    }
    let mut tunnel = Tunnel::new(proxy.uri().clone(), connector);
    if let Some(authorization) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(authorization.clone());
    }
    Ok(tunnel.oneshot(uri).await.map_err(|error| format!("the proxy {} failed: {}", proxy.uri(), explain(&error)))?)
}

async fn secure_socket(
    uri: Uri,
    tls: TlsConnector,
) -> Result<TokioIo<tokio_rustls::client::TlsStream<TcpStream>>, Cause> {
    let name = ServerName::try_from(uri.host().unwrap_or_default().trim_matches(['[', ']']).to_owned())?;
    let socket = socket(uri, Some(Matcher::from_env())).await?.into_inner();
    Ok(TokioIo::new(tls.connect(name, socket).await?))
}

fn within_limit<T>(message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.set_timeout(CALL_LIMIT);
    request
}

/// The root cause of an error, since the layers above it say only "transport error".
fn explain(error: &(dyn Error + 'static)) -> String {
    let cause = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error);
    let text = cause.downcast_ref().map_or_else(|| cause.to_string(), |status: &Status| status.message().into());
    // h2 keeps only the text of an I/O error, and rustls's text for this one is a link to its manual.
    if text.contains("close_notify") { "the connection closed".into() } else { one_line(&text) }
}
