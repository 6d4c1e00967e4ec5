//! What a job found, as `jam train --json` prints it. Model files hold it as JSON, so a new field needs a default.

mod decisions;
mod figures;
mod terms;
mod warning;

pub use decisions::{Cost, Decision, Decisions, Rule, Rules, Thresholds};
pub use figures::{AtK, Calibration, CalibrationBin, Count, CurvePoint, Estimate, Figures, Money, Outcome, RecallAt};
use jam_table::bins::TimePart;
use jam_table::{ColumnType, Conventions, category_key};
use serde::{Deserialize, Serialize};
pub use terms::Terms;

use crate::text::printable;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub label: String,
    pub classes: Vec<String>,
    /// The class that `score` is about.
    pub positive: Option<String>,
    /// The labelled rows used.
    pub rows: u64,
    pub class_rows: Vec<u64>,
    pub seed: u64,
    pub round_trips: u64,
    pub columns: Vec<ColumnSummary>,
    /// What `--missing` named in training, which is missing in scoring too.
    #[serde(default)]
    pub missing: Vec<String>,
    /// How the training rows were written. `None` in a model from before that was recorded.
    #[serde(default)]
    pub conventions: Option<Conventions>,
    #[serde(default)]
    pub split: crate::Split,
    /// `None` if no rows were held out.
    pub validation: Option<Validation>,
    /// `None` if the model makes no decisions, as without a positive class.
    #[serde(default)]
    pub thresholds: Option<Decisions>,
    /// `None` unless a column dates the rows.
    #[serde(default)]
    pub last_day: Option<LastDay>,
    /// `None` unless enough held-out rows were newer than the serving version's [`LastDay`].
    #[serde(default)]
    pub against_serving: Option<Paired>,
    /// Of an outlier detector, or of the one that gives a classifier's novelty.
    #[serde(default)]
    pub detector: Option<crate::detect::DetectorSummary>,
    /// The `--meta` that combined the members.
    #[serde(default)]
    pub meta: Option<String>,
    /// Every candidate, a pruned one with weight 0.
    pub members: Vec<MemberSummary>,
    pub sites: Vec<SiteSummary>,
    /// In a site's copy, whose members have other names: the fingerprint of the model that it was copied from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub copy_of: Option<String>,
    /// What the person who trained it should know, such as a column that was left out.
    pub notices: Vec<String>,
}

impl Summary {
    /// The position of [`Summary::positive`] among the classes.
    pub fn positive_class(&self) -> Option<usize> {
        self.classes.iter().position(|class| Some(class) == self.positive.as_ref())
    }

    /// The position of the class that a label spells. Rows of any other are left out of every figure.
    pub fn class_of(&self, label: &str) -> Option<usize> {
        let key = category_key(label);
        self.classes.iter().position(|class| category_key(class) == key)
    }

    /// The total weight of each class, which is its rows unless they have weights.
    pub fn class_totals(&self) -> Vec<f64> {
        match self.split.class_weights.is_empty() {
            true => self.class_rows.iter().map(|&rows| rows as f64).collect(),
            false => self.split.class_weights.clone(),
        }
    }

    /// The figures on held-out rows.
    pub fn figures(&self) -> Option<&Figures> {
        self.validation.as_ref()?.figures.as_ref()
    }

    /// The cost model of the common thresholds.
    pub fn cost(&self) -> Option<&Cost> {
        self.thresholds.as_ref()?.common.rules.cost.as_ref()
    }

    /// Whether rules for one model's scores make sense for the other's.
    pub fn scores_the_same_class(&self, other: &Self) -> bool {
        self.positive == other.positive && jam_table::name_key(&self.label) == jam_table::name_key(&other.label)
    }

    /// On rows with hardly any cases, the model that is surest of "no" always wins, so the site's gain means nothing.
    /// A site gives no average precision for such rows, and a model from before paired intervals has neither.
    pub fn lacks_cases(&self, site: &SiteSummary) -> bool {
        self.positive.is_some() && site.gain.is_some() && site.average_precision.is_none()
    }

    /// Only such a site may hold the model.
    pub fn took_part(&self, site: &str) -> bool {
        self.participants().any(|other| other.name == site)
    }

    /// The sites that took part.
    pub fn participants(&self) -> impl Iterator<Item = &SiteSummary> + Clone {
        self.sites.iter().filter(|site| site.state == SiteState::TookPart)
    }

    /// The sites whose rows [`Summary::rows`] counts. A guarded job keeps what a site sent before it was lost.
    pub fn sites_learned_from(&self) -> usize {
        self.sites
            .iter()
            .filter(|site| site.state == SiteState::TookPart || site.state == SiteState::Lost && site.rows > 0)
            .count()
    }

    /// A slip in a site's name must not pass for a site without thresholds of its own.
    pub fn require_site(&self, site: &str) -> Result<(), String> {
        let own = self.thresholds.iter().flat_map(|decisions| decisions.sites.keys());
        let names = || self.sites.iter().map(|site| &site.name).chain(own.clone()).map(String::as_str);
        if names().any(|name| name == site) {
            return Ok(());
        }
        let hint = jam_table::did_you_mean(site, names());
        let hint = hint.unwrap_or_else(|| "; `jam inspect` lists its sites".into());
        Err(format!("the model has no site `{}`{hint}", printable(site)))
    }

    /// Makes the thresholds of `site` the ones that decide.
    pub fn decide_as(&mut self, site: &str) -> Result<(), String> {
        self.require_site(site)?;
        self.thresholds = self.thresholds.as_ref().map(|decisions| decisions.for_site(site));
        Ok(())
    }

