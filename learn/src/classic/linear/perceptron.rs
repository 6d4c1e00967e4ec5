//! The perceptron (Rosenblatt 1958), with its weights averaged over all its steps (Freund and Schapire 1999).

use jam_model::forms::{Form, Layer};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

use super::mistakes::{MOST_ROWS, Points};
use super::platt::calibrated;
use super::{fit_table, most_rows};
use crate::classic::direct;
use crate::{Context, Examples, Learner, Setting};

pub const LEARNER: Learner = Learner {
    name: "perceptron",
    about: "an averaged perceptron",
    settings: &[Setting {
        key: "epochs",
        about: "passes over the rows (20, and down to 3 as rows grow)",
        least: 1.0,
        most: 1_000.0,
        whole: true,
    }],
    has_leaves: false,
    is_baseline: false,
    method: direct!(fit, |shape| most_rows(shape).min(MOST_ROWS)),
};

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let usual_epochs = (15_000 / examples.labels.len()).clamp(3, 20);
    let epochs = context.settings.get(LEARNER.name, "epochs").map_or(usual_epochs, |epochs| epochs as usize);
    fit_table(examples, context, |design| {
        let points = Points::new(design);
        calibrated(design, |weights| train(&points, weights, epochs, context))
    })
}

fn train(points: &Points<'_>, weights: &[f32], epochs: usize, context: &Context<'_>) -> Layer {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(context.seed);
    let mut machine = points.nearest_mean(weights);
    let mut average = machine.clone();
    for epoch in (0..epochs).take_while(|_| !context.is_stopped()) {
        let rows = points.epoch(weights, &mut random);
        for (place, &row) in rows.iter().enumerate() {
            if let Some(mistake) = points.mistake(&machine, row) {
                machine.correct(&mistake, 1.0);
                // A correction is in the average for the share of the run that is still to come.
                average.correct(&mistake, 1.0 - (epoch as f32 + place as f32 / rows.len() as f32) / epochs as f32);
            }
        }
    }
    points.layer(&average)
}
