//! The fast path for the numbers that fill most files: a sign, then up to eight bytes of digits and one mark.

const ONES: u64 = u64::MAX / 255;
const POWERS_OF_TEN: [f64; 8] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];

/// The number in `text[start..end]`, or `None` to leave the cell to the general parser, as for the code `007`.
///
/// The digits and the power of ten are both exact as `f64`, so their quotient is the correctly rounded `f64`
/// (Clinger, 1990). Lengths and signs vary at random from cell to cell, so no branch depends on them.
#[inline(always)]
pub(crate) fn short_decimal(text: &[u8], start: usize, end: usize, mark: Option<u8>) -> Option<f32> {
    let window: &[u8; 9] = text.get(start..)?.first_chunk()?;
    let negative = usize::from(window[0] == b'-');
    let length = (end - start).wrapping_sub(negative);
    if length.wrapping_sub(1) >= 8 {
        return None;
    }
    let unaligned = u64::from_le_bytes(*window[negative..].first_chunk()?) ^ (ONES * u64::from(b'0'));
    // The last byte of the cell moves to the top, and zeros come in as leading digits.
    let digits = unaligned << (64 - 8 * length);
    let others = ((digits.wrapping_add(ONES * 0x76) | digits) >> 7) & ONES;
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
    let pairs = (digits.wrapping_mul((10 << 8) + 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul((100 << 16) + 1) >> 16) & 0x0000_ffff_0000_ffff;
    let whole = (fours.wrapping_mul((10_000 << 32) + 1) >> 32) as i32;
    let decimals = 7 - (others | 1 << 56).trailing_zeros() as usize / 8;
    let size = (f64::from(whole) / POWERS_OF_TEN[decimals % 8]) as f32;
    Some(f32::from_bits(size.to_bits() | (negative as u32) << 31))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn parse(cell: &str) -> Option<f32> {
        short_decimal(format!("9,{cell},-12.45678").as_bytes(), 2, 2 + cell.len(), Some(b'.'))
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn a_short_decimal_has_the_bits_that_the_standard_library_gives(cell in r"-?(0|[1-9][0-9]{0,2})(\.[0-9]{0,4})?") {
            prop_assert_eq!(parse(&cell).map(f32::to_bits), Some((cell.parse::<f64>().unwrap() as f32).to_bits()));
        }

        #[test]
        fn anything_else_is_right_or_declined(cell in "[-0-9.]{0,10}|[-0-9.,e/: é]{0,6}") {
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
