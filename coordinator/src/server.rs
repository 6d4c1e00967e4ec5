//! A lasting coordinator: its parts, put together behind one port.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jam_proto::federation::require_version;
use jam_proto::federation::wire::Role;
use jam_proto::federation::wire::agent_service_server::AgentServiceServer;
use jam_proto::federation::wire::control_service_server::ControlServiceServer;
use jam_proto::federation::wire::evaluation_service_server::EvaluationServiceServer;
use jam_proto::federation::wire::identity_service_server::IdentityServiceServer;
use jam_proto::federation::wire::registry_service_server::RegistryServiceServer;
use jam_scoring::{Listener, ListenerOptions, ScoreLog, Service, ShadowChoice, stop_signal};
use tokio::sync::watch;
use tonic::service::Routes;

use crate::attend::Attendance;
use crate::control::Control;
use crate::dashboard::Dashboard;
use crate::evaluation::Evaluations;
use crate::identity::{Access, Enrolment, Identities, ServerCertificates, TlsOptions};
use crate::jobs::{Jobs, Runner};
use crate::registry::{Registry, Versions};
use crate::sites::{Patience, Sites};
use crate::store::{StateError, Store};

pub struct CoordinatorOptions {
    pub state: PathBuf,
    pub listen: String,
    /// `None` lets anyone in, unencrypted.
    pub tls: Option<TlsOptions>,
    /// How long a silent site is waited for.
    pub patience: Duration,
    pub listener: ListenerOptions,
    pub score_log: Option<ScoreLog>,
    pub shadows: Vec<ShadowChoice>,
}

/// Serves until SIGINT or SIGTERM. A job under way then carries on at the next start.
pub fn serve(options: CoordinatorOptions) -> Result<(), StateError> {
    let CoordinatorOptions { state, listen, tls, patience, listener: mut listener_options, score_log, shadows } =
        options;
    let failed = |error: std::io::Error| StateError::Other(format!("the coordinator cannot start: {error}"));
    let runtime = Arc::new(tokio::runtime::Runtime::new().map_err(failed)?);
    let _context = runtime.enter();
    let stop = stop_signal().map_err(failed)?;
    let store = Arc::new(Store::open(&state)?);
    let listener = runtime.block_on(Listener::bind(&listen)).map_err(|error| {
        StateError::Other(format!("cannot listen on {listen}: {error}; choose another HOST:PORT with --listen"))
    })?;
    let url = url_of(listener.address(), tls.as_ref());

    let mut access = Access::default();
    if let Some(tls) = tls {
        let period = (tls.lifetime / 6).min(Duration::from_secs(3600));
        let identities = Arc::new(Identities::open(store.clone(), tls.lifetime, url.clone())?);
        let certificates = ServerCertificates::new(&identities, tls)?;
        listener_options.tls = Some(Arc::new(certificates.server_config(&identities)?));
        runtime.spawn(keep_certificates_fresh(identities.clone(), certificates, period));
        access = Access(Some(identities));
    } else {
        tracing::warn!("--insecure: anyone who can reach this port can join as a site, train and score");
    }

    let sites = Sites::new(Patience { limit: patience, sites_return: true });
    let known: Vec<String> = store.rows("SELECT name FROM sites", (), |row| row.get(0))?;
    known.iter().for_each(|name| sites.expect(name));
    let (stopping, registry) = (watch::Sender::new(false), Arc::new(Registry::open(store.clone(), shadows)?));
    let runner = Arc::new(Runner {
        runtime: runtime.clone(),
        jobs: Arc::new(Jobs::open(store.clone())?),
        sites: sites.clone(),
        registry: registry.clone(),
        turn: Default::default(),
        stopping: stopping.subscribe(),
    });

    let attendance = Attendance { sites: sites.clone(), access: access.clone(), store: Some(store.clone()) };
    let dashboard = Dashboard::new(access.clone(), store.clone(), runner.clone());
    let control = Control { access: access.clone(), store, runner: runner.clone() };
    let enrolment = Enrolment { access: access.clone(), sites: sites.clone() };
    let versions = Versions { access: access.clone(), registry: registry.clone() };
    let evaluations = Evaluations { access: access.clone(), runner: runner.clone() };
    let federation = Routes::new(AgentServiceServer::with_interceptor(attendance, require_version))
        .add_service(ControlServiceServer::with_interceptor(control, require_version))
        .add_service(EvaluationServiceServer::with_interceptor(evaluations, require_version))
        .add_service(RegistryServiceServer::with_interceptor(versions, require_version))
        .add_service(IdentityServiceServer::with_interceptor(enrolment, require_version));
    let takes_any_name = !listener.address().ip().is_loopback();
    let scoring =
        Service::new(registry.catalog.clone()).with_score_log(score_log).with_patience(listener_options.idle_timeout);
    let scoring = scoring.with_gate(Box::new(move |call| match access.0 {
        Some(_) => access.admit(&call.headers, &call.extensions, &[Role::Scorer, Role::Analyst, Role::Admin]).map(drop),
        None => jam_scoring::refuse_web_pages(call, takes_any_name),
    }));

    std::thread::Builder::new().name("jobs".into()).spawn(move || runner.run()).map_err(failed)?;
    tracing::info!(url, address = %listener.address(), state = %state.display(), "listening");
    let router = scoring.router().merge(dashboard.router()).merge(federation.into_axum_router());
    runtime.block_on(listener.serve(router, listener_options, async {
        stop.await;
        tracing::info!("stopping");
        stopping.send_replace(true);
        registry.catalog.announce_stop();
        sites.dismiss_all();
    }));
    Ok(())
}

fn url_of(address: SocketAddr, tls: Option<&TlsOptions>) -> String {
    let scheme = if tls.is_some() { "https" } else { "http" };
    if !address.ip().is_unspecified() {
        return format!("{scheme}://{address}");
    }
    match tls.and_then(|tls| tls.hosts.first()).map_or("127.0.0.1", String::as_str) {
        host if host.contains(':') => format!("{scheme}://[{host}]:{}", address.port()),
        host => format!("{scheme}://{host}:{}", address.port()),
    }
}

async fn keep_certificates_fresh(identities: Arc<Identities>, certificates: Arc<ServerCertificates>, period: Duration) {
    loop {
        tokio::time::sleep(period).await;
        if let Err(error) = certificates.refresh(&identities).and(identities.refresh_admin()) {
            tracing::error!(%error, "a certificate cannot be renewed");
        }
    }
}
