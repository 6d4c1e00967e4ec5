//! The agent processes of local training: starting them, and being one.
//!
//! A child reads its briefing from standard input, which keeps the secret off its command line. The pipe then stays
//! open as a lifeline: however the launcher ends, the child sees it close and exits.

use std::io::{BufWriter, Read, Write};
use std::num::NonZeroU16;
use std::process::{Child, Command, Stdio};

use anyhow::Context;
use jam_agent::{Agent, AgentError, Terms};
use jam_api::SiteRows;
use jam_federate::Policy;
use jam_proto::federation::Dialer;
use jam_table::ReadOptions;
use serde::{Deserialize, Serialize};

use crate::threads::join_threads;

#[derive(Serialize, Deserialize)]
pub struct Briefing {
    pub coordinator: String,
    pub secret: String,
    pub policy: Policy,
    pub read: ReadOptions,
    pub rows: SiteRows,
}

/// They are killed when this is dropped.
#[derive(Default)]
pub struct Children(Vec<(String, Child)>);

impl Children {
    pub fn start(&mut self, site: &str, threads: usize, briefing: &Briefing) -> anyhow::Result<()> {
        let child = Command::new(std::env::current_exe()?)
            .args(["local-agent".into(), format!("--site={site}"), format!("--threads={threads}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn();
        let context = || format!("site {site}: its agent process cannot be started");
        self.0.push((site.to_owned(), child.with_context(context)?));
        let (_, child) = self.0.last_mut().expect("one was just added");
        let briefing = postcard::to_stdvec(briefing)?;
        let mut lifeline = BufWriter::new(child.stdin.as_mut().expect("it is piped"));
        let sent = [&(briefing.len() as u64).to_le_bytes(), briefing.as_slice()]
            .iter()
            .try_for_each(|bytes| lifeline.write_all(bytes));
        // Not kept as an I/O error, since `main` takes a broken pipe for a reader that has had enough.
        sent.and_then(|()| lifeline.flush()).map_err(|error| anyhow::anyhow!("{}: {error}", context()))
    }

    pub fn check_running(&mut self) -> anyhow::Result<()> {
        for (site, child) in &mut self.0 {
            if let Some(status) = child.try_wait()? {
                anyhow::bail!("site {site}: its agent process ended early ({status})");
            }
        }
        Ok(())
    }
}

impl Drop for Children {
    fn drop(&mut self) {
        // All are signalled before any is waited for, so that they wind down side by side.
        self.0.iter_mut().for_each(|(_, child)| drop(child.kill()));
        self.0.iter_mut().for_each(|(_, child)| drop(child.wait()));
    }
}

#[derive(clap::Args)]
pub struct LocalAgent {
    #[arg(long)]
    site: String,
    #[arg(long)]
    threads: NonZeroU16,
}

impl LocalAgent {
    pub fn run(self) -> anyhow::Result<()> {
        let Briefing { coordinator, secret, policy, read, rows } =
            read_briefing().context("only `jam train` starts this")?;
        std::thread::spawn(|| {
            let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
            std::process::exit(0);
        });
        join_threads(Some(self.threads));
        let agent = Agent {
            name: self.site,
            coordinator: Dialer::new(Some(coordinator.parse().map_err(anyhow::Error::msg)?), None)?,
            rows: rows.read_with(&read),
            terms: Terms { policy, ..Terms::default() },
            wants_masks: false,
            shard: None,
            audit: None,
            noise_key: None,
            local_secret: Some(secret),
        };
        match agent.run() {
            // The launcher has ended, or will say what happened.
            Err(AgentError::Disconnected(_)) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

fn read_briefing() -> anyhow::Result<Briefing> {
    let (mut input, mut length, mut bytes) = (std::io::stdin().lock(), [0; 8], Vec::new());
    input.read_exact(&mut length)?;
    input.take(u64::from_le_bytes(length)).read_to_end(&mut bytes)?;
    Ok(postcard::from_bytes(&bytes)?)
}
