//! A dense network with ReLU between its layers.

use jam_table::bins::Block;
use serde::{Deserialize, Serialize};

use super::{Fitted, Plan, View};
use crate::{ScoreLane, Shape, Unsound, require, require_finite, vectorised};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    /// Output by output, one for each input.
    pub weights: Vec<f32>,
    pub biases: Vec<f32>,
}

impl Layer {
    /// From one run of `rows` numbers for each input to one for each output.
    pub fn apply(&self, inputs: &[f32], rows: usize) -> Vec<f32> {
        let mut outputs: Vec<f32> = Vec::with_capacity(self.biases.len() * rows);
        self.biases.iter().for_each(|&bias| outputs.extend(std::iter::repeat_n(bias, rows)));
        multiply(&self.weights, inputs, rows, &mut outputs);
        outputs
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Network {
    pub view: View,
    pub layers: Vec<Layer>,
}

impl Network {
    /// Whether `layers` lead from `width` inputs to a logit for each class.
    pub fn check_layers(layers: &[Layer], mut width: usize, classes: usize) -> Result<(), Unsound> {
        for Layer { weights, biases } in layers {
            require(!biases.is_empty() && weights.len() == width * biases.len(), "a network's layers do not meet")?;
            require_finite(weights.iter().chain(biases))?;
            width = biases.len();
        }
        require(!layers.is_empty() && width == classes, "a network has the wrong number of classes")
    }

    /// The outputs of each layer, the logits last, each as runs of `rows` numbers.
    pub fn activations(layers: &[Layer], inputs: &[f32], rows: usize) -> Vec<Vec<f32>> {
        let mut activations: Vec<Vec<f32>> = Vec::with_capacity(layers.len());
        for (index, layer) in layers.iter().enumerate() {
            let mut outputs = layer.apply(activations.last().map_or(inputs, Vec::as_slice), rows);
            if index + 1 < layers.len() {
                outputs.iter_mut().for_each(|output| *output = output.max(0.0));
            }
            activations.push(outputs);
        }
        activations
    }
}

impl Fitted for Network {
    fn check(&self, shape: Shape<'_>) -> Result<(), Unsound> {
        self.view.check(shape)?;
        Self::check_layers(&self.layers, self.view.width(), shape.classes)
    }

    fn operations(&self) -> f64 {
        self.view.width() as f64 + self.layers.iter().map(|layer| layer.weights.len() as f64 / 12.0).sum::<f64>()
    }

    fn compile(&self) -> Box<dyn Plan> {
        Box::new(self.clone())
    }
}

impl Plan for Network {
    fn logits(&self, block: Block<'_>, out: &mut [ScoreLane]) {
        let activations = Self::activations(&self.layers, &self.view.project(block), block.rows);
        for (lane, logits) in out.iter_mut().zip(activations[self.layers.len() - 1].chunks(block.rows)) {
            lane[..block.rows].copy_from_slice(logits);
        }
    }
}

vectorised! {
    /// `out += left × right` for row-major matrices, where `right` and `out` have `columns` columns.
    ///
    /// Each sum runs in one order with no fused multiply-add, so that a row's score depends on neither the processor
    /// nor its batch. Matrix libraries promise neither.
    pub fn multiply(left: &[f32], right: &[f32], columns: usize, out: &mut [f32]) {
        #[inline(always)]
        fn tile<const HIGH: usize, const WIDE: usize>(
            left: &[f32],
            right: &[f32],
            columns: usize,
            first: usize,
            out: &mut [f32],
        ) {
            let inner = left.len() / HIGH;
            let mut sums = [[0.0; WIDE]; HIGH];
            for (row, sums) in sums.iter_mut().enumerate() {
                sums.copy_from_slice(&out[row * columns + first..][..WIDE]);
            }
            for index in 0..inner {
                let numbers = &right[index * columns + first..][..WIDE];
                for (row, sums) in sums.iter_mut().enumerate() {
                    let weight = left[row * inner + index];
                    sums.iter_mut().zip(numbers).for_each(|(sum, number)| *sum += weight * number);
                }
            }
            for (row, sums) in sums.iter().enumerate() {
                out[row * columns + first..][..WIDE].copy_from_slice(sums);
            }
        }

        #[inline(always)]
        fn band<const HIGH: usize, const WIDE: usize>(left: &[f32], right: &[f32], columns: usize, out: &mut [f32]) {
            let (wide, narrow) = (columns / WIDE * WIDE, columns / 8 * 8);
            for first in (0..wide).step_by(WIDE) {
                tile::<HIGH, WIDE>(left, right, columns, first, out);
            }
            for first in (wide..narrow).step_by(8) {
                tile::<HIGH, 8>(left, right, columns, first, out);
            }
            for first in narrow..columns {
                tile::<HIGH, 1>(left, right, columns, first, out);
            }
        }

        // Four rows of sums must stay in registers.
        const WIDE: usize = multiversion::target::match_target! { "x86_64+avx512f" => 32, _ => 16 };
        if left.is_empty() || columns == 0 {
            return;
        }
        let inner = right.len() / columns;
        for (left, out) in left.chunks(4 * inner).zip(out.chunks_mut(4 * columns)) {
            if left.len() == 4 * inner {
                band::<4, WIDE>(left, right, columns, out);
                continue;
            }
            for (left, out) in left.chunks(inner).zip(out.chunks_mut(columns)) {
                band::<1, 32>(left, right, columns, out);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn tiles_give_the_bits_of_three_plain_loops() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(3);
        for (rows, inner, columns) in [(1, 1, 1), (7, 5, 1), (9, 13, 43), (8, 3, 256)] {
            let mut numbers = |count| (0..count).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f32>>();
            let (left, right, mut out) = (numbers(rows * inner), numbers(inner * columns), numbers(rows * columns));
            let plain = |(at, start): (usize, &f32)| {
                let product = |index| left[at / columns * inner + index] * right[index * columns + at % columns];
                (0..inner).map(product).fold(*start, |sum, product: f32| sum + product)
            };
            let expected: Vec<f32> = out.iter().enumerate().map(plain).collect();
            multiply(&left, &right, columns, &mut out);
            assert_eq!(out, expected);
        }
    }
}
