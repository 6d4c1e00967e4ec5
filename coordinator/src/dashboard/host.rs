//! Keeps web pages away from a dashboard that asks for no credentials.
//!
//! A page's owner can point its name at the coordinator, after which the browser lets the page read the dashboard
//! (DNS rebinding). Those requests still carry the page's name as their host, and that is a name in the public DNS.

use std::net::IpAddr;

use axum::http::header::HOST;
use axum::http::request::Parts;
use axum::http::uri::Authority;

/// Marks the relay's requests, which may use any name. A browser lets no page send a header that starts with `sec-`.
pub const RELAY_HEADER: &str = "sec-jam-relay";

/// Nobody can register a name that ends in one of these.
const PRIVATE_ENDINGS: [&str; 6] = [".localhost", ".localdomain", ".local", ".internal", ".home.arpa", ".svc"];

pub fn is_trusted(request: &Parts) -> bool {
    let named = || Authority::try_from(request.headers.get(HOST)?.as_bytes()).ok();
    request.headers.contains_key(RELAY_HEADER)
        || request.uri.authority().cloned().or_else(named).is_some_and(|authority| is_private(authority.host()))
}

fn is_private(host: &str) -> bool {
    let name = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
    name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || !name.contains('.')
        || PRIVATE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}
