//! The gRPC service that analysts and admins call.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use jam_federate::{JobError, JobSpec};
use jam_proto::federation::wire::control_service_server::ControlService;
use jam_proto::federation::wire::{
    CompareReply, FilePart, Job, JobId, ModelVersion, Overview, OverviewRequest, Role, SiteStatus, SubmitRequest,
    SurveyReply,
};
use jam_proto::federation::{PART_BYTES, check_model_name};
use tokio::sync::watch;
use tonic::{Request, Response, Status};

use crate::identity::Access;
use crate::jobs::Runner;
use crate::site_copy::copy_for_site;
use crate::store::Store;
use crate::training::Training;

pub const ANALYSTS: &[Role] = &[Role::Analyst, Role::Admin];
const JOBS_SHOWN: usize = 100;

pub struct Control {
    pub access: Access,
    pub store: Arc<Store>,
    pub runner: Arc<Runner>,
}

fn spec_of(request: &SubmitRequest) -> Result<JobSpec, Status> {
    let unreadable = |error| Status::invalid_argument(format!("the job's settings cannot be read: {error}"));
    let spec: JobSpec = serde_json::from_str(&request.spec).map_err(unreadable)?;
    spec.check().map_err(|error| Status::invalid_argument(error.to_string()))?;
    Ok(spec)
}

/// Cancels a dry run when its caller goes away.
pub struct CancelOnDrop(pub watch::Sender<bool>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.send_replace(true);
    }
}

#[tonic::async_trait]
impl ControlService for Control {
    type WatchStream = BoxStream<'static, Result<Job, Status>>;
    type CompareStream = BoxStream<'static, Result<CompareReply, Status>>;
    type FetchStream = BoxStream<'static, Result<FilePart, Status>>;

    async fn submit(&self, request: Request<SubmitRequest>) -> Result<Response<JobId>, Status> {
        let caller = self.access.require(&request, ANALYSTS)?;
        spec_of(request.get_ref())?;
        let SubmitRequest { name, spec, min_sites } = request.into_inner();
        check_model_name(&name).map_err(Status::invalid_argument)?;
        let min_sites = min_sites.or(self.runner.registry.latest(&name)?.map(|(_, sites)| sites)).unwrap_or(1).max(1);
        let id = self.runner.jobs.submit(name.clone(), spec, min_sites)?;
        tracing::info!(job = id.number, name, min_sites, by = caller.map(|caller| caller.name), "job submitted");
        Ok(Response::new(id))
    }

    async fn watch(&self, request: Request<JobId>) -> Result<Response<Self::WatchStream>, Status> {
        self.access.require(&request, ANALYSTS)?;
        let mut status = self.runner.jobs.find(*request.get_ref())?.status.subscribe();
        status.mark_changed();
        let states = stream::unfold(Some(status), async |status| {
            let mut status = status?;
            status.changed().await.ok()?;
            let job = status.borrow_and_update().clone();
            let rest = (!job.state().has_ended()).then_some(status);
            Some((job, rest))
        });
        let (access, mut stopping) = (self.access.clone(), self.runner.stopping.clone());
        let states = states.map(move |job| access.require(&request, ANALYSTS).map(|_| job));
        Ok(Response::new(states.take_until(async move { drop(stopping.wait_for(|stopping| *stopping).await) }).boxed()))
    }

    async fn cancel(&self, request: Request<JobId>) -> Result<Response<Job>, Status> {
        self.access.require(&request, ANALYSTS)?;
        self.runner.jobs.cancel(request.into_inner()).map(Response::new)
    }

    async fn get_overview(&self, request: Request<OverviewRequest>) -> Result<Response<Overview>, Status> {
        let is_admin = self.access.require(&request, ANALYSTS)?.is_some_and(|caller| caller.role() == Role::Admin);
        let connected = self.runner.sites.connected();
        let mut names = BTreeSet::from_iter(self.store.rows("SELECT name FROM sites", (), |row| row.get(0))?);
        names.extend(connected.iter().cloned());
        let models = self.runner.registry.serving()?.into_iter();
        Ok(Response::new(Overview {
            sites: names.into_iter().map(|name| SiteStatus { connected: connected.contains(&name), name }).collect(),
            models: models.map(|(name, version)| ModelVersion { name, version: Some(version) }).collect(),
            damaged: self.runner.registry.catalog.damaged(),
            jobs: self.runner.jobs.latest(JOBS_SHOWN),
            holders: self.access.0.iter().filter(|_| is_admin).flat_map(|identities| identities.holders()).collect(),
        }))
    }

