//! Scored rows, and the totals that can be asked of them.

use jam_model::{Decision, LastDay, Thresholds, Unsound, require};
use jam_table::SideColumns;
use serde::{Deserialize, Serialize};

use super::cards::{Cards, Cut};
use super::cells::{self, MONEY_UNIT};
use super::resample::{BUCKETS, Totals, bucket_of};
use super::{Group, likeliest, loss};
use crate::fixed::{rounded, to_fixed};

/// More than a compact curve has.
const MOST_CUTS: usize = 256;
/// A larger amount is a code or a slip, and would overflow the sums over sites.
const LARGEST_AMOUNT: f32 = 1e13;

#[derive(Clone, Copy, Debug)]
pub struct ScoredRow {
    /// The probability of the positive class.
    pub score: f32,
    pub loss: f32,
    pub is_positive: bool,
    pub is_right: bool,
    pub weight: f32,
    /// NaN if it is missing.
    pub amount: f32,
    /// Since 1970.
    pub day: Option<u16>,
    /// Of that day.
    pub hour: u8,
    /// Rows with the same one are linked, as a card's are, and are resampled together.
    pub unit: u64,
}

impl ScoredRow {
    /// With a weight of 1, and no amount or day.
    pub fn new(probabilities: &[f32], label: usize, positive: Option<usize>, unit: u64) -> Self {
        Self {
            score: positive.map_or(0.0, |class| probabilities[class]),
            loss: loss(probabilities[label]) as f32,
            is_positive: positive == Some(label),
            is_right: likeliest(probabilities) == label,
            weight: 1.0,
            amount: f32::NAN,
            day: None,
            hour: 0,
            unit,
        }
    }

    /// With whatever `side` holds for `row`.
    pub fn beside(self, side: &SideColumns, row: usize) -> Self {
        Self {
            weight: side.weights.get(row).map_or(self.weight, |&weight| weight as f32),
            amount: side.amounts.get(row).map_or(self.amount, |&amount| amount as f32),
            day: side.times.get(row).and_then(|&time| LastDay::day_of(time)),
            hour: side.times.get(row).map_or(0, |time| (time / 3600.0).rem_euclid(24.0) as u8),
            unit: side.groups.get(row).copied().filter(|&group| group != SideColumns::NO_GROUP).unwrap_or(self.unit),
            ..self
        }
    }

    fn has_amount(&self) -> bool {
        self.amount.abs() <= LARGEST_AMOUNT
    }

    /// A refund, like a missing amount, puts nothing at stake.
    fn stake(&self) -> f64 {
        if self.has_amount() { self.amount.max(0.0).into() } else { 0.0 }
    }

    /// What an alert saves, after Stolfo et al. (2000): one on less than a review costs is not pursued.
    fn saving(&self, review_cost: Option<f64>) -> f64 {
        let recovered = if self.is_positive { self.stake() } else { 0.0 };
        review_cost.filter(|&cost| self.stake() > cost).map_or(0.0, |cost| f64::from(self.weight) * (recovered - cost))
    }

    pub(super) fn group(&self, review_cost: Option<f64>) -> Group {
        let group = Group::of(self.score, self.is_positive, self.weight.into());
        Group { amount: group.positives * self.stake(), saved: self.saving(review_cost), ..group }
    }
}

/// Each is answered by totals.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ask {
    /// Rows, weight, loss, the weight that is classed rightly, the rows without an amount, and those in each run of 256 days.
    Overall,
    /// The rows on each day of these runs.
    Days(Vec<u8>),
    /// The rows in each hour of these two days.
    Hours([u16; 2]),
    /// The rows in each cell of scores.
    Cells { with_money: bool, review_cost: Option<f64> },
    /// The cards of one day in each cell of scores.
    Cards { day: u16, previous: Option<Cut> },
    /// Each bucket's `Totals`, for the stretches that end at `cuts`; then each decision's positives and negatives.
    Buckets { salt: u32, cuts: Vec<f32>, thresholds: Option<Thresholds>, review_cost: Option<f64> },
}

impl Ask {
    pub fn length(&self) -> usize {
        match self {
            Self::Overall => 5 + 256,
            Self::Days(runs) => 256 * runs.len(),
            Self::Hours(_) => 2 * 24,
            Self::Cells { with_money, .. } => cells::length(*with_money),
            Self::Cards { .. } => cells::length(false),
            Self::Buckets { cuts, .. } => BUCKETS * (Totals::LEADING + 2 * cuts.len()) + 2 * Decision::ALL.len(),
        }
    }
}

