//! What a server says of itself, and how it deals with callers who mean no good or have gone quiet.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::fixture::{Server, row, sandbox};
use crate::cluster::federation::signal;
use crate::support::{Sandbox, wait_for};

#[tokio::test]
async fn a_health_watch_says_when_the_server_stops() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let watch = HealthClient::new(server.channel().await).watch(HealthCheckRequest::default()).await;
    let mut changes = watch.unwrap().into_inner();
    assert_eq!(changes.message().await.unwrap().unwrap().status(), ServingStatus::Serving);
    signal(&server.process, "TERM");
    assert_eq!(changes.message().await.unwrap().unwrap().status(), ServingStatus::NotServing);
}

#[test]
fn a_server_without_keys_answers_no_web_page() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let status = |name: &str, value: &str| {
        let call = server.agent.post(format!("{}/v1/models/fraud/score", server.url)).header(name, value);
        call.send(json!({"rows": [row()]}).to_string()).unwrap().status().as_u16()
    };
    assert_eq!(
        [status("host", "page.example"), status("origin", "https://page.example"), status("origin", "null")],
        [403; 3]
    );
    assert_eq!([status("host", "localhost:7701"), status("host", "scoring"), status("origin", &server.url)], [200; 3]);
}

#[test]
fn a_silent_connection_is_closed_after_the_idle_timeout() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam --idle-timeout 1s");
    let mut silent = TcpStream::connect(server.address()).unwrap();
    silent.write_all(b"GET /healthz HTTP/1.1\r\nhost: jam\r\n\r\n").unwrap();
    // Less than the usual timeout.
    silent.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
    assert!(silent.read_to_end(&mut Vec::new()).is_ok());
}

#[test]
fn a_reply_that_is_too_large_is_refused_and_one_that_is_not_read_is_dropped() {
    let sandbox = Sandbox::new();
    let rows = (0..2000).map(|row| format!("{}.{},class-{}\n", row % 100, row % 7, row % 100));
    sandbox.write("rows.csv", "x,y\n".to_owned() + &String::from_iter(rows));
    sandbox.run("train rows.csv --label y --learners bayes --meta none --out fraud.jam");
    let server = Server::start(&sandbox, "fraud.jam --idle-timeout 1s");
    let body = |rows: usize| format!(r#"{{"rows":[{}]}}"#, vec![r#"{"x":1}"#; rows].join(","));
    server.refuses("/v1/models/fraud/score", body(400_000), 413, &["reply", "several calls"]);

    let (mut stalled, body) = (TcpStream::connect(server.address()).unwrap(), body(20_000));
    write!(
        stalled,
        "POST /v1/models/fraud/score HTTP/1.1\r\nhost: jam\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    stalled.read_exact(&mut [0]).unwrap();
    wait_for("the reply to be dropped", || sandbox.read("serve.log").contains("was not read").then_some(()));
    let mut rest = Vec::new();
    let _ = stalled.read_to_end(&mut rest);
    assert!(!rest.ends_with(b"}"));
}

#[test]
fn the_score_log_ends_a_torn_line_before_it_writes() {
    let sandbox = sandbox();
    sandbox.write("scores.jsonl", r#"{"time":"2026-"#);
    Server::start(&sandbox, "fraud.jam --score-log scores.jsonl").score(json!({"rows": [row()]}));
    let last: Value = serde_json::from_str(sandbox.read("scores.jsonl").lines().nth(1).unwrap()).unwrap();
    assert_eq!(last["model"], "fraud");
}
