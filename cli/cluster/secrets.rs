//! `jam kubernetes-secrets`, which hands the pods of `deploy/kubernetes` their invites and keys.

use std::time::Duration;

use anyhow::{Context, bail};
use jam_proto::federation::wire::identity_service_client::IdentityServiceClient;
use jam_proto::federation::wire::{Holder, InviteRequest, RevokeRequest, Role};
use jam_proto::federation::{Client, Invite, crypto_provider, one_line};
use reqwest::{Certificate, RequestBuilder, StatusCode};
use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use crate::flags::ClientFlags;
use crate::print::print_text;

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
/// Each Secret, and who it invites.
const INVITES: [(&str, &str, Role); 3] = [
    ("jam-agent-invite", "shard", Role::Site),
    ("jam-training-invite", "training", Role::Analyst),
    ("jam-scoring-invite", "scoring", Role::Analyst),
];
/// The annotation that tells which coordinator an invite is for.
const AUTHORITY: &str = "jam-authority";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  jam kubernetes-secrets --credentials /state/admin.pem")]
pub struct Secrets {
    #[command(flatten)]
    client: ClientFlags,
}

impl Secrets {
    pub fn run(self) -> anyhow::Result<()> {
        let api = Api::of_pod().context("this runs in a pod that has a service account; see docs/kubernetes.md")?;
        self.client.run(async |client| {
            let authority = client.dialer.credentials()?.context("invites need --credentials")?.authority()?.to_vec();
            let issuer = hex(digest(&SHA256, &authority).as_ref());
            for (secret, name, role) in INVITES {
                if api.get(secret).await?.is_none_or(|kept| kept["metadata"]["annotations"][AUTHORITY] != *issuer) {
                    let invite = Invite {
                        coordinator: client.dialer.address.to_string(),
                        authority: authority.clone(),
                        secret: invite_anew(client, name, role).await?,
                    };
                    api.put(secret, "Opaque", json!({"token": invite.token()}), json!({AUTHORITY: issuer})).await?;
                }
            }
            // Not from the coordinator's authority, since agents take any server with that for the coordinator.
            if api.get("jam-scoring-tls").await?.is_none() {
                let service = format!("jam-scoring.{}", api.namespace);
                let hosts = [format!("{service}.svc.cluster.local"), format!("{service}.svc"), service];
                let made = rcgen::generate_simple_self_signed(
                    [&hosts[..], &["jam-scoring".into(), "localhost".into()]].concat(),
                )?;
                let data = json!({"tls.crt": made.cert.pem(), "tls.key": made.signing_key.serialize_pem()});
                api.put("jam-scoring-tls", "kubernetes.io/tls", data, json!({})).await?;
            }
            if api.get("jam-scoring-keys").await?.is_none() {
                let mut key = [0; 32];
                getrandom::fill(&mut key).map_err(anyhow::Error::msg)?;
                api.put("jam-scoring-keys", "Opaque", json!({"keys": hex(&key) + "\n"}), json!({})).await?;
            }
            Ok(())
        })
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A reusable invite, which ends whatever the name held before.
async fn invite_anew(client: &Client, name: &str, role: Role) -> anyhow::Result<String> {
    let mut identities = IdentityServiceClient::new(client.connection.clone());
    match identities.revoke(RevokeRequest { name: name.into() }).await {
        Err(status) if status.code() == tonic::Code::NotFound => {}
        outcome => _ = client.reply(outcome)?,
    }
    let holder = Some(Holder { name: name.into(), role: role.into() });
    Ok(client.reply(identities.invite(InviteRequest { holder, valid_seconds: u64::MAX, reusable: true }).await)?.secret)
}

/// The Secrets of this pod's namespace.
struct Api {
    http: reqwest::Client,
    server: String,
    namespace: String,
    token: String,
}

impl Api {
    fn of_pod() -> anyhow::Result<Self> {
        let read =
            |name| std::fs::read_to_string(format!("{ACCOUNT}/{name}")).with_context(|| format!("{ACCOUNT}/{name}"));
        let variable = |name| std::env::var(name).with_context(|| format!("{name} is not set"));
        let address = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
        let server = match address {
            (host, port) if host.contains(':') => format!("https://[{host}]:{port}"),
            (host, port) => format!("https://{host}:{port}"),
        };
        // It fails only if one is installed already.
        let _ = crypto_provider().as_ref().clone().install_default();
        let authorities = Certificate::from_pem_bundle(read("ca.crt")?.as_bytes())?;
        let http = reqwest::Client::builder().tls_certs_only(authorities).no_proxy().timeout(Duration::from_secs(30));
        Ok(Self { http: http.build()?, server, namespace: read("namespace")?, token: read("token")? })
    }

    fn url(&self, secret: &str) -> String {
        format!("{}/api/v1/namespaces/{}/secrets/{secret}", self.server, self.namespace)
    }

    /// `None` if there is no such thing.
    async fn send(&self, request: RequestBuilder) -> anyhow::Result<Option<Value>> {
        let response =
            request.bearer_auth(self.token.trim()).send().await.context("the API server cannot be reached")?;
        let (status, body) = (response.status(), response.bytes().await?);
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        match status {
            StatusCode::NOT_FOUND => Ok(None),
            _ if status.is_success() => Ok(Some(body)),
            _ => bail!("the API server answers {status}: {}", one_line(body["message"].as_str().unwrap_or_default())),
        }
    }

    async fn get(&self, secret: &str) -> anyhow::Result<Option<Value>> {
        self.send(self.http.get(self.url(secret))).await
    }

    /// By server-side apply, which unlike a plain create can be allowed for named Secrets alone.
    async fn put(&self, secret: &str, kind: &str, data: Value, annotations: Value) -> anyhow::Result<()> {
        let metadata = json!({"name": secret, "annotations": annotations});
        let body =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": kind, "stringData": data});
        let request = self.http.patch(self.url(secret) + "?fieldManager=jam&force=true").body(body.to_string());
        let written = self.send(request.header("content-type", "application/apply-patch+yaml")).await?;
        written.with_context(|| format!("there is no namespace {}", self.namespace))?;
        print_text(&format!("Wrote the Secret {secret}.\n"))
    }
}
