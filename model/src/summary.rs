//! What a job found, as `jam train --json` prints it. Model files hold it as JSON, so a new field needs a default.

use jam_table::ColumnType;
use jam_table::bins::TimePart;
use serde::{Deserialize, Serialize};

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
    #[serde(default)]
    pub split: crate::Split,
    /// `None` if no rows were held out.
    pub validation: Option<Validation>,
    /// `None` unless a column dates the rows.
    #[serde(default)]
    pub last_day: Option<LastDay>,
    /// `None` unless enough held-out rows were newer than the serving version's [`LastDay`].
    #[serde(default)]
    pub against_serving: Option<Paired>,
    /// Of an outlier detector, or of the one that gives a classifier's novelty.
    #[serde(default)]
    pub detector: Option<crate::detect::DetectorSummary>,
    /// Every candidate, a pruned one with weight 0.
    pub members: Vec<MemberSummary>,
    pub sites: Vec<SiteSummary>,
    /// What the person who trained it should know, such as a column that was left out.
    pub notices: Vec<String>,
}

impl Summary {
    /// The position of [`Summary::positive`] among the classes.
    pub fn positive_class(&self) -> Option<usize> {
        self.classes.iter().position(|class| Some(class) == self.positive.as_ref())
    }

    /// The total weight of each class, which is its rows unless they have weights.
    pub fn class_totals(&self) -> Vec<f64> {
        match self.split.class_weights.is_empty() {
            true => self.class_rows.iter().map(|&rows| rows as f64).collect(),
            false => self.split.class_weights.clone(),
        }
    }

    /// What `site` may know: no row count or loss of any other site, nor a total from which to work one out.
    pub fn for_site(&self, site: &str) -> Self {
        let own: Vec<SiteSummary> = self.sites.iter().filter(|other| other.name == site).cloned().collect();
        let without_loss = |member: &MemberSummary| MemberSummary { log_loss: None, ..member.clone() };
        Self {
            rows: own.iter().map(|site| site.rows).sum(),
            class_rows: Vec::new(),
            split: self.split.for_site(),
            validation: None,
            against_serving: None,
            members: self.members.iter().map(without_loss).collect(),
            sites: own,
            notices: Vec::new(),
            ..self.clone()
        }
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
}

/// Figures on held-out rows, with stack weights that were fitted on other rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Validation {
    pub rows: u64,
    /// 1 means a single held-out slice.
    pub folds: u32,
    pub log_loss: f64,
    pub accuracy: f64,
    pub average_precision: Option<f64>,
    pub roc_auc: Option<f64>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SiteState {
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SiteSummary {
    pub name: String,
    pub rows: u64,
    pub state: SiteState,
    pub bytes_sent: u64,
    /// The site's own model, on its held-out rows. `None` under 30 of those.
    pub alone: Option<Loss>,
    /// The combined model, on the same rows.
    pub together: Option<Loss>,
}
