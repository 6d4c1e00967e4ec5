//! Scored rows, and the totals that can be asked of them.

use jam_model::{Decision, LastDay, Thresholds, Unsound, require};
use jam_table::SideColumns;
use serde::{Deserialize, Serialize};

use super::cards::{Cards, Cut};
use super::cells::{self, MONEY_UNIT};
use super::resample::{BUCKETS, Totals, bucket_of};
use super::{Group, likeliest, loss};
use crate::agreement::octaves;
use crate::fixed::to_fixed;
use crate::guard::{Layout, MOST_LOSS, Word};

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

/// The most that one row adds to the figures of a guarded job.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub positive_weight: f32,
    pub negative_weight: f32,
    /// A positive row's amount times its weight.
    pub stake: f32,
}

impl Limits {
    pub(super) fn weight(self) -> f64 {
        self.positive_weight.max(self.negative_weight).into()
    }

    /// Of what an alert saves or costs.
    pub(super) fn saving(self, review_cost: Option<f64>) -> f64 {
        f64::from(self.stake).max(self.weight() * review_cost.unwrap_or(0.0).abs())
    }

    fn apply(self, row: &mut ScoredRow) {
        row.weight = row.weight.min(if row.is_positive { self.positive_weight } else { self.negative_weight }).max(0.0);
        row.loss = row.loss.min(MOST_LOSS);
    }
}

/// Each is answered by totals.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Ask {
    /// In each octave: the weights of positive rows, those of the others, and the stakes.
    Sizes,
    /// Rows, weight, loss, the weight that is classed rightly, the rows without an amount, and those in each run of 256 days.
    Overall,
    /// The rows on each day of these runs.
    Days(Vec<u8>),
    /// The rows in each hour of these two days.
    Hours([u16; 2]),
    /// The rows in each cell of scores or, given the cells at which they start, in each stretch of cells.
    Cells { with_money: bool, review_cost: Option<f64>, starts: Option<Vec<u16>> },
    /// The same for the cards of one day.
    Cards { day: u16, previous: Option<Cut>, starts: Option<Vec<u16>> },
    /// Each bucket's `Totals`, for the stretches that end at `cuts`; then each decision's positives and negatives, and
    /// the money saved.
    Buckets { salt: u32, cuts: Vec<f32>, thresholds: Option<Thresholds>, review_cost: Option<f64> },
}

impl Ask {
    /// How many totals follow those of the buckets.
    pub(super) const AFTER_BUCKETS: usize = 2 * Decision::ALL.len() + 1;

    /// For totals in multiples of `unit`. Without `limits`, only the numbers of rows are bounded.
    pub fn layout(&self, unit: f64, limits: Option<Limits>) -> Layout {
        let word = |most: &dyn Fn(Limits) -> f64| Word::real_if(limits.map(|limits| most(limits) / unit));
        let (row, weight) = (Word::Real(1.0 / unit), word(&Limits::weight));
        let loss = word(&|limits| limits.weight() * f64::from(MOST_LOSS));
        let kinds = [word(&|limits| limits.positive_weight.into()), word(&|limits| limits.negative_weight.into())];
        let saving = |review_cost: &Option<f64>| word(&|limits| limits.saving(*review_cost) / MONEY_UNIT);
        let stretches = |starts: &Option<Vec<u16>>| starts.as_ref().map_or(cells::CELLS, Vec::len);
        match self {
            Self::Sizes => Layout::of([row], 3 * octaves::CELLS),
            Self::Overall => Layout::of([row, weight, loss, weight, row], 1).then([row], 256),
            Self::Days(runs) => Layout::of([row], 256 * runs.len()),
            Self::Hours(_) => Layout::of([row], 2 * 24),
            Self::Cells { with_money, review_cost, starts } => {
                let stake = word(&|limits| f64::from(limits.stake) / MONEY_UNIT);
                let terms = [row, kinds[0], kinds[1], stake, saving(review_cost)];
                Layout::of(&terms[..cells::width(*with_money)], stretches(starts))
            }
            Self::Cards { starts, .. } => Layout::of([row, kinds[0], kinds[1]], stretches(starts)),
            Self::Buckets { cuts, review_cost, .. } => {
                let bucket = [vec![weight, loss, saving(review_cost)], kinds.repeat(cuts.len())].concat();
                Layout::of(bucket, BUCKETS).then(kinds, Decision::ALL.len()).then([saving(review_cost)], 1)
            }
        }
    }
}

pub struct Scored {
    pub(super) rows: Vec<ScoredRow>,
    cards: Option<Cards>,
    /// Those that have been applied to the rows.
    limits: Option<Limits>,
}

