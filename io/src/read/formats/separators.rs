//! The fast way to split delimited text: find every separator with vector compares, 64 bytes at a time.
//!
//! Quoted stretches come from a running parity of the quotes, as in Langdale and Lemire, "Parsing gigabytes of JSON
//! per second" (2019). Only regular text is taken. [`super::records`] reads the rest, and words every error.

use jam_table::vectorised;
use wide::u8x16;

pub(super) struct Index {
    /// Where each cell starts, and one more.
    pub starts: Vec<u32>,
    pub has_quotes_or_returns: bool,
}

#[inline(always)]
fn matches(window: &[u8; 64], byte: u8) -> u64 {
    let quarters = window.as_chunks::<16>().0.iter().rev();
    quarters.fold(0, |bits, &quarter| {
        bits << 16 | u64::from(u8x16::from_array(quarter).simd_eq(u8x16::splat(byte)).to_bitmask())
    })
}

/// The whole windows, and the rest padded with zeros.
fn windows_of(text: &[u8]) -> (&[[u8; 64]], [u8; 64]) {
    let (windows, rest) = text.as_chunks();
    let mut last = [0; 64];
    last[..rest.len()].copy_from_slice(rest);
    (windows, last)
}

vectorised! {
    /// Whether quotes only ever enclose a whole cell on one line, so that each line of `text` is a record.
    pub(super) fn is_plainly_quoted(text: &[u8], delimiter: u8) -> bool {
        let ((windows, last), mut quoting) = (windows_of(text), Quoting::START);
        for window in windows.iter().chain([&last]) {
            let line_ends = matches(window, b'\n');
            quoting.outside_quotes(window, matches(window, delimiter) | line_ends, line_ends);
            if quoting.faults != 0 {
                return false;
            }
        }
        true
    }
}

vectorised! {
    /// Indexes `text`, which ends in a line feed, if each line is a row of `width` cells that are not all blank,
    /// and quotes only ever enclose a whole cell.
    pub(super) fn index(text: &[u8], delimiter: u8, width: usize) -> Option<Index> {
        let has_quotes_or_returns = memchr::memchr2(b'"', b'\r', text).is_some();
        let (windows, last) = windows_of(text);
        let mut starts = vec![0u32; text.len() / 4 + 128];
        let (mut count, mut lines) = (1, 0);
        let mut quoting = Quoting::START;
        for (number, window) in windows.iter().chain([&last]).enumerate() {
            let line_ends = matches(window, b'\n');
            let mut separators = matches(window, delimiter) | line_ends;
            if has_quotes_or_returns {
                separators = quoting.outside_quotes(window, separators, line_ends);
            }
            lines += line_ends.count_ones() as usize;
            if starts.len() < count + 64 {
                starts.resize(2 * starts.len(), 0);
            }
            // Writing a fixed number, some of them to be overwritten, is quicker than a loop of unknown length.
            let (found, after) = (separators.count_ones() as usize, number as u32 * 64 + 1);
            let mut write = |places: &mut [u32]| {
                for place in places {
                    *place = after + separators.trailing_zeros();
                    separators &= separators.wrapping_sub(1);
                }
            };
            let places = &mut starts[count..count + 64];
            write(&mut places[..12]);
            if found > 12 {
                places[12..].as_chunks_mut::<4>().0.iter_mut().take((found - 9) / 4).for_each(|four| write(four));
            }
            count += found;
        }
        starts.truncate(count);
        let is_row = |row: usize| {
            let line = &text[starts[row * width] as usize..starts[(row + 1) * width] as usize];
            line.ends_with(b"\n") && line.iter().any(|&byte| byte > b'"' && byte != delimiter)
        };
        let is_regular = quoting.faults == 0 && count == lines * width + 1 && (0..lines).all(is_row);
        is_regular.then_some(Index { starts, has_quotes_or_returns })
    }
}

/// What one window hands to the next. `inside` is all ones or all zeros, and each `after` is its lowest bit.
struct Quoting {
    inside: u64,
    after_separator: u64,
    after_close: u64,
    after_return: u64,
    faults: u64,
}

impl Quoting {
    const START: Self = Self { inside: 0, after_separator: 1, after_close: 0, after_return: 0, faults: 0 };

    #[inline(always)]
    fn outside_quotes(&mut self, window: &[u8; 64], separators: u64, line_ends: u64) -> u64 {
        let (quotes, returns) = (matches(window, b'"'), matches(window, b'\r'));
        let inside = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |parity, shift| parity ^ parity << shift) ^ self.inside;
        let (separators, opens, closes) = (separators & !inside, quotes & inside, quotes & !inside);
        self.faults |= (line_ends & inside)
            | (opens & !(separators << 1 | self.after_separator))
            | ((closes << 1 | self.after_close) & !(separators | returns))
            | ((returns << 1 | self.after_return) & !line_ends);
        self.inside = (inside >> 63).wrapping_neg();
        (self.after_separator, self.after_close, self.after_return) = (separators >> 63, closes >> 63, returns >> 63);
        separators
    }
}
