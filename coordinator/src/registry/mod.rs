//! Every version of every model, on the disk, and which of them is serving.

mod moved;
mod promotion;
mod service;
mod thresholds;

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use jam_federate::Trained;
use jam_model::Model;
use jam_proto::federation::unix_time;
use jam_proto::federation::wire::{Handover, Version};
use jam_scoring::{Catalog, ShadowChoice};
pub use service::Versions;
use tonic::Status;

use crate::store::{StateError, Store};

const PROMOTE: &str = "INSERT INTO promotions (name, version) VALUES (?, ?)";

pub struct Registry {
    store: Arc<Store>,
    pub catalog: Arc<Catalog>,
    shadows: Vec<ShadowChoice>,
    /// Held through each change, so that the catalog follows the database in the same order.
    changing: Mutex<()>,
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
    pub fn open(store: Arc<Store>, shadows: Vec<ShadowChoice>) -> Result<Self, StateError> {
        let archive = store.clone();
        let catalog = Catalog::with_archive(Box::new(move |name, version| match version.try_into() {
            Ok(version) => Ok(read(&archive, name, version)?),
            Err(_) => Ok(None),
        }));
        let registry = Self { store, catalog: Arc::new(catalog), shadows, changing: Mutex::default() };
        for (name, version) in registry.serving()? {
            match registry.read(&name, version) {
                Ok(model) => model.iter().for_each(|model| registry.serve(&name, version, model)),
                Err(error) => {
                    tracing::error!(%error, "a model cannot be served");
                    registry.catalog.mark_damaged(&name);
                }
            }
        }
        Ok(registry)
    }

    /// Stores a new version and returns its number, with the reason if it is not promoted.
    ///
    /// The file comes first: one that a crash or a restore leaves without its row is put aside for the next version.
    pub fn add(&self, name: &str, job: u64, model: &Model) -> Result<(u32, Option<String>), StateError> {
        let _changing = self.changing.lock().unwrap_or_else(PoisonError::into_inner);
        let version = self.latest(name)?.map_or(1, |(version, _)| version + 1);
        let serving = self.promotions(name)?.first().map(|&(_, serving)| (serving, self.read(name, serving)));
        let incumbent = serving.as_ref().and_then(|(_, read)| read.as_ref().ok()?.as_ref());
        let revised = incumbent.and_then(|incumbent| thresholds::with_later_rules(model, incumbent));
        let model = revised.as_ref().unwrap_or(model);
        let path = path_of(&self.store, name, version);
        let save = || {
            std::fs::create_dir_all(path.with_file_name(""))?;
            if path.exists() {
                std::fs::rename(&path, path.with_extension(format!("unlisted-{}", unix_time())))?;
            }
            model.save(&path)?;
            path.ancestors().skip(1).take(3).try_for_each(|folder| File::open(folder)?.sync_all())
        };
        save().map_err(StateError::in_file(&path))?;

        let objection = serving.and_then(|(serving, read)| match read {
            Ok(incumbent) => promotion::objection(model, &incumbent?, serving),
            Err(error) => Some(format!("it cannot be compared with version {serving}: {error}")),
        });
        let summary = &model.summary;
        let held_back = objection.or_else(|| summary.warning().map(|warning| format!("it {warning}")));
        let sites = summary.participants();
        let sites = sites.map(|site| site.name.as_str()).collect::<serde_json::Value>().to_string();
        let log_loss = summary.validation.as_ref().map(|validation| validation.log_loss);
        self.store.change(|database| {
            database.execute(
                "INSERT INTO models (name, version, job, sites, created, row_count, log_loss, held_back)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (name, version, job as i64, sites, unix_time() as i64, summary.rows as i64, log_loss, &held_back),
            )?;
            if held_back.is_none() { database.execute(PROMOTE, (name, version)) } else { Ok(0) }
        })?;
        match held_back {
            None => self.serve(name, version, model),
            Some(_) => self.refresh_shadow(name),
        }
        Ok((version, held_back))
    }

    /// Blocks.
    pub fn promote(&self, name: &str, version: u32) -> Result<Handover, Status> {
        let _changing = self.changing.lock().unwrap_or_else(PoisonError::into_inner);
        self.latest(name)?.ok_or_else(|| no_model(name))?;
        let before = self.promotions(name)?.first().map_or(0, |&(_, serving)| serving);
        let model = self.require(name, version)?;
        if version != before {
            self.store.execute(PROMOTE, (name, version))?;
        }
        self.serve(name, version, &model);
        Ok(Handover { before, after: version })
    }

    /// Blocks.
    pub fn roll_back(&self, name: &str) -> Result<Handover, Status> {
        let _changing = self.changing.lock().unwrap_or_else(PoisonError::into_inner);
        match *self.promotions(name)? {
            [] => Err(no_model(name)),
            [(_, only)] => Err(Status::failed_precondition(format!(
                "no version of {name} served before version {only}; choose one with `jam models promote`"
            ))),
            [(position, before), (_, after), ..] => {
                let model = self.require(name, after)?;
                self.store.execute("DELETE FROM promotions WHERE position = ?", [position])?;
                self.serve(name, after, &model);
                Ok(Handover { before, after })
            }
        }
    }

