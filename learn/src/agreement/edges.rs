//! From a column's counted cells to its bins.

use jam_model::vectorised;
use jam_table::bins::{Bins, MAX_EDGES, TimePart};

use super::grid::Cell;

/// The bins, and the rows in each after the missing one. Each holds at least `cohort` rows, if the column has so many.
pub fn number_bins(cells: &[Cell], cohort: u64, part: Option<TimePart>) -> (Bins, Vec<u64>) {
    let groups = group(cells, cohort);
    let edge = |pair: &[&[Cell]]| {
        let (below, above) = (pair[0][pair[0].len() - 1].highest, pair[1][0].lowest);
        Some(below.midpoint(above)).filter(|&middle| middle < above).unwrap_or(below)
    };
    let rows: Vec<u64> = groups.iter().map(|cells| cells.iter().map(|cell| cell.rows).sum()).collect();
    let typical = |(cells, &rows): (&&[Cell], &u64)| if rows < cohort { 0.0 } else { median(cells, rows) };
    let (edges, means) = (groups.windows(2).map(edge).collect(), groups.iter().zip(&rows).map(typical).collect());
    (Bins::Numbers { part, edges, means }, rows)
}

/// Unlike a mean, this says nothing about one extreme row.
fn median(cells: &[Cell], rows: u64) -> f32 {
    let mut seen = 0;
    let middle = cells.iter().find(|cell| {
        seen += cell.rows;
        2 * seen >= rows
    });
    middle.map_or(0.0, |cell| cell.lowest.midpoint(cell.highest))
}

/// The finest grouping that fits in a byte.
fn group(cells: &[Cell], cohort: u64) -> Vec<&[Cell]> {
    let total = cells.iter().map(|cell| cell.rows).sum::<u64>() as f64;
    let mut seen = 0;
    let width = |cell: &Cell| {
        seen += cell.rows;
        stretch(seen as f64 / total) - stretch((seen - cell.rows) as f64 / total)
    };
    let widths: Vec<f64> = cells.iter().map(width).collect();
    let finest = group_by_width(cells, &widths, 0.0, cohort);
    if finest.len() <= MAX_EDGES + 1 {
        return finest;
    }
    // Twelve halvings, with all the steps that four of them could try counted in one pass.
    let mut steps = [0.0; TRIED + 1];
    let (mut too_fine, mut coarse_enough) = (0, TRIED);
    steps[TRIED] = 4.0 / MAX_EDGES as f64;
    for _ in 0..3 {
        (steps[0], steps[TRIED]) = (steps[too_fine], steps[coarse_enough]);
        for half in [8, 4, 2, 1] {
            (half..TRIED).step_by(2 * half).for_each(|at| steps[at] = steps[at - half].midpoint(steps[at + half]));
        }
        let counts = count_groups(cells, &widths, &std::array::from_fn(|at| steps[at]), cohort);
        (too_fine, coarse_enough) = (0, TRIED);
        while too_fine + 1 < coarse_enough {
            let middle = too_fine.midpoint(coarse_enough);
            if counts[middle] > MAX_EDGES + 1 { too_fine = middle } else { coarse_enough = middle }
        }
    }
    group_by_width(cells, &widths, steps[coarse_enough], cohort)
}

const TRIED: usize = 16;

vectorised! {
    /// How many groups [`group_by_width`] makes at each of `steps`.
    fn count_groups(cells: &[Cell], widths: &[f64], steps: &[f64; TRIED], cohort: u64) -> [usize; TRIED] {
        let (least, [mut width, mut rows, mut cuts]) = (cohort.max(1) as f64, [[0.0f64; TRIED]; 3]);
        for (cell, &cell_width) in cells.iter().zip(widths) {
            let cell_rows = cell.rows as f64;
            for at in 0..TRIED {
                let is_cut = (rows[at] >= least) & (width[at] + cell_width / 2.0 >= steps[at]);
                width[at] = std::hint::select_unpredictable(is_cut, cell_width, width[at] + cell_width);
                rows[at] = std::hint::select_unpredictable(is_cut, cell_rows, rows[at] + cell_rows);
                cuts[at] += std::hint::select_unpredictable(is_cut, 1.0, 0.0);
            }
        }
        std::array::from_fn(|at| cuts[at] as usize + usize::from(rows[at] >= cohort as f64 || cuts[at] == 0.0))
    }
}

/// Maps [0, 1] onto itself, widening both ends: fraud lives in the tails, which even quantiles would lump together.
fn stretch(quantile: f64) -> f64 {
    let tails = (1.0 + quantile.sqrt() - (1.0 - quantile).sqrt()) / 2.0;
    tails.midpoint(quantile)
}

/// There is always at least one group.
fn group_by_width<'a>(cells: &'a [Cell], widths: &[f64], step: f64, cohort: u64) -> Vec<&'a [Cell]> {
    let mut starts = vec![0];
    let (mut width, mut rows) = (0.0, 0);
    for (index, (cell, cell_width)) in cells.iter().zip(widths).enumerate() {
        if rows >= cohort.max(1) && width + cell_width / 2.0 >= step {
            starts.push(index);
            (width, rows) = (0.0, 0);
        }
        width += cell_width;
        rows += cell.rows;
    }
    if rows < cohort && starts.len() > 1 {
        starts.pop();
    }
    starts.push(cells.len());
    starts.windows(2).map(|ends| &cells[ends[0]..ends[1]]).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::super::grid::survey_alone;
    use super::*;

    fn bins_of(numbers: &[f32], cohort: u64) -> (Vec<f32>, Vec<u64>) {
        let cells = survey_alone(numbers, cohort.max(numbers.len() as u64 / 255));
        let (Bins::Numbers { edges, .. }, rows) = number_bins(&cells, cohort, None) else { unreachable!() };
        (edges, rows)
    }

    #[test]
    fn the_counted_rows_are_the_rows_between_the_edges() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(4);
        for (count, cohort) in [(0, 5), (3, 5), (200, 1), (700, 5), (50_000, 5), (50_000, 400)] {
            let draw = |_| if random.random_bool(0.3) { 0.0 } else { random.random_range(-9.0f32..9.0).exp() - 1.0 };
            let numbers: Vec<f32> = (0..count).map(draw).collect();
            let (edges, rows) = bins_of(&numbers, cohort);
            let mut expected = vec![0; edges.len() + 1];
            numbers.iter().for_each(|number| expected[edges.partition_point(|edge| edge < number)] += 1);
            assert_eq!(rows, expected);
            assert!(edges.len() <= MAX_EDGES && rows.iter().all(|&rows| rows >= cohort.min(count)));
            assert!(count < 50_000 || cohort > 5 || edges.len() > 240, "{} edges", edges.len());
        }
    }

    #[test]
    fn groups_are_counted_as_they_are_made() {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(5);
        let cells: Vec<Cell> =
            (0..300).map(|_| Cell { lowest: 0.0, highest: 0.0, rows: random.random_range(1..9) }).collect();
        let widths: Vec<f64> = cells.iter().map(|_| random.random()).collect();
        let steps = std::array::from_fn(|at| at as f64 / 2.0);
        for cohort in [1, 5, 40, 5_000] {
            let made = steps.map(|step| group_by_width(&cells, &widths, step, cohort).len());
            assert_eq!(count_groups(&cells, &widths, &steps, cohort), made);
        }
    }

    #[test]
    fn edges_lie_midway_between_whole_numbers() {
        let numbers: Vec<f32> = (0..400).map(|row| (row % 4) as f32).collect();
        assert_eq!(bins_of(&numbers, 5).0, [0.5, 1.5, 2.5]);
    }
}
