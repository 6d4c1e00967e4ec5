//! `jam features`: each row as it was written, and then the recent history of its keys.

use std::time::Duration;

use anyhow::{anyhow, bail};
use jam_stream::Labels;
use jam_stream::features::{self, Feature, Order, Payment, Plan};
use jam_table::{Arrival, Cells, Feed, ReadError, Wanted, name_key, printable};
use rayon::prelude::*;

use super::flags::{StreamFlags, repeated_name};
use super::stop::Stop;
use crate::WrongCall;
use crate::cluster::duration;
use crate::data::results::{self, Encoded, Format, Kind, Out, Writer};
use crate::data::{ReadFlags, print_notices, use_threads};

const EXAMPLES: &str = "Examples:
  jam features export.csv --time at --key card,terminal --amount amount \\
      --label fraud --label-delay 7d --out rows.csv
  tail -n +1 -f payments.csv | jam features - --time at --key card --amount amount --windows 10m,1h";
const OUT_OF_ORDER: &str = "the time is earlier than one above it, and a pipe cannot be sorted; \
                            send the rows oldest first, or give them as a file, which may be in any order";
/// In 1973. Smaller times are counted from some other moment, perhaps in another unit.
const EARLIEST_UNIX_TIME: f64 = 1e8;
/// How many batches are encoded at a time, when a whole file is in memory.
const ENCODED_AT_ONCE: usize = 64;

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
        results::write_to(self.stream.out.as_deref(), &self.stream.files, |format, out| self.write(format, out))
    }

    fn check(&self) -> Result<(), WrongCall> {
        let is_label = |name: &String| self.label.as_ref().is_some_and(|label| name_key(label) == name_key(name));
        let problem = if self.label.is_some() && self.label_delay.is_none() {
            "--label needs --label-delay, such as 7d: the time until a label is known. \
             A fraud rate from labels that nobody had yet would flatter the model"
        } else if self.key.iter().chain([&self.amount]).any(is_label) {
            "the label cannot be a --key or the --amount too, since each row would see its own"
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
        Wanted { time: Some(self.time.clone()), time_unit: self.stream.time_unit(), ..Wanted::default() }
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

    /// The input's columns, and then the features of each of `keys`.
    fn columns(
        &self,
        feed: &Feed,
        keys: &[String],
        plan: &Plan,
        format: Format,
    ) -> anyhow::Result<Vec<(String, Kind)>> {
        let mut added = Vec::new();
        for key in keys {
            added.extend(plan.columns().into_iter().map(|(feature, window)| {
                let window = window.map_or(String::new(), |window| format!("_{}", self.windows[window].0));
                let kind = if feature == Feature::Count { Kind::Whole } else { Kind::Number };
                (format!("{key}_{}{window}", feature.name()), kind)
            }));
        }
        if let Some(name) = repeated_name(&added) {
            bail!(WrongCall(format!("the output would have two columns `{name}`; name each key and window once")));
        }
        let written = |(name, is_made_up): (&str, bool)| match format {
            Format::Delimited(_) if is_made_up => (String::new(), Kind::Text),
            _ => (name.to_owned(), Kind::Text),
        };
        let columns: Vec<_> = feed.columns().map(written).chain(added).collect();
        match repeated_name(&columns) {
            Some(name) => bail!("the rows already have a column `{name}`; start from the raw export, or rename it"),
            None => Ok(columns),
        }
    }

    fn write(&self, format: Format, out: Out<'_>) -> anyhow::Result<()> {
        let feed = self.open()?;
        let plan =
            Plan { windows: self.windows.iter().map(|(_, span)| *span).collect(), label_delay: self.label_delay };
        let texts: Vec<String> = feed.columns().map(|(name, _)| name.to_owned()).collect();
        let key_places = feed.positions(&self.key)?;
        let label_place = feed.positions(self.label.as_slice())?.pop();
        let keys: Vec<String> = key_places.iter().map(|&place| texts[place].clone()).collect();
        let columns = self.columns(&feed, &keys, &plan, format)?;
        let mut job = Job {
            features: features::Features::new(&plan, keys.len()),
            keys: key_places.into_iter().zip(keys).collect(),
            labels: label_place.map(|place| (place, Labels::new(&texts[place], self.stream.positive.as_deref()))),
            encoder: Encoder { format, texts: texts.len(), features: plan.columns() },
            writer: Writer::new(out, format, &columns)?,
            without_features: 0,
            latest: f64::NAN,
        };
        let is_live = feed.has_pipe();
        let mut flow =
            feed.start(Wanted { numbers: vec![self.amount.clone()], texts, is_every_column: true, ..self.times() })?;
        if is_live || self.is_in_time_order()? {
            let (stop, mut order) = (if is_live { Stop::on_signal()? } else { Stop::default() }, Order::default());
            while !stop.is_asked()
                && let Some(wave) = flow.next_wave()?
            {
                job.add(&wave, |rows, row, payment| {
                    if order.admits(payment) { Ok(()) } else { Err(rows.fault(row, &self.time, OUT_OF_ORDER)) }
                })?;
            }
        } else {
            job.add(&flow.rest()?, |_, _, _| Ok(()))?;
        }
        job.labels
            .iter()
            .try_for_each(|(_, labels)| labels.check_positive_was_seen())
            .map_err(|error| anyhow!(error))?;
        print_notices(flow.notices());
        if job.without_features > 0 {
            let (count, time) = (job.without_features, printable(&self.time));
            print_notices(&[format!("{count} row(s) have no time in `{time}`, so their features are empty")]);
        }
        if job.latest < EARLIEST_UNIX_TIME && self.stream.time_unit().is_none() {
            print_notices(
                &["the times were read as seconds; if they count hours or days, pass --time-unit".to_owned()],
            );
        }
        job.writer.finish()
    }
}

struct Job<'a> {
    features: features::Features,
    /// Each with its place among the input's columns.
    keys: Vec<(usize, String)>,
    labels: Option<(usize, Labels)>,
    encoder: Encoder,
    writer: Writer<'a>,
    without_features: usize,
    latest: f64,
}

