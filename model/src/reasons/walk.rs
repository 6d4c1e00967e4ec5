//! Shapley values against a typical row, estimated for any form by scoring it.
//!
//! A walk turns the typical row into the real one a column at a time, and credits each column with the change. Every
//! walk adds up exactly. Each is paired with its reverse, which makes the estimate exact where columns act alone or in
//! pairs (Mitchell et al. 2022). The orders are fixed, so a row always gets the same reasons.

use std::sync::OnceLock;

use jam_table::bins::{BLOCK_ROWS, BinMatrix, Block, Feature};

use super::Attribution;
use crate::forms::Plan;

/// Further pairs of walks are taken while they fit in this many steps.
const STEPS: usize = 128;
const MOST_PAIRS: usize = 16;

pub(super) struct Walk {
    plan: Box<dyn Plan>,
    /// The features that the form reads, in order.
    read: Vec<Read>,
    features: usize,
    baseline: Vec<f32>,
    /// For each number of inputs that differ from the typical row, its [`orders`].
    orders: Vec<OnceLock<Vec<Vec<usize>>>>,
}

struct Read {
    feature: usize,
    input: usize,
    typical: u8,
}

impl Walk {
    pub fn new(plan: Box<dyn Plan>, mut read: Vec<u32>, features: &[Feature], classes: usize) -> Self {
        read.sort_unstable();
        read.dedup();
        let describe = |feature: usize| Read {
            feature,
            input: features[feature].input as usize,
            typical: typical_bin(&features[feature]),
        };
        let read: Vec<Read> = read.into_iter().map(|feature| describe(feature as usize)).collect();
        let (mut row, mut lanes) = (BinMatrix::new(1, features.len()), vec![[0.0; BLOCK_ROWS]; classes]);
        read.iter().for_each(|read| row.set(0, read.feature, read.typical));
        plan.logits(row.block(0), &mut lanes);
        let orders = vec![OnceLock::new(); read.len() + 1];
        Self { plan, read, features: features.len(), baseline: lanes.iter().map(|lane| lane[0]).collect(), orders }
    }

    /// For each row, Σ `factors[class]` × (output − baseline).
    fn outputs(&self, rows: &BinMatrix, factors: &[f32]) -> Vec<f32> {
        let (mut outputs, mut lanes) = (vec![0.0; rows.rows()], vec![[0.0; BLOCK_ROWS]; factors.len()]);
        for (index, outputs) in outputs.chunks_mut(BLOCK_ROWS).enumerate() {
            self.plan.logits(rows.block(index), &mut lanes);
            for ((lane, factor), baseline) in lanes.iter().zip(factors).zip(&self.baseline) {
                outputs.iter_mut().zip(lane).for_each(|(output, logit)| *output += factor * (logit - baseline));
            }
        }
        outputs
    }

    fn attribute_row(&self, row: &[u8], factors: &[f32], contributions: &mut [f32]) {
        let differing = self.read.iter().filter(|read| row[read.feature] != read.typical);
        let mut inputs: Vec<usize> = differing.map(|read| read.input).collect();
        inputs.dedup();
        if inputs.is_empty() {
            return;
        }
        let (length, walks) = (inputs.len(), self.orders[inputs.len()].get_or_init(|| orders(inputs.len())));
        let mut rows = BinMatrix::new(walks.len() * length, self.features);
        let mut bins = vec![0; rows.rows()];
        for read in &self.read {
            bins.fill(read.typical);
            if let Ok(changing) = inputs.binary_search(&read.input) {
                let walks = bins.chunks_mut(length).zip(walks);
                walks.for_each(|(bins, steps)| bins[steps[changing]..].fill(row[read.feature]));
            }
            rows.set_feature(read.feature, &bins);
        }
        for (outputs, steps) in self.outputs(&rows, factors).chunks(length).zip(walks) {
            for (&input, &step) in inputs.iter().zip(steps) {
                let before = step.checked_sub(1).map_or(0.0, |step| outputs[step]);
                contributions[input] += (outputs[step] - before) / walks.len() as f32;
            }
        }
    }
}

impl Attribution for Walk {
    fn baseline(&self) -> Vec<f32> {
        self.baseline.clone()
    }

    fn attribute(&self, block: Block<'_>, factors: &[Vec<f32>], contributions: &mut [Vec<f32>]) {
        for (row, (factors, contributions)) in factors.iter().zip(contributions).enumerate() {
            self.attribute_row(&Vec::from_iter(block.lanes.iter().map(|lane| lane[row])), factors, contributions);
        }
    }
}

/// Walk by walk, the step at which each of `length` inputs changes.
fn orders(length: usize) -> Vec<Vec<usize>> {
    let mut walks = Vec::new();
    for pair in 0..(STEPS / 2 / length).clamp(1, MOST_PAIRS) {
        let mut steps: Vec<usize> = (0..length).collect();
        steps.sort_by_key(|step| scrambled(pair << 16 | step));
        walks.extend([steps.iter().map(|step| length - 1 - step).collect(), steps]);
    }
    walks
}

/// The median of a number, unless it is mostly empty, or the commonest category.
pub(super) fn typical_bin(feature: &Feature) -> u8 {
    let bins = feature.shares.iter().zip(0..=u8::MAX);
    if !feature.is_ordered() || feature.shares[0] > 0.5 {
        return bins.max_by(|a, b| a.0.total_cmp(b.0)).map_or(0, |(_, bin)| bin);
    }
    let mut left = (1.0 - feature.shares[0]) / 2.0;
    let mut reaches_half = |share: f32| {
        left -= share;
        left <= 0.0
    };
    bins.skip(1).find(|(share, _)| reaches_half(**share)).map_or(0, |(_, bin)| bin)
}

fn scrambled(number: usize) -> u64 {
    let stir = |bits: u64, _| (bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (0..3).fold(number as u64 + 1, stir)
}
