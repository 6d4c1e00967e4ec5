//! What a learner that runs at one site is given.

use std::sync::atomic::{AtomicBool, Ordering};

use jam_model::Shape;
use jam_table::bins::BinMatrix;

use crate::{Secret, Settings};

/// Training rows. There is at least one, but some classes may have none.
#[derive(Clone)]
pub struct Examples<'a> {
    pub shape: Shape<'a>,
    pub bins: BinMatrix,
    pub labels: Vec<u8>,
    /// Positive, and about 1 on average.
    pub weights: Vec<f32>,
    /// The rows of each class in the table from which these were drawn.
    pub rows_before_sampling: Vec<u64>,
}

impl Examples<'_> {
    /// The total weight of each class.
    pub fn class_weights(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.shape.classes];
        for (&label, &weight) in self.labels.iter().zip(&self.weights) {
            totals[usize::from(label)] += f64::from(weight);
        }
        totals
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub settings: &'a Settings,
    /// No leaf, rule, prototype or table entry may describe fewer rows than this, whatever their weights.
    pub cohort: u32,
    pub seed: u64,
    /// In a guarded job: what a learner that keeps counts draws their noise from.
    pub secret: Option<Secret>,
    pub stop: &'a AtomicBool,
}

impl Context<'_> {
    /// Whether the job is over. A long fit then returns early with any sound form, which nobody will read.
    pub fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }
}

pub(crate) fn rows_by_class(examples: &Examples<'_>) -> Vec<Vec<u32>> {
    let mut by_class = vec![Vec::new(); examples.shape.classes];
    examples.labels.iter().zip(0..).for_each(|(&label, row)| by_class[usize::from(label)].push(row));
    by_class
}
