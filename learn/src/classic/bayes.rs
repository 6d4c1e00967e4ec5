//! Naive Bayes over coarse cells of each feature.
//!
//! A class's count in a cell would give away rows if it were small: a class of one row would spell that row out. So
//! for each class, cells are joined or emptied until every count is 0 or at least `cohort`, and the table is made from
//! those counts alone. A class of under `cohort` rows gets no entries. In a guarded job the counts first get the
//! noise of one row.

use std::ops::Range;

use jam_model::forms::{AdditiveTable, Fitted, Form, Term};
use jam_model::math;
use jam_table::bins::{BLOCK_ROWS, Feature};

use super::cells::cells_of_bins;
use super::histogram::{Column, Histogram, Row};
use super::{direct, logs, prior, rows_within};
use crate::{Context, Examples, Learner, Secret};

pub const LEARNER: Learner = Learner {
    name: "bayes",
    about: "naive Bayes",
    settings: &[],
    has_leaves: false,
    is_baseline: false,
    method: direct!(fit, |shape| rows_within(1_000_000, shape)),
};

/// Added to the weight found in a cell and to the weight expected there.
const SMOOTHING: f32 = 0.5;
/// Past this many entries the weakest terms are left out, since every site is sent the table.
const MOST_ENTRIES: usize = 200_000;
/// The blocks of rows on which the temperature is fitted.
const TEMPERING_BLOCKS: usize = 8;

fn fit(examples: &Examples<'_>, context: &Context<'_>) -> Option<Form> {
    let mut table = untempered(examples, context.cohort.max(1), context.secret);
    let temperature = temperature(&table, examples);
    table.terms.iter_mut().flat_map(|term| &mut term.logits).for_each(|logit| *logit *= temperature);
    Some(Form::Additive(table))
}

pub(super) fn untempered(examples: &Examples<'_>, cohort: u32, secret: Option<Secret>) -> AdditiveTable {
    let (rows, prior) = (Row::all(examples), prior(&examples.class_weights()));
    let width = (1.5 / math::exp(math::ln(rows.len() as f32) / 4.0)).max(0.2);

    let mut histogram = Histogram::new(prior.len());
    let mut noise = secret.map(|secret| secret.with("counts").noise());
    let most_weight = examples.weights.iter().copied().fold(1.0, f32::max);
    let measure = |column: &Column| {
        let feature = &examples.shape.features[column.feature as usize];
        let cells = cells_of_bins(feature, width);
        histogram.fill(column, &rows, prior.len());
        let groups = |class| {
            let mut groups = single_cells(&histogram, class, feature, &cells);
            if let Some(noise) = noise.as_mut().filter(|_| groups.iter().any(|group| group.rows > 0)) {
                groups.iter_mut().for_each(|group| group.add_noise(noise() as f32, most_weight));
            }
            protected(groups, feature.is_ordered(), cohort)
        };
        let groups: Vec<Vec<Group>> = (0..prior.len()).map(groups).collect();
        let mut by_cell = log_ratios(&groups, feature, &cells);
        let information = |(groups, by_cell): (&Vec<Group>, &Vec<f32>)| -> f32 {
            groups.iter().map(|group| group.weight * by_cell[group.cells.start]).sum()
        };
        let information = groups.iter().zip(&by_cell).map(information).sum::<f32>();
        if feature.is_ordered() {
            let trust = trust(&groups, information);
            by_cell.iter_mut().flatten().for_each(|entry| *entry *= trust);
        }
        (information, column.feature, cells, by_cell)
    };
    let mut measured: Vec<_> = Column::all(examples).iter().map(measure).collect();
    measured.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut terms, mut entries) = (Vec::new(), 0);
    for (_, feature, cells, by_cell) in measured {
        let logits: Vec<f32> = by_cell.iter().flat_map(|by_cell| cells.iter().map(|&cell| by_cell[cell])).collect();
        entries += logits.len();
        terms.push(Term { feature, logits });
        if entries >= MOST_ENTRIES {
            break;
        }
    }
    AdditiveTable { base: logs(&prior), terms }
}

/// The share of a number's `information` that chance does not explain (after James and Stein 1961). Chance gives half
/// a nat for each free count, which over many cells of many columns would drown the rest.
fn trust(classes: &[Vec<Group>], information: f32) -> f32 {
    let counts: Vec<usize> =
        classes.iter().map(|groups| groups.iter().filter(|group| group.rows > 0).count()).collect();
    let free = counts.iter().map(|count| count.saturating_sub(1));
    let by_chance = 0.5 * (free.clone().sum::<usize>() - free.max().unwrap_or(0)) as f32;
    (1.0 - by_chance / information.max(1e-6)).max(0.0)
}

/// One class's rows in a run of cells.
#[derive(Clone, Debug, PartialEq)]
struct Group {
    cells: Range<usize>,
    /// Of all sites' rows.
    share: f32,
    rows: u32,
    weight: f32,
}

impl Group {
    fn add_noise(&mut self, rows: f32, most_weight: f32) {
        self.weight = (self.weight + rows * most_weight).max(0.0);
        self.rows = if self.weight > 0.0 { (self.rows as f32 + rows).round() as u32 } else { 0 };
        if self.rows == 0 {
            self.weight = 0.0;
        }
    }
}

fn single_cells(histogram: &Histogram, class: usize, feature: &Feature, cells: &[usize]) -> Vec<Group> {
    let empty = |cell| Group { cells: cell..cell + 1, share: 0.0, rows: 0, weight: 0.0 };
    let mut groups: Vec<Group> = (0..=cells[cells.len() - 1]).map(empty).collect();
    for ((&cell, share), bin) in cells.iter().zip(&feature.shares).zip(0..=u8::MAX) {
        groups[cell].share += share;
        groups[cell].rows += histogram.class_rows(class, bin);
        groups[cell].weight += histogram.class_weight(class, bin);
    }
    groups
}

