use jam_proto::scoring::score_stream_response::Outcome;
use jam_proto::scoring::{DescribeModelRequest, ScoreRequest, ScoreStreamRequest};
use serde_json::json;
use tonic::Code;

use super::fixture::{Server, assert_log_odds, request, row, row_with, sandbox};

#[tokio::test]
async fn rows_are_scored_by_column_name() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let mut request = request(&[row_with(json!({"city": "Malmö", "age": null})), row_with(json!({"amount": null}))]);
    request.rows[1].id = "p-2".into();
    let reply = server.client().await.score(request).await.unwrap().into_inner();
    assert_eq!((reply.model.as_str(), reply.version, reply.classes), ("fraud", 1, vec!["no".into(), "yes".into()]));
    let [first, second] = reply.results.as_slice() else { panic!("there are not two results") };
    assert_log_odds(first.score, 0.75);
    assert_log_odds(second.probabilities[0], 2.0);
    assert_eq!((first.prediction.as_str(), second.id.as_str()), ("yes", "p-2"));
    assert_eq!((first.warnings.len(), second.warnings[0].column.as_str()), (0, "amount"));

    let request = DescribeModelRequest { model: "fraud".into(), version: 0 };
    let inputs = server.client().await.describe_model(request).await.unwrap().into_inner().inputs;
    assert_eq!(inputs.iter().map(|input| &input.name).collect::<Vec<_>>(), ["amount", "age", "city", "when"]);
}

#[tokio::test]
async fn a_batch_past_the_usual_message_limit_keeps_its_order() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let mut request = request(&[row(), row_with(json!({"amount": 101})), row_with(json!({"amount": 1}))]);
    request.rows = request.rows.iter().cycle().take(90_000).cloned().collect();
    let results = server.client().await.score(request).await.unwrap().into_inner().results;
    assert_eq!(results.len(), 90_000);
    for (result, log_odds) in results.iter().zip([-1.0, 1.0, -2.0].into_iter().cycle()) {
        assert_log_odds(result.score, log_odds);
    }
}

#[tokio::test]
async fn refusals_have_their_status_codes() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let mut ragged = request(&[row(), row()]);
    ragged.rows[1].cells.pop();
    let cases = [
        (ragged, Code::InvalidArgument, "row 1 has 3 cells"),
        (request(&[json!({"amount": 1})]), Code::InvalidArgument, "`age`, `city`, `when` are absent"),
        (ScoreRequest { model: "nobody".into(), ..request(&[row()]) }, Code::NotFound, "`nobody`"),
        (ScoreRequest { version: 2, ..request(&[row()]) }, Code::NotFound, "no version 2"),
    ];
    for (request, code, words) in cases {
        let status = server.client().await.score(request).await.unwrap_err();
        assert!(status.code() == code && status.message().contains(words), "{status}");
    }
}

#[tokio::test]
async fn a_stream_answers_in_order_and_outlives_a_bad_request() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let requests = [vec![row(); 1000], vec![row_with(json!({"age": "old"}))], vec![row()]];
    let requests = tokio_stream::iter(requests.map(|rows| ScoreStreamRequest { request: Some(request(&rows)) }));
    let mut replies = server.client().await.score_stream(requests).await.unwrap().into_inner();
    let mut outcomes = Vec::new();
    while let Some(reply) = replies.message().await.unwrap() {
        outcomes.push(match reply.outcome.unwrap() {
            Outcome::Response(response) => Ok(response.results.len()),
            Outcome::Error(error) => Err(Code::from(error.code)),
        });
    }
    assert_eq!(outcomes, [Ok(1000), Err(Code::InvalidArgument), Ok(1)]);
}
