//! Whether a bad row ends the stream, and the count of those that did not.

use jam_io::ReadError;
use jam_model::text::counted;

use crate::print::print_notices;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Policy {
    /// End with an error, after the rows above it
    Stop,
    /// Name it, answer it as far as it can be read, and go on
    Continue,
}

pub struct BadRows {
    policy: Policy,
    count: u64,
    /// The number of the last one, among all the rows that the watch has seen.
    last: Option<u64>,
}

impl BadRows {
    pub fn new(policy: Policy) -> Self {
        Self { policy, count: 0, last: None }
    }

    /// `earlier` is how many rows the watch has seen. If the very first is bad, the flags are likelier wrong than the row.
    pub fn meet(&mut self, fault: ReadError, earlier: u64) -> Result<(), ReadError> {
        if self.policy == Policy::Stop || earlier == 0 {
            return Err(fault);
        }
        self.count += u64::from(self.last.replace(earlier) != Some(earlier));
        print_notices(&[format!("bad row: {fault}")]);
        Ok(())
    }

    /// A script that reads only the status must learn of them too.
    pub fn check_there_were_none(&self) -> anyhow::Result<()> {
        let count = counted(self.count, "bad row");
        anyhow::ensure!(self.count == 0, "went on past {count}, named above; --bad-rows stop ends at the first");
        Ok(())
    }
}
