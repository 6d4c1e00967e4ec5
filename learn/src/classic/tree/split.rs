//! Chooses the test that divides a node's rows.

use jam_model::{BinSet, math, vectorised};
use jam_table::bins::MISSING_BIN;

use crate::classic::histogram::{Column, Histogram, Row, RunningTotals, bins_above, first_highest};
use crate::classic::{information, x_ln_x};

/// Categories are lined up by the rate of each of this many of the node's heaviest classes.
const MOST_ORDERS: usize = 4;
/// About what choosing the side of one more category gains by chance.
const NATS_A_CATEGORY: f32 = 0.35;

#[derive(Clone, Copy)]
pub(super) struct Test {
    pub column: usize,
    pub moves: BinSet,
    /// The nats saved over all the node's rows, less those that name the cut among its rivals.
    pub gain: f32,
    /// The nats that tell each row's side.
    pub split_information: f32,
}

/// The least that each side must hold.
#[derive(Clone, Copy)]
struct Floor {
    rows: u32,
    weight: f32,
}

/// The first `place + 1` bins of an order against the rest.
#[derive(Clone, Copy)]
struct Cut {
    place: usize,
    gain: f32,
    weights: [f32; 2],
}

pub(super) struct Splitter {
    histogram: Histogram,
    totals: RunningTotals,
    order: Vec<u8>,
    floor: Floor,
}

impl Splitter {
    pub fn new(classes: usize, least_rows: u32, least_weight: f32) -> Self {
        let floor = Floor { rows: least_rows, weight: least_weight };
        Self { histogram: Histogram::new(classes), totals: RunningTotals::new(), order: Vec::new(), floor }
    }

    /// The highest gain ratio among the tests of at least average gain. Classes are numbered from the heaviest.
    pub fn best_test(&mut self, columns: &[Column], rows: &[Row], class_weights: &[f32]) -> Option<Test> {
        let weight: f32 = class_weights.iter().sum();
        if class_weights.len() < 2 || rows.len() < 2 * self.floor.rows as usize || weight < 2.0 * self.floor.weight {
            return None;
        }
        let mut tests = Vec::new();
        for (index, column) in columns.iter().enumerate() {
            self.histogram.fill(column, rows, class_weights.len());
            if self.histogram.held().len() < 2 {
                continue;
            }
            let found = if column.is_ordered { self.threshold(class_weights) } else { self.subset(class_weights) };
            tests.extend(found.filter(|(cut, _)| cut.gain > 1e-4 * weight).map(|(cut, moves)| Test {
                column: index,
                moves,
                gain: cut.gain,
                split_information: information(&cut.weights),
            }));
        }
        let average = tests.iter().map(|test| test.gain).sum::<f32>() / tests.len() as f32;
        let ratio = |test: &Test| test.gain / test.split_information;
        let contenders = tests.into_iter().filter(|test| test.gain >= 0.999 * average);
        contenders.reduce(|best, test| if ratio(&test) > ratio(&best) { test } else { best })
    }

    /// Empty cells are tried on each side, and by themselves. If the node has none they join the heavier side.
    fn threshold(&mut self, class_weights: &[f32]) -> Option<(Cut, BinSet)> {
        let weight: f32 = class_weights.iter().sum();
        let least_weight = (0.1 * weight / class_weights.len() as f32).min(25.0).max(self.floor.weight);
        let floor = Floor { weight: least_weight, ..self.floor };
        let (held, known) = (self.histogram.held(), self.histogram.known());
        let has_missing = known.len() < held.len();

        self.histogram.accumulate(held, &mut self.totals);
        let mut best = best_cut(&self.totals, class_weights, floor).map(|cut| {
            let lower = held[cut.place];
            let mut moves =
                if lower == MISSING_BIN { BinSet::starting_at(1) } else { bins_above(lower, held[cut.place + 1]) };
            if !has_missing && cut.weights[1] > cut.weights[0] {
                moves.insert(MISSING_BIN);
            }
            (cut, moves)
        });
        if has_missing && known.len() > 1 {
            self.order.clear();
            self.order.extend(known.iter().chain([&MISSING_BIN]));
            self.histogram.accumulate(&self.order, &mut self.totals);
            let cut = best_cut(&self.totals, class_weights, floor).filter(|cut| cut.place + 1 < known.len());
            if let Some(cut) = cut.filter(|cut| best.is_none_or(|(best, _)| cut.gain > best.gain)) {
                let mut moves = bins_above(known[cut.place], known[cut.place + 1]);
                moves.insert(MISSING_BIN);
                best = Some((cut, moves));
            }
        }
        let naming = math::ln((held.len() - 1) as f32);
        best.map(|(cut, moves)| (Cut { gain: cut.gain - naming, ..cut }, moves))
    }