    async fn fetch(&self, request: Request<ModelVersion>) -> Result<Response<Self::FetchStream>, Status> {
        let caller = self.access.require(&request, &[Role::Site, Role::Analyst, Role::Admin])?;
        let ModelVersion { name, version } = request.into_inner();
        check_model_name(&name).map_err(Status::invalid_argument)?;
        let registry = &self.runner.registry;
        let serving = registry.serving()?.into_iter().find(|(other, _)| *other == name).map(|(_, version)| version);
        let bytes = tokio::task::block_in_place(|| {
            let mut model = version.or(serving).map_or(Ok(None), |version| registry.read(&name, version))?;
            if let Some(site) = caller.filter(|caller| caller.role() == Role::Site) {
                model = model.and_then(|model| copy_for_site(model, &site.name));
            }
            let version = version.map(|version| format!(" with a version {version}")).unwrap_or_default();
            let absent =
                || Status::not_found(format!("there is no model {name}{version} that these credentials may fetch"));
            model.map(|model| model.to_bytes()).ok_or_else(absent)
        })?;
        let parts: Vec<_> = bytes.chunks(PART_BYTES).map(|data| Ok(FilePart { data: data.to_vec().into() })).collect();
        Ok(Response::new(stream::iter(parts).boxed()))
    }

    async fn survey(&self, request: Request<SubmitRequest>) -> Result<Response<SurveyReply>, Status> {
        let summary = self.unqueued(request, "dry run", |training, spec| training.survey(spec))?.await?;
        Ok(Response::new(SurveyReply { summary: serde_json::json!(summary).to_string() }))
    }

    async fn compare(&self, request: Request<SubmitRequest>) -> Result<Response<Self::CompareStream>, Status> {
        let (latest, steps) = watch::channel(String::new());
        let board = self.unqueued(request, "comparison", move |training, spec| {
            training.compare(spec, &mut |step| drop(latest.send_replace(serde_json::json!(step).to_string())))
        })?;
        let steps = stream::unfold(steps, async |mut steps| {
            steps.changed().await.ok()?;
            let progress = steps.borrow_and_update().clone();
            Some((Ok(CompareReply { progress, leaderboard: String::new() }), steps))
        });
        let last = stream::once(board).map(|board| {
            board.map(|board| CompareReply {
                leaderboard: serde_json::json!(board).to_string(),
                progress: String::new(),
            })
        });
        Ok(Response::new(steps.chain(last).boxed()))
    }
}

impl Control {
    /// Starts `work`, which is cancelled if its outcome is dropped.
    fn unqueued<T: Send + 'static>(
        &self,
        request: Request<SubmitRequest>,
        what: &'static str,
        work: impl FnOnce(Training<'_>, &JobSpec) -> Result<T, JobError> + Send + 'static,
    ) -> Result<BoxFuture<'static, Result<T, Status>>, Status> {
        self.access.require(&request, ANALYSTS)?;
        let (spec, min_sites) = (spec_of(request.get_ref())?, request.get_ref().min_sites.unwrap_or(1).max(1));
        let (runner, cancel) = (self.runner.clone(), CancelOnDrop(watch::Sender::new(false)));
        let cancelled = cancel.0.subscribe();
        let run = move || runner.unqueued(min_sites as usize, cancelled, |training| work(training, &spec));
        let running = tokio::task::spawn_blocking(run);
        Ok(Box::pin(async move {
            let _cancel = cancel;
            let outcome = running
                .await
                .map_err(|_| Status::failed_precondition("the coordinator met an internal error; see its log"))?;
            outcome.map_err(|error| Status::failed_precondition(format!("the {what} failed: {error}")))
        }))
    }
}
