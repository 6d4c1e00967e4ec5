//! Names and text that arrive from another party.

use super::wire::job::State;
use super::wire::{JobId, Role, Shard};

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
pub fn one_line(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARS).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

/// [`one_line`] for an error that lists its reasons below it. They stay indented, so none passes for a message.
pub fn one_line_with_reasons(text: &str) -> String {
    const REASON: &str = "\n  ";
    text.split(REASON).take(12).map(one_line).collect::<Vec<_>>().join(REASON)
}

impl Shard {
    /// The most that one owner may have.
    pub const MAX_COUNT: u32 = 4096;

    /// The name of this shard's site, where its owner holds credentials.
    pub fn site_name(&self) -> String {
        if self.count == 1 { self.owner.clone() } else { format!("{}-{}", self.owner, self.index) }
    }
}

impl Role {
    const NAMES: [(&str, Self); 4] =
        [("site", Self::Site), ("analyst", Self::Analyst), ("scorer", Self::Scorer), ("admin", Self::Admin)];

    pub fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(_, role)| *role == self).map_or("unknown", |(name, _)| name)
    }
}

impl std::str::FromStr for Role {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let found = Self::NAMES.iter().find(|(name, _)| *name == text);
        found.map(|(_, role)| *role).ok_or("choose from site, analyst, scorer and admin")
    }
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unspecified => "unknown",
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }
}

impl std::fmt::Display for JobId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "j-{}", self.number)
    }
}

impl std::str::FromStr for JobId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = text.strip_prefix("j-").unwrap_or(text).parse();
        number.map(|number| Self { number }).map_err(|_| "write it as `jam status` does, such as j-7")
    }
}
