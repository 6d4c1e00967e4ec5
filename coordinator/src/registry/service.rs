//! The gRPC service behind `jam models`, and behind `jam serve` when it follows a coordinator.

use std::sync::Arc;

use jam_proto::federation::check_model_name;
use jam_proto::federation::wire::registry_service_server::RegistryService;
use jam_proto::federation::wire::{
    Handover, ListVersionsRequest, ListVersionsResponse, PromoteRequest, PromoteResponse, ReviseThresholdsRequest,
    ReviseThresholdsResponse, Role, RollBackRequest, RollBackResponse, Version,
};
use tonic::{Request, Response, Status};

use super::Registry;
use super::thresholds::Target;
use crate::identity::Access;

pub struct Versions {
    pub access: Access,
    pub registry: Arc<Registry>,
}

impl Versions {
    fn hand_over<T>(
        &self,
        request: &Request<T>,
        name: &str,
        change: impl FnOnce() -> Result<Handover, Status>,
    ) -> Result<Option<Handover>, Status> {
        let by = self.access.require(request, &[Role::Analyst, Role::Admin])?.map(|caller| caller.name);
        check_model_name(name).map_err(Status::invalid_argument)?;
        let handover = tokio::task::block_in_place(change)?;
        tracing::info!(
            model = name,
            before = handover.before,
            after = handover.after,
            by,
            "the serving version was set"
        );
        Ok(Some(handover))
    }
}

#[tonic::async_trait]
impl RegistryService for Versions {
    async fn list_versions(
        &self,
        request: Request<ListVersionsRequest>,
    ) -> Result<Response<ListVersionsResponse>, Status> {
        let caller = self.access.require(&request, &[Role::Site, Role::Analyst, Role::Admin])?;
        let (names, mut versions) = (&request.get_ref().names, self.registry.versions()?);
        versions.retain(|version| names.is_empty() || names.contains(&version.name));
        if let Some(site) = caller.filter(|caller| caller.role() == Role::Site) {
            let bare = |Version { name, number, serving, created, stamp, .. }| Version {
                name,
                number,
                serving,
                created,
                stamp,
                ..Version::default()
            };
            versions = versions.into_iter().filter(|version| version.sites.contains(&site.name)).map(bare).collect();
        }
        Ok(Response::new(ListVersionsResponse { versions }))
    }

    async fn promote(&self, request: Request<PromoteRequest>) -> Result<Response<PromoteResponse>, Status> {
        let PromoteRequest { name, version } = request.get_ref();
        let handover = self.hand_over(&request, name, || self.registry.promote(name, *version))?;
        Ok(Response::new(PromoteResponse { handover }))
    }

    async fn revise_thresholds(
        &self,
        request: Request<ReviseThresholdsRequest>,
    ) -> Result<Response<ReviseThresholdsResponse>, Status> {
        let caller = self.access.require(&request, &[Role::Site, Role::Analyst, Role::Admin])?;
        let ReviseThresholdsRequest { name, version, fingerprint, revision } = request.get_ref();
        check_model_name(name).map_err(Status::invalid_argument)?;
        let unreadable = |error| Status::invalid_argument(format!("the change cannot be read: {error}"));
        let change = serde_json::from_str(revision).map_err(unreadable)?;
        let site = caller.as_ref().filter(|caller| caller.role() == Role::Site).map(|caller| caller.name.as_str());
        let target = Target { name, version: *version, fingerprint, site };
        let (version, summary) = tokio::task::block_in_place(|| self.registry.revise(&target, change))?;
        let by = caller.map(|caller| caller.name);
        tracing::info!(model = name, version, by, change = revision, "the thresholds were changed");
        Ok(Response::new(ReviseThresholdsResponse { version, summary: serde_json::json!(summary).to_string() }))
    }

    async fn roll_back(&self, request: Request<RollBackRequest>) -> Result<Response<RollBackResponse>, Status> {
        let name = &request.get_ref().name;
        let handover = self.hand_over(&request, name, || self.registry.roll_back(name))?;
        Ok(Response::new(RollBackResponse { handover }))
    }
}
