//! Which sites are connected, and the link to each.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jam_proto::federation::Malformed;
use jam_proto::federation::wire::{Hello, Reply, Ticket, ToSite};
use tokio::sync::{mpsc, oneshot, watch};
use tonic::Status;

use crate::roster::Roster;

/// How long the coordinator waits for sites.
#[derive(Clone, Copy, Debug)]
pub struct Patience {
    /// From a site's last message until it counts as lost.
    pub limit: Duration,
    /// Whether a site whose connection closes may still come back within the limit.
    pub sites_return: bool,
}

impl Patience {
    /// Waits are counted in heartbeats, not read off a clock, so that a coordinator which was itself paused
    /// blames no site for it.
    pub fn heartbeat(self) -> Duration {
        (self.limit / 10).min(Duration::from_secs(1))
    }

    pub fn heartbeats(self) -> u32 {
        self.limit.div_duration_f64(self.heartbeat()).round() as u32
    }
}

type Awaited = (Ticket, oneshot::Sender<Result<Reply, Malformed>>);

/// One open stream to a site.
pub struct Link {
    pub hello: Hello,
    outbound: mpsc::UnboundedSender<Result<ToSite, Status>>,
    awaited: Mutex<Option<Awaited>>,
    closed: watch::Sender<bool>,
    /// Changes whenever the site is heard.
    pub heard: watch::Sender<()>,
}

impl Link {
    pub fn new(hello: Hello, outbound: mpsc::UnboundedSender<Result<ToSite, Status>>) -> Self {
        Self { hello, outbound, awaited: Mutex::default(), closed: Default::default(), heard: Default::default() }
    }

    pub fn send(&self, message: ToSite) {
        // The stream's own task notices that it has closed.
        let _ = self.outbound.send(Ok(message));
    }

    /// Sends a request, and returns `None` if the link closes before the reply.
    pub async fn call(&self, ticket: Ticket, request: &[ToSite]) -> Option<Result<Reply, Malformed>> {
        let (sender, reply) = oneshot::channel();
        {
            let mut awaited = self.awaited.lock().expect("no holder panics");
            if self.is_closed() {
                return None;
            }
            *awaited = Some((ticket, sender));
        }
        request.iter().for_each(|part| self.send(part.clone()));
        reply.await.ok()
    }

    /// Hands a reply to the call that awaits it. A late or unasked one is dropped.
    pub fn deliver(&self, reply: Result<Reply, Malformed>) {
        let fits = |(ticket, _): &mut Awaited| reply.as_ref().map_or(true, |reply| reply.ticket == Some(*ticket));
        if let Some((_, sender)) = self.awaited.lock().expect("no holder panics").take_if(fits) {
            let _ = sender.send(reply);
        }
    }

    pub fn close(&self, reason: Status) {
        let mut awaited = self.awaited.lock().expect("no holder panics");
        if !self.closed.send_replace(true) {
            let _ = self.outbound.send(Err(reason));
        }
        *awaited = None;
    }

    pub fn is_closed(&self) -> bool {
        *self.closed.borrow()
    }

    pub async fn closed(&self) {
        let _ = self.closed.subscribe().wait_for(|closed| *closed).await;
    }
}

#[derive(Clone)]
pub enum Presence {
    Connected(Arc<Link>),
    /// It may yet return. The token tells one absence from the next.
    Away(Arc<()>),
}

/// Every site that is connected or was until lately, by name.
pub struct Sites {
    pub patience: Patience,
    presence: watch::Sender<BTreeMap<String, Presence>>,
}

impl Sites {
    pub fn new(patience: Patience) -> Arc<Self> {
        Arc::new(Self { patience, presence: Default::default() })
    }

    pub fn watch(&self) -> watch::Receiver<BTreeMap<String, Presence>> {
        self.presence.subscribe()
    }

