//! A model small enough to score by hand, and a server to ask.

use std::time::Duration;

use jam_model::forms::{AdditiveTable, Form, Term};
use jam_model::{Classifier, Member, Model, Stack, Summary};
use jam_proto::scoring::scoring_service_client::ScoringServiceClient;
use jam_proto::scoring::{Cell, Row, ScoreRequest, cell};
use jam_table::ColumnType;
use jam_table::bins::{Bins, Encoding, Feature, Input, TimePart};
use serde_json::{Value, json};
use tonic::transport::Channel;

use crate::support::{Running, Sandbox, wait_for};

/// The log-odds of `yes` are `bias`, plus:
/// - `amount`: 1 over 10, and 3 over 100;
/// - `age`: 0.5 up to 30, and −0.25 if empty;
/// - `city`: 2 for Malmö, 1.5 for the city coded 9007199254740993, and −0.5 for one that it does not know;
/// - `when`: 0.75 before 6 in the morning.
///
/// It reads the first `inputs` of those. Only `age` was ever empty in training.
pub fn model(bias: f32, inputs: usize) -> Model {
    let numbers = |part, edges: &[f32], means: &[f32]| Bins::Numbers { part, edges: edges.into(), means: means.into() };
    let cities = Bins::Categories { names: ["Oslo", "Malmö", "9007199254740993"].map(String::from).into() };
    let columns: [(_, _, _, &[f32], &[f32]); 4] = [
        (
            "amount",
            ColumnType::Number,
            numbers(None, &[10.0, 100.0], &[5.0, 50.0, 200.5]),
            &[0.0, 0.5, 0.25, 0.25],
            &[0.0, 0.0, 1.0, 3.0],
        ),
        ("age", ColumnType::Number, numbers(None, &[30.5], &[25.0, 55.0]), &[0.1, 0.3, 0.6], &[-0.25, 0.5, 0.0]),
        ("city", ColumnType::Category, cities, &[0.0, 0.0, 0.5, 0.4, 0.1], &[0.0, -0.5, 0.0, 2.0, 1.5]),
        (
            "when",
            ColumnType::Time,
            numbers(Some(TimePart::Hour), &[5.5], &[3.0, 14.0]),
            &[0.0, 0.1, 0.9],
            &[0.0, 0.75, 0.0],
        ),
    ];
    let (mut encoding, mut terms) = (Encoding::default(), Vec::new());
    for (index, (name, column_type, bins, shares, logits)) in (0..).zip(columns).take(inputs) {
        encoding.inputs.push(Input { name: name.into(), column_type });
        encoding.features.push(Feature { input: index, name: name.into(), bins, shares: shares.into() });
        terms.push(Term { feature: index, logits: [&vec![0.0; logits.len()], logits].concat() });
    }
    let form = Form::Additive(AdditiveTable { base: vec![0.0; 2], terms });
    let classifier = Classifier { form, log_prior: vec![Some(0.5f32.ln()); 2] };
    let summary = Summary {
        label: "fraud".into(),
        classes: vec!["no".into(), "yes".into()],
        positive: Some("yes".into()),
        ..Summary::default()
    };
    let members = vec![Member { name: "table".into(), weight: 1.0, classifier }];
    Model { summary, encoding, stack: Stack { bias: vec![0.0, bias], members }, detector: None }
}

#[track_caller]
pub fn assert_log_odds(score: f64, log_odds: f64) {
    let expected = 1.0 / (1.0 + (-log_odds).exp());
    assert!((score - expected).abs() < 1e-5, "the score is {score}, not {expected}");
}

/// A row that adds 1 to the bias.
pub fn row() -> Value {
    json!({"amount": 12.5, "age": 40, "city": "Oslo", "when": "2026-03-01T14:30:00"})
}

/// [`row`], with some members changed.
pub fn row_with(changes: Value) -> Value {
    let mut row = row();
    row.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    row
}

/// Rows that all have the first one's columns, for the model `fraud`.
pub fn request(rows: &[Value]) -> ScoreRequest {
    let columns: Vec<String> = rows[0].as_object().unwrap().keys().cloned().collect();
    let cell = |value: &Value| Cell {
        value: value.as_f64().map(cell::Value::Number).or(value.as_str().map(|text| cell::Value::Text(text.into()))),
    };
    let row = |row: &Value| Row { cells: columns.iter().map(|column| cell(&row[column])).collect(), ..Row::default() };
    ScoreRequest { model: "fraud".into(), rows: rows.iter().map(row).collect(), columns, ..ScoreRequest::default() }
}

/// A folder with `fraud.jam`, whose bias is −2.
pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    model(-2.0, 4).save(&sandbox.path("fraud.jam")).unwrap();
    sandbox
}

pub struct Server {
    pub url: String,
    pub process: Running,
    pub agent: ureq::Agent,
}

impl Server {
    /// Runs `jam serve` on a free port, with its output in `serve.log`.
    pub fn start(sandbox: &Sandbox, arguments: &str) -> Self {
        let mut process = sandbox.start(&format!("serve {arguments} --listen 127.0.0.1:0"), "serve.log");
        let url = wait_for("the server", || {
            let log = sandbox.read("serve.log");
            assert!(process.0.try_wait().unwrap().is_none(), "the server ended: {log}");
            let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            Some(lines.find(|line| line["message"] == "listening")?["url"].as_str()?.to_owned())
        });
        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        Self { url, process, agent: config.timeout_global(Some(Duration::from_secs(120))).build().into() }
    }

    pub fn address(&self) -> &str {
        self.url.split_once("://").unwrap().1
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        let mut reply = self.agent.get(format!("{}{path}", self.url)).call().unwrap();
        (reply.status().as_u16(), reply.body_mut().read_to_string().unwrap())
    }

    pub fn post(&self, path: &str, body: impl ToString) -> (u16, Value) {
        let mut reply = self.agent.post(format!("{}{path}", self.url)).send(body.to_string()).unwrap();
        (reply.status().as_u16(), reply.body_mut().with_config().limit(u64::MAX).read_json().unwrap())
    }

    /// The reply to a call to `fraud` that must succeed.
    #[track_caller]
    pub fn score(&self, body: Value) -> Value {
        let (status, reply) = self.post("/v1/models/fraud/score", body);
        assert_eq!(status, 200, "{reply}");
        reply
    }

    #[track_caller]
    pub fn refuses(&self, path: &str, body: impl ToString, status: u16, words: &[&str]) {
        let (found, reply) = self.post(path, body);
        assert_eq!(found, status, "{reply}");
        for word in words {
            assert!(reply["error"].as_str().unwrap().contains(word), "{reply} does not say `{word}`");
        }
    }

    /// The value of the one series that has this name and all these labels.
    pub fn metric(&self, name: &str, labels: &[&str]) -> Option<f64> {
        let (_, text) = self.get("/metrics");
        let mut lines = text.lines().filter(|line| line.split(['{', ' ']).next() == Some(name));
        let line = lines.find(|line| labels.iter().all(|label| line.contains(label)))?;
        line.rsplit(' ').next()?.parse().ok()
    }

    pub async fn channel(&self) -> Channel {
        Channel::from_shared(self.url.clone()).unwrap().connect().await.unwrap()
    }

    pub async fn client(&self) -> ScoringServiceClient<Channel> {
        ScoringServiceClient::new(self.channel().await).max_decoding_message_size(usize::MAX)
    }
}
