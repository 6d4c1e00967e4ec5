//! Boosting or `--weight` can put nearly all of a class's weight on one row. A table or a linear model would then spell
//! that row out, however many rows it counted.

use crate::examples::{Examples, rows_by_class};

/// Weights under which no row has over 1 / `cohort` of its class's total, or `None` if that already holds. The totals
/// stay as they are.
pub(crate) fn spread_weights(examples: &Examples<'_>, cohort: usize) -> Option<Vec<f32>> {
    let totals = examples.class_weights();
    let mut rows = examples.labels.iter().zip(&examples.weights);
    if rows.all(|(&label, &weight)| f64::from(weight) * cohort as f64 <= totals[usize::from(label)]) {
        return None;
    }
    let mut weights = examples.weights.clone();
    for (rows, total) in rows_by_class(examples).iter().zip(totals) {
        let own = || rows.iter().map(|&row| f64::from(examples.weights[row as usize]));
        let cap = cap(own().collect(), cohort);
        let scale = total / own().map(|weight| weight.min(cap)).sum::<f64>();
        rows.iter().zip(own()).for_each(|(&row, weight)| weights[row as usize] = (weight.min(cap) * scale) as f32);
    }
    Some(weights)
}

/// The highest that is at most 1 / `cohort` of the capped total. With fewer rows than that, it makes them equal.
fn cap(mut weights: Vec<f64>, cohort: usize) -> f64 {
    let places = cohort.clamp(1, weights.len().max(1));
    weights.sort_by(|a, b| b.total_cmp(a));
    let mut rest: f64 = weights.iter().skip(places).sum();
    let even_share = |(heavier, weight): (usize, &f64)| {
        rest += weight;
        rest / (places - heavier) as f64
    };
    weights.iter().take(places).enumerate().rev().map(even_share).fold(f64::INFINITY, f64::min)
}
