//! Columns that give the label away.

use rayon::prelude::*;

use crate::{Categories, Table, Values, printable};

/// How many rows of each class are examined.
const SAMPLE_PER_CLASS: usize = 1000;
/// How many rows outside the commonest class it takes to rule out chance.
const FEWEST_TELLING_ROWS: usize = 30;

/// Notices that name such columns, and never a value.
pub fn suspect_columns(table: &Table, label_position: usize) -> Vec<String> {
    let Values::Categories(label) = &table.columns[label_position].values else { return Vec::new() };
    let (sample, class_rows) = (sample_by_class(label), label.counts());
    let commonest = (0..).zip(&class_rows).max_by_key(|(_, rows)| **rows).map(|(class, _)| class);
    let rows = Vec::from_iter(sample.iter().map(|&(row, _)| row as u32));
    let features = table.columns.par_iter().enumerate().filter(|(position, _)| *position != label_position);
    let notices = features.filter_map(|(_, column)| {
        let cells = numbered_cells(&column.values.select(&rows), rows.len());
        let is_categories = column.values.column_type() == Some(crate::ColumnType::Category);
        let fault = if tells_the_class(&cells, is_categories, &sample) {
            "gives the label away"
        } else if belongs_to_one_class(&cells, &sample, true, commonest) {
            "is filled for only one class, which gives the label away"
        } else if belongs_to_one_class(&cells, &sample, false, commonest) {
            "is empty for only one class, which gives the label away"
        } else {
            return None;
        };
        let name = printable(&column.name);
        Some(format!("column `{name}` {fault}; if it is not known when a row is scored, leave it out with --ignore"))
    });
    notices.collect()
}

/// Each cell as a number, which is infinite if the cell is missing.
fn numbered_cells(values: &Values, rows: usize) -> Vec<f64> {
    let value = |row: usize| match values {
        Values::Empty | Values::Spilled(_) => f64::NAN,
        Values::Numbers(numbers) => numbers[row].into(),
        Values::Times(times) => times[row],
        Values::Categories(categories) if categories.codes[row] == Categories::MISSING => f64::NAN,
        Values::Categories(categories) => categories.codes[row].into(),
    };
    (0..rows).map(value).map(|value| if value.is_finite() { value } else { f64::INFINITY }).collect()
}

/// Whether the filled cells, or the empty ones, are many and all of one class, other than the `commonest`.
fn belongs_to_one_class(cells: &[f64], sample: &[(usize, u32)], filled: bool, commonest: Option<u32>) -> bool {
    let mut classes = cells.iter().zip(sample).filter(|(cell, _)| cell.is_finite() == filled).map(|(_, row)| row.1);
    let (count, first) = (classes.clone().count(), classes.next());
    let others = sample.iter().filter(|row| Some(row.1) != first).count();
    count.min(others) >= FEWEST_TELLING_ROWS && first != commonest && classes.all(|class| Some(class) == first)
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
fn tells_the_class(cells: &[f64], is_categories: bool, sample: &[(usize, u32)]) -> bool {
    let mut class_rows = vec![0; sample.iter().map(|&(_, class)| class as usize + 1).max().unwrap_or(0)];
    sample.iter().for_each(|&(_, class)| class_rows[class as usize] += 1);
    class_rows.retain(|&rows| rows > 0);
    let blind_mistakes = sample.len() - class_rows.iter().max().unwrap_or(&0);
    if blind_mistakes < FEWEST_TELLING_ROWS {
        return false;
    }
    let sorted = |step: usize| {
        let places = (0..sample.len()).step_by(step);
        let mut cells: Vec<(f64, u32)> = places.map(|place| (cells[place], sample[place].1)).collect();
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
        rules += usize::from(vote_changed || is_categories);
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
            ("case", numbers(&|row| if is_fraud(row) && noise(row) % 3 == 0 { 1.0 } else { f32::NAN })),
            ("refund", numbers(&|row| if is_fraud(row) { noise(row) as f32 + 0.5 } else { f32::NAN })),
            ("status", Values::Categories(texts(rows, |row| format!("{}{}", is_fraud(row), row % 2)))),
            ("amount", numbers(&|row| noise(row) as f32 + if is_fraud(row) { 700.25 } else { 0.5 })),
            ("token", Values::Categories(texts(rows, |row| format!("t{row}")))),
        ];
        let columns = columns.into_iter().map(|(name, values)| Column { name: name.into(), values }).collect();
        suspect_columns(&Table { rows, columns, ..Table::default() }, 0)
    }

    #[test]
    fn leaks_are_called_out_but_a_good_feature_is_not() {
        let notices = suspects(30_000);
        let expected =
            ["`case` is filled for only one", "`refund` gives the label away", "`status` gives the label away"];
        assert_eq!(notices.len(), expected.len(), "{notices:?}");
        assert!(notices.iter().zip(expected).all(|(notice, words)| notice.contains(words)), "{notices:?}");
    }

    #[test]
    fn a_tiny_site_raises_no_alarm() {
        assert_eq!(suspects(15), [""; 0]);
    }
}
