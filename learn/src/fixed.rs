//! Real numbers as whole ones, whose sums are exact in any order and can be masked.

/// Leaves room for totals up to 5 × 10^11.
const ONE: f64 = (1 << 24) as f64;

pub fn to_fixed(value: f64) -> i64 {
    (value * ONE).round() as i64
}

pub fn from_fixed(sum: i64) -> f64 {
    sum as f64 / ONE
}

/// A count from a sum. A broken site could make the sum anything.
pub fn to_count(sum: i64) -> u64 {
    sum.clamp(0, 1 << 40) as u64
}

/// To about one part in a hundred, for figures that sites see: from exact ones they could work out each other's rows.
pub fn rounded(value: f32) -> f32 {
    const DROPPED_BITS: u32 = f32::MANTISSA_DIGITS - 6;
    f32::from_bits((value.to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS << DROPPED_BITS)
}

pub fn add_into(totals: &mut [i64], sums: &[i64]) {
    totals.iter_mut().zip(sums).for_each(|(total, sum)| *total = total.wrapping_add(*sum));
}
