//! The arithmetic on one block of rows: probabilities, loss, and sampled, packed gradients.

use jam_model::{ScoreLane, math, vectorised};
use jam_table::bins::{BLOCK_ROWS, Lane};

use super::packed::{self, GRADIENT_LIMIT, Scale, Totals};
use crate::hash::{mix, unit};
use crate::kernels;

/// One bit for each row of a block.
pub type RowMask = [u64; BLOCK_ROWS / 64];

/// Each row's random numbers for one round, in [0, 1). All of the round's trees share them, so they keep much the
/// same rows, and those need gathering only once.
pub struct Draws {
    keep: ScoreLane,
    gradient: ScoreLane,
    hessian: ScoreLane,
}

impl Draws {
    pub const ZERO: Self = Self { keep: [0.0; _], gradient: [0.0; _], hessian: [0.0; _] };
}

vectorised! {
    pub fn draw(keys: &[u32], salt: u32, draws: &mut Draws) {
        for (row, key) in keys.iter().take(BLOCK_ROWS).enumerate() {
            let bits = mix(key ^ salt);
            let more_bits = mix(bits);
            draws.keep[row] = unit(bits);
            draws.gradient[row] = unit(more_bits);
            draws.hessian[row] = unit(more_bits.rotate_left(16));
        }
    }
}

vectorised! {
    /// From one fit's scores to the probability of each output.
    pub fn probabilities(scores: &[ScoreLane], out: &mut [ScoreLane]) {
        if let ([scores], [out]) = (scores, &mut *out) {
            out.iter_mut().zip(scores).for_each(|(chance, score)| *chance = 1.0 / (1.0 + math::exp(-score)));
        } else {
            out.copy_from_slice(scores);
            math::softmax(out, BLOCK_ROWS);
        }
    }
}

#[inline(always)]
fn losses(probabilities: &[ScoreLane], labels: &Lane) -> ScoreLane {
    let mut losses: ScoreLane = match probabilities {
        [second] => std::array::from_fn(|row| if labels[row] == 1 { second[row] } else { 1.0 - second[row] }),
        _ => std::array::from_fn(|row| probabilities[usize::from(labels[row])][row]),
    };
    losses.iter_mut().for_each(|loss| *loss = -math::ln(loss.max(1e-7)));
    losses
}

vectorised! {
    /// The weighted sum of the rows' log losses.
    pub fn loss(probabilities: &[ScoreLane], labels: &Lane, weights: &ScoreLane) -> f32 {
        let mut losses = losses(probabilities, labels);
        losses.iter_mut().zip(weights).for_each(|(loss, weight)| *loss *= weight);
        kernels::sum(&losses)
    }
}

vectorised! {
    /// The weighted sum of the changes in the rows' log losses, each held within `most`.
    pub fn change_of_loss(before: &[ScoreLane], after: &[ScoreLane], labels: &Lane, weights: &ScoreLane, most: f32) -> f32 {
        let (before, after) = (losses(before, labels), losses(after, labels));
        let changes: ScoreLane = std::array::from_fn(|row| weights[row] * kernels::within(after[row] - before[row], most));
        kernels::sum(&changes)
    }
}

/// The nearest whole number to a `value` of at most 2²², in a way that vectorises.
#[inline(always)]
pub fn nearest(value: f32) -> i32 {
    // Adding this leaves that number in the mantissa's low bits.
    const ROUNDER: f32 = 12_582_912.0;
    (value + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32
}

/// Rounds up with a chance equal to the fraction. Rounding to nearest would lose the many tiny gradients.
#[inline(always)]
fn round_at_random(value: f32, draw: f32) -> i32 {
    let limit = GRADIENT_LIMIT as f32;
    nearest(value.clamp(-limit, limit) + (draw - 0.5))
}

/// What one tree learns from in one block.
pub struct Targets<'a> {
    pub probabilities: &'a ScoreLane,
    pub class: u8,
    pub labels: &'a Lane,
    /// 0 for rows that the tree must not see.
    pub weights: &'a ScoreLane,
}

