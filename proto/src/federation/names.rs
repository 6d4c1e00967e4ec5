//! Names and text that arrive from another party.

const MAX_NAME_CHARS: usize = 64;
const MAX_TEXT_CHARS: usize = 2000;

/// Members are called `SITE/LEARNER`, so a site's name holds no slash.
pub fn check_site_name(name: &str) -> Result<String, String> {
    let fits = (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && name.trim() == name;
    if fits && !name.contains(|letter: char| letter.is_control() || letter == '/') {
        return Ok(name.to_owned());
    }
    Err(format!("a name has 1 to {MAX_NAME_CHARS} characters, with no slash, control character or outer space"))
}

/// A model's name is part of paths and URLs.
pub fn check_model_name(name: &str) -> Result<String, String> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if plain && name.len() <= MAX_NAME_CHARS && name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        return Ok(name.to_owned());
    }
    Err(format!(
        "a model's name has 1 to {MAX_NAME_CHARS} letters, digits, `-`, `_` and `.`, and starts with a letter or digit"
    ))
}

/// `text` as one line of bounded length, which can neither forge a log entry nor steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARS).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}
