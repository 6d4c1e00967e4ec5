//! What the commands that score a file share.

use std::num::NonZeroU16;
use std::path::Path;

use anyhow::{Context, anyhow};
use jam_model::Model;

use crate::threads::thread_count;

#[derive(clap::Args)]
pub struct ScoringFlags {
    /// Decide by this site's own thresholds [default: the common ones]
    #[arg(long, value_name = "NAME")]
    pub site: Option<String>,
    /// How many threads to use [default: one for each core]
    #[arg(long, value_name = "N", value_parser = thread_count)]
    pub threads: Option<NonZeroU16>,
}

impl ScoringFlags {
    pub fn load(&self, path: &Path) -> anyhow::Result<Model> {
        load_for_site(path, self.site.as_deref())
    }
}

pub fn load_for_site(path: &Path, site: Option<&str>) -> anyhow::Result<Model> {
    let mut model = Model::load(path).with_context(|| path.display().to_string())?;
    let as_site = site.map_or(Ok(()), |site| model.summary.decide_as(site));
    as_site.map(|()| model).map_err(|problem| anyhow!("{}: {problem}", path.display()))
}
