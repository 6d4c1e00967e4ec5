//! Decisions through every API, and thresholds that change at a coordinator.

use jam_model::{Cost, Decisions, Thresholds};
use jam_proto::scoring::ScoreStreamRequest;
use jam_proto::scoring::score_stream_response::Outcome;
use serde_json::{Value, json};

use super::fixture::{Server, model, request, row_with};
use crate::cluster::federation::Federation;
use crate::support::{Sandbox, payments, wait_for};

fn each(results: &Value, output: &str) -> Value {
    results.as_array().unwrap().iter().map(|result| result[output].clone()).collect()
}

#[tokio::test]
async fn every_api_gives_the_same_decisions() {
    let (sandbox, mut model) = (Sandbox::new(), model(-2.0, 3));
    let by_amount = Some(Cost { amount: "amount".into(), review_cost: 5.0 });
    let mut decisions =
        Decisions::new(Thresholds { review: Some(0.1), block: Some(0.9), by_amount, ..Thresholds::default() });
    decisions.sites.insert("north".into(), Thresholds { block: Some(0.2), ..Thresholds::default() });
    (model.summary.thresholds, model.summary.missing) = (Some(decisions), vec!["-1".into()]);
    model.save(&sandbox.path("fraud.jam")).unwrap();
    // The scores are 0.27, 0.27, 0.12 and 0.95.
    let (amounts, cities) = ([12.5, 30.0, -1.0, 500.0], ["Oslo", "Oslo", "Oslo", "Malmö"]);
    let rows: Vec<Value> =
        amounts.iter().zip(cities).map(|(amount, city)| row_with(json!({"amount": amount, "city": city}))).collect();
    let expected = ["allow", "review", "review", "block"];

    let server = Server::start(&sandbox, "fraud.jam --score-log scores.jsonl");
    assert_eq!(each(&server.score(json!({"rows": rows}))["results"], "decision"), json!(expected));
    let logged: Value =
        sandbox.read("scores.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    assert_eq!(each(&logged, "decision"), json!(expected));
    assert_eq!(server.metric("jam_decisions_total", &[r#"decision="review""#]), Some(2.0));
    let described: Value = serde_json::from_str(&server.get("/v1/models/fraud").1).unwrap();
    assert_eq!((&described["thresholds"]["review_cost"], &described["outputs"][3]), (&json!(5.0), &json!("decision")));

    let mut client = server.client().await;
    let unary = client.score(request(&rows)).await.unwrap().into_inner();
    assert_eq!(unary.results.iter().map(|result| result.decision.as_str()).collect::<Vec<_>>(), expected);
    let sent = tokio_stream::iter([ScoreStreamRequest { request: Some(request(&rows)) }]);
    let streamed = client.score_stream(sent).await.unwrap().into_inner().message().await.unwrap().unwrap();
    assert_eq!(streamed.outcome, Some(Outcome::Response(unary)));

    let tensor = |name, datatype, data| json!({"name": name, "datatype": datatype, "shape": [4], "data": data});
    let inputs = [
        tensor("amount", "FP64", json!(amounts)),
        tensor("age", "FP64", json!([40, 40, 40, 40])),
        tensor("city", "BYTES", json!(cities)),
    ];
    let (_, reply) = server.post("/v2/models/fraud/infer", json!({"inputs": inputs}));
    assert_eq!(reply["outputs"][3], tensor("decision", "BYTES", json!(expected)));

    sandbox.write("rows.csv", "amount,age,city\n12.5,40,Oslo\n30,40,Oslo\n-1,40,Oslo\n500,40,Malmö\n");
    let predicted = sandbox.run("predict fraud.jam rows.csv");
    assert_eq!(predicted.lines().skip(1).map(|line| line.rsplit(',').next().unwrap()).collect::<Vec<_>>(), expected);

    let north = Server::start(&sandbox, "fraud.jam --site north");
    assert_eq!(
        each(&north.score(json!({"rows": rows}))["results"], "decision"),
        json!(["block", "block", "allow", "block"])
    );
    sandbox.refused("serve fraud.jam --site west", 1, &["no site `west`"]);
}

#[test]
fn a_change_reaches_followers_and_its_rule_outlasts_the_version() {
    let federation = Federation::exact("", &["north", "south"]);
    let (sandbox, admin, north) = (&federation.sandbox, federation.admin(), federation.holder("north/site.pem"));
    let thresholds = |caller: &str, flags: &str| sandbox.json(&format!("thresholds --name fraud {caller} {flags}"));
    let first = federation.train("--amount amount --review-cost 9 --block-precision 80%");
    let server = Server::start(sandbox, &north);
    let payment = json!({"rows": [{"amount": 10, "age": 60, "city": "Oslo", "channel": "shop"}]});
    let decides = |wanted: &str| {
        wait_for(wanted, || (server.score(payment.clone())["results"][0]["decision"] == wanted).then_some(()))
    };
    decides("allow");
    thresholds(&admin, "--review-cost 0.0001");
    decides("review");

    thresholds(&admin, "--site south --review-fpr 20%");
    let own = thresholds(&north, "--block-score 0");
    assert_eq!((&own["block"], &own["sites"]), (&json!(0.0), &json!({})));
    decides("block");
    assert_eq!(thresholds(&admin, "")["block"], first["thresholds"]["block"]);
    sandbox.refused(&format!("thresholds --name fraud {north} --site south --no-block"), 1, &["only its own"]);
    sandbox.refused(&format!("thresholds --name fraud {north} --review-fpr 1%"), 1, &["--on FILE"]);

    // South's own rows are far less often risky than all rows are, so its threshold is lower than theirs.
    let calm = payments(6000, 7)
        .lines()
        .filter(|line| !line.contains("Malmö") && !line.contains("web"))
        .fold(String::new(), |text, line| text + line + "\n");
    sandbox.write("south.csv", calm);
    sandbox.write("north.csv", payments(6000, 8));
    let second = federation.train("");
    let carried = &second["thresholds"];
    assert_eq!(
        (&carried["by_amount"]["review_cost"], &carried["rules"]["block"]),
        (&json!(0.0001), &json!({"precision": 0.8}))
    );
    assert_ne!(carried["block"], first["thresholds"]["block"]);
    assert!(second["validation"]["figures"]["money"]["saved"]["value"].as_f64().unwrap() > 0.0);
    let pooled = sandbox.json("thresholds remote.jam --review-fpr 20% --out pooled.jam");
    assert!(
        carried["sites"]["south"]["review"].as_f64().unwrap() < 0.7 * pooled["review"].as_f64().unwrap(),
        "{carried} {pooled}"
    );
}

#[test]
fn a_change_made_during_a_job_is_not_lost() {
    let federation = Federation::start("--insecure", &["north", "south"]);
    federation.train("");
    let job = federation.train_until_stalled("north", "");
    federation.sandbox.run(&format!("thresholds --name fraud {} --block-score 0.25", federation.admin()));
    federation.release("north");
    assert_eq!(federation.finish(job)["thresholds"]["block"], 0.25);

    let job = federation.train_until_stalled("north", "--review-score 0.125");
    federation.sandbox.run(&format!("thresholds --name fraud {} --site south --no-block", federation.admin()));
    federation.release("north");
    let thresholds = &federation.finish(job)["thresholds"];
    assert_eq!(
        (&thresholds["review"], &thresholds["sites"]["south"]["rules"]["block"]),
        (&json!(0.125), &json!("never"))
    );
}
