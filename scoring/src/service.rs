//! What happens to every call, whatever its API: admission, a thread to run on, the shadow, the logs and the metrics.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use bytes::Bytes;
use tonic::Status;

use crate::limits::MAX_ROWS;
use crate::metrics::Metrics;
use crate::refusal::Refusal;
use crate::room::{ReplyClaim, Room, SMALL_BYTES, SMALL_ROWS};
use crate::served::Served;
use crate::served::rows::{Rows, Scores};
use crate::{Catalog, ScoreLog};

/// Decides who may call, from a request's headers and the [`Peer`](crate::Peer) in its extensions.
///
/// It runs before any body is read, and again for each message of a stream, so it must be quick. Health checks bypass
/// it. `UNAUTHENTICATED` becomes HTTP's 401, and `PERMISSION_DENIED` 403.
pub type Gate = Box<dyn Fn(&Parts) -> Result<(), Status> + Send + Sync>;

/// The key in an `Authorization: Bearer KEY` header.
pub fn bearer_key(headers: &HeaderMap) -> Option<&str> {
    let (scheme, key) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| key.trim())
}

pub struct Service {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) metrics: Metrics,
    pub(crate) room: Arc<Room>,
    gate: Option<Gate>,
    score_log: Option<ScoreLog>,
    refusal_lines: Throttle,
    fault_lines: Throttle,
    /// How long a reply waits for its reader to take more.
    patience: Duration,
}

impl Service {
    /// A service that anyone may call.
    pub fn new(catalog: Arc<Catalog>) -> Self {
        Self {
            metrics: Metrics::new(catalog.clone()),
            catalog,
            room: Arc::default(),
            gate: None,
            score_log: None,
            refusal_lines: Throttle::default(),
            fault_lines: Throttle::default(),
            patience: crate::ListenerOptions::default().idle_timeout,
        }
    }

    pub fn with_gate(self, gate: Gate) -> Self {
        Self { gate: Some(gate), ..self }
    }

    pub fn with_score_log(self, score_log: Option<ScoreLog>) -> Self {
        Self { score_log, ..self }
    }

    pub fn with_patience(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    pub(crate) fn paced(&self, response: axum::response::Response) -> axum::response::Response {
        crate::pacing::paced(response, &self.room, self.patience)
    }

    pub(crate) fn admit(&self, api: &'static str, request: &Parts) -> Result<(), Refusal> {
        self.gate.as_ref().map_or(Ok(()), |gate| gate(request)).map_err(|status| self.refused(api, status.into()))
    }

    /// Counts a call that was refused before its request was whole.
    pub(crate) fn refused(&self, api: &'static str, refusal: Refusal) -> Refusal {
        self.count(api, "", Duration::ZERO, Some(&refusal));
        refusal
    }

    /// Answers a small request at once, and any other on a batch thread. `held` is kept until the work ends.
    pub(crate) async fn answer<T: Send + 'static>(
        self: &Arc<Self>,
        api: &'static str,
        request: Bytes,
        held: impl Send + 'static,
        handle: impl Fn(&mut Call<'_>, Bytes) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let (started, is_small) = (Instant::now(), request.len() <= SMALL_BYTES);
        let attempt = move |service: &Self, may_block, is_abandoned: &dyn Fn() -> bool| {
            let mut call = Call { service, may_block, is_abandoned, model: None, reply: None };
            let reply = handle(&mut call, request.clone());
            if !matches!(reply, Err(Refusal::NeedsBatchThread)) {
                let model = call.model.as_ref().map_or("", |model| &model.name);
                service.count(api, model, started.elapsed(), reply.as_ref().err());
                call.model.iter().for_each(|model| model.meter.count_call(started.elapsed(), reply.is_ok()));
            }
            reply
        };
        if is_small {
            match attempt(self, false, &|| false) {
                Err(Refusal::NeedsBatchThread) => {}
                reply => return reply,
            }
        }
        let service = self.clone();
        let work = move |is_abandoned: &dyn Fn() -> bool| {
            let _held = held;
            attempt(&service, true, is_abandoned)
        };
        self.room.run_batch(work).await.map_err(|refusal| self.refused(api, refusal))?
    }

    fn count(&self, api: &'static str, model: &str, took: Duration, refusal: Option<&Refusal>) {
        self.metrics.count_call(model, api, took, refusal.map(|refusal| refusal.outcome().1));
        if let Some(refusal) = refusal.filter(|_| self.refusal_lines.is_due()) {
            let reason = if let Refusal::Malformed(_) = refusal { "malformed".to_owned() } else { refusal.to_string() };
            tracing::warn!(api, model, error = refusal.outcome().1, reason, "refused a call");
        }
    }

    fn record(&self, scores: &Scores, is_shadow: bool) {
        scores.model.metrics.count(scores);
        scores.model.meter.count_rows(scores.rows().len());
        if let Some(Err(error)) = self.score_log.as_ref().map(|log| log.write(scores, is_shadow)) {
            self.metrics.score_log_errors.inc();
            if self.fault_lines.is_due() {
                tracing::error!(%error, "cannot write the score log");
            }
        }
    }
}

/// What a call asks for, apart from its cells.
pub(crate) struct Order<'a> {
    pub model: &'a str,
    /// 0 means the serving version.
    pub version: u64,
    pub rows: usize,
    pub reasons: usize,
}

