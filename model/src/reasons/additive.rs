//! The Shapley values of an additive table: each entry, less its term's mean over the training rows.

use jam_table::bins::{Block, Feature};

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

    fn attribute(&self, block: Block<'_>, factors: &[Vec<f32>], contributions: &mut [Vec<f32>]) {
        for (term, &input) in self.table.terms.iter().zip(&self.inputs) {
            let (bins, bin_count) = (&block.lanes[term.feature as usize], term.logits.len() / self.table.base.len());
            for ((&bin, factors), contributions) in bins.iter().zip(factors).zip(&mut *contributions) {
                let entries = term.logits[bin.into()..].iter().step_by(bin_count);
                contributions[input] += entries.zip(factors).map(|(entry, factor)| entry * factor).sum::<f32>();
            }
        }
    }
}
