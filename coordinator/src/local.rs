//! A coordinator for one job on one machine. It keeps no state, and its caller starts the agents.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use jam_federate::{JobError, JobSpec, Leaderboard, Progress};
use jam_model::{Model, Summary};
use jam_proto::federation::wire::agent_service_server::AgentServiceServer;
use jam_proto::federation::{FRAME_BYTES, LOCAL_SECRET_HEADER, WINDOW_BYTES, require_version};
use subtle::ConstantTimeEq;
use tokio::runtime::Runtime;
use tonic::transport::Server;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Status};

use crate::attend::Attendance;
use crate::identity::Access;
use crate::sites::{Patience, Sites};
use crate::training::Training;

pub struct LocalCoordinator {
    /// Single-threaded, and driven by the job's own thread, so a round trip wakes no other thread.
    runtime: Runtime,
    sites: Arc<Sites>,
    pub address: SocketAddr,
    /// What an agent must show to be admitted.
    pub secret: String,
}

impl LocalCoordinator {
    pub fn start() -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let incoming = runtime.block_on(async { TcpIncoming::bind((Ipv4Addr::LOCALHOST, 0).into()) })?;
        let address = incoming.local_addr()?;
        let mut random = [0; 16];
        getrandom::fill(&mut random).map_err(io::Error::other)?;
        let secret = u128::from_le_bytes(random).to_string();

        let sites = Sites::new(Patience { limit: Duration::from_secs(60), sites_return: false });
        let expected = secret.clone();
        let admit = move |request: Request<()>| match request.metadata().get(LOCAL_SECRET_HEADER) {
            Some(shown) if shown.as_bytes().ct_eq(expected.as_bytes()).into() => require_version(request),
            _ => Err(Status::permission_denied("this coordinator admits only the agents that it started")),
        };
        let server = Server::builder()
            .initial_stream_window_size(WINDOW_BYTES)
            .initial_connection_window_size(WINDOW_BYTES)
            .max_frame_size(FRAME_BYTES);
        let attendance = Attendance { sites: sites.clone(), access: Access::default(), store: None };
        let service = AgentServiceServer::with_interceptor(attendance, admit);
        runtime.spawn(server.serve_with_incoming(service, incoming.with_nodelay(Some(true))));
        Ok(Self { runtime, sites, address, secret })
    }

    /// Returns whether `count` sites connected within `limit`.
    pub fn await_sites(&self, count: usize, limit: Duration) -> bool {
        let mut sites = self.sites.watch();
        self.runtime
            .block_on(async { tokio::time::timeout(limit, sites.wait_for(|all| all.len() >= count)).await.is_ok() })
    }

    /// Trains on all of `roster`, which is in ascending order.
    pub fn train(
        &self,
        spec: &JobSpec,
        roster: &[String],
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Model, JobError> {
        self.training(roster).train(spec, None, progress)
    }

    pub fn compare(
        &self,
        spec: &JobSpec,
        roster: &[String],
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Leaderboard, JobError> {
        self.training(roster).compare(spec, progress)
    }

    /// What the sites would agree on, with no training.
    pub fn survey(&self, spec: &JobSpec, roster: &[String]) -> Result<Summary, JobError> {
        self.training(roster).survey(spec)
    }

    fn training(&self, roster: &[String]) -> Training<'_> {
        let (_, cancelled) = tokio::sync::watch::channel(false);
        let (runtime, sites) = (&self.runtime, &*self.sites);
        let seats = roster.iter().map(|name| (name.clone(), None));
        Training { runtime, sites, job: 1, roster: seats.collect(), min_sites: roster.len(), cancelled }
    }
}
