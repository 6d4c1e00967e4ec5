//! A linear machine with thermal training, after Frean (1990) and Brodley and Utgoff (1995). As it cools it stops
//! heeding the rows that are far on the wrong side, so wrong labels barely move it.

use jam_model::forms::{Form, Layer};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};

use super::mistakes::{MOST_ROWS, Points};
use super::platt::calibrated;
use super::{fit_table, most_rows};
use crate::classic::direct;
use crate::kernels::dot;
use crate::{Context, Examples, Learner};

pub const LEARNER: Learner = Learner {
    name: "linear-machine",
    about: "a linear machine with thermal training, which shrugs off wrong labels",
    settings: &[],
    has_leaves: false,
    is_baseline: false,
    method: direct!(fit, |shape| most_rows(shape).min(MOST_ROWS)),
};

const MOST_EPOCHS: usize = 200;

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    fit_table(examples, context, |design| {
        let points = Points::new(design);
        calibrated(design, |weights| train(&points, weights, context))
    })
}

fn train(points: &Points<'_>, weights: &[f32], context: &Context<'_>) -> Layer {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(context.seed);
    let mut machine = points.nearest_mean(weights);
    let (mut temperature, mut size, mut was_growing) = (2.0, machine.size(), false);
    for _ in 0..MOST_EPOCHS {
        let (rows, mut mistakes) = (points.epoch(weights, &mut random), 0);
        for &row in &rows {
            let Some(mistake) = points.mistake(&machine, row) else { continue };
            mistakes += 1;
            // The step that would just put the row right.
            let needed = mistake.lead / (2.0 * dot(mistake.point, mistake.point));
            if needed < temperature {
                machine.correct(&mistake, temperature * temperature / (temperature + needed));
                let before = std::mem::replace(&mut size, machine.size());
                if std::mem::replace(&mut was_growing, size > before) && size < before {
                    temperature = 0.995 * temperature - 0.0005;
                }
            }
        }
        if temperature < 0.001 || 100 * mistakes <= rows.len() || context.is_stopped() {
            break;
        }
    }
    points.layer(&machine)
}
