//! Random draws that follow from a row's contents, so that they are the same at whichever site the row lives.

/// Wellons's `lowbias32`: each bit of the input flips each bit of the output about half the time.
#[inline(always)]
pub fn mix(mut bits: u32) -> u32 {
    bits = (bits ^ bits >> 16).wrapping_mul(0x7feb_352d);
    bits = (bits ^ bits >> 15).wrapping_mul(0x846c_a68b);
    bits ^ bits >> 16
}

/// A number in [0, 1) from the leading 23 bits.
#[inline(always)]
pub fn unit(bits: u32) -> f32 {
    f32::from_bits(bits >> 9 | 1f32.to_bits()) - 1.0
}

/// A seed of its own for each `purpose`, by FNV-1a.
pub fn derive_seed(seed: u64, purpose: &str) -> u64 {
    let bytes = seed.to_le_bytes().into_iter().chain(purpose.bytes());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

/// What to mix into a row's key to get a draw for `purpose`.
pub fn salt(seed: u64, purpose: &str) -> u32 {
    let seed = derive_seed(seed, purpose);
    mix(seed as u32) ^ (seed >> 32) as u32
}
