use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use jam_proto::scoring::ScoreStreamRequest;
use serde_json::json;
use tokio_stream::wrappers::ReceiverStream;

use super::fixture::{Server, request, row, sandbox};
use crate::support::wait_for;

const SCORE: &str = "/v1/models/fraud/score";

/// Sends the head of a request and returns the start of the reply.
fn exchange(stream: &mut TcpStream, head: &str) -> String {
    stream.write_all(format!("{head}\r\nhost: jam\r\n\r\n").as_bytes()).unwrap();
    let mut reply = [0; 1024];
    let length = stream.read(&mut reply).unwrap();
    String::from_utf8_lossy(&reply[..length]).into_owned()
}

fn read_frame_type(http2: &mut TcpStream) -> u8 {
    let mut header = [0; 9];
    http2.read_exact(&mut header).unwrap();
    http2.read_exact(&mut vec![0; u32::from_be_bytes([0, header[0], header[1], header[2]]) as usize]).unwrap();
    header[3]
}

#[tokio::test]
async fn requests_past_a_limit_are_refused() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    // No byte of the body is sent.
    let head = format!("POST {SCORE} HTTP/1.1\r\ncontent-length: {}", (64 << 20) + 1);
    let reply = exchange(&mut TcpStream::connect(server.address()).unwrap(), &head);
    assert!(reply.starts_with("HTTP/1.1 413") && reply.contains("64 MiB"), "{reply}");

    server.refuses(SCORE, " ".repeat(65 << 20), 413, &["64 MiB"]);

    let deep = format!("{{\"rows\": [{{\"extra\": {}{}}}]}}", "[".repeat(100_000), "]".repeat(100_000));
    server.refuses(SCORE, deep, 400, &["32 levels"]);
    server.refuses(SCORE, format!("{{\"rows\": [{}0]}}", "0,".repeat(1_000_000)), 413, &["1000000 rows"]);

    let mut huge = request(&[row()]);
    huge.rows[0].id = "x".repeat(64 << 20);
    let status = server.client().await.score(huge).await.unwrap_err();
    assert!(status.code() == tonic::Code::OutOfRange && status.message().contains("64 MiB"), "{status}");
    server.score(json!({"rows": [row()]}));
}

#[test]
fn a_connection_past_the_limit_is_told_so() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam --max-connections 1");
    let mut first = TcpStream::connect(server.address()).unwrap();
    assert!(exchange(&mut first, "GET /healthz HTTP/1.1").starts_with("HTTP/1.1 200"));
    let ask = || exchange(&mut TcpStream::connect(server.address()).unwrap(), "GET /healthz HTTP/1.1");
    let reply = ask();
    assert!(reply.starts_with("HTTP/1.1 503") && reply.contains("--max-connections"), "{reply}");
    drop(first);
    wait_for("the place to be free", || ask().starts_with("HTTP/1.1 200").then_some(()));
}

#[tokio::test]
async fn an_old_connection_is_retired_without_losing_a_call_or_a_stream() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam --max-connection-age 1s");
    let mut plain = TcpStream::connect(server.address()).unwrap();
    exchange(&mut plain, "GET /healthz HTTP/1.1");
    let mut bare = TcpStream::connect(server.address()).unwrap();
    bare.write_all(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0").unwrap();
    let mut client = server.client().await;
    let (sender, requests) = tokio::sync::mpsc::channel(1);
    let mut replies = client.score_stream(ReceiverStream::new(requests)).await.unwrap().into_inner();
    for _ in 0..15 {
        tokio::time::sleep(Duration::from_millis(100)).await;
        sender.send(ScoreStreamRequest { request: Some(request(&[row()])) }).await.unwrap();
        assert!(replies.message().await.unwrap().is_some());
    }
    const GOAWAY: u8 = 7;
    while read_frame_type(&mut bare) != GOAWAY {}
    let reply = exchange(&mut plain, "GET /healthz HTTP/1.1");
    assert!(reply.starts_with("HTTP/1.1 200") && reply.contains("connection: close"), "{reply}");
}
