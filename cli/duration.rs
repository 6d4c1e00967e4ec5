//! Spans of time as flags give them.

use std::time::Duration;

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let units = [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)];
    let seconds = units
        .iter()
        .find_map(|(unit, seconds)| Some(text.strip_suffix(unit)?.parse::<u64>().ok()?.saturating_mul(*seconds)));
    let seconds = seconds.filter(|seconds| (1..=3650 * 86_400).contains(seconds));
    seconds.map(Duration::from_secs).ok_or("write it like 30s, 15m, 12h or 7d, from 1s to 3650d")
}
