//! Names, numbers and times as a page shows them.

use std::time::Duration;

use jam_model::text::{printable, with_commas};
use maud::{Markup, html};

/// Where a figure is not known.
pub const NOTHING: &str = "–";

/// A longer name may break anywhere, so that it cannot widen a table.
const LONGEST_UNBROKEN: usize = 22;

/// Other people's text, which cannot change the direction of the text around it.
pub fn name(text: &str) -> Markup {
    html! { bdi class=[(text.len() > LONGEST_UNBROKEN).then_some("long")] { (printable(text)) } }
}

/// A column or a class in a sentence.
pub fn term(text: &str) -> Markup {
    html! { code { (name(text)) } }
}

/// One of the product's messages, in which backticks mark names and commands.
pub fn message(text: &str) -> Markup {
    html! { @for (index, piece) in text.split('`').enumerate() { @if index % 2 == 0 { (printable(piece)) } @else { (term(piece)) } } }
}

/// `a, b and c`, or past `most` of them, `a, b and 7 more`.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>, most: usize) -> Markup {
    let mut items: Vec<Markup> = names.into_iter().map(name).collect();
    if items.len() > most + 1 {
        let hidden = items.split_off(most).len();
        items.push(html! { (with_commas(hidden as u64)) " more" });
    }
    html! {
        @for (index, item) in items.iter().enumerate() {
            @if index > 0 { @if index + 1 == items.len() { " and " } @else { ", " } }
            (item)
        }
    }
}

/// With this many significant digits, or all those before the point.
pub fn number(value: f64, digits: i32) -> String {
    if !value.is_finite() {
        return NOTHING.into();
    }
    let leading = if value == 0.0 { digits } else { value.abs().log10().floor() as i32 + 1 };
    let text = format!("{:.*}", (digits - leading).clamp(0, 8) as usize, value.abs());
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    format!("{}{}{fraction}", if value < 0.0 { "−" } else { "" }, whole.parse().map_or(whole.to_owned(), with_commas))
}

/// The same, without zeros at the end of the fraction.
pub fn short(value: f64, digits: i32) -> String {
    let text = number(value, digits);
    if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.').to_owned() } else { text }
}

/// A count of rows, which weights may make fractional, or money.
pub fn whole(value: f64) -> String {
    number(value.round(), 1)
}

/// A score, with more digits near 1, where they matter.
pub fn score(value: f64) -> String {
    short(value, if value > 0.99 { 6 } else { 3 })
}

/// Short enough for an axis, such as `250k`.
pub fn compact(value: f64) -> String {
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (size, unit) = units.into_iter().find(|(size, _)| value.abs() >= *size).unwrap_or((1.0, ""));
    short(value / size, 4) + unit
}

/// A share, which reads `0%` or `100%` only if it is that.
pub fn percent(share: f64) -> String {
    match 100.0 * share {
        nearly_all if (99.95..100.0).contains(&nearly_all) => ">99.9%".into(),
        nearly_none if nearly_none > 0.0 && nearly_none < 1e-4 => "<0.0001%".into(),
        points => short(points, if points.abs() >= 10.0 { 3 } else { 2 }) + "%",
    }
}

pub fn or_nothing<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or_else(|| NOTHING.into(), show)
}

/// Such as `3 minutes`.
pub fn span(seconds: u64) -> String {
    if seconds == 0 {
        "under a second".into()
    } else {
        indicatif::HumanDuration(Duration::from_secs(seconds)).to_string()
    }
}

pub fn moment(seconds_since_1970: u64) -> String {
    let time = jiff::Timestamp::from_second(seconds_since_1970 as i64).ok();
    or_nothing(time, |time| time.strftime("%Y-%m-%d %H:%M UTC").to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_keep_what_matters_of_them() {
        assert_eq!([0.0, 0.02104, -1234.5678, f64::NAN].map(|value| number(value, 3)), ["0", "0.0210", "−1,235", "–"]);
        assert_eq!([0.0, 0.025, -2500.0, 1.25e6].map(compact), ["0", "0.025", "−2.5k", "1.25M"]);
        let shares = [0.0, 0.00172, 0.5, 0.8234, 0.9999, 1.0];
        assert_eq!(shares.map(percent), ["0%", "0.17%", "50%", "82.3%", ">99.9%", "100%"]);
    }

    #[test]
    fn a_long_list_is_cut_short() {
        let text = |count| listed(["a", "<b>", "c", "d"].into_iter().take(count), 2).into_string();
        assert_eq!(text(3), "<bdi>a</bdi>, <bdi>&lt;b&gt;</bdi> and <bdi>c</bdi>");
        assert!(text(4).ends_with("</bdi> and 2 more"));
    }
}
