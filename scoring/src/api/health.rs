//! `grpc.health.v1.Health`.

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::watch;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_server::Health;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use crate::catalog::Condition;

pub const SCORING_SERVICES: [&str; 2] = ["jam.v1.ScoringService", "inference.GRPCInferenceService"];

pub struct Checks(pub watch::Receiver<Condition>);

/// No name stands for the server as a whole, which must stay within reach for a damaged model to be replaced.
fn status(service: &str, condition: &Condition) -> ServingStatus {
    match service {
        _ if !service.is_empty() && !SCORING_SERVICES.contains(&service) => ServingStatus::ServiceUnknown,
        _ if condition.is_stopping || !(service.is_empty() || condition.damaged.is_empty()) => {
            ServingStatus::NotServing
        }
        _ => ServingStatus::Serving,
    }
}

#[tonic::async_trait]
impl Health for Checks {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(&self, request: Request<HealthCheckRequest>) -> Result<Response<HealthCheckResponse>, Status> {
        match status(&request.get_ref().service, &self.0.borrow()) {
            ServingStatus::ServiceUnknown => Err(Status::not_found("this server has no such service")),
            status => Ok(Response::new(HealthCheckResponse { status: status.into() })),
        }
    }

    /// It ends once it has said that the server is stopping, and so does not hold that up.
    async fn watch(&self, request: Request<HealthCheckRequest>) -> Result<Response<Self::WatchStream>, Status> {
        let service = request.into_inner().service;
        let changes = stream::unfold((self.0.clone(), service, None), async |(mut conditions, service, said)| {
            let has_news = |condition: &Condition| Some(status(&service, condition)) != said || condition.is_stopping;
            let now = status(&service, &*conditions.wait_for(has_news).await.ok()?);
            (Some(now) != said)
                .then(|| (Ok(HealthCheckResponse { status: now.into() }), (conditions, service, Some(now))))
        });
        Ok(Response::new(changes.boxed()))
    }
}
