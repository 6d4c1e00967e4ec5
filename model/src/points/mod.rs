//! Rows as points in space, and the one neighbour search that detectors and k-means share.

mod best;
mod groups;
mod scan;
mod search;
mod sieve;
mod tree;

pub use groups::{Groups, LANES, Lanes};
pub(crate) use scan::{each_square, greater, lanes_where, lesser};
pub use search::{Index, Metric, Nearest, Space, nearest};
use serde::{Deserialize, Serialize};
pub(crate) use tree::leaves;

/// No coordinate lies further out, so sums of squares stay finite.
pub const FARTHEST: f32 = 1e9;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Points {
    pub width: usize,
    /// Row by row.
    pub values: Vec<f32>,
}

impl Points {
    pub fn rows(&self) -> usize {
        self.values.len().checked_div(self.width).unwrap_or(0)
    }

    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.width..][..self.width]
    }

    pub fn iter(&self) -> std::slice::ChunksExact<'_, f32> {
        self.values.chunks_exact(self.width.max(1))
    }

    /// The points of `rows`, in that order.
    pub fn select(&self, rows: &[u32]) -> Self {
        let mut values = Vec::with_capacity(rows.len() * self.width);
        rows.iter().for_each(|&row| values.extend_from_slice(self.row(row as usize)));
        Self { width: self.width, values }
    }

    /// Applies one standard to each dimension.
    pub fn standardise(&mut self, standards: &[Standard]) {
        let values = self.values.iter_mut().zip(standards.iter().cycle());
        values.for_each(|(value, standard)| *value = standard.apply(*value));
    }

    /// Whether points from a file or a peer are safe to use.
    pub fn is_sound(&self) -> bool {
        self.values.len() == self.rows() * self.width && self.values.iter().all(|value| value.abs() <= FARTHEST)
    }

    pub fn group_count(&self) -> usize {
        self.rows().div_ceil(LANES)
    }

    pub fn groups(&self) -> Groups {
        Groups::of(&self.values, self.width)
    }

    /// The `index`-th of the [groups](Groups), and how many lanes it fills.
    pub fn group(&self, index: usize) -> (Vec<Lanes>, usize) {
        let rest = &self.values[index * LANES * self.width..];
        let Groups { lanes, rows, .. } = Groups::of(&rest[..rest.len().min(LANES * self.width)], self.width);
        (lanes, rows)
    }
}

/// The mean and standard deviation of some numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Standard {
    pub mean: f32,
    pub spread: f32,
}

impl Standard {
    /// The z-score, or 0 if the numbers were all the same.
    #[inline]
    pub fn apply(self, value: f32) -> f32 {
        if self.spread > 0.0 { ((value - self.mean) / self.spread).clamp(-FARTHEST, FARTHEST) } else { 0.0 }
    }

    pub fn is_sound(self) -> bool {
        self.mean.is_finite() && self.spread.is_finite() && self.spread >= 0.0
    }
}
