//! The Shapley values of an additive table: each entry, less its term's mean over the training rows.

use jam_table::bins::Feature;

use super::Attribution;
use crate::forms::AdditiveTable;

pub(super) struct Centred {
    table: AdditiveTable,
    /// The input of each term.
    inputs: Vec<usize>,
}

impl Centred {
    pub fn new(table: &AdditiveTable, features: &[Feature]) -> Self {
        let inputs = table.terms.iter().map(|term| features[term.feature as usize].input as usize).collect();
        Self { table: table.centred(features), inputs }
    }
}

impl Attribution for Centred {
    fn baseline(&self) -> Vec<f32> {
        self.table.base.clone()
    }

    fn attribute(&self, row: &[u8], factors: &[f32], contributions: &mut [f32]) {
        for (term, &input) in self.table.terms.iter().zip(&self.inputs) {
            let entries =
                term.logits[row[term.feature as usize].into()..].iter().step_by(term.logits.len() / factors.len());
            contributions[input] += entries.zip(factors).map(|(entry, factor)| entry * factor).sum::<f32>();
        }
    }
}
