//! A support vector machine with a Gaussian kernel, which random cosines stand in for (Rahimi and Recht 2007).
//! They come from the seed alone, so unlike support vectors they hold no rows.

use std::f32::consts::TAU;

use jam_model::forms::{Form, Layer, Network, RandomFourierFeatures};
use jam_model::math;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::{Design, svm};
use crate::classic::direct;
use crate::classic::numbers::Shareable;
use crate::numeric_view::blended_view;
use crate::{Context, Examples, Learner, Setting};

pub const LEARNER: Learner = Learner {
    name: "svm-rbf",
    about: "a support vector machine with a Gaussian kernel, from random features",
    settings: &[
        svm::COST,
        Setting {
            key: "gamma",
            about: "how fast likeness fades with squared distance (0.5 over the number of columns)",
            least: 1e-6,
            most: 1e3,
            whole: false,
        },
        Setting {
            key: "features",
            about: "how many random cosines (1500, and fewer past 20 classes)",
            least: 1.0,
            most: 4096.0,
            whole: true,
        },
    ],
    has_leaves: false,
    is_baseline: false,
    method: direct!(fit, |shape| 480_000 / (shape.classes + 10)),
};

const MOST_WIDTH: usize = 500;
/// Each class has a weight for each cosine, and time grows with their number.
const USUAL_WEIGHTS: usize = 30_000;

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let shareable = Shareable::of(examples, context.cohort)?;
    let view = shareable.narrowed(blended_view(examples.shape.features, MOST_WIDTH), context.cohort)?;
    let setting = |key| context.settings.get(LEARNER.name, key);
    let columns = view.features().collect::<std::collections::BTreeSet<_>>().len();
    let gamma = setting("gamma").unwrap_or(0.5 / columns as f64) as f32;
    let usual_count = (USUAL_WEIGHTS / shareable.examples.shape.classes).clamp(250, 1500);
    let count = setting("features").map_or(usual_count, |count| count as usize);
    let (projections, height) =
        (random_projections(view.width(), count, gamma, context.seed), (2.0 / count as f32).sqrt());
    let design = Design::new(&shareable.examples, count, |block| {
        let mut numbers = projections.apply(&view.project(block), block.rows);
        math::cosines(&mut numbers);
        numbers.iter_mut().for_each(|number| *number *= height);
        numbers
    });
    let mut logits = shareable.widened(&svm::solve(LEARNER.name, &design, context)?);
    logits.weights.iter_mut().for_each(|weight| *weight *= height);
    Some(Form::Fourier(RandomFourierFeatures(Network { view, layers: vec![projections, logits] })))
}

/// Angles whose cosines at two points have a mean product of half of exp(−`gamma` × their squared distance).
fn random_projections(width: usize, count: usize, gamma: f32, seed: u64) -> Layer {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut uniform = |count| (0..count).map(|_| random.random::<f32>()).collect::<Vec<f32>>();
    // Normal draws by Box and Muller's method.
    let mut weights: Vec<f32> = uniform(width * count).iter().map(|turns| turns * TAU).collect();
    math::cosines(&mut weights);
    for (weight, draw) in weights.iter_mut().zip(uniform(width * count)) {
        *weight *= (-4.0 * gamma * math::ln(1.0 - draw)).max(0.0).sqrt();
    }
    Layer { weights, biases: uniform(count).iter().map(|turns| turns * TAU).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cosines_approach_the_gaussian_kernel() {
        // Two points in three dimensions, at a squared distance of 2.25.
        let mut numbers = random_projections(3, 40_000, 0.4, 1).apply(&[0.5, 1.5, -1.0, 0.0, 2.0, 2.5], 2);
        math::cosines(&mut numbers);
        let likeness = numbers.chunks(2).map(|pair| pair[0] * pair[1]).sum::<f32>() / 20_000.0;
        assert!((likeness - (-0.4f32 * 2.25).exp()).abs() < 0.015, "{likeness}");
    }
}
