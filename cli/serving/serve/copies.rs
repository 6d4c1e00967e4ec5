//! The serving version of each followed model, as the ordinary model file `STATE/served/NAME@VERSION.jam`.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use jam_model::Model;

pub struct Copies(PathBuf);

struct Copy {
    name: String,
    version: u32,
    path: PathBuf,
}

impl Copies {
    pub fn open(state: &Path) -> anyhow::Result<Self> {
        let folder = state.join("served");
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.with_context(|| format!("cannot make {}; choose another --state", folder.display()))?;
        Ok(Self(folder))
    }

    /// A damaged copy is passed over, and fetched again.
    pub fn read(&self, is_wanted: impl Fn(&String) -> bool) -> anyhow::Result<Vec<(String, u32, Model)>> {
        let mut copies = self.list().with_context(|| format!("cannot read {}", self.0.display()))?;
        // A crash in `replace` can leave two copies of a name, and the later counts.
        copies.sort_by_key(|copy| copy.path.metadata().and_then(|file| file.modified()).ok());
        let latest: BTreeMap<_, _> = copies.into_iter().map(|copy| (copy.name.clone(), copy)).collect();
        let load = |Copy { name, version, path }| {
            let model =
                Model::load(&path).inspect_err(|error| tracing::warn!(file = %path.display(), %error, "bad copy"));
            Some((name, version, model.ok()?))
        };
        Ok(latest.into_values().filter(|copy| is_wanted(&copy.name)).filter_map(load).collect())
    }

    /// If it fails, no copy of the name is left, since a restart would serve a version that has been withdrawn.
    pub fn replace(&self, name: &str, version: u32, model: &Model) -> io::Result<()> {
        let saved = model.save(&self.0.join(format!("{name}@{version}.jam")));
        let older =
            self.list()?.into_iter().filter(|copy| copy.name == name && (copy.version != version || saved.is_err()));
        let removed = Vec::from_iter(older.map(|copy| std::fs::remove_file(copy.path)));
        removed.into_iter().fold(saved, Result::and)
    }

    fn list(&self) -> io::Result<Vec<Copy>> {
        let parse = |path: PathBuf| {
            let (name, version) = path.file_name()?.to_str()?.strip_suffix(".jam")?.split_once('@')?;
            Some(Copy { name: name.to_owned(), version: version.parse().ok()?, path })
        };
        self.0.read_dir()?.filter_map(|entry| entry.map(|entry| parse(entry.path())).transpose()).collect()
    }
}
