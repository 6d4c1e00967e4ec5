//! Outlier detectors, and a classifier's novelty, through every API.

use serde_json::{Value, json};

use super::fixture::{Server, request};
use crate::support::{Sandbox, payments};

#[tokio::test]
async fn every_api_says_what_predict_says_of_odd_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("bank.csv", payments(1500, 1));
    sandbox.run("outliers bank.csv --ignore fraud --model odd.jam --out scores.csv");
    sandbox.run("train bank.csv --label fraud --learners bayes --novelty --out fraud.jam");
    sandbox.write("new.csv", "amount,age,city,channel\n20,50,Oslo,shop\n20,900,Oslo,shop\n");
    let rows = [50, 900].map(|age| json!({"amount": 20, "age": age, "city": "Oslo", "channel": "shop"}));
    let tensor = |name: &str, datatype| json!({"name": name, "datatype": datatype, "shape": [2], "data": [rows[0][name], rows[1][name]]});
    let inputs =
        [tensor("amount", "FP64"), tensor("age", "INT32"), tensor("city", "BYTES"), tensor("channel", "BYTES")];
    let server = Server::start(&sandbox, "odd.jam fraud.jam --score-log scores.jsonl");

    for (model, number, flag) in [("odd", "score", "flagged"), ("fraud", "novelty", "novel")] {
        let predicted = sandbox.run(&format!("predict {model}.jam new.csv"));
        assert!(predicted.lines().next().unwrap().ends_with(&format!("{number},{flag}")), "{predicted}");
        let expected: Vec<f32> =
            predicted.lines().skip(1).map(|line| line.rsplit(',').nth(1).unwrap().parse().unwrap()).collect();
        let as_f32 = |value: &Value| value.as_f64().unwrap() as f32;

        let (_, reply) = server.post(&format!("/v1/models/{model}/score"), json!({"rows": rows, "reasons": 1}));
        let results = reply["results"].as_array().unwrap();
        assert_eq!(results.iter().map(|result| as_f32(&result[number])).collect::<Vec<_>>(), expected);
        assert_eq!((&results[0][flag], &results[1][flag]), (&json!(0), &json!(1)));
        assert_eq!(results[1].get("probabilities").is_some(), model == "fraud");
        assert!(model == "fraud" || results[1]["reasons"][0]["column"] == "age", "{reply}");
        assert!(sandbox.read("scores.jsonl").contains(&format!("\"{flag}\":1")));

        let outputs = [json!({"name": number}), json!({"name": flag})];
        let (_, reply) =
            server.post(&format!("/v2/models/{model}/infer"), json!({"inputs": inputs, "outputs": outputs}));
        assert_eq!(reply["outputs"][0]["data"].as_array().unwrap().iter().map(as_f32).collect::<Vec<_>>(), expected);
        assert_eq!(
            (&reply["outputs"][1]["datatype"], &reply["outputs"][1]["data"]),
            (&json!("BOOL"), &json!([false, true]))
        );

        let sent = jam_proto::scoring::ScoreRequest { model: model.into(), ..request(&rows) };
        let odd = server.client().await.score(sent).await.unwrap().into_inner().results.remove(1);
        assert_eq!((odd.novelty.unwrap_or(odd.score) as f32, odd.flagged.or(odd.novel)), (expected[1], Some(true)));
        assert_eq!(server.metric("jam_flagged_total", &[&format!("model=\"{model}\"")]), Some(3.0));
    }
    sandbox.refused("evaluate odd.jam bank.csv", 1, &["outlier detector"]);
    sandbox.refused("thresholds odd.jam --no-block", 1, &["outlier detector"]);
}
