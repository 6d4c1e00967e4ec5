//! Finds each column's best test for a node's rows.

use std::borrow::Cow;

use jam_model::{BinSet, math, vectorised};
use jam_table::bins::MISSING_BIN;

use super::Test;
use crate::classic::histogram::{Column, Histogram, Row, RunningTotals, bins_above, first_highest};
use crate::classic::{information, x_ln_x};

/// Categories are lined up by the rate of each of this many of the node's heaviest classes.
const MOST_ORDERS: usize = 4;
/// About what choosing the side of one more category gains by chance.
const NATS_A_CATEGORY: f32 = 0.35;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Impurity {
    /// As in C4.5, a two-way test is charged for its choice of cut, and may not shave off a few rows of a large node.
    Entropy,
    Gini,
}

#[derive(Clone, Copy)]
pub struct Rules {
    pub impurity: Impurity,
    /// The fewest rows in a branch that has any.
    pub least_rows: u32,
    /// The least weight in two of a test's branches.
    pub least_weight: f32,
    /// Whether a test is judged on the rows that have its column, and the others go down every branch in part.
    pub spreads_empty_cells: bool,
}

impl Rules {
    /// With no limits.
    pub fn by(impurity: Impurity) -> Self {
        Self { impurity, least_rows: 1, least_weight: 1e-3, spreads_empty_cells: false }
    }

    /// A smaller gain may be a rounding error.
    fn least_gain(self, weight: f32) -> f32 {
        weight * if self.impurity == Impurity::Entropy { 1e-4 } else { 2e-6 }
    }

    fn charge(self, nats: f32) -> f32 {
        if self.impurity == Impurity::Entropy { nats } else { 0.0 }
    }
}

/// The first `place + 1` bins of an order against the rest.
#[derive(Clone, Copy)]
struct Cut {
    place: usize,
    gain: f32,
    weights: [f32; 2],
}

pub struct Splitter<'a> {
    columns: &'a [Column],
    histogram: Histogram,
    totals: RunningTotals,
    order: Vec<u8>,
    rules: Rules,
}

impl<'a> Splitter<'a> {
    pub fn new(columns: &'a [Column], classes: usize, rules: Rules) -> Self {
        Self { columns, histogram: Histogram::new(classes), totals: RunningTotals::new(), order: Vec::new(), rules }
    }

    pub fn columns(&self) -> std::ops::Range<usize> {
        0..self.columns.len()
    }

    pub fn is_ordered(&self, column: usize) -> bool {
        self.columns[column].is_ordered
    }

