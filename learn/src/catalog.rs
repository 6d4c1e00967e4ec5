//! The list of learners, and finding one by its name.

use std::sync::LazyLock;

use crate::ensembles::{self, Scheme};
use crate::learner::Method;
use crate::settings::unknown;
use crate::stepped::{booster, dense};
use crate::{Learner, Setting, Settings, SpecError, classic};

const STEPPED: &[Learner] = &[
    Learner {
        name: "booster",
        about: "gradient-boosted trees on one site's rows",
        settings: booster::SETTINGS,
        has_leaves: true,
        is_baseline: true,
        method: Method::Local(booster::greedy),
    },
    Learner {
        name: "random-booster",
        about: "boosted trees with random thresholds, on one site's rows",
        settings: booster::SETTINGS,
        has_leaves: true,
        is_baseline: false,
        method: Method::Local(booster::random),
    },
    Learner {
        name: "joint-booster",
        about: "gradient-boosted trees on all sites' rows",
        settings: booster::SETTINGS,
        has_leaves: true,
        is_baseline: false,
        method: Method::Joint(booster::greedy),
    },
    Learner {
        name: "joint-random-booster",
        about: "boosted trees with random thresholds, on all sites' rows",
        settings: booster::SETTINGS,
        has_leaves: true,
        is_baseline: false,
        method: Method::Joint(booster::random),
    },
    Learner {
        name: "joint-logistic",
        about: "logistic regression on all sites' rows",
        settings: dense::LOGISTIC_SETTINGS,
        has_leaves: false,
        is_baseline: false,
        method: Method::Joint(dense::logistic_stepper),
    },
    Learner {
        name: "joint-mlp",
        about: "a network with one hidden layer, on all sites' rows",
        settings: dense::MLP_SETTINGS,
        has_leaves: false,
        is_baseline: false,
        method: Method::Joint(dense::mlp_stepper),
    },
];

/// Every scheme around every site learner.
static ENSEMBLES: LazyLock<Vec<Learner>> = LazyLock::new(|| {
    let around = |scheme: &'static Scheme| {
        Learner::all().filter(|base| !base.is_joint()).map(move |base| Learner {
            name: format!("{}:{}", scheme.name, base.name).leak(),
            about: scheme.about,
            settings: [scheme.settings, base.settings].concat().leak(),
            has_leaves: base.has_leaves,
            is_baseline: false,
            method: Method::Ensemble(scheme, base),
        })
    };
    ensembles::SCHEMES.iter().flat_map(around).collect()
});

impl Learner {
    /// All but the ensembles.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        classic::LEARNERS.iter().chain(STEPPED)
    }

    pub fn schemes() -> &'static [Scheme] {
        &ensembles::SCHEMES
    }

    /// Every scheme around every site learner.
    pub fn ensembles() -> impl Iterator<Item = &'static Self> {
        ENSEMBLES.iter()
    }

    pub fn with_ensembles() -> impl Iterator<Item = &'static Self> {
        Self::all().chain(Self::ensembles())
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        Self::with_ensembles().find(|learner| learner.name == name)
    }
}

pub fn learner_named(name: &str) -> Result<&'static Learner, SpecError> {
    if let Some(learner) = Learner::named(name) {
        return Ok(learner);
    }
    let schemes = || Learner::schemes().iter().map(|scheme| scheme.name);
    let (scheme, base) = name.split_once(':').unwrap_or((name, ""));
    Err(match (schemes().any(|known| known == scheme), base) {
        (false, _) if scheme == name => unknown("learner", name, Learner::all().map(|learner| learner.name)),
        (false, _) => unknown("ensemble", scheme, schemes()),
        (true, "") => SpecError(format!("{scheme} goes around a learner; name one, as in {scheme}:tree")),
        (true, _) => SpecError(match learner_named(base)?.is_joint() {
            true => format!("`{name}`: an ensemble is fitted at each site, so it cannot go around a joint learner"),
            false => format!("`{name}`: an ensemble cannot go around another; name one learner, as in {scheme}:tree"),
        }),
    })
}

impl Settings {
    /// From `LEARNER.KEY=VALUE` pairs. The last of a key wins.
    pub fn parse<'a>(pairs: impl IntoIterator<Item = &'a str>) -> Result<Self, SpecError> {
        let settings = Self::parse_pairs(pairs)?;
        settings.check().map(|()| settings)
    }

    pub fn check(&self) -> Result<(), SpecError> {
        for (name, &value) in &self.0 {
            let nameless =
                || SpecError(format!("a setting starts with its learner, as in joint-booster.{name}={value}"));
            let (learner, key) = name.rsplit_once('.').ok_or_else(nameless)?;
            Setting::check_among(learner_named(learner)?.settings, learner, key, value)?;
        }
        Ok(())
    }
}
