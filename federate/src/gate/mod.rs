//! The one gate that every answer passes, at an agent or in process. It refuses a question that the site's terms do
//! not allow, and in a guarded job it adds noise to sums and hides single rows in members.

mod contract;
mod error;

pub(crate) use contract::{Basis, Contract, Needs, Reply};
pub use error::SiteError;
use jam_learn::Settings;
use jam_learn::agreement::grid::Grid;
use jam_learn::guard::{Layout, Secret};
use jam_learn::holdout::Fit;
use jam_learn::shard::Shard;
use jam_learn::stepped::booster::most_rate;
use jam_learn::witnesses::Witnesses;
use jam_model::Unsound;
use rayon::prelude::*;

use crate::protocol::{Addends, Answer, Question, Step, Sums};
use crate::{JobSpec, Policy, Share, SumKind};

pub(crate) struct Gate {
    share: Share,
    cohort: u32,
    settings: Settings,
    /// Whether the job chooses rows by their values, so that their number would count those values.
    filters_rows: bool,
    basis: Basis,
    /// In a guarded job it follows from the site's key, its rows, and every question so far. So the same job gets the
    /// same noise, which cannot be averaged away by asking again, and any other job gets unrelated noise.
    secret: Secret,
    witnesses: Option<Witnesses>,
    /// The latest sums before their noise, to add to another total if a site is lost.
    latest: Option<(Sums, Layout)>,
}

impl Gate {
    pub fn new(policy: &Policy, spec: &JobSpec, key: Secret) -> Self {
        let basis = Basis::new(policy.sums == SumKind::Guarded);
        let Policy { share, cohort, .. } = *policy;
        let filters_rows = spec.rows.side.weight.is_some() || !spec.missing.is_empty();
        Self {
            share,
            cohort,
            settings: spec.settings.clone(),
            filters_rows,
            basis,
            secret: key.with(spec),
            witnesses: None,
            latest: None,
        }
    }

    pub fn is_guarded(&self) -> bool {
        self.basis.is_guarded
    }

    pub fn grid(&self) -> Grid {
        self.basis.grid()
    }

    /// Makes all later noise depend on the site's rows. Returns a number that changes with them, and may leave.
    pub fn bind_to_rows(&mut self, digest: &[u8]) -> u64 {
        self.secret = self.secret.with(digest);
        self.secret.number()
    }

    /// What the site's own random choices follow from in a guarded job.
    pub fn secret(&self) -> Option<Secret> {
        self.is_guarded().then(|| self.secret.with("choices"))
    }

    /// What the answer must be like, unless the site's terms forbid the question.
    pub fn admit(&mut self, question: &Question) -> Result<Contract, SiteError> {
        self.latest = None;
        self.witnesses.take_if(|_| matches!(question, Question::Step(Step::Clean(_))));
        self.basis.follow(question);
        let contract = question.contract(&self.basis);
        self.require(contract.needs)?;
        if !self.is_guarded() {
            return Ok(contract);
        } else if matches!(&contract.reply, Reply::Sums(layout) if !layout.is_bounded()) {
            return Err(SiteError::new("its policy, --sums guarded, forbids sums with no limit on what one row adds"));
        }
        // The serving model must not change the one that is trained. The question that compares the two names it.
        if !matches!(question, Question::Step(Step::ScoreRival(_))) {
            self.secret = self.secret.with(question);
        }
        Ok(contract)
    }

    fn require(&self, needs: Needs) -> Result<(), SiteError> {
        let (is_allowed, what) = match needs {
            Needs::Nothing => return Ok(()),
            Needs::JointSums(what) => (self.share.allows_joint_sums(), what),
            Needs::Members(what) => (self.share.allows_members(), what),
        };
        let refusal = || SiteError::new(format!("its policy, --share {}, forbids {what}", self.share.name()));
        is_allowed.then_some(()).ok_or_else(refusal)
    }

    /// The answer as it may leave. `shard` holds the site's rows once they are binned.
    pub fn release(
        &mut self,
        answer: Answer,
        contract: Contract,
        addends: Addends<'_>,
        shard: Option<&Shard>,
    ) -> Result<Answer, SiteError> {
        match (answer, contract.reply) {
            (Answer::Sums(mut sums), Reply::Sums(layout)) if sums.numbers.len() == layout.length() => {
                if !sums.proposals.is_empty() {
                    self.require(Needs::Members("proposing trees"))?;
                    let witnesses = self.witnesses(shard)?;
                    let trees = sums.proposals.par_iter_mut().flat_map(|proposal| &mut proposal.trees);
                    trees.for_each(|(fit, splits)| *splits = witnesses.trimmed(splits, *fit).splits);
                }
                if !self.is_guarded() {
                    return Ok(Answer::Sums(sums));
                }
                self.latest = Some((sums, layout));
                self.release_again(addends)
            }
            (Answer::Members(mut offers), Reply::Members { one_for_each_fold }) => {
                if let Some(secret) = self.secret() {
                    let (settings, witnesses) = (self.settings.clone(), self.witnesses(shard)?);
                    let each = offers.par_iter_mut().enumerate().flat_map(|(offer, own)| {
                        let rate = most_rate(&settings, &own.learner);
                        own.classifiers.par_iter_mut().enumerate().map(move |(fold, own)| ((offer, fold), rate, own))
                    });
                    each.for_each(|(place @ (_, fold), rate, classifier)| {
                        let fit = if one_for_each_fold { Fit::Without(fold as u8) } else { Fit::All };
                        witnesses.guard(classifier, fit, rate, secret.with(&place));
                    });
                }
                Ok(Answer::Members(offers))
            }
            (Answer::Description(mut description), Reply::Description) => {
                if self.is_guarded() && self.filters_rows && description.rows > 0 {
                    let noise = self.secret.with("rows").noise()().round() as i64;
                    description.rows = description.rows.saturating_add_signed(noise).max(self.cohort.max(1).into());
                }
                Ok(Answer::Description(description))
            }
            (answer @ Answer::Notices(_), Reply::Notices)
            | (answer @ Answer::Means(_), Reply::Means)
            | (answer @ Answer::Comparison(_), Reply::Comparison) => Ok(answer),
            _ => Err(Unsound("its answer would not have the layout that it states").into()),
        }
    }

    /// The latest guarded sums, with this site's share of the noise of a total over `addends`.
    pub fn release_again(&self, addends: Addends<'_>) -> Result<Answer, SiteError> {
        let (sums, layout) = self.latest.as_ref().ok_or(Unsound("it repeats a guarded sum that it never asked for"))?;
        let (mut sums, share) = (sums.clone(), 1.0 / (addends.owners.max(1) as f64).sqrt());
        layout.add_noise(&mut sums.numbers, share, self.secret.with(&addends).noise());
        Ok(Answer::Sums(sums))
    }

    fn witnesses(&mut self, shard: Option<&Shard>) -> Result<&Witnesses, Unsound> {
        let shard = shard.ok_or(Unsound("it asks for members before the bins"))?;
        Ok(self.witnesses.get_or_insert_with(|| Witnesses::new(shard, self.cohort, self.secret.with("witnesses"))))
    }
}
