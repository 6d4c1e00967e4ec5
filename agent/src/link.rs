//! The agent's connection to its coordinator, and the loop that serves it.
//!
//! The thread that computes also drives the single-threaded runtime, so a round trip wakes no other thread. While it
//! computes, a second thread gives the runtime short turns, so heartbeats and reconnections never wait for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jam_learn::Secret;
use jam_proto::federation::wire::agent_service_client::AgentServiceClient;
use jam_proto::federation::wire::{
    FromSite, Heartbeat, Hello, Reply, Request, Shard, ToSite, Welcome, from_site, request, to_site,
};
use jam_proto::federation::{Assembler, DialError, Dialer, Envelope, LOCAL_SECRET_HEADER, unix_time};
use tokio::sync::{mpsc, watch};
use tokio::time::{MissedTickBehavior, sleep, timeout};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::Streaming;

use crate::worker::Worker;
use crate::{AuditLog, Rows, Terms};

const PULSE: Duration = Duration::from_millis(100);
/// Local agents never reconnect, and hundreds may share a core.
const LOCAL_PULSE: Duration = Duration::from_secs(2);
const GREETING_LIMIT: Duration = Duration::from_secs(15);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

pub struct Agent {
    pub name: String,
    pub coordinator: Dialer,
    pub rows: Rows,
    pub terms: Terms,
    /// Agents of one owner have nothing to hide from each other's coordinator.
    pub wants_masks: bool,
    /// What the coordinator is told of the share that `rows` reads.
    pub shard: Option<Shard>,
    pub audit: Option<AuditLog>,
    /// What the noise of guarded jobs is drawn from. Without one, the agent draws a key that lasts until it ends.
    pub noise_key: Option<[u8; 32]>,
    /// Set in local training, where the agent serves one connection to the process that started it.
    pub local_secret: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("this agent cannot join the coordinator: {0}")]
    Refused(String),
    #[error("the connection to the coordinator failed: {0}")]
    Disconnected(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<DialError> for AgentError {
    fn from(error: DialError) -> Self {
        match error {
            DialError::Refused(problem) => Self::Refused(problem),
            DialError::Unreachable(problem) => Self::Disconnected(problem),
        }
    }
}

type Outbound = mpsc::UnboundedSender<FromSite>;

enum Event {
    Request(Request, Outbound),
    End,
    Stop(AgentError),
}

struct Link {
    coordinator: Dialer,
    hello: Hello,
    local_secret: Option<String>,
    audit: Option<Arc<AuditLog>>,
    events: mpsc::Sender<Event>,
    /// Stops the site's own fits. The worker takes no event while it waits for them, which may be for hours.
    stop_flag: watch::Receiver<Option<Arc<AtomicBool>>>,
}

impl Agent {
    /// Serves jobs on the calling thread and its rayon pool, until the coordinator refuses this agent.
    pub fn run(self) -> Result<std::convert::Infallible, AgentError> {
        let runtime = Arc::new(tokio::runtime::Builder::new_current_thread().enable_all().build()?);
        let (pulsed, pulse) = (Arc::downgrade(&runtime), if self.local_secret.is_some() { LOCAL_PULSE } else { PULSE });
        std::thread::Builder::new().name("pulse".into()).spawn(move || {
            loop {
                std::thread::sleep(pulse);
                let Some(runtime) = pulsed.upgrade() else { return };
                runtime.block_on(async { sleep(Duration::from_millis(1)).await });
            }
        })?;

        let instance = getrandom::u64().map_err(std::io::Error::other)?;
        let hello = Hello { site: self.name.clone(), instance, wants_masks: self.wants_masks, shard: self.shard };
        let audit = self.audit.map(Arc::new);
        let key = Secret::new(self.noise_key.map_or_else(new_noise_key, Ok)?);
        let mut worker = Worker::new(self.name, self.rows, self.terms, self.local_secret.is_none().then_some(key));
        let (events, mut inbox) = mpsc::channel(256);
        let (latest_stop_flag, stop_flag) = watch::channel(None);
        let link = Link {
            coordinator: self.coordinator,
            hello,
            local_secret: self.local_secret,
            audit: audit.clone(),
            events,
            stop_flag,
        };
        runtime.spawn(keep_renewing(link.coordinator.clone()));
        runtime.spawn(link.keep());

        let mut unsent: Option<(Reply, Outbound)> = None;
        loop {
            let event = runtime.block_on(async {
                // Sent from inside the runtime, where waking the connection's task takes no system call.
                if let Some((reply, outbound)) = unsent.take() {
                    for part in FromSite::from(from_site::Content::Reply(reply)).split() {
                        let _ = outbound.send(part);
                    }
                }
                inbox.recv().await
            });
            match event.expect("the link says why it stops") {
                Event::Request(request, outbound) => {
                    let (reply, asked) = worker.handle(request);
                    latest_stop_flag.send_replace(worker.stop_flag());
                    let reply = if let Some(audit) = &audit { audit.pass(reply, asked) } else { reply };
                    unsent = Some((reply, outbound));
                }
                Event::End => worker.end_job(),
                Event::Stop(error) => return Err(error),
            }
        }
    }
}

pub fn new_noise_key() -> std::io::Result<[u8; 32]> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(std::io::Error::other)?;
    Ok(key)
}

