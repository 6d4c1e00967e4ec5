//! Carries calls that are not gRPC.

use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{BodyDataStream, HttpBody};
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use bytes::Bytes;
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use crate::Service;
use crate::limits::{MAX_REQUEST_BYTES, UPLOAD_TIME};
use crate::refusal::{Refusal, quoted};
use crate::room::{Claim, SMALL_BYTES, check_nesting};
use crate::service::Call;

/// How long the rest of a refused request is read and thrown away.
const DISCARD_TIME: Duration = Duration::from_secs(10);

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
        let (claim, mut pieces) = (Claim::new(service.room.clone()), body.into_data_stream());
        let read = async {
            service.admit(api, &request)?;
            let read = async { Ok((read_head(path, request.headers)?, read_body(&mut pieces, &claim).await?)) };
            let read = timeout(UPLOAD_TIME, read).await.unwrap_or(Err(Refusal::TooSlow));
            read.map_err(|refusal| service.refused(api, refusal))
        };
        let (head, body) = read.await.inspect_err(|_| {
            // Most clients read no reply until they have sent everything, and would see only a broken pipe.
            tokio::spawn(timeout(DISCARD_TIME, pieces.take_while(|piece| ready(piece.is_ok())).count()));
        })?;
        service
            .answer(api, body, claim, move |call, body| {
                call.concerns(&head.model);
                handle(call, &head, &body)
            })
            .await
            .map(|response| service.paced(response))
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

async fn read_body(pieces: &mut BodyDataStream, claim: &Claim) -> Result<Bytes, Refusal> {
    let announced = HttpBody::size_hint(pieces).lower();
    if announced > MAX_REQUEST_BYTES as u64 {
        return Err(Refusal::TooLarge);
    }
    let mut whole = Vec::with_capacity(SMALL_BYTES.min(announced as usize));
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
        let line = body.split(|&byte| byte == b'\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
        let culprit = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
        if culprit.starts_with(b"NaN") || culprit.starts_with(b"Infinity") {
            return Refusal::Malformed(format!("JSON has no NaN or Infinity, so send null: {error}"));
        }
        let error: String = error.to_string().chars().take(300).collect();
        Refusal::Malformed(format!("the body cannot be read: {error}; send JSON such as {example}"))
    })
}

pub fn to_json(reply: &impl Serialize) -> Response {
    let body = serde_json::to_vec(reply).expect("a reply is plain data");
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}
