//! What the coordinator asks, and everything that a site can say in reply.

use jam_model::{Classifier, Estimate, LastDay, Loss, Rules, SitePrecision, Stack};
use jam_table::bins::{Encoding, Input};
use jam_table::{ColumnType, Period};
use serde::{Deserialize, Serialize};

use crate::agreement::schema::Schema;
use crate::agreement::timeline::Ruler;
pub use crate::detect::cohorts::Means;
use crate::holdout::{Fit, Holdout, TimeCut};
use crate::metrics::{self, Cutoffs};
use crate::site::DetectAsk;
use crate::stacking::{Candidate, Combining, Rows, Verdict, Weights};
use crate::stepped::Ask;
use crate::{Filter, JobSpec, Share};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "one question exists at a time")]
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
            Self::Open(_) | Self::Step(Step::Narrow { .. } | Step::Thin { .. }) => "describe",
            Self::Step(Step::Count(_) | Step::Refine(_) | Step::CountTimes { .. } | Step::CountClasses) => "counts",
            Self::Step(Step::Weigh(_) | Step::CountSlices(_) | Step::CountHeldOut) => "counts",
            Self::Step(Step::Detect(ask)) => ask.kind(),
            Self::Step(Step::Clean(_)) => "counts",
            Self::Step(Step::Bin { .. }) => "bins",
            Self::Step(Step::FitOwn(_)) => "fit",
            Self::Step(Step::Joint(_)) => "joint",
            Self::Step(Step::Offer | Step::Refit(_) | Step::Combine(Combining::Arbitrate(_))) => "members",
            Self::Step(Step::Score { .. } | Step::Derive(_) | Step::Combine(_)) => "stack",
            Self::Step(Step::ScoreRival(_) | Step::Validate(..) | Step::Pair(_) | Step::Compare(_)) => "figures",
            Self::Step(Step::Figures { .. } | Step::ScoreStored(_)) => "figures",
        }
    }
}

/// In the order in which a job asks them. Those with no answer named here are answered by sums.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    /// Count the rows by their times in a column, and if told, those without a label too.
    CountTimes { column: String, ruler: Ruler, with_unlabelled: bool },
    /// Date the rows by this column, and keep those of the period. Answered by a new description.
    Narrow { column: String, period: Period },
    /// Sum the rows and the weight of each of these classes.
    Weigh(Vec<String>),
    /// Keep a share of one class's rows, drawn by a hash of these columns. Answered by a new description.
    Thin { class: String, share: f64, inputs: Vec<Input> },
    /// Count the rows of each class and category, and the numbers in the first level of the grid.
    Count(Schema),
    /// For each run of numbers, count the children of these cells.
    Refine(Vec<Vec<u32>>),
    /// Count the rows of each class in each slice of this cut.
    CountSlices(TimeCut),
    /// Keep the rival's loss on each row that is newer than its last day. Answered by no notices.
    ScoreRival(Rival),
    /// Help to fit the job's detector.
    Detect(DetectAsk),
    /// Turn the rows into bins. Answered by notices of columns that are far from the total.
    Bin { encoding: Encoding, holdout: Holdout, first_class_share: f32, weight_unit: f64 },
    /// Count all the rows, and those of each fold.
    CountHeldOut,
    /// Start on the site's own members. Answered at once, by no notices.
    FitOwn(OwnTask),
    /// Sum the rows and the weight of each class, among the sites that fit joint members.
    CountClasses,
    /// The next question of each joint member that is still being fitted.
    Joint(Vec<Option<Ask>>),
    /// Answered by the site's own members, once they are fitted.
    Offer,
    /// Score the held-out rows, and sum each candidate's loss by itself.
    Score { candidates: Vec<Candidate>, prior_bias: Vec<f32> },
    /// Sum the stack's loss and derivatives at each of these weights.
    Derive(Vec<(Rows, Weights)>),
    /// Score the held-out rows with the stack, given the weights that were fitted on each half. Answered by no notices.
    Validate([Weights; 2], Verdict),
    /// In place of training, score the raw rows with this model. Answered by notices.
    ScoreStored(Stored),
    /// Sum something of the scored rows, in multiples of `unit`.
    Figures { ask: metrics::Ask, unit: f64 },
    /// Answered by the site's comparison, with its thresholds under these rules.
    Compare(Option<Rules>),
    /// Sum the stack's and the rival's losses on the held-out rows that both have scored.
    Pair([Weights; 2]),
    /// Answered by those of the named members that are the site's own, fitted on all its rows.
    Refit(Vec<String>),
    /// In place of [`Step::Derive`], for the combiners other than the stack.
    Combine(Combining),
    /// Right after [`Step::Bin`]: leave out doubtful training rows, and count each class's rows, flagged and removed.
    Clean(Filter),
}

/// A stored version, with nothing but what its scores depend on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stored {
    pub classes: Vec<String>,
    pub positive: Option<String>,
    pub encoding: Encoding,
    pub stack: Stack,
}

/// The serving model, with none of the figures in its summary.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rival {
    pub last_day: LastDay,
    pub encoding: Encoding,
    pub stack: Stack,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OwnTask {
    pub learners: Vec<String>,
    pub fits: Vec<Fit>,
}

/// What a site's own member is called.
pub(crate) fn member_name(site: &str, learner: &str) -> String {
    format!("{site}/{learner}")
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Description(Description),
    /// Fixed-point numbers, of which only the wrapping total over all sites is used. Many are 0.
    Sums(Vec<i64>),
    Members(Vec<Offer>),
    Means(Means),
    /// For the job's summary. They name columns, never values.
    Notices(Vec<String>),
    /// `None` if the site has too few held-out rows.
    Comparison(Option<Comparison>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    pub share: Share,
    pub cohort: u32,
    /// It sends sums only in a total with at least this many other sites. The agent fills it in.
    pub min_peers: u32,
    /// The labelled rows. With fewer than `cohort` the site says 0, and describes no classes or columns.
    pub rows: u64,
    pub classes: Vec<String>,
    /// The columns that could be features, and the ones that the spec ignores.
    pub columns: Vec<ColumnDescription>,
    /// For the job's summary. They name columns, never values.
    pub notices: Vec<String>,
}

impl Description {
    pub fn terms(&self) -> jam_model::Terms {
        jam_model::Terms { share: self.share.name().into(), cohort: self.cohort, min_peers: self.min_peers }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDescription {
    pub name: String,
    /// `None` if the column is empty here, is ignored or stays home.
    pub column_type: Option<ColumnType>,
    /// The names that at least `cohort` rows hold.
    pub categories: Vec<String>,
    /// For a text column under [`Policy::pools_shares`](crate::Policy), where `categories` has every name. With no
    /// `column_type`, it has too many.
    pub tally: Option<Tally>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// For each of the categories.
    pub rows: Vec<u64>,
    /// The owner has the column used even if it looks like an identifier.
    pub is_declared: bool,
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
    /// The loss alone less the loss together.
    pub gain: Option<Estimate>,
    /// `None` if the site has too few rows of either kind.
    pub average_precision: Option<SitePrecision>,
    /// `None` unless it was asked for them, and has the rows to choose on.
    pub cutoffs: Option<Cutoffs>,
}
