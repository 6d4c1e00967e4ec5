//! What a report keeps of a file's rows: counts for drift, and a sample. No cell of theirs is written to the page.

use jam_learn::metrics::{GroupCounts, Stability};
use jam_model::Figures;
use jam_table::bins::{BinMatrix, Encoding};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::ClassResult;

pub const SAMPLE_ROWS: usize = 8192;

pub struct Rows {
    pub(super) name: String,
    /// `None` if no row has a class.
    pub labelled: Option<Labelled>,
    stability: Stability,
    counts: GroupCounts,
    /// Its first rows, up to as many as have been seen, are a uniform sample of them.
    reservoir: BinMatrix,
    random: Xoshiro256PlusPlus,
}

/// The model's results on the rows that have a class.
pub struct Labelled {
    pub rows: u64,
    /// Those of a class that the model never saw, which count only in `accuracy`.
    pub unknown_class_rows: u64,
    pub is_weighted: bool,
    pub log_loss: f64,
    pub accuracy: f64,
    pub classes: Vec<ClassResult>,
    /// `None` unless the model has a positive class, and there are rows both of it and of others.
    pub figures: Option<Figures>,
}

impl Rows {
    pub fn new(name: String, encoding: &Encoding, seed: u64) -> Self {
        let stability = Stability::new(encoding);
        let (reservoir, random) =
            (BinMatrix::new(SAMPLE_ROWS, encoding.features.len()), Xoshiro256PlusPlus::seed_from_u64(seed));
        Self { name, labelled: None, counts: stability.counts(), stability, reservoir, random }
    }

    /// Takes in the file's next rows.
    pub fn add(&mut self, bins: &BinMatrix) {
        for (row, seen) in (0..bins.rows()).zip(self.count() as usize..) {
            let place = if seen < SAMPLE_ROWS { seen } else { self.random.random_range(0..=seen) };
            if place < SAMPLE_ROWS {
                (0..bins.features()).for_each(|feature| self.reservoir.set(place, feature, bins.bin(row, feature)));
            }
        }
        (0..bins.block_count()).for_each(|index| self.stability.count(bins.block(index), &mut self.counts));
    }

    pub fn count(&self) -> u64 {
        self.counts.rows
    }

    pub(super) fn sample(&self) -> BinMatrix {
        self.reservoir.select(&Vec::from_iter(0..self.count().min(SAMPLE_ROWS as u64) as u32))
    }

    pub(super) fn drift(&self, encoding: &Encoding) -> Vec<(String, f64)> {
        let indexes = self.stability.indexes(&self.counts).into_iter();
        indexes.map(|(input, index)| (encoding.inputs[input].name.clone(), index)).collect()
    }
}
