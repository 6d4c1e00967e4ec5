//! Keeps model files in the catalog.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jam_model::Model;
use jam_scoring::Catalog;
use ring::digest::{SHA256, digest};

use super::watch::load_and_watch;
use crate::WrongCall;
use crate::flags::load_for_site;

/// Serves each file under its stem. `shadows` are `NAME=FILE`, or `FILE` when one model is served.
pub fn serve(files: &[PathBuf], shadows: &[String], site: Option<String>) -> anyhow::Result<Arc<Catalog>> {
    let mut models: BTreeMap<String, (&Path, Option<&Path>)> = BTreeMap::new();
    for file in files {
        let name = file.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if let Some((other, _)) = models.insert(name.clone(), (file, None)) {
            let (other, file) = (other.display(), file.display());
            return Err(WrongCall(format!("{other} and {file} would both be served as `{name}`; rename one")).into());
        }
    }
    for shadow in shadows {
        let named = shadow.split_once('=').filter(|(name, _)| models.contains_key(*name));
        let (slot, file) = match named {
            Some((name, file)) => (models.get_mut(name), file),
            None => (models.values_mut().next().filter(|_| files.len() == 1), shadow.as_str()),
        };
        let Some((_, slot @ None)) = slot else {
            return Err(WrongCall("give --shadow as NAME=FILE, at most once for each served model".into()).into());
        };
        *slot = Some(Path::new(file));
    }
    let catalog = Arc::new(Catalog::default());
    for (name, (file, shadow)) in models {
        let versions = Versions { catalog: catalog.clone(), name, site: site.clone(), numbers: HashMap::new() };
        let versions = Arc::new(Mutex::new(versions));
        keep_loaded(file, &versions, Versions::serve)?;
        shadow.map_or(Ok(()), |file| keep_loaded(file, &versions, Versions::shadow))?;
    }
    Ok(catalog)
}

fn keep_loaded(file: &Path, versions: &Arc<Mutex<Versions>>, install: fn(&mut Versions, &Model)) -> anyhow::Result<()> {
    let (file, versions) = (file.to_owned(), versions.clone());
    load_and_watch(vec![file.clone()], move || {
        let mut versions = versions.lock().expect("a checked model compiles");
        let model = load_for_site(&file, versions.site.as_deref())?;
        install(&mut versions, &model);
        Ok(())
    })
}

/// A file holds no version, so one name's models are numbered as they are first seen.
struct Versions {
    catalog: Arc<Catalog>,
    name: String,
    site: Option<String>,
    numbers: HashMap<Vec<u8>, u64>,
}

impl Versions {
    fn number(&mut self, model: &Model) -> u64 {
        let next = self.numbers.len() as u64 + 1;
        *self.numbers.entry(digest(&SHA256, &model.to_bytes()).as_ref().to_vec()).or_insert(next)
    }

    fn serve(&mut self, model: &Model) {
        let version = self.number(model);
        self.catalog.serve(&self.name, version, model);
    }

    fn shadow(&mut self, model: &Model) {
        let version = self.number(model);
        self.catalog.shadow(&self.name, version, model);
    }
}
