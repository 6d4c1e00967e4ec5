//! The few figures that a site gives of its own rows.

use jam_model::{Estimate, Loss, Rules, SitePrecision};

use super::figures::{Measured, Ranking, Request};
use super::scored::Scored;
use super::{Curve, Cutoffs, Group, ScoredRow, average_precision, cells, curve};
use crate::Secret;

/// Fewer rows say too little about a site, and too much about its rows.
const LEAST_ROWS: usize = 30;
/// For an average precision, or for thresholds.
const LEAST_OF_A_KIND: usize = 10;
/// With fewer rows, those of all sites are a better guide to a site's thresholds.
const LEAST_ROWS_FOR_THRESHOLDS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    /// `None` if the site fitted no member of its own.
    pub alone: Option<Loss>,
    pub together: Loss,
    /// The loss alone less the loss together.
    pub gain: Option<Estimate>,
    /// `None` if the site has too few rows of either kind.
    pub average_precision: Option<SitePrecision>,
    /// `None` unless it was asked for them, and has the rows to choose on.
    pub cutoffs: Option<Cutoffs>,
}

/// Two models on the same rows, and the thresholds of `together` under `rules`. `None` if the rows are too few. There
/// is a `secret` in a guarded job.
pub fn compare(
    together: Vec<ScoredRow>,
    alone: Option<Vec<ScoredRow>>,
    rules: Option<&Rules>,
    seed: u64,
    cohort: u32,
    secret: Option<Secret>,
) -> Option<Comparison> {
    let counted = || together.iter().filter(|row| row.weight > 0.0);
    let (rows, positives) = (counted().count(), counted().filter(|row| row.is_positive).count());
    if rows < LEAST_ROWS.max(cohort as usize) {
        return None;
    }
    let has_both_kinds = positives.min(rows - positives) >= LEAST_OF_A_KIND.max(cohort as usize);
    // On the grid, so that a threshold is no row's own score.
    let groups = |rows: &[ScoredRow]| -> Option<Vec<Group>> {
        has_both_kinds.then(|| cells::groups(&cells::count(rows.iter().map(|row| row.group(None)), true)))
    };
    let (own_groups, precision_alone) =
        (groups(&together), alone.as_deref().and_then(groups).and_then(average_precision));
    let measure = |rows: Vec<ScoredRow>| {
        let (mut scored, request) = (Scored::new(rows), Request { seed, ..Request::default() });
        let Ok(ranking) = Ranking::of(&mut scored, false, &request);
        let Ok(measured) = ranking?.measure(&mut scored, &request);
        Some(measured)
    };
    let (together, alone) = (measure(together)?, alone.and_then(measure));
    let loss =
        |measured: &Measured| Some(Loss { log_loss: measured.log_loss.value, interval: measured.log_loss.interval? });
    let choose = |(rules, groups): (&Rules, &Vec<Group>)| {
        Curve { points: curve::compact(groups, cohort), days: together.full_days }.cutoffs(rules).ok()
    };
    let mut comparison = Comparison {
        together: loss(&together)?,
        alone: alone.as_ref().and_then(loss),
        gain: alone.map(|alone| alone.minus(&together).log_loss),
        average_precision: (own_groups.as_ref().and_then(average_precision))
            .map(|together| SitePrecision { alone: precision_alone, together }),
        cutoffs: rules.filter(|_| rows >= LEAST_ROWS_FOR_THRESHOLDS).zip(own_groups.as_ref()).and_then(choose),
    };
    secret.into_iter().for_each(|secret| blur(&mut comparison, rows, positives, secret));
    Some(comparison)
}

/// Two exact means that differ in one row would give that row's score. Each total of losses gets a nat of noise.
fn blur(comparison: &mut Comparison, rows: usize, positives: usize, secret: Secret) {
    let mut noise = secret.with("comparison").noise();
    let mut shift = |value: &mut f64, interval: Option<&mut [f64; 2]>, to: Option<f64>| {
        let shifted = to.unwrap_or_else(|| (*value + noise() / rows as f64).abs());
        for (end, side) in interval.into_iter().flatten().zip([-1.0, 1.0]) {
            *end = shifted + side * (*end - *value + noise() / rows as f64).abs();
        }
        *value = shifted;
    };
    let Comparison { alone, together, gain, average_precision, .. } = comparison;
    for loss in alone.iter_mut().chain([&mut *together]) {
        shift(&mut loss.log_loss, Some(&mut loss.interval), None);
        loss.interval[0] = loss.interval[0].max(0.0);
    }
    if let (Some(gain), Some(alone)) = (gain, alone) {
        shift(&mut gain.value, gain.interval.as_mut(), Some(alone.log_loss - together.log_loss));
    }
    for precision in average_precision.iter_mut().flat_map(|both| both.alone.iter_mut().chain([&mut both.together])) {
        *precision = (*precision + noise() / (2 * positives) as f64).clamp(0.0, 1.0);
    }
}
