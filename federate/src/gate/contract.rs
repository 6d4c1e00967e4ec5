//! What each question states about its answer. There is no catch-all arm, so a new one must state it too.

use jam_learn::agreement::grid::Grid;
use jam_learn::agreement::octaves;
use jam_learn::guard::{Layout, Word};
use jam_learn::stacking::{Combining, HeldOut, Pairing};

use crate::protocol::{DetectAsk, Question, Step};

pub struct Contract {
    pub needs: Needs,
    pub reply: Reply,
}

/// The least that a site must share to answer, with words for what it would send.
#[derive(Clone, Copy)]
pub enum Needs {
    Nothing,
    JointSums(&'static str),
    Members(&'static str),
}

pub enum Reply {
    Description,
    Notices,
    Sums(Layout),
    /// Unless there is one for each fold, each member may have learned from any row.
    Members {
        one_for_each_fold: bool,
    },
    Means,
    Comparison,
}

/// What earlier questions have settled that a layout depends on. A site and its coordinator each keep one.
#[derive(Clone, Copy)]
pub struct Basis {
    pub is_guarded: bool,
    classes: usize,
    folds: usize,
    candidates: usize,
    /// No binned row weighs more. Infinite if the job has set no limit.
    pub most_weight: f64,
}

impl Basis {
    pub fn new(is_guarded: bool) -> Self {
        Self { is_guarded, classes: 0, folds: 0, candidates: 0, most_weight: f64::INFINITY }
    }

    /// Takes in a question, before its contract is worked out.
    pub fn follow(&mut self, question: &Question) {
        let Question::Step(step) = question else { return };
        match step {
            Step::Guard(_) => self.is_guarded = true,
            Step::Count(schema) => self.classes = schema.classes.len(),
            Step::Bin(binning) => {
                self.folds = binning.holdout.folds.into();
                self.most_weight = binning.most_weight().into();
            }
            Step::Score { candidates, .. } => self.candidates = candidates.len(),
            Step::Combine(Combining::Enter(_)) => self.candidates += 1,
            _ => {}
        }
    }

    pub fn grid(&self) -> Grid {
        if self.is_guarded { Grid::Coarse } else { Grid::Fine }
    }
}

impl Question {
    pub(crate) fn contract(&self, basis: &Basis) -> Contract {
        let Basis { classes, folds, candidates, most_weight, .. } = *basis;
        let free = |reply| Contract { needs: Needs::Nothing, reply };
        let sums = |layout| free(Reply::Sums(layout));
        let counts = |length| sums(Layout::counts(length));
        let members = |what, one_for_each_fold| Contract {
            needs: Needs::Members(what),
            reply: Reply::Members { one_for_each_fold },
        };
        let step = match self {
            Self::Open(_) => return free(Reply::Description),
            Self::Step(step) => step,
        };
        match step {
            Step::Narrow { .. } | Step::Thin { .. } => free(Reply::Description),
            Step::Guard(_) | Step::ScoreRival(_) | Step::Bin(_) | Step::FitOwn(_) => free(Reply::Notices),
            Step::Validate(..) | Step::ScoreStored(_) | Step::Combine(Combining::Enter(_)) => free(Reply::Notices),
            Step::Compare(_) => free(Reply::Comparison),

            Step::CountTimes { ruler, .. } => counts(ruler.cells as usize),
            Step::CountWeights(classes) => counts(classes.len() * octaves::CELLS),
            Step::Count(schema) => counts(schema.named_counts() + schema.number_runs() * basis.grid().root_cells()),
            Step::Refine(crowded) => counts(crowded.iter().map(|cells| Grid::children_of(cells)).sum()),
            Step::CountSlices(_) | Step::Clean(_) => counts(3 * classes),
            Step::CountHeldOut => counts(1 + folds),
            Step::CountLeaves(leaves) => counts(leaves.length()),
            Step::Detect(DetectAsk::Score { .. }) => counts(basis.grid().root_cells()),
            Step::Detect(DetectAsk::Refine(cells)) => counts(Grid::children_of(cells)),
            Step::Weigh(classes) => {
                let of_class = |(_, most): &(String, Option<f64>)| match most {
                    Some(most) => Layout::of([Word::Count, Word::Wide(*most)], 1),
                    None => Layout::of([Word::Unbounded], 3),
                };
                sums(classes.iter().map(of_class).collect())
            }
            Step::CountClasses => sums(Layout::of([Word::Count, Word::Real(most_weight)], classes)),

            Step::Joint(asks) => Contract {
                needs: Needs::JointSums("sums for joint members"),
                reply: Reply::Sums(asks.iter().flatten().map(|ask| ask.layout(most_weight)).collect()),
            },
            Step::Score { reach, .. } => sums(HeldOut::losses_layout(candidates, *reach, most_weight)),
            Step::Derive { points, reach } => {
                sums(points.iter().map(|(_, weights)| weights.derivatives_layout(*reach, most_weight)).collect())
            }
            Step::Combine(Combining::Mistakes { .. }) => {
                sums(Layout::of([Word::Real(most_weight)], 2 * (1 + candidates)))
            }
            Step::Combine(Combining::Disagreements(models)) => {
                sums(Layout::of([Word::Real(most_weight)], 1 + models.len() * models.len().saturating_sub(1) / 2))
            }
            Step::Combine(Combining::Slopes(slopes)) => Contract {
                needs: match slopes.view.width() {
                    0 => Needs::Nothing,
                    _ => Needs::JointSums("sums over its columns for a combiner"),
                },
                reply: Reply::Sums(slopes.layout(classes, most_weight)),
            },
            Step::Figures { ask, unit, limits } => sums(ask.layout(*unit, *limits)),
            Step::Pair { reach, .. } => sums(Pairing::layout(classes, *reach, most_weight)),

            Step::Offer => members("sending its members", true),
            Step::Refit(_) => members("sending its members", false),
            Step::Combine(Combining::Arbitrate(_)) => members("sending an arbiter", false),
            Step::Detect(DetectAsk::Means { .. }) => {
                Contract { needs: Needs::Members("sending its means"), reply: Reply::Means }
            }
        }
    }
}
