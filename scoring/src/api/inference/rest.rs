//! The HTTP API under `/v2`, with the binary tensor extension that Triton's client uses by default.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use jam_proto::scoring::inference::model_metadata_response::TensorMetadata;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use super::outputs::{Elements, chosen, datatype, shape};
use super::tensor::{Contents, Tensor};
use super::{EXTENSIONS, SERVER_NAME, SERVER_VERSION};
use crate::api::Routes;
use crate::api::http::{self, Head, from_json, to_json};
use crate::refusal::Refusal;
use crate::served::rows::Scores;
use crate::service::Call;

/// Says where a body's JSON ends and its binary tensors begin.
const JSON_LENGTH: &str = "inference-header-content-length";

pub fn routes() -> Routes {
    let routes = Routes::new()
        .route("/v2", http::get("metadata", server_metadata))
        .route("/v2/health/live", get(async || Json(json!({ "live": true }))))
        .route("/v2/health/ready", get(server_ready));
    ["/v2/models/{model}", "/v2/models/{model}/versions/{version}"].into_iter().fold(routes, |routes, model| {
        routes
            .route(model, http::get("metadata", model_metadata))
            .route(&format!("{model}/ready"), http::get("metadata", model_ready))
            .route(&format!("{model}/infer"), http::post("v2_http", infer))
    })
}

async fn server_ready(State(service): State<Arc<crate::Service>>) -> impl IntoResponse {
    let ready = service.catalog.is_ready();
    (if ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, Json(json!({ "ready": ready })))
}

fn server_metadata(_: &mut Call<'_>, _: &Head, _: &[u8]) -> Result<Response, Refusal> {
    Ok(to_json(&json!({ "name": SERVER_NAME, "version": SERVER_VERSION, "extensions": EXTENSIONS })))
}

fn model_ready(call: &mut Call<'_>, head: &Head, _: &[u8]) -> Result<Response, Refusal> {
    call.find(&head.model, head.version).map(|model| to_json(&json!({ "name": model.name, "ready": true })))
}

fn model_metadata(call: &mut Call<'_>, head: &Head, _: &[u8]) -> Result<Response, Refusal> {
    let model = super::model_metadata(call, &head.model, head.version)?;
    let tensor =
        |tensor: &TensorMetadata| json!({ "name": tensor.name, "datatype": tensor.datatype, "shape": tensor.shape });
    Ok(to_json(&json!({
        "name": model.name,
        "versions": model.versions,
        "platform": model.platform,
        "inputs": model.inputs.iter().map(tensor).collect::<Vec<_>>(),
        "outputs": model.outputs.iter().map(tensor).collect::<Vec<_>>(),
    })))
}

#[derive(Deserialize)]
struct InferRequest<'a> {
    id: Option<String>,
    parameters: Option<Parameters>,
    #[serde(borrow)]
    inputs: Vec<Input<'a>>,
    outputs: Option<Vec<WantedOutput>>,
}

#[derive(Deserialize)]
struct Input<'a> {
    name: String,
    datatype: String,
    shape: Vec<i64>,
    parameters: Option<Parameters>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct WantedOutput {
    name: String,
    parameters: Option<Parameters>,
}

#[derive(Clone, Copy, Deserialize)]
struct Parameters {
    binary_data_size: Option<usize>,
    binary_data: Option<bool>,
    binary_data_output: Option<bool>,
}

#[derive(Serialize)]
struct InferReply<'a> {
    model_name: &'a str,
    model_version: String,
    id: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    parameters: Option<serde_json::Value>,
    outputs: Vec<OutputReply<'a>>,
}

#[derive(Serialize)]
struct OutputReply<'a> {
    name: &'static str,
    datatype: &'static str,
    shape: Vec<i64>,
    #[serde(flatten)]
    contents: OutputContents<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum OutputContents<'a> {
    Data(Elements<'a>),
    Parameters { binary_data_size: usize },
}

fn infer(call: &mut Call<'_>, head: &Head, body: &[u8]) -> Result<Response, Refusal> {
    let (json, mut binary) = match head.headers.get(JSON_LENGTH) {
        None => (body, [].as_slice()),
        Some(length) => (length.to_str().ok())
            .and_then(|length| body.split_at_checked(length.parse().ok()?))
            .ok_or_else(|| Refusal::Malformed(format!("the header {JSON_LENGTH} does not fit the body")))?,
    };
    let example = r#"{"inputs": [{"name": "COLUMN", "datatype": "FP64", "shape": [1], "data": [12.5]}]}"#;
    let request: InferRequest = from_json(json, example)?;
    let mut tensors = Vec::new();
    for Input { name, datatype, shape, parameters, data } in &request.inputs {
        let mut tensor = Tensor { name, datatype, shape, contents: data.map_or(Contents::Absent, Contents::Json) };
        if let Some(size) = parameters.and_then(|parameters| parameters.binary_data_size) {
            let bytes = binary.split_off(..size).ok_or_else(|| tensor.problem("runs past the end of the body"))?;
            tensor.contents = Contents::Raw(bytes);
        }
        tensors.push(tensor);
    }
    let scores = super::infer(call, &head.model, head.version, request.id.as_deref().unwrap_or_default(), &tensors)?;
    reply(&request, &scores)
}

fn reply(request: &InferRequest<'_>, scores: &Scores) -> Result<Response, Refusal> {
    let (model, wanted) = (&scores.model, request.outputs.as_deref().unwrap_or_default());
    let (mut outputs, mut binary) = (Vec::new(), Vec::new());
    for output in chosen(model, wanted.iter().map(|output| output.name.as_str()))? {
        let own_choice =
            wanted.iter().find(|wanted| wanted.name == output.name()).and_then(|own| own.parameters?.binary_data);
        let contents = if own_choice.or_else(|| request.parameters?.binary_data_output) == Some(true) {
            let bytes = Elements::of(output, scores).raw();
            let binary_data_size = bytes.len();
            binary.push(bytes);
            OutputContents::Parameters { binary_data_size }
        } else {
            OutputContents::Data(Elements::of(output, scores))
        };
        let shape = shape(output, model, scores.rows().len() as i64);
        outputs.push(OutputReply { name: output.name(), datatype: datatype(output), shape, contents });
    }
    let reply = InferReply {
        model_name: &model.name,
        model_version: model.version.to_string(),
        id: request.id.as_deref().unwrap_or_default(),
        parameters: super::summarise_warnings(scores).map(|summary| json!({ "warnings": summary })),
        outputs,
    };
    if binary.is_empty() {
        return Ok(to_json(&reply));
    }
    binary.insert(0, serde_json::to_vec(&reply).expect("a reply is plain data"));
    let length = [(JSON_LENGTH, binary[0].len().to_string())];
    Ok(([(CONTENT_TYPE, "application/octet-stream")], length, binary.concat()).into_response())
}
