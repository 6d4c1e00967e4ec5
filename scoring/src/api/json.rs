//! The HTTP API under `/v1`. `openapi.json` describes it.

use std::borrow::Cow;

use axum::response::Response;
use jam_proto::scoring::{DescribeModelResponse, ModelInput};
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::json;
use serde_json::value::RawValue;

use super::http::{self, Head, from_json, to_json};
use super::{Routes, native};
use crate::refusal::Refusal;
use crate::served::Served;
use crate::served::rows::{Attendance, Brief, RowScore, Rows, Scores, Value, is_id};
use crate::service::{Call, Order};

pub fn routes() -> Routes {
    Routes::new()
        .route("/v1/models", http::get("metadata", list_models))
        .route("/v1/models/{model}", http::get("metadata", describe_model))
        .route("/v1/models/{model}/versions/{version}", http::get("metadata", describe_model))
        .route("/v1/models/{model}/score", http::post("http", score))
        .route("/v1/models/{model}/versions/{version}/score", http::post("http", score))
}

/// A misspelt `version` must not be scored by another version in silence, so unknown fields are refused.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScoreRequest<'a> {
    #[serde(borrow)]
    rows: Vec<&'a RawValue>,
    #[serde(borrow)]
    reasons: Option<&'a RawValue>,
    #[serde(borrow)]
    version: Option<&'a RawValue>,
}

/// Also takes `"3"` and `3.0`, as other programs write it.
fn whole_number(field: &str, json: Option<&RawValue>) -> Result<Option<u64>, Refusal> {
    let number = json.map(|json| jam_table::canonical_category(json.get().trim_matches('"')).parse::<u64>());
    number.transpose().map_err(|_| Refusal::Malformed(format!("`{field}` must be a whole number, 0 or more")))
}

fn score(call: &mut Call<'_>, head: &Head, body: &[u8]) -> Result<Response, Refusal> {
    let request: ScoreRequest = from_json(body, r#"{"rows": [{"COLUMN": VALUE}], "reasons": 3}"#)?;
    let version = whole_number("version", request.version)?.unwrap_or(head.version);
    let reasons = whole_number("reasons", request.reasons)?.unwrap_or(0) as usize;
    if head.version != 0 && version != head.version {
        return Err(Refusal::Malformed("the path and the body name different versions".into()));
    }
    let order = Order { model: &head.model, version, rows: request.rows.len(), reasons };
    let scores = call.score(order, |rows| fill(rows, &request.rows))?;
    Ok(to_json(&ScoreReply { model: &head.model, version: scores.model.version, results: &scores }))
}

fn fill(rows: &mut Rows, sent: &[&RawValue]) -> Result<(), Refusal> {
    let model = rows.model().clone();
    let mut attendance = Attendance::new(&model);
    // The columns of the row before, which most rows repeat, and the input that each is.
    let (mut known, mut inputs) = (None::<Cells>, Vec::new());
    for (row, text) in sent.iter().enumerate() {
        let unfit = |problem: String| Refusal::Unfit(format!("row {row}: {problem}"));
        let cells = Cells::flattened(text, "", &model)
            .ok_or_else(|| unfit("a row must be an object of columns and values".into()))?;
        let is_alike = known.is_some_and(|known| known.columns().eq(cells.columns()));
        if !is_alike {
            inputs.clear();
        }
        for (place, (Name(column), value)) in cells.0.iter().enumerate() {
            if !is_alike {
                inputs.push((is_id(column), attendance.mark(column).map_err(unfit)?));
            }
            let (is_id, input) = inputs[place];
            if is_id && value.get() != "null" {
                if value.get().starts_with(['[', '{']) {
                    return Err(unfit("`id` must be text or a number".into()));
                }
                rows.set_id(row, value);
            }
            if let Some(input) = input {
                rows.set(row, input, Value::from_json(value).ok_or_else(|| rows.wrong_type(row, input))?)?;
            }
        }
        if !is_alike {
            attendance.finish().map_err(unfit)?;
        }
        known = Some(cells);
    }
    Ok(())
}

/// A row's members in order, repeated names included, where a map would keep only the last.
struct Cells<'a>(Vec<(Name<'a>, &'a RawValue)>);

impl<'a> Cells<'a> {
    /// With the fields of the objects that the model reads into, as columns such as `card.country`.
    fn flattened(object: &'a RawValue, parent: &str, model: &'a Served) -> Option<Self> {
        let mut cells: Self = serde_json::from_str(object.get()).ok()?;
        if !parent.is_empty() {
            cells.0.iter_mut().for_each(|(Name(name), _)| *name = format!("{parent}.{name}").into());
        }
        let mut inner = Vec::new();
        cells.0.retain(|(Name(name), value)| {
            let may_be_parent = value.get().starts_with('{') || (value.get() == "null" && model.input(name).is_none());
            let Some(inputs) = may_be_parent.then(|| model.inputs_within(name)).flatten() else { return true };
            match Self::flattened(value, name, model) {
                Some(fields) => inner.extend(fields.0),
                None => inner.extend(inputs.iter().map(|&input| (Name(model.input_name(input).into()), *value))),
            }
            false
        });
        cells.0.append(&mut inner);
        Some(cells)
    }

    fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(Name(column), _)| &**column)
    }
}

