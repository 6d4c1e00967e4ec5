//! Jobs at a coordinator: submitting and following one, cancelling one, and fetching its model.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use jam_federate::{JobSpec, Leaderboard};
use jam_model::{Model, Summary};
use jam_proto::federation::wire::job::State;
use jam_proto::federation::wire::{Job, JobId, SubmitRequest};
use jam_proto::federation::{Client, DialError, check_model_name, one_line, one_line_with_reasons};
use tokio::signal::unix::{SignalKind, signal};

use super::progress::ProgressLine;
use crate::WrongCall;
use crate::flags::ClientFlags;
use crate::paths::{cannot_write, check_writable};
use crate::print::print_text;

/// How long `jam train` tries to reach its coordinator again.
const REATTACH_LIMIT: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct RemoteFlags {
    #[command(flatten)]
    pub client: ClientFlags,
    /// The name under which the coordinator keeps and serves the model
    #[arg(long, value_name = "NAME", value_parser = check_model_name)]
    pub name: Option<String>,
    /// Wait for this many sites, and fail if fewer stay [default: as many as trained this name last time, else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    min_sites: Option<u32>,
}

/// Where the coordinator keeps a job's model.
#[derive(serde::Serialize)]
pub struct Stored {
    pub job: String,
    pub name: String,
    pub version: u32,
    /// Why it was not promoted.
    pub held_back: Option<String>,
}

impl Stored {
    pub fn in_words(&self) -> String {
        let Self { name, version, held_back, .. } = self;
        match held_back {
            Some(reason) => crate::registry::held_back_notice(name, *version, reason),
            None => format!("The coordinator now serves it as {name}, version {version}.\n"),
        }
    }
}

impl RemoteFlags {
    pub fn was_typed(&self) -> bool {
        self.name.is_some() || self.min_sites.is_some() || self.client.was_typed()
    }

    fn request(&self, spec: &JobSpec) -> anyhow::Result<SubmitRequest> {
        let name = self.name.clone().unwrap_or_default();
        Ok(SubmitRequest { name, spec: serde_json::to_string(spec)?, min_sites: self.min_sites })
    }

    pub fn survey(&self, spec: &JobSpec) -> anyhow::Result<Summary> {
        let reply =
            self.client.run(async |client| Ok(client.reply(client.control().survey(self.request(spec)?).await)?))?;
        serde_json::from_str(&reply.summary).context("the coordinator's reply cannot be read")
    }

    pub fn compare(&self, spec: &JobSpec) -> anyhow::Result<Leaderboard> {
        self.client.run(async |client| {
            let mut replies = client.reply(client.control().compare(self.request(spec)?).await)?;
            let progress = ProgressLine::new();
            progress.show_waiting();
            while let Some(reply) = replies.message().await.map_err(|status| client.dialer.failure(&status))? {
                let Ok(step) = serde_json::from_str(&reply.progress) else {
                    return serde_json::from_str(&reply.leaderboard).context("the coordinator's reply cannot be read");
                };
                progress.show(step);
            }
            bail!("the coordinator has stopped")
        })
    }

    pub fn train(&self, spec: &JobSpec) -> anyhow::Result<(Model, Stored)> {
        let name = self.name.clone().ok_or_else(|| WrongCall("name the model, as in --name fraud".into()))?;
        self.client.run(async |client| {
            let id = client.reply(client.control().submit(self.request(spec)?).await)?;
            let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
            let progress = ProgressLine::new();
            tokio::select! {
                outcome = self.follow(id, &progress) => {
                    let (model, version, detail) = outcome?;
                    let held_back = Some(detail).filter(|detail| !detail.is_empty());
                    Ok((model, Stored { job: id.to_string(), name, version, held_back }))
                }
                // As when a pod is evicted. Nobody has asked for the job to end.
                _ = terminate.recv() => bail!("stopped; job {id} goes on, and the same call takes it up again"),
                _ = interrupt.recv() => {
                    let cancel = async { client.reply(client.control().cancel(id).await).ok() };
                    match tokio::time::timeout(Duration::from_secs(3), cancel).await {
                        Ok(Some(job)) => bail!("interrupted; job {id} is {}", job.state().name()),
                        _ => bail!("interrupted; job {id} may still run, and `jam cancel {id}` stops it"),
                    }
                }
            }
        })
    }

