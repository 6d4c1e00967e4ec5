//! Minimises from summed gradients: by L-BFGS where they are exact, and by Adam where noise would mislead that.

use super::{Adam, Lbfgs};

const NOISY_STEPS: u32 = 60;
/// It falls as the steps run out.
const FIRST_RATE: f32 = 0.1;

pub enum Optimiser {
    Exact(Lbfgs),
    Noisy { adam: Adam, steps: u32 },
}

impl Optimiser {
    pub fn new(start: Vec<f32>, is_noisy: bool) -> Self {
        if is_noisy { Self::Noisy { adam: Adam::starting_at(start), steps: 0 } } else { Self::Exact(Lbfgs::new(start)) }
    }

    /// The point to evaluate next, or `None` when it is done.
    pub fn proposal(&self) -> Option<&[f32]> {
        match self {
            Self::Exact(lbfgs) => lbfgs.proposal.as_deref(),
            Self::Noisy { adam, steps } => (*steps < NOISY_STEPS).then_some(&adam.parameters),
        }
    }

    /// The best guess at the minimum so far.
    pub fn point(&self) -> &[f32] {
        match self {
            Self::Exact(lbfgs) => &lbfgs.point,
            Self::Noisy { adam, .. } => &adam.average,
        }
    }

    /// Takes the objective's value and gradient at the proposal. Exact steps stop once they promise under `tolerance`
    /// of the value.
    pub fn absorb(&mut self, value: f64, gradient: Vec<f32>, tolerance: f64) {
        match self {
            Self::Exact(lbfgs) => lbfgs.absorb(value, gradient, tolerance),
            Self::Noisy { adam, steps } => {
                let left = 1.0 - *steps as f32 / NOISY_STEPS as f32;
                *steps += 1;
                adam.step(&gradient, *steps, FIRST_RATE * left.max(0.2));
            }
        }
    }
}
