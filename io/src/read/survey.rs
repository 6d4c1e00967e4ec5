//! Decides a column's type, and how it writes numbers or times, from the spellings that it holds.

use jam_table::cell::{NumberForm, TimeForm, is_code, is_gap, plain};
use jam_table::{Categories, ColumnType, DateOrder, DecimalMark, ReadOptions};
use rayon::prelude::*;

use super::block::Cells;
use super::clock::Clock;
use super::dictionary::{SPELLINGS_AT_ONCE, Spellings};
use super::digits::{Digits, ShortDates};
use super::part::Locale;
use super::reading::{Reading, split_unit};

/// A column with no more numbers than this may be a scale such as `1`, `2`, `3+`.
const SCALE_STEPS: u64 = 20;

/// How many cells, and how many distinct spellings.
#[derive(Clone, Copy, Debug, Default)]
struct Count {
    cells: u64,
    spellings: u64,
}

impl Count {
    fn add(&mut self, cells: u64) {
        self.cells += cells;
        self.spellings += 1;
    }
}

/// What one spelling could be, and in which forms.
#[derive(Clone, Copy)]
enum Look {
    Number([bool; 2]),
    Time([bool; 3]),
    Measure,
    Word,
}

impl Look {
    fn unless_gap(text: &str) -> Option<Self> {
        (!is_gap(text)).then_some(Self::Word)
    }

    /// `None` for a gap.
    fn of(text: &str) -> Option<Self> {
        let word = Self::unless_gap(text)?;
        let by_mark = MARKS.map(|mark| NumberForm::Known(mark).parse(text).is_some());
        if by_mark.contains(&true) {
            return Some(Self::Number(by_mark));
        }
        let forms = [TimeForm::Known(ORDERS[0]), TimeForm::Known(ORDERS[1]), TimeForm::DottedClock];
        let by_form = forms.map(|form| form.parse(text).is_some());
        Some(if by_form.contains(&true) {
            Self::Time(by_form)
        } else {
            split_unit(text).map_or(word, |_| Self::Measure)
        })
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Survey {
    filled: Count,
    numbers: Count,
    times: Count,
    /// How many cells can be read with a decimal point, and with a decimal comma.
    by_mark: [u64; 2],
    /// How many can be read day first, month first, and as a dotted clock.
    by_time_form: [u64; 3],
    has_year_last: bool,
    has_commas: bool,
    has_codes: bool,
    has_non_digits: bool,
    /// The spellings that are a number and then the same unit as the first such.
    with_unit: Count,
    has_fraction_with_unit: bool,
    digits: Digits,
    short_dates: ShortDates,
}

/// What a file's other columns show about how it was written.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Habits {
    locale: Locale,
    /// Whether some column needs a decimal point, and a decimal comma.
    marks: [bool; 2],
    /// Whether some column needs the day first, and the month first.
    orders: [bool; 2],
}

const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];

/// The choice with the greater support, unless they tie.
fn favoured<T: Copy, S: Ord>(choices: [T; 2], [first, second]: [S; 2]) -> Option<T> {
    (first != second).then(|| choices[usize::from(second > first)])
}

/// The type that these cells would have been given, had they not been declared text.
pub fn written_type(cells: &Categories) -> Option<ColumnType> {
    Survey::of(cells).column_type()
}

impl Habits {
    pub fn observe(&mut self, survey: &Survey, locale: Locale) {
        self.locale = self.locale.max(locale);
        match survey.column_type() {
            Some(ColumnType::Number) if locale != Locale::Fixed => {
                survey.mark().inspect(|&mark| self.marks[mark as usize] = true);
            }
            Some(ColumnType::Time) => _ = survey.order().inspect(|&order| self.orders[order as usize] = true),
            _ => {}
        }
    }
}

impl Survey {
    pub fn of(cells: &Categories) -> Self {
        let mut survey = Self::default();
        survey.add(cells);
        survey
    }

    /// Enough of the first `rows` cells to guess the type and the reading. It cannot be added to.
    pub fn guess(cells: &Cells<'_>, rows: usize, missing: &[String]) -> Self {
        let filled = || (0..rows.min(cells.rows())).map(|row| cells.get(row)).filter(|text| !text.is_empty());
        let is_simple = |text: &str| plain(text).is_some() && !is_code(text) && !Digits::is_long(text);
        let fits_comma = |text: &str| NumberForm::Known(DecimalMark::Comma).parse(text).is_some();
        let pointed = || filled().filter(|text| text.contains('.'));
        if !missing.is_empty() || !filled().all(is_simple) || (pointed().next().is_some() && pointed().all(fits_comma))
        {
            return Self::of(&Spellings::of(cells, rows, 0, missing).cells);
        }
        // Of plain numbers one tells all: any that needs the decimal point, or else the first.
        let mut survey = Self::default();
        if let Some(text) = pointed().find(|text| !fits_comma(text)).or_else(|| filled().next()) {
            survey.filled.add(1);
            survey.add_number(text, 1, [true, fits_comma(text)]);
        }
        survey
    }

