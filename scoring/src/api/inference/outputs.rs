//! A model's outputs as tensors.

use jam_model::{Output, OutputType};

use crate::refusal::{Refusal, quoted};
use crate::served::Served;
use crate::served::rows::Scores;

/// Those named, each once, or all if none is.
pub fn chosen<'a>(model: &Served, names: impl Iterator<Item = &'a str>) -> Result<Vec<Output>, Refusal> {
    let (offered, mut chosen) = (model.scorer.outputs(), Vec::new());
    for name in names {
        let Some(output) = offered.iter().find(|output| output.name() == name) else {
            let names: Vec<_> = offered.iter().map(|output| output.name()).collect();
            return Err(Refusal::Unfit(format!("there is no output {}; ask for {}", quoted(name), names.join(", "))));
        };
        if !chosen.contains(output) {
            chosen.push(*output);
        }
    }
    Ok(if chosen.is_empty() { offered } else { chosen })
}

pub fn datatype(output: Output) -> &'static str {
    match output.output_type() {
        OutputType::Text => "BYTES",
        OutputType::Number => "FP32",
        OutputType::Flag => "BOOL",
    }
}

pub fn shape(output: Output, model: &Served, rows: i64) -> Vec<i64> {
    if output == Output::Probabilities { vec![rows, model.classes().len() as i64] } else { vec![rows] }
}

#[derive(serde::Serialize)]
#[serde(untagged)]
pub enum Elements<'a> {
    Text(Vec<&'a str>),
    Floats(Vec<f32>),
    Flags(Vec<bool>),
}

impl<'a> Elements<'a> {
    pub fn of(output: Output, scores: &'a Scores) -> Self {
        let answers = scores.rows().map(|row| row.answer);
        match output.output_type() {
            OutputType::Text => Self::Text(answers.filter_map(|answer| answer.text(output)).collect()),
            OutputType::Flag => Self::Flags(answers.filter_map(|answer| answer.flag(output)).collect()),
            OutputType::Number => {
                let mut floats = Vec::with_capacity(answers.len());
                answers.for_each(|answer| floats.extend_from_slice(answer.numbers(output)));
                Self::Floats(floats)
            }
        }
    }

    pub fn raw(&self) -> Vec<u8> {
        match self {
            Self::Text(texts) => texts
                .iter()
                .flat_map(|text| (text.len() as u32).to_le_bytes().into_iter().chain(text.bytes()))
                .collect(),
            Self::Floats(floats) => floats.iter().flat_map(|float| float.to_le_bytes()).collect(),
            Self::Flags(flags) => flags.iter().map(|&flag| flag.into()).collect(),
        }
    }
}
