//! Follows the stream to its end or to a signal, and keeps the saved state in step with the scores.

use std::time::{Duration, Instant};

use anyhow::Context;
use jam_api::{Stop, repeated_name};
use jam_io::{Arrival, Cells, Encoded, Feed, Flow, Format, Kind, Out, ReadError, Sink, Writer};
use jam_proto::federation::write_secret;
use jam_stream::watch::{Method, Row, RowFault, Verdict, Watch};
use rayon::prelude::*;

use super::Watch as Flags;
use super::bad_rows::BadRows;
use super::prepare::RowReader;
use crate::WrongCall;
use crate::output::file_of;
use crate::print::print_notices;

const SAVE_EVERY: Duration = Duration::from_secs(60);
const BACK_IN_TIME: &str =
    "the time is earlier than its key's last; give each key's rows oldest first, and none that --state has seen";

/// It holds the keys, which may be card numbers.
fn save(watch: &Watch, flags: &Flags) -> anyhow::Result<()> {
    let Some(path) = &flags.state else { return Ok(()) };
    write_secret(&path.canonicalize().unwrap_or_else(|_| path.clone()), &watch.to_bytes())
        .with_context(|| format!("cannot save the state to {}", path.display()))
}

fn columns(flags: &Flags, watch: &Watch) -> Result<Vec<(String, Kind)>, WrongCall> {
    let mut columns: Vec<_> = flags.keep.iter().map(|name| (name.trim().to_owned(), Kind::Text)).collect();
    columns.extend([("score".to_owned(), Kind::Number), ("alarm".to_owned(), Kind::Whole)]);
    columns.extend(watch.details().into_iter().map(|name| (name, Kind::Number)));
    match repeated_name(&columns) {
        Some(name) => Err(WrongCall(format!("the output would have two columns `{name}`; check --keep and --columns"))),
        None => Ok(columns),
    }
}

pub struct Ending {
    watch: Watch,
    answered: u64,
    bad_rows: BadRows,
    outcome: anyhow::Result<()>,
}

impl Ending {
    pub fn finish(self, flags: &Flags) -> anyhow::Result<()> {
        // With no rows only a fit is worth saving. Mistaken flags or guessed columns would bind the next run.
        if self.answered == 0 && (self.outcome.is_err() || flags.normal.is_none()) {
            return self.outcome;
        }
        save(&self.watch, flags)?;
        let (forgotten, rows) = (self.watch.forgotten_keys(), self.watch.rows());
        if forgotten > 0 {
            print_notices(&[format!("{forgotten} quiet key(s) were forgotten to make room; --max-keys keeps more")]);
        }
        if let mistyped @ 1.. = self.watch.mistyped_times() {
            let column = jam_table::printable(self.watch.recipe().time.as_deref().unwrap_or_default());
            print_notices(&[format!(
                "{mistyped} row(s) lie far ahead of the rest in `{column}`, and were scored in their turn"
            )]);
        }
        if self.outcome.is_err() {
            flags.stream.note_partial_out(self.answered);
            if flags.state.is_some() {
                let advice = "to go on, give those that have no score yet";
                print_notices(&[format!("the state is saved after {rows} row(s) in all; {advice}")]);
            }
        }
        self.outcome.and_then(|()| self.bad_rows.check_there_were_none())
    }
}

/// An error here means that the scores were not delivered, so the state must stay as it was.
pub fn follow(
    flags: &Flags,
    watch: Watch,
    feed: Feed,
    mut stop: Stop,
    format: Format,
    out: Out<'_>,
) -> anyhow::Result<Ending> {
    let follows_labels = Method::named(&watch.recipe().method).is_some_and(|method| method.follows_labels);
    let (reader, mut wanted) = RowReader::new(flags, watch.recipe(), flags.label.as_ref().filter(|_| follows_labels));
    let kept = wanted.texts.len()..wanted.texts.len() + flags.keep.len();
    wanted.texts.extend_from_slice(&flags.keep);
    let (mut flow, writer) = (feed.start(wanted)?, Writer::new(Sink::Stream(format, out), &columns(flags, &watch)?)?);

    let (details, earlier_rows) = (vec![0.0; watch.details().len()], watch.rows());
    let is_delivered_at_once = file_of(flags.stream.out.as_deref()).is_none();
    let mut run = Run { watch, reader, writer, format, kept, details, bad_rows: BadRows::new(flags.policy()) };
    let outcome = match run.through(&mut flow, &mut stop, is_delivered_at_once.then_some(flags)) {
        Err(error) if !error.is::<ReadError>() => return Err(error),
        // Only the first rows that a watch sees can show --positive to be a mistake.
        Ok(()) if earlier_rows == 0 && flags.normal.is_none() => run.reader.finish(),
        outcome => outcome,
    };
    let answered = run.watch.rows() - earlier_rows;
    // A file can be mended and read again, and a pipe cannot.
    let do_scores_stand = answered > 0 && (is_delivered_at_once || flow.has_read_a_pipe());
    let outcome = match outcome {
        Err(error) if !do_scores_stand => return Err(error),
        outcome => outcome.and_then(|()| Ok(stop.check_no_file_was_left()?)),
    };
    print_notices(flow.notices());
    run.writer.finish()?;
    Ok(Ending { watch: run.watch, answered, bad_rows: run.bad_rows, outcome })
}

