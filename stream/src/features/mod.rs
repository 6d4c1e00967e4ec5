//! Window features: what each card or terminal did in the days up to a payment.

mod history;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::time::Duration;

use history::History;
use rayon::prelude::*;

const MICROSECONDS: f64 = 1e6;
/// An amount or a time past these is a placeholder, and would overflow its sum.
const MOST_AMOUNT: f64 = 1e19;
const MOST_SECONDS: f64 = 1e12;

#[derive(Clone, Debug)]
pub struct Plan {
    pub windows: Vec<Duration>,
    /// How long a label takes to be known. Without it there are no fraud rates.
    pub label_delay: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feature {
    SecondsSinceLast,
    Count,
    Mean,
    Ratio,
    FraudRate,
}

impl Feature {
    pub fn name(self) -> &'static str {
        match self {
            Self::SecondsSinceLast => "seconds_since_last",
            Self::Count => "count",
            Self::Mean => "mean",
            Self::Ratio => "ratio",
            Self::FraudRate => "fraud_rate",
        }
    }
}

impl Plan {
    /// A longer step forward, in microseconds, leaves every window behind, and may be a mistyped year.
    fn leap(&self) -> i64 {
        let reach = self.windows.iter().copied().max().unwrap_or_default() + self.label_delay.unwrap_or_default();
        reach.max(Duration::from_secs_f64(crate::LEAP_SECONDS)).as_micros() as i64
    }

    /// One key's features, each with the place of its window.
    pub fn columns(&self) -> Vec<(Feature, Option<usize>)> {
        let rate = self.label_delay.map(|_| Feature::FraudRate);
        let features = [Feature::Count, Feature::Mean, Feature::Ratio].into_iter().chain(rate);
        let in_window = |window| features.clone().map(move |feature| (feature, Some(window)));
        [(Feature::SecondsSinceLast, None)].into_iter().chain((0..self.windows.len()).flat_map(in_window)).collect()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Payment {
    /// In microseconds, so that a window's edge is exact.
    time: Option<i64>,
    amount: f64,
    is_fraud: Option<bool>,
}

impl Payment {
    /// NaN is missing.
    pub fn new(seconds: f64, amount: f64, is_fraud: Option<bool>) -> Self {
        let time = (seconds.abs() < MOST_SECONDS).then(|| (seconds * MICROSECONDS).round() as i64);
        Self { time, amount: if amount.abs() < MOST_AMOUNT { amount } else { f64::NAN }, is_fraud }
    }

    pub fn has_time(&self) -> bool {
        self.time.is_some()
    }
}

/// Follows times to see that they never go back.
#[derive(Default)]
pub struct Order {
    latest: Option<i64>,
    /// With this, one time that leaps so far ahead binds no later row.
    leap: Option<i64>,
    before_leap: Option<i64>,
}

impl Order {
    /// For rows that cannot be sorted, where one mistyped year must not make every later row late.
    pub fn forgiving(plan: &Plan) -> Self {
        Self { leap: Some(plan.leap()), ..Self::default() }
    }

    /// Whether the payment is no earlier than those that were admitted before it.
    pub fn admits(&mut self, payment: &Payment) -> bool {
        let Some(time) = payment.time else { return true };
        if let Some(before) = self.before_leap.take().filter(|_| payment.time < self.latest) {
            self.latest = Some(before);
        }
        self.before_leap = self.latest.filter(|latest| self.leap.is_some_and(|leap| time - latest > leap));
        let is_in_order = payment.time >= self.latest;
        self.latest = self.latest.max(payment.time);
        is_in_order
    }
}

fn dated(payments: &[Payment]) -> Vec<(i64, usize)> {
    payments.iter().enumerate().filter_map(|(row, payment)| Some((payment.time?, row))).collect()
}

/// The rows that have a time, earliest first. Rows of one time stay in the order given, or in its reverse if the rows
/// mostly run newest first.
fn chronology(payments: &[Payment]) -> Vec<(i64, usize)> {
    let mut rows = dated(payments);
    if rows.is_sorted() {
        return rows;
    }
    if rows.windows(2).map(|pair| (pair[1].0 - pair[0].0).signum()).sum::<i64>() < 0 {
        rows.reverse();
    }
    rows.par_sort_by_key(|&(time, _)| time);
    rows
}

pub struct Features {
    width: usize,
    histories: Vec<History>,
}

impl Features {
    pub fn new(plan: &Plan, key_columns: usize) -> Self {
        Self { width: plan.columns().len(), histories: (0..key_columns).map(|_| History::new(plan)).collect() }
    }

    /// For each column of `keys`, the [`Plan::columns`] of each payment in turn. They are NaN where they have no value,
    /// as all are for a payment with no key or no time.
    ///
    /// The payments may be in any order, but none may be earlier than one of an earlier call.
    pub fn add(&mut self, payments: &[Payment], keys: &[Vec<Option<Cow<'_, str>>>]) -> Vec<Vec<f32>> {
        self.add_rows(&chronology(payments), payments, keys)
    }

    /// The same for payments that an [`Order`] has admitted.
    pub fn add_in_order(&mut self, payments: &[Payment], keys: &[Vec<Option<Cow<'_, str>>>]) -> Vec<Vec<f32>> {
        self.add_rows(&dated(payments), payments, keys)
    }

    fn add_rows(
        &mut self,
        rows: &[(i64, usize)],
        payments: &[Payment],
        keys: &[Vec<Option<Cow<'_, str>>>],
    ) -> Vec<Vec<f32>> {
        let width = self.width;
        let features = |(history, keys): (&mut History, &Vec<Option<Cow<'_, str>>>)| {
            let mut features = vec![f32::NAN; payments.len() * width];
            for &(time, row) in rows {
                if let Some(key) = &keys[row] {
                    history.add(key, time, &payments[row], &mut features[row * width..][..width]);
                }
            }
            features
        };
        self.histories.par_iter_mut().zip(keys).map(features).collect()
    }
}
