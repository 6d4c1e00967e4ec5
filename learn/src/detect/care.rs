//! Cumulative agreement rates ensemble, after Rayana, Zhong and Akoglu (2016).
//!
//! Each round bags features over one reference sample, and weights its members by error rates that are estimated from
//! their agreement. The next sample leaves out the rows that the rounds so far flag, and favours those that score low.

use jam_model::detect::{Lens, Output};
use jam_model::points::Points;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

use super::ensembles::{
    FEWEST_MEMBERS, VARIABLE_ROWS, affordable, member_count, members_of, part_over, raw_scores, some_dimensions,
};
use super::neighbours::Base;
use super::{Fitted, Fitting, sum_of};
use crate::points::{sample_of, standard};

/// The rounds work on a sample of this many rows.
const WORKING_ROWS: usize = 3000;
const MOST_REFERENCES: usize = *VARIABLE_ROWS.end();
const FEWEST_REFERENCES: usize = 150;

pub(super) fn fit(fitting: &Fitting<'_>, base: Base) -> Fitted {
    let (rows, rounds) = (fitting.sample(WORKING_ROWS, "working", 0), fitting.count("rounds").unwrap_or(15));
    let members = member_count(fitting, 100, rounds * MOST_REFERENCES * rows.width);
    // Once the members can be no fewer, their samples shrink.
    let most = affordable(fitting, rounds * FEWEST_MEMBERS * rows.width).clamp(FEWEST_REFERENCES, MOST_REFERENCES);
    let least = base.k(fitting) + 1;
    let mut references = sample_of(&rows, most.max(least), fitting.seed_for("references", 0));
    let (mut parts, mut agreements, mut totals) = (Vec::new(), Vec::new(), vec![0.0; rows.rows()]);
    let mut kept_scores = Vec::new();
    for round in 0..rounds {
        let draw = |index| some_dimensions(rows.width, fitting.seed_for("dimensions", round * members + index));
        let mut part = part_over(fitting, base, Lens::Plain, &references, (0..members).map(draw).collect());
        let scores = raw_scores(std::slice::from_ref(&part), &rows);
        let rates = agreement_rates(&scores.iter().map(|scores| flags(scores)).collect::<Vec<_>>());
        let (agreement, earlier) = (mean_agreement(&rates), standard(agreements.iter().copied()));
        if round >= 2 && agreement < earlier.mean - earlier.spread {
            break;
        }
        agreements.push(agreement);
        for ((member, scores), weight) in part.members.iter_mut().zip(&scores).zip(weights(&error_rates(&rates))) {
            (member.output, member.weight) = (Output::Chance(standard(scores.iter().copied())), weight);
            totals.iter_mut().zip(scores).for_each(|(total, &score)| *total += weight * member.output.of(score));
        }
        kept_scores
            .extend(part.members.iter().zip(scores).filter(|(member, _)| member.weight > 0.0).map(|pair| pair.1));
        part.members.retain(|member| member.weight > 0.0);
        parts.push(part);
        let running: Vec<f32> = totals.iter().map(|total| total / parts.len() as f32).collect();
        references = next_sample(&rows, &running, [least, most], fitting.seed_for("references", round + 1));
    }
    let kept_rounds = parts.len() as f32;
    members_of(&mut parts).for_each(|member| member.weight /= kept_rounds);
    fitting.fitted(sum_of(parts), &kept_scores)
}

/// By Cantelli's inequality, at most a fifth of any scores lie two standard deviations above their mean.
fn flags(scores: &[f32]) -> Vec<bool> {
    let standard = standard(scores.iter().copied());
    scores.iter().map(|&score| standard.apply(score) > 2.0).collect()
}

/// For each pair of members, the share on which they agree of the rows that any member flags.
fn agreement_rates(flags: &[Vec<bool>]) -> Vec<Vec<f32>> {
    let disputed: Vec<usize> = (0..flags[0].len()).filter(|&row| flags.iter().any(|flags| flags[row])).collect();
    let rate = |a: &[bool], b: &[bool]| {
        1.0 - disputed.iter().filter(|&&row| a[row] != b[row]).count() as f32 / disputed.len().max(1) as f32
    };
    flags.iter().map(|a| flags.iter().map(|b| rate(a, b)).collect()).collect()
}

fn mean_agreement(rates: &[Vec<f32>]) -> f32 {
    standard(rates.iter().enumerate().flat_map(|(member, rates)| rates[..member].iter().copied())).mean
}

/// After Platanios, Blum and Mitchell (2014): two members disagree on e₁ + e₂ − 2 e₁₂ of the rows, where e₁₂ is their
/// rate of erring together. Projected gradient steps minimise the squares of all these rates, with a negative joint
/// rate costing 40 times as much. The order of the results is sound, but their values are squeezed together.
pub(super) fn error_rates(agreement_rates: &[Vec<f32>]) -> Vec<f32> {
    let step = 1.0 / (2.0 + 40.0 * (agreement_rates.len() - 1) as f32);
    let mut errors = vec![0.25f32; agreement_rates.len()];
    for _ in 0..2000 {
        // A member's pair with itself adds its own error to the slope below, which is half of what its square gives.
        let mut slopes = errors.clone();
        for (other, rates) in errors.iter().zip(agreement_rates) {
            for ((slope, own), rate) in slopes.iter_mut().zip(&errors).zip(rates) {
                let twice_joint = own + other - (1.0 - rate);
                *slope += twice_joint * if twice_joint >= 0.0 { 0.5 } else { 20.0 };
            }
        }
        errors.iter_mut().zip(slopes).for_each(|(error, slope)| *error = (*error - step * slope).clamp(0.0, 1.0));
    }
    errors
}

/// They add up to 1. A member no better than chance gets none, unless all are so.
fn weights(errors: &[f32]) -> Vec<f32> {
    let weight = |&error: &f32| if error < 0.5 { (2.0 / error.max(1e-3) - 1.0).ln() } else { 0.0 };
    let total: f32 = errors.iter().map(weight).sum();
    errors.iter().map(|error| if total > 0.0 { weight(error) / total } else { 1.0 / errors.len() as f32 }).collect()
}

/// Filtered variable probability sampling.
pub(super) fn next_sample(rows: &Points, scores: &[f32], [least, most]: [usize; 2], seed: u64) -> Points {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    // The highest of these keys are a sample without replacement, with chances in proportion to 1 − score.
    let key = |(row, score): (u32, &f32)| (random.random::<f32>().ln() / (1.0 - score).max(1e-6), row);
    let unflagged = (0..).zip(scores).zip(flags(scores)).filter(|(_, is_flagged)| !is_flagged);
    let mut keys: Vec<(f32, u32)> = unflagged.map(|(scored, _)| scored).map(key).collect();
    keys.sort_by(|a, b| b.0.total_cmp(&a.0));
    let [kept, low, high] = [keys.len(), *VARIABLE_ROWS.start(), most].map(|count| count as f64 / rows.rows() as f64);
    let share = random.random_range(kept.min(low)..=kept.max(high).min(1.0));
    let count = ((share * keys.len() as f64) as usize).min(most).max(least);
    rows.select(&keys.iter().take(count).map(|&(_, row)| row).collect::<Vec<_>>())
}
