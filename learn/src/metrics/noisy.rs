//! Estimates, from a guarded job's noisy totals, those that an exact job would get.
//!
//! Noise in each of 3,000 cells of scores would bury a few hundred positives. So rows are counted in a few stretches of
//! cells, each chosen from the counts before it to hold enough rows, and are then spread over the cells again.

use jam_model::Thresholds;

use super::cells::{self, CELLS, MONEY_UNIT};
use super::resample::{BUCKETS, Totals};
use super::scored::{Ask, Limits};
use super::source::{Exchange, Tallying};
use crate::agreement::noisy::{Noise, share_out};
use crate::agreement::octaves;
use crate::guard::MOST_LOSS;

/// The first count has a stretch for each halving of a score's distance from 0 or 1.
const FIRST_STRETCH_CELLS: usize = 64;
/// From the highest scores down, the stretches that count all rows grow by this share of the rows above them.
const GROWTH: f64 = 0.15;
/// Nor does one hold more than this share of the rows, or of the positives.
const LARGEST_SHARE: f64 = 0.025;
/// The fewest rows in a stretch, in deviations of the noise.
const LEAST_ROWS: f64 = 8.0;

pub struct NoisyReader {
    noise: Noise,
    limits: Limits,
    /// The totals so far, as they were estimated.
    positive_rows: f64,
    rows: f64,
    weight: f64,
    loss: f64,
    rows_by_run: Vec<u64>,
    /// For each cell, its [terms](cells::count).
    cells: Vec<[f64; 5]>,
}

impl NoisyReader {
    /// Agrees on the limits.
    pub(super) fn new<E, F>(exchange: &mut Exchange<F>, weight_unit: f64, noise: Noise) -> Result<Self, E>
    where
        F: FnMut(Tallying) -> Result<Vec<i64>, E>,
    {
        let sizes = whole(&exchange.totals(Ask::Sizes)?);
        let [positives, negatives, stakes] = [0, 1, 2].map(|part| &sizes[part * octaves::CELLS..][..octaves::CELLS]);
        let negative_weight = octaves::top(negatives, noise).unwrap_or(weight_unit) as f32;
        let positive_weight = octaves::top(positives, noise).map_or(negative_weight, |top| top as f32);
        // With too few positives to tell, a small limit keeps noise from passing for money.
        let stake = octaves::top(stakes, noise).unwrap_or(0.0).max(weight_unit) as f32;
        let limits = *exchange.limits.insert(Limits { positive_weight, negative_weight, stake });
        let positive_rows = positives.iter().map(|&rows| noise.read(rows) as f64).sum();
        Ok(Self {
            noise,
            limits,
            positive_rows,
            rows: 0.0,
            weight: 0.0,
            loss: 0.0,
            rows_by_run: Vec::new(),
            cells: Vec::new(),
        })
    }