pub struct Scored {
    pub(super) rows: Vec<ScoredRow>,
    cards: Option<Cards>,
}

impl Scored {
    pub fn new(rows: Vec<ScoredRow>) -> Self {
        Self { rows, cards: None }
    }

    /// For a site, which counts nothing if it has fewer than `cohort` rows. A row can be alone in a cell of the total,
    /// so amounts are rounded, lest an exact one identify it.
    pub fn at_site(mut rows: Vec<ScoredRow>, cohort: u32) -> Self {
        if rows.len() < cohort as usize {
            rows.clear();
        }
        rows.iter_mut().filter(|row| row.has_amount()).for_each(|row| row.amount = rounded(row.amount));
        Self::new(rows)
    }

    pub fn into_rows(self) -> Vec<ScoredRow> {
        self.rows
    }

    pub fn sums(&mut self, ask: &Ask, unit: f64) -> Result<Vec<i64>, Unsound> {
        match ask {
            Ask::Days(runs) => require(runs.is_sorted_by(|a, b| a < b), "it asks for days twice")?,
            Ask::Buckets { cuts, .. } => require(cuts.len() <= MOST_CUTS, "it cuts the scores too finely")?,
            _ => {}
        }
        Ok(self.totals(ask).into_iter().map(|total| to_fixed(total / unit)).collect())
    }

    pub(super) fn cards(&mut self, day: u16, previous: Option<Cut>) -> Vec<Group> {
        let cards = self.cards.take().filter(|_| previous.is_some());
        self.cards.insert(cards.unwrap_or_else(|| Cards::new(&self.rows))).on(day, previous)
    }

    pub(super) fn totals(&mut self, ask: &Ask) -> Vec<f64> {
        let days = || self.rows.iter().filter_map(|row| row.day).map(u16::to_be_bytes);
        let mut totals = vec![0.0; ask.length()];
        match ask {
            Ask::Overall => {
                for row in &self.rows {
                    let weight = f64::from(row.weight);
                    let (loss, right) = (weight * f64::from(row.loss), weight * f64::from(row.is_right));
                    add(&mut totals, [1.0, weight, loss, right, f64::from(!row.has_amount())]);
                }
                days().for_each(|[run, _]| totals[5 + usize::from(run)] += 1.0);
            }
            Ask::Days(runs) => {
                let place = |[run, day]: [u8; 2]| Some(256 * runs.binary_search(&run).ok()? + usize::from(day));
                days().filter_map(place).for_each(|place| totals[place] += 1.0);
            }
            Ask::Hours(days) => {
                for (hours, day) in totals.chunks_mut(24).zip(days) {
                    let rows = self.rows.iter().filter(|row| row.day == Some(*day));
                    rows.for_each(|row| hours[usize::from(row.hour.min(23))] += 1.0);
                }
            }
            Ask::Cells { with_money, review_cost } => {
                return cells::count(self.rows.iter().map(|row| row.group(*review_cost)), *with_money);
            }
            Ask::Cards { day, previous } => return cells::count(self.cards(*day, *previous).into_iter(), false),
            Ask::Buckets { salt, cuts, thresholds, review_cost } => {
                let width = Totals::LEADING + 2 * cuts.len();
                let (buckets, outcome) = totals.split_at_mut(BUCKETS * width);
                for row in &self.rows {
                    let (weight, kind) = (f64::from(row.weight), usize::from(!row.is_positive));
                    let decision = thresholds.as_ref().map_or(Decision::Allow, |own| own.decide(row.score, row.amount));
                    let saving = if decision == Decision::Allow { 0.0 } else { row.saving(*review_cost) };
                    let bucket = &mut buckets[width * bucket_of(row.unit, *salt)..][..width];
                    add(bucket, [weight, weight * f64::from(row.loss), saving / MONEY_UNIT]);
                    let stretch = cuts.partition_point(|&cut| cut > row.score);
                    bucket.get_mut(Totals::LEADING + 2 * stretch + kind).into_iter().for_each(|total| *total += weight);
                    outcome[2 * decision as usize + kind] += weight;
                }
            }
        }
        totals
    }
}

fn add<const N: usize>(totals: &mut [f64], terms: [f64; N]) {
    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
}
