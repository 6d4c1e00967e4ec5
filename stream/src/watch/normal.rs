//! The earlier rows that a method is fitted on, and the scales and limits that are learned from them.

use foldhash::HashMap;
use jam_learn::Setting;
use jam_model::points::Standard;

use super::{Row, Setup, WatchError};

pub(super) const RATE: Setting =
    Setting { key: "rate", about: "the share of false alarms to aim for (0.01)", least: 1e-9, most: 0.2, whole: false };
/// Two thirds are fitted on, and the rest set the limits.
const FEWEST_EXAMPLES: usize = 30;

#[derive(Default)]
pub struct Normal {
    times: Vec<f64>,
    numbers: Vec<f64>,
    labels: Vec<Option<bool>>,
    /// The rows of each key, in the order in which keys first came.
    series: Vec<Vec<usize>>,
    places: HashMap<Box<str>, usize>,
}

impl Normal {
    /// Every row has as many numbers as the first. Rows without labels should be given `Some(false)`.
    pub fn push(&mut self, key: &str, row: Row<'_>) {
        let place = self.places.get(key).copied().unwrap_or_else(|| {
            self.places.insert(key.into(), self.series.len());
            self.series.push(Vec::new());
            self.series.len() - 1
        });
        self.series[place].push(self.times.len());
        self.times.push(row.time);
        self.numbers.extend_from_slice(row.numbers);
        self.labels.push(row.is_fraud);
    }

    fn row(&self, row: usize) -> Row<'_> {
        let width = self.numbers.len() / self.times.len();
        Row { time: self.times[row], numbers: &self.numbers[row * width..][..width], is_fraud: self.labels[row] }
    }

    /// Those that are not labelled as faults.
    pub(super) fn sound_rows(&self) -> impl Iterator<Item = Row<'_>> + Clone {
        (0..self.times.len()).map(|row| self.row(row)).filter(|row| row.is_fraud != Some(true))
    }

    /// Each key's rows in time order. One without a time stays after the row above it.
    pub(super) fn series(&self) -> impl Iterator<Item = Vec<Row<'_>>> {
        self.series.iter().map(|rows| {
            let mut latest = f64::NEG_INFINITY;
            let placed = |row: usize| {
                latest = if self.times[row].is_nan() { latest } else { self.times[row] };
                (latest, self.row(row))
            };
            let mut rows: Vec<_> = rows.iter().copied().map(placed).collect();
            rows.sort_by(|a, b| a.0.total_cmp(&b.0));
            rows.into_iter().map(|(_, row)| row).collect()
        })
    }
}

impl Setup<'_> {
    pub fn rate(&self) -> f64 {
        self.setting(RATE.key).unwrap_or(0.01)
    }

    /// The examples to fit on, and every third one, which is held out.
    pub fn hold_out<T>(&self, examples: Vec<T>, what: &str) -> Result<(Vec<T>, Vec<T>), WatchError> {
        if examples.len() < FEWEST_EXAMPLES {
            let (count, method) = (examples.len(), &self.recipe.method);
            let problem =
                format!("there are {count} normal {what}, and {method} needs {FEWEST_EXAMPLES}; give it more rows");
            return Err(WatchError::Normal(problem));
        }
        let (mut fitted, mut held) = (Vec::new(), Vec::new());
        for (place, example) in examples.into_iter().enumerate() {
            if place % 3 == 2 { held.push(example) } else { fitted.push(example) }
        }
        Ok((fitted, held))
    }
}

/// A standard under which any change to what was constant stands out.
pub(super) fn scale(numbers: impl Iterator<Item = f64> + Clone) -> Standard {
    let Standard { mean, spread } = jam_learn::points::standard(numbers.map(|number| number as f32));
    Standard { mean, spread: if spread > 0.0 { spread } else { 1e-4 * mean.abs().max(1.0) } }
}

/// The score that a share `rate` of normal ones will pass. There are seldom enough to count that far out, so an
/// exponential tail is fitted to the highest fifth. There must be at least one.
pub(super) fn limit(scores: impl Iterator<Item = f64>, rate: f64) -> f64 {
    let mut scores: Vec<f64> = scores.collect();
    scores.sort_by(f64::total_cmp);
    let tail = &scores[(scores.len() - 1) * 4 / 5..];
    let excess = tail.iter().map(|score| score - tail[0]).sum::<f64>() / (tail.len() - 1).max(1) as f64;
    // Scores that never vary must stay just under their limit.
    (tail[0] + excess * (0.2 / rate).ln()).max(1.001 * tail[0]).max(1e-6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_of_exponential_scores_is_their_quantile() {
        let scores = (0..1000).map(|rank| -(1.0 - (f64::from(rank) + 0.5) / 1000.0).ln());
        assert!((limit(scores, 1e-4) - 1e4f64.ln()).abs() < 0.05);
    }
}
