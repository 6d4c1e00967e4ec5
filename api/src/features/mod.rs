//! Each row, and then the recent history of its keys.

mod job;
mod reader;

use std::time::Duration;

use jam_io::{CellKind, Feed, Format, Kind, ReadError, Sink, Source, Wanted, Writer};
use jam_stream::features::{Feature, Order, Payment, Plan};
use jam_table::{ReadOptions, name_key, printable};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::job::Job;
use self::reader::{Column, Reader};
use crate::columns::repeated_name;
use crate::{Error, Result, Stop};

/// In 1973. Smaller times are counted from some other moment, perhaps in another unit.
const EARLIEST_UNIX_TIME: f64 = 1e8;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FeatureOptions {
    pub time: String,
    /// The columns whose values each have a history, such as the card and the terminal.
    pub key: Vec<String>,
    pub amount: String,
    /// How far back to look, each with the ending that it gives its columns' names.
    pub windows: Vec<(String, Duration)>,
    /// The column that says which rows were fraud, for each key's fraud rate.
    pub label: Option<String>,
    /// The label that means fraud, if its spelling does not say.
    pub positive: Option<String>,
    /// How long a label takes to be known.
    pub label_delay: Option<Duration>,
    pub read: ReadOptions,
}

impl FeatureOptions {
    /// Finds the mistakes that show without any data.
    pub fn check(&self) -> Result<()> {
        let is_label = |name: &String| self.label.as_ref().is_some_and(|label| name_key(label) == name_key(name));
        let problem = if self.label.is_some() && self.label_delay.is_none() {
            "--label needs --label-delay, such as 7d: the time until a label is known. \
             A fraud rate from labels that nobody had yet would flatter the model"
        } else if self.key.is_empty() || self.windows.is_empty() {
            "give at least one --key and one of --windows"
        } else if self.key.iter().chain([&self.amount, &self.time]).any(is_label) {
            "the label cannot be a --key, the --amount or the --time too, since each row would see its own"
        } else {
            return Ok(());
        };
        Err(Error::Options(problem.to_owned()))
    }

    fn open(&self, sources: &[impl Source]) -> Result<Feed, ReadError> {
        let expected = [&self.time, &self.amount].into_iter().chain(&self.key).chain(&self.label);
        Feed::open(sources, &self.read, &Vec::from_iter(expected.cloned()))
    }
}

/// Sources whose header has been read.
pub struct Features<'a, S> {
    sources: &'a [S],
    options: &'a FeatureOptions,
    feed: Feed,
}

pub struct Answered {
    pub rows: u64,
    pub notices: Vec<String>,
    /// What ended a pipe early. The rows before it were written all the same, since a pipe cannot be read again.
    pub failure: Option<Error>,
}

impl<'a, S: Source> Features<'a, S> {
    /// On a pipe, this waits for the first row.
    pub fn open(sources: &'a [S], options: &'a FeatureOptions) -> Result<Self> {
        options.check()?;
        Ok(Self { sources, options, feed: options.open(sources)? })
    }

    pub fn has_pipe(&self) -> bool {
        self.feed.has_pipe()
    }