    /// In ascending order.
    pub fn connected(&self) -> Vec<String> {
        let presence = self.presence.borrow();
        let connected = presence.iter().filter(|(_, presence)| matches!(presence, Presence::Connected(_)));
        connected.map(|(name, _)| name.clone()).collect()
    }

    /// Those that are connected.
    pub fn roster(&self) -> Roster {
        let presence = self.presence.borrow();
        let seat = |(name, presence): (&String, &Presence)| match presence {
            Presence::Connected(link) => Some((name.clone(), link.hello.shard.clone())),
            Presence::Away(_) => None,
        };
        presence.iter().filter_map(seat).collect()
    }

    pub fn link(&self, name: &str) -> Option<Arc<Link>> {
        if let Some(Presence::Connected(link)) = self.presence.borrow().get(name) { Some(link.clone()) } else { None }
    }

    /// Waits for a site that is away, and returns `None` once it is lost.
    pub async fn reach(&self, name: &str) -> Option<Arc<Link>> {
        let mut changes = self.watch();
        loop {
            match changes.borrow_and_update().get(name)? {
                Presence::Connected(link) if !link.is_closed() => return Some(link.clone()),
                _ => {}
            }
            changes.changed().await.ok()?;
        }
    }

    /// Waits for a site, however long it has been lost.
    pub async fn await_link(&self, name: &str) -> Arc<Link> {
        loop {
            if let Some(link) = self.reach(name).await {
                return link;
            }
            let _ = self.watch().wait_for(|all| all.contains_key(name)).await;
        }
    }

    pub fn arrive(&self, link: Arc<Link>) {
        let mut earlier = None;
        self.presence.send_modify(|all| earlier = all.insert(link.hello.site.clone(), Presence::Connected(link)));
        if let Some(Presence::Connected(earlier)) = earlier {
            earlier.close(Status::unavailable("a newer connection has replaced this one"));
        }
    }

    /// Notes that `link` has closed, after `silent` heartbeats without a word.
    pub fn depart(self: &Arc<Self>, link: &Arc<Link>, silent: u32) {
        let remaining = if self.patience.sites_return { self.patience.heartbeats().saturating_sub(silent) } else { 0 };
        self.await_return(&link.hello.site, remaining, |presence| match presence {
            Some(Presence::Connected(current)) => Arc::ptr_eq(current, link),
            _ => false,
        });
    }

    /// Gives a site time to reconnect to a coordinator that has just started.
    pub fn expect(self: &Arc<Self>, name: &str) {
        self.await_return(name, self.patience.heartbeats(), |presence| presence.is_none());
    }

    /// Makes a site lost at once, or all the shards of an owner of that name.
    pub fn evict(&self, name: &str, reason: Status) {
        self.presence.send_modify(|all| {
            all.retain(|site, presence| {
                let Presence::Connected(link) = presence else { return site != name };
                let is_evicted = site == name || link.hello.shard.as_ref().is_some_and(|shard| shard.owner == name);
                if is_evicted {
                    link.close(reason.clone());
                }
                !is_evicted
            });
        });
    }

    pub fn dismiss_all(&self) {
        for link in self.connected().iter().filter_map(|name| self.link(name)) {
            link.close(Status::unavailable("the coordinator is stopping"));
        }
    }

    fn await_return(self: &Arc<Self>, name: &str, heartbeats: u32, applies: impl FnOnce(Option<&Presence>) -> bool) {
        let (sites, name, absence) = (self.clone(), name.to_owned(), Arc::new(()));
        self.presence.send_if_modified(|all| {
            applies(all.get(&name)) && {
                all.insert(name.clone(), Presence::Away(absence.clone()));
                true
            }
        });
        tokio::spawn(async move {
            for _ in 0..heartbeats {
                tokio::time::sleep(sites.patience.heartbeat()).await;
            }
            sites.presence.send_if_modified(|all| {
                let still_away =
                    matches!(all.get(&name), Some(Presence::Away(current)) if Arc::ptr_eq(current, &absence));
                still_away && all.remove(&name).is_some()
            });
        });
    }
}
