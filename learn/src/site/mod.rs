//! A site's side of a job.

mod binning;
mod choice;
mod copies;
mod current;
mod detect;
mod guard;
mod newer;
mod own;
mod raw;
mod tally;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use jam_model::Unsound;
use jam_table::Table;

pub(crate) use self::detect::{DetectAsk, View};
use self::own::OwnMembers;
use self::raw::RawRows;
use crate::holdout::Holdout;
use crate::metrics::{self, Scored};
use crate::protocol::{Answer, Question, Step};
use crate::shard::Shard;
use crate::stacking::{HeldOut, Pairing, Verdict, Weights};
use crate::stepped::Responders;
use crate::{Context, JobSpec, Policy};

/// Its text goes to the coordinator, so it names columns and never values.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SiteError(String);

impl From<Unsound> for SiteError {
    fn from(unsound: Unsound) -> Self {
        Self(format!("the coordinator's question is unsound: {unsound}"))
    }
}

const OUT_OF_TURN: Unsound = Unsound("it came out of turn");

/// What holds for the whole of a job at a site.
#[derive(Clone)]
struct Terms {
    name: String,
    spec: JobSpec,
    policy: Policy,
}

enum Rows {
    Raw(RawRows),
    Binned(Binned),
    /// Binning failed part of the way.
    Spent,
}

struct Binned {
    shard: Arc<Shard>,
    holdout: Holdout,
    joint: Responders,
    own: Option<OwnMembers>,
    held_out: Option<HeldOut>,
    scored: Option<(Scored, Verdict)>,
    rival_losses: Vec<f32>,
}

/// One site's rows for the length of one job. Dropping it stops its work.
pub struct Site {
    terms: Terms,
    rows: Rows,
    current: current::Current,
    detecting: detect::Detecting,
}

impl Site {
    /// The table must hold the label, and any column that the spec or the policy calls categorical, as categories.
    /// Columns that the spec ignores may be [`Empty`](jam_table::Values::Empty).
    pub fn open(name: &str, table: Table, spec: &JobSpec, policy: &Policy) -> Result<Self, SiteError> {
        spec.check().map_err(|error| SiteError(error.to_string()))?;
        let terms = Terms { name: name.to_owned(), spec: spec.clone(), policy: policy.clone() };
        let (table, notices) = detect::with_stand_in_label(table, &terms);
        let mut raw = RawRows::new(table, &terms)?;
        raw.description.notices.extend(notices);
        Ok(Self { rows: Rows::Raw(raw), terms, detecting: Default::default(), current: Default::default() })
    }

    /// About how much more memory the site will need from this question on, if it is one that takes much.
    pub fn bytes_needed(&self, question: &Question) -> u64 {
        match (&self.rows, question) {
            (Rows::Raw(raw), Question::Step(Step::Bin { encoding, holdout, .. })) => {
                binning::bytes_needed(raw, encoding, *holdout, &self.terms)
            }
            _ => 0,
        }
    }

    /// Once it is fitting its own members, another thread can set this to make an answer that waits for them fail soon.
    pub fn stop_flag(&self) -> Option<Arc<AtomicBool>> {
        let Rows::Binned(binned) = &self.rows else { return None };
        binned.own.as_ref().map(OwnMembers::stop_flag)
    }

    /// Computes on the calling thread and the current rayon pool.
    pub fn answer(&mut self, question: &Question) -> Result<Answer, SiteError> {
        match (&mut self.rows, question) {
            (Rows::Raw(raw), Question::Open(_)) => Ok(Answer::Description(raw.description.clone())),
            (Rows::Raw(raw), _) if raw.description.rows == 0 => {
                Err(SiteError("it has fewer rows than its --cohort, and answers nothing".into()))
            }
            (Rows::Raw(raw), Question::Step(Step::Count(schema))) => Ok(Answer::Sums(raw.count(schema)?)),
            (Rows::Raw(raw), Question::Step(Step::Refine(cells))) => Ok(Answer::Sums(raw.refine(cells)?)),
            (Rows::Raw(raw), Question::Step(Step::ScoreRival(rival))) => {
                raw.rival_losses = newer::rival_losses(raw, rival)?;
                Ok(Answer::Notices(Vec::new()))
            }
            (Rows::Raw(raw), Question::Step(Step::Detect(ask))) => self.detecting.answer(ask, raw, &self.terms),
            (Rows::Raw(_), Question::Step(Step::Bin { encoding, holdout, first_class_share, weight_unit })) => {
                let Rows::Raw(raw) = std::mem::replace(&mut self.rows, Rows::Spent) else { unreachable!() };
                let (shard, rival_losses, mut notices) =
                    binning::bin(raw, encoding, *holdout, *weight_unit, &self.terms)?;
                notices.extend(binning::swapped_classes(&shard, *first_class_share, &self.terms.spec.label));
                // One data set's shares may differ as they like, as they do when it is in order of time.
                notices.retain(|_| !self.terms.policy.pools_shares);
                let (shard, joint) = (Arc::new(shard), Responders::default());
                self.rows = Rows::Binned(Binned {
                    shard,
                    holdout: *holdout,
                    joint,
                    own: None,
                    held_out: None,
                    scored: None,
                    rival_losses,
                });
                Ok(Answer::Notices(notices))
            }
            (
                Rows::Raw(raw),
                Question::Step(step @ (Step::ScoreStored(_) | Step::Figures { .. } | Step::Compare(_))),
            ) => Ok(self.current.answer(raw, step, &self.terms)?),
            (Rows::Raw(raw), Question::Step(step)) => Ok(choice::answer(raw, step, &self.terms)?),
            (Rows::Binned(binned), Question::Step(step)) => binned.answer(step, &self.terms),
            _ => Err(OUT_OF_TURN.into()),
        }
    }
}

