//! Majority and weighted votes.

use jam_learn::fixed::from_fixed;
use jam_learn::guard::MOST_LOSS;
use jam_learn::stacking::{Combining, Rows, Seating, Weights};
use jam_model::forms::{Ballot, Pooling, Procedure};
use jam_model::math;

use super::{Panel, each_of_halves};
use crate::job::JobError;
use crate::job::sites::Sites;
use crate::protocol::Step;

/// A member whose loss is within this share of a guess's has learned nothing.
const BLANK_MARGIN: f64 = 0.002;

/// The members that get a vote. Those of a site with a handful of rows, or with one class, would cast theirs for the
/// same class on every row, and a few such sites would outvote all that know something.
pub(super) fn voters(panel: &Panel<'_>, sites: &mut Sites<'_>) -> Result<Vec<usize>, JobError> {
    let guess = Weights { candidates: vec![(0, 0.0)], bias: panel.prior_bias.clone() };
    let of_guess = panel.derive(vec![(Rows::Both, guess)], sites)?[0].loss;
    let margin = BLANK_MARGIN * of_guess + 2.0 * sites.weighted_noise().of_many(3).0 * f64::from(MOST_LOSS);
    let has_learned = |&member: &usize| (panel.losses[2][panel.single(member) as usize] - of_guess).abs() > margin;
    let voters: Vec<usize> = (0..panel.members.len()).filter(has_learned).collect();
    Ok(if voters.is_empty() { (0..panel.members.len()).collect() } else { voters })
}

pub(super) fn equal(panel: &Panel<'_>, voters: &[usize]) -> [Seating; 3] {
    [(); 3].map(|()| one_ballot(panel, voters, vec![1.0; voters.len()]))
}

pub(super) fn weighted(panel: &Panel<'_>, sites: &mut Sites<'_>) -> Result<[Seating; 3], JobError> {
    let voters = voters(panel, sites)?;
    let ask = Step::Combine(Combining::Mistakes { prior: panel.prior.clone() });
    let sums = sites.sum(&panel.agreement.active, ask)?;
    let sums: Vec<f64> = sums.into_iter().map(from_fixed).collect();
    Ok(each_of_halves(&sums).map(|sums| {
        let mistaken: Vec<f64> = voters.iter().map(|&member| sums[1 + panel.single(member) as usize]).collect();
        one_ballot(panel, &voters, says(sums[0], &mistaken, panel.prior.len()))
    }))
}

/// ln ((1 − e)(K − 1) / e) for an error rate of e among K classes, and at least 0. If all are 0, all are equal.
fn says(weight: f64, mistaken: &[f64], classes: usize) -> Vec<f32> {
    let say = |mistaken: &f64| {
        // Half a row each way keeps a flawless member's say finite.
        let odds = ((weight - mistaken).max(0.0) + 0.5) * (classes - 1) as f64 / (mistaken.max(0.0) + 0.5);
        if odds > 1.001 { math::ln(odds as f32) } else { 0.0 }
    };
    let says: Vec<f32> = mistaken.iter().map(say).collect();
    if says.iter().any(|&say| say > 0.0) { says } else { vec![1.0; says.len()] }
}

fn one_ballot(panel: &Panel<'_>, voters: &[usize], says: Vec<f32>) -> Seating {
    let total: f32 = says.iter().sum();
    let seated = voters.iter().zip(says).filter(|seat| seat.1 > 0.0);
    let seats: Vec<(u32, f32)> = seated.map(|(&member, say)| (panel.single(member), say / total)).collect();
    let ballot = Ballot { voters: (0..seats.len() as u32).collect(), arbiter: None };
    Seating { seats, procedure: Procedure::plain(panel.prior.clone(), Pooling::Ballots(vec![ballot])) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_say_is_the_log_odds_of_being_right_against_a_guess() {
        let found = says(1e6, &[1e5, 5e5, 7e5], 3);
        for (found, expected) in found.iter().zip([18f32.ln(), 2f32.ln(), 0.0]) {
            assert!((found - expected).abs() < 1e-4, "{found}");
        }
        assert_eq!(says(100.0, &[60.0, 90.0], 2), [1.0, 1.0]);
    }
}
