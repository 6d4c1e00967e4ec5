//! The routes. Each API only reads its requests into rows and writes its replies from scores.

mod grpc;
mod health;
mod http;
mod inference;
mod json;
mod native;
mod operations;

use std::sync::Arc;

use crate::{Catalog, Service};

type Routes = axum::Router<Arc<Service>>;

pub fn routes(catalog: &Catalog) -> Routes {
    native::routes().merge(json::routes()).merge(inference::routes()).merge(operations::routes(catalog))
}
