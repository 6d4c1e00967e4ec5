//! Finds the best split of a leaf from its histogram.

use jam_model::{BinSet, vectorised};

use super::layout::Layout;
use super::packed::{count, gradient, hessian};
use crate::hash::mix;

/// What every split of one tree must satisfy. Penalties are in the tree's packed units.
#[derive(Clone, Copy)]
pub struct Rules {
    pub l2: f32,
    /// Added to `l2` for sets of categories, which can fit noise far more easily than a threshold.
    pub category_l2: f32,
    pub least_rows: i32,
    pub least_category_rows: i32,
    pub random_thresholds: bool,
}

impl Rules {
    /// The sum of G² / (H + λ) over both sides, or 0 if a side is too small.
    #[inline(always)]
    fn worth(self, moved: i64, total: i64, l2: f32) -> f32 {
        let stayed = total.wrapping_sub(moved);
        let (moved_weight, stayed_weight) = (hessian(moved) + l2, hessian(stayed) + l2);
        let worth = (gradient(moved).powi(2) * stayed_weight + gradient(stayed).powi(2) * moved_weight)
            / (moved_weight * stayed_weight);
        if count(moved).min(count(stayed)) >= self.least_rows { worth } else { 0.0 }
    }
}

#[derive(Clone, Copy)]
pub struct Candidate {
    pub gain: f32,
    pub column: usize,
    pub moves: BinSet,
    /// The packed sum of the rows that move.
    pub moved: i64,
}

/// A column's best split, before its set of cells is worked out.
#[derive(Clone, Copy)]
enum Cut {
    /// Cells from `first` on move.
    Threshold {
        first: usize,
        missing_moves: bool,
    },
    Cells(BinSet),
}

vectorised! {
    /// `salt` draws the random thresholds.
    pub fn best_split(histogram: &[i64], total: i64, layout: &Layout, rules: Rules, salt: u32) -> Option<Candidate> {
        let unsplit = gradient(total).powi(2) / (hessian(total) + rules.l2);
        let mut best = (unsplit, None);
        let mut tails = [0; 256 + STEP];
        for (column, (cells, &ordered)) in layout.cells.iter().zip(&layout.ordered).enumerate() {
            let (cells, draw) = (&histogram[cells.clone()], mix(salt.wrapping_add(column as u32)));
            let (worth, cut) = match (ordered, rules.random_thresholds) {
                (true, false) => best_threshold(cells, total, rules, &mut tails),
                (true, true) => random_threshold(cells, total, rules, draw),
                (false, false) => best_categories(cells, total, rules),
                (false, true) => best_category(cells, total, rules),
            };
            if worth > best.0 {
                best = (worth, Some((column, cut)));
            }
        }
        let (column, cut) = best.1?;
        let cells = &histogram[layout.cells[column].clone()];
        let moves = cells_that_move(cut, cells, total);
        let moved = sum(cells.iter().zip(0..=255).filter(|(_, cell)| moves.contains(*cell)).map(|(word, _)| word));
        Some(Candidate { gain: best.0 - unsplit, column, moves, moved })
    }
}

pub fn sum<'a>(words: impl IntoIterator<Item = &'a i64>) -> i64 {
    words.into_iter().fold(0, |sum, word| sum.wrapping_add(*word))
}

/// Thresholds are tried this many at a time.
const STEP: usize = 16;

#[inline(always)]
fn best_threshold(cells: &[i64], total: i64, rules: Rules, tails: &mut [i64; 256 + STEP]) -> (f32, Cut) {
    let (missing, values) = (cells[0], &cells[1..]);
    if let (0, [_, upper]) = (missing, values) {
        return (rules.worth(*upper, total, rules.l2), Cut::Threshold { first: 2, missing_moves: false });
    }
    // Tail `i` is the sum of the last `i + 1` cells. A tail of 0 is never worth anything.
    let mut tail = 0i64;
    for (slot, word) in tails.iter_mut().zip(values.iter().rev()) {
        tail = tail.wrapping_add(*word);
        *slot = tail;
    }
    tails[values.len()..][..STEP].fill(0);
    let tails = &tails.as_chunks::<STEP>().0[..values.len().div_ceil(STEP)];
    let without_missing = best_tail(tails, 0, total, rules);
    let with_missing = if missing == 0 { 0 } else { best_tail(tails, missing, total, rules) };
    let best = without_missing.max(with_missing);
    let first = cells.len() - 1 - (best as usize & 255).min(values.len() - 1);
    (f32::from_bits(best & !255), Cut::Threshold { first, missing_moves: with_missing > without_missing })
}

