//! Columns that a model should not learn from: those that number the rows, and those that give the label away.

use rayon::prelude::*;

use crate::{Categories, ColumnType, Table, Values, printable};

/// Under this many rows, any column may be distinct by chance.
const FEWEST_ROWS: usize = 20;
/// How many rows show whether numbers are ids.
const HEAD_ROWS: usize = 4096;
/// How many rows of each class are examined.
const SAMPLE_PER_CLASS: usize = 1000;
/// How many rows outside the commonest class it takes to rule out chance.
const FEWEST_TELLING_ROWS: usize = 30;

/// Notices about columns that number the rows or give the label away. They name columns, never values.
///
/// Identifiers are not among them: see [`Values::identifiers`].
pub fn suspect_columns(table: &Table, label_position: impl Into<Option<usize>>) -> Vec<String> {
    let label_position = label_position.into();
    let sample = match label_position.map(|position| &table.columns[position].values) {
        Some(Values::Categories(label)) => sample_by_class(label),
        _ => Vec::new(),
    };
    let features = table.columns.par_iter().enumerate().filter(|(position, _)| Some(*position) != label_position);
    let notices = features.filter_map(|(_, column)| {
        let name = printable(&column.name);
        if is_row_id(&column.name, &column.values, table.rows) {
            Some(format!("column `{name}` looks like an id; if it is one, leave it out with --ignore"))
        } else if tells_the_class(&column.values, &sample) {
            Some(format!(
                "column `{name}` gives the label away; if it is not known when a row is scored, leave it out with --ignore"
            ))
        } else {
            None
        }
    });
    notices.collect()
}

/// Whole numbers that never repeat, and either are named like an id or are too dense to be a measurement.
pub fn is_row_id(name: &str, values: &Values, rows: usize) -> bool {
    // Past this, neighbouring ids round to the same `f32`.
    const EXACT: f32 = (1 << f32::MANTISSA_DIGITS) as f32;
    let first_rows: Vec<u32> = (0..rows.min(HEAD_ROWS) as u32).collect();
    let head = (values.column_type() == Some(ColumnType::Number)).then(|| values.select(&first_rows));
    let Some(Values::Numbers(head)) = head else { return false };
    if head.len() < FEWEST_ROWS || !head.iter().all(|number| number.fract() == 0.0) {
        return false;
    }
    let mut sorted = head.clone();
    sorted.sort_unstable_by(f32::total_cmp);
    let (least, most) = (sorted[0], sorted[sorted.len() - 1]);
    let is_distinct = sorted.is_sorted_by(|a, b| a < b);
    let mut words = name.split(|letter: char| !letter.is_alphanumeric());
    let is_named = name.ends_with("Id") || name.ends_with("ID") || words.any(|word| word.eq_ignore_ascii_case("id"));
    // n draws from a range of r values repeat about n² / 2r times, and here none did.
    let expected_repeats = (head.len() as f32).powi(2) / (2.0 * (most - least));
    (is_named && (is_distinct || least >= EXACT)) || (is_distinct && expected_repeats >= 10.0)
}

/// Rows with their classes, spread evenly over each class, so that a rare class weighs as much as it can.
fn sample_by_class(label: &Categories) -> Vec<(usize, u32)> {
    let strides: Vec<usize> = label.counts().iter().map(|&count| (count as usize).div_ceil(SAMPLE_PER_CLASS)).collect();
    let mut to_skip = vec![0; strides.len()];
    let mut sample = Vec::new();
    for (row, &class) in label.codes.iter().enumerate().filter(|(_, class)| **class != Categories::MISSING) {
        let to_skip = &mut to_skip[class as usize];
        if *to_skip == 0 {
            sample.push((row, class));
            *to_skip = strides[class as usize];
        }
        *to_skip -= 1;
    }
    sample
}