impl Scored {
    pub fn new(rows: Vec<ScoredRow>) -> Self {
        Self { rows, cards: None, limits: None }
    }

    pub fn into_rows(self) -> Vec<ScoredRow> {
        self.rows
    }

    pub fn sums(&mut self, ask: &Ask, unit: f64, limits: Option<Limits>) -> Result<Vec<i64>, Unsound> {
        match ask {
            Ask::Days(runs) => require(runs.is_sorted_by(|a, b| a < b), "it asks for days twice")?,
            Ask::Buckets { cuts, .. } => require(cuts.len() <= MOST_CUTS, "it cuts the scores too finely")?,
            Ask::Cells { starts: Some(starts), .. } | Ask::Cards { starts: Some(starts), .. } => {
                let are_cells =
                    starts.first() == Some(&0) && starts.iter().all(|&start| usize::from(start) < cells::CELLS);
                require(are_cells && starts.is_sorted_by(|a, b| a < b), "its stretches of scores overlap")?;
            }
            _ => {}
        }
        if let Some(limits) = limits.filter(|&limits| self.limits != Some(limits)) {
            self.rows.iter_mut().for_each(|row| limits.apply(row));
            (self.cards, self.limits) = (None, Some(limits));
        }
        Ok(self.totals(ask).into_iter().map(|total| to_fixed(total / unit)).collect())
    }

    /// One row's, within any limit on its stake.
    fn group(&self, row: &ScoredRow, review_cost: Option<f64>) -> Group {
        let group = row.group(review_cost);
        let excess = self.limits.map_or(0.0, |limits| (group.amount - f64::from(limits.stake)).max(0.0));
        let most_saved = self.limits.map_or(f64::INFINITY, |limits| limits.saving(review_cost));
        Group { amount: group.amount - excess, saved: (group.saved - excess).min(most_saved).max(-most_saved), ..group }
    }

    pub(super) fn cards(&mut self, day: u16, previous: Option<Cut>) -> Vec<Group> {
        let cards = self.cards.take().filter(|_| previous.is_some());
        self.cards.insert(cards.unwrap_or_else(|| Cards::new(&self.rows))).on(day, previous)
    }

    pub(super) fn totals(&mut self, ask: &Ask) -> Vec<f64> {
        let days = || self.rows.iter().filter_map(|row| row.day).map(u16::to_be_bytes);
        let mut totals = vec![0.0; ask.layout(1.0, None).length()];
        match ask {
            Ask::Sizes => {
                let of_kind = |is_positive| self.rows.iter().filter(move |row| row.is_positive == is_positive);
                let weights = |is_positive| octaves::count(of_kind(is_positive).map(|row| row.weight.into()));
                let stakes = octaves::count(of_kind(true).map(|row| row.group(None).amount));
                return [weights(true), weights(false), stakes].concat().into_iter().map(|rows| rows as f64).collect();
            }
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
            Ask::Cells { with_money, review_cost, starts } => {
                let totals = cells::count(self.rows.iter().map(|row| self.group(row, *review_cost)), *with_money);
                return cells::gathered(totals, starts.as_deref());
            }
            Ask::Cards { day, previous, starts } => {
                return cells::gathered(
                    cells::count(self.cards(*day, *previous).into_iter(), false),
                    starts.as_deref(),
                );
            }
            Ask::Buckets { salt, cuts, thresholds, review_cost } => {
                let width = Totals::LEADING + 2 * cuts.len();
                let (buckets, outcome) = totals.split_at_mut(BUCKETS * width);
                for row in &self.rows {
                    let (weight, kind) = (f64::from(row.weight), usize::from(!row.is_positive));
                    let decision = thresholds.as_ref().map_or(Decision::Allow, |own| own.decide(row.score, row.amount));
                    let saving = if decision == Decision::Allow { 0.0 } else { self.group(row, *review_cost).saved };
                    let bucket = &mut buckets[width * bucket_of(row.unit, *salt)..][..width];
                    add(bucket, [weight, weight * f64::from(row.loss), saving / MONEY_UNIT]);
                    let stretch = cuts.partition_point(|&cut| cut > row.score);
                    bucket.get_mut(Totals::LEADING + 2 * stretch + kind).into_iter().for_each(|total| *total += weight);
                    outcome[2 * decision as usize + kind] += weight;
                    outcome[Ask::AFTER_BUCKETS - 1] += saving / MONEY_UNIT;
                }
            }
        }
        totals
    }
}

fn add<const N: usize>(totals: &mut [f64], terms: [f64; N]) {
    totals.iter_mut().zip(terms).for_each(|(total, term)| *total += term);
}
