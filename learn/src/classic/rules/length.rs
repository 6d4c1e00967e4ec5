//! RIPPER's description lengths, in bits.

use jam_model::math;

/// The weights of the rows that a set of rules covers and leaves, each as negatives then positives.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outcome {
    pub covered: [f32; 2],
    pub uncovered: [f32; 2],
}

fn log2(x: f32) -> f32 {
    math::ln(x) * std::f32::consts::LOG2_E
}

/// Names `chosen` of `all` things, each of which is chosen with the chance `share`.
fn subset_bits(all: f32, chosen: f32, share: f32) -> f32 {
    if all <= 0.0 {
        return 0.0;
    }
    let share = share.clamp(1e-7, 1.0 - 1e-7);
    -chosen * log2(share) - (all - chosen) * log2(1.0 - share)
}

/// A rule of `conditions` out of `possible` ones. It is halved, as many choices of conditions mean the same.
pub(super) fn rule_bits(conditions: usize, possible: f32) -> f32 {
    let conditions = conditions as f32;
    let count_bits = log2(conditions) + if conditions > 1.0 { 2.0 * log2(log2(conditions)) } else { 0.0 };
    0.5 * (count_bits + subset_bits(possible, conditions, conditions / possible))
}

/// The rows that the rules get wrong. False positives are expected to be the positives' share of those.
pub(super) fn exception_bits(Outcome { covered, uncovered }: Outcome) -> f32 {
    let (false_positives, false_negatives) = (covered[0], uncovered[1]);
    let (inside, outside) = (covered[0] + covered[1], uncovered[0] + uncovered[1]);
    let (errors, share) = (false_positives + false_negatives, (covered[1] + uncovered[1]) / (inside + outside));
    let (inside_rate, outside_rate) = if inside > outside {
        (share * errors / inside, false_negatives / outside)
    } else {
        (false_positives / inside, (1.0 - share) * errors / outside)
    };
    log2(inside + outside + 1.0)
        + subset_bits(inside, false_positives, inside_rate)
        + subset_bits(outside, false_negatives, outside_rate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_match_the_formulas_worked_by_hand() {
        // ½ (log2 4 + 2 log2 log2 4 + 4 log2 16 + 60 log2 (16/15)).
        assert!((rule_bits(4, 64.0) - 12.793).abs() < 1e-3);
        // log2 101, then 5 of 20 at a rate of 1/4, then 10 of 80 at a rate of 0.75 × 15 / 80.
        let outcome = Outcome { covered: [5.0, 15.0], uncovered: [70.0, 10.0] };
        assert!((exception_bits(outcome) - (6.658 + 16.226 + 43.606)).abs() < 1e-2);
    }
}