/// Whether the column alone makes under a fiftieth of the mistakes of always guessing the commonest class.
fn tells_the_class(values: &Values, sample: &[(usize, u32)]) -> bool {
    let mut class_rows = vec![0; sample.iter().map(|&(_, class)| class as usize + 1).max().unwrap_or(0)];
    sample.iter().for_each(|&(_, class)| class_rows[class as usize] += 1);
    class_rows.retain(|&rows| rows > 0);
    let blind_mistakes = sample.len() - class_rows.iter().max().unwrap_or(&0);
    if blind_mistakes < FEWEST_TELLING_ROWS {
        return false;
    }
    let values = &values.select(&sample.iter().map(|&(row, _)| row as u32).collect::<Vec<_>>());
    let value = |row: usize| match values {
        Values::Empty | Values::Spilled(_) => 0.0,
        Values::Numbers(numbers) => numbers[row].into(),
        Values::Times(times) => times[row],
        Values::Categories(categories) => categories.codes[row].into(),
    };
    let key = |row| Some(value(row)).filter(|value| value.is_finite()).unwrap_or(f64::INFINITY);
    let sorted = |step: usize| {
        let places = (0..sample.len()).step_by(step);
        let mut cells: Vec<(f64, u32)> = places.map(|place| (key(place), sample[place].1)).collect();
        cells.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        cells
    };
    // Each rule below explains one change of class along the column and each mistake two, so a few rows clear most.
    let changes = sorted(7).windows(2).filter(|pair| pair[0].1 != pair[1].1).count();
    if changes > blind_mistakes / 10 + class_rows.len() {
        return false;
    }
    let cells = sorted(1);
    // Each value votes for its commonest class. Each change of vote along a number line, and each category, costs
    // a mistake too, since a column of distinct values would otherwise explain anything.
    let (mut mistakes, mut rules, mut last_vote) = (0, 0usize, None);
    for same_value in cells.chunk_by(|a, b| a.0 == b.0) {
        let votes = same_value.chunk_by(|a, b| a.1 == b.1).max_by_key(|votes| votes.len()).unwrap_or(same_value);
        mistakes += same_value.len() - votes.len();
        let vote_changed = last_vote.replace(votes[0].1) != Some(votes[0].1);
        rules += usize::from(vote_changed || matches!(values, Values::Categories(_)));
    }
    mistakes * 50 < blind_mistakes && rules.saturating_sub(class_rows.len()) * 20 < blind_mistakes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Column;

    fn texts(rows: usize, cell: impl Fn(usize) -> String) -> Categories {
        (0..rows).map(cell).collect::<Vec<_>>().iter().map(|text| Some(text.as_str())).collect()
    }

    fn suspects(rows: usize) -> Vec<String> {
        let noise = |row: usize| (row * row * 7919 + row * 31) % 1009;
        let is_fraud = |row: usize| (row * 37) % 101 < 10;
        let numbers = |cell: &dyn Fn(usize) -> f32| Values::Numbers((0..rows).map(cell).collect());
        let columns = [
            ("fraud", Values::Categories(texts(rows, |row| is_fraud(row).to_string()))),
            ("serial", numbers(&|row| row as f32)),
            ("refund", numbers(&|row| if is_fraud(row) { noise(row) as f32 + 0.5 } else { f32::NAN })),
            ("status", Values::Categories(texts(rows, |row| format!("{}{}", is_fraud(row), row % 2)))),
            ("amount", numbers(&|row| noise(row) as f32 + if is_fraud(row) { 700.25 } else { 0.5 })),
            ("token", Values::Categories(texts(rows, |row| format!("t{row}")))),
        ];
        let columns = columns.into_iter().map(|(name, values)| Column { name: name.into(), values }).collect();
        suspect_columns(&Table { rows, columns, ..Table::default() }, 0)
    }

    #[test]
    fn ids_and_leaks_are_called_out_but_a_good_feature_is_not() {
        let notices = suspects(30_000);
        let expected = ["`serial` looks like an id", "`refund` gives the label away", "`status` gives the label away"];
        assert_eq!(notices.len(), expected.len(), "{notices:?}");
        assert!(notices.iter().zip(expected).all(|(notice, words)| notice.contains(words)), "{notices:?}");
    }

    #[test]
    fn a_tiny_site_raises_no_alarm() {
        assert_eq!(suspects(15), [""; 0]);
    }
}
