//! The population stability of the rows that were scored lately.

use std::sync::Mutex;

use jam_learn::metrics::{GroupCounts, Stability};
use jam_table::bins::{BinMatrix, Encoding};

/// The index covers the window being filled and the one before it.
const WINDOW_ROWS: u64 = 10_000;

pub struct Drift {
    stability: Stability,
    windows: Mutex<[GroupCounts; 2]>,
}

impl Drift {
    pub fn new(encoding: &Encoding) -> Self {
        let stability = Stability::new(encoding);
        Self { windows: Mutex::new([stability.counts(), stability.counts()]), stability }
    }

    pub fn observe(&self, bins: &BinMatrix) {
        for block in (0..bins.block_count()).map(|index| bins.block(index)) {
            // Locked block by block, so that a huge batch never holds up a small call.
            let [current, previous] = &mut *self.windows.lock().expect("counting cannot panic");
            if current.rows >= WINDOW_ROWS {
                *previous = std::mem::replace(current, self.stability.counts());
            }
            self.stability.count(block, current);
        }
    }

    /// Each input with its index, or nothing while too few rows have been seen.
    pub fn indexes(&self) -> Vec<(usize, f64)> {
        let [mut counts, previous] = self.windows.lock().expect("counting cannot panic").clone();
        counts.add(&previous);
        self.stability.indexes(&counts)
    }
}

#[cfg(test)]
mod tests {
    use jam_table::ColumnType;
    use jam_table::bins::{Bins, Feature, Input};

    use super::*;

    fn feed(drift: &Drift, bins: &[u8], times: usize) {
        let mut matrix = BinMatrix::new(bins.len() * times, 1);
        matrix.set_feature(0, &bins.repeat(times));
        drift.observe(&matrix);
    }

    #[test]
    fn the_index_matches_a_worked_case_and_forgets_old_rows() {
        let bins = Bins::Numbers { part: None, edges: vec![0.5], means: vec![0.0, 1.0] };
        let drift = Drift::new(&Encoding {
            inputs: vec![Input { name: "flag".into(), column_type: ColumnType::Number }],
            features: vec![Feature { input: 0, name: "flag".into(), bins, shares: vec![0.0, 0.5, 0.5] }],
        });
        feed(&drift, &[1, 2, 2, 2], 100);
        assert_eq!(drift.indexes(), []);
        feed(&drift, &[1, 2, 2, 2], 100);
        // −0.25 ln 0.5 + 0.25 ln 1.5
        assert!((drift.indexes()[0].1 - 0.274_653).abs() < 1e-6);
        feed(&drift, &[1, 2], 11_000);
        assert_eq!(drift.indexes(), [(0, 0.0)]);
    }
}
