//! Calls to a coordinator's registry of versions.

use anyhow::Context;
use jam_learn::metrics::Revision;
use jam_model::{Model, Summary};
use jam_proto::federation::wire::registry_service_client::RegistryServiceClient;
use jam_proto::federation::wire::{ListVersionsRequest, ReviseThresholdsRequest, Version};
use jam_proto::federation::{Client, Connection, DialError, one_line};

pub fn registry(client: &Client) -> RegistryServiceClient<Connection> {
    RegistryServiceClient::new(client.connection.clone()).max_decoding_message_size(64 << 20)
}

/// The versions of `names`, or of every model if there are none: by name, oldest first.
pub async fn list_versions(client: &Client, names: Vec<String>) -> Result<Vec<Version>, DialError> {
    Ok(client.reply(registry(client).list_versions(ListVersionsRequest { names }).await)?.versions)
}

/// Changes the thresholds of the version that `model` is. Returns its number and its summary.
pub async fn revise_thresholds(
    client: &Client,
    name: &str,
    version: Option<u32>,
    model: &Model,
    revision: &Revision,
) -> anyhow::Result<(u32, Summary)> {
    let (fingerprint, revision) = (model.fingerprint(), serde_json::to_string(revision)?);
    let request = ReviseThresholdsRequest { name: name.into(), version, fingerprint, revision };
    let reply = client.reply(registry(client).revise_thresholds(request).await)?;
    Ok((reply.version, serde_json::from_str(&reply.summary).context("the coordinator's reply cannot be read")?))
}

pub fn held_back_notice(name: &str, version: u32, reason: &str) -> String {
    let (name, reason) = (one_line(name), one_line(reason));
    format!(
        "Version {version} of {name} was not promoted, because {reason}.\n\
         To serve it anyway: jam models promote {name} {version}\n"
    )
}