async fn keep_renewing(coordinator: Dialer) {
    while let Ok(Some(credentials)) = coordinator.credentials() {
        let life_left = credentials.expires.saturating_sub(unix_time());
        if credentials.renew_after <= unix_time() {
            match coordinator.renew_if_due().await {
                Ok(()) => tracing::info!("certificate renewed"),
                Err(error) => tracing::warn!(%error, seconds_left = life_left, "the certificate cannot be renewed yet"),
            }
        }
        sleep((Duration::from_secs(life_left) / 20).clamp(PULSE, Duration::from_secs(3600))).await;
    }
}

impl Link {
    /// Reconnects, with back-off, until that is of no use.
    async fn keep(self) {
        let (mut pause, mut longest_pause, mut last_problem) = (FIRST_PAUSE, LONGEST_PAUSE, String::new());
        // A launcher answers only once it has handed every other agent its rows.
        let greeting_limit = if self.local_secret.is_some() { Duration::MAX } else { GREETING_LIMIT };
        let error = loop {
            let timed_out = || Err(AgentError::Disconnected("it does not answer".into()));
            let error = match timeout(greeting_limit, self.connect()).await.unwrap_or_else(|_| timed_out()) {
                Ok((welcome, inbound, outbound)) => {
                    tracing::info!(site = self.hello.site, coordinator = %self.coordinator.address, "connected");
                    (pause, last_problem) = (FIRST_PAUSE, String::new());
                    longest_pause =
                        Duration::from_millis((welcome.patience_millis / 10).into()).clamp(FIRST_PAUSE, LONGEST_PAUSE);
                    self.listen(welcome, inbound, outbound).await
                }
                Err(error) => error,
            };
            let (AgentError::Disconnected(problem), None) = (&error, &self.local_secret) else { break error };
            if *problem != last_problem {
                tracing::warn!(coordinator = %self.coordinator.address, problem, "not connected; trying again");
                last_problem.clone_from(problem);
            }
            // Spread out, so that a coordinator which restarts is not met by every site at once.
            sleep(pause.mul_f64(0.5 + f64::from(getrandom::u32().unwrap_or(0) % 512) / 1024.0)).await;
            pause = longest_pause.min(2 * pause);
        };
        let _ = self.events.send(Event::Stop(error)).await;
    }

    async fn connect(&self) -> Result<(Welcome, Streaming<ToSite>, Outbound), AgentError> {
        let channel = self.coordinator.connect_without_pings().await?;
        if let Some(audit) = &self.audit {
            let recorded = audit.record_hello(&self.hello);
            recorded.map_err(|error| AgentError::Disconnected(format!("the audit log cannot be written: {error}")))?;
        }
        let (outbound, stream) = mpsc::unbounded_channel();
        let _ = outbound.send(from_site::Content::Hello(self.hello.clone()).into());
        let mut request = tonic::Request::new(UnboundedReceiverStream::new(stream));
        if let Some(secret) = self.local_secret.as_ref().and_then(|secret| secret.parse().ok()) {
            request.metadata_mut().insert(LOCAL_SECRET_HEADER, secret);
        }
        let failure = |status| self.coordinator.failure(&status);
        let mut inbound = AgentServiceClient::new(channel).attend(request).await.map_err(failure)?.into_inner();
        match inbound.message().await.map_err(failure)? {
            Some(ToSite { content: Some(to_site::Content::Welcome(welcome)) }) => Ok((welcome, inbound, outbound)),
            _ => Err(AgentError::Disconnected("it sent no welcome".into())),
        }
    }

    async fn listen(&self, welcome: Welcome, mut inbound: Streaming<ToSite>, outbound: Outbound) -> AgentError {
        let period = welcome.heartbeat_millis.max(10);
        let mut heartbeat = tokio::time::interval(Duration::from_millis(period.into()));
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        // Give up on a dead connection early enough to make a new one before this site counts as lost. A local
        // coordinator sends nothing while it computes, and its end shows on the lifeline.
        let most_silent =
            if self.local_secret.is_some() { u32::MAX } else { (welcome.patience_millis / period / 3).max(4) };
        let (mut assembler, mut silent) = (Assembler::default(), 0);
        loop {
            let message = tokio::select! {
                biased;
                message = inbound.message() => message,
                _ = heartbeat.tick() => {
                    silent += 1;
                    if silent > most_silent {
                        return AgentError::Disconnected("it has gone silent".into());
                    }
                    let _ = outbound.send(from_site::Content::Heartbeat(Heartbeat {}).into());
                    continue;
                }
            };
            silent = 0;
            let event = match message.map(|message| message.map(|message| assembler.push(message))) {
                Err(status) => return self.coordinator.failure(&status).into(),
                Ok(None) => return AgentError::Disconnected("it closed the stream".into()),
                Ok(Some(Err(malformed))) => return AgentError::Disconnected(malformed.to_string()),
                Ok(Some(Ok(whole))) => match whole.and_then(|whole| whole.content) {
                    Some(to_site::Content::Request(request)) => Event::Request(request, outbound.clone()),
                    Some(to_site::Content::End(_)) => Event::End,
                    _ => continue,
                },
            };
            if matches!(
                event,
                Event::End | Event::Request(Request { content: Some(request::Content::Begin(_)), .. }, _)
            ) {
                self.stop_flag.borrow().iter().for_each(|flag| flag.store(true, Ordering::Relaxed));
            }
            let _ = self.events.send(event).await;
        }
    }
}
