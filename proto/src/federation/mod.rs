//! Between the coordinator, its sites' agents and its users.

mod answers;
mod client;
mod comparison;
mod credentials;
mod dial;
mod names;
mod parts;
mod sums;
mod tls;

pub use client::Client;
pub use credentials::{Credentials, Invite, new_key, unix_time, write_secret};
pub use dial::{Address, Connection, DialError, Dialer};
pub use names::{check_model_name, check_site_name, one_line, one_line_with_reasons};
pub use parts::{Assembler, Envelope, PART_BYTES};
pub use tls::{OWN_CLIENT_PROTOCOL, crypto_provider};
use tonic::metadata::MetadataValue;
use tonic::{Request, Status};

/// The messages and services of `protos/jam/federation/v1`.
pub mod wire {
    tonic::include_proto!("jam.federation.v1");
}

/// Rises with every change to the `.proto` files, to `Question`, or to what a question means. `tests/wire` holds it to that.
pub const PROTOCOL_VERSION: u32 = 3;

/// In the tickets of an evaluation, which like a dry run has no number in the queue.
pub const EVALUATION_JOB: u64 = u64::MAX;
const VERSION_HEADER: &str = "jam-protocol";

/// HTTP/2 settings under which a large reply goes out in one piece, with no wait for the receiver.
pub const WINDOW_BYTES: u32 = 16 << 20;
pub const FRAME_BYTES: u32 = 1 << 20;

/// The header by which the agents of local training prove that the launcher started them.
pub const LOCAL_SECRET_HEADER: &str = "jam-secret";

/// Why a message from another party cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

/// A client's interceptor.
fn state_version(mut request: Request<()>) -> Result<Request<()>, Status> {
    request.metadata_mut().insert(VERSION_HEADER, MetadataValue::from(PROTOCOL_VERSION));
    Ok(request)
}

/// A server's interceptor. It also refuses web pages, since a browser adds `origin` to every call that has a body.
pub fn require_version<T>(request: Request<T>) -> Result<Request<T>, Status> {
    if request.metadata().contains_key("origin") {
        return Err(Status::permission_denied("a web page may not call the coordinator; use jam"));
    }
    let stated = request.metadata().get(VERSION_HEADER).and_then(|value| value.to_str().ok()?.parse::<u32>().ok());
    match stated.unwrap_or(0) {
        PROTOCOL_VERSION => Ok(request),
        other => Err(Status::failed_precondition(format!(
            "the coordinator speaks protocol version {PROTOCOL_VERSION} and the caller speaks version {other}; \
             install the same release of jam on both"
        ))),
    }
}
