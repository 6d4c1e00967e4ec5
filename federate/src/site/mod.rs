//! A site's side of a job.

mod binning;
mod choice;
mod copies;
mod current;
mod detect;
mod newer;
mod own;
mod periods;
mod raw;
mod tally;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use jam_learn::Context;
use jam_learn::guard::Secret;
use jam_learn::holdout::Holdout;
use jam_learn::metrics::{self, Scored};
use jam_learn::shard::Shard;
use jam_learn::stacking::{HeldOut, Pairing, Verdict, Weights};
use jam_learn::stepped::{Proposer, Responders};
use jam_model::Unsound;
use jam_table::Table;

use self::own::OwnMembers;
use self::raw::RawRows;
use crate::gate::Gate;
use crate::protocol::{Addends, Answer, Question, Step};
use crate::{JobSpec, Policy, SiteError, SumKind};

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
    tag: u64,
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
    gate: Gate,
    rows: Rows,
    current: current::Current,
    detecting: detect::Detecting,
}

impl Site {
    /// The table must hold the label, and any column that the spec or the policy calls categorical, as categories.
    /// Columns that the spec ignores may be [`Empty`](jam_table::Values::Empty). The noise of a guarded job follows
    /// from `key`, so whoever knows that could take the noise out again.
    pub fn open(name: &str, table: Table, spec: &JobSpec, policy: &Policy, key: Secret) -> Result<Self, SiteError> {
        spec.check().map_err(|error| SiteError(error.to_string()))?;
        let terms = Terms { name: name.to_owned(), spec: spec.clone(), policy: policy.clone() };
        let (table, notices) = detect::with_stand_in_label(table, &terms);
        let mut raw = RawRows::new(table, &terms)?;
        raw.description.notices.extend(notices);
        let mut gate = Gate::new(policy, spec, key.with(name));
        if gate.is_guarded() {
            raw.description.tag = gate.bind_to_rows(raw.digest().as_ref());
        } else if !policy.pools_shares {
            // Pooled shards keep a tag that follows from their names, so that one which restarts answers as before.
            raw.description.tag = key.with(name).number();
        }
        Ok(Self { rows: Rows::Raw(raw), terms, gate, detecting: Default::default(), current: Default::default() })
    }

    /// About how much more memory the site will need from this question on, if it is one that takes much.
    pub fn bytes_needed(&self, question: &Question) -> u64 {
        match (&self.rows, question) {
            (Rows::Raw(raw), Question::Step(Step::Bin(binning))) => {
                binning::bytes_needed(raw, &binning.encoding, binning.holdout, &self.terms)
            }
            _ => 0,
        }
    }

    /// Once it is fitting its own members, another thread can set this to make an answer that waits for them fail soon.
    pub fn stop_flag(&self) -> Option<Arc<AtomicBool>> {
        let Rows::Binned(binned) = &self.rows else { return None };
        binned.own.as_ref().map(OwnMembers::stop_flag)
    }

    /// Computes on the calling thread and the current rayon pool. `addends` matter only to guarded sums.
    pub fn answer(&mut self, question: &Question, addends: Addends<'_>) -> Result<Answer, SiteError> {
        let contract = self.gate.admit(question)?;
        let answer = self.work_out(question)?;
        let shard = if let Rows::Binned(binned) = &self.rows { Some(&*binned.shard) } else { None };
        self.gate.release(answer, contract, addends, shard)
    }

    /// The latest guarded sums once more, with new noise, for a total that has lost a site.
    pub fn answer_again(&self, addends: Addends<'_>) -> Result<Answer, SiteError> {
        self.gate.release_again(addends)
    }