/// Groups that each hold no rows or at least `cohort`. Thin runs of numbers join a neighbour. Rows in any other thin
/// cell are counted in the fullest one, or not at all if that is thin too.
fn protected(mut groups: Vec<Group>, is_ordered: bool, cohort: u32) -> Vec<Group> {
    let is_thin = |group: &Group| (1..cohort).contains(&group.rows);
    if is_ordered {
        let class_rows: u32 = groups.iter().map(|group| group.rows).sum();
        while groups.len() > 2 {
            // A gap that chance would explain is no gap.
            let must_join =
                |group: &Group| is_thin(group) || group.rows == 0 && group.share * (class_rows as f32) < 2.0;
            let thinnest = (1..groups.len()).filter(|&at| must_join(&groups[at])).min_by_key(|&at| groups[at].rows);
            let Some(at) = thinnest else { break };
            let joins_lower = at + 1 == groups.len() || at > 1 && groups[at - 1].rows <= groups[at + 1].rows;
            let lower = at - usize::from(joins_lower);
            let (upper, lower) = (groups.remove(lower + 1), &mut groups[lower]);
            lower.cells.end = upper.cells.end;
            lower.share += upper.share;
            lower.rows += upper.rows;
            lower.weight += upper.weight;
        }
    }
    let (mut rows, mut weight) = (0, 0.0);
    for thin in groups.iter_mut().filter(|group| is_thin(group)) {
        rows += std::mem::take(&mut thin.rows);
        weight += std::mem::take(&mut thin.weight);
    }
    if let Some(fullest) = groups.iter_mut().filter(|group| group.rows > 0).max_by_key(|group| group.rows) {
        fullest.rows += rows;
        fullest.weight += weight;
    }
    groups
}

/// Class by class and cell by cell, the log of the weight found over the weight expected if class did not matter.
fn log_ratios(classes: &[Vec<Group>], feature: &Feature, cells: &[usize]) -> Vec<Vec<f32>> {
    let mut shares = vec![0.0; cells[cells.len() - 1] + 1];
    cells.iter().zip(&feature.shares).for_each(|(&cell, share)| shares[cell] += share);
    let mut margin = vec![0.0; shares.len()];
    for group in classes.iter().flatten() {
        for cell in group.cells.clone() {
            margin[cell] += group.weight * if group.share > 0.0 { shares[cell] / group.share } else { 1.0 };
        }
    }
    let total = margin.iter().sum::<f32>().max(f32::MIN_POSITIVE);
    let of_class = |groups: &Vec<Group>| {
        let class_share = groups.iter().map(|group| group.weight).sum::<f32>() / total;
        let entries = |group: &Group| {
            let expected = class_share * margin[group.cells.clone()].iter().sum::<f32>();
            std::iter::repeat_n(math::ln((group.weight + SMOOTHING) / (expected + SMOOTHING)), group.cells.len())
        };
        groups.iter().flat_map(entries).collect()
    };
    classes.iter().map(of_class).collect()
}

/// The factor of at most 1 on the terms that gives the lowest log loss. Columns that repeat each other make naive
/// Bayes far too sure, and a stack clips what is too sure.
fn temperature(table: &AdditiveTable, examples: &Examples<'_>) -> f32 {
    let classes = table.base.len();
    let plan = AdditiveTable { base: vec![0.0; classes], terms: table.terms.clone() }.compile();
    let blocks = examples.bins.block_count();
    let evidence_of = |index: usize| {
        let mut lanes = vec![[0.0; BLOCK_ROWS]; classes];
        plan.logits(examples.bins.block(index), &mut lanes);
        (index * BLOCK_ROWS, examples.bins.block(index).rows, lanes)
    };
    let evidence: Vec<_> = (0..blocks).step_by(blocks.div_ceil(TEMPERING_BLOCKS)).map(evidence_of).collect();

    let mut shares = vec![[0.0; BLOCK_ROWS]; classes];
    let mut slope = |temperature: f32| {
        let mut slope = 0.0;
        for (first, rows, lanes) in &evidence {
            for ((shares, lane), base) in shares.iter_mut().zip(lanes).zip(&table.base) {
                *shares = lane.map(|evidence| base + temperature * evidence);
            }
            math::softmax(&mut shares, *rows);
            for row in 0..*rows {
                let expected: f32 = shares.iter().zip(lanes).map(|(shares, lane)| shares[row] * lane[row]).sum();
                let found = lanes[usize::from(examples.labels[first + row])][row];
                slope += examples.weights[first + row] * (expected - found);
            }
        }
        slope
    };
    // The loss is convex, so halving finds where its slope turns.
    let (mut low, mut high) = (0.0, 1.0);
    for _ in 0..7 {
        let middle = f32::midpoint(low, high);
        if slope(middle) > 0.0 { high = middle } else { low = middle }
    }
    high
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn every_count_is_zero_or_a_cohort(counts in prop::collection::vec(0..9u32, 2..20), is_ordered: bool) {
            let group = |(cell, &rows)| Group { cells: cell..cell + 1, share: 0.05, rows, weight: rows as f32 };
            let groups = protected(counts.iter().enumerate().map(group).collect(), is_ordered, 5);
            prop_assert!(groups.iter().all(|group| group.weight == 0.0 || group.weight >= 5.0));
            prop_assert!(groups.iter().flat_map(|group| group.cells.clone()).eq(0..counts.len()));
            let kept: u32 = groups.iter().map(|group| group.rows).sum();
            prop_assert!(kept == counts.iter().sum::<u32>() || kept == 0 && counts.iter().all(|&rows| rows < 5));
        }
    }
}
