//! `jam.v1.ScoringService`.

use jam_model::Decision;
use jam_proto::scoring::score_stream_response::Outcome;
use jam_proto::scoring::{
    DescribeModelRequest, DescribeModelResponse, ListModelsRequest, ListModelsResponse, ModelInput, Reason, RowScore,
    ScoreError, ScoreRequest, ScoreResponse, ScoreStreamRequest, ScoreStreamResponse, Thresholds, Warning, cell,
};
use jam_table::bins::Bins;

use super::{Routes, grpc};
use crate::refusal::Refusal;
use crate::served::Served;
use crate::served::rows::{Rows, Scores, Value};
use crate::service::{Call, Order};

pub fn routes() -> Routes {
    Routes::new()
        .route("/jam.v1.ScoringService/Score", grpc::unary("grpc", score))
        .route("/jam.v1.ScoringService/ScoreStream", grpc::streaming("grpc_stream", score_in_stream, stream_error))
        .route("/jam.v1.ScoringService/DescribeModel", grpc::unary("metadata", describe_model))
        .route("/jam.v1.ScoringService/ListModels", grpc::unary("metadata", list_models))
}

fn score(call: &mut Call<'_>, request: ScoreRequest) -> Result<ScoreResponse, Refusal> {
    let ScoreRequest { model, version, reasons, rows, .. } = &request;
    let order = Order { model, version: *version, rows: rows.len(), reasons: *reasons as usize };
    let scores = call.score(order, |rows| fill(rows, &request))?;
    Ok(reply(&scores, request))
}

fn fill(rows: &mut Rows, request: &ScoreRequest) -> Result<(), Refusal> {
    if request.rows.is_empty() {
        return Ok(());
    }
    let inputs = rows.match_columns(request.columns.iter().map(String::as_str))?;
    for (index, row) in request.rows.iter().enumerate() {
        if row.cells.len() != inputs.len() {
            let (cells, columns) = (row.cells.len(), inputs.len());
            return Err(Refusal::Unfit(format!("row {index} has {cells} cells, but {columns} columns are named")));
        }
        for (cell, input) in row.cells.iter().zip(&inputs) {
            let Some(input) = *input else { continue };
            let value = match &cell.value {
                None => Value::Missing,
                Some(cell::Value::Number(number)) => Value::Number(*number),
                Some(cell::Value::Text(text)) => Value::Text(text.into()),
            };
            rows.set(index, input, value)?;
        }
        if !row.id.is_empty() {
            rows.set_id(index, &row.id);
        }
    }
    Ok(())
}

fn reply(scores: &Scores, request: ScoreRequest) -> ScoreResponse {
    let model = &scores.model;
    let warning = |warning: &crate::served::warnings::Warning| Warning {
        column: model.input_name(warning.input as usize).to_owned(),
        kind: warning.oddity.kind().to_owned(),
        message: warning.oddity.message().to_owned(),
    };
    let reason = |&(input, contribution): &(usize, f32)| Reason {
        column: model.input_name(input).to_owned(),
        contribution: contribution.into(),
    };
    let results = scores.rows().zip(request.rows).map(|(row, sent)| RowScore {
        prediction: row.answer.prediction.unwrap_or_default().to_owned(),
        score: row.answer.score.unwrap_or(0.0).into(),
        probabilities: row.answer.probabilities.iter().copied().map(f64::from).collect(),
        decision: row.answer.decision.map_or("", Decision::name).to_owned(),
        flagged: row.answer.flagged,
        novelty: row.answer.novelty.map(f64::from),
        novel: row.answer.novel,
        id: sent.id,
        reasons: row.explanation.iter().flat_map(|found| &found.strongest).map(reason).collect(),
        baseline: row.explanation.map_or(0.0, |found| found.baseline.into()),
        warnings: row.warnings.iter().map(warning).collect(),
    });
    let results = results.collect();
    ScoreResponse { model: request.model, version: model.version, classes: model.classes().to_vec(), results }
}

fn score_in_stream(call: &mut Call<'_>, message: ScoreStreamRequest) -> Result<ScoreStreamResponse, Refusal> {
    let request = message.request.ok_or_else(|| Refusal::Malformed("the message's `request` is not set".into()))?;
    Ok(ScoreStreamResponse { outcome: Some(Outcome::Response(score(call, request)?)) })
}

fn stream_error(refusal: Refusal) -> ScoreStreamResponse {
    let error = ScoreError { code: refusal.code().into(), message: refusal.to_string() };
    ScoreStreamResponse { outcome: Some(Outcome::Error(error)) }
}

fn describe_model(call: &mut Call<'_>, request: DescribeModelRequest) -> Result<DescribeModelResponse, Refusal> {
    Ok(describe(&*call.find(&request.model, request.version)?))
}

fn list_models(call: &mut Call<'_>, _: ListModelsRequest) -> Result<ListModelsResponse, Refusal> {
    Ok(ListModelsResponse { models: describe_all(call) })
}

pub fn describe_all(call: &Call<'_>) -> Vec<DescribeModelResponse> {
    call.service().catalog.entries().iter().map(|entry| describe(&entry.serving)).collect()
}

pub fn describe(model: &Served) -> DescribeModelResponse {
    let (summary, encoding) = (model.scorer.summary(), model.scorer.encoder().encoding());
    let categories = |input| {
        let names = encoding.features[encoding.features_of(input)].iter().flat_map(|feature| match &feature.bins {
            Bins::Categories { names } => names.as_slice(),
            Bins::Numbers { .. } => &[],
        });
        names.cloned().collect()
    };
    let inputs = encoding.inputs.iter().enumerate().map(|(index, input)| ModelInput {
        name: input.name.clone(),
        r#type: input.column_type.to_string(),
        categories: categories(index),
    });
    DescribeModelResponse {
        model: model.name.clone(),
        version: model.version,
        fingerprint: model.fingerprint.clone(),
        label: summary.label.clone(),
        classes: summary.classes.clone(),
        positive: summary.positive.clone().unwrap_or_default(),
        inputs: inputs.collect(),
        outputs: model.scorer.outputs().iter().map(|output| output.name().to_owned()).collect(),
        thresholds: model.scorer.thresholds().map(|thresholds| Thresholds {
            review: thresholds.review.map(f64::from),
            block: thresholds.block.map(f64::from),
            amount: thresholds.by_amount.as_ref().map(|cost| cost.amount.clone()),
            review_cost: thresholds.by_amount.as_ref().map(|cost| cost.review_cost),
        }),
    }
}
