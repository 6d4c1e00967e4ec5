//! Every version of every model, on the disk. The latest of each name is served.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use jam_model::{Model, SiteState};
use jam_proto::federation::unix_time;
use jam_scoring::Catalog;

use crate::store::{StateError, Store};

pub struct Registry {
    store: Arc<Store>,
    pub catalog: Arc<Catalog>,
}

fn path_of(store: &Store, name: &str, version: u32) -> PathBuf {
    store.folder.join("models").join(name).join(format!("{version}.jam"))
}

fn read(store: &Store, name: &str, version: u32) -> Result<Option<Model>, StateError> {
    if store.rows("SELECT 1 FROM models WHERE name = ? AND version = ?", (name, version), |_| Ok(()))?.is_empty() {
        return Ok(None);
    }
    let path = path_of(store, name, version);
    Model::load(&path).map(Some).map_err(StateError::in_file(&path))
}

impl Registry {
    pub fn open(store: Arc<Store>) -> Result<Self, StateError> {
        let archive = store.clone();
        let catalog = Catalog::with_archive(Box::new(move |name, version| match version.try_into() {
            Ok(version) => Ok(read(&archive, name, version)?),
            Err(_) => Ok(None),
        }));
        let registry = Self { store, catalog: Arc::new(catalog) };
        for (name, version) in registry.serving()? {
            match registry.read(&name, version) {
                Ok(model) => model.iter().for_each(|model| registry.catalog.serve(&name, version.into(), model)),
                Err(error) => tracing::error!(%error, "a model cannot be served"),
            }
        }
        Ok(registry)
    }

    /// The file comes first: one that a crash leaves without its row is replaced by the next version.
    pub fn add(&self, name: &str, job: u64, model: &Model) -> Result<u32, StateError> {
        let version = self.latest(name)?.map_or(1, |(version, _)| version + 1);
        let path = path_of(&self.store, name, version);
        let save = || {
            std::fs::create_dir_all(path.with_file_name(""))?;
            model.save(&path)?;
            path.ancestors().skip(1).take(3).try_for_each(|folder| File::open(folder)?.sync_all())
        };
        save().map_err(StateError::in_file(&path))?;
        let sites = model.summary.sites.iter().filter(|site| site.state == SiteState::TookPart).count();
        let row = (name, version, job as i64, sites as i64, unix_time() as i64);
        self.store.execute("INSERT INTO models (name, version, job, sites, created) VALUES (?, ?, ?, ?, ?)", row)?;
        self.catalog.serve(name, version.into(), model);
        Ok(version)
    }

    pub fn read(&self, name: &str, version: u32) -> Result<Option<Model>, StateError> {
        read(&self.store, name, version)
    }

    /// The newest version of a name, and how many sites trained it.
    pub fn latest(&self, name: &str) -> Result<Option<(u32, u32)>, StateError> {
        let query = "SELECT version, sites FROM models WHERE name = ? ORDER BY version DESC LIMIT 1";
        Ok(self.store.rows(query, [name], |row| row.try_into())?.pop())
    }

    /// Each name, with the version that answers its calls.
    pub fn serving(&self) -> Result<Vec<(String, u32)>, StateError> {
        self.store.rows("SELECT name, max(version) FROM models GROUP BY name ORDER BY name", (), |row| row.try_into())
    }
}
