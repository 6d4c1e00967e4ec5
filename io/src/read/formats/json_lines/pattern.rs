//! The fast way to split a line of JSON. Most lines differ from the one above only in their values, and then all
//! that lies between those is compared, not parsed.

use std::borrow::Cow;

use wide::u8x16;

use super::object::{for_each_cell, text_of};
use crate::read::ReadError;

/// A sound line without its values. Each gap that they leave has a `T`.
pub(super) struct Pattern<'a, T> {
    /// Each with the text before it.
    gaps: Vec<(&'a str, T)>,
    /// What follows the last gap. `None` while no line has been learnt.
    end: Option<&'a str>,
}

impl<'a, T: Copy> Pattern<'a, T> {
    pub fn new() -> Self {
        Self { gaps: Vec::new(), end: None }
    }

    /// Splits `line` the general way, and becomes its pattern. `visit` is given each cell's name and text.
    pub fn learn(
        &mut self,
        line: &'a str,
        mut visit: impl FnMut(&str, Cow<'a, str>) -> Result<T, ReadError>,
    ) -> Result<(), ReadError> {
        self.gaps.clear();
        self.end = None;
        let mut rest = line;
        for_each_cell(line, &[], &mut |name, value, text| {
            let (before, from_value) = rest.split_at(value.as_ptr().addr() - rest.as_ptr().addr());
            rest = &from_value[value.len()..];
            visit(name, text).map(|mark| self.gaps.push((before, mark)))
        })?;
        self.end = Some(rest);
        Ok(())
    }

    /// Whether `line` is the pattern with a string, a number or a keyword in each gap. `visit` is given each one's text,
    /// and may have been given some even if it is not.
    #[inline]
    pub fn fits(&self, line: &'a str, mut visit: impl FnMut(T, Cow<'a, str>)) -> bool {
        let mut rest = line;
        for &(before, mark) in &self.gaps {
            let Some((text, after)) = rest.strip_prefix(before).and_then(split_value) else { return false };
            visit(mark, text);
            rest = after;
        }
        self.end == Some(rest)
    }
}

/// The text of the value that `text` starts with, and what follows it.
#[inline(always)]
fn split_value(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let bytes = text.as_bytes();
    let length = match bytes {
        [b'"', inside @ ..] => {
            let stop = 1 + run(inside, |window| {
                window.simd_eq(u8x16::splat(b'"')) | window.simd_eq(u8x16::splat(b'\\')) | at_most(window, 0x1f)
            });
            return match bytes.get(stop)? {
                b'"' => Some((text[1..stop].into(), &text[stop + 1..])),
                _ => split_escaped(text),
            };
        }
        [b'n', b'u', b'l', b'l', ..] => return Some(("".into(), &text[4..])),
        [b't', b'r', b'u', b'e', ..] => 4,
        [b'f', b'a', b'l', b's', b'e', ..] => 5,
        _ => number_length(bytes)?,
    };
    let (value, rest) = text.split_at(length);
    Some((value.into(), rest))
}

#[inline(never)]
fn split_escaped(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let mut end = 1;
    while *text.as_bytes().get(end)? != b'"' {
        end += if text.as_bytes()[end] == b'\\' { 2 } else { 1 };
    }
    let (value, rest) = text.split_at(end + 1);
    Some((text_of(value).ok()?, rest))
}

#[inline(always)]
fn number_length(bytes: &[u8]) -> Option<usize> {
    let after_digits = |from: usize| {
        let count = run(&bytes[from..], |window| !at_most(window - u8x16::splat(b'0'), 9));
        (count > 0).then_some(from + count)
    };
    let start = usize::from(*bytes.first()? == b'-');
    let mut end = after_digits(start).filter(|&end| bytes[start] != b'0' || end == start + 1)?;
    if bytes.get(end) == Some(&b'.') {
        end = after_digits(end + 1)?;
    }
    if let Some(b'e' | b'E') = bytes.get(end) {
        end = after_digits(end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-'))))?;
    }
    Some(end)
}

#[inline(always)]
fn at_most(window: u8x16, most: u8) -> u8x16 {
    window.min(u8x16::splat(most)).simd_eq(window)
}

/// How many bytes come before the first that `stops` marks.
#[inline(always)]
fn run(bytes: &[u8], stops: impl Fn(u8x16) -> u8x16) -> usize {
    let (windows, rest) = bytes.as_chunks::<16>();
    for (passed, &window) in windows.iter().enumerate() {
        let found = stops(u8x16::from_array(window)).to_bitmask();
        if found != 0 {
            return 16 * passed + found.trailing_zeros() as usize;
        }
    }
    let is_stop = |&byte: &u8| stops(u8x16::splat(byte)).to_bitmask() != 0;
    16 * windows.len() + rest.iter().position(is_stop).unwrap_or(rest.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn line(first: &str, second: &str) -> String {
        format!(r#"{{"a": {first}, "b": {{"c":{second}}}}}"#)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(0), ..Default::default() })]

        #[test]
        fn a_line_fits_just_if_the_general_way_reads_it_and_has_the_same_cells(
            values in [r#"[-+.eE019]{0,6}|-?[0-9]{1,20}(\.[0-9]{1,20})?|"[aé0-9]{0,40}[u"\\n\t]{0,3}[a0-9]{0,4}"|null|true|fals?e"#; 2],
        ) {
            let (first, later, mut pattern) = (line("[1]", "2"), line(values[0].as_str(), values[1].as_str()), Pattern::new());
            pattern.learn(&first, |_, _| Ok(())).unwrap();
            let (mut fast, mut general) = (Vec::new(), Vec::new());
            let fits = pattern.fits(&later, |(), text| fast.push(text));
            let outcome = pattern.learn(&later, |_, text| {
                general.push(text);
                Ok(())
            });
            prop_assert_eq!(fits.then_some(fast), outcome.ok().map(|()| general));
        }
    }
}
