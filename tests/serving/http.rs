use serde_json::{Value, json};

use super::fixture::{Server, assert_log_odds, model, row, row_with, sandbox};

const SCORE: &str = "/v1/models/fraud/score";

#[test]
fn a_reply_has_the_documented_shape() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let reply = server.score(json!({"rows": [row_with(json!({"amount": 500, "id": "p-1"})), row()]}));
    assert_eq!((&reply["model"], &reply["version"]), (&json!("fraud"), &json!(1)));
    let [first, second] = reply["results"].as_array().unwrap().as_slice() else { panic!("{reply}") };
    assert_eq!([&first["id"], &first["prediction"], &second["prediction"]], ["p-1", "yes", "no"]);
    assert_log_odds(first["score"].as_f64().unwrap(), 1.0);
    assert_log_odds(first["probabilities"]["no"].as_f64().unwrap(), -1.0);
    assert_eq!(second.as_object().unwrap().keys().collect::<Vec<_>>(), ["prediction", "probabilities", "score"]);
    assert_eq!(server.score(json!({"rows": []}))["results"], json!([]));
}

#[test]
fn cells_are_read_as_a_file_would_be() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let cases = [
        (json!({"amount": "150.5"}), 1.0),
        (json!({"amount": 100}), -1.0),
        (json!({"age": null}), -1.25),
        (json!({"age": "N/A"}), -1.25),
        (json!({"age": ""}), -1.25),
        (json!({"city": " Malmö "}), 1.0),
        (json!({"city": "Malmo\u{308}"}), 1.0),
        (json!({"city": 9_007_199_254_740_993u64}), 0.5),
        (json!({"city": "a \"quoted\" place"}), -1.5),
        (json!({"when": "2026-03-01 03:10"}), -0.25),
        (json!({"unread": {"nested": [1, 2]}}), -1.0),
    ];
    for (changes, log_odds) in cases {
        let reply = server.score(json!({"rows": [row_with(changes)]}));
        assert_log_odds(reply["results"][0]["score"].as_f64().unwrap(), log_odds);
    }
    let marked = "\u{feff}{\"rows\": [{\"WHEN\": null, \" City\": \"Malm\\u00f6\", \"Age\": 2e1, \"amount\": 1, \"id\": 12345678901234567890}]}";
    let result = &server.post(SCORE, marked).1["results"][0];
    assert_log_odds(result["score"].as_f64().unwrap(), 0.5);
    assert_eq!(result["id"], 12_345_678_901_234_567_890u64);
}

#[test]
fn a_bad_request_names_its_row_and_column() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let second = |bad: Value| json!({"rows": [row(), bad]});
    server.refuses(
        SCORE,
        second(json!({"amount": 1, "city": "Oslo", "when": null})),
        400,
        &["row 1", "`age`", "absent"],
    );
    for wrong in [json!("old"), json!(true), json!([40]), json!("1,234")] {
        server.refuses(SCORE, second(row_with(json!({"age": wrong}))), 400, &["row 1", "`age`", "a number"]);
    }
    server.refuses(SCORE, second(row_with(json!({"when": 1_772_375_400}))), 400, &["row 1", "`when`", "a time"]);
    server.refuses(SCORE, second(row_with(json!({"AGE": 20}))), 400, &["row 1", "`age`", "twice"]);
    server.refuses(SCORE, second(json!([12.5, 40])), 400, &["row 1", "object"]);
    server.refuses(SCORE, json!({"rows": [], "verison": 2}), 400, &["verison"]);
    for body in ["", "[1]", "{}", "{\"rows\": ["] {
        server.refuses(SCORE, body, 400, &["\"rows\""]);
    }
    for number in ["NaN", "-Infinity"] {
        server.refuses(SCORE, format!("{{\"rows\":\n [{{\"age\": {number}}}]}}"), 400, &["send null", "line 2"]);
    }
    server.refuses(SCORE, json!({"rows": [], "reasons": 1.5}), 400, &["`reasons`", "whole"]);
    server.score(json!({"rows": [row()], "reasons": 2.0, "version": "1"}));
    server.refuses("/v1/models/nobody/score", second(row()), 404, &["`nobody`", "`fraud`"]);
    server.refuses("/v1/models/fraud/versions/7/score", second(row()), 404, &["no version 7"]);
    server.refuses("/v1/score", second(row()), 404, &["openapi.json"]);
    assert_eq!(server.get(SCORE), (405, r#"{"error":"this path takes POST requests"}"#.into()));
}

#[test]
fn a_broken_feed_is_scored_with_warnings() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let rows = [
        json!({"age": null, "amount": 900}),
        json!({"amount": null, "when": ""}),
        json!({"age": 999, "amount": 1e6}),
        json!({"city": "Bergen"}),
    ];
    let reply = server.score(json!({"rows": rows.map(row_with)}));
    let found = reply["results"].as_array().unwrap().iter().map(|result| {
        let warnings = result["warnings"].as_array().into_iter().flatten();
        warnings.map(|warning| format!("{} {}", warning["column"], warning["kind"]).replace('"', "")).collect()
    });
    let expected: [&[&str]; 4] =
        [&[], &["amount empty", "when empty"], &["amount out_of_range", "age out_of_range"], &["city unseen_category"]];
    assert_eq!(found.collect::<Vec<Vec<String>>>(), expected);
}

#[test]
fn what_training_took_for_missing_is_missing() {
    let (sandbox, mut model) = (sandbox(), model(-2.0, 4));
    model.summary.missing = vec!["-999".into(), "withheld".into()];
    model.save(&sandbox.path("fraud.jam")).unwrap();
    let server = Server::start(&sandbox, "fraud.jam");
    for age in [json!(-999), json!("withheld")] {
        let result = server.score(json!({"rows": [row_with(json!({"age": age}))]}))["results"][0].take();
        assert_log_odds(result["score"].as_f64().unwrap(), -1.25);
        assert_eq!(result["warnings"], Value::Null);
    }
}

#[test]
fn a_model_describes_its_inputs() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let model: Value = serde_json::from_str(&server.get("/v1/models/fraud").1).unwrap();
    assert_eq!(model["positive"], "yes");
    assert_eq!(model["inputs"][3], json!({"name": "when", "type": "time", "categories": []}));
    assert_eq!(model["inputs"][2]["categories"][1], "Malmö");
    assert_eq!(serde_json::from_str::<Value>(&server.get("/v1/models").1).unwrap(), json!({"models": [model]}));
}

#[test]
fn reasons_add_up_to_the_log_odds() {
    let sandbox = sandbox();
    let server = Server::start(&sandbox, "fraud.jam");
    let ask = |reasons: u32| {
        server.score(json!({"rows": [row_with(json!({"amount": 500}))], "reasons": reasons}))["results"][0].take()
    };
    let all = ask(99);
    let contributions =
        all["reasons"].as_array().unwrap().iter().map(|reason| reason["contribution"].as_f64().unwrap());
    assert_log_odds(all["score"].as_f64().unwrap(), all["baseline"].as_f64().unwrap() + contributions.sum::<f64>());
    // The amount adds 3, where it added 1 to the average training row.
    assert_eq!(all["reasons"][0]["column"], "amount");
    assert!((all["reasons"][0]["contribution"].as_f64().unwrap() - 2.0).abs() < 1e-4, "{all}");
    assert_eq!(ask(1)["reasons"], json!([all["reasons"][0]]));
}