impl Binned {
    fn answer(&mut self, step: &Step, terms: &Terms) -> Result<Answer, SiteError> {
        let share = terms.policy.share;
        let refusal = |what: &str| Err(SiteError(format!("its policy, --share {}, forbids {what}", share.name())));
        Ok(match step {
            Step::Joint(_) if !share.allows_joint_sums() => return refusal("sums for joint members"),
            Step::Offer | Step::Refit(_) if !share.allows_members() => return refusal("sending its members"),
            Step::Combine(ask) => match ask.forbidden_by(share) {
                Some(what) => return refusal(what),
                None => {
                    let (settings, seed, stop) = (&terms.spec.settings, terms.spec.seed, &Default::default());
                    let context = Context { settings, cohort: terms.policy.cohort, seed, stop };
                    ask.answer(&terms.name, &self.shard, self.held_out.as_mut().ok_or(OUT_OF_TURN)?, &context)?
                }
            },
            Step::FitOwn(task) => {
                self.own = Some(OwnMembers::start(self.shard.clone(), self.holdout, terms.clone(), task)?);
                Answer::Notices(Vec::new())
            }
            Step::Clean(filter) => {
                jam_model::require(self.own.is_none() && self.held_out.is_none(), OUT_OF_TURN.0)?;
                let least = if terms.policy.guards_rows { terms.policy.cohort } else { 1 };
                let (shard, counts) = crate::clean::clean_shard(&self.shard, *filter, terms.spec.seed, least);
                (self.shard, self.joint) = (Arc::new(shard), Responders::default());
                Answer::Sums(counts)
            }
            Step::CountClasses => Answer::Sums(self.shard.class_sums()),
            Step::CountHeldOut => Answer::Sums(self.shard.fold_sums()),
            Step::Joint(asks) => Answer::Sums(self.joint.answer(&self.shard, asks)?),
            Step::Offer => Answer::Members(self.own.as_mut().ok_or(OUT_OF_TURN)?.offers()?),
            Step::Refit(members) => Answer::Members(self.own.as_mut().ok_or(OUT_OF_TURN)?.refit(members)?),
            Step::Score { candidates, prior_bias } => {
                self.joint = Responders::default();
                Answer::Sums(self.held_out.insert(HeldOut::score(&self.shard, candidates)?).losses_alone(prior_bias)?)
            }
            Step::Derive(points) => {
                let held_out = self.held_out.as_ref().ok_or(OUT_OF_TURN)?;
                let sums = points.iter().map(|(rows, weights)| held_out.derivatives(*rows, weights));
                Answer::Sums(sums.collect::<Result<Vec<_>, _>>()?.concat())
            }
            Step::Validate(by_half, verdict) => {
                let rows = verdict.together(&self.shard, checked(&self.held_out, by_half)?, by_half);
                self.scored = Some((Scored::at_site(rows, terms.policy.cohort), *verdict));
                Answer::Notices(Vec::new())
            }
            Step::Figures { ask, unit } => Answer::Sums(self.scored.as_mut().ok_or(OUT_OF_TURN)?.0.sums(ask, *unit)?),
            Step::Pair(by_half) => {
                let held_out = checked(&self.held_out, by_half)?;
                Answer::Sums(Pairing::sums(held_out, by_half, &self.rival_losses, terms.policy.cohort))
            }
            Step::Compare(rules) => {
                let own = self.own.as_mut().map(OwnMembers::alone).transpose()?.unwrap_or_default();
                let (scored, verdict) = self.scored.take().ok_or(OUT_OF_TURN)?;
                let (alone, seed) = (verdict.alone(&self.shard, &own), terms.spec.seed);
                Answer::Comparison(metrics::own::compare(
                    scored.into_rows(),
                    alone,
                    rules.as_ref(),
                    seed,
                    terms.policy.cohort,
                ))
            }
            _ => return Err(OUT_OF_TURN.into()),
        })
    }
}

fn checked<'a>(held_out: &'a Option<HeldOut>, by_half: &[Weights; 2]) -> Result<&'a HeldOut, Unsound> {
    let held_out = held_out.as_ref().ok_or(OUT_OF_TURN)?;
    by_half.iter().try_for_each(|weights| held_out.check(weights)).map(|()| held_out)
}
