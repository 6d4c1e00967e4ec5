//! A site's own members. They are fitted in the background, while the site answers for the joint ones.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;

use jam_learn::fitting::ignorant;
use jam_learn::hash::{derive_seed, salt};
use jam_learn::holdout::{Fit, Holdout};
use jam_learn::learner::Method;
use jam_learn::shard::{Shard, class_aware_shares};
use jam_learn::stepped::Outcome;
use jam_learn::{Context, Learner, Secret};
use jam_model::{Classifier, Unsound};
use rayon::prelude::*;

use super::{SiteError, Terms};
use crate::protocol::{Offer, OwnTask, member_name};

/// How long to train at a site whose rows are all older than the cut-off, so that none can say when to stop.
const UNJUDGED_STEPS: u32 = 60;

type Fitted = Vec<(&'static Learner, Outcome)>;

pub struct OwnMembers {
    fitter: Arc<Fitter>,
    worker: Option<JoinHandle<Result<Fitted, SiteError>>>,
    fitted: Fitted,
}

impl OwnMembers {
    pub(super) fn start(
        shard: Arc<Shard>,
        holdout: Holdout,
        terms: Terms,
        task: &OwnTask,
        secret: Option<Secret>,
    ) -> Result<Self, SiteError> {
        let local = |name: &String| Learner::named(name).filter(|learner| !learner.is_joint());
        let learners: Option<Vec<&Learner>> = task.learners.iter().map(local).collect();
        let learners = learners.filter(|learners| learners.len() <= Learner::with_ensembles().count());
        let learners = learners.ok_or(Unsound("it names a learner that this site lacks"))?;
        let fits = task.fits.clone();
        jam_model::require(fits == [Fit::All] || holdout.fold_fits().eq(fits.clone()), "it asks for the wrong folds")?;
        let fitter = Arc::new(Fitter { shard, holdout, terms, secret, stop: Arc::default() });
        let (shared, threads) = (fitter.clone(), rayon::current_num_threads());
        let fit_all = move || {
            // A pool of its own, or a long fit could hold up the answers that every other site is waiting for.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(cannot_start)?;
            let is_judged = shared.holdout.latest.is_none() || !shared.shard.scored(Fit::Without(0)).is_empty();
            let steps = (!is_judged).then_some(UNJUDGED_STEPS);
            let fit = |learner| Ok((learner, shared.fit(learner, &fits, steps)?));
            pool.install(|| learners.into_par_iter().map(fit).collect())
        };
        let worker = std::thread::Builder::new().spawn(fit_all).map_err(cannot_start)?;
        Ok(Self { fitter, worker: Some(worker), fitted: Vec::new() })
    }

    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.fitter.stop.clone()
    }

    fn wait(&mut self) -> Result<&Fitted, SiteError> {
        if let Some(worker) = self.worker.take() {
            self.fitted = worker.join().map_err(|_| SiteError("one of its learners failed; see its log".into()))??;
        }
        Ok(&self.fitted)
    }

    pub fn offers(&mut self) -> Result<Vec<Offer>, SiteError> {
        Ok(self.wait()?.iter().map(|(learner, outcome)| offer(learner, outcome.classifiers.clone())).collect())
    }

    /// What the site would use by itself: its booster or, without one, the best of all its members.
    pub fn alone(&mut self) -> Result<Vec<&[Classifier]>, SiteError> {
        // A model of one class says nothing, nor does that of a site whose rows all follow the cut-off.
        let Fitter { shard, holdout, terms, .. } = &*self.fitter;
        let learned = shard.class_rows(holdout.latest.map_or(0..0, |_| shard.held_out(Fit::Without(0))));
        let has_classes = learned.iter().filter(|&&rows| rows > 0).count() > 1
            && learned.iter().sum::<u64>() >= u64::from(terms.policy.cohort);
        let fitted = if has_classes { self.wait()?.as_slice() } else { &[] };
        let has_baseline = fitted.iter().any(|(learner, _)| learner.is_baseline);
        let chosen = fitted.iter().filter(|(learner, _)| !has_baseline || learner.is_baseline);
        Ok(chosen.map(|(_, outcome)| outcome.classifiers.as_slice()).collect())
    }

    pub fn refit(&mut self, learners: &[&str]) -> Result<Vec<Offer>, SiteError> {
        self.wait()?;
        let wanted = self.fitted.par_iter().filter(|(learner, _)| learners.contains(&learner.name));
        let refit =
            |learner, steps| Ok(offer(learner, self.fitter.fit(learner, &[Fit::All], Some(steps))?.classifiers));
        wanted.map(|(learner, outcome)| refit(learner, outcome.steps)).collect()
    }
}

impl Drop for OwnMembers {
    fn drop(&mut self) {
        self.fitter.stop.store(true, Ordering::Relaxed);
    }
}

fn offer(learner: &Learner, classifiers: Vec<Classifier>) -> Offer {
    Offer { learner: learner.name.to_owned(), classifiers }
}

fn cannot_start(error: impl std::fmt::Display) -> SiteError {
    SiteError(format!("it cannot start a thread: {error}"))
}

struct Fitter {
    shard: Arc<Shard>,
    holdout: Holdout,
    terms: Terms,
    /// In a guarded job.
    secret: Option<Secret>,
    stop: Arc<AtomicBool>,
}

impl Fitter {
    fn fit(&self, learner: &'static Learner, fits: &[Fit], steps: Option<u32>) -> Result<Outcome, SiteError> {
        let Terms { name, spec, policy } = &self.terms;
        let secret = self.secret.map(|secret| secret.with(&(learner.name, fits)));
        let seed = secret.map_or_else(|| derive_seed(spec.seed, &member_name(name, learner.name)), Secret::number);
        let context = Context { settings: &spec.settings, cohort: policy.cohort, seed, secret, stop: &self.stop };
        let outcome = match learner.method {
            Method::Direct { .. } | Method::Ensemble(..) => {
                let classifiers = fits.par_iter().map(|&fit| self.fit_directly(learner, fit, &context));
                Ok(Outcome { classifiers: classifiers.collect(), steps: 0 })
            }
            Method::Local(stepper) | Method::Joint(stepper) => {
                learner.drive(stepper, &self.shard, self.holdout, fits, steps, &context)
            }
        };
        if context.is_stopped() {
            return Err(SiteError("the job ended while it was fitting".into()));
        }
        let mut outcome = outcome?;
        for (classifier, &fit) in outcome.classifiers.iter_mut().zip(fits) {
            if self.shard.rows() - self.shard.held_out(fit).len() < policy.cohort as usize {
                *classifier = ignorant(self.shard.classes);
            }
        }
        Ok(outcome)
    }

    fn fit_directly(&self, learner: &Learner, fit: Fit, context: &Context<'_>) -> Classifier {
        let (shard, held_out) = (&*self.shard, self.shard.held_out(fit));
        let rows_before_sampling = shard.class_rows(held_out.clone());
        let most_rows = match learner.method {
            Method::Direct { quick_rows, .. } if self.terms.spec.learners.is_empty() => quick_rows(shard.shape()),
            _ => learner.most_rows(shard.shape()),
        };
        let shares = class_aware_shares(&rows_before_sampling, most_rows);
        let mut rows = shard.sample(&shares, salt(context.seed, "sample"));
        rows.retain(|&row| !held_out.contains(&(row as usize)));
        let context = Context { secret: context.secret.map(|secret| secret.with(&fit)), ..*context };
        learner.fit_at_site(shard, rows, rows_before_sampling, &context)
    }
}
