//! Unsupervised rank aggregation, after Klementiev, Roth and Small (2007).

use jam_model::detect::{Lens, Output};
use rayon::prelude::*;

use super::ensembles::{PROBE_ROWS, members_of, part_over, raw_scores, some_dimensions, variable_sample};
use super::neighbours::Base;
use super::{Fitted, Fitting, cdfs, sum_of};

/// Members differ in both their rows and their dimensions.
pub(super) fn fit(fitting: &Fitting<'_>, base: Base) -> Fitted {
    let part = |index| {
        let dimensions = some_dimensions(fitting.points.width, fitting.seed_for("dimensions", index));
        part_over(fitting, base, Lens::Plain, &variable_sample(fitting, base, index), vec![dimensions])
    };
    let mut parts: Vec<_> = (0..fitting.count("members").unwrap_or(25)).into_par_iter().map(part).collect();
    let scores = raw_scores(&parts, &fitting.sample(2 * PROBE_ROWS, "probe", 0));
    let mut ranks = scores.clone();
    for (member, scores) in members_of(&mut parts).zip(&mut ranks) {
        member.output = Output::Rank(cdfs::thinned(scores.clone(), 256));
        scores.iter_mut().for_each(|score| *score = member.output.of(*score));
    }
    members_of(&mut parts).zip(weights(&ranks)).for_each(|(member, weight)| member.weight = weight);
    fitting.fitted(sum_of(parts), &scores)
}

/// Each row that some member puts in its top tenth multiplies a member's weight by exp(−η (its rank − the mean
/// rank)²), where η is 10 over the number of such rows. Ranks run from 0 to 1.
pub(super) fn weights(ranks: &[Vec<f32>]) -> Vec<f32> {
    let (mut losses, mut used) = (vec![0.0; ranks.len()], 0.0f64);
    for row in (0..ranks[0].len()).filter(|&row| ranks.iter().any(|ranks| ranks[row] >= 0.9)) {
        let mean = ranks.iter().map(|ranks| f64::from(ranks[row])).sum::<f64>() / ranks.len() as f64;
        losses.iter_mut().zip(ranks).for_each(|(loss, ranks)| *loss += (f64::from(ranks[row]) - mean).powi(2));
        used += 1.0;
    }
    let weights = losses.iter().map(|loss| (-10.0 * loss / used.max(1.0)).exp());
    let total: f64 = weights.clone().sum();
    weights.map(|weight| (weight / total) as f32).collect()
}
