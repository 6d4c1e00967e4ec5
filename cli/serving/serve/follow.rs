//! Keeps a coordinator's serving versions in the catalog. Only models come this way, so no scored row leaves.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use jam_model::Model;
use jam_proto::federation::wire::Version;
use jam_proto::federation::{Client, DialError, Dialer, check_model_name};
use jam_scoring::{Archive, Catalog, ShadowChoice};
use tokio::sync::oneshot;
use tonic::Status;

use super::copies::Copies;
use crate::WrongCall;
use crate::flags::{ClientFlags, block_on};
use crate::registry::list_versions;

const POLL_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(next_help_heading = "Following a coordinator, in place of files")]
pub struct FollowFlags {
    #[command(flatten)]
    pub client: ClientFlags,
    /// The models to serve [default: all that the credentials may fetch]
    #[arg(long = "name", value_name = "A,B", env = "JAM_NAME", value_delimiter = ',', value_parser = check_model_name)]
    names: Vec<String>,
    /// Keep copies of the models here, so as to start even while the coordinator is down
    #[arg(long, value_name = "DIR", env = "JAM_STATE")]
    state: Option<PathBuf>,
}

impl FollowFlags {
    /// What only the environment names is no obstacle to serving files.
    pub fn was_typed(&self) -> bool {
        let given = [("JAM_NAME", !self.names.is_empty()), ("JAM_STATE", self.state.is_some())];
        let is_typed = |(variable, is_given)| is_given && std::env::var_os(variable).is_none();
        self.client.was_typed() || given.into_iter().any(is_typed)
    }

    /// Follows on a thread of its own. The receiver hears when there is something to serve, or why there never will be.
    pub fn start(
        &self,
        shadows: &[String],
        site: Option<String>,
    ) -> anyhow::Result<(Arc<Catalog>, oneshot::Receiver<anyhow::Result<()>>)> {
        let shadows =
            shadows.iter().map(|text| text.parse().map_err(|problem| WrongCall(format!("--shadow: {problem}"))));
        let shadows = shadows.collect::<Result<_, _>>()?;
        let dialer = Dialer::new(self.client.coordinator.clone(), self.client.credentials.clone())?;
        let catalog = Arc::new(Catalog::with_archive(archive(dialer.clone())).deciding_as(site));
        let mut follower = Follower {
            dialer,
            catalog: catalog.clone(),
            names: self.names.clone(),
            shadows,
            copies: self.state.as_deref().map(Copies::open).transpose()?,
            fetched: HashMap::new(),
            unsaved: HashMap::new(),
            has_models: false,
        };
        follower.serve_copies()?;
        let (ready, readiness) = oneshot::channel();
        std::thread::spawn(move || block_on(follower.run(ready)));
        Ok((catalog, readiness))
    }
}

async fn connect(dialer: &Dialer) -> Result<Client, DialError> {
    Ok(Client { connection: dialer.connect().await?, dialer: dialer.clone() })
}

/// Fetches a version that a call names.
fn archive(dialer: Dialer) -> Archive {
    Box::new(move |name, version| {
        let Ok(version) = version.try_into() else { return Ok(None) };
        match block_on(async { connect(&dialer).await?.fetch(name, Some(version)).await })? {
            Ok(model) => Ok(Some(model)),
            Err(DialError::Refused(_)) => Ok(None),
            Err(DialError::Unreachable(_)) => {
                Err(Status::unavailable(format!("version {version} is at the coordinator, which cannot be reached")))
            }
        }
    })
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    Serving,
    Shadow,
}

struct Follower {
    dialer: Dialer,
    catalog: Arc<Catalog>,
    names: Vec<String>,
    shadows: Vec<ShadowChoice>,
    copies: Option<Copies>,
    /// Each number with its stamp, since thresholds change, and a coordinator that starts afresh uses numbers again.
    fetched: HashMap<(String, Role), (u32, u64)>,
    /// The serving versions of which no copy could be kept yet.
    unsaved: HashMap<String, (u32, Model)>,
    has_models: bool,
}

impl Follower {
    fn serve_copies(&mut self) -> anyhow::Result<()> {
        let Some(copies) = &self.copies else { return Ok(()) };
        for (name, version, model) in copies.read(|name| self.names.is_empty() || self.names.contains(name))? {
            self.catalog.serve(&name, version.into(), &model);
            self.has_models = true;
        }
        Ok(())
    }