    pub fn write(self, sink: Sink<'_>, mut stop: Stop) -> Result<Answered> {
        let (options, format, is_live) = (self.options, sink.format(), self.has_pipe());
        let plan =
            Plan { windows: options.windows.iter().map(|(_, span)| *span).collect(), label_delay: options.label_delay };
        let texts: Vec<String> = self.feed.columns().map(|(name, _)| name.to_owned()).collect();
        let named = |names: &[String]| -> Result<Vec<Column>, ReadError> {
            Ok(self
                .feed
                .positions(names)?
                .into_iter()
                .map(|place| Column { place, name: texts[place].clone() })
                .collect())
        };
        let (time, keys) = (named(std::slice::from_ref(&options.time))?.remove(0), named(&options.key)?);
        let kinds = self.kinds(&texts, matches!(format, Format::Parquet) && !is_live)?;
        let writer = Writer::new(sink, &self.columns(&kinds, &keys, &plan, format)?)?;
        let reader = Reader::new(time, keys, named(options.label.as_slice())?.pop(), options.positive.as_deref());
        let mut job = Job::new(&plan, reader, kinds, format, writer);

        let is_in_order = is_live || self.is_in_time_order()?;
        let wanted = Wanted { numbers: vec![options.amount.clone()], texts, is_every_column: true, ..self.times() };
        let mut flow = self.feed.start(wanted)?;
        let outcome = match is_in_order {
            true => job.follow(Order::forgiving(&plan), || stop.next_wave(&mut flow))?,
            false => job.add_unordered(&flow.rest()?).map(Ok)?,
        };
        let outcome = outcome
            .map_err(Error::from)
            .and_then(|()| stop.check_no_file_was_left())
            .and_then(|()| job.reader.check_labels());
        let Reader { rows, without_time, latest, .. } = job.reader;
        let failure = match outcome {
            Err(error) if !flow.has_read_a_pipe() || rows == 0 => return Err(error),
            outcome => outcome.err(),
        };
        let mut notices = flow.notices().to_vec();
        if without_time > 0 {
            let time = printable(&options.time);
            notices.push(format!("{without_time} row(s) have no time in `{time}`, so their features are empty"));
        }
        if latest < EARLIEST_UNIX_TIME && options.read.time_unit.is_none() {
            notices.push("the times were read as seconds; if they count hours or days, pass --time-unit".into());
        }
        job.finish().map(|()| Answered { rows, notices, failure })
    }

    fn times(&self) -> Wanted {
        Wanted { time: Some(self.options.time.clone()), time_unit: self.options.read.time_unit, ..Wanted::default() }
    }

    fn is_in_time_order(&self) -> Result<bool, ReadError> {
        let (mut flow, mut order) = (self.options.open(self.sources)?.start(self.times())?, Order::default());
        while let Some(wave) = flow.next_wave()? {
            if !wave.iter().flat_map(|rows| &rows.times).all(|&time| order.admits(&Payment::new(time, 0.0, None))) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The type that each of the input's columns is written with. Only Parquet has types, and only a file can be read ahead
    /// for them.
    fn kinds(&self, texts: &[String], is_typed: bool) -> Result<Vec<Kind>, ReadError> {
        let mut kinds = vec![CellKind::Empty; texts.len()];
        if is_typed {
            let mut flow = self.options.open(self.sources)?.start(Wanted {
                texts: texts.to_vec(),
                is_every_column: true,
                ..Wanted::default()
            })?;
            while let Some(wave) = flow.next_wave()? {
                let join = |(place, kind): (usize, &mut CellKind)| {
                    *kind = wave.iter().fold(*kind, |kind, rows| {
                        if kind == CellKind::Text { kind } else { kind.joined(rows.kind(place)) }
                    });
                };
                kinds.par_iter_mut().enumerate().for_each(join);
            }
        }
        let stored = |kind| match kind {
            CellKind::Empty | CellKind::Text => Kind::Text,
            CellKind::Truth => Kind::Truth,
            CellKind::Whole => Kind::Whole,
            CellKind::Number => Kind::Double,
            CellKind::Time => Kind::Time,
        };
        Ok(kinds.into_iter().map(stored).collect())
    }

    /// The input's columns, and then the features of each of `keys`.
    fn columns(&self, kinds: &[Kind], keys: &[Column], plan: &Plan, format: Format) -> Result<Vec<(String, Kind)>> {
        let mut added = Vec::new();
        for Column { name: key, .. } in keys {
            added.extend(plan.columns().into_iter().map(|(feature, window)| {
                let window = window.map_or(String::new(), |window| format!("_{}", self.options.windows[window].0));
                let kind = if feature == Feature::Count { Kind::Whole } else { Kind::Number };
                (format!("{key}_{}{window}", feature.name()), kind)
            }));
        }
        if let Some(name) = repeated_name(&added) {
            return Err(Error::Options(format!(
                "the output would have two columns `{name}`; name each key and window once"
            )));
        }
        let written = |((name, is_made_up), &kind): ((&str, bool), &Kind)| match format {
            Format::Delimited(_) if is_made_up => (String::new(), kind),
            _ => (name.to_owned(), kind),
        };
        let columns: Vec<_> = self.feed.columns().zip(kinds).map(written).chain(added).collect();
        let taken = |name| format!("the rows already have a column `{name}`; start from the raw export, or rename it");
        repeated_name(&columns).map(taken).map_or(Ok(columns), |problem| Err(Error::Data(problem)))
    }
}
