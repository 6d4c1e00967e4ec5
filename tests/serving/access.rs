use jam_proto::scoring::ScoreStreamRequest;
use jam_proto::scoring::scoring_service_client::ScoringServiceClient;
use serde_json::json;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::{Certificate, Channel, ClientTlsConfig};
use tonic::{Code, Request};

use super::fixture::{Server, request, row, sandbox};
use crate::support::{Sandbox, wait_for};

const KEY: &str = "a-key-of-some-length";

fn with_key<T>(key: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {key}").parse().unwrap());
    request
}

/// Writes `cert.pem` and `key.pem`, and returns the first.
fn issue_certificate(sandbox: &Sandbox) -> String {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    sandbox.write("key.pem", issued.signing_key.serialize_pem());
    sandbox.write("cert.pem", issued.cert.pem());
    issued.cert.pem()
}

async fn connect(server: &Server, trusted: &str) -> Option<ScoringServiceClient<Channel>> {
    let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(trusted));
    let channel = Channel::from_shared(server.url.clone()).unwrap().tls_config(tls).unwrap().connect().await;
    channel.ok().map(ScoringServiceClient::new)
}

#[test]
fn beyond_loopback_both_tls_and_keys_are_needed() {
    let sandbox = sandbox();
    for flags in ["", "--keys keys.txt", "--tls-cert cert.pem --tls-key key.pem"] {
        sandbox.refused(&format!("serve fraud.jam --listen 0.0.0.0:0 {flags}"), 2, &["--keys", "--insecure"]);
    }
}

#[test]
fn unfit_keys_and_certificates_are_named_but_not_shown() {
    let sandbox = sandbox();
    sandbox.write("keys.txt", "# ours\n\nhunter2\n");
    assert!(!sandbox.refused("serve fraud.jam --keys keys.txt", 1, &["keys.txt", "line 3"]).contains("hunter2"));
    sandbox.write("keys.txt", "");
    sandbox.refused("serve fraud.jam --keys keys.txt", 1, &["holds no key"]);
    let earlier = issue_certificate(&sandbox);
    issue_certificate(&sandbox);
    sandbox.write("earlier.pem", earlier);
    sandbox.refused("serve fraud.jam --tls-cert earlier.pem --tls-key key.pem", 1, &["key.pem does not fit"]);
    sandbox.refused("serve fraud.jam --tls-cert key.pem --tls-key cert.pem", 1, &["key.pem holds no certificate"]);
}

#[test]
fn only_health_checks_are_answered_without_a_key() {
    let sandbox = sandbox();
    sandbox.write("keys.txt", format!("\u{feff}{KEY}\r\n"));
    let server = Server::start(&sandbox, "fraud.jam --keys keys.txt");
    for path in ["/v1/models/fraud/score", "/v1/models/nobody/score", "/v2/models/fraud/infer"] {
        server.refuses(path, json!({"rows": [row()]}), 401, &["Bearer"]);
    }
    for path in ["/v1/models", "/v1/models/fraud", "/v2/models/fraud", "/v2/models/fraud/ready", "/metrics"] {
        assert_eq!(server.get(path).0, 401, "{path}");
        let keyed = server.agent.get(format!("{}{path}", server.url)).header("authorization", format!("bearer {KEY}"));
        assert_eq!(keyed.call().unwrap().status(), 200, "{path}");
    }
    assert_eq!(["/healthz", "/v2/health/ready"].map(|path| server.get(path).0), [200, 200]);
}

#[tokio::test]
async fn keys_and_certificates_change_without_a_restart() {
    let sandbox = sandbox();
    let first = issue_certificate(&sandbox);
    sandbox.write("keys.txt", KEY);
    let server = Server::start(&sandbox, "fraud.jam --keys keys.txt --tls-cert cert.pem --tls-key key.pem");
    let mut client = connect(&server, &first).await.unwrap();
    let wrong = client.score(with_key("another-key-entirely", request(&[row()]))).await.unwrap_err();
    assert_eq!(wrong.code(), Code::Unauthenticated);
    let (sender, requests) = tokio::sync::mpsc::channel(1);
    let mut replies = client.score_stream(with_key(KEY, ReceiverStream::new(requests))).await.unwrap().into_inner();
    let mut ask = async || {
        sender.send(ScoreStreamRequest { request: Some(request(&[row()])) }).await.unwrap();
        replies.message().await
    };
    assert!(ask().await.unwrap().is_some());

    let second = issue_certificate(&sandbox);
    sandbox.write("keys.txt", "another-key-entirely");
    for loaded in ["loaded the API keys", "loaded the certificate"] {
        wait_for(loaded, || (sandbox.read("serve.log").matches(loaded).count() > 1).then_some(()));
    }
    assert_eq!(ask().await.unwrap_err().code(), Code::Unauthenticated);
    assert!(connect(&server, &first).await.is_none());
    let mut client = connect(&server, &second).await.unwrap();
    client.score(with_key("another-key-entirely", request(&[row()]))).await.unwrap();
}
