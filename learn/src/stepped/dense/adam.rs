//! The weights of a network with one hidden layer, as AdamW (Loshchilov and Hutter, 2019) moves them.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

const WEIGHT_DECAY: f32 = 0.02;

#[derive(Clone)]
pub struct Adam {
    pub parameters: Vec<f32>,
    momentum: Vec<f32>,
    spread: Vec<f32>,
    /// A running average of the parameters, which is smoother than any one step's.
    pub average: Vec<f32>,
}

impl Adam {
    /// Random weights between layers of these `widths`, and outputs that start near `logits`.
    pub fn new(widths: [usize; 3], logits: Vec<f32>, seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut uniform =
            |count: usize, reach: f32| (0..count).map(|_| random.random_range(-reach..=reach)).collect::<Vec<_>>();
        let parameters = [
            uniform(widths[0] * widths[1], 2.0 / (widths[0].max(1) as f32).sqrt()),
            uniform(widths[1], 0.5),
            uniform(widths[1] * widths[2], 0.3 / (widths[1] as f32).sqrt()),
            logits,
        ]
        .concat();
        Self::starting_at(parameters)
    }

    pub fn starting_at(parameters: Vec<f32>) -> Self {
        let zeros = vec![0.0; parameters.len()];
        Self { average: parameters.clone(), momentum: zeros.clone(), spread: zeros, parameters }
    }

    /// Adam moves every weight alike, so the more inputs a unit has, the further one step takes it.
    pub fn rate_for(inputs: usize) -> f32 {
        (0.05 / (1.0 + inputs as f64 / 8.0).sqrt()) as f32
    }

    /// Steps are numbered from 1.
    pub fn step(&mut self, gradient: &[f32], step: u32, rate: f32) {
        let (momentum_start, spread_start) = (1.0 - 0.9f32.powi(step as i32), 1.0 - 0.99f32.powi(step as i32));
        let memory = (4.0 / (step as f32 + 3.0)).max(0.04);
        let state = self.parameters.iter_mut().zip(&mut self.momentum).zip(&mut self.spread).zip(&mut self.average);
        for ((((parameter, momentum), spread), average), slope) in state.zip(gradient) {
            *momentum += 0.1 * (slope - *momentum);
            *spread += 0.01 * (slope * slope - *spread);
            let pull = *momentum / momentum_start / ((*spread / spread_start).sqrt() + 1e-5);
            *parameter -= rate * (pull + WEIGHT_DECAY * *parameter);
            *average += memory * (*parameter - *average);
        }
    }
}
