//! Follows the stream to its end or to a signal, and keeps the saved state in step with the scores.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use jam_stream::watch::{Method, RowFault, Watch};
use jam_table::{Arrival, Cells, Flow, ReadError};

use super::Watch as Flags;
use super::prepare::RowReader;
use crate::WrongCall;
use crate::data::print_notices;
use crate::data::results::{Encoded, Format, Kind, Out, Writer};
use crate::streams::flags::repeated_name;
use crate::streams::stop::Stop;

const SAVE_EVERY: Duration = Duration::from_secs(60);
const BACK_IN_TIME: &str =
    "the time is earlier than its key's last; give each key's rows oldest first, and none that --state has seen";

fn save(watch: &Watch, flags: &Flags) -> anyhow::Result<()> {
    let Some(path) = &flags.state else { return Ok(()) };
    jam_model::write_atomically(path, |out| out.write_all(&watch.to_bytes()))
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
    outcome: anyhow::Result<()>,
}

impl Ending {
    pub fn finish(self, flags: &Flags) -> anyhow::Result<()> {
        save(&self.watch, flags)?;
        let (forgotten, rows) = (self.watch.forgotten_keys(), self.watch.rows());
        if forgotten > 0 {
            print_notices(&[format!("{forgotten} quiet key(s) were forgotten to make room; --max-keys keeps more")]);
        }
        if flags.state.is_some() && self.outcome.is_err() {
            print_notices(&[format!("the state is saved, as of the last row that was scored ({rows} in all)")]);
        }
        self.outcome
    }
}

/// An error here means that the scores were not delivered, so the state must stay as it was.
pub fn follow(flags: &Flags, format: Format, out: Out<'_>) -> anyhow::Result<Ending> {
    let (mut watch, feed) = flags.prepare()?;
    flags.max_keys.into_iter().for_each(|count| watch.set_most_keys(count));
    let follows_labels = Method::named(&watch.recipe().method).is_some_and(|method| method.follows_labels);
    let (reader, mut wanted) = RowReader::new(flags, watch.recipe(), flags.label.as_ref().filter(|_| follows_labels));
    let kept = wanted.texts.len()..wanted.texts.len() + flags.keep.len();
    wanted.texts.extend_from_slice(&flags.keep);
    let is_live = feed.has_pipe();
    let (mut flow, writer) = (feed.start(wanted)?, Writer::new(out, format, &columns(flags, &watch)?)?);
    let stop = if is_live || flags.state.is_some() { Stop::on_signal()? } else { Stop::default() };
    // A state that cannot be saved should be found now, and not after a day.
    save(&watch, flags)?;

    let details = vec![0.0; watch.details().len()];
    let is_delivered_at_once = flags.stream.out.as_deref().is_none_or(|path| path == Path::new("-"));
    let mut run = Run { watch, reader, writer, format, kept, details };
    let outcome = match run.through(&mut flow, &stop, is_delivered_at_once.then_some(flags)) {
        Err(error) if is_delivered_at_once && error.is::<ReadError>() => {
            return Ok(Ending { watch: run.watch, outcome: Err(error) });
        }
        Err(error) => return Err(error),
        Ok(is_whole) => check_whole(is_whole || is_live),
    };
    run.reader.finish()?;
    print_notices(flow.notices());
    run.writer.finish()?;
    Ok(Ending { watch: run.watch, outcome })
}

fn check_whole(is_whole: bool) -> anyhow::Result<()> {
    if !is_whole {
        bail!("a signal came before the end of the file; to go on, give the rows that have no score yet");
    }
    Ok(())
}

struct Run<'a> {
    watch: Watch,
    reader: RowReader,
    writer: Writer<'a>,
    format: Format,
    /// The places of the copied columns among the texts.
    kept: std::ops::Range<usize>,
    details: Vec<f32>,
}

impl Run<'_> {
    /// Whether it reached the end. With `saving`, the state is saved along the way.
    fn through(&mut self, flow: &mut Flow, stop: &Stop, saving: Option<&Flags>) -> anyhow::Result<bool> {
        let mut saved = (Instant::now(), self.watch.rows());
        while !stop.is_asked() {
            let Some(wave) = flow.next_wave()? else { return Ok(true) };
            for rows in &wave {
                let mut encoded = self.format.batch(rows.rows() * (self.kept.len() + 2 + self.details.len()));
                let outcome = self.score(rows, &mut encoded);
                self.writer.append(encoded)?;
                self.writer.flush()?;
                outcome?;
            }
            if let Some(flags) = saving.filter(|_| saved.0.elapsed() >= SAVE_EVERY && self.watch.rows() > saved.1) {
                save(&self.watch, flags)?;
                saved = (Instant::now(), self.watch.rows());
            }
        }
        Ok(false)
    }

    fn score(&mut self, rows: &Arrival, encoded: &mut Encoded) -> Result<(), ReadError> {
        let Self { watch, reader, details, .. } = self;
        let kept: Vec<Cells<'_>> = self.kept.clone().map(|place| rows.texts(place)).collect();
        reader.for_each(rows, |number, key, row| {
            let verdict = watch.step(key, row, details).map_err(|fault| match fault {
                RowFault::BackInTime => {
                    rows.fault(number, watch.recipe().time.as_deref().unwrap_or_default(), BACK_IN_TIME)
                }
                RowFault::Number(place, problem) => rows.fault(number, &watch.recipe().columns[place], problem),
            })?;
            kept.iter().for_each(|cells| encoded.text(cells.get(number)));
            encoded.number(verdict.score as f32);
            encoded.whole(u64::from(verdict.alarm));
            details.iter().for_each(|&detail| encoded.number(detail));
            encoded.end_row();
            Ok(())
        })
    }
}
