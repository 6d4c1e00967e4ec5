//! A network with one hidden layer of ReLU units, trained by AdamW.
//!
//! Copies that each leave out a fold train in step with it, and it stops where their held-out loss is lowest. With many
//! rows there is one such copy, and that is the model.

use jam_model::forms::{Form, Network, View};
use jam_table::bins::BLOCK_ROWS;
use rand::seq::SliceRandom;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use rayon::prelude::*;

use super::folds::Folds;
use super::numbers::{Shareable, rows_making};
use super::{direct, logs, prior};
use crate::stepped::dense::{Adam, BatchSums, Piece, layers_from, view_of};
use crate::{Context, Examples, Learner, Setting};

pub const LEARNER: Learner = Learner {
    name: "mlp",
    about: "a network with one hidden layer",
    settings: &[
        Setting { key: "hidden", about: "units in the hidden layer (100)", least: 1.0, most: 1024.0, whole: true },
        Setting {
            key: "steps",
            about: "Adam steps, each on up to 256 rows (until held-out loss stops falling)",
            least: 1.0,
            most: 1e6,
            whole: true,
        },
    ],
    has_leaves: false,
    is_baseline: false,
    method: direct!(fit, |shape| rows_making(20_000_000, MOST_WIDTH, shape).min(500_000), |_| 10_000),
};

const MOST_WIDTH: usize = 500;
const MOST_STEPS: u32 = 20_000;
/// The fewest steps without a lower held-out loss that end the fit.
const PATIENCE: u32 = 60;
const JUDGING_ROWS: usize = 1_000;
/// From this many rows on, a twentieth of them judge and are not missed.
const MANY_ROWS: usize = 40_000;

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let shareable = Shareable::of(examples, context.cohort)?;
    let view = shareable.narrowed(view_of(examples.shape.features, MOST_WIDTH), context.cohort)?;
    let (examples, setting) = (&shareable.examples, |key| context.settings.get(LEARNER.name, key));
    let widths = [view.width(), setting("hidden").unwrap_or(100.0) as usize, examples.shape.classes];
    let start = Adam::new(widths, logs(&prior(&examples.class_weights())), context.seed);
    let trainee = |(held, learned)| Trainee::new(examples, &view, widths, start.clone(), [held, learned], context.seed);

    let (rows, fixed_steps) = (examples.labels.len(), setting("steps").map(|steps| steps as u32));
    let folds = Folds::counting(if rows < MANY_ROWS { 5 } else { 20 }, &examples.labels);
    let whole = (rows < MANY_ROWS || fixed_steps.is_some()).then(|| (Vec::new(), (0..rows as u32).collect()));
    let judged = folds.enough_for(if fixed_steps.is_some() { 0 } else { JUDGING_ROWS }).map(|fold| folds.divide(fold));
    let divisions = whole.into_iter().chain(judged).filter(|(_, learned)| !learned.is_empty());
    let mut trainees: Vec<Trainee> = divisions.map(trainee).collect();

    let stride = (trainees[0].learned.len() as u32 / 2).clamp(5, 200);
    let (mut steps, most_steps) = (0, fixed_steps.unwrap_or(MOST_STEPS));
    let mut best = (0, f64::INFINITY, start.average.clone());
    while steps < most_steps.min(best.0 + (best.0 / 2).max(PATIENCE).max(4 * stride)) && !context.is_stopped() {
        let next = (steps + stride).min(most_steps);
        let losses: Vec<f64> = trainees.par_iter_mut().map(|trainee| trainee.advance(steps + 1..=next)).collect();
        let loss = losses.iter().sum();
        if fixed_steps.is_some() || loss < 0.9995 * best.1 {
            best = (next, loss, trainees[0].adam.average.clone());
        }
        steps = next;
    }
    let mut layers = layers_from(&best.2, &widths);
    layers[1] = shareable.widened(&layers[1]);
    Some(Form::Network(Network { view, layers }))
}

struct Trainee {
    widths: [usize; 3],
    adam: Adam,
    learned: Vec<Piece>,
    held: Vec<Piece>,
    random: Xoshiro256PlusPlus,
}

impl Trainee {
    /// Takes the rows that it holds out, and those that it learns from.
    fn new(
        examples: &Examples<'_>,
        view: &View,
        widths: [usize; 3],
        adam: Adam,
        rows: [Vec<u32>; 2],
        seed: u64,
    ) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(!seed);
        let [held, learned] = rows.map(|mut rows| {
            rows.shuffle(&mut random);
            let length = rows.len().div_ceil(rows.len().div_ceil(BLOCK_ROWS).max(1)).max(1);
            let piece =
                |rows: &[u32]| Piece::new(view, &examples.bins, &examples.labels, |row| examples.weights[row], rows);
            rows.par_chunks(length).map(piece).collect()
        });
        Self { widths, adam, learned, held, random }
    }

    /// Takes these steps, and returns the held-out loss after them.
    fn advance(&mut self, steps: std::ops::RangeInclusive<u32>) -> f64 {
        for step in steps {
            let place = step as usize % self.learned.len();
            if place == 0 {
                self.learned.shuffle(&mut self.random);
            }
            let (piece, parameters) = (&self.learned[place], &self.adam.parameters);
            let mut sums = BatchSums { gradient: vec![0.0; parameters.len()], ..BatchSums::default() };
            piece.add_to(&mut sums, &layers_from(parameters, &self.widths), [0..0, 0..0], None);
            let share = 1.0 / piece.rows.len() as f32;
            sums.gradient.iter_mut().for_each(|slope| *slope *= share);
            // Long runs need ever finer steps to gain any more.
            let rate = 0.5 * Adam::rate_for(self.widths[0]) / (1.0 + step as f32 / 1_000.0);
            self.adam.step(&sums.gradient, step, rate);
        }
        let (layers, mut sums) = (layers_from(&self.adam.average, &self.widths), BatchSums::default());
        self.held
            .iter()
            .for_each(|piece| piece.add_to(&mut sums, &layers, [0..piece.rows.len(), 0..piece.rows.len()], None));
        sums.held_out_loss
    }
}
