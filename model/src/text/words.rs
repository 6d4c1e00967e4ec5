//! Names and numbers as they are shown.

/// Users' text with whatever could steer a terminal, or reorder a line, written as an escape.
pub fn printable(text: &str) -> String {
    jam_table::escaped(text, usize::MAX)
}

/// `1234567` as `1,234,567`.
pub fn with_commas(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", with_commas(number / 1000), number % 1000) }
}

/// `1 row` or `1,200 rows`, for a noun whose plural adds an s.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", with_commas(number), if number == 1 { "" } else { "s" })
}

/// `a, b, c`, or past `most` of them, `a, b and 7 more`.
pub fn listed(names: impl IntoIterator<Item = String>, most: usize) -> String {
    let mut names = names.into_iter().fuse();
    let shown = names.by_ref().take(most).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_steers_a_terminal_is_escaped() {
        assert_eq!(printable("Łódź \"हिंदी\"\x1b[2J\n\u{202e}"), "Łódź \"हिंदी\"\\u{1b}[2J\\n\\u{202e}");
    }

    #[test]
    fn a_long_list_is_cut_short() {
        assert_eq!([3, 2].map(|most| listed(["a", "b", "c"].map(String::from), most)), ["a, b, c", "a, b and 1 more"]);
    }

    #[test]
    fn counts_read_naturally() {
        assert_eq!([1, 999, 1_002_030].map(|rows| counted(rows, "row")), ["1 row", "999 rows", "1,002,030 rows"]);
    }
}
