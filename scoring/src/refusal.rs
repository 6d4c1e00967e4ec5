//! Why a call gets no scores, and how gRPC and HTTP say so. No message repeats a cell's value.

use axum::Json;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use tonic::{Code, Status};

use crate::limits::{MAX_NESTING, MAX_REPLY_BYTES, MAX_REQUEST_BYTES, MAX_ROWS, UPLOAD_TIME};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    /// The request does not have the shape of its API. A parser's message may quote it, so this is never logged.
    #[error("{0}")]
    Malformed(String),
    /// The rows do not fit the model.
    #[error("{0}")]
    Unfit(String),
    #[error("{0}")]
    NoSuchModel(String),
    #[error("there is no such call; GET /openapi.json lists those of the HTTP API")]
    NoSuchCall,
    #[error("the request is larger than {} MiB; send the rows in several calls", MAX_REQUEST_BYTES >> 20)]
    TooLarge,
    #[error("the request has more than {MAX_ROWS} rows; send them in several calls")]
    TooManyRows,
    #[error("the reply would be larger than {} MiB; send the rows in several calls", MAX_REPLY_BYTES >> 20)]
    ReplyTooLarge,
    #[error("the serving version of {0} is damaged; restore its file, or promote another")]
    Damaged(String),
    #[error("the request nests more than {MAX_NESTING} levels deep")]
    TooDeep,
    #[error("the request did not arrive within {} seconds", UPLOAD_TIME.as_secs())]
    TooSlow,
    #[error("too many large requests are waiting; try again shortly")]
    Busy,
    #[error("the server is at its limit of {0} connections; reuse one, or raise --max-connections")]
    TooManyConnections(usize),
    /// From the gate, the archive or the gRPC layer.
    #[error("{}", .0.message())]
    Status(#[from] Status),
    /// Never sent: the call is too much work for a network thread, and starts again on a batch thread.
    #[error("the call needs a batch thread")]
    NeedsBatchThread,
}

impl Refusal {
    pub fn code(&self) -> Code {
        match self {
            Self::Malformed(_) | Self::Unfit(_) | Self::TooDeep => Code::InvalidArgument,
            Self::NoSuchModel(_) => Code::NotFound,
            Self::NoSuchCall => Code::Unimplemented,
            Self::TooLarge | Self::TooManyRows | Self::ReplyTooLarge => Code::OutOfRange,
            Self::TooSlow => Code::DeadlineExceeded,
            Self::Busy | Self::Damaged(_) | Self::TooManyConnections(_) => Code::Unavailable,
            Self::Status(status) => status.code(),
            Self::NeedsBatchThread => Code::Internal,
        }
    }

    /// The HTTP status, and the name that metrics and logs use.
    pub fn outcome(&self) -> (StatusCode, &'static str) {
        match self.code() {
            Code::InvalidArgument => (StatusCode::BAD_REQUEST, "bad_request"),
            Code::NotFound | Code::Unimplemented => (StatusCode::NOT_FOUND, "not_found"),
            Code::OutOfRange => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Code::DeadlineExceeded | Code::Cancelled => (StatusCode::REQUEST_TIMEOUT, "timeout"),
            Code::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
            Code::PermissionDenied => (StatusCode::FORBIDDEN, "forbidden"),
            Code::Unavailable | Code::ResourceExhausted => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
        }
    }

    /// The reply in the protocol of a request that had these headers.
    pub fn answer(self, request: &HeaderMap) -> Response {
        let is_grpc =
            request.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
        if is_grpc { Status::from(self).into_http() } else { self.into_response() }
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.code(), refusal.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (status, _) = self.outcome();
        let mut response = (status, Json(serde_json::json!({ "error": self.to_string() }))).into_response();
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            StatusCode::SERVICE_UNAVAILABLE => (header::RETRY_AFTER, "1"),
            _ => return response,
        };
        response.headers_mut().insert(name, HeaderValue::from_static(value));
        response
    }
}

/// A name from a request, made safe and short enough for a message.
pub(crate) fn quoted(name: &str) -> String {
    let shown: String =
        name.chars().take(100).map(|letter| if letter.is_control() { '\u{fffd}' } else { letter }).collect();
    format!("`{shown}`")
}