    /// The answer before it has passed the gate.
    fn work_out(&mut self, question: &Question) -> Result<Answer, SiteError> {
        let (terms, secret, grid) = (&self.terms, self.gate.secret(), self.gate.grid());
        let (raw, step) = match (&mut self.rows, question) {
            (Rows::Raw(raw), Question::Open(_)) => return Ok(Answer::Description(raw.description.clone())),
            (Rows::Raw(raw), _) if raw.description.rows == 0 => {
                return Err(SiteError::new("it has fewer rows than its --cohort, and answers nothing"));
            }
            (Rows::Raw(raw), Question::Step(step)) => (raw, step),
            (Rows::Binned(binned), Question::Step(step)) => return binned.answer(step, terms, secret),
            _ => return Err(OUT_OF_TURN.into()),
        };
        Ok(match step {
            Step::Guard(_) => {
                if terms.policy.sums == SumKind::Exact {
                    self.gate.bind_to_rows(raw.digest().as_ref());
                }
                Answer::Notices(Vec::new())
            }
            Step::Count(schema) => Answer::sums(raw.count(schema, grid)?),
            Step::Refine(cells) => Answer::sums(raw.refine(cells, secret.map(|_| terms.policy.cohort))?),
            Step::ScoreRival(rival) => {
                raw.rival_losses = newer::rival_losses(raw, rival)?;
                Answer::Notices(Vec::new())
            }
            Step::Detect(ask) => self.detecting.answer(ask, raw, terms, grid, secret)?,
            Step::ScoreStored(_) | Step::Figures { .. } | Step::Compare(_) => {
                self.current.answer(raw, step, terms, secret)?
            }
            Step::Bin(binning) => {
                let Rows::Raw(raw) = std::mem::replace(&mut self.rows, Rows::Spent) else { unreachable!() };
                let tag = raw.description.tag;
                let (shard, rival_losses, mut notices) = binning::bin(raw, binning, terms, secret.is_some())?;
                notices.extend(binning::swapped_classes(&shard, binning.first_class_share, &terms.spec.label));
                // One data set's shares may differ as they like, as they do when it is in order of time.
                notices.retain(|_| !terms.policy.pools_shares);
                self.rows = Rows::Binned(Binned {
                    tag,
                    shard: Arc::new(shard),
                    holdout: binning.holdout,
                    joint: Responders::default(),
                    own: None,
                    held_out: None,
                    scored: None,
                    rival_losses,
                });
                Answer::Notices(notices)
            }
            _ => choice::answer(raw, step, terms)?,
        })
    }
}

impl Binned {
    /// There is a `secret` in a guarded job.
    fn answer(&mut self, step: &Step, terms: &Terms, secret: Option<Secret>) -> Result<Answer, SiteError> {
        let (settings, cohort) = (&terms.spec.settings, terms.policy.cohort);
        Ok(match step {
            Step::Combine(ask) => {
                let context = Context { settings, cohort, seed: terms.spec.seed, secret, stop: &Default::default() };
                ask.answer(self.tag, &self.shard, self.held_out.as_mut().ok_or(OUT_OF_TURN)?, &context)?.into()
            }
            Step::FitOwn(task) => {
                self.own = Some(OwnMembers::start(self.shard.clone(), self.holdout, terms.clone(), task, secret)?);
                Answer::Notices(Vec::new())
            }
            Step::Clean(filter) => {
                jam_model::require(self.own.is_none() && self.held_out.is_none(), OUT_OF_TURN.0)?;
                let (shard, counts) = jam_learn::clean::clean_shard(&self.shard, *filter, terms.spec.seed);
                (self.shard, self.joint) = (Arc::new(shard), Responders::default());
                Answer::sums(counts)
            }
            Step::CountClasses => Answer::sums(self.shard.class_sums()),
            Step::CountHeldOut => Answer::sums(self.shard.fold_sums()),
            Step::CountLeaves(leaves) => Answer::sums(leaves.count(&self.shard)?),
            Step::Joint(asks) => {
                let proposer = secret.map(|secret| Proposer { tag: self.tag, settings, cohort, secret });
                Answer::Sums(self.joint.answer(&self.shard, asks, proposer.as_ref())?)
            }
            Step::Offer => Answer::Members(self.own.as_mut().ok_or(OUT_OF_TURN)?.offers()?),
            Step::Refit(members) => {
                let own = members.iter().filter(|(tag, _)| *tag == self.tag).map(|(_, learner)| learner.as_str());
                Answer::Members(self.own.as_mut().ok_or(OUT_OF_TURN)?.refit(&Vec::from_iter(own))?)
            }
            Step::Score { candidates, prior_bias, reach } => {
                self.joint = Responders::default();
                let held_out = self.held_out.insert(HeldOut::score(&self.shard, candidates)?);
                Answer::sums(held_out.losses_alone(prior_bias, *reach)?)
            }
            Step::Derive { points, reach } => {
                let held_out = self.held_out.as_ref().ok_or(OUT_OF_TURN)?;
                let sums = points.iter().map(|(rows, weights)| held_out.derivatives(*rows, weights, *reach));
                Answer::sums(sums.collect::<Result<Vec<_>, _>>()?.concat())
            }
            Step::Validate(by_half, verdict) => {
                let rows = verdict.together(&self.shard, checked(&self.held_out, by_half)?, by_half);
                self.scored = Some((Scored::new(rows), *verdict));
                Answer::Notices(Vec::new())
            }
            Step::Figures { ask, unit, limits } => {
                Answer::sums(self.scored.as_mut().ok_or(OUT_OF_TURN)?.0.sums(ask, *unit, *limits)?)
            }
            Step::Pair { by_half, reach, .. } => {
                Answer::sums(Pairing::sums(checked(&self.held_out, by_half)?, by_half, &self.rival_losses, *reach))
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
                    cohort,
                    secret,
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
