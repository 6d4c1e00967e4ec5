use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::fixture::{Server, assert_log_odds, model, row, row_with, sandbox};
use crate::support::wait_for;

#[test]
fn metrics_count_calls_scores_and_drift() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    // Amounts as in training, and everyone from one city.
    let rows: Vec<_> =
        [1, 2, 50, 500].iter().cycle().take(600).map(|amount| row_with(json!({"amount": amount}))).collect();
    server.score(json!({"rows": rows}));
    server.score(json!({"rows": [row_with(json!({"when": null}))]}));
    server.post("/v1/models/fraud/score", "not JSON");
    server.post("/v1/models/made-up/score", "{\"rows\": []}");

    let fraud_over_http = [r#"model="fraud""#, r#"api="http""#];
    assert_eq!(server.metric("jam_calls_total", &fraud_over_http), Some(3.0));
    assert_eq!(server.metric("jam_errors_total", &fraud_over_http), Some(1.0));
    assert_eq!(server.metric("jam_call_seconds_count", &fraud_over_http), Some(2.0));
    assert_eq!(server.metric("jam_rows_total", &[r#"version="1""#]), Some(601.0));
    assert_eq!(server.metric("jam_score_bucket", &[r#"le="0.5""#]), Some(451.0));
    assert_eq!(server.metric("jam_warnings_total", &[r#"column="when""#, r#"kind="empty""#]), Some(1.0));
    assert!(server.metric("jam_drift_psi", &[r#"column="amount""#]).unwrap() < 0.001);
    assert!(server.metric("jam_drift_psi", &[r#"column="city""#]).unwrap() > 1.0);
    assert!(!server.get("/metrics").1.contains("made-up"));
}

#[test]
fn a_column_name_stays_text_in_the_metrics() {
    let sandbox = sandbox();
    let (mut model, name) = (model(0.0, 1), "a\"} 1\nforged{b=\"\\");
    model.encoding.inputs[0].name = name.into();
    model.save(&sandbox.path("fraud.jam")).unwrap();
    let server = Server::start(&sandbox, "fraud.jam");
    server.score(json!({"rows": [{name: null}]}));
    assert_eq!(server.metric("jam_warnings_total", &[r#"column="a\"} 1\nforged{b=\"\\""#]), Some(1.0));
}

#[test]
fn logs_are_json_and_hold_no_cell() {
    for bad in [json!({"rows": "secret-4711"}), json!({"rows": [row_with(json!({"age": "secret-4711"}))]})] {
        let sandbox = sandbox();
        let server = Server::start(&sandbox, "fraud.jam --score-log scores.jsonl");
        server.score(json!({"rows": [row_with(json!({"city": "secret-4711"}))]}));
        assert_eq!(server.post("/v1/models/fraud/score", bad).0, 400);
        let log = sandbox.read("serve.log");
        let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!(lines.last().unwrap()["error"], "bad_request");
        assert!(!(log + &sandbox.read("scores.jsonl") + &server.get("/metrics").1).contains("secret"));
    }
}

#[test]
fn a_shadow_is_logged_beside_the_serving_version_and_never_fails_a_call() {
    let sandbox = sandbox();
    model(-2.0, 3).save(&sandbox.path("fraud.jam")).unwrap();
    model(1.0, 4).save(&sandbox.path("next.jam")).unwrap();
    let server = Server::start(&sandbox, "fraud.jam --shadow next.jam --score-log scores.jsonl");
    let reply = server.score(json!({"rows": [row_with(json!({"id": "line\nbreak"}))]}));
    assert_log_odds(reply["results"][0]["score"].as_f64().unwrap(), -1.0);
    server.score(json!({"rows": [{"id": 7, "amount": 1, "age": 40, "city": "Oslo"}]}));

    let lines: Vec<Value> =
        sandbox.read("scores.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let keys: Vec<_> = lines.iter().map(|line| json!([line["id"], line["version"], line["shadow"]])).collect();
    assert_eq!(keys, [json!(["line\nbreak", 1, false]), json!(["line\nbreak", 2, true]), json!([7, 1, false])]);
    assert_log_odds(lines[1]["score"].as_f64().unwrap(), 2.0);
    assert_eq!(server.metric("jam_shadow_errors_total", &[]), Some(1.0));
}

#[test]
fn shutdown_finishes_the_call_under_way() {
    let sandbox = sandbox();
    let mut server = Server::start(&sandbox, "fraud.jam");
    let (mut stream, body) = (TcpStream::connect(server.address()).unwrap(), json!({"rows": [row()]}).to_string());
    let head = format!("POST /v1/models/fraud/score HTTP/1.1\r\nhost: jam\r\ncontent-length: {}", body.len());
    write!(stream, "{head}\r\nexpect: 100-continue\r\n\r\n").unwrap();
    stream.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();

    let signal = format!("kill -TERM {}", server.process.0.id());
    assert!(std::process::Command::new("sh").args(["-c", &signal]).status().unwrap().success());
    wait_for("the port to close", || TcpStream::connect(server.address()).err());
    stream.write_all(body.as_bytes()).unwrap();
    let reply = std::io::read_to_string(stream).unwrap();
    assert!(reply.starts_with("HTTP/1.1 200") && reply.contains("\"score\""), "{reply}");
    assert!(server.process.0.wait().unwrap().success());
}

#[test]
fn a_server_that_cannot_start_says_why() {
    let sandbox = sandbox();
    sandbox.write("rows.csv", "amount\n1\n");
    sandbox.refused("serve absent.jam", 1, &["absent.jam"]);
    sandbox.refused("serve rows.csv", 1, &["rows.csv", "not a model"]);
    sandbox.refused("serve fraud.jam ./fraud.jam", 2, &["both", "`fraud`"]);
    sandbox.refused("serve fraud.jam --listen 7701", 2, &["HOST:PORT"]);
    let server = Server::start(&sandbox, "fraud.jam");
    sandbox.refused(&format!("serve fraud.jam --listen {}", server.address()), 1, &[server.address(), "--listen"]);
}