vectorised! {
    /// Samples rows in proportion to their gradients, after Ibragimov and Gusev (2019), and packs those it keeps.
    pub fn pack_block(
        targets: Targets<'_>,
        draws: &Draws,
        scale: Scale,
        words: &mut [i64; BLOCK_ROWS],
        totals: &mut Totals,
    ) -> RowMask {
        let mut kept = [0u8; BLOCK_ROWS];
        let (mut sizes, mut hessians, mut counts) = (0u32, 0u32, 0u32);
        for row in 0..BLOCK_ROWS {
            let (chance, weight) = (targets.probabilities[row], targets.weights[row]);
            let gradient = weight * (chance - if targets.labels[row] == targets.class { 1.0 } else { 0.0 });
            let is_kept = gradient.abs() > draws.keep[row] * scale.threshold;
            let lift = scale.threshold / gradient.abs();
            let units = if is_kept { scale.units * if lift > 1.0 { lift } else { 1.0 } } else { 0.0 };
            let mask = -i32::from(is_kept);
            let hessian = mask & round_at_random(weight * chance * (1.0 - chance) * units, draws.hessian[row]);
            let gradient = mask & round_at_random(gradient * units, draws.gradient[row]);
            let count = mask & i32::from(draws.hessian[row] < scale.count_share);
            words[row] = packed::pack(gradient, hessian, count);
            kept[row] = u8::from(is_kept);
            sizes = sizes.wrapping_add(gradient.unsigned_abs());
            hessians = hessians.wrapping_add(hessian as u32);
            counts = counts.wrapping_add(count as u32);
        }
        totals.gradient_sizes += u64::from(sizes);
        totals.hessians += u64::from(hessians);
        totals.counts += u64::from(counts);
        // The product gathers the low bit of each of eight bytes into the top one.
        let bits = |bytes: &[u8; 8]| (u64::from_le_bytes(*bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
        let bytes = kept.as_chunks::<8>().0;
        std::array::from_fn(|word| u64::from_le_bytes(std::array::from_fn(|byte| bits(&bytes[8 * word + byte]))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sampled_and_rounded_sums_are_unbiased() {
        let probabilities: ScoreLane = std::array::from_fn(|row| 0.002 * (row + 1) as f32);
        let labels: Lane = std::array::from_fn(|row| u8::from(row % 9 == 0));
        let weights: ScoreLane = std::array::from_fn(|row| (row % 3) as f32);
        let keys: Vec<u32> = (0..256).map(mix).collect();
        let (mut draws, mut words, mut found) = (Draws::ZERO, [0; BLOCK_ROWS], [0.0; 2]);
        for salt in (0..4000).map(mix) {
            draw(&keys, salt, &mut draws);
            let targets = Targets { probabilities: &probabilities, class: 1, labels: &labels, weights: &weights };
            let scale = Scale { units: 3.0, threshold: 0.7, count_share: 1.0 };
            let mask = pack_block(targets, &draws, scale, &mut words, &mut Totals::default());
            assert!((0..BLOCK_ROWS).all(|row| (mask[row / 64] >> (row % 64) & 1 == 1) == (words[row] != 0)));
            let sum = words.iter().sum();
            found = [found[0] + packed::gradient(sum) / 12_000.0, found[1] + packed::hessian(sum) / 12_000.0];
        }
        let rows = || probabilities.iter().zip(labels).zip(weights);
        let gradient: f32 = rows().map(|((chance, label), weight)| weight * (chance - f32::from(label))).sum();
        let hessian: f32 = rows().map(|((chance, _), weight)| weight * chance * (1.0 - chance)).sum();
        // One draw's sum varies by about 5, so the mean of 4,000 varies by about 0.08.
        assert!((found[0] - gradient).abs() < 0.3 && (found[1] - hessian).abs() < 0.3, "{found:?}");
    }
}
