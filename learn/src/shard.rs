//! One site's binned rows.

use std::ops::Range;

use jam_model::{Shape, vectorised};
use jam_table::SideColumns;
use jam_table::bins::{BLOCK_ROWS, BinMatrix, Feature};

use crate::fixed::to_fixed;
use crate::hash::{mix, unit};
use crate::holdout::Fit;

/// Rows are sorted by their [part](crate::holdout::Holdout::part_of), so that a fold is a range. The gap is not
/// among `parts`: it lies between the last two.
pub struct Shard {
    pub features: Vec<Feature>,
    pub classes: usize,
    pub bins: BinMatrix,
    pub labels: Vec<u8>,
    /// Positive, in the unit that the job agreed, or empty if every row weighs 1. Read them by [`Shard::weight`].
    pub weights: Vec<f32>,
    /// In a guarded job, each row's group if rows have any. Read them by [`person_of`](crate::guard::person_of).
    pub groups: Vec<u64>,
    /// Only of the rows that are [scored](Shard::scored), which come first.
    pub side: SideColumns,
    /// A hash of each row's features, from which all its random draws follow.
    pub keys: Vec<u32>,
    pub parts: Vec<Range<usize>>,
}

impl Shard {
    pub fn shape(&self) -> Shape<'_> {
        Shape { features: &self.features, classes: self.classes }
    }

    pub fn rows(&self) -> usize {
        self.labels.len()
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f32 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    /// The weights of at most a block of rows.
    #[inline]
    pub fn block_weights(&self, rows: Range<usize>) -> &[f32] {
        static ONES: [f32; BLOCK_ROWS] = [1.0; BLOCK_ROWS];
        if self.weights.is_empty() { &ONES[..rows.len()] } else { &self.weights[rows] }
    }

    /// The largest weight, or 1 if that is more.
    pub fn heaviest(&self) -> f32 {
        self.weights.iter().copied().fold(1.0, f32::max)
    }

    pub fn folds(&self) -> usize {
        self.parts.len() / 2
    }

    /// The rows that `fit` must not learn from.
    pub fn held_out(&self, fit: Fit) -> Range<usize> {
        self.parts_from(fit).map_or(0..0, |parts| parts[0].start..parts[2].start)
    }

    /// The rows that `fit` is judged on: the held-out ones, less any gap.
    pub fn scored(&self, fit: Fit) -> Range<usize> {
        self.parts_from(fit).map_or(0..0, |parts| parts[0].start..parts[1].end)
    }

    fn parts_from(&self, fit: Fit) -> Option<&[Range<usize>]> {
        match fit {
            Fit::Without(fold) if usize::from(fold) < self.folds() => Some(&self.parts[2 * usize::from(fold)..]),
            _ => None,
        }
    }

    /// The total weight of each class.
    pub fn class_weights(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.classes];
        for (row, &label) in self.labels.iter().enumerate() {
            totals[usize::from(label)] += f64::from(self.weight(row));
        }
        totals
    }

    /// Each class's rows and weight in turn.
    pub fn class_sums(&self) -> Vec<i64> {
        let totals = self.class_rows(0..0).into_iter().zip(self.class_weights());
        totals.flat_map(|(rows, weight)| [rows as i64, to_fixed(weight)]).collect()
    }

    /// All the rows, and then those of each fold.
    pub fn fold_sums(&self) -> Vec<i64> {
        let folds = (0..self.folds()).map(|fold| self.scored(Fit::Without(fold as u8)).len());
        std::iter::once(self.rows()).chain(folds).map(|rows| rows as i64).collect()
    }

    /// The weights of `rows`, scaled so that each class averages 1. A learner's rules of thumb count rows, and the
    /// stack gives each class its true share again.
    pub fn learning_weights(&self, rows: &[u32]) -> Vec<f32> {
        let cells = || rows.iter().map(|&row| (usize::from(self.labels[row as usize]), self.weight(row as usize)));
        let mut totals = vec![(0.0, 0.0); self.classes];
        cells()
            .for_each(|(class, weight)| totals[class] = (totals[class].0 + 1.0, totals[class].1 + f64::from(weight)));
        cells().map(|(class, weight)| weight * (totals[class].0 / totals[class].1) as f32).collect()
    }

    /// The rows of each class, apart from those in `skipped`.
    pub fn class_rows(&self, skipped: Range<usize>) -> Vec<u64> {
        let mut counts = vec![0; self.classes];
        for &label in self.labels[..skipped.start].iter().chain(&self.labels[skipped.end..]) {
            counts[usize::from(label)] += 1;
        }
        counts
    }

    /// About `shares[class]` of each class's rows, in order.
    pub fn sample(&self, shares: &[f32], salt: u32) -> Vec<u32> {
        const ROWS_AT_ONCE: usize = 4096;
        let (mut kept, mut draws) = (Vec::new(), Vec::new());
        for (keys, first_row) in self.keys.chunks(ROWS_AT_ONCE).zip((0..).step_by(ROWS_AT_ONCE)) {
            keys.clone_into(&mut draws);
            salt_keys(&mut draws, salt);
            let rows = draws.iter().zip(&self.labels[first_row..]).zip(first_row as u32..);
            let drawn = rows.filter(|((draw, label), _)| unit(**draw) < shares[usize::from(**label)]);
            kept.extend(drawn.map(|(_, row)| row));
        }
        kept
    }
}

vectorised! {
    pub fn salt_keys(keys: &mut [u32], salt: u32) {
        keys.iter_mut().for_each(|key| *key = mix(*key ^ salt));
    }
}

/// The share of each class to keep for a sample of about `most_rows`: rare classes whole, and the rest cut evenly.
pub fn class_aware_shares(class_rows: &[u64], most_rows: usize) -> Vec<f32> {
    let mut ascending = class_rows.to_vec();
    ascending.sort_unstable();
    let mut room = most_rows as f64;
    let mut cap = f64::INFINITY;
    for (index, &rows) in ascending.iter().enumerate() {
        let even_share = room / (ascending.len() - index) as f64;
        if rows as f64 > even_share {
            cap = even_share;
            break;
        }
        room -= rows as f64;
    }
    class_rows.iter().map(|&rows| (cap / rows.max(1) as f64).min(1.0) as f32).collect()
}

/// The log share of each class that has any weight.
pub fn log_prior(class_weights: impl IntoIterator<Item = f64>) -> Vec<Option<f32>> {
    let weights: Vec<f64> = class_weights.into_iter().collect();
    let total: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| (weight > 0.0).then(|| jam_model::math::ln((weight / total) as f32))).collect()
}

/// Logits that give `log_prior`, with a class that was never seen made very unlikely.
pub fn prior_logits(log_prior: &[Option<f32>]) -> Vec<f32> {
    let rarest = log_prior.iter().flatten().copied().fold(0.0, f32::min);
    log_prior.iter().map(|log_share| log_share.unwrap_or(rarest - 8.0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_keeps_rare_classes_whole() {
        assert_eq!(class_aware_shares(&[100, 9_000, 900, 0], 1_000), [1.0, 0.05, 0.5, 1.0]);
        assert_eq!(class_aware_shares(&[100, 200], 1_000), [1.0, 1.0]);
    }
}