    pub fn is_empty(&self) -> bool {
        self.filled.cells == 0
    }

    /// Whether some years have two digits that could as well be of another century.
    pub fn has_doubtful_century(&self) -> bool {
        self.short_dates.has_doubtful_century
    }

    /// Whether the dates have their year last, and none has yet shown whether the day or the month comes first.
    pub fn has_open_dates(&self) -> bool {
        (self.has_year_last && self.order().is_none()) || self.short_dates.may_start_with_year()
    }

    /// Whether the column is a handful of ambiguous dates, which a format that has dates of its own stores as text.
    pub fn is_few_open_dates(&self, habits: &Habits) -> bool {
        let is_few = self.times.cells == self.filled.cells && self.times.spellings <= SCALE_STEPS;
        habits.locale == Locale::Fixed && is_few && self.has_open_dates()
    }

    pub fn add(&mut self, cells: &Categories) {
        const WAVE: usize = 16 * SPELLINGS_AT_ONCE;
        let (mut unit, mut words) = (None, 0);
        for (names, counts) in cells.names.chunks(WAVE).zip(cells.counts().chunks(WAVE)) {
            // Past this the column is text whatever follows, and it may have millions of spellings.
            let is_text = |words| words > cells.codes.len() as u64 / 2;
            let look_of = if is_text(words) { Look::unless_gap } else { Look::of };
            let looks: Vec<_> = names.par_iter().with_min_len(SPELLINGS_AT_ONCE).map(|text| look_of(text)).collect();
            for ((text, &count), look) in names.iter().zip(counts).zip(looks) {
                let Some(look) = look else { continue };
                self.filled.add(count);
                match look {
                    _ if is_text(words) => {}
                    Look::Number(by_mark) => self.add_number(text, count, by_mark),
                    Look::Time(by_form) => self.add_time(text, count, by_form),
                    Look::Word => words += count,
                    Look::Measure => match split_unit(text).filter(|&(_, own)| {
                        let is_side = ["DR", "CR"].iter().any(|side| side.eq_ignore_ascii_case(own.trim()));
                        is_side || own == *unit.get_or_insert(own)
                    }) {
                        Some((number, _)) => {
                            self.with_unit.add(count);
                            self.has_fraction_with_unit |= number.contains(['.', ',']);
                        }
                        None => words += count,
                    },
                }
            }
        }
    }

    fn add_number(&mut self, text: &str, count: u64, by_mark: [bool; 2]) {
        self.numbers.add(count);
        self.digits.add(text, count);
        self.by_mark = [0, 1].map(|mark| self.by_mark[mark] + count * u64::from(by_mark[mark]));
        self.has_commas |= text.contains(',');
        self.has_codes |= is_code(text);
        self.has_non_digits |= !text.bytes().all(|byte| byte.is_ascii_digit());
    }

    fn add_time(&mut self, text: &str, count: u64, by_form: [bool; 3]) {
        self.times.add(count);
        self.short_dates.add(text);
        self.has_year_last |= text.bytes().take(3).any(|byte| byte == b'/' || byte == b'-');
        self.by_time_form = [0, 1, 2].map(|form| self.by_time_form[form] + count * u64::from(by_form[form]));
    }

    /// Whether the cells that are not `fitting` are mistakes in a column of that kind, and not a sign of another.
    fn others_are_strays(&self, fitting: Count) -> bool {
        let others = self.filled.cells - fitting.cells;
        let is_scale = fitting.spellings <= SCALE_STEPS;
        let is_placeholder = !is_scale && self.filled.spellings - fitting.spellings <= 2;
        fitting.cells > others
            && (others <= 2 || others * if is_scale { 200 } else { 20 } <= self.filled.cells || is_placeholder)
    }

    /// `None` if every cell is missing. Strays count as the type around them, so reading them is an error.
    pub fn column_type(&self) -> Option<ColumnType> {
        let beside_numbers = if self.has_fraction_with_unit { self.numbers.cells } else { 0 };
        let is_measured = self.with_unit.cells + beside_numbers == self.filled.cells
            && (self.with_unit.spellings > SCALE_STEPS
                || (self.has_fraction_with_unit && self.with_unit.spellings > 2));
        (self.filled.cells > 0).then(|| {
            if self.holds_compact_dates() && self.others_are_strays(self.numbers) {
                ColumnType::Time
            } else if (self.has_codes || self.digits.are_too_fine()) && !self.has_non_digits {
                ColumnType::Category
            } else if self.others_are_strays(self.numbers) || is_measured {
                ColumnType::Number
            } else if self.others_are_strays(self.times) {
                ColumnType::Time
            } else {
                ColumnType::Category
            }
        })
    }

