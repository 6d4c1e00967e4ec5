//! Cleaning one table by itself.

use jam_learn::{ClassCounts, Cleaning, Examples};
use jam_model::Shape;
use jam_table::bins::Encoder;
use jam_table::{Table, Values, category_key};

use crate::job::agree_alone;
use crate::{JobError, JobSpec};

pub struct Cleaned {
    /// For each of the table's rows. One without a label stays.
    pub is_removed: Vec<bool>,
    pub classes: Vec<(String, ClassCounts)>,
    pub notices: Vec<String>,
}

/// Reads the label and the columns from `spec` as a job would. Messages call the table `name`.
pub fn clean_table(name: &str, table: &Table, spec: &JobSpec, cleaning: Cleaning) -> Result<Cleaned, JobError> {
    let (encoding, summary) = agree_alone(name, table.clone(), spec)?;
    let values = |name: &str| table.column(name).map_or(&Values::Empty, |column| &column.values);
    let keys: Vec<String> = summary.classes.iter().map(|class| category_key(class)).collect();
    let class_of = |name: &str| keys.iter().position(|key| *key == category_key(name)).map(|class| class as u8);
    let labels =
        if let Values::Categories(names) = values(&spec.label) { names.map(None, class_of) } else { Vec::new() };
    let (rows, labels): (Vec<u32>, Vec<u8>) = (0..).zip(labels).filter_map(|(row, label)| Some((row, label?))).unzip();

    let encoder = Encoder::new(encoding);
    let inputs: Vec<&Values> = encoder.encoding().inputs.iter().map(|input| values(&input.name)).collect();
    let examples = Examples {
        shape: Shape { features: &encoder.encoding().features, classes: keys.len() },
        bins: encoder.encode(&inputs, table.rows).select(&rows),
        weights: vec![1.0; rows.len()],
        labels,
        rows_before_sampling: summary.class_rows,
    };
    let (goes, counts) = cleaning.removals(&examples);
    let mut is_removed = vec![false; table.rows];
    rows.into_iter().zip(goes).for_each(|(row, goes)| is_removed[row as usize] = goes);
    Ok(Cleaned { is_removed, classes: summary.classes.into_iter().zip(counts).collect(), notices: summary.notices })
}
