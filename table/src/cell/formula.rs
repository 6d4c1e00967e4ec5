//! Text that a spreadsheet would run. A `'` in front keeps it text, and is taken off again when it is read.

use std::borrow::Cow;

/// A spreadsheet may split a line at any of these, whatever separates its cells and wherever its quotes are.
const SEPARATORS: [char; 5] = [',', ';', '\t', '\n', '\r'];

/// `-5` and `-$5` are only numbers and `+` only a sign, but `-R$5` names a cell.
fn is_formula(text: &str) -> bool {
    let text = text.trim_start_matches(|letter: char| letter.is_whitespace() || letter.is_control() || letter == '"');
    match text.as_bytes() {
        [b'=' | b'@', _, ..] => true,
        [b'+' | b'-', rest @ ..] => {
            let has_name = rest.iter().any(|byte| byte.is_ascii_alphabetic() && !b"eE".contains(byte));
            !rest.iter().all(|byte| b",.0123456789".contains(byte)) && (has_name || super::parse_number(text).is_none())
        }
        _ => false,
    }
}

/// Where `text` starts, and each place after a separator.
fn cell_starts(text: &str) -> impl Iterator<Item = usize> {
    std::iter::once(0).chain(text.match_indices(SEPARATORS).map(|(place, _)| place + 1))
}

/// Whether a cell that starts at `rest` would run. A long one is judged by its start, so that the cost stays linear.
fn starts_formula(rest: &str) -> bool {
    is_formula(&rest[..rest.floor_char_boundary(400)])
}

/// With a `'` wherever a formula could start.
pub fn as_inert_text(text: &str) -> Cow<'_, str> {
    if !text.bytes().any(|byte| matches!(byte, b'=' | b'@' | b'+' | b'-')) {
        return text.into();
    }
    let (mut inert, mut copied) = (String::new(), 0);
    for start in cell_starts(text).filter(|&start| starts_formula(&text[start..])) {
        inert.extend([&text[copied..start], "'"]);
        copied = start;
    }
    if inert.is_empty() { text.into() } else { (inert + &text[copied..]).into() }
}

/// Undoes [`as_inert_text`].
pub(super) fn as_first_written(text: &str) -> Cow<'_, str> {
    if !text.contains('\'') {
        return text.into();
    }
    let is_added = |&start: &usize| text[start..].strip_prefix('\'').is_some_and(starts_formula);
    let (mut plain, mut copied) = (String::new(), 0);
    for start in cell_starts(text).filter(is_added) {
        plain.push_str(&text[copied..start]);
        copied = start + 1;
    }
    (plain + &text[copied..]).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_is_disarmed_after_any_separator_and_comes_back_as_it_was() {
        let cases = [
            ("@temp.example", "'@temp.example"),
            ("a;=1+1;", "a;'=1+1;"),
            ("a\n+b,-c", "a\n'+b,'-c"),
            ("-5,25", "-5,25"),
            ("a-b; 't Hoekje", "a-b; 't Hoekje"),
        ];
        for (text, inert) in cases {
            assert_eq!((&*as_inert_text(text), &*as_first_written(inert)), (inert, text));
        }
    }
}
