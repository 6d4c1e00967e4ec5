//! The zone that a written time ends with.

/// Minutes ahead of UTC. Those of North America are as RFC 5322 has them. `IST` names three zones, so it is not here.
const NAMES: [(&str, i32); 35] = [
    ("Z", 0),
    ("z", 0),
    ("UTC", 0),
    ("GMT", 0),
    ("EST", -300),
    ("EDT", -240),
    ("CST", -360),
    ("CDT", -300),
    ("MST", -420),
    ("MDT", -360),
    ("PST", -480),
    ("PDT", -420),
    ("AKST", -540),
    ("AKDT", -480),
    ("HST", -600),
    ("WET", 0),
    ("WEST", 60),
    ("BST", 60),
    ("CET", 60),
    ("CEST", 120),
    ("EET", 120),
    ("EEST", 180),
    ("SAST", 120),
    ("MSK", 180),
    ("HKT", 480),
    ("SGT", 480),
    ("AWST", 480),
    ("JST", 540),
    ("KST", 540),
    ("ACST", 570),
    ("ACDT", 630),
    ("AEST", 600),
    ("AEDT", 660),
    ("NZST", 720),
    ("NZDT", 780),
];

/// What a time says of its zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stated<'a> {
    Nothing,
    /// Seconds ahead of UTC.
    Offset(i32),
    UnknownName(&'a str),
}

impl<'a> Stated<'a> {
    /// `text` must be a time.
    #[inline]
    pub fn by(text: &'a str) -> Self {
        // Most times end with their seconds.
        if let [.., b' ' | b'T', _, _, b':', _, _, b':', _, _] = text.as_bytes() {
            return Self::Nothing;
        }
        let Some((_, clock)) = text.split_once(':').or(text.split_once('T').filter(|(date, _)| date.len() == 8)) else {
            return Self::Nothing;
        };
        let clock = clock.split('[').next().unwrap_or(clock);
        if let Some(sign) = clock.find(['+', '-']) {
            let number = clock[sign + 1..].split(' ').next().unwrap_or_default();
            let (hours, minutes) = number.split_once(':').unwrap_or_else(|| match number.len() {
                length @ 3.. => number.split_at(length - 2),
                _ => (number, ""),
            });
            let [hours, minutes] = [hours, minutes.get(..2).unwrap_or("0")].map(|part| part.parse::<u8>().unwrap_or(0));
            let seconds = 3600 * i32::from(hours) + 60 * i32::from(minutes);
            return Self::Offset(if clock[sign..].starts_with('-') { -seconds } else { seconds });
        }
        let name = &clock[clock.trim_end_matches(|letter: char| letter.is_ascii_alphabetic()).len()..];
        match NAMES.iter().find(|(known, _)| *known == name) {
            Some((_, minutes)) => Self::Offset(60 * minutes),
            None if name.len() > 2 => Self::UnknownName(name),
            None => Self::Nothing,
        }
    }

    pub fn offset(self) -> Option<i32> {
        if let Self::Offset(seconds) = self { Some(seconds) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_gives_its_offset() {
        let zones = ["Z", "+02:00", ".5-0330", " GMT+1", "Z[America/Port-au-Prince]", " EDT", " PM CEST", " -0400 EDT"];
        let hours =
            |zone| Stated::by(&format!("2024-03-25T02:05:00{zone}")).offset().map(|ahead| ahead as f32 / 3600.0);
        assert_eq!(zones.map(hours), [0.0, 2.0, -3.5, 1.0, 0.0, -4.0, 2.0, -4.0].map(Some));
        assert_eq!(["2024-03-25", "25-03-2024 14:05:00", "2:05 PM"].map(Stated::by), [Stated::Nothing; 3]);
        assert_eq!(Stated::by("2024-03-25 14:05 IST"), Stated::UnknownName("IST"));
    }
}
