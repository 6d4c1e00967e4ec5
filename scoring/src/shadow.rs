//! `--shadow` for models that come from a registry.

use std::str::FromStr;

/// `NAME` for the newest version of a model, or `NAME=VERSION`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ShadowChoice {
    pub name: String,
    version: Option<u32>,
}

impl FromStr for ShadowChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, version) = text.split_once('=').map_or((text, None), |(name, version)| (name, Some(version)));
        let version = version.map(str::parse).transpose().map_err(|_| "write it as NAME or NAME=VERSION")?;
        Ok(Self { name: jam_proto::federation::check_model_name(name)?, version })
    }
}

impl ShadowChoice {
    /// The version that is to shadow `name`, if any. The last choice for a name counts.
    pub fn resolve(choices: &[Self], name: &str, newest: u32) -> Option<u32> {
        choices.iter().rfind(|choice| choice.name == name).map(|choice| choice.version.unwrap_or(newest))
    }
}
