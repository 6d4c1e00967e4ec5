//! A whole model as an ONNX graph: its encoding, its weighted members and the stack.

mod committee;
mod encoding;
mod forms;
mod graph;
mod messages;
#[cfg(test)]
mod tests;
mod trees;

use std::collections::HashSet;

use encoding::Binned;
use graph::{Graph, ML_DOMAIN, Wire};
use messages::{Element, Entry, ModelProto, OperatorSet, ValueInfo};
use prost::Message;

use crate::forms::EVIDENCE_LIMIT;
use crate::text::printable;
use crate::{Classifier, Member, Model};

const OUTPUT: &str = "probabilities";

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OnnxError {
    #[error("the model reads no columns, and an ONNX graph needs an input")]
    NoInputs,
    #[error("`{}` cannot name an ONNX input, as it is empty or taken; rename that column and train again", printable(.0))]
    UnusableName(String),
}

impl Model {
    /// The bytes of an ONNX file that gives this model's scores.
    pub fn to_onnx(&self) -> Result<Vec<u8>, OnnxError> {
        let inputs = encoding::inputs(&self.encoding);
        let mut taken = HashSet::from(["", OUTPUT]);
        if let Some(input) = inputs.iter().find(|input| !taken.insert(&input.name)) {
            return Err(OnnxError::UnusableName(input.name.clone()));
        }
        if inputs.is_empty() {
            return Err(OnnxError::NoInputs);
        }
        let (graph, wires) = Graph::new(inputs);
        let binned = Binned::new(&graph, self, &wires);
        let weighted = self.stack.members.iter().filter(|member| member.weight != 0.0);
        let add = |sum, member: &Member| graph.op("Add", &[sum, evidence(&member.classifier, member.weight, &binned)]);
        let probabilities = graph.op("Softmax", &[weighted.fold(binned.repeated(&self.stack.bias), add)]);

        let summary = &self.summary;
        let classes = serde_json::Value::from(summary.classes.clone()).to_string();
        let facts = [
            ("label", Some(summary.label.clone())),
            ("classes", Some(classes)),
            ("positive", summary.positive.clone()),
        ];
        let proto = ModelProto {
            // Those of ONNX 1.12, which runtimes have read since 2022.
            ir_version: 8,
            opset_import: [("", 17), (ML_DOMAIN, 3)]
                .map(|(domain, version)| OperatorSet { domain: domain.into(), version })
                .into(),
            producer_name: "jam".into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            graph: graph.finish(probabilities, ValueInfo::rows(OUTPUT, Element::Float, summary.classes.len())),
            metadata_props: facts
                .into_iter()
                .filter_map(|(key, value)| Some(Entry { key: key.into(), value: value? }))
                .collect(),
        };
        Ok(proto.encode_to_vec())
    }
}

fn evidence(classifier: &Classifier, weight: f32, binned: &Binned<'_>) -> Wire {
    let of_seen = |log_prior: &Option<f32>| log_prior.map_or((0.0, 0.0), |log_prior| (log_prior, weight));
    let (graph, (log_prior, weights)): (_, (Vec<f32>, Vec<f32>)) =
        (binned.graph, classifier.log_prior.iter().map(of_seen).unzip());
    let log_shares = graph.op("LogSoftmax", &[forms::logits(&classifier.form, binned)]);
    let evidence = graph.op("Sub", &[log_shares, graph.vector(&log_prior)]);
    let clipped = graph.op("Clip", &[evidence, graph.scalar(-EVIDENCE_LIMIT), graph.scalar(EVIDENCE_LIMIT)]);
    graph.op("Mul", &[clipped, graph.vector(&weights)])
}
