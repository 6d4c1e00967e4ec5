//! What the learners share that look at one row at a time, and move only when they get it wrong.

use jam_model::forms::Layer;
use rand::seq::SliceRandom;
use rand::{RngExt, rngs::Xoshiro256PlusPlus};

use super::Design;
use crate::kernels::{RUN_STEP, dot};

/// These learners gain little from more, and visit them in random order, which is slow outside the cache.
pub(super) const MOST_ROWS: usize = 25_000;

/// A design row by row, each with a 1 after it for the bias.
pub(super) struct Points<'a> {
    design: &'a Design<'a>,
    stride: usize,
    numbers: Vec<f32>,
}

/// One vector for each class. The one whose dot product with a row is largest names its class.
#[derive(Clone)]
pub(super) struct Machine {
    stride: usize,
    vectors: Vec<f32>,
}

/// A row that a machine gives to another class than its own.
pub(super) struct Mistake<'a> {
    pub point: &'a [f32],
    own: usize,
    chosen: usize,
    /// How far the chosen class is ahead.
    pub lead: f32,
}

impl<'a> Points<'a> {
    pub fn new(design: &'a Design<'a>) -> Self {
        let stride = (design.width + 1).next_multiple_of(RUN_STEP);
        let mut numbers = vec![0.0; stride * design.labels.len()];
        for (points, piece) in numbers.chunks_mut(stride * design.piece_rows).zip(&design.pieces) {
            let rows = points.len() / stride;
            for (row, point) in points.chunks_mut(stride).enumerate() {
                point.iter_mut().zip(piece[row..].iter().step_by(rows)).for_each(|(place, &number)| *place = number);
                point[design.width] = 1.0;
            }
        }
        Self { design, stride, numbers }
    }

    fn point(&self, row: usize) -> &[f32] {
        &self.numbers[row * self.stride..][..self.stride]
    }

    /// About as many rows as there are, shuffled, each as often as its weight says.
    pub fn epoch(&self, weights: &[f32], random: &mut Xoshiro256PlusPlus) -> Vec<u32> {
        let rate = self.design.examples.labels.len() as f32 / weights.iter().sum::<f32>().max(1e-9);
        let (mut rows, mut owed) = (Vec::with_capacity(weights.len()), random.random::<f32>());
        for (row, weight) in (0..).zip(weights) {
            owed += weight * rate;
            while owed >= 1.0 {
                rows.push(row);
                owed -= 1.0;
            }
        }
        rows.shuffle(random);
        rows
    }

    /// The machine that picks the nearest class mean. From zero, easy data would leave a sum of very few rows.
    pub fn nearest_mean(&self, weights: &[f32]) -> Machine {
        let (width, mut vectors) = (self.design.width, vec![0.0; self.stride * self.design.classes()]);
        for (row, (&label, &weight)) in self.design.labels.iter().zip(weights).enumerate() {
            add_scaled(&mut vectors[usize::from(label) * self.stride..], weight, self.point(row));
        }
        for vector in vectors.chunks_mut(self.stride) {
            let weight = std::mem::take(&mut vector[width]).max(1e-9);
            vector.iter_mut().for_each(|sum| *sum /= weight);
            vector[width] = -0.5 * dot(vector, vector);
        }
        Machine { stride: self.stride, vectors }
    }

    /// A tie is a mistake too.
    #[inline]
    pub fn mistake(&self, machine: &Machine, row: u32) -> Option<Mistake<'_>> {
        let (point, own) = (self.point(row as usize), usize::from(self.design.labels[row as usize]));
        let margin = |class: usize| dot(&machine.vectors[class * self.stride..][..self.stride], point);
        let rivals = (1..self.design.classes()).map(|class| class - usize::from(class <= own));
        let (chosen, best) = rivals.map(|class| (class, margin(class))).reduce(|a, b| if b.1 > a.1 { b } else { a })?;
        let lead = best - margin(own);
        (lead >= 0.0).then_some(Mistake { point, own, chosen, lead })
    }

    /// Scaled to a fixed size, so that the margins of machines from different rows compare.
    pub fn layer(&self, machine: &Machine) -> Layer {
        let (width, size) = (self.design.width, machine.size().max(1e-9));
        let vectors = || machine.vectors.chunks(self.stride);
        Layer {
            weights: vectors().flat_map(|vector| &vector[..width]).map(|weight| weight / size).collect(),
            biases: vectors().map(|vector| vector[width] / size).collect(),
        }
    }
}

impl Machine {
    /// Moves the row's own class towards it, and the chosen one away.
    #[inline]
    pub fn correct(&mut self, mistake: &Mistake<'_>, step: f32) {
        add_scaled(&mut self.vectors[mistake.own * self.stride..], step, mistake.point);
        add_scaled(&mut self.vectors[mistake.chosen * self.stride..], -step, mistake.point);
    }

    /// The sum of the vectors' lengths.
    pub fn size(&self) -> f32 {
        self.vectors.chunks(self.stride).map(|vector| dot(vector, vector).sqrt()).sum()
    }
}

#[inline(always)]
fn add_scaled(to: &mut [f32], scale: f32, from: &[f32]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to += scale * from);
}
