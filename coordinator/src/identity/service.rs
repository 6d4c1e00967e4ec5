//! The gRPC service that hands out and takes back credentials.

use std::sync::Arc;

use jam_proto::federation::check_site_name;
use jam_proto::federation::wire::identity_service_server::IdentityService;
use jam_proto::federation::wire::{
    Certificate, EnrolRequest, InviteReply, InviteRequest, RenewRequest, RevokeReply, RevokeRequest, Role,
};
use tonic::{Request, Response, Status};

use super::{Access, Identities};
use crate::sites::Sites;

pub struct Enrolment {
    pub access: Access,
    pub sites: Arc<Sites>,
}

impl Enrolment {
    fn identities(&self) -> Result<&Identities, Status> {
        let insecure = || Status::failed_precondition("this coordinator is --insecure, so it has no credentials");
        self.access.0.as_deref().ok_or_else(insecure)
    }
}

fn checked(public_key: &[u8]) -> Result<&[u8], Status> {
    let is_point = public_key.len() == 65 && public_key[0] == 4;
    is_point.then_some(public_key).ok_or_else(|| Status::invalid_argument("the key is not an uncompressed P-256 point"))
}

#[tonic::async_trait]
impl IdentityService for Enrolment {
    async fn invite(&self, request: Request<InviteRequest>) -> Result<Response<InviteReply>, Status> {
        self.access.require(&request, &[Role::Admin])?;
        let InviteRequest { holder, valid_seconds, reusable } = request.into_inner();
        let holder = holder.filter(|holder| holder.role() != Role::Unspecified);
        let holder = holder.ok_or_else(|| Status::invalid_argument("an invite needs a name and a role"))?;
        check_site_name(&holder.name).map_err(Status::invalid_argument)?;
        if reusable && holder.role() == Role::Admin {
            return Err(Status::invalid_argument("an admin's invite cannot be --reusable; invite each admin by name"));
        }
        Ok(Response::new(InviteReply { secret: self.identities()?.invite(&holder, valid_seconds, reusable)? }))
    }

    async fn revoke(&self, request: Request<RevokeRequest>) -> Result<Response<RevokeReply>, Status> {
        self.access.require(&request, &[Role::Admin])?;
        let name = check_site_name(&request.get_ref().name).map_err(Status::invalid_argument)?;
        if !self.identities()?.revoke(&name)? {
            return Err(Status::not_found(format!(
                "{name} has no credentials and no invite; `jam status` lists who has"
            )));
        }
        self.sites.evict(&name, Status::unauthenticated("this site's credentials have been revoked"));
        tracing::info!(name, "revoked");
        Ok(Response::new(RevokeReply {}))
    }

    async fn enrol(&self, request: Request<EnrolRequest>) -> Result<Response<Certificate>, Status> {
        let EnrolRequest { secret, public_key } = request.get_ref();
        self.identities()?.enrol(secret, checked(public_key)?).map(Response::new)
    }

    async fn renew(&self, request: Request<RenewRequest>) -> Result<Response<Certificate>, Status> {
        let identities = self.identities()?;
        let _changing = identities.changing.lock();
        let holder = self.access.require(&request, &[Role::Site, Role::Analyst, Role::Admin])?.unwrap_or_default();
        let shown = request.extensions().get::<jam_scoring::Peer>().and_then(|peer| peer.certificates.first());
        let lineage = shown.map(|certificate| identities.lineage_after(certificate));
        Ok(Response::new(identities.certify(&holder, checked(&request.get_ref().public_key)?, lineage)?))
    }
}
