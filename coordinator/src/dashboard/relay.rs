//! A browser's way to the dashboard, on the viewer's own machine. A browser holds no client certificate and does not
//! trust the coordinator's authority, so this fetches each page for it with the viewer's credentials.
//!
//! Other users of the machine can reach loopback too, so every path starts with a secret. A cookie would not do:
//! browsers send one to every port of a host.

use std::io;

use axum::Router;
use axum::body::Body;
use axum::http::{Request, StatusCode, Uri};
use axum::response::Response;
use axum::routing::get;
use jam_proto::federation::{DialError, Dialer};
use jam_report::dashboard::refusal;
use jam_scoring::RELAY_HEADER;
use jam_scoring::{Listener, ListenerOptions};
use subtle::ConstantTimeEq;
use tonic::Status;
use tower::ServiceExt;

use super::reply;
use crate::identity::new_secret;

pub struct DashboardRelay {
    listener: Listener,
    dialer: Dialer,
    secret: String,
}

impl DashboardRelay {
    /// Port 0 is any free one.
    pub async fn bind(port: u16, dialer: Dialer) -> io::Result<Self> {
        Ok(Self { listener: Listener::bind(("127.0.0.1", port)).await?, dialer, secret: new_secret() })
    }

    pub fn url(&self) -> String {
        format!("http://{}/{}/", self.listener.address(), self.secret)
    }

    pub async fn serve(self, stop: impl Future<Output = ()>) {
        let Self { listener, dialer, secret } = self;
        let pass_on = get(async move |uri: Uri| {
            let Some(path) = path_behind(&secret, uri.path()) else {
                let advice = "Open the whole address that `jam dashboard` printed. It is new at each start.";
                return reply(StatusCode::UNAUTHORIZED, refusal("This address does not open the dashboard", advice));
            };
            fetch(&dialer, path).await.unwrap_or_else(|error| {
                reply(StatusCode::BAD_GATEWAY, refusal("This page cannot be fetched", &error.to_string()))
            })
        });
        let router = Router::new().route("/", pass_on.clone()).route("/{*path}", pass_on);
        listener.serve(router, ListenerOptions::default(), stop).await;
    }
}

/// What follows `/SECRET` in a path that starts with `/SECRET/`.
fn path_behind<'a>(secret: &str, path: &'a str) -> Option<&'a str> {
    let (shown, rest) = path.strip_prefix('/')?.split_at_checked(secret.len())?;
    (bool::from(shown.as_bytes().ct_eq(secret.as_bytes())) && rest.starts_with('/')).then_some(rest)
}

/// Dials anew each time, so it follows a restart of the coordinator and a renewal of the credentials.
async fn fetch(dialer: &Dialer, path: &str) -> Result<Response, DialError> {
    let request = Request::get(path).header(RELAY_HEADER, "1").body(tonic::body::Body::empty());
    let request = request.map_err(|error| DialError::Refused(error.to_string()))?;
    let response = dialer.connect().await?.oneshot(request).await;
    Ok(response.map_err(|error| dialer.failure(&Status::from_error(error.into())))?.map(Body::new))
}
