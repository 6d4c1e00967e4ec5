//! The gRPC service behind `jam evaluate --coordinator`. A version goes only to the sites that trained it, and to
//! their owners' other shards.

use std::collections::BTreeSet;
use std::sync::Arc;

use jam_federate::{Evaluation, EvaluationSpec, SiteEvaluation, Trained, evaluate};
use jam_model::SiteState;
use jam_proto::federation::wire::evaluation_service_server::EvaluationService;
use jam_proto::federation::wire::{EvaluateRequest, EvaluateResponse};
use jam_proto::federation::{EVALUATION_JOB, check_model_name};
use tokio::sync::watch;
use tonic::{Request, Response, Status};

use crate::control::{ANALYSTS, CancelOnDrop};
use crate::identity::Access;
use crate::jobs::Runner;
use crate::roster::Roster;
use crate::training::Training;

pub struct Evaluations {
    pub access: Access,
    pub runner: Arc<Runner>,
}

#[tonic::async_trait]
impl EvaluationService for Evaluations {
    async fn evaluate(&self, request: Request<EvaluateRequest>) -> Result<Response<EvaluateResponse>, Status> {
        let by = self.access.require(&request, ANALYSTS)?.map(|caller| caller.name);
        let request = request.into_inner();
        check_model_name(&request.name).map_err(Status::invalid_argument)?;
        tracing::info!(model = request.name, version = request.version, against = request.against, by, "evaluating");
        let (runner, cancel) = (self.runner.clone(), CancelOnDrop(watch::Sender::new(false)));
        let cancelled = cancel.0.subscribe();
        let done = tokio::task::spawn_blocking(move || run(&runner, &request, cancelled)).await;
        let (version, evaluation) =
            done.map_err(|_| Status::failed_precondition("the coordinator met an internal error; see its log"))??;
        Ok(Response::new(EvaluateResponse { version, evaluation: serde_json::json!(evaluation).to_string() }))
    }
}

fn run(
    runner: &Runner,
    request: &EvaluateRequest,
    cancelled: watch::Receiver<bool>,
) -> Result<(u32, Evaluation), Status> {
    let unreadable = |error| Status::invalid_argument(format!("the evaluation's settings cannot be read: {error}"));
    let spec: EvaluationSpec = serde_json::from_str(&request.spec).map_err(unreadable)?;
    let (version, main) = runner.registry.trained(&request.name, request.version)?;
    let against = request.against.map(|other| runner.registry.trained(&request.name, Some(other))).transpose()?;
    let mut holders = owners_of(runner, &request.name, version, &main)?;
    if let Some((version, against)) = &against {
        holders = &holders & &owners_of(runner, &request.name, *version, against)?;
    }
    let against = against.as_ref().map(|(_, trained)| trained);

    let _turn = runner.turn.lock();
    let connected = runner.sites.roster();
    let seat = |name: &String| (name.clone(), connected.shard(name).cloned());
    let roster: Roster =
        connected.names.iter().filter(|name| holders.contains(connected.owner(name))).map(seat).collect();
    let is_present = |owner: &String| roster.names.iter().any(|name| roster.owner(name) == owner);
    let absent: Vec<String> = holders.iter().filter(|owner| !is_present(owner)).cloned().collect();
    let all = roster.names.len() + absent.len();
    let failed = |problem: String| Status::failed_precondition(format!("the evaluation failed: {problem}"));
    if holders.is_empty() {
        return Err(failed("no site took part in both versions, and no other may be sent them".into()));
    } else if let Some(lack) = roster.lack(0) {
        return Err(failed(lack));
    } else if let Some(lack) = roster.lack(request.min_sites.map_or(all, |least| least.max(1) as usize)) {
        let remedy = if absent.is_empty() { String::new() } else { format!("bring back {}, or ", absent.join(", ")) };
        return Err(failed(format!("{lack}; only sites that trained it count, so {remedy}lower --min-sites")));
    }
    let min_sites = request.min_sites.unwrap_or(1) as usize;
    let job =
        Training { runtime: &runner.runtime, sites: &runner.sites, job: EVALUATION_JOB, roster, min_sites, cancelled };
    let outcome = job.persevere(|names, federation| evaluate(&spec, &main, against, names, federation));
    let (mut evaluation, lost) = outcome.map_err(|error| failed(error.to_string()))?;
    let missed = |name| SiteEvaluation { name, state: SiteState::Lost, ..SiteEvaluation::default() };
    evaluation.sites.extend(lost.into_iter().chain(absent).map(missed));
    evaluation.sites.sort_by(|a, b| a.name.cmp(&b.name));
    Ok((version, evaluation))
}

/// Those whose sites took part. Rows move between an owner's shards, whose number may change too.
fn owners_of(runner: &Runner, name: &str, version: u32, trained: &Trained) -> Result<BTreeSet<String>, Status> {
    let roster = runner.jobs.roster_of(name, version)?;
    let sites = trained.model.summary.participants();
    Ok(sites.map(|site| roster.owner(&site.name).to_owned()).collect())
}
