//! Intervals from a bootstrap whose cost does not grow with the rows.
//!
//! A hash puts each row, or each group of linked rows, into one of 64 buckets, and whole buckets are resampled. Their
//! totals add up over sites, and two models that score the same rows get the same resamples, which pairs them.

use jam_model::{Estimate, vectorised};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::Group;
use super::cells::MONEY_UNIT;
use crate::hash::{derive_seed, mix};

pub(super) const BUCKETS: usize = 64;
const RESAMPLES: usize = 1000;
/// Resamples of fewer buckets that hold rows, or of fewer days, say little of their spread.
const LEAST_PARTS: usize = 5;

pub(super) fn bucket_of(unit: u64, salt: u32) -> usize {
    mix(mix(unit as u32 ^ salt) ^ (unit >> 32) as u32) as usize % BUCKETS
}

/// The totals of a bucket, or of many: weight, loss, money saved, and then the positives and negatives of each stretch
/// of the curve.
#[derive(Clone, Copy)]
pub(super) struct Totals<'a>(pub &'a [f64]);

impl Totals<'_> {
    pub const LEADING: usize = 3;

    pub fn log_loss(self) -> Option<f64> {
        (self.0[0] > 0.0).then(|| self.0[1] / self.0[0])
    }

    pub fn saved(self) -> f64 {
        self.0[2] * MONEY_UNIT
    }

    pub fn groups(self) -> Vec<Group> {
        let group =
            |pair: &[f64]| Group { positives: pair[0].max(0.0), negatives: pair[1].max(0.0), ..Group::default() };
        self.0[Self::LEADING..].chunks(2).map(group).collect()
    }
}

/// For each of `N` figures, how far it moved in each resample in which it is defined.
pub(super) fn resample<const N: usize>(
    parts: &[&[f64]],
    seed: u64,
    figures: impl Fn(&[f64]) -> [Option<f64>; N],
) -> [Shifts; N] {
    let mut shifts = [const { Shifts(Vec::new()) }; N];
    if parts.iter().filter(|part| part[0] > 0.0).count() < LEAST_PARTS {
        return shifts;
    }
    let mut totals = vec![0.0; parts[0].len()];
    let mut figures_of = |times: &[f64]| {
        add_up(parts, times, &mut totals);
        figures(&totals)
    };
    let mut times = vec![1.0; parts.len()];
    let whole = figures_of(&times);
    let mut random = Xoshiro256PlusPlus::seed_from_u64(derive_seed(seed, "resamples"));
    for _ in 0..RESAMPLES {
        times.fill(0.0);
        (0..parts.len()).for_each(|_| times[random.random_range(0..parts.len() as u32) as usize] += 1.0);
        for ((shifts, figure), whole) in shifts.iter_mut().zip(figures_of(&times)).zip(whole) {
            shifts.0.push(figure.zip(whole).map(|(figure, whole)| figure - whole));
        }
    }
    shifts
}

vectorised! {
    /// The totals of the parts, each taken so many `times`.
    fn add_up(parts: &[&[f64]], times: &[f64], totals: &mut [f64]) {
        totals.fill(0.0);
        for (part, &times) in parts.iter().zip(times).filter(|(_, times)| **times > 0.0) {
            totals.iter_mut().zip(*part).for_each(|(total, term)| *total += times * term);
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Shifts(Vec<Option<f64>>);

impl Shifts {
    /// The shifts of a difference between two figures on the same resamples.
    pub fn minus(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(own, other)| Some((*own)? - (*other)?)).collect())
    }

    /// With the 2.5% and 97.5% points.
    pub fn around(&self, value: f64) -> Estimate {
        let mut shifts: Vec<f64> = self.0.iter().flatten().copied().collect();
        shifts.sort_unstable_by(f64::total_cmp);
        let tail = shifts.len() / 40;
        let ends = || [shifts[tail].min(0.0), shifts[shifts.len() - 1 - tail].max(0.0)].map(|shift| value + shift);
        Estimate { value, interval: (shifts.len() >= RESAMPLES / 2).then(ends) }
    }

    /// The same, for a figure that lies between 0 and `most`.
    pub fn within(&self, value: f64, most: f64) -> Estimate {
        let interval = self.around(value).interval;
        Estimate { value, interval: interval.map(|ends| ends.map(|end| end.clamp(0.0, most))) }
    }

    /// The same, for a share of so many `trials`. No resample holds a miss that the rows lack, so a share of 0 or 1 gets
    /// at least the exact binomial interval.
    pub fn of_share(&self, value: f64, trials: f64) -> Estimate {
        const ROUNDING: f64 = 1e-9;
        let least_of_all = 0.025f64.powf(1.0 / trials.max(1.0));
        let widened = |[low, high]: [f64; 2]| match value {
            ..ROUNDING => [low, high.max(1.0 - least_of_all)],
            _ if value > 1.0 - ROUNDING => [low.min(least_of_all), high],
            _ => [low, high],
        };
        Estimate { value, interval: self.within(value, 1.0).interval.map(widened) }
    }
}
