//! The Open Inference Protocol, version 2: what its gRPC and REST forms share.

mod grpc;
mod outputs;
mod rest;
mod tensor;

use std::collections::BTreeMap;

use jam_proto::scoring::inference::ModelMetadataResponse;
use jam_proto::scoring::inference::model_metadata_response::TensorMetadata;
use jam_table::ColumnType;
use tensor::Tensor;

use super::Routes;
use crate::refusal::{Refusal, quoted};
use crate::served::Served;
use crate::served::rows::{Rows, Scores, Value, is_id};
use crate::service::{Call, Order};

const SERVER_NAME: &str = "jamboree";
const SERVER_VERSION: &str = env!("CARGO_PKG_VERSION");
const EXTENSIONS: [&str; 1] = ["binary_tensor_data"];

pub fn routes() -> Routes {
    grpc::routes().merge(rest::routes())
}

fn infer(call: &mut Call<'_>, model: &str, version: u64, id: &str, tensors: &[Tensor<'_>]) -> Result<Scores, Refusal> {
    let first = tensors.first().ok_or_else(|| Refusal::Unfit("the request has no input tensors".into()))?;
    let (count, _) = first.size()?;
    call.score(Order { model, version, rows: count, reasons: 0 }, |rows| {
        match tensors {
            [tensor] if tensor.shape.len() == 2 && (tensor.size()?.1 > 1 || is_lone_matrix(rows.model(), tensor)) => {
                fill_from_matrix(rows, tensor)?;
            }
            _ => fill_from_columns(rows, tensors, count)?,
        }
        set_ids(rows, tensors, id, count)
    })
}

/// Whether a `[rows, 1]` tensor is all of a one-column model's input, under a name of the client's choosing.
fn is_lone_matrix(model: &Served, tensor: &Tensor<'_>) -> bool {
    model.scorer.inputs().len() == 1 && model.input(tensor.name).is_none()
}

fn fill_from_matrix(rows: &mut Rows, tensor: &Tensor<'_>) -> Result<(), Refusal> {
    let ((count, width), inputs) = (tensor.size()?, rows.model().scorer.inputs());
    if let Some(input) = inputs.iter().find(|input| input.column_type != ColumnType::Number) {
        let name = quoted(&input.name);
        return Err(Refusal::Unfit(format!("column {name} is not a number, so send one tensor for each column")));
    }
    if width != inputs.len() {
        let wanted = inputs.len();
        return Err(
            tensor.problem(format!("has {width} columns; the model reads the {wanted} that its metadata lists"))
        );
    }
    let (mut row, mut input) = (0, 0);
    tensor.read(count * width, |_, value| {
        set(rows, row, input, value)?;
        (row, input) = if input + 1 == width { (row + 1, 0) } else { (row, input + 1) };
        Ok(())
    })
}

fn fill_from_columns(rows: &mut Rows, tensors: &[Tensor<'_>], count: usize) -> Result<(), Refusal> {
    let inputs = rows.match_columns(tensors.iter().map(|tensor| tensor.name))?;
    for (tensor, input) in tensors.iter().zip(inputs) {
        if tensor.size()? != (count, 1) {
            return Err(tensor.problem(format!("must have the shape [{count}] or [{count}, 1]")));
        }
        if let Some(input) = input {
            tensor.read(count, |row, value| set(rows, row, input, value))?;
        }
    }
    Ok(())
}

fn set(rows: &mut Rows, row: usize, input: usize, value: Option<Value<'_>>) -> Result<(), Refusal> {
    rows.set(row, input, value.ok_or_else(|| rows.wrong_type(row, input))?)
}

/// For the score log: from a tensor named `id`, or else from the request's id.
fn set_ids(rows: &mut Rows, tensors: &[Tensor<'_>], id: &str, count: usize) -> Result<(), Refusal> {
    if let Some(tensor) = tensors.iter().find(|tensor| is_id(tensor.name) && tensors.len() > 1) {
        return tensor.read(count, |row, value| {
            match value {
                Some(Value::Text(text)) => rows.set_id(row, &text),
                Some(Value::Integer(number)) => rows.set_id(row, &number),
                Some(Value::Number(number)) => rows.set_id(row, &number),
                _ => {}
            }
            Ok(())
        });
    }
    // Every row repeats it.
    const MAX_ID_BYTES: usize = 256;
    match count {
        _ if id.is_empty() => {}
        _ if id.len() > MAX_ID_BYTES => return Err(Refusal::Unfit(format!("`id` is over {MAX_ID_BYTES} bytes long"))),
        1 => rows.set_id(0, &id),
        _ => (0..count).for_each(|row| rows.set_id(row, &format!("{id}/{row}"))),
    }
    Ok(())
}

/// The protocol has no place for a row's warnings, so the reply's `warnings` parameter sums them up.
fn summarise_warnings(scores: &Scores) -> Option<String> {
    let mut counts = BTreeMap::new();
    for warning in &scores.warnings {
        counts.entry((warning.input, warning.oddity)).or_insert((warning.row, 0)).1 += 1;
    }
    let lines = counts.into_iter().map(|((input, oddity), (first, count))| {
        let others = if count > 1 { format!(" and {} more", count - 1) } else { String::new() };
        format!("{}, row {first}{others}: {}", quoted(scores.model.input_name(input as usize)), oddity.message())
    });
    Some(lines.collect::<Vec<_>>().join("; ")).filter(|summary| !summary.is_empty())
}

fn model_metadata(call: &mut Call<'_>, name: &str, version: u64) -> Result<ModelMetadataResponse, Refusal> {
    let model = call.find(name, version)?;
    let tensor =
        |name: &str, datatype: &str, shape| TensorMetadata { name: name.into(), datatype: datatype.into(), shape };
    let inputs = model.scorer.inputs().iter().map(|input| {
        tensor(&input.name, if input.column_type == ColumnType::Number { "FP64" } else { "BYTES" }, vec![-1])
    });
    let outputs = model.scorer.outputs().into_iter();
    Ok(ModelMetadataResponse {
        name: name.to_owned(),
        versions: vec![model.version.to_string()],
        platform: SERVER_NAME.to_owned(),
        inputs: inputs.collect(),
        outputs: outputs
            .map(|output| tensor(output.name(), outputs::datatype(output), outputs::shape(output, &model, -1)))
            .collect(),
    })
}
