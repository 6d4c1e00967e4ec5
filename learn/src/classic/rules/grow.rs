//! Adds to a rule, one at a time, the condition of the highest FOIL gain.

use jam_model::{BinSet, math, vectorised};
use jam_table::bins::MISSING_BIN;

use super::{Condition, POSITIVE};
use crate::classic::histogram::{Column, Histogram, Row, RunningTotals, bins_above, first_highest};

const MOST_CONDITIONS: usize = 16;
const LEAST_POSITIVE_WEIGHT: f32 = 2.0;

pub(super) struct Grower<'a> {
    columns: &'a [Column],
    least_rows: u32,
    histogram: Histogram,
    totals: RunningTotals,
}

impl<'a> Grower<'a> {
    pub fn new(columns: &'a [Column], least_rows: u32) -> Self {
        Self { columns, least_rows, histogram: Histogram::new(2), totals: RunningTotals::new() }
    }

    /// Lengthens `rule` until it covers no negative among `rows`, or no condition helps.
    pub fn grow(&mut self, mut rule: Vec<Condition>, rows: &[Row]) -> Vec<Condition> {
        let mut covered = rows.to_vec();
        rule.iter().for_each(|condition| condition.keep(&mut covered, self.columns));
        while rule.len() < MOST_CONDITIONS
            && let Some(condition) = self.best_condition(&covered)
        {
            condition.keep(&mut covered, self.columns);
            rule.push(condition);
        }
        rule
    }

    fn best_condition(&mut self, rows: &[Row]) -> Option<Condition> {
        let weights = Row::class_weights(rows, 2);
        let (negative, positive) = (weights[0], weights[1]);
        if negative == 0.0 || positive < LEAST_POSITIVE_WEIGHT || rows.len() <= self.least_rows as usize {
            return None;
        }
        let gain = Gain { before: log_precision(positive, negative), least_rows: self.least_rows };
        let (mut best, mut best_gain) = (None, 1e-4);
        for (index, column) in self.columns.iter().enumerate() {
            self.histogram.fill(column, rows, 2);
            let mut offer = |gain, bins| {
                if gain > best_gain {
                    (best, best_gain) = (Some(Condition { column: index, bins }), gain);
                }
            };
            let (histogram, known) = (&self.histogram, self.histogram.known());
            // Being empty is a value like any category, and fails every threshold.
            let singles = if column.is_ordered {
                &[MISSING_BIN][..histogram.held().len() - known.len()]
            } else {
                histogram.held()
            };
            for &bin in singles {
                let weight = |class| histogram.class_weight(class, bin);
                offer(gain.of(weight(POSITIVE.into()), weight(0), histogram.rows(bin)), BinSet::from_iter([bin]));
            }
            if column.is_ordered && known.len() > 1 {
                histogram.accumulate(known, &mut self.totals);
                let [below, above] = best_thresholds(&self.totals, gain);
                let higher = |place: usize| bins_above(known[place], known[place + 1]);
                if let Some((place, gain)) = below {
                    offer(gain, higher(place).complement().intersection(BinSet::starting_at(MISSING_BIN + 1)));
                }
                if let Some((place, gain)) = above {
                    offer(gain, higher(place));
                }
            }
        }
        best
    }
}

#[derive(Clone, Copy)]
struct Gain {
    before: f32,
    least_rows: u32,
}

impl Gain {
    /// FOIL's gain for a condition that leaves these rows, or 0 if they are too few.
    #[inline(always)]
    fn of(self, positive: f32, negative: f32, rows: u32) -> f32 {
        let gain = positive * (log_precision(positive, negative) - self.before);
        if (positive >= LEAST_POSITIVE_WEIGHT) & (rows >= self.least_rows) { gain } else { 0.0 }
    }
}

#[inline(always)]
fn log_precision(positive: f32, negative: f32) -> f32 {
    math::ln((positive + 1.0) / (positive + negative + 1.0))
}

vectorised! {
    /// The best place and its gain for keeping the rows up to it, and for keeping those after it.
    fn best_thresholds(totals: &RunningTotals, gain: Gain) -> [Option<(usize, f32)>; 2] {
        let (negatives, positives, last) = (&totals.weights[0], &totals.weights[1], totals.len - 1);
        let (negative, positive, rows) = (negatives[last], positives[last], totals.rows[last]);
        let (mut below, mut above) = ([0.0; 256], [0.0; 256]);
        for place in 0..last.next_multiple_of(RunningTotals::STRIDE).min(256) {
            let rows_after = rows.wrapping_sub(totals.rows[place]);
            below[place] = gain.of(positives[place], negatives[place], totals.rows[place]);
            above[place] = gain.of(positive - positives[place], negative - negatives[place], rows_after);
        }
        [first_highest(&below[..last]), first_highest(&above[..last])]
    }
}