    /// Categories of too few rows move as one, along with those that the node lacks.
    fn subset(&mut self, class_weights: &[f32]) -> Option<(Cut, BinSet)> {
        let pool = self.histogram.pool_bins_under(self.floor.rows);
        let held = self.histogram.held();
        let orders = if class_weights.len() == 2 || held.len() == 2 { 1 } else { class_weights.len().min(MOST_ORDERS) };
        let mut best: Option<(Cut, BinSet)> = None;
        let mut rates = [0.0; 256];
        for class in 0..orders {
            for &bin in held {
                rates[usize::from(bin)] = self.histogram.class_weight(class, bin) / self.histogram.weight(bin);
            }
            self.order.clear();
            self.order.extend(held);
            self.order.sort_by(|&a, &b| rates[usize::from(a)].total_cmp(&rates[usize::from(b)]));
            self.histogram.accumulate(&self.order, &mut self.totals);
            let cut = best_cut(&self.totals, class_weights, self.floor);
            if let Some(cut) = cut.filter(|cut| best.is_none_or(|(best, _)| cut.gain > best.gain)) {
                let (first, second) = self.order.split_at(cut.place + 1);
                let first_stays = pool.map_or(cut.weights[0] >= cut.weights[1], |pool| first.contains(&pool));
                best = Some((cut, if first_stays { second } else { first }.iter().copied().collect()));
            }
        }
        let naming = NATS_A_CATEGORY * (held.len() as f32 - 2.0);
        best.map(|(cut, moves)| (Cut { gain: cut.gain - naming, ..cut }, moves))
    }
}

vectorised! {
    /// The cut of the highest information gain. The order holds all the node's rows.
    fn best_cut(totals: &RunningTotals, class_weights: &[f32], floor: Floor) -> Option<Cut> {
        const STRIDE: usize = RunningTotals::STRIDE;
        let (weight, rows) = (class_weights.iter().sum::<f32>(), totals.rows[totals.len - 1]);
        let (before, cuts) = (information(class_weights), totals.len - 1);
        let mut gains = [0.0; 256];
        for first in (0..cuts).step_by(STRIDE) {
            let (mut left, mut gain) = ([0.0; STRIDE], [before; STRIDE]);
            for (running, class_weight) in totals.weights.iter().zip(class_weights) {
                let running = &running[first..][..STRIDE];
                for place in 0..STRIDE {
                    left[place] += running[place];
                    gain[place] += x_ln_x(running[place]) + x_ln_x(class_weight - running[place]);
                }
            }
            let (left_rows, gains) = (&totals.rows[first..][..STRIDE], &mut gains[first..][..STRIDE]);
            for place in 0..STRIDE {
                let right = weight - left[place];
                let allowed = (left_rows[place] >= floor.rows)
                    & (rows.wrapping_sub(left_rows[place]) >= floor.rows)
                    & (left[place] >= floor.weight)
                    & (right >= floor.weight);
                let gain = gain[place] - x_ln_x(left[place]) - x_ln_x(right);
                gains[place] = if allowed { gain } else { 0.0 };
            }
        }
        let (place, gain) = first_highest(&gains[..cuts])?;
        let left: f32 = totals.weights.iter().map(|running| running[place]).sum();
        Some(Cut { place, gain, weights: [left, weight - left] })
    }
}
