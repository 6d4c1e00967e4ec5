//! The named, versioned models that a service offers. Any may be swapped while calls are under way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arc_swap::ArcSwap;
use jam_model::Model;
use tokio::sync::watch;
use tonic::Status;

use crate::refusal::{Refusal, quoted};
use crate::served::Served;

/// How many versions of a name stay in memory beside the serving one and its shadow.
const SPARE_VERSIONS: usize = 3;

/// Finds a version that a call names and that is not in memory. It may block.
pub type Archive = Box<dyn Fn(&str, u64) -> Result<Option<Model>, Status> + Send + Sync>;

#[derive(Default)]
pub struct Catalog {
    entries: ArcSwap<BTreeMap<String, Arc<Entry>>>,
    archive: Option<Archive>,
    site: Option<String>,
    condition: watch::Sender<Condition>,
}

/// What keeps a server from being ready.
#[derive(Default)]
pub(crate) struct Condition {
    /// The names whose serving version cannot be read.
    pub damaged: BTreeSet<String>,
    pub is_stopping: bool,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub serving: Arc<Served>,
    shadow: Option<Arc<Served>>,
    /// The latest to arrive comes first.
    spares: Vec<Arc<Served>>,
}

impl Entry {
    /// A shadow rests while its version is the serving one.
    pub fn shadow(&self) -> Option<&Arc<Served>> {
        self.shadow.as_ref().filter(|shadow| shadow.version != self.serving.version)
    }

    pub fn versions(&self) -> impl Iterator<Item = &Arc<Served>> {
        [&self.serving].into_iter().chain(self.shadow()).chain(&self.spares)
    }

    pub fn version(&self, version: u64) -> Option<&Arc<Served>> {
        self.versions().find(|served| served.version == version)
    }

    /// Drops the spares that are in use, repeated or too old.
    fn tidied(mut self) -> Self {
        let mut seen = vec![self.serving.version];
        seen.extend(self.shadow.iter().map(|shadow| shadow.version));
        self.spares.retain(|spare| {
            let is_new = !seen.contains(&spare.version);
            seen.push(spare.version);
            is_new
        });
        self.spares.truncate(SPARE_VERSIONS);
        self
    }
}

impl Catalog {
    pub fn with_archive(archive: Archive) -> Self {
        Self { archive: Some(archive), ..Self::default() }
    }

    /// Models decide by the thresholds of this site.
    pub fn deciding_as(self, site: Option<String>) -> Self {
        Self { site, ..self }
    }

    fn prepare(&self, name: &str, version: u64, model: &Model) -> Arc<Served> {
        let Some(site) = &self.site else { return Arc::new(Served::new(name, version, model)) };
        let mut own = model.clone();
        if let Err(problem) = own.summary.decide_as(site) {
            tracing::warn!(model = name, version, problem, "deciding by the common thresholds");
        }
        Arc::new(Served::new(name, version, &own))
    }

    /// Makes this the version that answers calls to `name`. Calls under way finish with the one they began with.
    pub fn serve(&self, name: &str, version: u64, model: &Model) {
        let served = self.prepare(name, version, model);
        if self.entry(name).is_ok_and(|entry| entry.serving.is_same(&served)) {
            return;
        }
        self.update(name, |earlier| {
            let spares = earlier.iter().flat_map(|entry| [&entry.serving].into_iter().chain(&entry.spares));
            let shadow = earlier.and_then(|entry| entry.shadow.clone());
            Some(Entry { serving: served.clone(), shadow, spares: spares.cloned().collect() })
        });
        self.condition.send_if_modified(|condition| condition.damaged.remove(name));
        tracing::info!(model = name, version, fingerprint = served.fingerprint, "serving");
    }

    /// The server is not ready until a version of `name` is served.
    pub fn mark_damaged(&self, name: &str) {
        self.condition.send_modify(|condition| _ = condition.damaged.insert(name.to_owned()));
    }

    pub fn damaged(&self) -> Vec<String> {
        self.condition.borrow().damaged.iter().cloned().collect()
    }

    pub fn announce_stop(&self) {
        self.condition.send_modify(|condition| condition.is_stopping = true);
    }

    pub(crate) fn is_ready(&self) -> bool {
        let condition = self.condition.borrow();
        condition.damaged.is_empty() && !condition.is_stopping
    }

    pub(crate) fn condition(&self) -> watch::Receiver<Condition> {
        self.condition.subscribe()
    }

    /// Has a second version score every call to a served `name`, for the metrics and the score log only.
    pub fn shadow(&self, name: &str, version: u64, model: &Model) {
        let shadow = self.prepare(name, version, model);
        if self.entry(name).is_ok_and(|entry| entry.shadow.as_ref().is_some_and(|earlier| earlier.is_same(&shadow))) {
            return;
        }
        self.update(name, |entry| Some(Entry { shadow: Some(shadow.clone()), ..entry?.clone() }));
        tracing::info!(model = name, version, fingerprint = shadow.fingerprint, "set the shadow");
    }

    /// Drops a version that is neither serving nor the shadow, so that the next call for it reads the archive.
    pub fn forget(&self, name: &str, version: u64) {
        self.update(name, |entry| {
            let mut entry = entry?.clone();
            entry.spares.retain(|spare| spare.version != version);
            Some(entry)
        });
    }

    pub fn offers(&self, name: &str) -> bool {
        self.entries.load().contains_key(name)
    }

    pub(crate) fn entries(&self) -> Vec<Arc<Entry>> {
        self.entries.load().values().cloned().collect()
    }

    pub(crate) fn entry(&self, name: &str) -> Result<Arc<Entry>, Refusal> {
        let entries = self.entries.load();
        entries.get(name).cloned().ok_or_else(|| {
            if self.condition.borrow().damaged.contains(name) {
                return Refusal::Damaged(quoted(name));
            }
            let names: Vec<_> = entries.keys().take(20).map(|name| quoted(name)).collect();
            let offer = if names.is_empty() { "none yet".to_owned() } else { names.join(", ") };
            Refusal::NoSuchModel(format!("there is no model {}; this server has {offer}", quoted(name)))
        })
    }

    /// Brings a version back from the archive. This may block.
    pub(crate) fn retrieve(&self, name: &str, version: u64) -> Result<Arc<Served>, Refusal> {
        let Some(model) = self.archive.as_ref().map_or(Ok(None), |archive| archive(name, version))? else {
            let serving = self.entry(name)?.serving.version;
            let name = quoted(name);
            return Err(Refusal::NoSuchModel(format!("{name} has no version {version} here; {serving} is serving")));
        };
        let served = self.prepare(name, version, &model);
        self.update(name, |entry| {
            let mut entry = entry?.clone();
            entry.spares.insert(0, served.clone());
            Some(entry)
        });
        Ok(served)
    }

    fn update(&self, name: &str, change: impl Fn(Option<&Entry>) -> Option<Entry>) {
        self.entries.rcu(|entries| {
            let mut entries = BTreeMap::clone(entries);
            if let Some(entry) = change(entries.get(name).map(Arc::as_ref)) {
                entries.insert(name.to_owned(), Arc::new(entry.tidied()));
            }
            entries
        });
    }
}
