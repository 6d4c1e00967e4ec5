//! `jam agent`.

use std::fs::{DirBuilder, File};
use std::num::NonZeroU16;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use jam_agent::{Agent, AuditLog, Rows};
use jam_proto::federation::{Address, Credentials, DialError, Dialer, Invite, check_site_name, wire, write_secret};
use jam_table::{DataShare, ReadOptions};

use super::survey;
use super::terms::{Kept, TermsFlags};
use crate::WrongCall;
use crate::flags::{ReadFlags, block_on};
use crate::print::print_text;
use crate::threads::{join_threads, thread_count};
use jam_io::Source;

pub const AUDIT_FILE: &str = "audit.jsonl";
const CREDENTIALS_FILE: &str = "site.pem";
const NOISE_KEY_FILE: &str = "noise.key";

const EXAMPLES: &str = "Examples:
  jam agent --data payments.csv --state north --invite TOKEN
  jam agent --data s3://lake/payments/ --shard 3/16 --state shard --invite TOKEN";

const POOLED_NOTE: &str = "
In a job with no other owner, a shard sends rare names too, and the coordinator applies --cohort to all shares
together. --min-peers 1 keeps them home.
";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct AgentCommand {
    /// The site's files or folders, or an s3:// or postgres:// address; they are read afresh for each job
    #[arg(long, env = "JAM_DATA", hide_env_values = true, value_name = "FILE", num_args = 1.., required = true)]
    data: Vec<PathBuf>,
    /// The folder for its keys, terms and audit log
    #[arg(long, env = "JAM_STATE", value_name = "DIR")]
    state: Option<PathBuf>,
    /// What `jam invite` printed; only the first start needs it
    #[arg(long, env = "JAM_INVITE", hide_env_values = true, value_name = "TOKEN")]
    invite: Option<String>,
    /// A file that holds the invite
    #[arg(long, env = "JAM_INVITE_FILE", value_name = "FILE", conflicts_with = "invite")]
    invite_file: Option<PathBuf>,
    /// The coordinator [default: the one in the invite]
    #[arg(long, env = "JAM_COORDINATOR", value_name = "URL")]
    coordinator: Option<Address>,
    /// The site's name, for an --insecure coordinator
    #[arg(long, env = "JAM_SITE", value_name = "NAME", value_parser = check_site_name)]
    site: Option<String>,
    /// Be one of N workers of one owner, and read only share I of the data; `auto/N` takes I from the pod's index
    #[arg(long, env = "JAM_SHARD", value_name = "I/N", value_parser = shard)]
    shard: Option<(u32, DataShare)>,
    /// Print what the site would offer, and connect to nothing
    #[arg(long)]
    dry_run: bool,
    /// [default: one for each core]
    #[arg(long, env = "JAM_THREADS", value_name = "N", value_parser = thread_count)]
    threads: Option<NonZeroU16>,
    #[command(flatten)]
    terms: TermsFlags,
    #[command(flatten)]
    read: ReadFlags,
}

/// I as it was given, and its share. `N/N` is share `0/N`, so that shares can be counted from 0 or from 1.
fn shard(text: &str) -> Result<(u32, DataShare), String> {
    let advice = "write it as I/N, such as 1/4, with I no larger than N";
    let (index, count) = text.split_once('/').ok_or(advice)?;
    let count: u32 = count.parse().ok().filter(|&count| count > 0).ok_or(advice)?;
    let index: u32 = if index == "auto" {
        // An indexed Job's pods have the first, and a StatefulSet's are named NAME-INDEX.
        let named = std::env::var("JOB_COMPLETION_INDEX").or(std::env::var("HOSTNAME")).unwrap_or_default();
        let index = named.rsplit('-').next().and_then(|index| index.parse().ok());
        let index = index.ok_or("neither JOB_COMPLETION_INDEX nor the end of HOSTNAME is a number; give I/N")?;
        if index >= count {
            return Err(format!("this pod's index is {index}; make N the number of pods"));
        }
        index
    } else {
        index.parse().ok().filter(|&index| index <= count).ok_or(advice)?
    };
    match wire::Shard::MAX_COUNT {
        most if count > most => Err(format!("a data set has at most {most} shards")),
        _ => Ok((index, DataShare { index: index % count, count, listing: None })),
    }
}