    pub fn read(&self, name: &str, version: u32) -> Result<Option<Model>, StateError> {
        read(&self.store, name, version)
    }

    pub fn read_serving(&self, name: &str) -> Result<Option<Model>, StateError> {
        self.promotions(name)?.first().map_or(Ok(None), |&(_, version)| self.read(name, version))
    }

    /// A classifier with its number: the given version, or the serving one.
    pub fn trained(&self, name: &str, version: Option<u32>) -> Result<(u32, Trained), Status> {
        let serving = self.promotions(name)?.first().map(|&(_, serving)| serving);
        let version = version.or(serving).ok_or_else(|| no_model(name))?;
        let model = self.require(name, version)?;
        model.require_classifier().map_err(|error| Status::failed_precondition(format!("{name}: {error}")))?;
        let query = "SELECT spec FROM jobs JOIN models ON job = number WHERE models.name = ? AND version = ?";
        let spec = self.store.rows(query, (name, version), |row| row.get::<_, String>(0))?.pop();
        let spec = spec.and_then(|spec| serde_json::from_str(&spec).ok());
        let lost = || Status::failed_precondition(format!("the job that trained version {version} cannot be read"));
        Ok((version, Trained { model, spec: spec.ok_or_else(lost)? }))
    }

    /// The newest version of a name, and how many sites trained it.
    pub fn latest(&self, name: &str) -> Result<Option<(u32, u32)>, StateError> {
        let query = "SELECT version, json_array_length(sites) FROM models WHERE name = ? ORDER BY version DESC LIMIT 1";
        Ok(self.store.rows(query, [name], |row| row.try_into())?.pop())
    }

    /// Each name, with the version that answers its calls.
    pub fn serving(&self) -> Result<Vec<(String, u32)>, StateError> {
        self.store.rows("SELECT name, version FROM serving ORDER BY name", (), |row| row.try_into())
    }

    /// By name, oldest first.
    pub fn versions(&self) -> Result<Vec<Version>, StateError> {
        let query = "SELECT name, version, serving.name IS NOT NULL, created, sites, row_count, log_loss, held_back
                     FROM models LEFT JOIN serving USING (name, version) ORDER BY name, version";
        self.store.rows(query, (), |row| {
            let (name, number, serving, created, sites, rows, log_loss, held_back) = row.try_into()?;
            let (created, sites, rows): (i64, String, i64) = (created, sites, rows);
            let name: String = name;
            let sites = serde_json::from_str(&sites).unwrap_or_default();
            Ok(Version {
                stamp: self.stamp(&name, number),
                name,
                number,
                serving,
                created: created as u64,
                sites,
                rows: rows as u64,
                log_loss,
                held_back,
            })
        })
    }

    /// Each change replaces the file, so its inode changes even if the clock is coarse.
    fn stamp(&self, name: &str, version: u32) -> u64 {
        let of_file = |file: Metadata| (file.mtime() as u64) << 32 ^ file.mtime_nsec() as u64 ^ file.ino() << 16;
        path_of(&self.store, name, version).metadata().map_or(0, of_file)
    }

    /// The positions and versions of the latest two, latest first.
    fn promotions(&self, name: &str) -> Result<Vec<(i64, u32)>, StateError> {
        let query = "SELECT position, version FROM promotions WHERE name = ? ORDER BY position DESC LIMIT 2";
        self.store.rows(query, [name], |row| row.try_into())
    }

    fn require(&self, name: &str, version: u32) -> Result<Model, Status> {
        let absent = || Status::not_found(format!("{name} has no version {version}; `jam models list` shows them"));
        self.read(name, version)?.ok_or_else(absent)
    }

    fn serve(&self, name: &str, version: u32, model: &Model) {
        self.catalog.serve(name, version.into(), model);
        self.refresh_shadow(name);
    }

    /// A shadow that cannot be read is no reason to fail a job or a promotion.
    fn refresh_shadow(&self, name: &str) {
        let refresh = || -> Result<(), StateError> {
            let wanted = self.latest(name)?.and_then(|(newest, _)| ShadowChoice::resolve(&self.shadows, name, newest));
            let Some(version) = wanted else { return Ok(()) };
            match self.read(name, version)? {
                Some(model) => self.catalog.shadow(name, version.into(), &model),
                None => tracing::warn!(model = name, version, "the version that --shadow names does not exist yet"),
            }
            Ok(())
        };
        if let Err(error) = refresh() {
            tracing::error!(%error, "a shadow cannot be read");
        }
    }
}

fn no_model(name: &str) -> Status {
    Status::not_found(format!("there is no model {name} in service; `jam models list` shows those that there are"))
}
