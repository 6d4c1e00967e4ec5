//! `jam invite`, `jam join` and `jam revoke`.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, bail};
use jam_proto::federation::wire::identity_service_client::IdentityServiceClient;
use jam_proto::federation::wire::{Holder, InviteRequest, RevokeRequest, Role};
use jam_proto::federation::{Address, Credentials, Dialer, Invite, check_site_name, one_line, write_secret};

use crate::WrongCall;
use crate::duration::duration;
use crate::flags::{ClientFlags, block_on};
use crate::paths::check_writable;
use crate::print::print_text;

#[derive(clap::Args)]
pub struct InviteCommand {
    /// The name of the site, person or application
    #[arg(value_parser = check_site_name)]
    name: String,
    /// `site`, `analyst` (trains and scores), `scorer` (an API key) or `admin`
    #[arg(long, value_name = "ROLE", default_value = "site")]
    role: Role,
    /// How long the token stays valid; an API key lasts until it is revoked [default: 3d]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    expires: Option<Duration>,
    /// Let any number of processes join with the token, as the shards of one data set do; it then lasts until it is
    /// revoked, unless --expires says otherwise
    #[arg(long)]
    reusable: bool,
    /// The address at which the invited will reach the coordinator [default: the one that this command uses]
    #[arg(long, value_name = "URL")]
    url: Option<Address>,
    /// Write the token to this file, for its owner's eyes only, and do not print it
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Do nothing, and succeed, if the name already holds credentials
    #[arg(long)]
    if_new: bool,
    #[command(flatten)]
    client: ClientFlags,
}

impl InviteCommand {
    pub fn run(self) -> anyhow::Result<()> {
        if self.role == Role::Scorer && self.expires.is_some() {
            bail!(WrongCall("an API key does not expire; end it with `jam revoke`".into()));
        } else if self.url.as_ref().is_some_and(|url| !url.is_secure()) {
            bail!(WrongCall("--url must start with https://".into()));
        }
        // An API key that could not be written would be lost, with its name taken.
        self.out.iter().try_for_each(|out| check_writable(out, self.client.credentials.as_slice()))?;
        let token = self.client.run(async |client| {
            let holder = Some(Holder { name: self.name.clone(), role: self.role.into() });
            let usual_seconds = if self.reusable { u64::MAX } else { 3 * 86_400 };
            let valid_seconds = self.expires.map_or(usual_seconds, |time| time.as_secs());
            let request = InviteRequest { holder, valid_seconds, reusable: self.reusable };
            let secret = match IdentityServiceClient::new(client.connection.clone()).invite(request).await {
                Err(status) if self.if_new && status.code() == tonic::Code::AlreadyExists => return Ok(None),
                outcome => client.reply(outcome)?.secret,
            };
            if self.role == Role::Scorer {
                return Ok(Some(secret));
            }
            let authority =
                client.dialer.credentials()?.context("an invite needs --credentials")?.authority()?.to_vec();
            let coordinator = self.url.as_ref().unwrap_or(&client.dialer.address).to_string();
            Ok(Some(Invite { coordinator, authority, secret }.token()))
        })?;
        let Some(line) = token.map(|token| token + "\n") else { return Ok(()) };
        match &self.out {
            Some(out) => write_secret(out, &line).with_context(|| format!("{} cannot be written", out.display()))?,
            None => print_text(&line)?,
        }
        if std::io::stderr().is_terminal() {
            eprintln!(
                "{}",
                match self.role {
                    Role::Site if self.reusable =>
                        "\nAt each worker: jam agent --invite TOKEN --state DIR --shard I/N --data URL",
                    Role::Site => "\nIt works once. At the site: jam agent --invite TOKEN --state DIR --data FILE",
                    Role::Scorer => "\nIt is shown only now. Send it as `Authorization: Bearer KEY`.",
                    _ if self.reusable => "\nEach holder runs: jam join TOKEN --credentials me.pem",
                    _ => "\nIt works once. Its holder runs: jam join TOKEN --credentials me.pem",
                }
            );
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Join {
    /// What `jam invite` printed
    #[arg(env = "JAM_INVITE", hide_env_values = true)]
    token: String,
    /// Where to write the credentials
    #[arg(long, env = "JAM_CREDENTIALS", value_name = "FILE")]
    credentials: PathBuf,
    /// The coordinator [default: the one in the invite]
    #[arg(long, env = "JAM_COORDINATOR", value_name = "URL")]
    coordinator: Option<Address>,
}

impl Join {
    pub fn run(self) -> anyhow::Result<()> {
        let (invite, path): (Invite, _) = (self.token.parse().map_err(anyhow::Error::msg)?, self.credentials.display());
        let joined = match Credentials::load(&self.credentials) {
            Ok(earlier) if earlier.invite == Some(invite.fingerprint()) => earlier,
            _ if self.credentials.exists() => bail!("{path} already exists; remove it, or name another file"),
            _ => block_on(Dialer::enrol(&invite, self.coordinator, &self.credentials))??,
        };
        let (name, role) = (one_line(&joined.name), joined.role);
        print_text(&format!("Joined as {name}, with the role {role}. Next: jam status --credentials {path}\n"))
    }
}

#[derive(clap::Args)]
pub struct Revoke {
    /// The name that was invited
    #[arg(value_parser = check_site_name)]
    name: String,
    #[command(flatten)]
    client: ClientFlags,
}

impl Revoke {
    pub fn run(self) -> anyhow::Result<()> {
        self.client.run(async |client| {
            let request = RevokeRequest { name: self.name.clone() };
            Ok(client.reply(IdentityServiceClient::new(client.connection.clone()).revoke(request).await)?)
        })?;
        print_text(&format!("Revoked {}.\n", self.name))
    }
}
