//! `jam features`: each row, and then the recent history of its keys.

mod job;
mod reader;

use std::time::Duration;

use anyhow::bail;
use jam_stream::features::{Feature, Order, Payment, Plan};
use jam_table::{CellKind, Feed, ReadError, Wanted, name_key, printable};
use job::Job;
use rayon::prelude::*;
use reader::{Column, Reader};

use super::flags::{StreamFlags, repeated_name};
use super::stop::Stop;
use crate::WrongCall;
use crate::data::ReadFlags;
use crate::data::results::{self, Format, Kind, Out, Writer};
use crate::duration::duration;
use crate::print::print_notices;
use crate::threads::use_threads;

const EXAMPLES: &str = "Examples:
  jam features export.csv --time at --key card,terminal --amount amount \\
      --label fraud --label-delay 7d --out rows.csv
  tail -n +1 -f payments.csv | jam features - --time at --key card --amount amount --windows 10m,1h";
/// In 1973. Smaller times are counted from some other moment, perhaps in another unit.
const EARLIEST_UNIX_TIME: f64 = 1e8;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Features {
    /// The column of times: dates, or numbers such as Unix times
    #[arg(long, env = "JAM_TIME", value_name = "COLUMN")]
    time: String,
    /// The columns whose values each have a history, such as the card and the terminal
    #[arg(long, env = "JAM_KEY", value_name = "A,B", value_delimiter = ',', required = true)]
    key: Vec<String>,
    /// The column of amounts
    #[arg(long, env = "JAM_AMOUNT", value_name = "COLUMN")]
    amount: String,
    /// How far back to look
    #[arg(long, env = "JAM_WINDOWS", value_name = "SPANS", value_delimiter = ',', default_value = "1d,7d,30d")]
    #[arg(value_parser = window)]
    windows: Vec<(String, Duration)>,
    /// The column that says which rows were fraud, for each key's fraud rate
    #[arg(long, env = "JAM_LABEL", value_name = "COLUMN")]
    label: Option<String>,
    /// How long a label takes to be known, such as 7d
    #[arg(long, env = "JAM_LABEL_DELAY", value_name = "SPAN", value_parser = duration, requires = "label")]
    label_delay: Option<Duration>,
    #[command(flatten)]
    stream: StreamFlags,
    /// No random number is drawn. Scripts may still pass every command the same seed.
    #[arg(long, hide = true)]
    seed: Option<u64>,
    #[command(flatten)]
    read: ReadFlags,
}

fn window(text: &str) -> Result<(String, Duration), &'static str> {
    Ok((text.trim().to_owned(), duration(text.trim())?))
}

impl Features {
    pub fn run(self) -> anyhow::Result<()> {
        self.check()?;
        use_threads(self.stream.threads)?;
        let out = self.stream.out.as_deref();
        let format = results::check_out(out, &self.stream.files)?;
        let stop = if self.stream.has_pipe() { Stop::on_signal()? } else { Stop::default() };
        let feed = self.open()?;
        if feed.has_pipe() {
            stop.follow();
        }
        results::deliver(out, |out| self.write(feed, stop, format, out))?
    }

    fn check(&self) -> Result<(), WrongCall> {
        let is_label = |name: &String| self.label.as_ref().is_some_and(|label| name_key(label) == name_key(name));
        let problem = if self.label.is_some() && self.label_delay.is_none() {
            "--label needs --label-delay, such as 7d: the time until a label is known. \
             A fraud rate from labels that nobody had yet would flatter the model"
        } else if self.key.iter().chain([&self.amount, &self.time]).any(is_label) {
            "the label cannot be a --key, the --amount or the --time too, since each row would see its own"
        } else {
            return Ok(());
        };
        Err(WrongCall(problem.to_owned()))
    }

    fn open(&self) -> Result<Feed, ReadError> {
        let expected = [&self.time, &self.amount].into_iter().chain(&self.key).chain(&self.label);
        Feed::open(&self.stream.files, &self.read.options(), &Vec::from_iter(expected.cloned()))
    }

    fn times(&self) -> Wanted {
        Wanted { time: Some(self.time.clone()), time_unit: self.read.options().time_unit, ..Wanted::default() }
    }