    /// Reattaches whenever the connection drops.
    async fn follow(&self, id: JobId, progress: &ProgressLine) -> anyhow::Result<(Model, u32, String)> {
        let mut lost_since: Option<Instant> = None;
        loop {
            let attempt = async {
                let client = self.client.connect().await?;
                let job = watch(&client, id, progress, &mut lost_since).await?;
                match (job.state(), job.version) {
                    (State::Done, Some(version)) => {
                        Ok((client.fetch(&job.name, Some(version)).await?, version, job.detail))
                    }
                    (State::Cancelled, _) => Err(DialError::Refused(format!("job {id} was cancelled"))),
                    _ => Err(DialError::Refused(format!("job {id} failed: {}", one_line_with_reasons(&job.detail)))),
                }
            };
            let problem = match attempt.await {
                Err(DialError::Unreachable(problem)) => problem,
                outcome => return Ok(outcome?),
            };
            let lost_for = lost_since.get_or_insert_with(|| {
                progress.note(&format!("warning: {problem}; trying again"));
                Instant::now()
            });
            if lost_for.elapsed() > REATTACH_LIMIT {
                bail!("{problem}. Job {id} goes on when it is back: see `jam status`, then `jam fetch`");
            }
            tokio::time::sleep((lost_for.elapsed() / 4).clamp(Duration::from_millis(50), Duration::from_secs(2))).await;
        }
    }
}

/// Shows a job until it ends.
async fn watch(
    client: &Client,
    id: JobId,
    progress: &ProgressLine,
    lost_since: &mut Option<Instant>,
) -> Result<Job, DialError> {
    let mut states = client.reply(client.control().watch(id).await)?;
    let mut said = String::new();
    while let Some(job) = states.message().await.map_err(|status| client.dialer.failure(&status))? {
        if job.state().has_ended() {
            return Ok(job);
        }
        *lost_since = None;
        match serde_json::from_str(&job.progress) {
            Ok(step) => progress.show(step),
            Err(_) => progress.show_waiting(),
        }
        if !job.detail.is_empty() && job.detail != said {
            progress.note(&format!("Job {id} is {}: {}.", job.state().name(), one_line(&job.detail)));
            said = job.detail;
        }
    }
    Err(DialError::Unreachable("the coordinator has stopped".into()))
}

#[derive(clap::Args)]
pub struct Cancel {
    /// As `jam status` lists it, such as j-7
    job: JobId,
    #[command(flatten)]
    client: ClientFlags,
}

impl Cancel {
    pub fn run(self) -> anyhow::Result<()> {
        let job = self.client.run(async |client| Ok(client.reply(client.control().cancel(self.job).await)?))?;
        match job.state() {
            State::Cancelled => print_text(&format!("Job {} is cancelled.\n", self.job)),
            state => bail!("job {} has already ended: its state is {}", self.job, state.name()),
        }
    }
}

#[derive(clap::Args)]
pub struct Fetch {
    /// The model's name
    #[arg(value_parser = check_model_name)]
    name: String,
    /// [default: the version being served]
    #[arg(long, value_name = "N")]
    version: Option<u32>,
    /// Where to write the model
    #[arg(long, value_name = "MODEL.jam")]
    out: PathBuf,
    #[command(flatten)]
    client: ClientFlags,
}

impl Fetch {
    pub fn run(self) -> anyhow::Result<()> {
        check_writable(&self.out, self.client.credentials.as_slice())?;
        let model = self.client.run(async |client| Ok(client.fetch(&self.name, self.version).await?))?;
        model.save(&self.out).map_err(|error| cannot_write(&self.out, &error))
    }
}
