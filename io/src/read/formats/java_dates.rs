//! Dates in a pattern of Java's `SimpleDateFormat`, as an ARFF file declares them.

use jam_table::cell::with_century;
use jiff::civil::{Date, Time};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

enum Token {
    Literal(char),
    /// A letter, and how often it is repeated.
    Field(char, usize),
}

pub(super) struct Pattern(Vec<Token>);

impl Pattern {
    /// The error is a letter that is not understood.
    pub fn new(pattern: &str) -> Result<Self, char> {
        let (mut tokens, mut is_quoted, mut letters) = (Vec::new(), false, pattern.chars().peekable());
        while let Some(letter) = letters.next() {
            match letter {
                '\'' if letters.next_if_eq(&'\'').is_none() => is_quoted = !is_quoted,
                _ if is_quoted || !letter.is_ascii_alphabetic() => tokens.push(Token::Literal(letter)),
                _ if !"yMLdDEuaHkKhmsSzZX".contains(letter) => return Err(letter),
                _ => tokens.push(Token::Field(letter, 1 + std::iter::from_fn(|| letters.next_if_eq(&letter)).count())),
            }
        }
        Ok(Self(tokens))
    }

    /// As `2024-03-25T14:05:00`, with any zone after it. `None` if the text does not fit.
    pub fn rewrite(&self, mut text: &str) -> Option<String> {
        let (mut year, mut month, mut day, mut day_of_year) = (1970, 1, 1, None);
        let ([mut hour, mut minute, mut second, mut millis, mut afternoon], mut zone) = ([0; 5], "");
        for (place, token) in self.0.iter().enumerate() {
            let (letter, width) = match *token {
                Token::Literal(letter) => {
                    text = text.strip_prefix(letter)?;
                    continue;
                }
                Token::Field(letter, width) => (letter, width),
            };
            let is_word = "EazZX".contains(letter) || ("ML".contains(letter) && width > 2);
            let is_part = |sign: char| match letter {
                'z' | 'Z' | 'X' => sign.is_ascii_alphanumeric() || "+-:".contains(sign),
                _ if is_word => sign.is_ascii_alphabetic(),
                _ => sign.is_ascii_digit(),
            };
            let length = text.find(|sign| !is_part(sign)).unwrap_or(text.len());
            // Only its width parts a number from the next.
            let touches_next = !is_word && matches!(self.0.get(place + 1), Some(Token::Field(..)));
            let field;
            (field, text) = text.split_at(if touches_next { length.min(width) } else { length });
            let number = || field.parse::<i16>().ok();
            match letter {
                'y' if width <= 2 && field.len() == 2 => year = with_century(number()?),
                'y' => year = number()?,
                'M' | 'L' if is_word => {
                    month = 1 + MONTHS.iter().position(|name| field.to_lowercase().starts_with(name))? as i16
                }
                'M' | 'L' => month = number()?,
                'd' => day = number()?,
                'D' => day_of_year = Some(number()?),
                'H' | 'K' => hour = number()?,
                'k' => hour = number()? % 24,
                'h' => hour = number()? % 12,
                'a' => afternoon = 12 * i16::from(field.eq_ignore_ascii_case("pm")),
                'm' => minute = number()?,
                's' => second = number()?,
                'S' => millis = number().filter(|&millis| millis < 1000)?,
                'z' | 'Z' | 'X' => zone = field,
                _ => {}
            }
        }
        let small = |number: i16| i8::try_from(number).ok();
        let date = Date::new(year, small(month)?, small(day)?).ok()?;
        let date = day_of_year.map_or(Some(date), |day| date.with().day_of_year(day).build().ok())?;
        let hour = if hour < 12 { hour + afternoon } else { hour };
        let time = Time::new(small(hour)?, small(minute)?, small(second)?, i32::from(millis) * 1_000_000).ok()?;
        text.is_empty().then(|| format!("{}{zone}", date.to_datetime(time)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first five are the examples in the documentation of `SimpleDateFormat`.
    #[test]
    fn patterns_mean_what_they_do_in_java() {
        let cases = [
            ("EEE, MMM d, ''yy", "Wed, Jul 4, '01", "2001-07-04T00:00:00"),
            ("hh 'o''clock' a", "12 o'clock PM", "1970-01-01T12:00:00"),
            ("K:mm a, z", "0:08 PM, PDT", "1970-01-01T12:08:00PDT"),
            ("yyMMddHHmmssZ", "010704120856-0700", "2001-07-04T12:08:56-0700"),
            ("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", "2001-07-04T12:08:56.235-07:00", "2001-07-04T12:08:56.235-07:00"),
            ("yyyy-DDD kk ss.S", "2024-060 24 01.5", "2024-02-29T00:00:01.005"),
        ];
        for (pattern, text, expected) in cases {
            assert_eq!(Pattern::new(pattern).ok().unwrap().rewrite(text).as_deref(), Some(expected), "{pattern}");
        }
        assert_eq!(Pattern::new("YYYY-ww").err(), Some('Y'));
        assert_eq!(Pattern::new("dd/MM/yyyy").ok().unwrap().rewrite("03/25/2024"), None);
    }
}
