//! The classes and columns that the sites have agreed on.

use jam_table::ColumnType;
use jam_table::bins::{Input, TimePart};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SchemaColumn {
    pub input: Input,
    /// Every name that some site offered, in order.
    pub categories: Vec<String>,
}

impl SchemaColumn {
    /// The runs of numbers that this column is counted as: itself, or the parts of a time.
    pub fn number_parts(&self) -> Vec<Option<TimePart>> {
        match self.input.column_type {
            ColumnType::Number => vec![None],
            ColumnType::Time => TimePart::ALL.map(Some).to_vec(),
            ColumnType::Category => Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub classes: Vec<String>,
    pub columns: Vec<SchemaColumn>,
}

impl Schema {
    pub fn number_runs(&self) -> usize {
        self.columns.iter().map(|column| column.number_parts().len()).sum()
    }

    /// How many counts come before those of the grid: each class's rows, and for each column its filled cells and the
    /// rows of each category.
    pub fn named_counts(&self) -> usize {
        self.classes.len() + self.columns.iter().map(|column| 1 + column.categories.len()).sum::<usize>()
    }
}
