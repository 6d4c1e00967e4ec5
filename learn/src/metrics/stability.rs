//! How far rows have moved from the training rows, as each column's population stability index:
//! PSI = Σ (seen − trained) × ln(seen / trained), over the shares of about ten groups of bins.

use jam_table::ColumnType;
use jam_table::bins::{Block, Encoding, Feature};

/// Chance alone gives an index of about 10 / rows, and alerts start at 0.1.
const FEWEST_ROWS: u64 = 500;
const GROUPS: usize = 10;
/// Stands in for a share of zero, whose logarithm is infinite.
const LEAST_SHARE: f64 = 1e-4;

/// Missing cells, each group, and categories that the model does not name.
type Tally<T> = [T; GROUPS + 2];

pub struct Stability {
    columns: Vec<Grouping>,
}

struct Grouping {
    input: usize,
    feature: usize,
    group_of_bin: [u8; 256],
    trained: Tally<f64>,
}

/// The rows that one [`Stability`] has counted.
#[derive(Clone)]
pub struct GroupCounts {
    pub rows: u64,
    columns: Vec<Tally<u64>>,
}

impl GroupCounts {
    pub fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        let pairs = self.columns.iter_mut().flatten().zip(other.columns.iter().flatten());
        pairs.for_each(|(count, more)| *count += more);
    }
}

impl Stability {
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
        Self { columns: (0..encoding.inputs.len()).filter_map(grouping).collect() }
    }

    /// Of no rows.
    pub fn counts(&self) -> GroupCounts {
        GroupCounts { rows: 0, columns: vec![Tally::default(); self.columns.len()] }
    }

    pub fn count(&self, block: Block<'_>, counts: &mut GroupCounts) {
        counts.rows += block.rows as u64;
        for (column, counts) in self.columns.iter().zip(&mut counts.columns) {
            for &bin in &block.lanes[column.feature][..block.rows] {
                counts[usize::from(column.group_of_bin[usize::from(bin)])] += 1;
            }
        }
    }

    /// Each input with its index, or nothing if too few rows have been counted.
    pub fn indexes(&self, counts: &GroupCounts) -> Vec<(usize, f64)> {
        if counts.rows < FEWEST_ROWS {
            return Vec::new();
        }
        let term = |(&count, &trained): (&u64, &f64)| {
            let (seen, trained) = ((count as f64 / counts.rows as f64).max(LEAST_SHARE), trained.max(LEAST_SHARE));
            (seen - trained) * (seen / trained).ln()
        };
        let columns = self.columns.iter().zip(&counts.columns);
        columns.map(|(column, seen)| (column.input, seen.iter().zip(&column.trained).map(term).sum())).collect()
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