    /// Counts a column, and returns the class weights of the rows that judge it, unless those all have one value.
    fn count<'w>(&mut self, column: usize, rows: &[Row], class_weights: &'w [f32]) -> Option<Cow<'w, [f32]>> {
        self.histogram.fill(&self.columns[column], rows, class_weights.len());
        let known = self.rules.spreads_empty_cells.then(|| self.histogram.drop_empty_cells()).flatten();
        (self.histogram.held().len() > 1).then(|| known.map_or(class_weights.into(), Cow::Owned))
    }

    /// A column's best threshold or subset of categories, if it gains anything.
    pub fn two_way(&mut self, column: usize, rows: &[Row], class_weights: &[f32]) -> Option<Test> {
        let known = self.count(column, rows, class_weights)?;
        let (cut, moves) = if self.is_ordered(column) { self.threshold(&known) } else { self.subset(&known) }?;
        let weight: f32 = class_weights.iter().sum();
        let sides = [cut.weights[0], cut.weights[1], weight - known.iter().sum::<f32>()];
        let split_information = if self.rules.impurity == Impurity::Entropy { information(&sides) } else { 1.0 };
        (cut.gain > self.rules.least_gain(weight)).then(|| Test {
            column,
            moves: vec![moves],
            gain: cut.gain,
            split_information,
        })
    }

    /// A branch for each of a column's values, judged by entropy. The first takes the values of too few rows together,
    /// and those that the node lacks.
    pub fn by_value(&mut self, column: usize, rows: &[Row], class_weights: &[f32]) -> Option<Test> {
        let known = self.count(column, rows, class_weights)?;
        let (histogram, rules) = (&mut self.histogram, self.rules);
        let pool = histogram.pool_bins_under(rules.least_rows);
        if let Some(pool) = pool.filter(|&pool| histogram.rows(pool) < rules.least_rows) {
            let others = histogram.held().iter().copied().filter(|&bin| bin != pool);
            let smallest = others.min_by_key(|&bin| histogram.rows(bin))?;
            histogram.pool_into(pool, |bin, _| bin == smallest);
        }
        let mut weights: Vec<f32> = histogram.held().iter().map(|&bin| histogram.weight(bin)).collect();
        weights.iter().filter(|&&weight| weight >= rules.least_weight).nth(1)?;
        let left = |(&bin, &weight): (&u8, &f32)| {
            x_ln_x(weight) - (0..known.len()).map(|class| x_ln_x(histogram.class_weight(class, bin))).sum::<f32>()
        };
        let gain = information(&known) - histogram.held().iter().zip(&weights).map(left).sum::<f32>();
        let weight: f32 = class_weights.iter().sum();
        weights.push(weight - known.iter().sum::<f32>());
        let own_branches = histogram.held().iter().filter(|&&bin| Some(bin) != pool);
        Some(Test {
            column,
            moves: own_branches.map(|&bin| BinSet::from_iter([bin])).collect(),
            gain: if gain > rules.least_gain(weight) { gain } else { 0.0 },
            split_information: information(&weights),
        })
    }

    /// Empty cells are tried on each side, and by themselves. If the node has none they join the heavier side.
    fn threshold(&mut self, class_weights: &[f32]) -> Option<(Cut, BinSet)> {
        let weight: f32 = class_weights.iter().sum();
        let mut rules = self.rules;
        if rules.impurity == Impurity::Entropy {
            rules.least_weight = (0.1 * weight / class_weights.len() as f32).min(25.0).max(rules.least_weight);
        }
        let (held, known) = (self.histogram.held(), self.histogram.known());
        let has_missing = known.len() < held.len();

        self.histogram.accumulate(held, &mut self.totals);
        let mut best = best_cut(&self.totals, class_weights, rules).map(|cut| {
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
            let cut = best_cut(&self.totals, class_weights, rules).filter(|cut| cut.place + 1 < known.len());
            if let Some(cut) = cut.filter(|cut| best.is_none_or(|(best, _)| cut.gain > best.gain)) {
                let mut moves = bins_above(known[cut.place], known[cut.place + 1]);
                moves.insert(MISSING_BIN);
                best = Some((cut, moves));
            }
        }
        let naming = rules.charge(math::ln((held.len() - 1) as f32));
        best.map(|(cut, moves)| (Cut { gain: cut.gain - naming, ..cut }, moves))
    }

    /// Categories of too few rows move as one, along with those that the node lacks.
    fn subset(&mut self, class_weights: &[f32]) -> Option<(Cut, BinSet)> {
        let pool = self.histogram.pool_bins_under(self.rules.least_rows);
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
            let cut = best_cut(&self.totals, class_weights, self.rules);
            if let Some(cut) = cut.filter(|cut| best.is_none_or(|(best, _)| cut.gain > best.gain)) {
                let (first, second) = self.order.split_at(cut.place + 1);
                let first_stays = pool.map_or(cut.weights[0] >= cut.weights[1], |pool| first.contains(&pool));
                best = Some((cut, if first_stays { second } else { first }.iter().copied().collect()));
            }
        }
        let naming = self.rules.charge(NATS_A_CATEGORY * (held.len() as f32 - 2.0));
        best.map(|(cut, moves)| (Cut { gain: cut.gain - naming, ..cut }, moves))
    }
}

vectorised! {
    /// The cut that gains most. The order holds all the rows that have `class_weights`.
    fn best_cut(totals: &RunningTotals, class_weights: &[f32], rules: Rules) -> Option<Cut> {
        match rules.impurity {
            Impurity::Entropy => scan(totals, class_weights, rules, x_ln_x, |terms, weight| terms - x_ln_x(weight)),
            Impurity::Gini => scan(totals, class_weights, rules, |weight| weight * weight, |terms, weight| terms / weight),
        }
    }
}

/// A side's `purity` follows from its weight and the sum of a `term` for each class's weight.
#[inline(always)]
fn scan(
    totals: &RunningTotals,
    class_weights: &[f32],
    rules: Rules,
    term: impl Fn(f32) -> f32,
    purity: impl Fn(f32, f32) -> f32,
) -> Option<Cut> {
    const STRIDE: usize = RunningTotals::STRIDE;
    let (weight, rows) = (class_weights.iter().sum::<f32>(), totals.rows[totals.len - 1]);
    let (before, cuts) = (purity(class_weights.iter().map(|&weight| term(weight)).sum(), weight), totals.len - 1);
    let mut gains = [0.0; 256];
    for first in (0..cuts).step_by(STRIDE) {
        let [mut left, mut left_terms, mut right_terms] = [[0.0; STRIDE]; 3];
        for (running, class_weight) in totals.weights.iter().zip(class_weights) {
            let running = &running[first..][..STRIDE];
            for place in 0..STRIDE {
                left[place] += running[place];
                left_terms[place] += term(running[place]);
                right_terms[place] += term(class_weight - running[place]);
            }
        }
        let (left_rows, gains) = (&totals.rows[first..][..STRIDE], &mut gains[first..][..STRIDE]);
        for place in 0..STRIDE {
            let right = weight - left[place];
            let allowed = (left_rows[place] >= rules.least_rows)
                & (rows.wrapping_sub(left_rows[place]) >= rules.least_rows)
                & (left[place] >= rules.least_weight)
                & (right >= rules.least_weight);
            let gain = purity(left_terms[place], left[place]) + purity(right_terms[place], right) - before;
            gains[place] = if allowed { gain } else { 0.0 };
        }
    }
    let (place, gain) = first_highest(&gains[..cuts])?;
    let left: f32 = totals.weights.iter().map(|running| running[place]).sum();
    Some(Cut { place, gain, weights: [left, weight - left] })
}
