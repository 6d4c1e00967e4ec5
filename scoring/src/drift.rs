//! How far recent rows have moved from the training rows, as each column's population stability index:
//! PSI = Σ (seen − trained) × ln(seen / trained), over the shares of about ten groups of bins.

use std::sync::Mutex;

use jam_table::ColumnType;
use jam_table::bins::{BinMatrix, Encoding, Feature};

/// The index covers the window being filled and the one before it.
const WINDOW_ROWS: u32 = 10_000;
/// Chance alone gives an index of about 10 / rows, and alerts start at 0.1.
const FEWEST_ROWS: u32 = 500;
const GROUPS: usize = 10;
/// Stands in for a share of zero, whose logarithm is infinite.
const LEAST_SHARE: f64 = 1e-4;

/// Missing cells, each group, and categories that the model does not name.
type Tally<T> = [T; GROUPS + 2];

pub struct Drift {
    columns: Vec<Grouping>,
    windows: Mutex<[Window; 2]>,
}

struct Grouping {
    input: usize,
    feature: usize,
    group_of_bin: [u8; 256],
    trained: Tally<f64>,
}

#[derive(Clone)]
struct Window {
    rows: u32,
    counts: Vec<Tally<u32>>,
}

impl Drift {
    pub fn new(encoding: &Encoding) -> Self {
        let grouping = |input: usize| {
            // A column's first feature holds its commonest categories.
            let feature = encoding.features_of(input).next()?;
            let described = &encoding.features[feature];
            let group_of_bin = group_bins(described, encoding.inputs[input].column_type);
            let mut trained = Tally::default();
            for (&group, &share) in group_of_bin.iter().zip(&described.shares) {
                trained[usize::from(group)] += f64::from(share);
            }
            Some(Grouping { input, feature, group_of_bin, trained })
        };
        let columns: Vec<_> = (0..encoding.inputs.len()).filter_map(grouping).collect();
        let empty = Window { rows: 0, counts: vec![Tally::default(); columns.len()] };
        Self { columns, windows: Mutex::new([empty.clone(), empty]) }
    }

    pub fn observe(&self, bins: &BinMatrix) {
        for block in (0..bins.block_count()).map(|index| bins.block(index)) {
            // Locked block by block, so that a huge batch never holds up a small call.
            let [current, previous] = &mut *self.windows.lock().expect("counting cannot panic");
            if current.rows >= WINDOW_ROWS {
                std::mem::swap(current, previous);
                current.rows = 0;
                current.counts.fill(Tally::default());
            }
            current.rows += block.rows as u32;
            for (column, counts) in self.columns.iter().zip(&mut current.counts) {
                for &bin in &block.lanes[column.feature][..block.rows] {
                    counts[usize::from(column.group_of_bin[usize::from(bin)])] += 1;
                }
            }
        }
    }

    /// Each input with its index, or nothing while too few rows have been seen.
    pub fn indexes(&self) -> Vec<(usize, f64)> {
        let [current, previous] = self.windows.lock().expect("counting cannot panic").clone();
        let rows = current.rows + previous.rows;
        if rows < FEWEST_ROWS {
            return Vec::new();
        }
        let index = |(position, column): (usize, &Grouping)| {
            let term = |group: usize| {
                let count = current.counts[position][group] + previous.counts[position][group];
                let seen = (f64::from(count) / f64::from(rows)).max(LEAST_SHARE);
                let trained = column.trained[group].max(LEAST_SHARE);
                (seen - trained) * (seen / trained).ln()
            };
            (column.input, (0..column.trained.len()).map(term).sum())
        };
        self.columns.iter().enumerate().map(index).collect()
    }
}

/// Runs of bins that each held about a tenth of the training rows.
fn group_bins(feature: &Feature, column_type: ColumnType) -> [u8; 256] {
    let mut groups = [1; 256];
    groups[0] = 0;
    let first_bin = match column_type {
        // Recent times always differ from past ones, so only their absence counts.
        ColumnType::Time => return groups,
        ColumnType::Number => 1,
        ColumnType::Category => {
            groups[1] = GROUPS as u8 + 1;
            2
        }
    };
    let shares = &feature.shares[first_bin..];
    let total = shares.iter().sum::<f32>().max(f32::MIN_POSITIVE);
    let mut before = 0.0;
    for (group, share) in groups[first_bin..].iter_mut().zip(shares) {
        *group = 1 + (((before + share / 2.0) / total * GROUPS as f32) as u8).min(GROUPS as u8 - 1);
        before += share;
    }
    groups
}

#[cfg(test)]
mod tests {
    use jam_table::bins::{Bins, Input};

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