    pub(super) fn totals<E, F>(&mut self, ask: Ask, exchange: &mut Exchange<F>) -> Result<Vec<f64>, E>
    where
        F: FnMut(Tallying) -> Result<Vec<i64>, E>,
    {
        let noise = self.noise;
        let real = |counts: Vec<u64>| Vec::from_iter(counts.into_iter().map(|rows| rows as f64));
        Ok(match ask {
            Ask::Sizes | Ask::Hours(_) => {
                real(whole(&exchange.totals(ask)?).into_iter().map(|rows| noise.read(rows)).collect())
            }
            Ask::Overall => self.overall(&exchange.totals(ask)?),
            Ask::Days(ref runs) => {
                let of_runs: Vec<u64> = runs.iter().map(|&run| self.rows_by_run[usize::from(run)]).collect();
                let days = whole(&exchange.totals(ask)?);
                real(days.chunks(256).zip(of_runs).flat_map(|(days, rows)| noise.read_parts(days, rows)).collect())
            }
            Ask::Cells { with_money, review_cost, .. } => {
                let mut count = |with_money, starts: &[u16]| {
                    exchange.totals(Ask::Cells { with_money, review_cost, starts: Some(starts.to_vec()) })
                };
                self.find_rows(&mut count)?;
                self.find_positives(with_money, &mut count)?;
                self.cells.iter().flat_map(|terms| &terms[..cells::width(with_money)]).copied().collect()
            }
            Ask::Cards { day, previous, .. } => {
                // One day has few cards, so the stretches double in size from the top.
                let starts = self.cut(|above| above.max(4.0 * LEAST_ROWS * noise.0), f64::INFINITY);
                let found = exchange.totals(Ask::Cards { day, previous, starts: Some(starts.clone()) })?;
                let mut totals = vec![0.0; 3 * CELLS];
                for term in 0..3 {
                    starts
                        .iter()
                        .zip(not_negative(&found, term, 3))
                        .for_each(|(&start, total)| totals[3 * usize::from(start) + term] = total);
                }
                totals
            }
            Ask::Buckets { ref cuts, ref thresholds, review_cost, .. } => {
                let (cuts, thresholds) = (cuts.clone(), thresholds.clone());
                let mut totals = exchange.totals(ask)?;
                let outcome = totals.last_chunk_mut::<{ Ask::AFTER_BUCKETS }>().expect("the ask's length");
                self.settle_decisions(outcome, &thresholds.unwrap_or_default());
                self.buckets(totals, &cuts, review_cost)
            }
        })
    }

    fn overall(&mut self, totals: &[f64]) -> Vec<f64> {
        let (counts, noise) = (whole(totals), self.noise);
        self.rows = noise.read(counts[0]) as f64;
        self.weight = if self.rows > 0.0 { totals[1] } else { 0.0 };
        // A total that is lost in its noise must not pass for a flawless model's.
        self.loss = totals[2].max(noise.0 * f64::from(MOST_LOSS) * self.limits.weight() / 2.0);
        self.rows_by_run = counts[5..].iter().map(|&rows| noise.read_warily(rows)).collect();
        let leading =
            [self.rows, self.weight, self.loss, totals[3].min(self.weight).max(0.0), noise.read(counts[4]) as f64];
        leading.into_iter().chain(self.rows_by_run.iter().map(|&rows| rows as f64)).collect()
    }

    /// Gives each cell its rows, and all their weight as negatives.
    fn find_rows<E>(&mut self, count: &mut impl FnMut(bool, &[u16]) -> Result<Vec<f64>, E>) -> Result<(), E> {
        let starts: Vec<u16> = (0..CELLS as u16).step_by(FIRST_STRETCH_CELLS).collect();
        let counts: Vec<i64> = whole(&count(false, &starts)?).into_iter().step_by(3).collect();
        let rough = self.noise.read_parts(&counts, self.rows as u64);
        // A trace everywhere, so that a stretch that holds rows after all has cells to put them in.
        let cell = |&rows: &u64| [rows as f64 / FIRST_STRETCH_CELLS as f64 + 1e-9, 0.0, 0.0, 0.0, 0.0];
        self.cells = rough.iter().flat_map(|rows| [cell(rows); FIRST_STRETCH_CELLS]).collect();

        let (least, most) = (LEAST_ROWS * self.noise.0, LARGEST_SHARE * self.rows);
        let starts = self.cut(|above| (GROWTH * above).min(most).max(least), f64::INFINITY);
        let totals = count(false, &starts)?;
        let rows = not_negative(&totals, 0, 3);
        let weights = not_negative(&Vec::from_iter(totals.chunks(3).map(|terms| terms[1] + terms[2])), 0, 1);
        for ((cells, rows), weight) in cells::stretches(&starts).zip(rows).zip(weights) {
            // Whole rows, so that a cell with weight has a row.
            let whole_rows =
                share_out(rows.round() as u64, &Vec::from_iter(self.cells[cells.clone()].iter().map(|terms| terms[0])));
            for (terms, own) in self.cells[cells].iter_mut().zip(whole_rows) {
                (terms[0], terms[2]) = (own as f64, weight * own as f64 / rows.round().max(1.0));
            }
        }
        Ok(())
    }

