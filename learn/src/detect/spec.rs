//! What is asked of a detector.

use serde::{Deserialize, Serialize};

use super::neighbours::Base;
use super::{MOST_ROWS, Method};
use crate::settings::unknown;
use crate::{Setting, Settings, SpecError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// To find the odd ones among the rows themselves.
    Outliers,
    /// To find rows unlike these, which are known to be good.
    Normal,
    /// To say, beside a classifier, when a row is unlike all its training rows.
    Novelty,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DetectorSpec {
    pub purpose: Purpose,
    /// A method's name, or `ENSEMBLE:DETECTOR`.
    pub method: String,
    pub settings: Settings,
    /// The share of rows to flag.
    pub rate: f64,
}

impl DetectorSpec {
    pub const USUAL_RATE: f64 = 0.01;

    /// With the usual settings and rate.
    pub fn new(purpose: Purpose, method: &str) -> Self {
        Self { purpose, method: method.trim().to_owned(), settings: Settings::default(), rate: Self::USUAL_RATE }
    }

    /// Finds the mistakes that show without any data.
    pub fn check(&self) -> Result<(), SpecError> {
        let (method, base) = self.parsed()?;
        if !(self.rate > 0.0 && self.rate <= 0.5) {
            return Err(SpecError("--rate is the share of rows to flag, above 0 and at most 0.5, such as 0.02".into()));
        }
        for (name, &value) in &self.settings.0 {
            let nameless = || SpecError(format!("a setting starts with its method, as in {}.{name}", method.name));
            let (owner, key) = name.rsplit_once('.').ok_or_else(nameless)?;
            Setting::check_among(method_named(owner)?.settings, owner, key, value)?;
            // An ensemble draws its members' reference rows itself.
            if owner != method.name && (base.map(Base::name) != Some(owner) || key == "rows") {
                return Err(SpecError(format!("--set {name} has no effect on --method {}", self.method)));
            }
        }
        Ok(())
    }

    pub(super) fn outer_method(&self) -> &str {
        self.method.split_once(':').map_or(&self.method, |(outer, _)| outer)
    }

    /// The method, and the neighbour detector that it uses if any.
    pub(super) fn parsed(&self) -> Result<(&'static Method, Option<Base>), SpecError> {
        let method = method_named(self.outer_method())?;
        let Some((_, name)) = self.method.split_once(':') else { return Ok((method, method.usual_base())) };
        if !method.is_ensemble() {
            let problem = format!("`{}` is no ensemble, so it takes no detector after a colon", method.name);
            return Err(SpecError(problem));
        }
        let base = Base::ALL.into_iter().find(|base| base.name() == name);
        let base = base.ok_or_else(|| unknown("neighbour detector", name, Base::ALL.into_iter().map(Base::name)))?;
        Ok((method, Some(base)))
    }

    /// How many rows to fit on, if there are so many.
    pub fn most_rows(&self) -> usize {
        MOST_ROWS.max(self.settings.get(self.outer_method(), "rows").unwrap_or(0.0) as usize)
    }

    /// Of a few rows that may hold outliers the oddest is still flagged. Of a few good ones none is.
    pub(super) fn rows_to_flag(&self, rows: f32) -> f32 {
        /// Keeps 0.07 × 100 from being more than 7.
        const SLACK: f64 = 1e-6;
        let exact = self.rate * f64::from(rows);
        (if self.purpose == Purpose::Outliers { (exact - SLACK).ceil() } else { (exact + SLACK).floor() }) as f32
    }
}

fn method_named(name: &str) -> Result<&'static Method, SpecError> {
    let found = Method::ALL.iter().find(|method| method.name == name);
    found.ok_or_else(|| unknown("method", name, Method::ALL.iter().map(|method| method.name)))
}
