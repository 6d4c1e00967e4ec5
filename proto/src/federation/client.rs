//! A user's calls to a coordinator.

use jam_model::Model;
use tonic::{Response, Status};

use super::wire::ModelVersion;
use super::wire::control_service_client::ControlServiceClient;
use super::{Connection, DialError, Dialer};

pub struct Client {
    pub dialer: Dialer,
    pub connection: Connection,
}

impl Client {
    pub fn control(&self) -> ControlServiceClient<Connection> {
        ControlServiceClient::new(self.connection.clone()).max_decoding_message_size(64 << 20)
    }

    /// The reply, or its failure in the user's terms.
    pub fn reply<T>(&self, outcome: Result<Response<T>, Status>) -> Result<T, DialError> {
        outcome.map(Response::into_inner).map_err(|status| self.dialer.failure(&status))
    }

    /// With no version, the one being served.
    pub async fn fetch(&self, name: &str, version: Option<u32>) -> Result<Model, DialError> {
        let mut parts = self.reply(self.control().fetch(ModelVersion { name: name.into(), version }).await)?;
        let mut bytes = Vec::new();
        while let Some(part) = parts.message().await.map_err(|status| self.dialer.failure(&status))? {
            bytes.extend_from_slice(&part.data);
        }
        Model::from_bytes(&bytes)
            .map_err(|error| DialError::Refused(format!("the coordinator's model {name}: {error}")))
    }
}