    /// Why a column that could pass for numbers or times is read as categories.
    pub fn doubt(&self) -> Option<&'static str> {
        let most = if self.numbers.cells >= self.times.cells { self.numbers } else { self.times };
        if self.numbers.cells == self.filled.cells && !self.has_codes {
            Some("has whole numbers that differ only past their seventh digit, so it is read as codes; see --numeric")
        } else if self.numbers.cells == self.filled.cells {
            Some("has leading zeros, so it is read as codes")
        } else if most.spellings > SCALE_STEPS && 5 * most.cells > self.filled.cells {
            Some("mixes numbers or times with many words, so it is read as categories; --missing TEXT blanks a word")
        } else {
            None
        }
    }

    /// Whether its numbers are all dates such as `20240325`, but for a slip or two among many.
    fn holds_compact_dates(&self) -> bool {
        self.digits.compact_dates > 0 && 50 * (self.numbers.cells - self.digits.compact_dates) <= self.numbers.cells
    }

    fn mark(&self) -> Option<DecimalMark> {
        favoured(MARKS, self.by_mark)
    }

    fn order(&self) -> Option<DateOrder> {
        favoured(ORDERS, [self.by_time_form[0], self.by_time_form[1]])
    }

    /// How to read the column as that type: as the user said, else as it shows, else as the file's others do, else as
    /// the model's training rows were read.
    pub fn reading(&self, column_type: ColumnType, habits: &Habits, options: &ReadOptions) -> Reading {
        match column_type {
            ColumnType::Category => Reading::Text,
            ColumnType::Number => Reading::Number(self.number_form(habits, options)),
            ColumnType::Time => Reading::Time(match self.clock(habits, options) {
                // Old dates in milliseconds are as small as new ones in seconds, so the largest gives the unit of all.
                Clock::Count(form, None) => match self.digits.unix_unit() {
                    Some(unit) => Clock::Count(form, Some(unit)),
                    None => Clock::Dates(TimeForm::Unknown),
                },
                clock => clock,
            }),
        }
    }

    /// For the column that dates the rows, which may count from any moment.
    pub fn clock(&self, habits: &Habits, options: &ReadOptions) -> Clock {
        let unit = options.time_unit.or(options.trained.time_unit.filter(|_| self.digits.unix_unit().is_none()));
        if self.numbers.cells <= self.times.cells || (options.time_unit.is_none() && self.holds_compact_dates()) {
            return Clock::Dates(self.time_form(habits, options));
        }
        let form = self.number_form(habits, options);
        match (unit, self.digits.may_be_serial_dates()) {
            (None, true) => Clock::DaysOrSeconds,
            (Some(86_400.0), true) => Clock::SerialDates(form),
            _ => Clock::Count(form, unit),
        }
    }

    fn number_form(&self, habits: &Habits, options: &ReadOptions) -> NumberForm {
        let is_local = habits.locale != Locale::Fixed;
        let [told, trained] =
            [options.decimal, options.trained.decimal].map(|mark| mark.filter(|_| is_local || self.has_commas));
        match told.or(self.mark()).or(favoured(MARKS, habits.marks)).or(trained) {
            Some(mark) => NumberForm::Known(mark),
            None if habits.locale == Locale::Continental || habits.marks[1] => NumberForm::Unknown,
            None if is_local && self.digits.may_group_with_points() => NumberForm::Unknown,
            None => NumberForm::LikelyPoint,
        }
    }

    fn time_form(&self, habits: &Habits, options: &ReadOptions) -> TimeForm {
        let [day_first, month_first, clocks] = self.by_time_form;
        let dates = day_first.max(month_first);
        let trained = options.trained.dates;
        // Nothing in a date such as `25/03/10` can show that its year comes first.
        let told =
            options.dates.or(trained.filter(|&order| order == DateOrder::YearFirst && self.short_dates.are_there()));
        match told.or(self.order()).or(favoured(ORDERS, habits.orders)).or(trained) {
            _ if clocks > dates => TimeForm::DottedClock,
            _ if told.or(trained).is_none() && self.short_dates.may_start_with_year() => TimeForm::LongYearFirst,
            _ if clocks == dates && clocks > 0 && told.is_none() => TimeForm::Unknown,
            Some(order) => TimeForm::Known(order),
            None if dates > 0 => TimeForm::EitherOrder,
            None => TimeForm::Unknown,
        }
    }
}
