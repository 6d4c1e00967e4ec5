//! What the coordinator asks, and everything that a site can say in reply. `gate/contract.rs` states, for each question,
//! what its answer is like and what a site must share to give it.

mod detect;
mod leaves;
mod schema;

use jam_learn::Filter;
use jam_learn::agreement::timeline::Ruler;
pub use jam_learn::detect::cohorts::Means;
use jam_learn::holdout::{Fit, Holdout, TimeCut};
use jam_learn::metrics;
pub use jam_learn::metrics::own::Comparison;
pub use jam_learn::stacking::Offer;
use jam_learn::stacking::{Candidate, Combined, Combining, Rows, Verdict, Weights};
use jam_learn::stepped::Ask;
pub use jam_learn::stepped::{Proposal, ProposedTrees, Sums};
use jam_model::{LastDay, Rules, Stack};
use jam_table::bins::{Encoding, Input};
use jam_table::{ColumnType, Period, Zone};
use serde::{Deserialize, Serialize};

pub use self::detect::{DetectAsk, View};
pub use self::leaves::Leaves;
pub use self::schema::{Schema, SchemaColumn};
use crate::{JobSpec, Policy, Share, SumKind};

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
            Self::Step(Step::Guard(_)) => "guard",
            Self::Step(Step::CountWeights(_) | Step::CountLeaves(_)) => "counts",
            Self::Step(Step::Count(_) | Step::Refine(_) | Step::CountTimes { .. } | Step::CountClasses) => "counts",
            Self::Step(Step::Weigh(_) | Step::CountSlices(_) | Step::CountHeldOut) => "counts",
            Self::Step(Step::Detect(ask)) => ask.kind(),
            Self::Step(Step::Clean(_)) => "counts",
            Self::Step(Step::Bin(_)) => "bins",
            Self::Step(Step::FitOwn(_)) => "fit",
            Self::Step(Step::Joint(_)) => "joint",
            Self::Step(Step::Offer | Step::Refit(_) | Step::Combine(Combining::Arbitrate(_))) => "members",
            Self::Step(Step::Score { .. } | Step::Derive { .. } | Step::Combine(_)) => "stack",
            Self::Step(Step::ScoreRival(_) | Step::Validate(..) | Step::Pair { .. } | Step::Compare(_)) => "figures",
            Self::Step(Step::Figures { .. } | Step::ScoreStored(_)) => "figures",
        }
    }
}

/// In the order in which a job asks them. Those with no answer named here are answered by sums.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Step {
    /// Guard every later answer, as a site with guarded sums does anyway. It lists all sites' [tags](Description::tag),
    /// so that all draw new noise when the rows of any one change. Answered by no notices.
    Guard(Vec<u64>),
    /// Count the rows by their times in a column, and if told, those without a label too.
    CountTimes { column: String, ruler: Ruler, with_unlabelled: bool },
    /// Date the rows by this column, and keep those of the period. Answered by a new description.
    Narrow { column: String, period: Period },
    /// Count the weights of each of these classes in each octave.
    CountWeights(Vec<String>),
    /// Sum the rows and the weight of each of these classes, with no row weighing more than its class's limit.
    Weigh(Vec<(String, Option<f64>)>),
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
    Bin(Binning),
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
    /// Score the held-out rows, and sum each candidate's loss by itself. Here and below, `reach` limits how far one
    /// candidate counts as differing from another on a row, and is `None` for exact sums.
    Score { candidates: Vec<Candidate>, prior_bias: Vec<f32>, reach: Option<f32> },
    /// Sum the stack's loss and derivatives at each of these weights.
    Derive { points: Vec<(Rows, Weights)>, reach: Option<f32> },
    /// Score the held-out rows with the stack, given the weights that were fitted on each half. Answered by no notices.
    Validate([Weights; 2], Verdict),
    /// In place of training, score the raw rows with this model. Answered by notices.
    ScoreStored(Stored),
    /// Sum something of the scored rows, in multiples of `unit`.
    Figures { ask: metrics::Ask, unit: f64, limits: Option<metrics::Limits> },
    /// Answered by the site's comparison, with its thresholds under these rules.
    Compare(Option<Rules>),
    /// Sum the stack's and the rival's losses on the held-out rows that both have scored. The rival's fingerprint gives
    /// each rival its own noise.
    Pair { by_half: [Weights; 2], fingerprint: String, reach: Option<f32> },
    /// Answered by the members that are listed under the site's tag, each by its learner, fitted on all its rows.
    Refit(Vec<(u64, String)>),
    /// Count the rows in each leaf and rule of members that came without their counts.
    CountLeaves(Leaves),
    /// In place of [`Step::Derive`], for the combiners other than the stack.
    Combine(Combining),
    /// Right after [`Step::Bin`]: leave out doubtful training rows, and count each class's rows, flagged and removed.
    Clean(Filter),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binning {
    pub encoding: Encoding,
    pub holdout: Holdout,
    pub first_class_share: f32,
    pub weight_unit: f64,
    /// For each class, the most that a row may weigh in that unit. Empty for no limit.
    pub most_weights: Vec<f32>,
}

impl Binning {
    pub(crate) fn most_weight(&self) -> f32 {
        self.most_weights.iter().copied().reduce(f32::max).unwrap_or(f32::INFINITY)
    }
}

impl From<metrics::Tallying> for Step {
    fn from(metrics::Tallying { ask, unit, limits }: metrics::Tallying) -> Self {
        Self::Figures { ask, unit, limits }
    }
}

impl From<Combined> for Answer {
    fn from(combined: Combined) -> Self {
        match combined {
            Combined::Sums(sums) => Self::sums(sums),
            Combined::Arbiters(offers) => Self::Members(offers),
            Combined::Entered => Self::Notices(Vec::new()),
        }
    }
}

/// The sites whose sums make one total, as one of them knows them.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Addends<'a> {
    /// By their positions in the job.
    pub sites: &'a [u32],
    /// Among how many a guarded total's noise is shared. One owner's shards count once.
    pub owners: usize,
}

impl Addends<'_> {
    /// For sums that may be seen by themselves, and so carry all of the noise.
    pub const ALONE: Self = Self { sites: &[], owners: 1 };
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
    Sums(Sums),
    Members(Vec<Offer>),
    Means(Means),
    /// For the job's summary. They name columns, never values.
    Notices(Vec<String>),
    /// `None` if the site has too few held-out rows.
    Comparison(Option<Comparison>),
}

impl Answer {
    pub fn sums(numbers: Vec<i64>) -> Self {
        Self::Sums(Sums { numbers, proposals: Vec::new() })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Description {
    /// What questions call the site, so that other sites do not hear its name. With guarded sums it is a keyed digest
    /// of the job and the site's rows.
    pub tag: u64,
    pub sums: SumKind,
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
        Policy { sums: self.sums, share: self.share, cohort: self.cohort, ..Policy::default() }.terms(self.min_peers)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDescription {
    pub name: String,
    /// `None` if the column is empty here, is ignored or stays home.
    pub column_type: Option<ColumnType>,
    /// The names that at least `cohort` people hold.
    pub categories: Vec<String>,
    /// For a text column under [`Policy::pools_shares`](crate::Policy), where `categories` has every name. With no
    /// `column_type`, it has too many.
    pub tally: Option<Tally>,
    /// For times that state one.
    pub zone: Option<Zone>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tally {
    /// For each of the categories.
    pub rows: Vec<u64>,
    /// The owner has the column used even if it looks like an identifier.
    pub is_declared: bool,
}
