//! Fast paths for the plain decimals that fill most files. They work on eight digits at a time, in one `u64`.

const ONES: u64 = u64::MAX / 255;
const POWERS_OF_TEN: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];

/// A 1 in each byte that is over 9, and perhaps in the byte after it.
#[inline(always)]
fn non_digits(digits: u64) -> u64 {
    ((digits.wrapping_add(ONES * 0x76) | digits) >> 7) & ONES
}

/// The number whose leading digit is the lowest byte.
#[inline(always)]
fn value_of(digits: u64) -> f64 {
    let pairs = (digits.wrapping_mul((10 << 8) + 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul((100 << 16) + 1) >> 16) & 0x0000_ffff_0000_ffff;
    f64::from((fours.wrapping_mul((10_000 << 32) + 1) >> 32) as i32)
}

/// The number of up to eight bytes in `text[start..end]`, or `None` to leave the cell to the general parser, as for the code `007`.
///
/// The digits and the power of ten are both exact as `f64`, so their quotient is the correctly rounded `f64`
/// (Clinger, 1990). Lengths and signs vary at random from cell to cell, so no branch depends on them.
#[inline(always)]
pub fn short_decimal(text: &[u8], start: usize, end: usize, mark: Option<u8>) -> Option<f32> {
    let window: &[u8; 9] = text.get(start..)?.first_chunk()?;
    let negative = usize::from(window[0] == b'-');
    let length = (end - start).wrapping_sub(negative);
    if length.wrapping_sub(1) >= 8 {
        return None;
    }
    let unaligned = u64::from_le_bytes(*window[negative..].first_chunk()?) ^ (ONES * u64::from(b'0'));
    // The last byte of the cell moves to the top, and zeros come in as leading digits.
    let digits = unaligned << (64 - 8 * length);
    let others = non_digits(digits);
    let other_bytes = others * 0xff;
    let has_mark = others != 0;
    let marks = ONES * u64::from(mark.map_or(0, |mark| mark ^ b'0'));
    let is_one_mark_at_most = (others & others.wrapping_sub(1)) | ((digits ^ marks) & other_bytes) == 0;
    let is_code = (unaligned as u8 == 0) & (length > 1) & !has_mark;
    if !is_one_mark_at_most | is_code | (has_mark & (length == 1)) {
        return None;
    }
    let before_mark = others - u64::from(has_mark);
    let digits = ((digits & before_mark) << 8) | (digits & !(before_mark | other_bytes));
    let decimals = 7 - (others | 1 << 56).trailing_zeros() as usize / 8;
    let size = (value_of(digits) / POWERS_OF_TEN[decimals % 8]) as f32;
    Some(f32::from_bits(size.to_bits() | (negative as u32) << 31))
}

/// As [`short_decimal`], for up to 7 digits before the mark and 24 after it.
///
/// The sum is within a few units in the last place of the exact `f64`, so both round to the same `f32` unless they lie
/// close to the middle between two, and such a cell is declined.
#[inline(always)]
pub fn long_decimal(text: &[u8], start: usize, end: usize, mark: Option<u8>) -> Option<f32> {
    let window: &[u8; 40] = text.get(start..)?.first_chunk()?;
    let word = |at: usize| Some(u64::from_le_bytes(*window.get(at..)?.first_chunk()?) ^ (ONES * u64::from(b'0')));
    let negative = usize::from(window[0] == b'-');
    let leading = word(negative)?;
    let whole_digits = non_digits(leading).trailing_zeros() as usize / 8;
    let fraction_start = negative + whole_digits + 1;
    let decimals = (end - start).wrapping_sub(fraction_start);
    if !(1..8).contains(&whole_digits) || Some(window[fraction_start - 1]) != mark || decimals > 24 {
        return None;
    }
    let (mut size, mut others) = (value_of(leading << (64 - 8 * whole_digits)), 0);
    for (skipped, scale) in [(0, 1e-8), (8, 1e-16), (16, 1e-24)] {
        let half_bits = 4 * decimals.saturating_sub(skipped).min(8);
        let digits = word(fraction_start + skipped)? & !(u64::MAX << half_bits << half_bits);
        others |= non_digits(digits);
        size += value_of(digits) * scale;
    }
    let dropped_bits = size.to_bits() & ((1 << 29) - 1);
    let is_certain = others == 0 && dropped_bits.abs_diff(1 << 28) > 32;
    is_certain.then(|| f32::from_bits((size as f32).to_bits() | (negative as u32) << 31))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(cell: &str) -> Option<f32> {
        let (text, end) = (format!("9,{cell}{}", ",-12.45678".repeat(4)), 2 + cell.len());
        short_decimal(text.as_bytes(), 2, end, Some(b'.')).or_else(|| long_decimal(text.as_bytes(), 2, end, Some(b'.')))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 10_000, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn a_short_decimal_has_the_bits_that_the_standard_library_gives(cell in r"-?(0|[1-9][0-9]{0,2})(\.[0-9]{0,4})?") {
            prop_assert_eq!(parse(&cell).map(f32::to_bits), Some((cell.parse::<f64>().unwrap() as f32).to_bits()));
        }

        #[test]
        fn so_has_a_long_one(cell in r"-?[0-9]{1,4}\.[0-9]{9,24}") {
            prop_assert_eq!(parse(&cell).map(f32::to_bits), Some((cell.parse::<f64>().unwrap() as f32).to_bits()));
        }

        #[test]
        fn a_cell_midway_between_two_results_is_declined(low in 1f32..1000.0) {
            let midway = (f64::from(low) + f64::from(low.next_up())) / 2.0;
            prop_assert_eq!(parse(&format!("{midway:.20}")), None);
        }

        #[test]
        fn anything_else_is_right_or_declined(cell in "[-0-9.]{0,10}|[-0-9.,e/: é]{0,6}|[0-9]{0,9}[.][0-9]{0,26}[-.e é0-9]{0,3}") {
            if let Some(number) = parse(&cell) {
                prop_assert_eq!(Ok(number.to_bits()), cell.parse::<f64>().map(|exact| (exact as f32).to_bits()));
            }
        }
    }

    #[test]
    fn codes_and_unknown_marks_are_declined() {
        assert_eq!([parse("007"), short_decimal(b"1.234,,,,,", 0, 5, None)], [None, None]);
        assert_eq!(short_decimal(b"-1,25;;;;;", 0, 5, Some(b',')), Some(-1.25));
    }
}
