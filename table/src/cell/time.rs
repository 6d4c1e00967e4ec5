//! Dates and times of day, on the clock that the cell shows. [`super::offset`] reads the zone.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::undisputed;

/// A year of two digits is one of the hundred from this one on. Old ones are births, and few dates lie far ahead.
pub const FIRST_SHORT_YEAR: i16 = 1940;

/// Which comes first in a date such as `01/02/24`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
    YearFirst,
}

/// What is known about how a column writes its times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeForm {
    Known(DateOrder),
    /// `18.05.00` is five past six, not a day in May.
    DottedClock,
    /// Only dates that leave no doubt about their order count.
    EitherOrder,
    /// Only dates that start with a year of four digits count.
    LongYearFirst,
    /// Only cells that can be read in just one way count.
    Unknown,
}

impl TimeForm {
    /// Seconds since 1970, or since midnight if there is no date. `text` must be trimmed.
    pub fn parse(self, text: &str) -> Option<f64> {
        if self != Self::DottedClock
            && let Some(seconds) = plain_moment(text.as_bytes()).or_else(|| compact_time(text))
        {
            return Some(seconds);
        }
        let cursor = Cursor(text.as_bytes());
        match self {
            Self::Known(order) => cursor.moment(order).or_else(|| cursor.clock(b":")),
            Self::DottedClock => cursor.clock(b".").filter(|_| text.len() == "18.05.00".len()),
            // A year in front leaves nothing to dispute.
            _ if starts_with_year(text) => cursor.moment(DateOrder::YearFirst),
            Self::LongYearFirst => None,
            Self::EitherOrder => {
                undisputed(Self::Known(DateOrder::DayFirst).parse(text), Self::Known(DateOrder::MonthFirst).parse(text))
            }
            Self::Unknown => undisputed(Self::EitherOrder.parse(text), Self::DottedClock.parse(text)),
        }
    }
}

/// The fast way for what most programs write: `2024-03-25 14:05:00`, perhaps with a `T` and a `Z`.
#[inline]
fn plain_moment(text: &[u8]) -> Option<f64> {
    let (text, [] | [b'Z']) = text.split_first_chunk::<19>()? else { return None };
    let [b'-', b'-', b' ' | b'T', b':', b':'] = [4, 7, 10, 13, 16].map(|at| text[at]) else { return None };
    let pair = |at: usize| {
        let (tens, ones) = (text[at].wrapping_sub(b'0'), text[at + 1].wrapping_sub(b'0'));
        (tens < 10 && ones < 10).then(|| i16::from(10 * tens + ones))
    };
    let (hour @ ..24, minute @ ..60, second @ ..=60) = (pair(11)?, pair(14)?, pair(17)?) else { return None };
    let clock = i32::from(hour * 60 + minute) * 60 + i32::from(second);
    Some(midnight(100 * pair(0)? + pair(2)?, pair(5)?, pair(8)?)? + f64::from(clock))
}

#[inline]
fn midnight(year: i16, month: i16, day: i16) -> Option<f64> {
    let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(date.duration_since(Date::constant(1970, 1, 1)).as_secs() as f64)
}

/// Seconds since 1970 for `20240325`, with any of `14`, `1405` or `140500` after it or after a `T` or a space. pandas adds
/// `.0` where a column has gaps.
pub fn compact_time(text: &str) -> Option<f64> {
    let (date, clock) = text.strip_suffix(".0").unwrap_or(text).as_bytes().split_first_chunk::<8>()?;
    let clock = match clock {
        [b'T', clock @ .., b'Z'] | [b'T' | b' ', clock @ ..] => clock,
        clock => clock,
    };
    let is_compact = matches!(clock.len(), 0 | 2 | 4 | 6) && date.iter().chain(clock).all(u8::is_ascii_digit);
    let ([b'1', b'9', ..] | [b'2', b'0', ..], true) = (date, is_compact) else { return None };
    let mut spelt = *b"0000-00-00 00:00:00";
    let places = spelt.iter_mut().filter(|place| place.is_ascii_digit());
    places.zip(date.iter().chain(clock)).for_each(|(place, digit)| *place = *digit);
    plain_moment(&spelt)
}

/// The first and the last number of a date such as `25/03/10`, either of which may be its year.
pub fn outer_fields(text: &str) -> Option<[u8; 2]> {
    let date = text.split([' ', 'T', ',']).next()?.trim_end_matches('.');
    let mut fields = date.split(['/', '-', '.']);
    let (first, _, last) = (fields.next()?, fields.next()?, fields.next()?);
    (last.len() == 2 && first.len() <= 2).then(|| Some([first.parse().ok()?, last.parse().ok()?]))?
}

