//! `jam features`: each row, and then the recent history of its keys.

use std::time::Duration;

use jam_api::{FeatureOptions, Stop};
use jam_io::Sink;

use super::flags::StreamFlags;
use super::stop::stop_on_signal;
use crate::duration::duration;
use crate::flags::ReadFlags;
use crate::output::{check_out, deliver};
use crate::print::print_notices;
use crate::threads::use_threads;

const EXAMPLES: &str = "Examples:
  jam features export.csv --time at --key card,terminal --amount amount \\
      --label fraud --label-delay 7d --out rows.csv
  tail -n +1 -f payments.csv | jam features - --time at --key card --amount amount --windows 10m,1h";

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
        let Self { time, key, amount, windows, label, label_delay, stream, read, seed: _ } = self;
        let (positive, read) = (stream.positive.clone(), read.options());
        let options = FeatureOptions { time, key, amount, windows, label, positive, label_delay, read };
        options.check()?;
        use_threads(stream.threads)?;
        let out = stream.out.as_deref();
        let format = check_out(out, &stream.files)?;
        let stop = if stream.has_pipe() { stop_on_signal()? } else { Stop::default() };
        let features = jam_api::Features::open(&stream.files, &options)?;
        if features.has_pipe() {
            stop.follow();
        }
        let answered = deliver(out, |out| Ok(features.write(Sink::Stream(format, out), stop)?))?;
        if answered.failure.is_some() {
            stream.note_partial_out(answered.rows);
        }
        print_notices(&answered.notices);
        Ok(answered.failure.map_or(Ok(()), Err)?)
    }
}
