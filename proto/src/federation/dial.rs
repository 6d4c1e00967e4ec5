//! Reaching a coordinator.

use std::str::FromStr;
use std::time::Duration;

use tonic::transport::{Channel, Endpoint, Uri};

use super::{FRAME_BYTES, WINDOW_BYTES};

/// A coordinator's URL.
#[derive(Clone, Debug)]
pub struct Address(Uri);

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let uri = text.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        uri.map(Self).ok_or_else(|| "write it as https://HOST:PORT, or http://HOST:PORT if it is --insecure".into())
    }
}

pub async fn dial(address: &Address) -> Result<Channel, tonic::transport::Error> {
    Endpoint::from(address.0.clone())
        .connect_timeout(Duration::from_secs(10))
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .connect()
        .await
}

/// The root cause of a failed call, since the layers above it say only "transport error".
pub fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    super::printable(
        &cause.downcast_ref().map_or_else(|| cause.to_string(), |status: &tonic::Status| status.message().into()),
    )
}

impl std::fmt::Display for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.0.to_string().trim_end_matches('/'))
    }
}
