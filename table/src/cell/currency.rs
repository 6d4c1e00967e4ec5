//! The signs and codes of currencies.

/// From ISO 4217, without the codes that are English words.
const CODES: [&str; 44] = [
    "AED", "ARS", "AUD", "BDT", "BGN", "BRL", "CAD", "CHF", "CLP", "CNY", "COP", "CZK", "DKK", "EGP", "EUR", "GBP",
    "HKD", "HUF", "IDR", "ILS", "INR", "ISK", "JPY", "KES", "KRW", "MXN", "MYR", "NGN", "NOK", "NZD", "PHP", "PKR",
    "PLN", "RON", "RUB", "SAR", "SEK", "SGD", "THB", "TWD", "UAH", "USD", "VND", "ZAR",
];
const WORDS: [&str; 4] = ["kr", "zł", "Kč", "Ft"];

fn is_sign(letter: char) -> bool {
    matches!(letter, '$' | '¢'..='¥' | '฿' | '\u{20a0}'..='\u{20bf}' | '￥')
}

/// `text` without the currency that it starts or ends with, and that currency in one spelling.
pub(super) fn split_currency(text: &str) -> (&str, Option<&str>) {
    let is_part = |letter: char| letter.is_alphabetic() || is_sign(letter);
    let (after, before) = (text.trim_start_matches(is_part), text.trim_end_matches(is_part));
    for (rest, name) in [(after, &text[..text.len() - after.len()]), (before, &text[before.len()..])] {
        let is_currency = match name.strip_suffix(is_sign) {
            Some(country) => country.len() <= 3 && country.bytes().all(|byte| byte.is_ascii_uppercase()),
            // `CAD101` is a code.
            None => {
                name.len() >= 2
                    && rest.contains([' ', '\u{a0}', '.', ','])
                    && (CODES.contains(&name) || WORDS.contains(&name))
            }
        };
        if is_currency {
            return (rest.trim(), Some(usual_spelling(name)));
        }
    }
    (text.trim(), None)
}

fn usual_spelling(name: &str) -> &str {
    match name {
        "US$" | "USD" => "$",
        "EUR" => "€",
        "GBP" => "£",
        "JPY" | "￥" => "¥",
        "INR" => "₹",
        other => other,
    }
}
