//! The few figures that a site gives of its own rows.

use jam_model::{Loss, Rules, SitePrecision};

use super::figures::{Measured, Ranking, Request};
use super::scored::Scored;
use super::{Curve, Group, ScoredRow, average_precision, cells, curve};
use crate::protocol::Comparison;

/// Fewer rows say too little about a site, and too much about its rows.
const LEAST_ROWS: usize = 30;
/// For an average precision, or for thresholds.
const LEAST_OF_A_KIND: usize = 10;
/// With fewer rows, those of all sites are a better guide to a site's thresholds.
const LEAST_ROWS_FOR_THRESHOLDS: usize = 500;

/// Two models on the same rows, and the thresholds of `together` under `rules`. `None` if the rows are too few.
pub fn compare(
    together: Vec<ScoredRow>,
    alone: Option<Vec<ScoredRow>>,
    rules: Option<&Rules>,
    seed: u64,
    cohort: u32,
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
    Some(Comparison {
        together: loss(&together)?,
        alone: alone.as_ref().and_then(loss),
        gain: alone.map(|alone| alone.minus(&together).log_loss),
        average_precision: (own_groups.as_ref().and_then(average_precision))
            .map(|together| SitePrecision { alone: precision_alone, together }),
        cutoffs: rules.filter(|_| rows >= LEAST_ROWS_FOR_THRESHOLDS).zip(own_groups.as_ref()).and_then(choose),
    })
}
