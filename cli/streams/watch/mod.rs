//! `jam watch`: a score and an alarm for each row, as it arrives.

mod bad_rows;
mod prepare;
mod run;

use std::fmt::Write;
use std::fs::File;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::{PossibleValue, PossibleValuesParser};
use jam_api::Stop;
use jam_stream::watch::METHODS;

use self::bad_rows::Policy;
use super::flags::StreamFlags;
use super::stop::stop_on_signal;
use crate::flags::ReadFlags;
use crate::output;
use crate::paths::{check_distinct, check_writable_as};
use crate::threads::use_threads;

const EXAMPLES: &str = "Examples:
  tail -n +1 -f gauges.csv | jam watch - --key gauge --keep at,gauge --state gauges.state
  jam watch today.csv --method account --key card --time at --normal may.csv --label fraud";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, after_long_help = format!("{}\n{EXAMPLES}", settings_help()))]
pub struct Watch {
    /// How rows are judged [default: fado, or that of --state]
    #[arg(long, env = "JAM_METHOD", value_name = "NAME", value_parser = method_names())]
    method: Option<String>,
    /// A setting of the method, such as fado.radius=1 (repeatable; --help lists them)
    #[arg(long, value_name = "METHOD.KEY=VALUE")]
    set: Vec<String>,
    /// The columns to watch [default: those of numbers that no other flag names]
    #[arg(long, env = "JAM_COLUMNS", value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// Columns not to watch
    #[arg(long, env = "JAM_IGNORE", value_name = "A,B", value_delimiter = ',', conflicts_with = "columns")]
    ignore: Vec<String>,
    /// Columns that foom sets against each episode's matrix
    #[arg(long, env = "JAM_AUXILIARY", value_name = "A,B", value_delimiter = ',')]
    auxiliary: Vec<String>,
    /// The column whose values each have a state of their own, such as the card
    #[arg(long, env = "JAM_KEY", value_name = "COLUMN")]
    key: Option<String>,
    /// The column of times, which must not go back within a key
    #[arg(long, env = "JAM_TIME", value_name = "COLUMN")]
    time: Option<String>,
    /// Columns to copy to the output as they are written, such as an id
    #[arg(long, env = "JAM_KEEP", value_name = "A,B", value_delimiter = ',')]
    keep: Vec<String>,
    /// Earlier rows to fit on, all known to be good unless --label says otherwise
    #[arg(long, env = "JAM_NORMAL", value_name = "FILE")]
    normal: Option<PathBuf>,
    /// The column that marks confirmed faults, in --normal and, for fado, in the stream
    #[arg(long, env = "JAM_LABEL", value_name = "COLUMN")]
    label: Option<String>,
    /// A file to resume from if it exists, and to save to at the end, on SIGINT or SIGTERM, and every minute
    #[arg(long, env = "JAM_WATCH_STATE", value_name = "FILE")]
    state: Option<PathBuf>,
    /// Past this many keys, the longest quiet are forgotten [default: a million, or what fits in 1 GiB]
    #[arg(long, env = "JAM_MAX_KEYS", value_name = "N")]
    max_keys: Option<NonZeroUsize>,
    /// What to do at a row that cannot be read or goes back in time [default: continue on a pipe, else stop]
    #[arg(long, env = "JAM_BAD_ROWS", value_name = "ACTION")]
    bad_rows: Option<Policy>,
    #[command(flatten)]
    stream: StreamFlags,
    /// Seeds the fitting
    #[arg(long, env = "JAM_SEED", value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    read: ReadFlags,
}

fn method_names() -> PossibleValuesParser {
    PossibleValuesParser::new(METHODS.iter().map(|method| PossibleValue::new(method.name).help(method.about)))
}

fn settings_help() -> String {
    let mut help = String::from("Settings:\n");
    for (method, setting) in
        METHODS.iter().flat_map(|method| method.settings.iter().map(move |setting| (method, setting)))
    {
        let _ = writeln!(help, "  {:20}{}", format!("{}.{}", method.name, setting.key), setting.about);
    }
    help
}

impl Watch {
    pub fn run(mut self) -> anyhow::Result<()> {
        use_threads(self.stream.threads)?;
        let _lock = self.claim_state()?;
        let inputs: Vec<PathBuf> = self.stream.files.iter().chain(&self.normal).chain(&self.state).cloned().collect();
        let format = output::check_out(self.stream.out.as_deref(), &inputs)?;
        let stop = if self.stream.has_pipe() || self.state.is_some() { stop_on_signal()? } else { Stop::default() };
        let (watch, feed) = self.prepare()?;
        stop.follow();
        let ending =
            output::deliver(self.stream.out.as_deref(), |out| run::follow(&self, watch, feed, stop, format, out))?;
        // Only now is a file of scores in its place, and the state must never be ahead of the scores.
        ending.finish(&self)
    }

    /// A file can be mended and read again, and a pipe cannot.
    fn policy(&self) -> Policy {
        self.bad_rows.unwrap_or(if self.stream.has_pipe() { Policy::Continue } else { Policy::Stop })
    }

    /// Keeps other runs from the state for as long as the result lives. One that cannot be saved is found now, and not after
    /// a day.
    fn claim_state(&self) -> anyhow::Result<Option<File>> {
        let Some(state) = self.state.as_deref() else { return Ok(None) };
        check_distinct([("--out", self.stream.out.as_deref()), ("--state", Some(state))])?;
        check_writable_as("--state", state, &[]).context("cannot save the state")?;
        // Saving replaces the state's own file, so the lock is on one beside it.
        let real = state.canonicalize().unwrap_or_else(|_| state.to_owned());
        let path = real.with_file_name(format!(".{}.lock", real.file_name().unwrap_or_default().display()));
        let lock = File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let in_use = || format!("another watch is using {}; give each its own --state", state.display());
        lock.try_lock().ok().with_context(in_use)?;
        Ok(Some(lock))
    }
}
