//! Carries calls that are not gRPC.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::{Body, HttpBody};
use axum::extract::{Path, Request, State, rejection::PathRejection};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};

use crate::Service;
use crate::limits::{Claim, MAX_REQUEST_BYTES, UPLOAD_TIME, check_nesting};
use crate::refusal::{Refusal, quoted};
use crate::service::Call;

/// What a request says outside its body.
pub struct Head {
    /// Empty if the path names none.
    pub model: String,
    /// 0 if the path names none.
    pub version: u64,
    pub headers: HeaderMap,
}

pub type Handler = fn(&mut Call<'_>, &Head, &[u8]) -> Result<Response, Refusal>;

pub fn get(api: &'static str, handle: Handler) -> MethodRouter<Arc<Service>> {
    route(MethodFilter::GET, api, handle).fallback(async || wrong_method("GET"))
}

pub fn post(api: &'static str, handle: Handler) -> MethodRouter<Arc<Service>> {
    route(MethodFilter::POST, api, handle).fallback(async || wrong_method("POST"))
}

fn wrong_method(right: &str) -> Response {
    let refusal = Refusal::Malformed(format!("this path takes {right} requests"));
    (StatusCode::METHOD_NOT_ALLOWED, refusal).into_response()
}

type PathParts = Result<Path<HashMap<String, String>>, PathRejection>;

fn route(method: MethodFilter, api: &'static str, handle: Handler) -> MethodRouter<Arc<Service>> {
    on(method, async move |State(service): State<Arc<Service>>, path: PathParts, request: Request| {
        let (request, body) = request.into_parts();
        service.admit(api, &request)?;
        let claim = Claim::new(service.room.clone());
        let read = async { Ok((read_head(path, request.headers)?, read_body(body, &claim).await?)) };
        let read = tokio::time::timeout(UPLOAD_TIME, read).await.unwrap_or(Err(Refusal::TooSlow));
        let (head, body) = read.map_err(|refusal| service.refused(api, refusal))?;
        service.answer(api, body, claim, move |call, body| handle(call, &head, &body)).await
    })
}

fn read_head(path: PathParts, headers: HeaderMap) -> Result<Head, Refusal> {
    if headers.get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(Refusal::Malformed("the body is compressed; send it without Content-Encoding".into()));
    }
    let Path(mut path) = path.map_err(|rejection| Refusal::Malformed(rejection.body_text()))?;
    let version = parse_version(path.get("version").map_or("", String::as_str))?;
    Ok(Head { model: path.remove("model").unwrap_or_default(), version, headers })
}

/// No text means the serving version, which is 0.
pub fn parse_version(text: &str) -> Result<u64, Refusal> {
    if text.is_empty() {
        return Ok(0);
    }
    text.parse()
        .map_err(|_| Refusal::NoSuchModel(format!("there is no version {}; versions are numbers", quoted(text))))
}

async fn read_body(body: Body, claim: &Claim) -> Result<Bytes, Refusal> {
    if body.size_hint().lower() > MAX_REQUEST_BYTES as u64 {
        return Err(Refusal::TooLarge);
    }
    let mut whole = Vec::with_capacity(body.size_hint().lower() as usize);
    let mut pieces = body.into_data_stream();
    while let Some(piece) = pieces.next().await {
        let piece = piece.map_err(|_| Refusal::Malformed("the body was cut short".into()))?;
        if whole.len() + piece.len() > MAX_REQUEST_BYTES {
            return Err(Refusal::TooLarge);
        }
        claim.grow(piece.len())?;
        whole.extend_from_slice(&piece);
    }
    Ok(whole.into())
}

/// Reads a JSON object. `example` shows the shape that is wanted.
pub fn from_json<'a, T: Deserialize<'a>>(body: &'a [u8], example: &str) -> Result<T, Refusal> {
    // Windows tools start a UTF-8 file with this mark.
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(Refusal::Malformed(format!("the body must be a JSON object in UTF-8, such as {example}")));
    }
    check_nesting(body)?;
    serde_json::from_slice(body).map_err(|error| {
        let error: String = error.to_string().chars().take(300).collect();
        Refusal::Malformed(format!("the body cannot be read: {error}; send JSON such as {example}"))
    })
}

pub fn to_json(reply: &impl Serialize) -> Response {
    let body = serde_json::to_vec(reply).expect("a reply is plain data");
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}
