//! The stack beside the serving model, row by row, on held-out rows that neither learned from.

use jam_model::{LastDay, Paired};

use super::verdict::for_each_scored;
use super::{HeldOut, Weights};
use crate::fixed::{from_fixed, to_count, to_fixed};

const LEAST_ROWS: u64 = 100;
/// Rows of the commonest class alone would favour whichever model expects the least fraud.
const LEAST_UNCOMMON_ROWS: u64 = 20;

/// What the coordinator remembers of the rival that it sent.
pub struct Pairing {
    pub fingerprint: String,
    pub last_day: LastDay,
}

impl Pairing {
    pub fn length(classes: usize) -> usize {
        3 + classes
    }

    /// The stack's loss, the rival's, their squared differences, and the rows of each class. All are 0 at a site with
    /// fewer than `cohort` such rows. The weights must have been [checked](HeldOut::check).
    pub fn sums(held_out: &HeldOut, by_half: &[Weights; 2], rival_losses: &[f32], cohort: u32) -> Vec<i64> {
        let (mut totals, mut class_rows) = ([0.0; 3], vec![0i64; by_half[0].bias.len() + 1]);
        for_each_scored(held_out, by_half, |piece, lanes| {
            let rivals = rival_losses.get(piece.rows.clone()).unwrap_or_default();
            for ((own, &rival), &label) in piece.losses(lanes).zip(rivals).zip(&piece.labels) {
                if !rival.is_nan() {
                    let terms = [own, rival, (own - rival) * (own - rival)];
                    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += f64::from(term));
                    class_rows[usize::from(label)] += 1;
                }
            }
        });
        if class_rows.iter().sum::<i64>() < cohort.into() {
            return vec![0; Self::length(class_rows.len())];
        }
        totals.map(to_fixed).into_iter().chain(class_rows).collect()
    }

    /// `None` if the rows are too few to tell.
    pub fn result(&self, sums: &[i64]) -> Option<Paired> {
        let class_rows = || sums[3..].iter().map(|&sum| to_count(sum));
        let rows: u64 = class_rows().sum();
        if rows < LEAST_ROWS || rows - class_rows().max()? < LEAST_UNCOMMON_ROWS {
            return None;
        }
        let [log_loss, serving_log_loss, square] = [0, 1, 2].map(|index| from_fixed(sums[index]) / rows as f64);
        let variance = (square - (log_loss - serving_log_loss).powi(2)).max(0.0);
        Some(Paired {
            serving_fingerprint: self.fingerprint.clone(),
            newer_than: self.last_day.clone(),
            rows,
            log_loss,
            serving_log_loss,
            standard_error: (variance / (rows - 1) as f64).sqrt(),
        })
    }
}