    /// Makes some of that weight positive, and gives it its money.
    fn find_positives<E>(
        &mut self,
        with_money: bool,
        count: &mut impl FnMut(bool, &[u16]) -> Result<Vec<f64>, E>,
    ) -> Result<(), E> {
        let expected: f64 = (0..CELLS).map(|cell| self.expected(cell)).sum();
        let share = (LEAST_ROWS * self.noise.0 / self.positive_rows.max(1.0)).clamp(LARGEST_SHARE, 0.25);
        // The limit on rows is for a model whose scores say little of where the positives are.
        let starts = self.cut(|above| (3.0 * above).clamp(share * self.rows, 0.25 * self.rows), share * expected);
        let (totals, width) = (count(with_money, &starts)?, cells::width(with_money));
        let [positives, negatives] = [1, 2].map(|term| not_negative(&totals, term, width));
        let amounts = if with_money { not_negative(&totals, 3, width) } else { vec![0.0; starts.len()] };
        for (stretch, cells) in cells::stretches(&starts).enumerate() {
            let expected: f64 = cells.clone().map(|cell| self.expected(cell)).sum();
            let weight: f64 = self.cells[cells.clone()].iter().map(|terms| terms[2]).sum();
            let spent = if with_money { (amounts[stretch] - totals[stretch * width + 4]).max(0.0) } else { 0.0 };
            let shares: Vec<f64> =
                cells.clone().map(|cell| self.expected(cell) / expected.max(f64::MIN_POSITIVE)).collect();
            // The negatives are those that were counted, where the positives leave room for them.
            let room: Vec<f64> = cells
                .clone()
                .zip(&shares)
                .map(|(cell, share)| (self.cells[cell][2] - share * positives[stretch]).max(1e-6 * self.cells[cell][2]))
                .collect();
            let all_room = room.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            for ((terms, share), room) in self.cells[cells].iter_mut().zip(shares).zip(room) {
                let (amount, spent) = (share * amounts[stretch], spent * terms[2] / weight.max(f64::MIN_POSITIVE));
                *terms = [
                    terms[0],
                    share * positives[stretch],
                    negatives[stretch] * room / all_room,
                    amount,
                    amount - spent,
                ];
            }
        }
        Ok(())
    }

    /// The weight of positives that a cell's score promises.
    fn expected(&self, cell: usize) -> f64 {
        (self.cells[cell][1] + self.cells[cell][2]) * cells::middle(cells::lower_edge(cell))
    }

    /// The starts of stretches that each end, from the highest scores down, once they expect `most_expected` positives
    /// or have `most_rows`, which follow from the rows above them. The lowest takes what is left.
    fn cut(&self, most_rows: impl Fn(f64) -> f64, most_expected: f64) -> Vec<u16> {
        let (mut starts, mut above, mut rows, mut expected) = (Vec::new(), 0.0, 0.0, 0.0);
        for cell in (1..CELLS).rev() {
            rows += self.cells[cell][0];
            expected += self.expected(cell);
            let is_enough = rows >= most_rows(above) || expected >= most_expected;
            if is_enough && f64::min(rows, self.rows - above - rows) >= LEAST_ROWS * self.noise.0 {
                starts.push(cell as u16);
                (above, rows, expected) = (above + rows, 0.0, 0.0);
            }
        }
        starts.into_iter().chain([0]).rev().collect()
    }

    /// Makes each kind of row's counts by decision add up, with none for a decision that is never taken.
    fn settle_decisions(&self, outcome: &mut [f64], thresholds: &Thresholds) {
        let is_taken =
            [true, thresholds.review.is_some() || thresholds.by_amount.is_some(), thresholds.block.is_some()];
        let unit = self.unit_of_counts();
        for kind in 0..2 {
            let found = |decision: usize| if is_taken[decision] { outcome[2 * decision + kind].max(0.0) } else { 0.0 };
            let total = self.cells.iter().map(|cell| cell[1 + kind]).sum::<f64>() / unit;
            let counts = share_out(total.round() as u64, &[found(0) + 1e-9, found(1), found(2)]);
            counts
                .into_iter()
                .enumerate()
                .for_each(|(decision, count)| outcome[2 * decision + kind] = count as f64 * unit);
        }
    }

