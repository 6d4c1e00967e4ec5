//! Figures of a ranking. Each takes its groups from the highest score to the lowest, and never splits a tie.

use std::borrow::Borrow;
use std::ops::AddAssign;

use jam_model::{Calibration, CalibrationBin};
use rayon::prelude::*;

/// Rows that share a score, or a narrow range of scores.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Group {
    /// No row's is lower.
    pub score: f32,
    pub rows: u32,
    /// By weight, as is all that follows.
    pub positives: f64,
    pub negatives: f64,
    /// The amount of the positives.
    pub amount: f64,
    /// By alerting on every row.
    pub saved: f64,
}

impl Group {
    pub(super) fn of(score: f32, is_positive: bool, weight: f64) -> Self {
        let (positives, negatives) = if is_positive { (weight, 0.0) } else { (0.0, weight) };
        Self { score, rows: 1, positives, negatives, ..Self::default() }
    }

    pub fn weight(&self) -> f64 {
        self.positives + self.negatives
    }
}

impl AddAssign<&Self> for Group {
    /// `lower` has no higher score.
    fn add_assign(&mut self, lower: &Self) {
        self.score = lower.score;
        self.rows = self.rows.saturating_add(lower.rows);
        self.positives += lower.positives;
        self.negatives += lower.negatives;
        self.amount += lower.amount;
        self.saved += lower.saved;
    }
}

pub(super) fn total(groups: &[Group]) -> Group {
    let mut total = Group::default();
    groups.iter().for_each(|group| total += group);
    total
}

/// How many rows are positive, whatever they weigh. It is an estimate where rows of unequal weights tie.
pub(super) fn positive_rows(groups: &[Group]) -> f64 {
    groups.iter().map(|group| f64::from(group.rows) * group.positives / group.weight()).sum()
}

/// A score's place among all floats, from the highest.
fn place(score: f32) -> u32 {
    let bits = score.to_bits();
    if score.is_sign_negative() { bits } else { i32::MAX.cast_unsigned() - bits }
}

/// Tied rows keep their order, so that weights add up alike with any number of threads.
pub(super) fn grouped(rows: usize, score: impl Fn(usize) -> f32, group: impl Fn(usize) -> Group + Sync) -> Vec<Group> {
    // Whole numbers sort several times quicker than rows do.
    let numbers = 0..u32::try_from(rows).expect("memory holds fewer rows");
    let mut keys: Vec<u64> = numbers.map(|row| u64::from(place(score(row as usize))) << 32 | u64::from(row)).collect();
    keys.par_sort_unstable();
    let mut groups: Vec<Group> = keys.par_iter().with_min_len(4096).map(|&key| group(key as u32 as usize)).collect();
    groups.dedup_by(|lower, total| {
        let is_tied = lower.score == total.score;
        if is_tied {
            *total += &*lower;
        }
        is_tied
    });
    groups.retain(|group| group.weight() > 0.0);
    groups
}

/// The groups of rows given as (score, is positive).
pub fn groups_by_score(rows: impl IntoIterator<Item = (f32, bool)>) -> Vec<Group> {
    let rows = Vec::from_iter(rows);
    grouped(rows.len(), |row| rows[row].0, |row| Group::of(rows[row].0, rows[row].1, 1.0))
}

/// The precision at each threshold, weighted by the recall that it adds, with no interpolation. `None` without positives.
pub fn average_precision(groups: impl IntoIterator<Item = impl Borrow<Group>>) -> Option<f64> {
    let (mut caught, mut flagged, mut sum) = (0.0, 0.0, 0.0);
    for group in groups {
        let Group { positives, negatives, .. } = *group.borrow();
        caught += positives;
        flagged += positives + negatives;
        if positives > 0.0 {
            sum += positives * caught / flagged;
        }
    }
    (caught > 0.0).then(|| sum / caught)
}

