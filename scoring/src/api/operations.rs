//! Health, metrics, and the descriptions of the APIs. Only the metrics need credentials.

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use tonic_health::pb::health_server::HealthServer;
use tonic_reflection::server::Builder;

use super::Routes;
use super::health::{Checks, SCORING_SERVICES};
use super::http::{self, Head};
use crate::Catalog;
use crate::refusal::Refusal;
use crate::service::Call;

pub fn routes(catalog: &Catalog) -> Routes {
    let health = HealthServer::new(Checks(catalog.condition()));
    let sound = "the descriptors were compiled with this program";
    Routes::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/metrics", http::get("metrics", metrics))
        .route("/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], include_str!("openapi.json"))))
        .route_service("/grpc.health.v1.Health/{call}", health)
        .route_service("/grpc.reflection.v1.ServerReflection/{call}", reflection().build_v1().expect(sound))
        .route_service("/grpc.reflection.v1alpha.ServerReflection/{call}", reflection().build_v1alpha().expect(sound))
}

fn reflection() -> Builder<'static> {
    let builder = Builder::configure()
        .register_encoded_file_descriptor_set(jam_proto::DESCRIPTORS)
        .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
        .with_service_name("grpc.health.v1.Health");
    SCORING_SERVICES.into_iter().fold(builder, Builder::with_service_name)
}

fn metrics(call: &mut Call<'_>, _: &Head, _: &[u8]) -> Result<Response, Refusal> {
    let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(CONTENT_TYPE, format)], call.service().metrics.text()).into_response())
}