/// One call's view of the service.
pub(crate) struct Call<'a> {
    service: &'a Service,
    may_block: bool,
    is_abandoned: &'a dyn Fn() -> bool,
    model: Option<Arc<Served>>,
    reply: Option<ReplyClaim>,
}

impl Call<'_> {
    pub fn service(&self) -> &Service {
        self.service
    }

    /// Counts this call against a model, if there is one of that name, even if its request cannot be read.
    pub fn concerns(&mut self, name: &str) {
        self.model = self.service.catalog.entry(name).ok().map(|entry| entry.serving.clone());
    }

    /// A version of a model, or for 0 the serving one.
    pub fn find(&mut self, name: &str, version: u64) -> Result<Arc<Served>, Refusal> {
        Ok(self.find_with_shadow(name, version)?.0)
    }

    fn find_with_shadow(&mut self, name: &str, version: u64) -> Result<(Arc<Served>, Option<Arc<Served>>), Refusal> {
        let entry = self.service.catalog.entry(name)?;
        self.model = Some(entry.serving.clone());
        match entry.version(version) {
            _ if version == 0 => Ok((entry.serving.clone(), entry.shadow().cloned())),
            Some(served) => Ok((served.clone(), None)),
            None if self.may_block => Ok((self.service.catalog.retrieve(name, version)?, None)),
            None => Err(Refusal::NeedsBatchThread),
        }
    }

    /// `fill` sets every cell. It runs again for a shadow, which has its own inputs and bins.
    pub fn score(
        &mut self,
        order: Order<'_>,
        fill: impl Fn(&mut Rows) -> Result<(), Refusal>,
    ) -> Result<Scores, Refusal> {
        let (model, shadow) = self.find_with_shadow(order.model, order.version)?;
        if order.rows > MAX_ROWS {
            return Err(Refusal::TooManyRows);
        }
        let is_small = order.rows <= SMALL_ROWS && (order.reasons == 0 || model.reasons_cost.is_small(order.rows));
        if !is_small && !self.may_block {
            return Err(Refusal::NeedsBatchThread);
        }
        self.reply = self.service.room.claim_reply(model.reply_bytes(order.rows, order.reasons))?;
        let score_with = |model, reasons| {
            let mut rows = Rows::new(model, order.rows);
            fill(&mut rows).and_then(|()| rows.score(reasons, self.is_abandoned))
        };
        let scores = score_with(model, order.reasons)?;
        self.service.record(&scores, false);
        match shadow.map(|shadow| score_with(shadow, 0)) {
            Some(Ok(scores)) => self.service.record(&scores, true),
            Some(Err(refusal)) => {
                self.service.metrics.shadow_errors.inc();
                if self.service.fault_lines.is_due() {
                    tracing::warn!(model = order.model, reason = %refusal, "the shadow could not score a call");
                }
            }
            None => {}
        }
        Ok(scores)
    }
}

/// Allows one log line a second, so that a broken client cannot fill the disk. The metrics count every event.
#[derive(Default)]
struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    fn is_due(&self) -> bool {
        let mut last = self.0.lock().expect("reading a clock cannot panic");
        let is_due = last.is_none_or(|last| last.elapsed() >= Duration::from_secs(1));
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}
