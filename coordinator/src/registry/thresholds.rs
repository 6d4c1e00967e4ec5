//! Changing a stored version's thresholds. Its file is replaced whole, and nothing else records the change.

use std::sync::PoisonError;

use jam_learn::metrics::{Revision, adopt_later_rules};
use jam_model::{Model, Summary};
use tonic::Status;

use super::{Registry, no_model, path_of};
use crate::store::StateError;

/// Which model a change is meant for, and who asks.
pub struct Target<'a> {
    pub name: &'a str,
    pub version: Option<u32>,
    /// Of the model that the caller saw, as another may have been promoted since.
    pub fingerprint: &'a str,
    /// The caller, if it is a site.
    pub site: Option<&'a str>,
}

impl Registry {
    /// Returns the version, with as much of its summary as the caller may see. Blocks.
    pub fn revise(&self, target: &Target<'_>, mut revision: Revision) -> Result<(u32, Summary), Status> {
        let _changing = self.changing.lock().unwrap_or_else(PoisonError::into_inner);
        let Target { name, site, .. } = *target;
        let (_, serving) = *self.promotions(name)?.first().ok_or_else(|| no_model(name))?;
        let version = target.version.unwrap_or(serving);
        let mut model = self.require(name, version)?;
        if let Some(site) = site {
            if !model.summary.took_part(site) {
                return Err(no_model(name));
            } else if revision.site.get_or_insert_with(|| site.to_owned()) != site {
                return Err(Status::permission_denied("a site may change only its own thresholds"));
            }
        }
        if model.fingerprint() != target.fingerprint {
            return Err(Status::failed_precondition(format!(
                "version {version} has begun to serve meanwhile; try again"
            )));
        }
        // By trying one rule after another, a site could read the curve of all sites' rows.
        revision.apply(&mut model.summary, site.is_none()).map_err(Status::failed_precondition)?;
        let path = path_of(&self.store, name, version);
        model.save(&path).map_err(StateError::in_file(&path))?;
        if version == serving {
            self.serve(name, version, &model)
        } else {
            self.refresh_shadow(name)
        }
        self.catalog.forget(name, version.into());
        Ok((version, site.map_or_else(|| model.summary.clone(), |site| model.summary.for_site(site))))
    }
}

/// The new model with the serving one's rules, if those were changed while it was being trained.
pub fn with_later_rules(model: &Model, serving: &Model) -> Option<Model> {
    let (inherited, current) = (model.summary.thresholds.as_ref()?, serving.summary.thresholds.as_ref()?);
    if current.revision <= inherited.revision || !model.summary.scores_the_same_class(&serving.summary) {
        return None;
    }
    let mut model = model.clone();
    let notices = adopt_later_rules(&mut model.summary, current);
    model.summary.notices.extend(notices);
    Some(model)
}
