//! The dashboard's routes. Its pages hold every site's figures, so only analysts and admins see them. They change nothing.

mod relay;
mod sightings;
mod state;

use std::sync::Arc;

use axum::Router;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::{StatusCode, header, request::Parts};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use jam_proto::federation::wire::Role;
use jam_report::dashboard::{Viewer, refusal};
use jam_report::{Report, SERVED_POLICY};
pub use relay::DashboardRelay;
use tonic::{Code, Status};

pub use self::state::Dashboard;

impl Dashboard {
    pub fn router(self) -> Router {
        Router::new()
            .route("/", get(overview))
            .route("/dashboard", get(async || Redirect::to("./")))
            .route("/jobs/{id}", get(job))
            .route("/models/{name}", get(model))
            .route("/models/{name}/{version}", get(report))
            .route("/models/{name}/{version}/download", get(download))
            .with_state(Arc::new(self))
    }
}

type Shared = State<Arc<Dashboard>>;

/// A route that takes one is behind the coordinator's credentials.
struct Admitted(Viewer);

impl FromRequestParts<Arc<Dashboard>> for Admitted {
    type Rejection = Response;

    async fn from_request_parts(request: &mut Parts, dashboard: &Arc<Dashboard>) -> Result<Self, Response> {
        if dashboard.access.0.is_none() && !jam_scoring::has_private_host(request) {
            let advice = "An --insecure coordinator shows its dashboard under no public name, since a web page could \
                          then read it. Use its IP address, or run `jam dashboard --coordinator URL`.";
            return Err(reply(
                StatusCode::MISDIRECTED_REQUEST,
                refusal("This name does not open the dashboard", advice),
            ));
        }
        let holder = dashboard.access.admit(&request.headers, &request.extensions, &[Role::Analyst, Role::Admin]);
        Ok(Self(Viewer { name: holder.map_err(|status| refused(&status))?.map(|holder| holder.name) }))
    }
}

async fn overview(State(dashboard): Shared, Admitted(viewer): Admitted) -> Response {
    page(move || {
        let models = dashboard.models()?;
        Ok(viewer.overview(&dashboard.sites(&models)?, &dashboard.jobs(), &models))
    })
    .await
}

async fn job(State(dashboard): Shared, Admitted(viewer): Admitted, Path(id): Path<String>) -> Response {
    page(move || Ok(viewer.job(&dashboard.job(id.parse().map_err(Status::not_found)?)?))).await
}

async fn model(State(dashboard): Shared, Admitted(viewer): Admitted, Path(name): Path<String>) -> Response {
    page(move || {
        let found = dashboard.models()?.into_iter().find(|model| model.name == name);
        Ok(viewer.model(&found.ok_or_else(|| Status::not_found("there is no model of this name"))?))
    })
    .await
}

type VersionPath = Path<(String, String)>;

async fn report(State(dashboard): Shared, Admitted(viewer): Admitted, Path((name, version)): VersionPath) -> Response {
    page(move || with_report(&dashboard, &name, &version, |number, report| viewer.report(&name, number, report))).await
}

async fn download(State(dashboard): Shared, _: Admitted, Path((name, version)): VersionPath) -> Response {
    let saving = format!("attachment; filename=\"{name}-{version}.html\"");
    let reply = page(move || with_report(&dashboard, &name, &version, |_, report| report.page())).await;
    // The name is safe in a header once it has been found among the models.
    if reply.status().is_success() { ([(header::CONTENT_DISPOSITION, saving)], reply).into_response() } else { reply }
}

fn with_report(
    dashboard: &Dashboard,
    name: &str,
    version: &str,
    render: impl FnOnce(u32, &Report<'_>) -> String,
) -> Result<String, Status> {
    let absent = || Status::not_found("there is no such version of a model");
    let number = version.parse().map_err(|_| absent())?;
    let model = dashboard.runner.registry.read(name, number)?.ok_or_else(absent)?;
    if model.is_detector() {
        return Err(Status::not_found("an outlier detector has no report; `jam fetch` it, and run `jam inspect`"));
    }
    Ok(render(number, &Report { title: &format!("{name}, version {number}"), model: &model, rows: None }))
}

/// Renders away from the threads that answer scoring calls and heartbeats.
async fn page(render: impl FnOnce() -> Result<String, Status> + Send + 'static) -> Response {
    let failed = |_| Err(Status::internal("the coordinator met an internal error; see its log"));
    match tokio::task::spawn_blocking(render).await.unwrap_or_else(failed) {
        Ok(page) => reply(StatusCode::OK, page),
        Err(status) => refused(&status),
    }
}

fn refused(status: &Status) -> Response {
    let (code, title, advice) = match status.code() {
        Code::Unauthenticated => (
            StatusCode::UNAUTHORIZED,
            "This page needs credentials",
            "None were shown, or they have expired or been revoked. With an analyst's or an admin's file, run \
             `jam dashboard --credentials FILE` and open the address that it prints.",
        ),
        Code::PermissionDenied => (
            StatusCode::FORBIDDEN,
            "This page is for analysts and admins",
            "It shows every site's figures. A site can read its own with `jam fetch` and `jam report`.",
        ),
        Code::NotFound => (StatusCode::NOT_FOUND, "Not found", status.message()),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, "This page cannot be shown", status.message()),
    };
    reply(code, refusal(title, advice))
}

fn reply(code: StatusCode, page: String) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, SERVED_POLICY.as_str()),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
        // Behind the relay, the address is the secret.
        (header::REFERRER_POLICY, "no-referrer"),
    ];
    (code, headers, Html(page)).into_response()
}
