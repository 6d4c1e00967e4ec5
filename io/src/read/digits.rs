//! What a column's digits show beyond its type: that its numbers are codes or dates, or that its dates are in doubt.

use std::collections::BTreeSet;

use jam_table::cell::{FIRST_SHORT_YEAR, TimeForm, compact_time, outer_fields};
use jam_table::{DateOrder, Period, SERIAL_DATES, UNIX_SECONDS, epoch_seconds};

/// How many different long numbers show whether 32 bits can tell them apart.
const MOST_KEPT: usize = 2000;

/// Of the cells that are numbers.
#[derive(Clone, Debug, Default)]
pub(super) struct Digits {
    /// How many are dates such as `20240325`.
    pub compact_dates: u64,
    range: Option<[f64; 2]>,
    /// The first different whole numbers of 8 to 12 digits, and how many cells hold them.
    long: BTreeSet<u64>,
    long_cells: u64,
    has_short_numbers: bool,
    /// How many are like `249`, like `1.543`, and like `12.080`.
    short: u64,
    pointed: u64,
    pointed_with_zero: u64,
}

impl Digits {
    pub fn is_long(text: &str) -> bool {
        let digits = text.strip_suffix(".0").unwrap_or(text);
        digits.len() >= 8 && digits.bytes().all(|byte| byte.is_ascii_digit())
    }

    pub fn add(&mut self, text: &str, cells: u64) {
        let number = jam_table::cell::plain(text).or_else(|| jam_table::parse_number(text).map(f64::from));
        if let Some(number) = number.filter(|number| number.is_finite()) {
            let [least, most] = self.range.unwrap_or([number; 2]);
            self.range = Some([least.min(number), most.max(number)]);
        }
        self.compact_dates += cells * u64::from(compact_time(text).is_some());
        if Self::is_long(text) && text.len() <= 12 && self.long.len() < MOST_KEPT {
            self.long.extend(text.parse::<u64>());
            self.long_cells += cells;
        }
        self.has_short_numbers |= !Self::is_long(text) && text != "0";
        match text.trim_matches(|letter: char| !letter.is_ascii_digit()).as_bytes() {
            [.., b'.', _, _, last] => {
                self.pointed += cells;
                self.pointed_with_zero += cells * u64::from(*last == b'0');
            }
            [b'1'..=b'9', rest @ ..] if rest.len() < 3 && rest.iter().all(u8::is_ascii_digit) => self.short += cells,
            _ => {}
        }
    }

    /// Whether they are codes of which 32 bits would merge some.
    pub fn are_too_fine(&self) -> bool {
        let mut rounded = Vec::from_iter(self.long.iter().map(|&number| number as f32));
        rounded.dedup();
        let (kept, different) = (rounded.len(), self.long.len());
        let is_repeated = self.long_cells >= 3 * different as u64;
        let is_unix = self.range.is_some_and(|ends| ends.iter().all(|end| UNIX_SECONDS.contains(end)));
        kept < different && !is_unix && !self.has_short_numbers && (is_repeated || 4 * kept <= 3 * different)
    }

    /// A program that writes `12.080` also writes `249.000`, and one that writes `249` also writes `12.08`.
    pub fn may_group_with_points(&self) -> bool {
        self.short >= 2 && (self.pointed_with_zero > 0 || self.pointed >= 40)
    }

    pub fn may_be_serial_dates(&self) -> bool {
        self.range.is_some_and(|ends| ends.iter().all(|end| SERIAL_DATES.contains(end)))
    }

    /// The seconds that 1 stands for, if they are large enough to count from 1970.
    pub fn unix_unit(&self) -> Option<f64> {
        let [least, most] = self.range?;
        let largest = least.abs().max(most.abs());
        (largest >= Period::LEAST_CALENDAR_SECONDS).then(|| 1.0 / (largest / epoch_seconds(largest)).round())
    }
}

/// Of the dates such as `25/03/10`, which end in two digits.
#[derive(Clone, Debug, Default)]
pub(super) struct ShortDates {
    /// The least and the greatest first field, and the same of the last field.
    ranges: Option<[[u8; 2]; 2]>,
    /// Some make no date with the year first.
    has_year_last: bool,
    pub has_doubtful_century: bool,
}

impl ShortDates {
    pub fn add(&mut self, text: &str) {
        let Some(fields) = outer_fields(text) else { return };
        let ranges = self.ranges.unwrap_or(fields.map(|field| [field; 2]));
        self.ranges = Some([0, 1].map(|end| [ranges[end][0].min(fields[end]), ranges[end][1].max(fields[end])]));
        self.has_year_last = self.has_year_last || TimeForm::Known(DateOrder::YearFirst).parse(text).is_none();
        self.has_doubtful_century |= (i16::from(fields[1]) - FIRST_SHORT_YEAR % 100).abs() <= 8;
    }

    pub fn are_there(&self) -> bool {
        self.ranges.is_some()
    }

    /// Days vary more than years do.
    pub fn may_start_with_year(&self) -> bool {
        let varies_more_at_the_end = |[first, last]: [[u8; 2]; 2]| last[1] - last[0] > 1 + first[1] - first[0];
        !self.has_year_last && self.ranges.is_some_and(varies_more_at_the_end)
    }
}
