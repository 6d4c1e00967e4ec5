//! What the coordinator asks, and everything that a site can say in reply.

use jam_model::{Classifier, Loss};
use jam_table::ColumnType;
use serde::{Deserialize, Serialize};

use crate::{JobSpec, Share};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Question {
    /// The first of every job. The agent reads its rows as the spec says, opens a [`Site`](crate::Site) on them, and
    /// passes this question on to it.
    Open(JobSpec),
    /// Any later one, which the agent passes on unread.
    Step(Step),
}

impl Question {
    /// A word for the audit log.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Open(_) => "describe",
            Self::Step(step) => match *step {},
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Description(Description),
    /// Fixed-point numbers, of which only the wrapping total over all sites is used. Many are 0.
    Sums(Vec<i64>),
    Members(Vec<Offer>),
    /// For the job's summary. They name columns, never values.
    Notices(Vec<String>),
    /// `None` if the site has too few held-out rows.
    Comparison(Option<Comparison>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub share: Share,
    pub cohort: u32,
    /// The labelled rows. With fewer than `cohort` the site says 0, and describes no classes or columns.
    pub rows: u64,
    pub classes: Vec<String>,
    /// The columns that could be features, and the ones that the spec ignores.
    pub columns: Vec<ColumnDescription>,
    /// For the job's summary. They name columns, never values.
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDescription {
    pub name: String,
    /// `None` if the column is empty here, is ignored or stays home.
    pub column_type: Option<ColumnType>,
    /// The names that at least `cohort` rows hold.
    pub categories: Vec<String>,
}

/// One of a site's own members.
#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    pub learner: String,
    /// One for each fold that was asked for.
    pub classifiers: Vec<Classifier>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    /// `None` if the site fitted no member of its own.
    pub alone: Option<Loss>,
    pub together: Loss,
}