    /// Noise in each of 64 buckets would make every interval too wide. So the buckets are centred on the totals that are
    /// already known, and their spread is cut back to what sampling and those totals' own noise account for.
    fn buckets(&self, mut totals: Vec<f64>, cuts: &[f32], review_cost: Option<f64>) -> Vec<f64> {
        let width = Totals::LEADING + 2 * cuts.len();
        let (buckets, outcome) = totals.split_at_mut(BUCKETS * width);
        let saved = outcome.last().expect("the ask's length");
        let Limits { positive_weight, negative_weight, .. } = self.limits;
        let (weight, saving) = (self.limits.weight(), self.limits.saving(review_cost) / MONEY_UNIT);
        // Each with its total, the most that a row adds, and about what a typical row adds.
        let mut terms = vec![
            (self.weight, weight, weight),
            (self.loss, weight * f64::from(MOST_LOSS), weight),
            (*saved, saving, saving / 4.0),
        ];
        let mut stretches = vec![[0.0; 2]; cuts.len() + 1];
        for (cell, found) in self.cells.iter().enumerate() {
            let stretch = &mut stretches[cuts.partition_point(|&cut| cut > cells::lower_edge(cell))];
            *stretch = [stretch[0] + found[1], stretch[1] + found[2]];
        }
        let kinds = stretches[..cuts.len()]
            .iter()
            .flat_map(|totals| totals.iter().zip([positive_weight, negative_weight].map(f64::from)));
        terms.extend(kinds.map(|(&total, most)| (total, most, most)));
        for (term, (total, most, typical)) in terms.into_iter().enumerate() {
            let mean = buckets[term..].iter().step_by(width).sum::<f64>() / BUCKETS as f64;
            let spread: f64 = buckets[term..].iter().step_by(width).map(|own| (own - mean).powi(2)).sum();
            let noise = (self.noise.0 * most).powi(2);
            // The spread is itself uncertain, so only a clear excess over the noise counts as that of linked rows.
            let sampling = (spread - 1.4 * BUCKETS as f64 * noise).max(total.abs() * typical);
            let own_noise = if term < Totals::LEADING { noise } else { sampling.min(noise) / 4.0 };
            let scale = ((sampling + own_noise) / spread.max(f64::MIN_POSITIVE)).sqrt().min(1.0);
            buckets[term..]
                .iter_mut()
                .step_by(width)
                .for_each(|own| *own = total / BUCKETS as f64 + scale * (*own - mean));
        }
        totals
    }

    /// Weights are reported in whole multiples of this, so that rows that weigh 1 are counted in whole numbers.
    fn unit_of_counts(&self) -> f64 {
        self.limits.positive_weight.min(self.limits.negative_weight).min(1.0).into()
    }
}

fn whole(totals: &[f64]) -> Vec<i64> {
    totals.iter().map(|total| total.round() as i64).collect()
}

/// One `term` of each stretch's `width` totals, with none below 0. Raising each to 0 would add up to a bias, so it is
/// the running total from the highest stretch down that is made to rise, by pooling adjacent violators (Ayer et al., 1955).
fn not_negative(totals: &[f64], term: usize, width: usize) -> Vec<f64> {
    let (mut pools, mut running): (Vec<(f64, usize)>, f64) = (Vec::new(), 0.0);
    for stretch in totals.chunks(width).rev() {
        running += stretch[term];
        let mut pool = (running, 1);
        while let Some(earlier) = pools.pop_if(|earlier| earlier.0 / earlier.1 as f64 > pool.0 / pool.1 as f64) {
            pool = (pool.0 + earlier.0, pool.1 + earlier.1);
        }
        pools.push(pool);
    }
    let rising = pools.into_iter().flat_map(|(sum, count)| std::iter::repeat_n((sum / count as f64).max(0.0), count));
    let mut steps: Vec<f64> = rising.scan(0.0, |last, level| Some(level - std::mem::replace(last, level))).collect();
    steps.reverse();
    steps
}
