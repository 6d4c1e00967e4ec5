//! One port for HTTP/1 and HTTP/2, with or without TLS.

use std::hash::BuildHasher;
use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::http::{HeaderMap, HeaderValue, Request, Version, header};
use futures_util::TryFutureExt;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream, ToSocketAddrs};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::{ServerConfig, pki_types::CertificateDer};
use tower::ServiceExt;

use crate::refusal::Refusal;

const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// This many connections past the limit are told why they are refused. Any more are just closed.
const TURNED_AWAY_AT_ONCE: usize = 64;
const TURNING_AWAY_TIME: Duration = Duration::from_secs(2);
const STREAMS_PER_CONNECTION: u32 = 256;
/// A coordinator has no replicas, so its agents' and users' connections are not retired for their age.
const FEDERATION_PATHS: &str = "/jam.federation.";

#[derive(Clone)]
pub struct ListenerOptions {
    /// The listener sets its ALPN protocols.
    pub tls: Option<Arc<ServerConfig>>,
    pub max_connections: usize,
    /// After about this long a client is asked to reconnect. Calls and streams under way carry on.
    pub max_connection_age: Duration,
    /// How long a connection may stay silent.
    pub idle_timeout: Duration,
    /// How long calls under way may take to finish at shutdown.
    pub grace: Duration,
}

impl Default for ListenerOptions {
    fn default() -> Self {
        Self {
            tls: None,
            max_connections: 4096,
            max_connection_age: Duration::from_secs(300),
            // Longer than the minute for which most load balancers keep an idle connection, so that they close it first.
            idle_timeout: Duration::from_secs(75),
            grace: Duration::from_secs(10),
        }
    }
}

/// The other end of a connection. It is in the extensions of every request.
#[derive(Clone, Debug)]
pub struct Peer {
    pub address: SocketAddr,
    /// The chain that TLS verified, the client's own certificate first. Empty if it showed none.
    pub certificates: Arc<[CertificateDer<'static>]>,
}

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let address = tokio::net::lookup_host(address).await?.min().ok_or(io::ErrorKind::AddrNotAvailable)?;
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let socket = socket.listen(1024)?;
        Ok(Self { address: socket.local_addr()?, socket })
    }

    /// With the real port, if port 0 was asked for.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Serves until `stop` is ready, then gives the calls under way time to finish. Replaces the router's fallback.
    pub async fn serve(self, router: Router, options: ListenerOptions, stop: impl Future<Output = ()>) {
        raise_open_file_limit();
        let (stopping, stopped) = watch::channel(());
        let limit = options.max_connections;
        let welcome = Reception {
            router: router.fallback(async |headers: HeaderMap| Refusal::NoSuchCall.answer(&headers)).with_state(()),
            tls: options.tls.map(acceptor),
            max_age: options.max_connection_age,
            idle_timeout: options.idle_timeout,
            stopped,
        };
        let refuse = async move |headers: HeaderMap| Refusal::TooManyConnections(limit).answer(&headers);
        let full = Reception { router: Router::new().fallback(refuse), ..welcome.clone() };
        let (mut open, mut turned_away, mut stop) = (JoinSet::new(), JoinSet::new(), pin!(stop));
        loop {
            let accepted = tokio::select! {
                biased;
                () = &mut stop => break,
                Some(_) = open.join_next() => continue,
                Some(_) = turned_away.join_next() => continue,
                accepted = self.socket.accept() => accepted,
            };
            match accepted {
                Ok((stream, address)) if open.len() < limit => {
                    open.spawn(welcome.clone().receive(stream, address));
                }
                Ok((stream, address)) if turned_away.len() < TURNED_AWAY_AT_ONCE => {
                    turned_away.spawn(timeout(TURNING_AWAY_TIME, full.clone().receive(stream, address)));
                }
                Ok(_) => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop((self.socket, stopping));
        let _ = timeout(options.grace, async { while open.join_next().await.is_some() {} }).await;
    }
}

/// Ready at the first SIGINT or SIGTERM after this call.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// The usual soft limit of 1,024 is below the limit on connections.
fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

fn acceptor(config: Arc<ServerConfig>) -> TlsAcceptor {
    let mut config = Arc::unwrap_or_clone(config);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Arc::new(config).into()
}

#[derive(Clone)]
struct Reception {
    router: Router,
    tls: Option<TlsAcceptor>,
    max_age: Duration,
    idle_timeout: Duration,
    /// Its sender is dropped at shutdown.
    stopped: watch::Receiver<()>,
}

impl Reception {
    async fn receive(self, stream: TcpStream, address: SocketAddr) {
        let _ = stream.set_nodelay(true);
        let Some(tls) = &self.tls else {
            return self.converse(stream, Peer { address, certificates: Arc::default() }).await;
        };
        match timeout(HANDSHAKE_TIME, tls.accept(stream)).await.unwrap_or_else(|late| Err(late.into())) {
            Ok(stream) => {
                let certificates = stream.get_ref().1.peer_certificates().unwrap_or_default().into();
                self.converse(stream, Peer { address, certificates }).await;
            }
            Err(error) => tracing::debug!(%address, %error, "a TLS handshake failed"),
        }
    }

    async fn converse(mut self, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, peer: Peer) {
        // Up to a tenth early, so that clients that connected together do not all return together.
        let jitter = (std::hash::RandomState::new().hash_one(peer.address) % 1000) as f64 / 10_000.0;
        let (opened, max_age) = (Instant::now(), self.max_age.mul_f64(1.0 - jitter));
        let spared = AtomicBool::new(false);
        let service = hyper::service::service_fn(|mut request: Request<hyper::body::Incoming>| {
            let is_http1 = request.version() < Version::HTTP_2;
            // Closing an idle HTTP/1 connection could lose a request on its way, so its next reply closes it.
            if is_http1 || request.uri().path().starts_with(FEDERATION_PATHS) {
                spared.store(true, Ordering::Relaxed);
            }
            request.extensions_mut().insert(peer.clone());
            self.router.clone().oneshot(request).map_ok(move |mut response| {
                if is_http1 && opened.elapsed() >= max_age {
                    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
                }
                response
            })
        });
        let protocols = protocols(self.idle_timeout);
        let mut connection = pin!(protocols.serve_connection(TokioIo::new(stream), service));
        let aged = async {
            sleep(max_age).await;
            if spared.load(Ordering::Relaxed) {
                std::future::pending().await
            }
        };
        tokio::select! {
            _ = connection.as_mut() => return,
            _ = self.stopped.changed() => {}
            () = aged => {}
        }
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

fn protocols(idle_timeout: Duration) -> auto::Builder<TokioExecutor> {
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(idle_timeout);
    // Agents stream megabytes of sums, and should never wait a round trip for a window.
    builder
        .http2()
        .timer(TokioTimer::new())
        .initial_stream_window_size(8 << 20)
        .initial_connection_window_size(16 << 20)
        .max_frame_size(1 << 20)
        .max_send_buf_size(4 << 20)
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .keep_alive_interval(idle_timeout)
        .keep_alive_timeout(idle_timeout);
    builder
}
