//! The stack beside the serving model, row by row, on held-out rows that neither learned from.

use jam_model::{LastDay, Paired};

use super::verdict::for_each_scored;
use super::{HeldOut, Weights};
use crate::fixed::{from_wide, to_count, to_wide};
use crate::guard::{Layout, MOST_LOSS, Word};
use crate::kernels::within;

const LEAST_ROWS: u64 = 100;
/// Rows of the commonest class alone would favour whichever model expects the least fraud.
const LEAST_UNCOMMON_ROWS: u64 = 20;

/// What the coordinator remembers of the rival that it sent.
pub struct Pairing {
    pub fingerprint: String,
    pub last_day: LastDay,
    pub serving_saw_later_rows: bool,
}

/// What a row adds, given its weight, the rival's loss, and the gap by which the stack's is higher.
fn terms(weight: f64, rival: f64, gap: f64) -> [f64; Pairing::TOTALS] {
    [weight, weight * rival, weight * gap, weight * weight, weight * weight * gap, (weight * gap).powi(2)]
}

impl Pairing {
    /// Each takes two words.
    const TOTALS: usize = 6;

    /// That of [`Pairing::sums`].
    pub fn layout(classes: usize, reach: Option<f32>, most_weight: f64) -> Layout {
        let Some(reach) = reach else { return Layout::of([Word::Unbounded], 2 * Self::TOTALS + classes) };
        let terms = terms(most_weight, MOST_LOSS.into(), reach.into());
        Layout::of(terms.map(Word::Wide), 1).then([Word::Count], classes)
    }

    /// The sums of the [`terms`], and then the rows of each class. The weights must have been [checked](HeldOut::check).
    pub fn sums(held_out: &HeldOut, by_half: &[Weights; 2], rival_losses: &[f32], reach: Option<f32>) -> Vec<i64> {
        let (mut totals, mut class_rows) = ([0.0; Self::TOTALS], vec![0i64; by_half[0].bias.len() + 1]);
        for_each_scored(held_out, by_half, |piece, lanes| {
            let rivals = rival_losses.get(piece.rows.clone()).unwrap_or_default();
            for (row, (own, &rival)) in
                piece.losses(lanes).zip(rivals).enumerate().filter(|(_, (_, rival))| !rival.is_nan())
            {
                let (rival, gap) = match reach {
                    Some(reach) => (rival.min(MOST_LOSS), within(own - rival, reach)),
                    None => (rival, own - rival),
                };
                let terms = terms(piece.weights[row].into(), rival.into(), gap.into());
                totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
                class_rows[usize::from(piece.labels[row])] += 1;
            }
        });
        totals.into_iter().flat_map(to_wide).chain(class_rows).collect()
    }

    /// `None` if the rows are too few to tell. `noise` is the deviation of that in the weighted sum of the gaps.
    pub fn result(&self, sums: &[i64], noise: f64) -> Option<Paired> {
        let class_rows = || sums[2 * Self::TOTALS..].iter().map(|&sum| to_count(sum));
        let rows: u64 = class_rows().sum();
        let [weight, rival, gap, squares, gaps, squared_gaps] =
            std::array::from_fn(|total| from_wide([sums[2 * total], sums[2 * total + 1]]));
        if rows < LEAST_ROWS || rows - class_rows().max()? < LEAST_UNCOMMON_ROWS || weight <= 0.0 {
            return None;
        }
        let mean_gap = gap / weight;
        let spread = squared_gaps - 2.0 * mean_gap * gaps + mean_gap * mean_gap * squares;
        Some(Paired {
            serving_fingerprint: self.fingerprint.clone(),
            newer_than: self.last_day.clone(),
            rows,
            log_loss: (rival + gap).max(0.0) / weight,
            serving_log_loss: rival.max(0.0) / weight,
            standard_error: (spread.max(0.0) + noise * noise).sqrt() / weight,
            serving_saw_later_rows: self.serving_saw_later_rows,
        })
    }
}
