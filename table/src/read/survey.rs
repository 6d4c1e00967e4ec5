//! Decides a column's type, and how it writes numbers or times, from the spellings that it holds.

use super::ReadOptions;
use super::part::Locale;
use super::reading::{Reading, split_unit};
use crate::cell::{NumberForm, TimeForm, is_code, is_gap};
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

    pub fn is_empty(&self) -> bool {
        self.filled.cells == 0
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
        let (mut unit, mut words) = (None, 0);
        for (text, count) in cells.names.iter().zip(cells.counts()).filter(|(text, _)| !is_gap(text)) {
            self.filled.add(count);
            // Past this the column is text whatever follows, and it may have millions of spellings.
            if words > cells.codes.len() as u64 / 2 {
                continue;
            }
            let by_mark = MARKS.map(|mark| NumberForm::Known(mark).parse(text).is_some());
            if by_mark.contains(&true) {
                self.numbers.add(count);
                self.by_mark = [0, 1].map(|mark| self.by_mark[mark] + count * u64::from(by_mark[mark]));
                self.has_commas |= text.contains(',');
                self.has_codes |= is_code(text);
                self.has_non_digits |= !text.bytes().all(|byte| byte.is_ascii_digit());
                continue;
            }
            let forms = [TimeForm::Known(ORDERS[0]), TimeForm::Known(ORDERS[1]), TimeForm::DottedClock];
            let by_form = forms.map(|form| form.parse(text).is_some());
            if by_form.contains(&true) {
                self.times.add(count);
                self.has_year_last |= text.bytes().take(3).any(|byte| byte == b'/' || byte == b'-');
                self.by_time_form = [0, 1, 2].map(|form| self.by_time_form[form] + count * u64::from(by_form[form]));
            } else if let Some((number, _)) = split_unit(text).filter(|(_, own)| own == unit.get_or_insert(*own)) {
                self.with_unit.add(count);
                self.has_fraction_with_unit |= number.contains(['.', ',']);
            } else {
                words += count;
            }
        }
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