    fn is_in_time_order(&self) -> Result<bool, ReadError> {
        let (mut flow, mut order) = (self.open()?.start(self.times())?, Order::default());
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
            let mut flow =
                self.open()?.start(Wanted { texts: texts.to_vec(), is_every_column: true, ..Wanted::default() })?;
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
    fn columns(
        &self,
        feed: &Feed,
        kinds: &[Kind],
        keys: &[Column],
        plan: &Plan,
        format: Format,
    ) -> anyhow::Result<Vec<(String, Kind)>> {
        let mut added = Vec::new();
        for Column { name: key, .. } in keys {
            added.extend(plan.columns().into_iter().map(|(feature, window)| {
                let window = window.map_or(String::new(), |window| format!("_{}", self.windows[window].0));
                let kind = if feature == Feature::Count { Kind::Whole } else { Kind::Number };
                (format!("{key}_{}{window}", feature.name()), kind)
            }));
        }
        if let Some(name) = repeated_name(&added) {
            bail!(WrongCall(format!("the output would have two columns `{name}`; name each key and window once")));
        }
        let written = |((name, is_made_up), &kind): ((&str, bool), &Kind)| match format {
            Format::Delimited(_) if is_made_up => (String::new(), kind),
            _ => (name.to_owned(), kind),
        };
        let columns: Vec<_> = feed.columns().zip(kinds).map(written).chain(added).collect();
        match repeated_name(&columns) {
            Some(name) => bail!("the rows already have a column `{name}`; start from the raw export, or rename it"),
            None => Ok(columns),
        }
    }

    /// The inner error is one that leaves the output standing: the rows of a pipe cannot be read again.
    fn write(&self, feed: Feed, mut stop: Stop, format: Format, out: Out<'_>) -> anyhow::Result<anyhow::Result<()>> {
        let plan =
            Plan { windows: self.windows.iter().map(|(_, span)| *span).collect(), label_delay: self.label_delay };
        let texts: Vec<String> = feed.columns().map(|(name, _)| name.to_owned()).collect();
        let named = |names: &[String]| -> Result<Vec<Column>, ReadError> {
            Ok(feed.positions(names)?.into_iter().map(|place| Column { place, name: texts[place].clone() }).collect())
        };
        let (time, keys) = (named(std::slice::from_ref(&self.time))?.remove(0), named(&self.key)?);
        let kinds = self.kinds(&texts, matches!(format, Format::Parquet) && !feed.has_pipe())?;
        let writer = Writer::new(out, format, &self.columns(&feed, &kinds, &keys, &plan, format)?)?;
        let reader = Reader::new(time, keys, named(self.label.as_slice())?.pop(), self.stream.positive.as_deref());
        let mut job = Job::new(&plan, reader, kinds, format, writer);

        let is_live = feed.has_pipe();
        let mut flow =
            feed.start(Wanted { numbers: vec![self.amount.clone()], texts, is_every_column: true, ..self.times() })?;
        let outcome = if is_live || self.is_in_time_order()? {
            job.follow(Order::forgiving(&plan), || stop.next_wave(&mut flow))?
        } else {
            job.add_unordered(&flow.rest()?).map(Ok)?
        };
        let outcome = outcome
            .map_err(anyhow::Error::from)
            .and_then(|()| stop.check_no_file_was_left())
            .and_then(|()| job.reader.check_labels());
        if outcome.is_err() {
            if !flow.has_read_a_pipe() || job.reader.rows == 0 {
                return outcome.map(Ok);
            }
            self.stream.note_partial_out(job.reader.rows);
        }
        print_notices(flow.notices());
        self.note_times(&job.reader);
        job.finish().map(|()| outcome)
    }

    fn note_times(&self, reader: &Reader) {
        if reader.without_time > 0 {
            let (count, time) = (reader.without_time, printable(&self.time));
            print_notices(&[format!("{count} row(s) have no time in `{time}`, so their features are empty")]);
        }
        if reader.latest < EARLIEST_UNIX_TIME && self.read.time_unit.is_none() {
            print_notices(
                &["the times were read as seconds; if they count hours or days, pass --time-unit".to_owned()],
            );
        }
    }
}