impl AgentCommand {
    pub fn run(self) -> anyhow::Result<()> {
        if self.data.iter().any(Source::is_private) {
            bail!(WrongCall("an agent reads its data afresh for each job, so --data cannot be a pipe".into()));
        }
        join_threads(self.threads);
        let invite = self.invite()?;
        let credentials = self.state.as_ref().map(|state| state.join(CREDENTIALS_FILE));
        let credentials = credentials.filter(|path| invite.is_some() || path.exists());
        let uninvited =
            if self.dry_run || credentials.is_some() { None } else { Some(self.uninvited(invite.is_some())?) };

        let _lock = self.state.as_deref().filter(|_| !self.dry_run).map(claim).transpose()?;
        let mut kept = Kept::load(self.state.as_deref().filter(|_| !self.terms.new_terms))?;
        let share = self.shard.map(|(_, share)| share);
        let options = ReadOptions { share, ..kept.reading(&self.read)?.options() };
        let mut rows = Rows::Files { sources: self.data, options };
        let is_insecure = self.coordinator.as_ref().is_some_and(|address| !address.is_secure());
        kept.amend(self.terms, &rows, !is_insecure && share.is_none())?;
        if self.dry_run {
            kept.terms.policy.pools_shares = share.is_some() && kept.terms.may_pool();
            let offer = survey::render_offer(&kept.terms, &rows.preview(&kept.terms)?);
            return print_text(&(offer + if kept.terms.policy.pools_shares { POOLED_NOTE } else { "" }));
        }

        crate::flags::start_logs();
        exit_on_signal()?;
        let (mut audit, mut noise_key) = (None, None);
        if let Some(state) = &self.state {
            kept.save(state)?;
            noise_key = Some(kept_noise_key(&state.join(NOISE_KEY_FILE))?);
            let path = state.join(AUDIT_FILE);
            audit = Some(
                AuditLog::open(&path, &kept.terms).with_context(|| format!("{} cannot be written", path.display()))?,
            );
        }
        let is_invited = uninvited.is_none();
        let (mut name, coordinator) = match (uninvited, credentials) {
            (Some(uninvited), _) => uninvited,
            (None, path) => invited(&path.unwrap_or_default(), invite, self.coordinator, self.site)?,
        };
        // Without credentials there is no telling owners apart, so all that divide a data set count as one.
        let shard = share.map(|DataShare { index, count, .. }| wire::Shard {
            owner: if is_invited || count == 1 { name.clone() } else { String::new() },
            index,
            count,
        });
        if let Some(shard) = shard.as_ref().filter(|_| is_invited) {
            name = shard.site_name();
        }
        let terms = kept.terms;
        tracing::info!(
            site = name,
            sums = terms.policy.sums.name(),
            share = terms.policy.share.name(),
            cohort = terms.policy.cohort,
            min_peers = terms.min_peers,
            label = terms.label,
            columns = terms.columns.as_ref().map(Vec::len),
            "terms"
        );
        let wants_masks = self.shard.is_none() || !terms.may_pool();
        let Err(error) =
            Agent { name, coordinator, rows, terms, wants_masks, shard, audit, noise_key, local_secret: None }.run();
        Err(error.into())
    }

    fn invite(&self) -> anyhow::Result<Option<Invite>> {
        let read = |path: &PathBuf| std::fs::read_to_string(path).with_context(|| path.display().to_string());
        let token = self.invite_file.as_ref().map(read).transpose()?.or(self.invite.clone());
        token.map(|token| token.parse()).transpose().map_err(anyhow::Error::msg)
    }

    /// The name and coordinator of an agent without credentials.
    fn uninvited(&self, has_invite: bool) -> anyhow::Result<(String, Dialer)> {
        let wrong = |problem: &str| WrongCall(problem.into());
        if has_invite {
            bail!(wrong("--invite needs --state DIR, where the agent keeps its key"));
        }
        let address = self.coordinator.clone().filter(|address| !address.is_secure()).ok_or_else(|| {
            wrong(
                "a first start needs --invite TOKEN and --state DIR, or --coordinator http://... if that is --insecure",
            )
        })?;
        let name = self.site.clone().or(self.shard.map(|(given, _)| format!("shard-{given}")));
        Ok((name.ok_or_else(|| wrong("name the site, as in --site north"))?, Dialer::new(Some(address), None)?))
    }
}

/// The name and coordinator of an agent with credentials, which it first obtains if its invite is a new one.
fn invited(
    path: &Path,
    invite: Option<Invite>,
    address: Option<Address>,
    site: Option<String>,
) -> anyhow::Result<(String, Dialer)> {
    let spent = Credentials::load(path).ok().and_then(|credentials| credentials.invite);
    if let Some(invite) = invite.filter(|invite| Some(invite.fingerprint()) != spent) {
        let mut pause = Duration::from_millis(100);
        while let Err(error) = block_on(Dialer::enrol(&invite, address.clone(), path))? {
            let DialError::Unreachable(problem) = error else { bail!(error) };
            tracing::warn!(problem, "not enrolled yet; trying again");
            std::thread::sleep(pause);
            pause = (2 * pause).min(Duration::from_secs(10));
        }
    }
    let dialer = Dialer::new(address, Some(path.to_owned()))?;
    let name = dialer.credentials()?.map(|credentials| credentials.name).unwrap_or_default();
    if site.is_some_and(|site| site != name) {
        bail!(WrongCall(format!("this agent was invited as site {name}; drop --site")));
    }
    Ok((name, dialer))
}

/// It outlasts the process, so that a job which is run again gets the same noise, and not a second look at the sums.
fn kept_noise_key(path: &Path) -> anyhow::Result<[u8; 32]> {
    if !path.exists() {
        let text = serde_json::to_string(&jam_agent::new_noise_key()?)? + "\n";
        write_secret(path, &text).with_context(|| format!("{} cannot be written", path.display()))?;
    }
    let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(path)?)?);
    read().with_context(|| format!("{}: restore it, or remove it to have a new one made", path.display()))
}

/// Makes the folder, and keeps other agents out of it for as long as the result lives.
fn claim(state: &Path) -> anyhow::Result<File> {
    let open = || {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(state)
            .and_then(|()| File::create(state.join("agent.lock")))
    };
    let lock = open().with_context(|| format!("--state {}", state.display()))?;
    lock.try_lock()
        .ok()
        .with_context(|| format!("another agent is using {}; give each its own --state", state.display()))?;
    Ok(lock)
}

/// An agent has nothing to save. Without this it would ignore SIGTERM as a container's first process.
fn exit_on_signal() -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let stop = runtime.block_on(async { jam_scoring::stop_signal() })?;
    std::thread::spawn(move || {
        runtime.block_on(stop);
        std::process::exit(0);
    });
    Ok(())
}