#[derive(Deserialize)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Deserialize<'a> for Cells<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Cells(Vec::with_capacity(32)))
    }
}

impl<'a> Visitor<'a> for Cells<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some(member) = members.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[derive(Serialize)]
struct ScoreReply<'a> {
    model: &'a str,
    version: u64,
    #[serde(serialize_with = "results")]
    results: &'a Scores,
}

#[derive(Serialize)]
struct RowReply<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a RawValue>,
    #[serde(flatten)]
    answer: Brief<'a>,
    #[serde(serialize_with = "by_class", skip_serializing_if = "has_no_classes")]
    probabilities: (&'a [String], &'a [f32]),
    #[serde(skip_serializing_if = "Option::is_none")]
    reasons: Option<Vec<ReasonReply<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    baseline: Option<f32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<WarningReply<'a>>,
}

#[derive(Serialize)]
struct ReasonReply<'a> {
    column: &'a str,
    contribution: f32,
}

#[derive(Serialize)]
struct WarningReply<'a> {
    column: &'a str,
    kind: &'static str,
    message: &'static str,
}

fn results<S: Serializer>(scores: &Scores, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(scores.rows().map(|row| row_reply(&scores.model, row)))
}

fn by_class<S: Serializer>((classes, values): &(&[String], &[f32]), serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(classes.iter().zip(*values))
}

fn has_no_classes((classes, _): &(&[String], &[f32])) -> bool {
    classes.is_empty()
}

fn row_reply<'a>(model: &'a Served, row: RowScore<'a>) -> RowReply<'a> {
    let warnings = row.warnings.iter().map(|warning| WarningReply {
        column: model.input_name(warning.input as usize),
        kind: warning.oddity.kind(),
        message: warning.oddity.message(),
    });
    let reason = |&(input, contribution): &(usize, f32)| ReasonReply { column: model.input_name(input), contribution };
    RowReply {
        id: row.id,
        answer: row.answer.into(),
        probabilities: (model.classes(), row.answer.probabilities),
        reasons: row.explanation.map(|found| found.strongest.iter().map(reason).collect()),
        baseline: row.explanation.map(|found| found.baseline),
        warnings: warnings.collect(),
    }
}

fn describe_model(call: &mut Call<'_>, head: &Head, _: &[u8]) -> Result<Response, Refusal> {
    Ok(to_json(&description(native::describe(&*call.find(&head.model, head.version)?))))
}

fn list_models(call: &mut Call<'_>, _: &Head, _: &[u8]) -> Result<Response, Refusal> {
    let models: Vec<_> = native::describe_all(call).into_iter().map(description).collect();
    Ok(to_json(&json!({ "models": models })))
}

fn description(model: DescribeModelResponse) -> serde_json::Value {
    let input = |input: ModelInput| json!({ "name": input.name, "type": input.r#type, "categories": input.categories });
    json!({
        "model": model.model,
        "version": model.version,
        "fingerprint": model.fingerprint,
        "label": model.label,
        "classes": model.classes,
        "positive": Some(model.positive).filter(|class| !class.is_empty()),
        "outputs": model.outputs,
        "thresholds": model.thresholds.map(|thresholds| json!({
            "review": thresholds.review,
            "block": thresholds.block,
            "amount": thresholds.amount,
            "review_cost": thresholds.review_cost,
        })),
        "inputs": model.inputs.into_iter().map(input).collect::<Vec<_>>(),
    })
}