/// The chance that a positive row outscores a negative one, with a tie counting half. `None` without both kinds.
pub fn roc_auc(groups: impl IntoIterator<Item = impl Borrow<Group>>) -> Option<f64> {
    let (mut all_positives, mut all_negatives, mut wins) = (0.0, 0.0, 0.0);
    for group in groups {
        let Group { positives, negatives, .. } = *group.borrow();
        wins += negatives * (all_positives + positives / 2.0);
        all_positives += positives;
        all_negatives += negatives;
    }
    (all_positives > 0.0 && all_negatives > 0.0).then(|| wins / (all_positives * all_negatives))
}

/// Whether `part` is at most `share` of `whole`, with room for the rounding of that product.
pub(super) fn is_within(part: f64, share: f64, whole: f64) -> bool {
    part <= share * whole * (1.0 + 1e-12)
}

/// The highest recall with a false-positive rate of at most `rate`, and the rate that it takes.
pub(super) fn recall_at(groups: &[Group], rate: f64) -> Option<(f64, f64)> {
    let all = total(groups);
    let (mut passed, mut best) = (Group::default(), Group::default());
    for group in groups {
        passed += group;
        if !is_within(passed.negatives, rate, all.negatives) {
            break;
        } else if group.positives > 0.0 {
            best = passed;
        }
    }
    let has_both = all.positives > 0.0 && all.negatives > 0.0;
    has_both.then(|| (best.positives / all.positives, best.negatives / all.negatives))
}

/// The groups that fill the first `places`, each with the share of it that fits.
pub(super) fn leading(groups: &[Group], mut places: f64) -> impl Iterator<Item = (&Group, f64)> {
    groups.iter().filter(|group| group.weight() > 0.0).map_while(move |group| {
        let share = (places / group.weight()).min(1.0);
        places -= group.weight();
        (share > 0.0).then_some((group, share))
    })
}

/// A tie across the cut adds its share of positives for each place that is left.
pub(super) fn positives_among(groups: &[Group], places: f64) -> f64 {
    leading(groups, places).fold(0.0, |sum, (group, share)| sum + share * group.positives)
}

pub(super) fn precision_at(groups: &[Group], k: f64) -> Option<f64> {
    let places = k.min(total(groups).weight());
    (places > 0.0).then(|| positives_among(groups, places) / places)
}

/// Among the highest `share` of the rows, in at most ten bins of about equal weight and at least `least_rows` rows.
/// `mean_score` is that of a group.
pub(super) fn calibration(groups: &[Group], share: f64, least_rows: u32, mean_score: fn(f32) -> f64) -> Calibration {
    const BINS: f64 = 10.0;
    let places = share * total(groups).weight();
    let taken = leading(groups, places).count().max(enough(groups, least_rows));
    let (groups, mut bins) = (&groups[..taken], Vec::new());
    let all = total(groups);
    let (mut passed, mut bin, mut expected, mut tenths) = (Group::default(), Group::default(), 0.0, 0.0);
    for (index, group) in groups.iter().enumerate() {
        passed += group;
        bin += group;
        expected += group.weight() * mean_score(group.score);
        let tenths_now = (BINS * passed.weight() / all.weight() + 1e-9).floor();
        let may_end = bin.rows.min(all.rows - passed.rows) >= least_rows;
        if index + 1 == groups.len() || tenths_now > tenths && may_end {
            let weight = bin.weight();
            bins.push(CalibrationBin { weight, score: expected / weight, observed: bin.positives / weight });
            (bin, expected, tenths) = (Group::default(), 0.0, tenths_now);
        }
    }
    let gaps: f64 = bins.iter().map(|bin| bin.weight * (bin.score - bin.observed).abs()).sum();
    Calibration { error: gaps / all.weight(), bins }
}

/// How many groups it takes to reach `least_rows`, or all of them.
fn enough(groups: &[Group], least_rows: u32) -> usize {
    let mut passed = Group::default();
    let reaches = |group: &Group| {
        passed += group;
        passed.rows >= least_rows
    };
    groups.iter().position(reaches).map_or(groups.len(), |last| last + 1)
}
