//! Rows laid out for vector instructions.

use super::Points;

/// How many rows are worked on together.
pub const LANES: usize = 32;
pub type Lanes = [f32; LANES];

/// Runs of [`LANES`] rows, each dimension by dimension. Spare lanes repeat a row, so that they give a search no work.
#[derive(Clone)]
pub struct Groups {
    pub width: usize,
    pub rows: usize,
    pub lanes: Vec<Lanes>,
}

impl Groups {
    /// From `values` that hold rows of `width` numbers.
    pub fn of(values: &[f32], width: usize) -> Self {
        let rows = values.len() / width;
        let mut lanes = vec![[0.0; LANES]; rows.div_ceil(LANES) * width];
        for (group, values) in lanes.chunks_exact_mut(width).zip(values.chunks(LANES * width)) {
            let rows = values.chunks_exact(width).chain(std::iter::repeat(&values[..width]));
            for (lane, row) in (0..LANES).zip(rows) {
                group.iter_mut().zip(row).for_each(|(lanes, &value)| lanes[lane] = value);
            }
        }
        Self { width, rows, lanes }
    }

    /// One group in which every lane counts.
    pub fn single(lanes: Vec<Lanes>) -> Self {
        Self { width: lanes.len(), rows: LANES, lanes }
    }

    pub fn iter(&self) -> std::slice::ChunksExact<'_, Lanes> {
        self.lanes.chunks_exact(self.width)
    }

    /// What `work` gives for each row.
    pub fn map(&self, work: impl FnMut(&[Lanes]) -> Lanes) -> Vec<f32> {
        let mut results = self.iter().map(work).collect::<Vec<_>>().into_flattened();
        results.truncate(self.rows);
        results
    }

    /// Makes `group` hold at least one and at most [`LANES`] of the rows.
    pub fn gather(&self, rows: &[u32], group: &mut [Lanes]) {
        for (lane, &row) in (0..LANES).zip(rows.iter().chain(std::iter::repeat(&rows[0]))) {
            let (own, place) = (&self.lanes[row as usize / LANES * self.width..], row as usize % LANES);
            group.iter_mut().zip(own).for_each(|(lanes, own)| lanes[lane] = own[place]);
        }
    }

    pub fn to_points(&self) -> Points {
        let mut values = Vec::with_capacity(self.lanes.len() * LANES);
        for group in self.iter() {
            (0..LANES).for_each(|lane| values.extend(group.iter().map(|lanes| lanes[lane])));
        }
        values.truncate(self.rows * self.width);
        Points { width: self.width, values }
    }
}
