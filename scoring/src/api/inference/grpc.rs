//! `inference.GRPCInferenceService`.

use bytes::Bytes;
use jam_proto::scoring::inference::{
    InferParameter, InferTensorContents, ModelInferRequest, ModelInferResponse, ModelMetadataRequest,
    ModelMetadataResponse, ModelReadyRequest, ModelReadyResponse, ServerLiveResponse, ServerMetadataResponse,
    ServerReadyResponse, infer_parameter::ParameterChoice, model_infer_response::InferOutputTensor,
};

use super::outputs::{Elements, chosen, datatype, shape};
use super::tensor::{Contents, Tensor};
use super::{EXTENSIONS, SERVER_NAME, SERVER_VERSION};
use crate::api::http::parse_version;
use crate::api::{Routes, grpc};
use crate::refusal::Refusal;
use crate::service::Call;

pub fn routes() -> Routes {
    let path = |call| format!("/inference.GRPCInferenceService/{call}");
    Routes::new()
        .route(&path("ServerLive"), grpc::open(|_| ServerLiveResponse { live: true }))
        .route(&path("ServerReady"), grpc::open(|service| ServerReadyResponse { ready: service.catalog.is_ready() }))
        .route(&path("ServerMetadata"), grpc::unary("metadata", server_metadata))
        .route(&path("ModelReady"), grpc::unary("metadata", model_ready))
        .route(&path("ModelMetadata"), grpc::unary("metadata", model_metadata))
        .route(&path("ModelInfer"), grpc::unary("v2_grpc", model_infer))
}

fn server_metadata(_: &mut Call<'_>, (): ()) -> Result<ServerMetadataResponse, Refusal> {
    let extensions = EXTENSIONS.map(String::from).to_vec();
    Ok(ServerMetadataResponse { name: SERVER_NAME.into(), version: SERVER_VERSION.into(), extensions })
}

fn model_ready(call: &mut Call<'_>, request: ModelReadyRequest) -> Result<ModelReadyResponse, Refusal> {
    match parse_version(&request.version).and_then(|version| call.find(&request.name, version)) {
        Err(Refusal::NoSuchModel(_) | Refusal::Damaged(_)) => Ok(ModelReadyResponse { ready: false }),
        found => found.map(|_| ModelReadyResponse { ready: true }),
    }
}

fn model_metadata(call: &mut Call<'_>, request: ModelMetadataRequest) -> Result<ModelMetadataResponse, Refusal> {
    super::model_metadata(call, &request.name, parse_version(&request.version)?)
}

fn model_infer(call: &mut Call<'_>, request: ModelInferRequest) -> Result<ModelInferResponse, Refusal> {
    let raw = &request.raw_input_contents;
    if !raw.is_empty() && raw.len() != request.inputs.len() {
        return Err(Refusal::Malformed("`raw_input_contents` must have one entry for each input, or none".into()));
    }
    let tensors = request.inputs.iter().enumerate().map(|(index, input)| {
        let typed = input.contents.as_ref().map_or(Contents::Absent, Contents::Typed);
        let contents = raw.get(index).map_or(typed, |bytes| Contents::Raw(bytes));
        Tensor { name: &input.name, datatype: &input.datatype, shape: &input.shape, contents }
    });
    let version = parse_version(&request.model_version)?;
    let scores = super::infer(call, &request.model_name, version, &request.id, &tensors.collect::<Vec<_>>())?;

    let model_version = scores.model.version.to_string();
    let mut reply =
        ModelInferResponse { model_name: request.model_name, model_version, id: request.id, ..Default::default() };
    for output in chosen(&scores.model, request.outputs.iter().map(|output| output.name.as_str()))? {
        let mut tensor = InferOutputTensor {
            name: output.name().into(),
            datatype: datatype(output).into(),
            shape: shape(output, &scores.model, scores.rows().len() as i64),
            ..Default::default()
        };
        // Clients read the layout that they write.
        if raw.is_empty() {
            tensor.contents = Some(typed(Elements::of(output, &scores)));
        } else {
            reply.raw_output_contents.push(Elements::of(output, &scores).raw().into());
        }
        reply.outputs.push(tensor);
    }
    if let Some(summary) = super::summarise_warnings(&scores) {
        let parameter = InferParameter { parameter_choice: Some(ParameterChoice::StringParam(summary)) };
        reply.parameters.insert("warnings".into(), parameter);
    }
    Ok(reply)
}

fn typed(elements: Elements<'_>) -> InferTensorContents {
    match elements {
        Elements::Floats(fp32_contents) => InferTensorContents { fp32_contents, ..Default::default() },
        Elements::Flags(bool_contents) => InferTensorContents { bool_contents, ..Default::default() },
        Elements::Text(texts) => {
            let bytes_contents = texts.iter().map(|text| Bytes::copy_from_slice(text.as_bytes())).collect();
            InferTensorContents { bytes_contents, ..Default::default() }
        }
    }
}
