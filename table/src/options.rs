//! What a user can say about their files.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::cell::column_key;
use crate::zone::LocalClock;
use crate::{DateOrder, DecimalMark, Declared, SideNames, Zone};

/// Columns are named without regard to case or outer spaces.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadOptions {
    /// Read as categories. The header is the line that names it, and data without it is an error.
    pub label: Option<String>,
    /// Read as categories, whatever they hold.
    pub categorical: Vec<String>,
    /// Read as numbers, and used even if they look like ids or times.
    pub numeric: Vec<String>,
    /// Further spellings of a missing cell, in any column.
    pub missing: Vec<String>,
    /// Never parsed, and in the table as [`Values::Empty`](crate::Values::Empty).
    pub ignore: Vec<String>,
    /// Read into [`SideColumns`](crate::SideColumns). In a table, those that are [set apart](SideNames::set_apart) are
    /// otherwise ignored, unless they are `categorical`.
    pub side: SideNames,
    /// Those of `side` that a scan does without, if the data lacks them.
    #[serde(skip)]
    pub optional_side: Vec<String>,
    /// Columns are named `1`, `2` and so on.
    pub no_header: bool,
    pub delimiter: Option<u8>,
    pub decimal: Option<DecimalMark>,
    pub dates: Option<DateOrder>,
    /// The seconds that 1 stands for in times that are numbers. By default their size tells seconds from fractions.
    pub time_unit: Option<f64>,
    /// Times that state their zone are put on this one's clock.
    pub zone: Option<Zone>,
    /// A name from the WHATWG Encoding Standard, such as `windows-1252`.
    pub encoding: Option<String>,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// What to ask of a source that is a `postgres://` address.
    pub query: Option<String>,
    /// A feed goes on past what it cannot read, and gives it as missing, with its
    /// faults. No other reader may be given this.
    #[serde(skip)]
    pub keeps_bad_rows: bool,
    /// Only these rows are read.
    #[serde(skip)]
    pub share: Option<DataShare>,
    /// For rows that a model is to score.
    #[serde(skip)]
    pub trained: Conventions,
    /// Columns of 0 and 1, in which `true` and `false` are those numbers.
    #[serde(skip)]
    pub flags: Vec<String>,
    /// The model has no [`Conventions`]. It learned from stored zones as UTC, from durations in their format's own unit,
    /// and from two-digit years as 1969 to 2068.
    #[serde(skip)]
    pub predates_conventions: bool,
}

/// One of the parts into which a data set is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataShare {
    /// From 0, and below `count`.
    pub index: u32,
    pub count: u32,
    /// The digest of the listing that the other shares were cut from. Any other is an error.
    pub listing: Option<u64>,
}

/// How a model's training rows were written. Each settles only what the flags and the new rows leave open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Conventions {
    pub no_header: bool,
    pub delimiter: Option<u8>,
    pub encoding: Option<String>,
    pub decimal: Option<DecimalMark>,
    pub dates: Option<DateOrder>,
    pub time_unit: Option<f64>,
    /// By [`name_key`](crate::name_key), for the columns whose times stated a zone.
    pub zones: BTreeMap<String, Zone>,
}

impl Conventions {
    /// Keeps the flags with which the training rows were read.
    pub fn remember(&mut self, options: &ReadOptions) {
        let ReadOptions { no_header, delimiter, encoding, decimal, dates, time_unit, .. } = options.clone();
        *self =
            Self { no_header, delimiter, encoding, decimal, dates, time_unit, zones: std::mem::take(&mut self.zones) };
    }
}

impl ReadOptions {
    pub fn declared(&self) -> Declared<'_> {
        Declared { categorical: &self.categorical, numeric: &self.numeric }
    }

    pub fn zone_of(&self, column: &str) -> Option<&Zone> {
        self.zone.as_ref().or_else(|| self.trained.zones.get(&column_key(column)))
    }

    pub fn clock_of(&self, column: &str) -> LocalClock {
        LocalClock::new(self.zone_of(column))
    }

    pub fn is_label(&self, key: &str) -> bool {
        self.label.as_deref().is_some_and(|label| column_key(label) == key)
    }
}
