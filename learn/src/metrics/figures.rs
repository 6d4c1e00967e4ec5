//! The figures of scored rows, wherever those are.

use jam_model::{AtK, Cost, Count, CurvePoint, Estimate, Figures, Money, Outcome, RecallAt, Thresholds};
use serde::{Deserialize, Serialize};

use super::cards::Cut;
use super::cells::MONEY_UNIT;
use super::ranking::{calibration, leading, positive_rows, positives_among, precision_at, recall_at, total};
use super::resample::{BUCKETS, Shifts, Totals, resample};
use super::scored::{Ask, Scored};
use super::source::Source;
use super::{Curve, Group, ScoredRow, average_precision, curve, roc_auc};
use crate::hash::salt;

const FALSE_POSITIVE_RATES: [f64; 2] = [0.001, 0.01];
const TOP_SHARE: f64 = 0.01;
/// Card precision takes a round trip for each day, so it covers the latest year of them.
const MOST_CARD_DAYS: usize = 366;

#[derive(Clone, Debug)]
pub struct Request {
    /// How many of the highest rows, and of each day's highest cards, are checked.
    pub k: u32,
    pub seed: u64,
    pub cost: Option<Cost>,
    pub thresholds: Option<Thresholds>,
    /// Whether the rows' units are cards.
    pub by_card: bool,
    /// The fewest rows that a step of the curve, or a bin of the calibration, may describe.
    pub cohort: u32,
}

impl Default for Request {
    fn default() -> Self {
        Self { k: 100, seed: 0, cost: None, thresholds: None, by_card: false, cohort: 1 }
    }
}

impl Request {
    fn review_cost(&self) -> Option<f64> {
        self.cost.as_ref().map(|cost| cost.review_cost)
    }
}

/// Exact figures. `None` unless there are rows of both kinds.
pub fn figures(rows: Vec<ScoredRow>, request: &Request) -> Option<Figures> {
    Measured::of_rows(rows, request)?.figures
}

/// With a point for every score.
pub fn curve_of(rows: Vec<ScoredRow>) -> Curve {
    let Ok(ranking) = Ranking::of(&mut Scored::new(rows), true, &Request::default());
    ranking.map(|ranking| Curve { points: curve::in_full(&ranking.groups), ..ranking.curve() }).unwrap_or_default()
}

/// The first look at some rows, from which thresholds can be chosen.
pub struct Ranking {
    rows: u64,
    rows_without_amount: u64,
    weight: f64,
    log_loss: f64,
    accuracy: f64,
    /// Those that have rows.
    days: Vec<u16>,
    full_days: Option<f64>,
    /// Empty unless there are rows of both kinds.
    groups: Vec<Group>,
    curve: Vec<CurvePoint>,
}

impl Ranking {
    /// `None` if no row has any weight.
    pub fn of<S: Source>(source: &mut S, has_positive: bool, request: &Request) -> Result<Option<Self>, S::Error> {
        let overall = source.totals(Ask::Overall)?;
        let (&[rows, weight, loss, right, without_amount], runs) =
            overall.split_first_chunk().expect("the ask's length");
        if weight <= 0.0 {
            return Ok(None);
        }
        let (mut days, mut groups) = (Vec::new(), Vec::new());
        let runs: Vec<u8> = occupied(0..=u8::MAX, runs);
        if !runs.is_empty() {
            let all_days = runs.iter().flat_map(|&run| (0..=u8::MAX).map(move |day| u16::from_be_bytes([run, day])));
            days = occupied(all_days, &source.totals(Ask::Days(runs.clone()))?);
        }
        if has_positive {
            groups = source.groups(Ask::Cells {
                with_money: request.cost.is_some(),
                review_cost: request.review_cost(),
                starts: None,
            })?;
        }
        if roc_auc(&groups).is_none() {
            groups.clear();
        }
        let full_days = full_days(source, &days)?;
        let curve = curve::compact(&groups, request.cohort);
        Ok(Some(Self {
            rows: rows as u64,
            rows_without_amount: without_amount as u64,
            weight,
            log_loss: loss / weight,
            accuracy: right / weight,
            days,
            full_days,
            groups,
            curve,
        }))
    }