/// The highest worth, with its tail's number in place of the last byte. Positive floats order as their bits do.
#[inline(always)]
fn best_tail(tails: &[[i64; STEP]], also_moved: i64, total: i64, rules: Rules) -> u32 {
    let mut best = [0; STEP];
    for (tails, first) in tails.iter().zip((0..).step_by(STEP)) {
        for lane in 0..STEP {
            let worth = rules.worth(tails[lane].wrapping_add(also_moved), total, rules.l2);
            let worth = if tails[lane] == 0 { 0 } else { worth.to_bits() };
            best[lane] = best[lane].max(worth & !255 | (first + lane as u32));
        }
    }
    best.into_iter().fold(0, u32::max)
}

#[inline(always)]
fn random_threshold(cells: &[i64], total: i64, rules: Rules, draw: u32) -> (f32, Cut) {
    let lowest = 1 + cells[1..].iter().position(|&word| word != 0).unwrap_or(0);
    let highest = cells.iter().rposition(|&word| word != 0).unwrap_or(0).max(lowest);
    let first =
        if lowest == highest { 1 } else { lowest + 1 + ((u64::from(draw) * (highest - lowest) as u64) >> 32) as usize };
    let moved = sum(&cells[first..]);
    let without_missing = rules.worth(moved, total, rules.l2);
    let with_missing = if cells[0] == 0 { 0.0 } else { rules.worth(moved.wrapping_add(cells[0]), total, rules.l2) };
    (without_missing.max(with_missing), Cut::Threshold { first, missing_moves: with_missing > without_missing })
}

/// The best of one category against the rest and, after Fisher (1958), of the runs from either end of the categories
/// in the order of their steps. Rare categories always stay.
#[inline(always)]
fn best_categories(cells: &[i64], total: i64, rules: Rules) -> (f32, Cut) {
    let (single_worth, single) = best_category(cells, total, rules);
    let mut common: Vec<(f32, u8)> = (cells.iter().zip(0..=255))
        .filter(|(word, _)| count(**word) >= rules.least_category_rows)
        .map(|(&word, cell)| (gradient(word) / (hessian(word) + rules.category_l2), cell))
        .collect();
    let mut best = (single_worth, single);
    if common.len() < 4 {
        return best;
    }
    common.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    for _ in 0..2 {
        let (mut moved, mut moves) = (0i64, BinSet::default());
        for &(_, cell) in &common[..common.len().div_ceil(2).min(32)] {
            moved = moved.wrapping_add(cells[usize::from(cell)]);
            moves.insert(cell);
            let worth = rules.worth(moved, total, rules.l2 + rules.category_l2);
            if worth > best.0 {
                best = (worth, Cut::Cells(moves));
            }
        }
        common.reverse();
    }
    best
}

#[inline(always)]
fn best_category(cells: &[i64], total: i64, rules: Rules) -> (f32, Cut) {
    let ranked = |(cell, &word): (usize, &i64)| rules.worth(word, total, rules.l2).to_bits() & !255 | cell as u32;
    let best = cells.iter().enumerate().map(ranked).fold(0, u32::max);
    (f32::from_bits(best & !255), Cut::Cells([best as u8].into_iter().collect()))
}

fn cells_that_move(cut: Cut, cells: &[i64], total: i64) -> BinSet {
    let (first, missing_moves) = match cut {
        Cut::Cells(moves) => return moves,
        Cut::Threshold { first, missing_moves } => (first, missing_moves),
    };
    // Every threshold in a run of empty cells fits these rows alike, and the middle one is safest for new rows.
    let gap_start = cells[1..first].iter().rposition(|&word| word != 0).map(|below| below + 2);
    let gap_end = first + cells[first..].iter().position(|&word| word != 0).unwrap_or(0);
    let mut moves = BinSet::starting_at(gap_start.map_or(1, |start| start.midpoint(gap_end)) as u8);
    // With no missing cell to learn from, they will go with most rows.
    if missing_moves || cells[0] == 0 && 2 * count(sum(&cells[first..])) > count(total) {
        moves.insert(0);
    }
    moves
}
