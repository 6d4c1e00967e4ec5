//! From rows to payments and their keys.

use std::borrow::Cow;

use jam_io::{Arrival, Cells, ReadError};
use jam_stream::features::{Order, Payment};
use jam_stream::{Labels, check_key};

use crate::{Error, Result};

const OUT_OF_ORDER: &str = "the time is earlier than one above it, and a pipe cannot be sorted; \
                            send the rows oldest first, or give them as a file, which may be in any order";
const NO_DATE: &str = "the times have no date and are not in order, so it is not clear which row came first; \
                       put the date and the time of day in one column";

pub struct Column {
    /// Among the input's columns.
    pub place: usize,
    pub name: String,
}

/// For each key column and then for the label, every row's value.
pub type Names<'a> = Vec<Vec<Option<Cow<'a, str>>>>;

pub struct Reader {
    time: Column,
    pub keys: Vec<Column>,
    labels: Option<(usize, Labels)>,
    pub rows: u64,
    pub without_time: usize,
    pub latest: f64,
}

impl Reader {
    pub fn new(time: Column, keys: Vec<Column>, label: Option<Column>, positive: Option<&str>) -> Self {
        let labels = label.map(|label| (label.place, Labels::new(&label.name, positive)));
        Self { time, keys, labels, rows: 0, without_time: 0, latest: f64::NAN }
    }

    fn places(&self) -> impl Iterator<Item = usize> {
        self.keys.iter().map(|key| key.place).chain(self.labels.iter().map(|(place, _)| *place))
    }

    /// What [`Reader::names`] borrows from.
    pub fn cells<'a>(&self, rows: &'a Arrival) -> Vec<Cells<'a>> {
        self.places().map(|place| rows.texts(place)).collect()
    }

    pub fn names<'a>(&self, rows: &'a Arrival, cells: &'a [Cells<'_>]) -> Names<'a> {
        self.places().zip(cells).map(|(place, cells)| rows.categories(place, cells)).collect()
    }

    /// Appends each row's payment, up to a bad row. With an `order`, one that goes back in time is bad.
    pub fn read(
        &mut self,
        rows: &Arrival,
        names: &Names<'_>,
        mut order: Option<&mut Order>,
        payments: &mut Vec<Payment>,
    ) -> Result<(), ReadError> {
        payments.reserve(rows.rows());
        for (row, &time) in rows.times.iter().enumerate() {
            for (key, names) in self.keys.iter().zip(names) {
                check_key(rows, row, &key.name, names[row].as_deref())?;
            }
            let is_fraud = match &mut self.labels {
                Some((_, labels)) => labels.read(rows, row, names[self.keys.len()][row].as_deref())?,
                None => None,
            };
            let payment = Payment::new(time, rows.numbers(row)[0], is_fraud);
            if order.as_mut().is_some_and(|order| !order.admits(&payment)) {
                return Err(rows.fault(row, &self.time.name, OUT_OF_ORDER));
            }
            self.rows += 1;
            self.without_time += usize::from(!payment.has_time());
            self.latest = self.latest.max(time);
            payments.push(payment);
        }
        Ok(())
    }

    /// Sorted by the time of day, one evening's rows would see the next morning's.
    pub fn check_times_have_dates(&self, all: &[Arrival]) -> Result<(), ReadError> {
        let is_clock = |text: &str| text.trim_start().find(':').is_some_and(|hour_digits| hour_digits <= 2);
        match all.iter().find_map(|rows| Some((rows, rows.times.iter().position(|time| !time.is_nan())?))) {
            Some((rows, row)) if is_clock(rows.texts(self.time.place).get(row)) => {
                Err(rows.fault(row, &self.time.name, NO_DATE))
            }
            _ => Ok(()),
        }
    }

    pub fn check_labels(&self) -> Result<()> {
        self.labels.iter().try_for_each(|(_, labels)| labels.check_positive_was_seen()).map_err(Error::Data)
    }
}
