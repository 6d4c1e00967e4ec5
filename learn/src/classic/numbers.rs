//! What the learners that multiply numbers may learn from. A weight that rests on a few rows would spell them out, so
//! classes and categories of under a cohort get none.

use jam_model::forms::{Layer, View};
use jam_model::{Shape, math};
use jam_table::bins::MISSING_BIN;

use super::prior;
use crate::Examples;

/// The rows of the classes that have a cohort, with those classes numbered afresh.
pub(super) struct Shareable<'a> {
    pub examples: Examples<'a>,
    /// What each class was called before.
    labels: Vec<u8>,
    /// Of all the classes.
    prior: Vec<f32>,
}

impl<'a> Shareable<'a> {
    /// `None` unless two classes are left.
    pub fn of(all: &Examples<'a>, cohort: u32) -> Option<Self> {
        let mut counts = [0; 256];
        all.labels.iter().for_each(|&label| counts[usize::from(label)] += 1);
        let is_kept = |label: u8| counts[usize::from(label)] >= cohort.max(1);
        let labels: Vec<u8> = (0..=u8::MAX).filter(|&label| is_kept(label)).collect();
        let mut examples = match counts.iter().any(|count| (1..cohort).contains(count)) {
            true => all.subset(
                &(0..all.labels.len() as u32).filter(|&row| is_kept(all.labels[row as usize])).collect::<Vec<_>>(),
            ),
            false => all.clone(),
        };
        let numbers: [u8; 256] =
            std::array::from_fn(|label| labels.partition_point(|&kept| usize::from(kept) < label) as u8);
        examples.labels.iter_mut().for_each(|label| *label = numbers[usize::from(*label)]);
        examples.shape.classes = labels.len();
        (labels.len() > 1).then(|| Self { examples, labels, prior: prior(&all.class_weights()) })
    }

    /// `view` without the dimensions that under `cohort` rows have, or `None` if that leaves nothing.
    pub fn narrowed(&self, mut view: View, cohort: u32) -> Option<View> {
        let bins = &self.examples.bins;
        let mut counts = vec![None; bins.features()];
        for feature in view.one_hots.iter().map(|one_hot| one_hot.feature as usize) {
            counts[feature].get_or_insert_with(|| {
                let mut counts = Box::new([0; 256]);
                for block in (0..bins.block_count()).map(|index| bins.block(index)) {
                    block.lanes[feature][..block.rows].iter().for_each(|&bin| counts[usize::from(bin)] += 1);
                }
                counts
            });
        }
        let rows_in =
            |feature: u32, bin: u8| counts[feature as usize].as_ref().map_or(0, |counts| counts[usize::from(bin)]);
        view.one_hots.retain(|one_hot| rows_in(one_hot.feature, one_hot.bin) >= cohort.max(1));
        view.scales.retain(|scale| bins.rows() as u32 - rows_in(scale.feature, MISSING_BIN) >= cohort.max(1));
        (view.width() > 0).then_some(view)
    }

    /// From logits for the kept classes to logits for all. The others are never likelier than their share of the rows.
    pub fn widened(&self, layer: &Layer) -> Layer {
        let width = layer.weights.len() / layer.biases.len();
        let mean = |numbers: &[f32], first: usize, step: usize| {
            numbers[first..].iter().step_by(step).sum::<f32>() / self.labels.len() as f32
        };
        let (centre, middle): (Vec<f32>, f32) =
            ((0..width).map(|input| mean(&layer.weights, input, width)).collect(), mean(&layer.biases, 0, 1));
        let biases = self.prior.iter().map(|&share| math::ln(share)).collect();
        let mut wide = Layer { weights: vec![0.0; width * self.prior.len()], biases };
        for ((&label, weights), bias) in self.labels.iter().zip(layer.weights.chunks(width)).zip(&layer.biases) {
            let own = &mut wide.weights[usize::from(label) * width..][..width];
            own.iter_mut().zip(weights).zip(&centre).for_each(|((own, weight), centre)| *own = weight - centre);
            wide.biases[usize::from(label)] = bias - middle;
        }
        wide
    }
}

/// The rows that make about `numbers` numbers in a view of at most `most_width` dimensions.
pub(super) fn rows_making(numbers: usize, most_width: usize, shape: Shape<'_>) -> usize {
    let width: usize =
        shape.features.iter().map(|feature| if feature.is_ordered() { 1 } else { feature.bin_count() }).sum();
    numbers / width.clamp(1, most_width)
}
