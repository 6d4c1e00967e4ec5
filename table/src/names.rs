//! When two spellings of a column, class or category mean the same thing.

use crate::printable;

/// What a column is matched by: its name without case or outer spaces.
pub fn name_key(name: &str) -> String {
    name.trim().to_lowercase()
}

/// A category as it is stored: without outer spaces, and `1.0` as `1`, since tools add the `.0` to whole numbers
/// in a column that has gaps. `007` stays `007`.
pub fn canonical_category(text: &str) -> &str {
    let text = text.trim();
    let Some((whole, fraction)) = text.split_once('.') else { return text };
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let is_whole = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_whole && !fraction.is_empty() && fraction.bytes().all(|byte| byte == b'0') { whole } else { text }
}

/// What a class is matched by: its canonical form without case.
pub fn category_key(text: &str) -> String {
    canonical_category(text).to_lowercase()
}

/// A category in capitals, in small letters, and with its first letter or each word's in capitals. These match it
/// unless they are categories of their own. A list, and not a rule, since ONNX can only look spellings up.
pub fn other_cases(name: &str) -> [String; 4] {
    let capitalised =
        |text: &str| text.chars().take(1).flat_map(char::to_uppercase).chain(text.chars().skip(1)).collect::<String>();
    let small = name.to_lowercase();
    [name.to_uppercase(), capitalised(&small), small.split_inclusive([' ', '-']).map(capitalised).collect(), small]
}

/// Whether trimmed text is digits with a leading zero, which a number would lose.
pub fn is_code(text: &str) -> bool {
    text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// A code as it is once a program has taken it for a number: `7` for `007`.
pub fn without_leading_zeros(name: &str) -> Option<&str> {
    is_code(name).then(|| &name[name.find(|digit| digit != '0').unwrap_or(name.len() - 1)..])
}

/// The candidate that `wanted` most likely misspells, if any is close.
pub fn nearest_name<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = name_key(wanted);
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&wanted, &name_key(candidate)), candidate))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// How a message about an unknown name ends, if [`nearest_name`] finds one.
pub fn did_you_mean<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest_name(wanted, candidates).map(|nearest| format!("; did you mean `{}`?", printable(nearest)))
}

/// Whether `names` has this one, ignoring case and outer spaces.
pub fn is_among(name: &str, names: &[String]) -> bool {
    let key = name_key(name);
    names.iter().any(|other| name_key(other) == key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_zero_fraction_is_dropped() {
        let cases = [(" 1.0", "1"), ("-12.00", "-12"), ("1.5", "1.5"), ("007", "007"), ("v1.0", "v1.0"), (".0", ".0")];
        for (text, expected) in cases {
            assert_eq!(canonical_category(text), expected);
        }
    }

    #[test]
    fn a_misspelling_finds_its_column() {
        assert_eq!(nearest_name("fruad", ["amount", "Fraud"]), Some("Fraud"));
        assert_eq!(nearest_name("zip", ["amount", "Fraud"]), None);
    }
}
