//! Tells fraud from the rest by a label's spelling alone. Which class is the rarer would depend on later rows.

use jam_io::{Arrival, ReadError};
use jam_table::{category_key, means_fraud, parse_category, printable};

/// Without a limit, a column of free text would fill the memory.
const MOST_REMEMBERED: usize = 16;

pub struct Labels {
    column: String,
    positive: Option<String>,
    /// The first spellings, and whether each means fraud.
    seen: Vec<(String, bool)>,
    has_seen_positive: bool,
}

impl Labels {
    pub fn new(column: &str, positive: Option<&str>) -> Self {
        let positive = positive.map(|text| category_key(&parse_category(text).unwrap_or(text.into())));
        Self { column: column.to_owned(), positive, seen: Vec::new(), has_seen_positive: false }
    }

    /// Whether `row` is a fraud, given its `label`.
    pub fn read(&mut self, rows: &Arrival, row: usize, label: Option<&str>) -> Result<Option<bool>, ReadError> {
        let Some(label) = label else { return Ok(None) };
        let Some(is_fraud) = meaning(label, self.positive.as_deref(), &mut self.seen) else {
            let label = printable(label);
            let problem = format!("it is not clear whether `{label}` is fraud; name the label that is with --positive");
            return Err(rows.fault(row, &self.column, problem));
        };
        self.has_seen_positive |= is_fraud;
        Ok(Some(is_fraud))
    }

    /// An error if several classes were read and `--positive` was none of them. A single class may be a quiet day.
    pub fn check_positive_was_seen(&self) -> Result<(), String> {
        let mut classes: Vec<String> = self.seen.iter().map(|(label, _)| printable(&category_key(label))).collect();
        classes.sort();
        classes.dedup();
        match self.positive.as_ref().filter(|_| !self.has_seen_positive && classes.len() > 1) {
            Some(positive) => Err(format!(
                "no label in `{}` is `{}`; give --positive one of `{}`",
                printable(&self.column),
                printable(positive),
                classes.join("`, `")
            )),
            None => Ok(()),
        }
    }
}

fn meaning(label: &str, positive: Option<&str>, seen: &mut Vec<(String, bool)>) -> Option<bool> {
    if let Some(&(_, is_fraud)) = seen.iter().find(|(spelling, _)| spelling == label) {
        return Some(is_fraud);
    }
    let key = category_key(label);
    let is_fraud = match positive {
        Some(positive) => key == positive,
        None => means_fraud(label)?,
    };
    if seen.len() < MOST_REMEMBERED {
        seen.push((label.to_owned(), is_fraud));
    }
    Some(is_fraud)
}