    /// The compact curve, which is all that a model keeps.
    pub fn curve(&self) -> Curve {
        Curve { points: self.curve.clone(), days: self.full_days }
    }

    pub fn measure<S: Source>(self, source: &mut S, request: &Request) -> Result<Measured, S::Error> {
        let cuts: Vec<f32> = self.curve.iter().map(|point| point.threshold).collect();
        let (salt, thresholds) = (salt(request.seed, "buckets"), request.thresholds.clone());
        let totals = source.totals(Ask::Buckets { salt, cuts, thresholds, review_cost: request.review_cost() })?;
        let (buckets, outcome) = totals.split_last_chunk::<{ Ask::AFTER_BUCKETS }>().expect("the ask's length");
        let buckets: Vec<&[f64]> = buckets.chunks(buckets.len() / BUCKETS).collect();
        let k = f64::from(request.k);
        let of_groups = |groups: &[Group]| {
            let [strict, loose] = FALSE_POSITIVE_RATES.map(|rate| Some(recall_at(groups, rate)?.0));
            [average_precision(groups), roc_auc(groups), strict, loose, precision_at(groups, k)]
        };
        let [loss_shifts, saved_shifts, shifts @ ..] = resample(&buckets, request.seed, |totals| {
            let (totals, groups) = (Totals(totals), Totals(totals).groups());
            let [precision, area, strict, loose, at_k] = of_groups(&groups);
            [totals.log_loss(), Some(totals.saved()), precision, area, strict, loose, at_k]
        });
        let log_loss = loss_shifts.within(self.log_loss, f64::INFINITY);
        let positives = positive_rows(&self.groups);
        let rarer = positives.min(self.rows as f64 - positives);
        let in_top = leading(&self.groups, k).map(|(group, share)| share * f64::from(group.rows)).sum();
        let mut values = of_groups(&self.groups).into_iter().zip(&shifts);
        let estimates = [positives, rarer, positives, positives, in_top]
            .map(|trials| values.next().and_then(|(value, shifts)| Some(shifts.of_share(value?, trials))));

        let mut figures = None;
        if let [Some(average_precision), Some(roc_auc), Some(strict), Some(loose), Some(precision)] = estimates {
            let all = total(&self.groups);
            let recall = |(rate, recall): (f64, Estimate)| {
                Some(RecallAt { false_positive_rate: rate, reached: recall_at(&self.groups, rate)?.1, recall })
            };
            let [allow, review, block] =
                [0, 2, 4].map(|at| Count { positives: outcome[at], negatives: outcome[at + 1] });
            let saved = saved_shifts.around(outcome[Ask::AFTER_BUCKETS - 1] * MONEY_UNIT);
            let decides = request.thresholds.is_some();
            figures = Some(Figures {
                positives: all.positives,
                negatives: all.negatives,
                days: self.full_days.map(|_| self.days.len() as u32),
                full_days: self.full_days,
                log_loss,
                average_precision,
                roc_auc,
                recall_at: FALSE_POSITIVE_RATES.into_iter().zip([strict, loose]).filter_map(recall).collect(),
                precision_at_k: AtK { k: request.k, precision },
                card_precision_at_k: card_precision(source, &self.days, request)?,
                calibration: calibration(&self.groups, 1.0, request.cohort, S::mean_score),
                top_calibration: calibration(&self.groups, TOP_SHARE, request.cohort, S::mean_score),
                outcome: decides.then_some(Outcome { allow, review, block }),
                money: (request.cost.clone()).map(|cost| Money {
                    cost,
                    at_stake: all.amount,
                    rows_without_amount: self.rows_without_amount,
                    saved: decides.then_some(saved),
                }),
                curve: self.curve,
            });
        }
        let [precision_shifts, area_shifts, ..] = shifts;
        let shifts = [loss_shifts, precision_shifts, area_shifts, saved_shifts];
        Ok(Measured {
            rows: self.rows,
            weight: self.weight,
            log_loss,
            accuracy: self.accuracy,
            days: self.days,
            full_days: self.full_days,
            figures,
            shifts,
        })
    }
}

