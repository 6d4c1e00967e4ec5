//! The Open Inference Protocol, version 2: what its gRPC and REST forms share.

mod grpc;
mod rest;
mod tensor;

use std::collections::BTreeMap;

use jam_proto::scoring::inference::{ModelMetadataResponse, model_metadata_response::TensorMetadata};
use jam_table::ColumnType;
use tensor::Tensor;

use super::Routes;
use crate::refusal::{Refusal, quoted};
use crate::rows::{Rows, Scores, Value, is_id};
use crate::served::Served;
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
    tensor.read(count * width, |position, value| set(rows, position / width, position % width, value))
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

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Prediction,
    Probabilities,
    Score,
}

#[derive(serde::Serialize)]
#[serde(untagged)]
enum Elements<'a> {
    Text(Vec<&'a str>),
    Floats(Vec<f32>),
}

impl Output {
    fn offered(model: &Served) -> &'static [Self] {
        match model.scorer.summary().positive {
            Some(_) => &[Self::Prediction, Self::Probabilities, Self::Score],
            None => &[Self::Prediction, Self::Probabilities],
        }
    }

    /// Those named, each once, or all if none is.
    fn chosen<'a>(model: &Served, names: impl Iterator<Item = &'a str>) -> Result<Vec<Self>, Refusal> {
        let (offered, mut chosen) = (Self::offered(model), Vec::new());
        for name in names {
            let Some(output) = offered.iter().find(|output| output.name() == name) else {
                let names: Vec<_> = offered.iter().map(|output| output.name()).collect();
                return Err(Refusal::Unfit(format!(
                    "there is no output {}; ask for {}",
                    quoted(name),
                    names.join(", ")
                )));
            };
            if !chosen.contains(output) {
                chosen.push(*output);
            }
        }
        Ok(if chosen.is_empty() { offered.to_vec() } else { chosen })
    }

    fn name(self) -> &'static str {
        match self {
            Self::Prediction => "prediction",
            Self::Probabilities => "probabilities",
            Self::Score => "score",
        }
    }

    fn datatype(self) -> &'static str {
        if self == Self::Prediction { "BYTES" } else { "FP32" }
    }

    fn shape(self, model: &Served, rows: i64) -> Vec<i64> {
        if self == Self::Probabilities { vec![rows, model.classes().len() as i64] } else { vec![rows] }
    }

    fn elements(self, scores: &Scores) -> Elements<'_> {
        match self {
            Self::Prediction => Elements::Text(scores.rows().map(|row| row.prediction).collect()),
            Self::Probabilities => Elements::Floats(scores.probabilities.clone()),
            Self::Score => Elements::Floats(scores.rows().filter_map(|row| row.score).collect()),
        }
    }
}

impl Elements<'_> {
    fn raw(&self) -> Vec<u8> {
        match self {
            Self::Text(texts) => texts
                .iter()
                .flat_map(|text| (text.len() as u32).to_le_bytes().into_iter().chain(text.bytes()))
                .collect(),
            Self::Floats(floats) => floats.iter().flat_map(|float| float.to_le_bytes()).collect(),
        }
    }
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
    let outputs = Output::offered(&model).iter();
    Ok(ModelMetadataResponse {
        name: name.to_owned(),
        versions: vec![model.version.to_string()],
        platform: SERVER_NAME.to_owned(),
        inputs: inputs.collect(),
        outputs: outputs.map(|output| tensor(output.name(), output.datatype(), output.shape(&model, -1))).collect(),
    })
}