impl Job<'_> {
    fn add(
        &mut self,
        wave: &[Arrival],
        mut check: impl FnMut(&Arrival, usize, &Payment) -> Result<(), ReadError>,
    ) -> anyhow::Result<()> {
        let (mut payments, mut batches) = (Vec::with_capacity(wave.iter().map(Arrival::rows).sum()), Vec::new());
        for rows in wave {
            batches.push((rows, payments.len()));
            let labels = self.labels.as_mut().map(|(place, labels)| labels.read(rows, *place)).transpose()?;
            for (row, &time) in rows.times.iter().enumerate() {
                let payment = Payment::new(time, rows.numbers(row)[0], labels.as_ref().and_then(|labels| labels[row]));
                check(rows, row, &payment)?;
                self.without_features += usize::from(!payment.has_time());
                self.latest = self.latest.max(time);
                payments.push(payment);
            }
        }
        let features = self.features_of(wave, &payments)?;
        for batches in batches.chunks(ENCODED_AT_ONCE) {
            let encoder = &self.encoder;
            let encoded: Vec<_> =
                batches.par_iter().map(|&(rows, first)| encoder.encode(rows, first, &features)).collect();
            encoded.into_iter().try_for_each(|encoded| self.writer.append(encoded))?;
        }
        Ok(self.writer.flush()?)
    }

    fn features_of(&mut self, wave: &[Arrival], payments: &[Payment]) -> Result<Vec<Vec<f32>>, ReadError> {
        let cells: Vec<Vec<Cells<'_>>> =
            self.keys.iter().map(|&(place, _)| wave.iter().map(|rows| rows.texts(place)).collect()).collect();
        let columns = self.keys.par_iter().zip(&cells).map(|((place, name), cells)| {
            let mut keys = Vec::with_capacity(payments.len());
            for (rows, cells) in wave.iter().zip(cells) {
                keys.extend(jam_stream::keys(rows, *place, cells, name)?);
            }
            Ok(keys)
        });
        let keys = columns.collect::<Vec<_>>().into_iter().collect::<Result<Vec<_>, ReadError>>()?;
        Ok(self.features.add(payments, &keys))
    }
}

struct Encoder {
    format: Format,
    texts: usize,
    features: Vec<(Feature, Option<usize>)>,
}

impl Encoder {
    /// `first` is the place of the batch's first row among those that `features` are for.
    fn encode(&self, rows: &Arrival, first: usize, features: &[Vec<f32>]) -> Encoded {
        let width = self.features.len();
        let texts: Vec<Cells<'_>> = (0..self.texts).map(|place| rows.texts(place)).collect();
        let mut encoded = self.format.batch(rows.rows() * (self.texts + features.len() * width));
        for row in 0..rows.rows() {
            texts.iter().for_each(|cells| encoded.text(cells.get(row)));
            for values in features {
                for (&value, (feature, _)) in values[(first + row) * width..].iter().zip(&self.features) {
                    match feature {
                        Feature::Count => encoded.whole((!value.is_nan()).then_some(value as u64)),
                        _ => encoded.number(value),
                    }
                }
            }
            encoded.end_row();
        }
        encoded
    }
}