/// The time that `text` gave, as it would be if years of two digits began with 1969.
pub fn with_posix_century(seconds: f64, text: &str) -> f64 {
    const DAYS_IN_CENTURY: f64 = 36_525.0;
    let year =
        jiff::Timestamp::from_second(seconds as i64).map(|moment| jiff::tz::Offset::UTC.to_datetime(moment).year());
    let is_short = year.is_ok_and(|year| (FIRST_SHORT_YEAR..1969).contains(&year) && !text.contains(&year.to_string()));
    if is_short { seconds + DAYS_IN_CENTURY * 86_400.0 } else { seconds }
}

pub fn with_century(short_year: i16) -> i16 {
    FIRST_SHORT_YEAR + (short_year - FIRST_SHORT_YEAR).rem_euclid(100)
}

fn starts_with_year(text: &str) -> bool {
    text.as_bytes().first_chunk::<4>().is_some_and(|start| start.iter().all(u8::is_ascii_digit))
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take_while(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.0.split_at(self.0.iter().take_while(|byte| wanted(byte)).count());
        self.0 = rest;
        taken
    }

    fn take_one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| bytes.contains(first))?;
        self.0 = rest;
        Some(first)
    }

    /// A space may follow a point, as in `25. 3. 2024`.
    fn separator(&mut self, bytes: &[u8]) -> Option<u8> {
        self.take_one_of(bytes).inspect(|&separator| _ = (separator == b'.').then(|| self.take_one_of(b" ")))
    }

    fn skip_punctuation(&mut self) {
        self.take_while(|byte| b" ,.-/".contains(byte));
    }

    /// A number of up to four digits, and how many it has.
    fn digits(&mut self) -> Option<(i16, usize)> {
        let digits = self.take_while(u8::is_ascii_digit);
        let value = || digits.iter().fold(0, |value, digit| value * 10 + i16::from(digit - b'0'));
        (1..=4).contains(&digits.len()).then(|| (value(), digits.len()))
    }

    /// The place, from 1, of the name that comes next in full or cut short. Moves only if there is one.
    fn name(&mut self, names: &[&str]) -> Option<i16> {
        let mut ahead = *self;
        let word = Some(ahead.take_while(u8::is_ascii_alphabetic)).filter(|word| word.len() >= 3)?;
        let starts =
            |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
        let place = names.iter().position(starts)?;
        *self = ahead;
        self.skip_punctuation();
        Some(place as i16 + 1)
    }

    fn year(&mut self) -> Option<i16> {
        match self.digits()? {
            (year, 4) => Some(year),
            (year, 2) => Some(with_century(year)),
            _ => None,
        }
    }

    fn year_month_day(&mut self, order: DateOrder) -> Option<(i16, i16, i16)> {
        self.name(&WEEKDAYS);
        if let Some(month) = self.name(&MONTHS) {
            let (day, _) = self.digits()?;
            self.skip_punctuation();
            return Some((self.year()?, month, day));
        }
        let (first, first_digits) = self.digits()?;
        let year_in_front = match (first_digits, order) {
            (4, _) => Some(first),
            (2, DateOrder::YearFirst) => Some(with_century(first)),
            (_, DateOrder::YearFirst) => return None,
            _ => None,
        };
        let separator = self.separator(b"-/. ");
        let day = |cursor: &mut Self| cursor.digits().filter(|(_, digits)| *digits <= 2).map(|(day, _)| day);
        if let Some(month) = self.name(&MONTHS) {
            return Some(match year_in_front {
                Some(year) => (year, month, day(self)?),
                None => (self.year()?, month, first),
            });
        }
        let separator = separator.filter(|&separator| separator != b' ')?;
        let (second, second_digits @ ..=2) = self.digits()? else { return None };
        self.separator(&[separator])?;
        if let Some(year) = year_in_front {
            return Some((year, second, day(self)?));
        }
        // `1.2.10` is a version, and `1-2-10` a code.
        let is_short = first_digits + second_digits < 4 && matches!({ *self }.digits(), Some((_, 2)));
        if first_digits > 2 || (is_short && separator != b'/') {
            return None;
        }
        let year = self.year()?;
        Some(if order == DateOrder::DayFirst || separator == b'.' {
            (year, second, first)
        } else {
            (year, first, second)
        })
    }

    fn moment(mut self, order: DateOrder) -> Option<f64> {
        let (year, month, day) = self.year_month_day(order)?;
        let midnight = midnight(year, month, day)?;
        // As in Croatian and Hungarian.
        self.take_one_of(b".");
        if self.0.is_empty() {
            return Some(midnight);
        }
        self.take_one_of(b"Tt ,:")?;
        self.take_while(|&byte| byte == b' ');
        Some(midnight + self.clock(b":.")?)
    }

    /// Seconds since midnight, if the rest of the text is a time of day.
    fn clock(mut self, separators: &[u8]) -> Option<f64> {
        let (mut hour, ..=2) = self.digits()? else { return None };
        self.take_one_of(separators)?;
        let (minute @ ..60, 2) = self.digits()? else { return None };
        let mut seconds = 0.0;
        if self.take_one_of(separators).is_some() {
            let (whole @ ..=60, 2) = self.digits()? else { return None };
            seconds = whole.into();
            if self.take_one_of(b".,").is_some() {
                let digits = self.take_while(u8::is_ascii_digit).iter().rev();
                seconds += digits.fold(0.0, |fraction, digit| (fraction + f64::from(digit - b'0')) / 10.0);
            }
        } else if separators == b"." {
            return None;
        }
        let mut word = self.word();
        if let [half @ (b'a' | b'A' | b'p' | b'P'), b'm' | b'M'] = word {
            hour = (hour <= 12).then_some(hour % 12)? + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
            word = self.word();
        }
        let is_zone = matches!(word, [] | b"Z" | b"z" | b"UTC" | b"MSK" | [_, _, b'T'] | [_, _, _, b'T']);
        if self.take_one_of(b"+-").is_some() {
            self.take_while(|byte| byte.is_ascii_digit() || *byte == b':');
        }
        let is_over = matches!(self.0, [] | [b'[', .., b']'] | b" UTC" | [b' ', _, _, b'T'] | [b' ', _, _, _, b'T']);
        (hour < 24 && is_zone && is_over).then(|| f64::from(hour) * 3600.0 + f64::from(minute) * 60.0 + seconds)
    }

    fn word(&mut self) -> &'a [u8] {
        self.0 = self.0.strip_prefix("\u{202f}".as_bytes()).unwrap_or(self.0).trim_ascii_start();
        self.take_while(u8::is_ascii_alphabetic)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_moment_is_the_same_moment() {
        // `date -ud '2024-03-25 14:05' +%s`
        let spellings = [
            "2024-03-25T14:05:00Z",
            "2024-03-25 14:05:00.000+02:00",
            "2024/3/25 14:05",
            "25/03/2024 14:05",
            "3/25/24 2:05 PM",
            "25.03.2024 14.05.00",
            "25.03.2024. 14:05",
            "2024. 03. 25. 14:05",
            "202403251405",
            "20240325T140500Z",
            "2024-03-25 14:05:00 -0400 EDT",
            "25-Mar-24 14:05",
            "25MAR2024:14:05:00",
            "Mon, 25 Mar 2024 14:05:00 GMT",
            "March 25, 2024, 2:05pm",
        ];
        for text in spellings {
            assert_eq!(TimeForm::Unknown.parse(text), Some(1_711_375_500.0), "{text}");
        }
        assert_eq!(["12:30 AM", "18.00.00"].map(|text| TimeForm::Unknown.parse(text)), [Some(1800.0), Some(64800.0)]);
    }

    #[test]
    fn the_fast_way_agrees_with_the_general_one_whichever_byte_is_changed() {
        for sound in [*b"2024-02-29 23:59:60Z", *b"1969-12-31T00:00:00Z"] {
            assert!(plain_moment(&sound).is_some() && plain_moment(&sound[..19]).is_some());
            for (at, byte) in (0..sound.len()).flat_map(|at| (0..=255).map(move |byte| (at, byte))) {
                let mut text = sound;
                text[at] = byte;
                assert!(plain_moment(&text).is_none_or(|fast| Cursor(&text).moment(DateOrder::DayFirst) == Some(fast)));
            }
        }
    }

    #[test]
    fn a_short_year_may_come_first_and_is_never_far_ahead() {
        // `date -ud 2025-03-10 +%s`, and the same for 1945-03-15
        assert_eq!(TimeForm::Known(DateOrder::YearFirst).parse("25/03/10"), Some(1_741_564_800.0));
        assert_eq!(TimeForm::Unknown.parse("15-Mar-45"), Some(-782_611_200.0));
    }

    #[test]
    fn look_alikes_are_not_times() {
        for text in ["2023-02-29", "1.2.10", "10.0.0.1", "12.30", "25:00", "May", "2024", "2-4", "1:1", "01/02/2024"] {
            assert_eq!(TimeForm::Unknown.parse(text), None, "{text}");
        }
    }
}
