//! The service that agents dial.

use std::sync::Arc;

use jam_proto::federation::wire::agent_service_server::AgentService;
use jam_proto::federation::wire::{
    FromSite, Heartbeat, Hello, Holder, Role, Shard, ToSite, Welcome, from_site, to_site,
};
use jam_proto::federation::{Assembler, check_site_name};
use tokio::sync::mpsc;
use tokio::time::{MissedTickBehavior, timeout};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, Streaming};

use crate::identity::Access;
use crate::sites::{Link, Sites};
use crate::store::Store;

pub struct Attendance {
    pub sites: Arc<Sites>,
    pub access: Access,
    /// Where a lasting coordinator remembers its sites.
    pub store: Option<Arc<Store>>,
}

#[tonic::async_trait]
impl AgentService for Attendance {
    type AttendStream = UnboundedReceiverStream<Result<ToSite, Status>>;

    async fn attend(&self, request: Request<Streaming<FromSite>>) -> Result<Response<Self::AttendStream>, Status> {
        let (sites, (metadata, extensions, mut inbound)) = (self.sites.clone(), request.into_parts());
        let admit = || self.access.admit(metadata.as_ref(), &extensions, &[Role::Site]);
        let caller = admit()?;
        let first = timeout(sites.patience.limit, inbound.message()).await;
        let Ok(Ok(Some(FromSite { content: Some(from_site::Content::Hello(hello)) }))) = first else {
            return Err(Status::aborted("the stream did not start with a hello"));
        };
        check_site_name(&hello.site).map_err(Status::invalid_argument)?;
        check_shard(&hello)?;
        if let Some(caller) = &caller {
            self.check_claim(&caller.name, &hello)?;
        }
        refuse_twin(&sites, &hello).await?;
        let remember = |store: &Arc<Store>| store.execute("INSERT OR IGNORE INTO sites VALUES (?)", [&hello.site]);
        // The number of shards may fall, so only the first stands for them all.
        let is_lasting = hello.shard.as_ref().is_none_or(|shard| shard.index == 0);
        if let Some(Err(error)) = self.store.as_ref().filter(|_| is_lasting).map(remember) {
            tracing::error!(site = hello.site, %error, "the site cannot be remembered");
        }

        let (outbound, stream) = mpsc::unbounded_channel();
        let link = Arc::new(Link::new(hello, outbound));
        let welcome = Welcome {
            heartbeat_millis: sites.patience.heartbeat().as_millis() as u32,
            patience_millis: sites.patience.limit.as_millis().try_into().unwrap_or(u32::MAX),
        };
        link.send(to_site::Content::Welcome(welcome).into());
        sites.arrive(link.clone());
        // A revocation since the first check found no link to close.
        admit().inspect_err(|refusal| sites.evict(&link.hello.site, refusal.clone()))?;
        tracing::info!(site = link.hello.site, "site connected");
        tokio::spawn(listen(sites, link, inbound));
        Ok(Response::new(stream.into()))
    }
}

impl Attendance {
    fn check_claim(&self, holder: &str, hello: &Hello) -> Result<(), Status> {
        let is_own = match &hello.shard {
            Some(shard) => shard.owner == holder && hello.site == shard.site_name(),
            None => hello.site == holder,
        };
        if !is_own {
            return Err(Status::permission_denied(format!("these credentials are for site {holder}")));
        }
        let mut others =
            self.access.0.iter().filter(|_| hello.site != holder).flat_map(|identities| identities.holders());
        match others.find(|other| other.name == hello.site) {
            Some(Holder { name, .. }) => Err(Status::already_exists(format!(
                "this shard would be called {name}, which holds credentials of its own; \
                 invite one of them under another name"
            ))),
            None => Ok(()),
        }
    }
}

fn check_shard(hello: &Hello) -> Result<(), Status> {
    let is_sound = |Shard { owner, index, count }: &Shard| {
        index < count && *count <= Shard::MAX_COUNT && (owner.is_empty() || check_site_name(owner).is_ok())
    };
    hello.shard.iter().all(is_sound).then_some(()).ok_or_else(|| Status::invalid_argument("there is no such shard"))
}

/// A second agent may take over a name only if the first has gone quiet, or else the two would keep displacing
/// each other.
async fn refuse_twin(sites: &Sites, hello: &Hello) -> Result<(), Status> {
    let Some(first) = sites.link(&hello.site).filter(|first| first.hello.instance != hello.instance) else {
        return Ok(());
    };
    // What a dead agent had already sent may still arrive, so listen only after a pause.
    let heartbeat = sites.patience.heartbeat();
    let is_alive = async {
        tokio::time::sleep(heartbeat).await;
        timeout(3 * heartbeat, first.heard.subscribe().changed()).await.is_ok()
    };
    tokio::select! {
        biased;
        () = first.closed() => Ok(()),
        is_alive = is_alive => if is_alive {
            Err(Status::already_exists(format!(
                "another agent is connected as site {}; stop it, or give this one another name", hello.site
            )))
        } else {
            Ok(())
        },
    }
}

async fn listen(sites: Arc<Sites>, link: Arc<Link>, mut inbound: Streaming<FromSite>) {
    let mut heartbeat = tokio::time::interval(sites.patience.heartbeat());
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut closed = std::pin::pin!(link.closed());
    let (mut assembler, mut silent) = (Assembler::default(), 0);
    let reason = loop {
        tokio::select! {
            biased;
            () = &mut closed => break "the coordinator closed the connection",
            message = inbound.message() => {
                let Ok(Some(message)) = message else { break "the connection closed" };
                silent = 0;
                link.heard.send_if_modified(|()| link.heard.receiver_count() > 0);
                match assembler.push(message) {
                    Ok(Some(FromSite { content: Some(from_site::Content::Reply(reply)) })) => link.deliver(Ok(reply)),
                    Ok(_) => {}
                    Err(malformed) => {
                        link.deliver(Err(malformed));
                        break malformed.0;
                    }
                }
            }
            _ = heartbeat.tick() => {
                silent += 1;
                if silent > sites.patience.heartbeats() {
                    break "the site was silent for too long";
                }
                link.send(to_site::Content::Heartbeat(Heartbeat {}).into());
            }
        }
    };
    tracing::info!(site = link.hello.site, reason, "site disconnected");
    link.close(Status::unavailable(reason));
    sites.depart(&link, silent);
}
