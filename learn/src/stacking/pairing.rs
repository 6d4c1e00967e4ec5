//! The stack beside the serving model, row by row, on held-out rows that neither learned from.

use jam_model::{LastDay, Paired};

use super::verdict::for_each_scored;
use super::{HeldOut, Weights};
use crate::fixed::{from_wide, to_count, to_wide};

const LEAST_ROWS: u64 = 100;
/// Rows of the commonest class alone would favour whichever model expects the least fraud.
const LEAST_UNCOMMON_ROWS: u64 = 20;

/// What the coordinator remembers of the rival that it sent.
pub struct Pairing {
    pub fingerprint: String,
    pub last_day: LastDay,
    pub serving_saw_later_rows: bool,
}

impl Pairing {
    /// Each takes two words.
    const TOTALS: usize = 6;

    pub fn length(classes: usize) -> usize {
        2 * Self::TOTALS + classes
    }

    /// With w a row's weight and d the difference of its losses: the sums of w, the stack's and the rival's weighted
    /// losses, w², w²d and w²d², and then the rows of each class. All are 0 at a site with fewer than `cohort` such
    /// rows. The weights must have been [checked](HeldOut::check).
    pub fn sums(held_out: &HeldOut, by_half: &[Weights; 2], rival_losses: &[f32], cohort: u32) -> Vec<i64> {
        let (mut totals, mut class_rows) = ([0.0; Self::TOTALS], vec![0i64; by_half[0].bias.len() + 1]);
        for_each_scored(held_out, by_half, |piece, lanes| {
            let rivals = rival_losses.get(piece.rows.clone()).unwrap_or_default();
            for (row, (own, &rival)) in
                piece.losses(lanes).zip(rivals).enumerate().filter(|(_, (_, rival))| !rival.is_nan())
            {
                let [weight, own, rival] = [piece.weights[row], own, rival].map(f64::from);
                let gap = weight * (own - rival);
                let terms = [weight, weight * own, weight * rival, weight * weight, weight * gap, gap * gap];
                totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
                class_rows[usize::from(piece.labels[row])] += 1;
            }
        });
        if class_rows.iter().sum::<i64>() < cohort.into() {
            return vec![0; Self::length(class_rows.len())];
        }
        totals.into_iter().flat_map(to_wide).chain(class_rows).collect()
    }

    /// `None` if the rows are too few to tell.
    pub fn result(&self, sums: &[i64]) -> Option<Paired> {
        let class_rows = || sums[2 * Self::TOTALS..].iter().map(|&sum| to_count(sum));
        let rows: u64 = class_rows().sum();
        let [weight, own, rival, squares, gaps, squared_gaps] =
            std::array::from_fn(|total| from_wide([sums[2 * total], sums[2 * total + 1]]));
        if rows < LEAST_ROWS || rows - class_rows().max()? < LEAST_UNCOMMON_ROWS || weight <= 0.0 {
            return None;
        }
        let mean_gap = (own - rival) / weight;
        let spread = squared_gaps - 2.0 * mean_gap * gaps + mean_gap * mean_gap * squares;
        Some(Paired {
            serving_fingerprint: self.fingerprint.clone(),
            newer_than: self.last_day.clone(),
            rows,
            log_loss: own / weight,
            serving_log_loss: rival / weight,
            standard_error: spread.max(0.0).sqrt() / weight,
            serving_saw_later_rows: self.serving_saw_later_rows,
        })
    }
}
