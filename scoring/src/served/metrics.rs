//! One version's series in `/metrics`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use jam_model::{Decision, Oddity};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;

use super::rows::Scores;

/// Closer near zero, where a rare class's scores lie.
const SCORES: [f64; 14] = [0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99];

pub struct VersionMetrics {
    pub rows: Counter,
    pub scores: Histogram,
    pub decisions: [Counter; Decision::ALL.len()],
    pub flagged: Counter,
    /// For each input, a count of each oddity.
    warnings: Vec<[AtomicU64; Oddity::ALL.len()]>,
}

impl VersionMetrics {
    pub fn new(inputs: usize) -> Self {
        let warnings = (0..inputs).map(|_| Default::default()).collect();
        let (rows, decisions, flagged) = Default::default();
        Self { rows, scores: Histogram::new(SCORES), decisions, flagged, warnings }
    }

    /// Each input and oddity that has been met, with how often.
    pub fn odd_cells(&self) -> impl Iterator<Item = (usize, Oddity, u64)> {
        let counts = self.warnings.iter().enumerate().flat_map(|(input, counts)| {
            Oddity::ALL.into_iter().zip(counts).map(move |(oddity, count)| (input, oddity, count.load(Relaxed)))
        });
        counts.filter(|(.., count)| *count > 0)
    }

    pub fn count(&self, scores: &Scores) {
        self.rows.inc_by(scores.rows().len() as u64);
        for answer in scores.rows().map(|row| row.answer) {
            let likeliest = || answer.probabilities.iter().copied().fold(0.0, f32::max);
            self.scores.observe(answer.score.unwrap_or_else(likeliest).into());
            if let Some(decision) = answer.decision {
                self.decisions[decision as usize].inc();
            }
            if answer.flagged.or(answer.novel) == Some(true) {
                self.flagged.inc();
            }
        }
        for warning in &scores.warnings {
            self.warnings[warning.input as usize][warning.oddity as usize].fetch_add(1, Relaxed);
        }
    }
}
