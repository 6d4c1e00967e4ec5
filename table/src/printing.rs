//! Users' text, made safe to show in a message.

use std::fmt::Write;

/// A user's text, fit for a terminal or a log: on one line, with control characters spelled out, and not too long.
pub fn printable(text: &str) -> String {
    escaped(text, 80)
}

/// `text` with whatever could steer a terminal, or reorder a line, written as an escape, and cut after `most_letters`.
pub fn escaped(text: &str, most_letters: usize) -> String {
    let mut shown = String::new();
    for (count, letter) in text.chars().enumerate() {
        if count == most_letters {
            return shown + "…";
        } else if letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            let _ = write!(shown, "{}", letter.escape_default());
        } else {
            shown.push(letter);
        }
    }
    shown
}