fn occupied<T>(places: impl Iterator<Item = T>, counts: &[f64]) -> Vec<T> {
    places.zip(counts).filter(|(_, count)| **count > 0.0).map(|(place, _)| place).collect()
}

/// The days, less the hours before the first row and after the last.
fn full_days<S: Source>(source: &mut S, days: &[u16]) -> Result<Option<f64>, S::Error> {
    let Some((&first, &last)) = days.first().zip(days.last()) else { return Ok(None) };
    let counts = source.totals(Ask::Hours([first, last]))?;
    let [early, late] = [&counts[..24], &counts[24..]].map(|counts| occupied(0..24u8, counts));
    let idle_hours = match (early.as_slice(), late.as_slice()) {
        // Dates without a time of day.
        ([0], [0]) => 0,
        ([start, ..], [.., end]) => start + (23 - end),
        _ => 0,
    };
    Ok(Some((days.len() as f64 - f64::from(idle_hours) / 24.0).max(1.0 / 24.0)))
}

/// Its interval is from resamples of the days.
fn card_precision<S: Source>(source: &mut S, days: &[u16], request: &Request) -> Result<Option<AtK>, S::Error> {
    if !request.by_card || days.is_empty() {
        return Ok(None);
    }
    let (k, mut previous, mut daily) = (f64::from(request.k), None, Vec::new());
    for &day in &days[days.len().saturating_sub(MOST_CARD_DAYS)..] {
        let groups = source.groups(Ask::Cards { day, previous, starts: None })?;
        daily.push([1.0, positives_among(&groups, k) / k]);
        previous = Some(Cut::at(&groups, k));
    }
    let parts: Vec<&[f64]> = daily.iter().map(|day| day.as_slice()).collect();
    let [shifts] = resample(&parts, request.seed, |totals| [Some(totals[1] / totals[0])]);
    let mean = daily.iter().map(|day| day[1]).sum::<f64>() / daily.len() as f64;
    Ok(Some(AtK { k: request.k, precision: shifts.of_share(mean, k * daily.len() as f64) }))
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measured {
    pub rows: u64,
    pub weight: f64,
    pub log_loss: Estimate,
    pub accuracy: f64,
    pub figures: Option<Figures>,
    /// Those that have rows, since 1970.
    #[serde(skip)]
    pub days: Vec<u16>,
    #[serde(skip)]
    pub(super) full_days: Option<f64>,
    /// In the order of a [`Difference`].
    #[serde(skip)]
    shifts: [Shifts; 4],
}

/// One model's figures less another's, with paired intervals.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Difference {
    pub log_loss: Estimate,
    pub average_precision: Option<Estimate>,
    pub roc_auc: Option<Estimate>,
    pub saved: Option<Estimate>,
}

impl Measured {
    /// `None` if no row has any weight.
    pub fn of_rows(rows: Vec<ScoredRow>, request: &Request) -> Option<Self> {
        let has_positive = rows.iter().any(|row| row.is_positive);
        let mut scored = Scored::new(rows);
        let Ok(ranking) = Ranking::of(&mut scored, has_positive, request);
        let Ok(measured) = ranking?.measure(&mut scored, request);
        Some(measured)
    }

    /// Both must be of the same rows, with the same seed.
    pub fn minus(&self, other: &Self) -> Difference {
        let between =
            |index: usize, own: f64, others: f64| self.shifts[index].minus(&other.shifts[index]).around(own - others);
        let of_figures = |index, figure: fn(&Figures) -> Option<Estimate>| {
            Some(between(index, figure(self.figures.as_ref()?)?.value, figure(other.figures.as_ref()?)?.value))
        };
        Difference {
            log_loss: between(0, self.log_loss.value, other.log_loss.value),
            average_precision: of_figures(1, |figures| Some(figures.average_precision)),
            roc_auc: of_figures(2, |figures| Some(figures.roc_auc)),
            saved: of_figures(3, |figures| figures.money.as_ref()?.saved),
        }
    }
}
