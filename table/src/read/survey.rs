//! Decides a column's type, and how it writes numbers or times, from the spellings that it holds.

use rayon::prelude::*;

use super::ReadOptions;
use super::block::Cells;
use super::dictionary::{SPELLINGS_AT_ONCE, Spellings};
use super::part::Locale;
use super::reading::{Reading, split_unit};
use crate::cell::{NumberForm, TimeForm, is_code, is_gap, plain};
use crate::{Categories, ColumnType, DateOrder, DecimalMark};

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

impl Categories {
    /// The type that these cells would have been given, had they not been declared text.
    pub fn written_type(&self) -> Option<ColumnType> {
        Survey::of(self).column_type()
    }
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
        if !missing.is_empty() || !filled().all(|text| plain(text).is_some() && !is_code(text)) {
            return Self::of(&Spellings::of(cells, rows, 0, missing).cells);
        }
        // Of plain numbers one tells all: any that needs the decimal point, or else the first.
        let fits_comma = |text: &str| NumberForm::Known(DecimalMark::Comma).parse(text).is_some();
        let mut survey = Self::default();
        if let Some(text) = filled().find(|text| text.contains('.') && !fits_comma(text)).or_else(|| filled().next()) {
            survey.filled.add(1);
            survey.add_number(text, 1, [true, fits_comma(text)]);
        }
        survey
    }

    pub fn is_empty(&self) -> bool {
        self.filled.cells == 0
    }

    pub fn has_more_numbers_than_times(&self) -> bool {
        self.numbers.cells > self.times.cells
    }

    /// Whether the dates have their year last, and none has yet shown whether the day or the month comes first.
    pub fn has_open_dates(&self) -> bool {
        self.has_year_last && self.order().is_none()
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
                    Look::Measure => match split_unit(text).filter(|(_, own)| own == unit.get_or_insert(*own)) {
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
        self.by_mark = [0, 1].map(|mark| self.by_mark[mark] + count * u64::from(by_mark[mark]));
        self.has_commas |= text.contains(',');
        self.has_codes |= is_code(text);
        self.has_non_digits |= !text.bytes().all(|byte| byte.is_ascii_digit());
    }

    fn add_time(&mut self, text: &str, count: u64, by_form: [bool; 3]) {
        self.times.add(count);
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
        let is_measured = self.with_unit.cells == self.filled.cells
            && (self.with_unit.spellings > SCALE_STEPS
                || (self.has_fraction_with_unit && self.with_unit.spellings > 2));
        (self.filled.cells > 0).then(|| {
            if self.has_codes && !self.has_non_digits {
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
        if self.numbers.cells == self.filled.cells {
            Some("has leading zeros, so it is read as codes")
        } else if most.spellings > SCALE_STEPS && 5 * most.cells > self.filled.cells {
            Some("mixes numbers or times with many words, so it is read as categories; --missing TEXT blanks a word")
        } else {
            None
        }
    }

    fn mark(&self) -> Option<DecimalMark> {
        favoured(MARKS, self.by_mark)
    }

    fn order(&self) -> Option<DateOrder> {
        favoured(ORDERS, [self.by_time_form[0], self.by_time_form[1]])
    }

    /// How to read the column as that type: as the user said, else as it shows, else as the file's others do.
    pub fn reading(&self, column_type: ColumnType, habits: &Habits, options: &ReadOptions) -> Reading {
        match column_type {
            ColumnType::Category => Reading::Text,
            ColumnType::Number => {
                let told = options.decimal.filter(|_| habits.locale != Locale::Fixed || self.has_commas);
                Reading::Number(match told.or(self.mark()).or(favoured(MARKS, habits.marks)) {
                    Some(mark) => NumberForm::Known(mark),
                    None if habits.locale == Locale::Continental || habits.marks[1] => NumberForm::Unknown,
                    None => NumberForm::LikelyPoint,
                })
            }
            ColumnType::Time => {
                let [day_first, month_first, clocks] = self.by_time_form;
                let dates = day_first.max(month_first);
                Reading::Time(match options.dates.or(self.order()).or(favoured(ORDERS, habits.orders)) {
                    _ if clocks > dates => TimeForm::DottedClock,
                    _ if clocks == dates && clocks > 0 && options.dates.is_none() => TimeForm::Unknown,
                    Some(order) => TimeForm::Known(order),
                    None if dates > 0 => TimeForm::EitherOrder,
                    None => TimeForm::Unknown,
                })
            }
        }
    }
}
