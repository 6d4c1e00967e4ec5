//! Majority and weighted votes.

use jam_model::forms::{Ballot, Pooling, Procedure};
use jam_model::math;

use super::{Panel, each_of_halves};
use crate::fixed::from_fixed;
use crate::job::JobError;
use crate::job::sites::Sites;
use crate::protocol::Step;
use crate::stacking::{Combining, Seating};

pub(super) fn equal(panel: &Panel<'_>) -> [Seating; 3] {
    [(); 3].map(|()| one_ballot(panel, vec![1.0; panel.members.len()]))
}

pub(super) fn weighted(panel: &Panel<'_>, sites: &mut Sites<'_>) -> Result<[Seating; 3], JobError> {
    let ask = Step::Combine(Combining::Mistakes { prior: panel.prior.clone() });
    let sums = sites.sum(&panel.agreement.active, ask, 2 * (1 + panel.candidates as usize))?;
    let sums: Vec<f64> = sums.into_iter().map(from_fixed).collect();
    Ok(each_of_halves(&sums).map(|sums| {
        let mistaken: Vec<f64> = panel.singles().map(|candidate| sums[1 + candidate as usize]).collect();
        one_ballot(panel, says(sums[0], &mistaken, panel.prior.len()))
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

fn one_ballot(panel: &Panel<'_>, says: Vec<f32>) -> Seating {
    let total: f32 = says.iter().sum();
    let seats: Vec<(u32, f32)> =
        panel.singles().zip(says).filter(|seat| seat.1 > 0.0).map(|(own, say)| (own, say / total)).collect();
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
