//! The same network, fitted to predict a number.

use jam_model::forms::{Layer, Network};
use jam_model::points::Points;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::backward::add_gradient;
use super::{Adam, layers_from};

const BATCH_ROWS: usize = 256;
const STEPS: u32 = 1500;

/// Layers with one output, by least squares. There must be rows, and they and their targets should be standardised.
pub fn fit_regression(inputs: &Points, targets: &[f32], hidden: usize, seed: u64) -> Vec<Layer> {
    let widths = [inputs.width, hidden, 1];
    let (mut adam, mut random) = (Adam::new(widths, vec![0.0], seed), Xoshiro256PlusPlus::seed_from_u64(!seed));
    for step in 1..=STEPS {
        let rows: Vec<usize> = (0..BATCH_ROWS).map(|_| random.random_range(0..targets.len())).collect();
        let runs: Vec<f32> =
            (0..inputs.width).flat_map(|input| rows.iter().map(move |&row| inputs.row(row)[input])).collect();
        let layers = layers_from(&adam.parameters, &widths);
        let activations = Network::activations(&layers, &runs, BATCH_ROWS);
        let errors = activations[1].iter().zip(&rows).map(|(output, &row)| (output - targets[row]) / BATCH_ROWS as f32);
        let mut gradient = vec![0.0; adam.parameters.len()];
        add_gradient(&layers, &runs, &activations, errors.collect(), &mut gradient);
        adam.step(&gradient, step, Adam::rate_for(inputs.width) * (1.0 - step as f32 / STEPS as f32));
    }
    layers_from(&adam.average, &widths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_learns_a_bend() {
        let values: Vec<f32> = (-100..=100).map(|step| step as f32 / 50.0).collect();
        let targets: Vec<f32> = values.iter().map(|value| value * value - 1.0).collect();
        let layers = fit_regression(&Points { width: 1, values: values.clone() }, &targets, 24, 0);
        let outputs = &Network::activations(&layers, &values, values.len())[1];
        assert!(outputs.iter().zip(&targets).all(|(output, target)| (output - target).abs() < 0.15));
    }
}
