//! Sums up, for a file, the cells that a server would warn of one by one.

use jam_table::Values;
use jam_table::bins::{BinMatrix, Bins, Cell, Encoding, MISSING_BIN, OTHER_BIN};

use crate::text::{printable, with_commas};
use crate::{Expectation, Oddity};

/// A kind of cell that training had too is named once its share has grown by this much, over enough rows.
const SURGE: f64 = 0.4;
const LEAST_ROWS: u64 = 30;

/// Counts cells against one model's inputs.
pub struct OddityCounter<'a> {
    encoding: &'a Encoding,
    expectations: Vec<Expectation>,
}

#[derive(Clone, Default)]
pub struct OddityCounts {
    rows: u64,
    inputs: Vec<InputCounts>,
}

#[derive(Clone, Copy, Default)]
struct InputCounts {
    odd: [u64; Oddity::ALL.len()],
    /// The cells that are empty, and those of a category without a name, whether or not that is odd.
    empty: u64,
    unnamed: u64,
}

impl OddityCounts {
    pub fn add(&mut self, more: Self) {
        self.rows += more.rows;
        self.inputs.resize(more.inputs.len(), InputCounts::default());
        for (own, more) in self.inputs.iter_mut().zip(more.inputs) {
            own.odd.iter_mut().zip(more.odd).for_each(|(own, more)| *own += more);
            (own.empty, own.unnamed) = (own.empty + more.empty, own.unnamed + more.unnamed);
        }
    }
}

impl<'a> OddityCounter<'a> {
    pub fn new(encoding: &'a Encoding) -> Self {
        Self {
            encoding,
            expectations: (0..encoding.inputs.len()).map(|input| Expectation::new(encoding, input)).collect(),
        }
    }

    /// `columns` start with one for each input, and `bins` are theirs.
    pub fn count(&self, columns: &[Values], bins: &BinMatrix) -> OddityCounts {
        let of_input = |(input, (expectation, values)): (usize, (&Expectation, &Values))| {
            let (mut counts, features) = (InputCounts::default(), self.encoding.features_of(input));
            let mut note = |row: usize, cell: Cell<'_>| {
                let bin = bins.bin(row, features.start);
                counts.empty += u64::from(bin == MISSING_BIN);
                let is_unnamed =
                    matches!(cell, Cell::Category(_)) && features.clone().all(|own| bins.bin(row, own) == OTHER_BIN);
                counts.unnamed += u64::from(is_unnamed);
                expectation.judge(cell, |_| bin).into_iter().for_each(|oddity| counts.odd[oddity as usize] += 1);
            };
            match values {
                _ if features.is_empty() => {}
                Values::Numbers(numbers) => {
                    // Nearly all are plain, and a run of those is passed over at once.
                    let doubtful =
                        numbers.chunks(64).zip((0..).step_by(64)).filter(|(run, _)| !expectation.admits_all(run));
                    doubtful
                        .flat_map(|(run, first)| (first..).zip(run))
                        .for_each(|(row, &number)| note(row, Cell::Number(number)));
                }
                Values::Times(times) => times.iter().enumerate().for_each(|(row, &time)| note(row, Cell::Time(time))),
                _ => (0..bins.rows()).for_each(|row| note(row, Cell::Category(""))),
            }
            counts
        };
        OddityCounts {
            rows: bins.rows() as u64,
            inputs: self.expectations.iter().zip(columns).enumerate().map(of_input).collect(),
        }
    }

    /// One line for each column and kind of oddity.
    pub fn notices(&self, counts: &OddityCounts) -> Vec<String> {
        let (mut notices, rows) = (Vec::new(), counts.rows);
        for (input, found) in counts.inputs.iter().enumerate() {
            let features = &self.encoding.features[self.encoding.features_of(input)];
            let Some(first) = features.first() else { continue };
            let has_surged =
                |cells: u64, usual: f32| rows >= LEAST_ROWS && cells as f64 / rows as f64 > f64::from(usual) + SURGE;
            let named = |feature: &jam_table::bins::Feature| match feature.bins {
                Bins::Categories { .. } => feature.shares[usize::from(OTHER_BIN) + 1..].iter().sum(),
                Bins::Numbers { .. } => 1.0,
            };
            let usually_unnamed = 1.0 - first.shares[0] - features.iter().map(named).sum::<f32>();
            for oddity in Oddity::ALL {
                let (cells, what) = match (oddity, found.odd[oddity as usize]) {
                    (Oddity::Empty, 0) if has_surged(found.empty, first.shares[0]) => {
                        (found.empty, "the column is empty, which it was far less often in training")
                    }
                    (Oddity::UnseenCategory, 0) if has_surged(found.unnamed, usually_unnamed.max(0.0)) => {
                        (found.unnamed, "the category was rare or not seen in training")
                    }
                    // A payment is made at midnight now and then.
                    (Oddity::NoHour, cells) if 20 * cells < rows => continue,
                    (_, 0) => continue,
                    (_, cells) => (cells, oddity.message()),
                };
                let (name, cells, rows) =
                    (printable(&self.encoding.inputs[input].name), with_commas(cells), with_commas(rows));
                notices.push(format!("column `{name}`, in {cells} of {rows} rows: {what}"));
            }
        }
        notices
    }
}
