//! The routes. Each API only reads its requests into rows and writes its replies from scores.

mod grpc;
mod http;
mod json;
mod native;

use std::sync::Arc;

use crate::Service;

type Routes = axum::Router<Arc<Service>>;

pub fn routes() -> Routes {
    native::routes().merge(json::routes()).route("/healthz", axum::routing::get(async || "ok\n"))
}
