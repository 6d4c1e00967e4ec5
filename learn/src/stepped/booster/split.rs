//! Finds the best split of a leaf from its histogram.

use jam_model::{BinSet, vectorised};

use super::layout::Layout;
use super::packed::{Halves, count, fields, gradient, halves, hessian};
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
        self.worth_of_halves(halves(moved), total, l2)
    }

    #[inline(always)]
    fn worth_of_halves(self, moved: Halves, total: i64, l2: f32) -> f32 {
        let ((gradient, hessian, count), all) = (fields(moved), fields(halves(total)));
        let (moved_weight, stayed_weight) = (hessian as f32 + l2, (all.1 - hessian).max(0) as f32 + l2);
        let worth = ((gradient as f32).powi(2) * stayed_weight + ((all.0 - gradient) as f32).powi(2) * moved_weight)
            / (moved_weight * stayed_weight);
        if count.min(all.2 - count) >= self.least_rows { worth } else { 0.0 }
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
        let mut tails = Tails::with_room(if rules.random_thresholds { 0 } else { 2 * histogram.len() });
        for (column, (cells, &ordered)) in layout.cells.iter().zip(&layout.ordered).enumerate() {
            let (cells, draw) = (&histogram[cells.clone()], mix(salt.wrapping_add(column as u32)));
            let (worth, cut) = match (ordered, rules.random_thresholds) {
                (true, false) => {
                    tails.add(column, cells);
                    continue;
                }
                (true, true) => random_threshold(cells, total, rules, draw),
                (false, false) => best_categories(cells, total, rules),
                (false, true) => best_category(cells, total, rules),
            };
            if worth > best.0 {
                best = (worth, Some((column, cut)));
            }
        }
        if let Some((worth, column, cut)) = tails.best(total, rules).filter(|&(worth, ..)| worth > best.0) {
            best = (worth, Some((column, cut)));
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

/// What would move at every threshold of every ordered column, in one list so that one loop weighs them all.
struct Tails {
    highs: Vec<i32>,
    lows: Vec<u32>,
    /// Where each run of them ends, its column, and whether missing cells move too. A run's last moves every value.
    runs: Vec<(usize, usize, bool)>,
}

impl Tails {
    #[inline(always)]
    fn with_room(room: usize) -> Self {
        Self { highs: Vec::with_capacity(room), lows: Vec::with_capacity(room), runs: Vec::with_capacity(room / 32) }
    }

    #[inline(always)]
    fn add(&mut self, column: usize, cells: &[i64]) {
        let (missing, values) = (cells[0], &cells[1..]);
        for (mut tail, missing_moves) in [(0, false), (missing, true)].into_iter().take(1 + usize::from(missing != 0)) {
            let start = self.highs.len();
            self.highs.resize(start + values.len(), 0);
            self.lows.resize(start + values.len(), 0);
            for ((high, low), word) in
                self.highs[start..].iter_mut().zip(&mut self.lows[start..]).zip(values.iter().rev())
            {
                tail = tail.wrapping_add(*word);
                (*high, *low) = halves(tail);
            }
            self.runs.push((self.highs.len(), column, missing_moves));
        }
    }

    /// Its worth, column and cut.
    #[inline(always)]
    fn best(mut self, total: i64, rules: Rules) -> Option<(f32, usize, Cut)> {
        // Positive floats order as their bits do.
        let mut best = 0;
        for (&high, low) in self.highs.iter().zip(&mut self.lows) {
            *low = rules.worth_of_halves((high, *low), total, rules.l2).to_bits();
            best = best.max(*low);
        }
        let holds_best = |worths: &[u32]| worths.iter().fold(false, |found, &worth| found | (worth == best));
        let start = 32 * self.lows.chunks(32).position(holds_best)?;
        let at = start + self.lows[start..].iter().position(|&worth| worth == best)?;
        let (end, column, missing_moves) = self.runs[self.runs.partition_point(|&(end, ..)| end <= at)];
        Some((f32::from_bits(best), column, Cut::Threshold { first: end - at, missing_moves }))
    }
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
