//! The linear models, and the engine that they share. Each says how weights are found. The engine turns rows into
//! numbers before that, and margins into probabilities after it.

mod descent;
pub(super) mod logistic;
pub(super) mod machine;
mod mistakes;
pub(super) mod perceptron;
mod platt;
pub(super) mod rbf;
pub(super) mod svm;

use jam_model::forms::{Form, Layer};
use jam_model::{ScoreLane, Shape};
use jam_table::bins::{BLOCK_ROWS, Block};
use rayon::prelude::*;

use super::numbers::{Shareable, rows_making};
use crate::kernels::RUN_STEP;
use crate::numeric_view::{Scaling, twofold_view};
use crate::stepped::dense::as_table;
use crate::{Context, Examples};

const MOST_WIDTH: usize = 1_500;

fn most_rows(shape: Shape<'_>) -> usize {
    rows_making(8_000_000, MOST_WIDTH, shape).clamp(20_000, 100_000)
}

/// Training rows as numbers, in pieces that stay in the cache. Weightless rows pad the last.
struct Design<'a> {
    examples: &'a Examples<'a>,
    width: usize,
    piece_rows: usize,
    /// Each has one run for each dimension.
    pieces: Vec<Vec<f32>>,
    labels: Vec<u8>,
    weights: Vec<f32>,
}

impl<'a> Design<'a> {
    /// `numbers` gives `width` runs for a block.
    fn new(examples: &'a Examples<'a>, width: usize, numbers: impl Fn(Block<'_>) -> Vec<f32> + Sync) -> Self {
        let (rows, piece_rows) = (examples.labels.len(), if width <= 128 { BLOCK_ROWS } else { BLOCK_ROWS / 4 });
        let piece = |index: usize| {
            let bins = examples.bins.slice(index * piece_rows..rows.min((index + 1) * piece_rows));
            numbers(Block { rows: bins.rows().next_multiple_of(RUN_STEP), ..bins.block(0) })
        };
        let pieces = (0..rows.div_ceil(piece_rows)).into_par_iter().with_min_len(16).map(piece).collect();
        let (mut labels, mut weights) = (examples.labels.clone(), examples.weights.clone());
        labels.resize(rows.next_multiple_of(RUN_STEP), 0);
        weights.resize(labels.len(), 0.0);
        Self { examples, width, piece_rows, pieces, labels, weights }
    }

    fn classes(&self) -> usize {
        self.examples.shape.classes
    }

    fn rows_of(&self, piece: usize) -> std::ops::Range<usize> {
        piece * self.piece_rows..self.labels.len().min((piece + 1) * self.piece_rows)
    }

    /// Writes a piece's margins for each class. A layer with one output too few leaves 0 to the first class.
    fn margins(&self, layer: &Layer, piece: usize, lanes: &mut [ScoreLane]) {
        let (rows, skipped) = (self.rows_of(piece).len(), lanes.len() - layer.biases.len());
        lanes[0].fill(0.0);
        for (lane, margins) in lanes[skipped..].iter_mut().zip(layer.apply(&self.pieces[piece], rows).chunks(rows)) {
            lane[..rows].copy_from_slice(margins);
        }
    }

    /// The layer with an output for the first class too.
    fn completed(&self, Layer { weights, biases }: Layer) -> Layer {
        let skipped = self.classes() - biases.len();
        Layer {
            weights: [vec![0.0; skipped * self.width], weights].concat(),
            biases: [vec![0.0; skipped], biases].concat(),
        }
    }
}

/// The table of the logits that `solve` finds, one for each class.
fn fit_table(
    examples: &Examples<'_>,
    context: &Context<'_>,
    solve: impl FnOnce(&Design<'_>) -> Option<Layer>,
) -> Option<Form> {
    let shareable = Shareable::of(examples, context.cohort)?;
    // The values come first, so that what is linear in them stays exactly so.
    let view = twofold_view(examples.shape.features, [Scaling::Means, Scaling::NormalScores], MOST_WIDTH);
    let view = shareable.narrowed(view, context.cohort)?;
    let layer = solve(&Design::new(&shareable.examples, view.width(), |block| view.project(block)))?;
    Some(Form::Additive(as_table(&shareable.widened(&layer), &view, examples.shape)))
}
