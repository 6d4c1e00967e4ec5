//! What a user can say about their files.

use super::part::column_key;
use crate::{DataShare, DateOrder, DecimalMark, SideNames};

/// Columns are named without regard to case or outer spaces.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadOptions {
    /// Read as categories. The header is the line that names it, and data without it is an error.
    pub label: Option<String>,
    /// Read as categories, whatever they hold.
    pub categorical: Vec<String>,
    /// Further spellings of a missing cell, in any column.
    pub missing: Vec<String>,
    /// Never parsed, and in the table as [`Values::Empty`](crate::Values::Empty).
    pub ignore: Vec<String>,
    /// Read into [`SideColumns`](crate::SideColumns). In a table, those that are [set apart](SideNames::set_apart) are
    /// otherwise ignored, unless they are `categorical`.
    pub side: SideNames,
    /// Those of `side` that a [`Scan`](crate::Scan) does without, if the data lacks them.
    pub optional_side: Vec<String>,
    /// Columns are named `1`, `2` and so on.
    pub no_header: bool,
    pub delimiter: Option<u8>,
    pub decimal: Option<DecimalMark>,
    pub dates: Option<DateOrder>,
    /// A name from the WHATWG Encoding Standard, such as `windows-1252`.
    pub encoding: Option<String>,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// What to ask of a source that is a `postgres://` address.
    pub query: Option<String>,
    /// A [`Feed`](crate::Feed) goes on past what it cannot read, and gives it as missing, with its
    /// [faults](crate::Arrival::faults). No other reader may be given this.
    pub keeps_bad_rows: bool,
    /// Only these rows are read.
    pub share: Option<DataShare>,
}

impl ReadOptions {
    pub(super) fn is_label(&self, key: &str) -> bool {
        self.label.as_deref().is_some_and(|label| column_key(label) == key)
    }
}
