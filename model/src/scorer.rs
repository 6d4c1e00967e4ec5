//! A model laid out for scoring. Every interface scores through this.

use std::sync::OnceLock;

use jam_table::bins::{BLOCK_ROWS, BinMatrix, Encoder, Input};
use jam_table::{ReadOptions, Values};

use crate::detect::Detector;
use crate::reasons::Explainer;
use crate::{Evidence, Model, Reasons, Stack, Summary, math};

pub struct Scorer {
    summary: Summary,
    encoder: Encoder,
    bias: Vec<f32>,
    members: Vec<(f32, Evidence)>,
    /// The weighted members, from which the first call for reasons builds the explainer.
    stack: Stack,
    explainer: OnceLock<Explainer>,
    detector: Option<Detector>,
}

impl Scorer {
    pub fn new(model: &Model) -> Self {
        let weighted = model.stack.members.iter().filter(|member| member.weight != 0.0);
        Self {
            summary: model.summary.clone(),
            encoder: Encoder::new(model.encoding.clone()).with_missing(&model.summary.missing),
            bias: model.stack.bias.clone(),
            stack: Stack { bias: model.stack.bias.clone(), members: weighted.clone().cloned().collect() },
            explainer: OnceLock::new(),
            detector: model.detector.clone(),
            members: weighted.map(|member| (member.weight, member.classifier.compile())).collect(),
        }
    }

    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// What gives an outlier detector's scores, or a classifier's novelty.
    pub fn detector(&self) -> Option<&Detector> {
        self.detector.as_ref()
    }

    /// Whether the model is an outlier detector, which gives no probabilities.
    pub fn is_detector(&self) -> bool {
        self.bias.is_empty()
    }

    /// The columns that a row must have.
    pub fn inputs(&self) -> &[Input] {
        &self.encoder.encoding().inputs
    }

    /// `given`, with what the model remembers of how its training rows were read.
    pub fn read_options(&self, given: ReadOptions) -> ReadOptions {
        let Summary { missing, conventions, .. } = &self.summary;
        let flags = self.inputs().iter().enumerate().filter(|(input, _)| self.encoder.encoding().is_flag(*input));
        ReadOptions {
            missing: [&given.missing[..], missing].concat(),
            trained: conventions.clone().unwrap_or_default(),
            flags: flags.map(|(_, input)| input.name.clone()).collect(),
            predates_conventions: conventions.is_none(),
            ..given
        }
    }

    /// Row by row, the probability of each class, given one column for each of [`Scorer::inputs`].
    pub fn score_columns(&self, columns: &[&Values], rows: usize) -> Vec<f32> {
        self.score_bins(&self.encoder.encode(columns, rows))
    }

    /// What each of [`Scorer::inputs`] did to the score of one row. Runs on the calling thread.
    pub fn reasons(&self, bins: &BinMatrix, row: usize) -> Reasons {
        self.reasons_of_rows(&bins.slice(row..row + 1)).remove(0)
    }

    /// The same for every row, which is several times quicker than one by one.
    pub fn reasons_of_rows(&self, bins: &BinMatrix) -> Vec<Reasons> {
        let lay_out = || Explainer::new(&self.stack, self.encoder.encoding(), self.summary.positive_class());
        (0..bins.block_count())
            .flat_map(|index| self.explainer.get_or_init(lay_out).reasons(bins.block(index)))
            .collect()
    }

    /// Row by row, the probability of each class. Runs on the calling thread.
    pub fn score_bins(&self, bins: &BinMatrix) -> Vec<f32> {
        let classes = self.bias.len();
        let mut lanes = vec![[0.0; BLOCK_ROWS]; 2 * classes];
        let (logits, evidence) = lanes.split_at_mut(classes);
        let mut probabilities = Vec::with_capacity(bins.rows() * classes);
        for block in (0..bins.block_count()).map(|index| bins.block(index)) {
            logits.iter_mut().zip(&self.bias).for_each(|(lane, &bias)| lane[..block.rows].fill(bias));
            for (weight, member) in &self.members {
                member.write(block, evidence);
                for (sums, inputs) in logits.iter_mut().zip(&*evidence) {
                    sums[..block.rows].iter_mut().zip(inputs).for_each(|(sum, input)| *sum += weight * input);
                }
            }
            math::softmax(logits, block.rows);
            for row in 0..block.rows {
                probabilities.extend(logits.iter().map(|lane| lane[row]));
            }
        }
        probabilities
    }
}
