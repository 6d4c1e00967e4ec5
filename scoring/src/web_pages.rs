//! Keeps web pages away from a server that asks for no credentials.
//!
//! A page can send requests to any address, and the browser then names the page in `Origin`. Its owner can also point its
//! name at the server, after which the browser lets it read the replies (DNS rebinding). Those requests still carry the
//! page's name as their host, and that is a name in the public DNS.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use tonic::Status;

/// Marks the relay's requests, which may use any name. A browser lets no page send a header that starts with `sec-`.
pub const RELAY_HEADER: &str = "sec-jam-relay";

/// Nobody can register a name that ends in one of these.
const PRIVATE_ENDINGS: [&str; 6] = [".localhost", ".localdomain", ".local", ".internal", ".home.arpa", ".svc"];

fn authority(request: &Parts) -> Option<Authority> {
    request.uri.authority().cloned().or_else(|| Authority::try_from(request.headers.get(HOST)?.as_bytes()).ok())
}

pub fn has_private_host(request: &Parts) -> bool {
    request.headers.contains_key(RELAY_HEADER)
        || authority(request).is_some_and(|authority| is_private(authority.host()))
}

/// A [`Gate`](crate::Gate) for a server without keys. With `takes_any_name`, it may be called under a public one.
pub fn refuse_web_pages(request: &Parts, takes_any_name: bool) -> Result<(), Status> {
    let is_own =
        |origin: &str| origin.split_once("://").zip(authority(request)).is_some_and(|((_, page), own)| own == page);
    if request.headers.get(ORIGIN).is_some_and(|origin| !origin.to_str().is_ok_and(is_own)) {
        return Err(Status::permission_denied("a server without keys answers no web page; call it from a program"));
    } else if !takes_any_name && !has_private_host(request) && authority(request).is_some() {
        return Err(Status::permission_denied(
            "a server without keys answers under no public name, which a web page could use; call it by its address",
        ));
    }
    Ok(())
}

fn is_private(host: &str) -> bool {
    let name = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
    name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || !name.contains('.')
        || PRIVATE_ENDINGS.iter().any(|ending| name.ends_with(ending))
}