struct Run<'a> {
    watch: Watch,
    reader: RowReader,
    writer: Writer<'a>,
    format: Format,
    /// The places of the copied columns among the texts.
    kept: std::ops::Range<usize>,
    details: Vec<f32>,
    bad_rows: BadRows,
}

impl Run<'_> {
    /// With `saving`, the state is saved along the way.
    fn through(&mut self, flow: &mut Flow, stop: &mut Stop, saving: Option<&Flags>) -> anyhow::Result<()> {
        let mut saved = (Instant::now(), self.watch.rows());
        while let Some(wave) = stop.next_wave(flow)? {
            self.answer(&wave)?;
            if let Some(flags) = saving.filter(|_| saved.0.elapsed() >= SAVE_EVERY && self.watch.rows() > saved.1) {
                save(&self.watch, flags)?;
                saved = (Instant::now(), self.watch.rows());
            }
        }
        Ok(())
    }

    /// Rows are scored in their order, and then written out on every thread.
    fn answer(&mut self, wave: &[Arrival]) -> anyhow::Result<()> {
        let (mut scored, mut outcome) = (Vec::new(), Ok(()));
        for rows in wave {
            let mut numbers = Vec::with_capacity(rows.rows() * (2 + self.details.len()));
            outcome = self.score(rows, &mut numbers);
            scored.push((rows, numbers));
            if outcome.is_err() {
                break;
            }
        }
        let (format, kept, width) = (self.format, &self.kept, 2 + self.details.len());
        let encode = |(rows, numbers): (&Arrival, Vec<f32>)| {
            let kept: Vec<Cells<'_>> = kept.clone().map(|place| rows.texts(place)).collect();
            let mut encoded = format.batch(numbers.len() + rows.rows() * kept.len());
            for (row, numbers) in numbers.chunks_exact(width).enumerate() {
                kept.iter().for_each(|cells| encoded.text(cells.get(row)));
                encoded.number(numbers[0]);
                encoded.whole(numbers[1] as u64);
                numbers[2..].iter().for_each(|&detail| encoded.number(detail));
                encoded.end_row();
            }
            encoded
        };
        for encoded in scored.into_par_iter().map(encode).collect::<Vec<Encoded>>() {
            self.writer.append(encoded)?;
            self.writer.flush()?;
        }
        Ok(outcome?)
    }

    /// Appends each row's score, alarm and details to `numbers`.
    fn score(&mut self, rows: &Arrival, numbers: &mut Vec<f32>) -> Result<(), ReadError> {
        let Self { watch, reader, details, bad_rows, .. } = self;
        reader.for_each(rows, |number, key, row, faults| {
            faults.into_iter().try_for_each(|fault| bad_rows.meet(fault, watch.rows()))?;
            let verdict = match watch.step(key, row, details) {
                Ok(verdict) => verdict,
                Err(fault) => step_past(fault, watch, (key, row), details, |column, problem, earlier| {
                    bad_rows.meet(rows.fault(number, column, problem), earlier)
                })?,
            };
            numbers.extend([verdict.score as f32, verdict.alarm.into()]);
            numbers.extend(details.iter().copied());
            Ok(())
        })
    }
}

/// Takes a row again without what the method refused, once `report` has let that pass. A refused number is missing. A row
/// that goes back in time may have been seen before, so it gets no score and teaches nothing.
#[cold]
fn step_past(
    mut fault: RowFault,
    watch: &mut Watch,
    (mut key, row): (Option<&str>, Row<'_>),
    details: &mut [f32],
    mut report: impl FnMut(&str, &str, u64) -> Result<(), ReadError>,
) -> Result<Verdict, ReadError> {
    let mut numbers = row.numbers.to_vec();
    loop {
        match fault {
            RowFault::BackInTime => {
                report(watch.recipe().time.as_deref().unwrap_or_default(), BACK_IN_TIME, watch.rows())?;
                key = None;
            }
            RowFault::Number(place, problem) => {
                report(&watch.recipe().columns[place], &problem, watch.rows())?;
                numbers[place] = f64::NAN;
            }
        }
        match watch.step(key, Row { numbers: &numbers, ..row }, details) {
            Ok(verdict) => return Ok(verdict),
            Err(next) => fault = next,
        }
    }
}
