//! The routes. Each API only reads its requests into rows and writes its replies from scores.

mod grpc;
mod health;
mod http;
mod inference;
mod json;
mod native;
mod operations;

use std::sync::Arc;

use crate::Service;

type Routes = axum::Router<Arc<Service>>;

impl Service {
    /// Every scoring route, gRPC included. It has no fallback, so it merges with tonic's routes.
    pub fn router(self) -> axum::Router {
        let scoring = native::routes().merge(json::routes()).merge(inference::routes());
        scoring.merge(operations::routes(&self.catalog)).with_state(Arc::new(self))
    }
}
