//! Exponentials, logarithms and cosines that vectorise, and that give the same bits on every processor.
//!
//! The standard library's call into the platform's C library, which does neither. These use no fused multiply-add.

use crate::{ScoreLane, vectorised};

/// Adding this pushes the fraction out of the mantissa, which leaves the nearest whole number in the low bits.
const ROUNDER: f32 = 12_582_912.0;

/// e^x to about two parts in ten million, with x held within ±80.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = -2.121_944_4e-4;
    let x = x.clamp(-80.0, 80.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let twos = shifted - ROUNDER;
    let rest = x - twos * LN_2_HIGH - twos * LN_2_LOW;
    let terms = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let series = terms.into_iter().fold(1.0 / 720.0, |sum, term| sum * rest + term);
    f32::from_bits(series.to_bits().wrapping_add(shifted.to_bits() << 23))
}

/// ln x for a positive, normal x.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    let twos = (x.to_bits().wrapping_sub(std::f32::consts::FRAC_1_SQRT_2.to_bits()) as i32) >> 23;
    let mantissa = f32::from_bits(x.to_bits().wrapping_sub((twos << 23) as u32));
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let terms = [2.0 / 7.0, 2.0 / 5.0, 2.0 / 3.0, 2.0];
    let series = terms.into_iter().fold(2.0 / 9.0, |sum, term| sum * (ratio * ratio) + term);
    twos as f32 * std::f32::consts::LN_2 + ratio * series
}

vectorised! {
    /// Replaces each angle by its cosine, to about a millionth for angles of a few turns.
    pub fn cosines(angles: &mut [f32]) {
        use std::f32::consts::TAU;
        for angle in angles {
            let turns = (*angle * (1.0 / TAU)).clamp(-1e6, 1e6);
            // The cosine is the sine of this, which lies within a quarter of a turn of 0.
            let x = (0.25 - (turns - (turns + ROUNDER - ROUNDER)).abs()) * TAU;
            let terms = [1.0 / 362_880.0, -1.0 / 5040.0, 1.0 / 120.0, -1.0 / 6.0, 1.0];
            *angle = x * terms.into_iter().fold(-1.0 / 39_916_800.0, |sum, term| sum * (x * x) + term);
        }
    }
}

vectorised! {
    /// Turns the first `rows` logits of each class's lane into log probabilities.
    pub fn log_softmax(lanes: &mut [ScoreLane], rows: usize) {
        let mut largest = [f32::NEG_INFINITY; _];
        let mut total: ScoreLane = [0.0; _];
        let largest: &mut ScoreLane = &mut largest;
        for lane in lanes.iter() {
            for (largest, &logit) in largest.iter_mut().zip(&lane[..rows]) {
                *largest = if logit > *largest { logit } else { *largest };
            }
        }
        for lane in lanes.iter_mut() {
            for ((logit, largest), total) in lane[..rows].iter_mut().zip(&*largest).zip(&mut total) {
                *logit -= largest;
                *total += exp(*logit);
            }
        }
        total[..rows].iter_mut().for_each(|total| *total = ln(*total));
        for lane in lanes {
            lane[..rows].iter_mut().zip(&total).for_each(|(logit, total)| *logit -= total);
        }
    }
}

vectorised! {
    /// Turns the first `rows` log probabilities of each lane into probabilities.
    pub fn exp_lanes(lanes: &mut [ScoreLane], rows: usize) {
        for lane in lanes {
            lane[..rows].iter_mut().for_each(|value| *value = exp(*value));
        }
    }
}

/// Turns the first `rows` logits of each class's lane into probabilities.
pub fn softmax(lanes: &mut [ScoreLane], rows: usize) {
    log_softmax(lanes, rows);
    exp_lanes(lanes, rows);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_functions_match_the_standard_library() {
        for x in (-8000..=8000).map(|step| step as f32 / 100.0) {
            let exact = f64::from(x).exp();
            assert!((f64::from(exp(x)) / exact - 1.0).abs() < 4e-7, "exp({x})");
            assert!((ln(exact as f32) - x).abs() < 2e-7 * (1.0 + x.abs()), "ln({exact})");
        }
    }

    #[test]
    fn cosines_match_the_standard_library() {
        let angles: Vec<f32> = (-3000..=3000).map(|step| step as f32 / 100.0).collect();
        let mut found = angles.clone();
        cosines(&mut found);
        assert!(angles.iter().zip(found).all(|(angle, found)| (angle.cos() - found).abs() < 4e-6));
    }

    #[test]
    fn softmax_survives_huge_logits() {
        let mut lanes = [[1000.0; 256], [1000.0 + 3f32.ln(); 256], [-1e30; 256]];
        softmax(&mut lanes, 256);
        assert!((lanes[0][9] - 0.25).abs() < 1e-4 && (lanes[1][9] - 0.75).abs() < 1e-4 && lanes[2][9] < 1e-30);
    }
}
