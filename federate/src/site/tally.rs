//! What a shard says of a text column when the coordinator judges all the shares together.

use jam_table::{ColumnType, Identifiers};

use crate::protocol::{ColumnDescription, Tally};

/// `names` have `rows` each. A column of identifiers that no number of rows would excuse is described without them.
pub fn describe(name: &str, names: &[String], rows: Vec<u64>, is_declared: bool) -> ColumnDescription {
    let is_used = is_declared || Identifiers::among(names.iter(), || usize::MAX).is_none();
    let mut counted: Vec<(&String, u64)> = names.iter().zip(rows).filter(|&(_, rows)| is_used && rows > 0).collect();
    counted.sort_unstable();
    let (categories, rows) = counted.into_iter().map(|(name, rows)| (name.clone(), rows)).unzip();
    let (column_type, tally) = (is_used.then_some(ColumnType::Category), Some(Tally { rows, is_declared }));
    ColumnDescription { name: name.to_owned(), column_type, categories, tally, zone: None }
}