    /// What `site` may know: no name, row count or loss of any other site, nor a total from which to work one out.
    /// Every field is listed, so that a new one does not reach sites unless it is meant to.
    pub fn for_site(&self, site: &str) -> Self {
        let own: Vec<SiteSummary> = self.sites.iter().filter(|other| other.name == site).cloned().collect();
        let member = |member: &MemberSummary| MemberSummary {
            name: self.member_name_for(site, &member.name),
            learner: member.learner.clone(),
            site: member.site.as_ref().map(|owner| self.site_name_for(site, owner)),
            weight: member.weight,
            log_loss: None,
        };
        Self {
            label: self.label.clone(),
            classes: self.classes.clone(),
            positive: self.positive.clone(),
            rows: own.iter().map(|site| site.rows).sum(),
            class_rows: Vec::new(),
            seed: self.seed,
            round_trips: self.round_trips,
            columns: self.columns.clone(),
            missing: self.missing.clone(),
            conventions: self.conventions.clone(),
            split: self.split.for_site(),
            validation: None,
            thresholds: self.thresholds.as_ref().map(|decisions| decisions.for_site(site)),
            last_day: self.last_day.clone(),
            against_serving: None,
            detector: self.detector.clone(),
            meta: self.meta.clone(),
            members: self.members.iter().map(member).collect(),
            sites: own,
            copy_of: self.copy_of.clone(),
            notices: Vec::new(),
        }
    }

    /// What `site` is told that a member is called: `south/tree` becomes `other-2/tree`.
    pub fn member_name_for(&self, site: &str, member: &str) -> String {
        match member.split_once('/') {
            Some((owner, learner)) => format!("{}/{learner}", self.site_name_for(site, owner)),
            None => member.to_owned(),
        }
    }

    /// Other sites are numbered in the order of the members, which is not that of their names in a guarded job.
    fn site_name_for(&self, site: &str, owner: &str) -> String {
        if owner == site {
            return site.to_owned();
        }
        let mut others: Vec<&str> = self.members.iter().filter_map(|member| member.site.as_deref()).collect();
        others.retain(|other| *other != site);
        others.dedup();
        format!("other-{}", 1 + others.iter().position(|other| *other == owner).unwrap_or(others.len()))
    }

    /// Whether its totals carried noise.
    pub fn is_guarded(&self) -> bool {
        self.sites.iter().filter_map(|site| site.terms.as_ref()).any(Terms::is_guarded)
    }

    /// One sentence on what the sites' terms let the coordinator learn. `None` if the model does not record them.
    pub fn disclosure(&self) -> Option<&'static str> {
        let terms: Vec<&Terms> = self.sites.iter().filter_map(|site| site.terms.as_ref()).collect();
        (!terms.is_empty()).then(|| Terms::disclosure_of_job(&terms))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnSummary {
    pub name: String,
    #[serde(rename = "type")]
    pub column_type: ColumnType,
}

/// The last day that has training rows. It is displayed as a date.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LastDay {
    pub column: String,
    pub days_since_1970: u16,
}

impl LastDay {
    const SECONDS: f64 = 86_400.0;

    /// The day of a time that is not missing. Times before 1970 or after 2149 fall on the nearest day of that range.
    pub fn day_of(seconds: f64) -> Option<u16> {
        seconds.is_finite().then_some((seconds / Self::SECONDS) as u16)
    }
}

impl std::fmt::Display for LastDay {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let seconds = f64::from(self.days_since_1970) * Self::SECONDS;
        let [year, month, day] = [TimePart::Year, TimePart::Month, TimePart::Day].map(|part| part.of(seconds) as u16);
        write!(formatter, "{year}-{month:02}-{day:02}")
    }
}

/// This model and the one that was serving, on the same held-out rows, from which neither learned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Paired {
    pub serving_fingerprint: String,
    pub newer_than: LastDay,
    pub rows: u64,
    pub log_loss: f64,
    pub serving_log_loss: f64,
    /// Of the difference between the two.
    pub standard_error: f64,
    /// Whether it had learned from later rows than this model's members had when they were scored, which favours it.
    #[serde(default)]
    pub serving_saw_later_rows: bool,
}

/// Figures on held-out rows, with stack weights that were fitted on other rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    pub rows: u64,
    /// 1 means a single held-out slice.
    pub folds: u32,
    pub log_loss: f64,
    pub accuracy: f64,
    pub average_precision: Option<f64>,
    pub roc_auc: Option<f64>,
    /// `None` without a positive class.
    #[serde(default)]
    pub figures: Option<Figures>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemberSummary {
    pub name: String,
    pub learner: String,
    /// `None` for a joint member.
    pub site: Option<String>,
    pub weight: f64,
    /// By itself, on every site's held-out rows.
    pub log_loss: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum SiteState {
    #[default]
    #[serde(rename = "took part")]
    TookPart,
    #[serde(rename = "lost")]
    Lost,
    #[serde(rename = "left out")]
    LeftOut,
}

/// A mean log loss with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    pub log_loss: f64,
    pub interval: [f64; 2],
}

/// A site's average precision, on the rows of its [`Loss`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SitePrecision {
    pub alone: Option<f64>,
    pub together: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SiteSummary {
    pub name: String,
    pub rows: u64,
    pub state: SiteState,
    pub bytes_sent: u64,
    /// The site's own model, on its held-out rows. `None` under 30 of those.
    pub alone: Option<Loss>,
    /// The combined model, on the same rows.
    pub together: Option<Loss>,
    /// The loss alone less the loss together, with a paired interval.
    #[serde(default)]
    pub gain: Option<Estimate>,
    /// `None` if the site has too few positive rows.
    #[serde(default)]
    pub average_precision: Option<SitePrecision>,
    #[serde(default)]
    pub terms: Option<Terms>,
}
