//! Raw cells as coordinates.

use std::collections::BTreeMap;
use std::ops::Range;

use jam_table::bins::{Cell, Input, TimePart};
use jam_table::{ColumnType, Values, canonical_category, other_cases, truth_of, without_leading_zeros};
use serde::{Deserialize, Serialize};

use crate::points::{FARTHEST, Points, Standard};
use crate::{Unsound, require};

/// One coding for each input. Each dimension belongs to one of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    pub codings: Vec<Coding>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coding {
    pub first_dimension: u32,
    pub coordinates: Coordinates,
    /// Whether a last dimension is 1 for an empty cell, and otherwise 0.
    pub marks_missing: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Coordinates {
    /// One for a number, and one for each part of a time.
    Numbers(Vec<Number>),
    /// A dimension for the category's rarity, and then `one_hots` dimensions for the commonest categories.
    Categories { known: BTreeMap<String, Category>, one_hots: u8, unseen_rarity: f32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Number {
    pub part: Option<TimePart>,
    pub standard: Standard,
    /// What stands in for an empty cell.
    pub median: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Category {
    pub one_hot: Option<u8>,
    pub rarity: f32,
}

impl Number {
    /// How many standard deviations out a value counts if its column had only ever held another.
    const SURPRISE: f32 = 6.0;

    #[inline]
    pub fn coordinate(self, value: f32) -> f32 {
        let value = if value.is_finite() { value } else { self.median };
        if self.standard.spread == 0.0 && value != self.standard.mean {
            return Self::SURPRISE.copysign(value - self.standard.mean);
        }
        self.standard.apply(value)
    }
}

impl Coding {
    pub fn dimensions(&self) -> Range<usize> {
        let width = match &self.coordinates {
            Coordinates::Numbers(numbers) => numbers.len(),
            Coordinates::Categories { one_hots, .. } => 1 + usize::from(*one_hots),
        };
        let first = self.first_dimension as usize;
        first..first + width + usize::from(self.marks_missing)
    }

    /// A cell of another type than its input's counts as missing.
    fn write(&self, cell: Cell<'_>, out: &mut [f32]) {
        let is_missing = match &self.coordinates {
            Coordinates::Numbers(numbers) => {
                let mut is_missing = false;
                for (number, coordinate) in numbers.iter().zip(&mut *out) {
                    let value = match (cell, number.part) {
                        (Cell::Number(value), None) => value,
                        (Cell::Time(seconds), Some(part)) => part.of(seconds),
                        _ => f32::NAN,
                    };
                    is_missing |= !value.is_finite();
                    *coordinate = number.coordinate(value);
                }
                is_missing
            }
            Coordinates::Categories { known, unseen_rarity, .. } => {
                let name = if let Cell::Category(name) = cell { Some(canonical_category(name)) } else { None };
                let category = name.and_then(|name| {
                    let respelt = || other_cases(name).iter().find_map(|spelling| known.get(spelling));
                    // `NA` is a category only to a detector that met it as one.
                    let unseen = (name != "NA").then_some(Category { one_hot: None, rarity: *unseen_rarity });
                    // A boolean or a code may come back from another program as `1` or `7`.
                    let is_boolean = || known.len() <= 2 && known.keys().all(|name| truth_of(name).is_some());
                    let is_alike = |own: &str| {
                        without_leading_zeros(own) == Some(name) || (truth_of(own) == truth_of(name) && is_boolean())
                    };
                    let may_be_alike = name.bytes().all(|byte| byte.is_ascii_digit()) || truth_of(name).is_some();
                    let alike = || {
                        known.iter().filter(|_| may_be_alike).take(1000).find(|(own, _)| is_alike(own)).map(|own| own.1)
                    };
                    known.get(name).or_else(respelt).or_else(alike).copied().or(unseen)
                });
                out.fill(0.0);
                if let Some(Category { one_hot, rarity }) = category {
                    out[0] = rarity;
                    one_hot.into_iter().for_each(|place| out[1 + usize::from(place)] = 1.0);
                }
                category.is_none()
            }
        };
        if self.marks_missing {
            out[out.len() - 1] = is_missing.into();
        }
    }

    fn written(&self, cell: Cell<'_>) -> Vec<f32> {
        let mut out = vec![0.0; self.dimensions().len()];
        self.write(cell, &mut out);
        out
    }

    fn fits(&self, column_type: ColumnType) -> bool {
        match &self.coordinates {
            Coordinates::Numbers(numbers) => numbers.iter().all(|Number { part, standard, median }| {
                column_type == if part.is_some() { ColumnType::Time } else { ColumnType::Number }
                    && standard.is_sound()
                    && median.is_finite()
            }),
            Coordinates::Categories { known, one_hots, unseen_rarity } => {
                let fits = |category: &Category| category.one_hot < Some(*one_hots) && category.rarity.abs() < FARTHEST;
                column_type == ColumnType::Category && unseen_rarity.abs() < FARTHEST && known.values().all(fits)
            }
        }
    }
}

impl Scaling {
    pub fn width(&self) -> usize {
        self.codings.iter().map(|coding| coding.dimensions().len()).sum()
    }

    /// The dimensions of each input, in the order of the dimensions.
    pub fn ranges(&self) -> Vec<Range<usize>> {
        let mut ranges: Vec<_> = self.codings.iter().map(Coding::dimensions).collect();
        ranges.sort_by_key(|range| range.start);
        ranges
    }

    /// Rows whose every cell is missing.
    pub fn blank(&self, rows: usize) -> Points {
        let mut row = vec![0.0; self.width()];
        self.codings.iter().for_each(|coding| coding.write(Cell::Missing, &mut row[coding.dimensions()]));
        Points { width: row.len(), values: row.repeat(rows) }
    }

    pub fn set(&self, input: usize, cell: Cell<'_>, points: &mut Points, row: usize) {
        let coding = &self.codings[input];
        coding.write(cell, &mut points.values[row * points.width..][coding.dimensions()]);
    }

    /// The points of `rows`, given one column for each input.
    pub fn points(&self, columns: &[&Values], rows: impl IntoIterator<Item = usize>) -> Points {
        self.points_of(columns, &Vec::from_iter(rows))
    }

    fn points_of(&self, columns: &[&Values], rows: &[usize]) -> Points {
        let mut points = self.blank(rows.len());
        for (coding, column) in self.codings.iter().zip(columns) {
            let dimensions = coding.dimensions();
            let places = points.values.chunks_exact_mut(points.width).map(|point| &mut point[dimensions.clone()]);
            let cells = places.zip(rows.iter().copied());
            if let (Values::Numbers(values), Coordinates::Numbers(numbers)) = (column, &coding.coordinates)
                && let [number @ Number { part: None, .. }] = numbers[..]
            {
                // The same as `write`, with its choices made once.
                for (out, row) in cells {
                    out[0] = number.coordinate(values[row]);
                    out[1..].iter_mut().for_each(|mark| *mark = (!values[row].is_finite()).into());
                }
                continue;
            }
            match column {
                Values::Empty | Values::Spilled(_) => {}
                Values::Numbers(numbers) => cells.for_each(|(out, row)| coding.write(Cell::Number(numbers[row]), out)),
                Values::Times(times) => cells.for_each(|(out, row)| coding.write(Cell::Time(times[row]), out)),
                Values::Categories(categories) => {
                    let mut by_code = vec![None; categories.names.len()];
                    for (out, row) in cells {
                        let code = categories.codes[row] as usize;
                        let write = || coding.written(Cell::Category(&categories.names[code]));
                        by_code
                            .get_mut(code)
                            .into_iter()
                            .for_each(|held| out.copy_from_slice(held.get_or_insert_with(write)));
                    }
                }
            }
        }
        points
    }

    pub fn check(&self, inputs: &[Input]) -> Result<(), Unsound> {
        let mut width = 0;
        let follow = self.ranges().iter().all(|range| std::mem::replace(&mut width, range.end) == range.start);
        let fit = self.codings.iter().zip(inputs).all(|(coding, input)| coding.fits(input.column_type));
        let fits = follow && fit && self.codings.len() == inputs.len();
        require(fits && width > 0, "its detector's scaling does not fit its columns")
    }
}