    fn is_ready(&self) -> bool {
        self.has_models && self.names.iter().all(|name| self.catalog.offers(name))
    }

    async fn run(mut self, ready: oneshot::Sender<anyhow::Result<()>>) {
        let (mut ready, mut said) = (Some(ready), None);
        loop {
            if let Some(ready) = ready.take_if(|_| self.is_ready()) {
                let _ = ready.send(Ok(()));
            }
            if let Some(copies) = &self.copies {
                self.unsaved.retain(|name, (version, model)| copies.replace(name, *version, model).is_err());
            }
            let problem = match self.catch_up().await {
                Err(DialError::Refused(problem)) if ready.is_some() && !self.is_ready() => {
                    return drop(ready.map(|ready| ready.send(Err(anyhow!(problem)))));
                }
                Err(error) => Some(error.to_string()),
                Ok(problem) => problem,
            };
            match &problem {
                _ if problem == said => {}
                Some(problem) => tracing::warn!(problem, "cannot follow the coordinator; trying again"),
                None => tracing::info!("following the coordinator again"),
            }
            said = problem;
            if ready.is_none() || !self.is_ready() {
                tokio::time::sleep(POLL_EVERY).await;
            }
        }
    }

    /// Returns what is amiss with one model, if anything is; the others are still brought up to date.
    async fn catch_up(&mut self) -> Result<Option<String>, DialError> {
        let client = connect(&self.dialer).await?;
        let versions = list_versions(&client, self.names.clone()).await?;
        let mut problems = Vec::new();
        for family in versions.chunk_by(|a, b| a.name == b.name) {
            let name = check_model_name(&family[0].name).map_err(DialError::Refused)?;
            let Some(serving) = family.iter().find(|version| version.serving) else {
                problems.push(format!(
                    "{name} has no serving version, or this site took no part in it and may not fetch it"
                ));
                continue;
            };
            problems.extend(self.install(&client, serving, Role::Serving).await.err().map(|error| error.to_string()));
            let shadow = ShadowChoice::resolve(&self.shadows, &name, family[family.len() - 1].number);
            let shadow = shadow.map(|number| family.iter().find(|version| version.number == number).ok_or(number));
            problems.extend(match shadow.filter(|_| self.catalog.offers(&name)) {
                Some(Ok(shadow)) => {
                    self.install(&client, shadow, Role::Shadow).await.err().map(|error| error.to_string())
                }
                Some(Err(number)) => Some(format!("{name} has no version {number} for --shadow")),
                None => None,
            });
        }
        let absent = self.names.iter().filter(|name| versions.iter().all(|version| version.name != **name));
        problems.extend(absent.map(|name| format!("there is no model {name} yet that these credentials may fetch")));
        if versions.is_empty() && self.names.is_empty() {
            problems.push("there is no model yet that these credentials may fetch".into());
        }
        problems.extend(self.dialer.renew_if_due().await.err().map(|error| format!("renewal failed: {error}")));
        Ok(Some(problems.join("; ")).filter(|problems| !problems.is_empty()))
    }

    async fn install(&mut self, client: &Client, version: &Version, role: Role) -> Result<(), DialError> {
        let Version { name, number, stamp, .. } = version;
        let key = (name.clone(), role);
        if self.fetched.get(&key) == Some(&(*number, *stamp)) {
            return Ok(());
        }
        let model = client.fetch(name, Some(*number)).await?;
        self.fetched.insert(key, (*number, *stamp));
        if role == Role::Shadow {
            self.catalog.shadow(name, (*number).into(), &model);
            return Ok(());
        }
        // First, so that a restart never goes back from a version that has answered.
        self.unsaved.remove(name);
        if let Some(Err(error)) = self.copies.as_ref().map(|copies| copies.replace(name, *number, &model)) {
            tracing::error!(model = name, %error, "cannot keep a copy under --state; trying again");
            self.unsaved.insert(name.clone(), (*number, model.clone()));
        }
        self.catalog.serve(name, (*number).into(), &model);
        self.has_models = true;
        Ok(())
    }
}
