//! Real numbers as whole ones, whose sums are exact in any order and can be masked.

/// Leaves room for totals up to 5 × 10^11.
const ONE: f64 = (1 << 24) as f64;

pub fn to_fixed(value: f64) -> i64 {
    (value * ONE).round() as i64
}

pub fn from_fixed(sum: i64) -> f64 {
    sum as f64 / ONE
}

/// The fractions of 32,768 sites still add up within a word.
const WIDE_ONE: f64 = (1u64 << 48) as f64;

/// In two words, the whole part and the fraction, for totals whose size is not known.
pub fn to_wide(value: f64) -> [i64; 2] {
    [value as i64, (value.fract() * WIDE_ONE) as i64]
}

pub fn from_wide([whole, fraction]: [i64; 2]) -> f64 {
    whole as f64 + fraction as f64 / WIDE_ONE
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
