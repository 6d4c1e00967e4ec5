//! A share's stretch of a large text file, found without reading what comes before it.
//!
//! Two neighbours find their common end by the same rule, so no byte is read twice or missed. If the rule were to
//! take a line break in a quoted cell for the end of a row, the first of them would stop at the unclosed quote.

use std::io;
use std::ops::Range;

use crate::read::blob::Blob;
use crate::read::lines::PASSAGE_BYTES;
use crate::read::share::Portion;

/// The first share has all that the header is looked for in.
const HEAD_BYTES: u64 = PASSAGE_BYTES as u64;
/// How far on a quote is looked for, to tell whether a place is inside a quoted cell.
const WINDOW_BYTES: u64 = 64 << 10;

/// `None` if the file is too small to be worth it, or its lines do not end in the one byte `\n`.
pub(super) fn find(blob: &Blob, portion: Portion, has_quoted_lines: bool) -> io::Result<Option<Range<u64>>> {
    if blob.size() < 4 * HEAD_BYTES {
        return Ok(None);
    }
    let first_bytes = blob.bytes(0..HEAD_BYTES)?;
    let first_end = memchr::memchr2(b'\r', b'\n', &first_bytes).map(|at| &first_bytes[at..]);
    // Zeros are a sign of UTF-16.
    if first_bytes.contains(&0) || !matches!(first_end, Some([b'\n', ..] | [b'\r', b'\n', ..])) {
        return Ok(None);
    }
    let Range { start, end } = portion.of(blob.size());
    // Cuts near the start are pushed past the head, and stay apart.
    let cut = |place: u64| next_row(blob, place.max(HEAD_BYTES + place / 2), has_quoted_lines);
    let start = if portion.is_first() { 0 } else { cut(start)? };
    let end = if portion.is_last() { blob.size() } else { cut(end)? };
    if start > end {
        return Err(io::Error::other("its quotes hide where rows end; save it as Parquet, or as several files"));
    }
    Ok(Some(start..end))
}

/// Where the first row after `from` starts.
fn next_row(blob: &Blob, mut from: u64, has_quoted_lines: bool) -> io::Result<u64> {
    while from < blob.size() {
        let window = blob.bytes(from..blob.size().min(from + WINDOW_BYTES))?;
        let outside_quotes = if has_quoted_lines { end_of_row(&window) } else { None };
        match outside_quotes.or_else(|| memchr::memchr(b'\n', &window)) {
            Some(end) => return Ok(from + end as u64 + 1),
            None => from += window.len() as u64,
        }
    }
    Ok(blob.size())
}

/// The first line break outside quotes, after Ge et al. (2019).
fn end_of_row(window: &[u8]) -> Option<usize> {
    // A letter is surer, since --delimiter may be any other mark.
    let mut is_inside = starts_inside(window, |byte| byte.is_ascii_alphanumeric() || !byte.is_ascii())
        .or_else(|| starts_inside(window, |byte| !b"\"\r\n,;\t|^~ ".contains(byte)))?;
    memchr::memchr2_iter(b'"', b'\n', window).find(|&at| {
        is_inside ^= window[at] == b'"';
        window[at] == b'\n' && !is_inside
    })
}

/// Of a quote between text and a separator, the text's side is the inside of the cell, and counting quotes back from
/// there tells how the window starts.
fn starts_inside(window: &[u8], is_text: fn(&u8) -> bool) -> Option<bool> {
    memchr::memchr_iter(b'"', window).enumerate().find_map(|(earlier, quote)| {
        let (before, after) = (is_text(&window[quote.checked_sub(1)?]), is_text(window.get(quote + 1)?));
        (before != after).then_some(before == (earlier % 2 == 0))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_ends_outside_quotes_from_wherever_the_search_starts() {
        for row in ["7,\"two\nlines, \"\"quoted\"\"\n\",\"\",\"\n\"\n", "7,\"{\n a: 1\n}\",8\n"] {
            let text = row.repeat(3);
            for from in 0..row.len() {
                assert_eq!(end_of_row(&text.as_bytes()[from..]), Some(row.len() - 1 - from), "{from}");
            }
        }
    }
}
