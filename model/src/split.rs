//! Which rows a job used and which it held out, as its summary records them.

use serde::{Deserialize, Serialize};

use crate::text::{counted, printable, with_commas};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Split {
    /// The column that dated the rows, whether `--time` named it or the job found it.
    pub time: Option<String>,
    pub group: Option<String>,
    pub weight: Option<String>,
    pub amount: Option<String>,
    pub label_delay_seconds: u64,
    /// `None` unless the held-out rows were the latest.
    pub latest: Option<LatestRows>,
    /// Labelled rows that were not used, since they lay outside `--since` and `--until` or had no time.
    pub rows_outside_period: u64,
    /// Labelled rows that were not used, since their labels may yet change.
    pub rows_too_new: u64,
    /// Labelled rows that `--sample-negatives` left out.
    pub rows_thinned: u64,
    /// The total weight of each class. Empty if rows have no weights.
    pub class_weights: Vec<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LatestRows {
    /// The time from which rows were held out: a date, or a number as the column has them.
    pub cut_off: String,
    /// Whether the job chose to go by time, with no flag that asked for it.
    pub is_automatic: bool,
    /// The rows that members learned from before they were validated.
    pub fitting_rows: u64,
    /// The rows within the label delay of the cut-off, and those with no time. Only the final fit has them.
    pub gap_rows: u64,
    /// The rows after the cut-off whose group was already known to be positive. Only the final fit has them.
    pub caught_rows: u64,
}

impl Split {
    /// Without any count of rows.
    pub fn for_site(&self) -> Self {
        let latest = |latest: &LatestRows| LatestRows {
            cut_off: latest.cut_off.clone(),
            is_automatic: latest.is_automatic,
            ..LatestRows::default()
        };
        Self {
            time: self.time.clone(),
            group: self.group.clone(),
            weight: self.weight.clone(),
            amount: self.amount.clone(),
            label_delay_seconds: self.label_delay_seconds,
            latest: self.latest.as_ref().map(latest),
            ..Self::default()
        }
    }

    /// In words. There are none if all rows were used alike and held out at random.
    pub fn lines(&self) -> Vec<String> {
        let named = |column: &Option<String>| column.as_deref().map(printable);
        let held_out = match (&self.latest, named(&self.time), named(&self.group)) {
            (Some(latest), Some(time), _) => Some(latest.line(&time)),
            (_, _, Some(group)) => Some(format!("Held out at random, with the rows of each `{group}` together")),
            _ => None,
        };
        let causes = [
            (self.rows_outside_period, "outside the period"),
            (self.rows_too_new, "too new to have their labels"),
            (self.rows_thinned, "by --sample-negatives"),
        ];
        let causes = causes.into_iter().filter(|(rows, _)| *rows > 0);
        let causes: Vec<String> = causes.map(|(rows, cause)| format!("{} {cause}", counted(rows, "row"))).collect();
        let left_out = (!causes.is_empty()).then(|| format!("Left out: {}", causes.join(", ")));
        let weighted = Some(self.class_weights.iter().sum::<f64>()).filter(|total| *total > 0.0).map(|total| {
            let by = named(&self.weight).map(|weight| format!(" by `{weight}`")).unwrap_or_default();
            let total = if total < 100.0 { format!("{total:.3}") } else { with_commas(total.round() as u64) };
            format!("Rows are weighted{by}, to a total of {total}")
        });
        [left_out, weighted, held_out].into_iter().flatten().collect()
    }
}

impl LatestRows {
    fn line(&self, time: &str) -> String {
        let mut line = format!("Held out by `{time}`: the rows from {} on", printable(&self.cut_off));
        if self.gap_rows > 0 {
            line += &format!(", after a gap of {}", counted(self.gap_rows, "row"));
        }
        if self.caught_rows > 0 {
            line += &format!(", less {} of groups that were already caught", counted(self.caught_rows, "row"));
        }
        if self.is_automatic {
            line += " (--no-time holds rows out at random)";
        }
        line
    }
}
