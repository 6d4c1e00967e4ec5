//! Finds how large weights or amounts get, from counts alone, so that a guarded job can limit what one row adds.

use super::noisy::Noise;

/// Cell `i` holds the sizes over 2^(i + LOWEST − 1), up to twice that. The outer two also hold all beyond them.
const LOWEST: i32 = -16;
pub const CELLS: usize = 50;

/// A site's side. Sizes of 0 are not counted.
pub fn count(sizes: impl Iterator<Item = f64>) -> Vec<i64> {
    let mut counts = vec![0; CELLS];
    for size in sizes.filter(|&size| size > 0.0) {
        // One less in the last place puts a power of two with the sizes below it.
        let octave = ((size.to_bits() - 1) >> 52) as i32 - 1022;
        counts[(octave - LOWEST).clamp(0, CELLS as i32 - 1) as usize] += 1;
    }
    counts
}

/// The top of the highest octave that clearly holds rows.
pub fn top(counts: &[i64], noise: Noise) -> Option<f64> {
    let clear = counts.iter().rposition(|&count| noise.read_warily(count) > 0)?;
    // Next to a clear octave, a smaller count is believed.
    let further = counts[clear + 1..].iter().take_while(|&&count| count as f64 >= 2.0 * noise.0.max(0.5)).count();
    Some(2f64.powi((clear + further) as i32 + LOWEST))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_top_covers_the_common_sizes_and_not_a_lone_one() {
        let top_of = |sizes: &[f64], lone: f64| top(&count(sizes.repeat(9).into_iter().chain([lone])), Noise(1.0));
        assert_eq!(top_of(&[1.0, 0.0], 1e6), Some(1.0));
        assert_eq!(top_of(&[1.0, 100.0], 200.0), Some(128.0));
        assert_eq!(top_of(&[0.0], 5.0), None);
    }
}
