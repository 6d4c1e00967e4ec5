//! A row's gradient, hessian and count in one `i64`, so that a histogram cell costs one add.
//!
//! The fields hold sums over all sites. The coordinator sizes their unit from the last round's totals; sites also
//! report this round's totals unpacked, and a round that overflowed a field is asked again with a larger unit.

use serde::{Deserialize, Serialize};

use crate::fixed::to_count;

const COUNT_BITS: u32 = 18;
const HESSIAN_BITS: u32 = 23;
/// The sum of the gradients' sizes must stay under this, which leaves a bit for the sign.
pub const GRADIENT_LIMIT: u64 = (1 << (63 - HESSIAN_BITS - COUNT_BITS)) - 2;

#[inline(always)]
pub fn pack(gradient: i32, hessian: i32, count: i32) -> i64 {
    (i64::from(gradient) << (HESSIAN_BITS + COUNT_BITS))
        .wrapping_add(i64::from(hessian) << COUNT_BITS)
        .wrapping_add(count.into())
}

/// The high and the low half of a word. Loops that read them apart fill vector registers with twice as many cells.
pub type Halves = (i32, u32);

#[inline(always)]
pub fn halves(word: i64) -> Halves {
    ((word >> 32) as i32, word as u32)
}

/// The gradient, hessian and count.
#[inline(always)]
pub fn fields((high, low): Halves) -> (i32, i32, i32) {
    let hessian = (high << (32 - COUNT_BITS) | (low >> COUNT_BITS) as i32) & ((1 << HESSIAN_BITS) - 1);
    (high >> (HESSIAN_BITS + COUNT_BITS - 32), hessian, low as i32 & ((1 << COUNT_BITS) - 1))
}

#[inline(always)]
pub fn gradient(word: i64) -> f32 {
    fields(halves(word)).0 as f32
}

#[inline(always)]
pub fn hessian(word: i64) -> f32 {
    fields(halves(word)).1 as f32
}

/// Never more than the rows that were summed.
#[inline(always)]
pub fn count(word: i64) -> i32 {
    fields(halves(word)).2
}

/// How one tree's rows are sampled and packed.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scale {
    /// Units for a gradient or hessian of 1.
    pub units: f32,
    /// A row with a smaller gradient is kept with a chance in proportion, and weighted up. 0 keeps every row.
    pub threshold: f32,
    /// The chance that a kept row is counted, below 1 only when there are too many for the field.
    pub count_share: f32,
}

impl Scale {
    /// Half fills the fields if gradients' sizes add up to `mass` and `kept` rows are kept.
    pub fn new(mass: f64, kept: f64, threshold: f64) -> Self {
        Self {
            units: (GRADIENT_LIMIT as f64 / 2.0 / mass) as f32,
            threshold: threshold as f32,
            count_share: (f64::from(1 << (COUNT_BITS - 1)) / kept).min(1.0) as f32,
        }
    }
}

/// The unpacked sums over one tree's kept rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub gradient_sizes: u64,
    pub hessians: u64,
    pub counts: u64,
}

impl Totals {
    pub const LENGTH: usize = 3;

    pub fn to_sums(self) -> [i64; Self::LENGTH] {
        [self.gradient_sizes as i64, self.hessians as i64, self.counts as i64]
    }

    pub fn from_sums(sums: &[i64]) -> Self {
        Self { gradient_sizes: to_count(sums[0]), hessians: to_count(sums[1]), counts: to_count(sums[2]) }
    }

    pub fn fit_their_fields(self) -> bool {
        self.gradient_sizes < GRADIENT_LIMIT && self.hessians < 1 << HESSIAN_BITS && self.counts < 1 << COUNT_BITS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_add_without_touching_each_other() {
        let sum = pack(-4_000_000, 8_000_000, 200_000) + pack(100_000, 388_607, 62_143);
        assert_eq!((gradient(sum), hessian(sum), count(sum)), (-3_900_000.0, 8_388_607.0, 262_143));
    }
}
