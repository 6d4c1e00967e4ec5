//! The public grid on which sites count their scores: 64 cells for each halving of the distance from 0, or from 1.

use std::ops::Range;

use super::Group;

const DROPPED_BITS: u32 = 17;
/// Nearer to 0 or 1 than this, a score is in the outermost cell.
const NEAREST: f32 = f32::EPSILON / 2.0;
const FIRST: u32 = NEAREST.to_bits() >> DROPPED_BITS;
const HALF: usize = ((0.5f32.to_bits() >> DROPPED_BITS) - FIRST) as usize;
pub(super) const CELLS: usize = 2 * HALF;

/// Totals travel in fixed point, whose range would not hold a year's payments in a small currency.
pub(super) const MONEY_UNIT: f64 = 4096.0;

/// From the lowest scores to the highest. A cell holds its lower edge.
pub(super) fn cell_of(score: f32) -> usize {
    let steps = |bits: u32| (bits >> DROPPED_BITS).saturating_sub(FIRST) as usize;
    match score < 0.5 {
        true => steps(score.abs().to_bits()).min(HALF - 1),
        false => CELLS - 1 - steps((1.0 - score).max(NEAREST).to_bits() - 1),
    }
}

pub(super) fn lower_edge(cell: usize) -> f32 {
    let distance = |steps: usize| f32::from_bits((FIRST + steps as u32) << DROPPED_BITS);
    match cell {
        0 => 0.0,
        1..HALF => distance(cell),
        _ => 1.0 - distance(CELLS - cell),
    }
}

/// The middle of the cell that starts at `score`.
pub(super) fn middle(score: f32) -> f64 {
    (f64::from(score) + f64::from(lower_edge(cell_of(score) + 1))) / 2.0
}

pub(super) fn width(with_money: bool) -> usize {
    if with_money { 5 } else { 3 }
}

/// Rows, positives and negatives, and perhaps the amount and the saving, of each cell.
pub(super) fn count(rows: impl Iterator<Item = Group>, with_money: bool) -> Vec<f64> {
    let (mut totals, width) = (vec![0.0; CELLS * width(with_money)], width(with_money));
    for row in rows {
        let terms = [1.0, row.positives, row.negatives, row.amount / MONEY_UNIT, row.saved / MONEY_UNIT];
        totals[cell_of(row.score) * width..][..width].iter_mut().zip(terms).for_each(|(total, term)| *total += term);
    }
    totals
}

/// The cells of each stretch. `starts` ascend from 0, and are the first cell of each.
pub(super) fn stretches(starts: &[u16]) -> impl Iterator<Item = Range<usize>> {
    let ends = starts[1..].iter().map(|&end| usize::from(end)).chain([CELLS]);
    starts.iter().zip(ends).map(|(&start, end)| start.into()..end)
}

/// From the totals of each cell to those of each [stretch](stretches), if there are any.
pub(super) fn gathered(totals: Vec<f64>, starts: Option<&[u16]>) -> Vec<f64> {
    let (Some(starts), width) = (starts, totals.len() / CELLS) else { return totals };
    let of_stretch = |cells: Range<usize>| {
        let totals = &totals[cells.start * width..cells.end * width];
        (0..width).map(move |term| totals[term..].iter().step_by(width).sum::<f64>())
    };
    stretches(starts).flat_map(of_stretch).collect()
}

/// The cells that hold rows. A broken site could make a total anything, but no weight is taken to be negative.
pub(super) fn groups(totals: &[f64]) -> Vec<Group> {
    let group = |(cell, totals): (usize, &[f64])| {
        let money = |index: usize| totals.get(index).map_or(0.0, |total| total * MONEY_UNIT);
        let (positives, negatives) = (totals[1].max(0.0), totals[2].max(0.0));
        Group {
            score: lower_edge(cell),
            rows: totals[0] as u32,
            positives,
            negatives,
            amount: money(3),
            saved: money(4),
        }
    };
    totals.chunks(totals.len() / CELLS).enumerate().rev().map(group).filter(|group| group.weight() > 0.0).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        /// So a threshold at a cell's edge takes in exactly the rows that were counted from that cell up.
        #[test]
        fn a_score_lies_within_its_cell(log_odds in -20.0f32..20.0) {
            let score = 1.0 / (1.0 + (-log_odds).exp());
            let (low, high) = (lower_edge(cell_of(score)), lower_edge(cell_of(score) + 1));
            prop_assert!(low <= score && (score < high || cell_of(score) == CELLS - 1 || high == low), "{low} {score} {high}");
        }
    }

    #[test]
    fn the_ends_and_the_middle_have_cells() {
        assert_eq!([0.0, 0.499_999_97, 0.5, 1.0].map(cell_of), [0, HALF - 1, HALF, CELLS - 1]);
        assert_eq!(lower_edge(HALF), 0.5);
    }
}
