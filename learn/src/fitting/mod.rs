//! Fits any site learner on any examples, which is what ensembles and arbiters are made of.

pub(crate) mod spreading;

use jam_model::forms::{AdditiveTable, Form};
use jam_model::{Classifier, Shape, Unsound};

use self::spreading::spread_weights;
use crate::guard::{one_row_each, secret_sample};
use crate::hash::{mix, salt};
use crate::holdout::{Fit, Holdout};
use crate::learner::{MakeStepper, Method};
use crate::shard::{Shard, log_prior, prior_logits};
use crate::stepped::{Outcome, Responders, Task, drive};
use crate::{Context, Examples, Learner};

impl Learner {
    /// Fits a member that is to leave the site, on these `rows` of its shard or, in a guarded job, on a secret sample.
    pub fn fit_at_site(
        &self,
        shard: &Shard,
        mut rows: Vec<u32>,
        class_rows: Vec<u64>,
        context: &Context<'_>,
    ) -> Classifier {
        if let Some(secret) = context.secret {
            secret_sample(&mut rows, secret);
            // The gate counts the people in a leaf. Elsewhere a learner counts rows, so each must be a person.
            if !self.has_leaves {
                one_row_each(&mut rows, &shard.groups, &shard.labels, secret);
            }
        }
        self.fit(&Examples::from_shard(shard, &rows, class_rows), context)
    }

    /// On too few rows to be told of, it gives a classifier that has seen no class.
    pub fn fit(&self, examples: &Examples<'_>, context: &Context<'_>) -> Classifier {
        let classes = examples.shape.classes;
        if examples.labels.len() < context.cohort.max(1) as usize {
            return ignorant(classes);
        }
        let spread = spread_weights(examples, context.cohort as usize);
        let spread = spread.map(|weights| Examples { weights, ..examples.clone() });
        let examples = spread.as_ref().unwrap_or(examples);
        match self.method {
            Method::Direct { fit, .. } => {
                Classifier { form: fit(examples, context), log_prior: log_prior(examples.class_weights()) }
            }
            Method::Ensemble(scheme, base) => scheme.fit(self.name, base, examples, context),
            Method::Local(stepper) | Method::Joint(stepper) => {
                let shard = examples.to_shard(context.seed);
                let outcome = self.drive(stepper, &shard, Holdout::NONE, &[Fit::All], None, context);
                outcome.map_or_else(|_| ignorant(classes), |mut outcome| outcome.classifiers.remove(0))
            }
        }
    }

    /// Past this many rows, it learns from a class-aware sample.
    pub fn most_rows(&self, shape: Shape<'_>) -> usize {
        match self.method {
            Method::Direct { most_rows, .. } => most_rows(shape),
            Method::Ensemble(_, base) => base.most_rows(shape),
            Method::Local(_) | Method::Joint(_) => usize::MAX,
        }
    }

    /// Runs its stepper over one shard.
    pub fn drive(
        &self,
        stepper: MakeStepper,
        shard: &Shard,
        holdout: Holdout,
        fits: &[Fit],
        steps: Option<u32>,
        context: &Context<'_>,
    ) -> Result<Outcome, Unsound> {
        let mut class_weights = shard.class_weights();
        if let Some(secret) = context.secret {
            // A booster starts from their ratio, which would give away the counts.
            let (mut noise, most_weight) = (secret.with("prior").noise(), shard.heaviest());
            let held = class_weights.iter_mut().filter(|weight| **weight > 0.0);
            held.for_each(|weight| *weight = (*weight + f64::from(most_weight) * noise()).max(0.5));
        }
        let task = Task {
            learner: self.name,
            shape: shard.shape(),
            class_rows: &shard.class_rows(0..0),
            class_weights: &class_weights,
            holdout,
            fits: fits.to_vec(),
            steps,
            settings: context.settings,
            cohort: context.cohort,
            seed: context.seed,
            guard: None,
        };
        let mut responders = Responders::default();
        let answer = |asks: Vec<_>, _| match context.is_stopped() {
            true => Err(Unsound("the job is over")),
            false => responders.answer(shard, &asks, None),
        };
        Ok(drive(vec![stepper(task)], answer)?.remove(0))
    }
}

/// The classifier that has seen no class, and so gives no evidence.
pub fn ignorant(classes: usize) -> Classifier {
    let log_prior = vec![None; classes];
    Classifier { form: Form::Additive(AdditiveTable::constant(prior_logits(&log_prior))), log_prior }
}

pub fn is_ignorant(classifier: &Classifier) -> bool {
    classifier.log_prior.iter().all(Option::is_none)
}

/// Shifts a classifier's evidence so that, on a committee with this `prior`, its opinions are for the mix of classes
/// that `class_weights` have. Boosting and arbitration skew that mix on purpose.
pub(crate) fn speak_for(mut classifier: Classifier, class_weights: Vec<f64>, prior: &[f32]) -> Classifier {
    if is_ignorant(&classifier) {
        return classifier;
    }
    for ((own, skewed), prior) in classifier.log_prior.iter_mut().zip(log_prior(class_weights)).zip(prior) {
        *own = Some(prior + own.zip(skewed).map_or(0.0, |(own, skewed)| own - skewed));
    }
    classifier
}

fn picked<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

impl<'a> Examples<'a> {
    pub(crate) fn from_shard(shard: &'a Shard, rows: &[u32], rows_before_sampling: Vec<u64>) -> Self {
        let (labels, weights) = (picked(&shard.labels, rows), shard.learning_weights(rows));
        Self { shape: shard.shape(), bins: shard.bins.select(rows), labels, weights, rows_before_sampling }
    }

    pub(crate) fn subset(&self, rows: &[u32]) -> Self {
        let (labels, weights) = (picked(&self.labels, rows), picked(&self.weights, rows));
        let rows_before_sampling = self.rows_before_sampling.clone();
        Self { shape: self.shape, bins: self.bins.select(rows), labels, weights, rows_before_sampling }
    }

    pub(crate) fn to_shard(&self, seed: u64) -> Shard {
        let (rows, salt) = (self.labels.len(), salt(seed, "rows"));
        Shard {
            features: self.shape.features.to_vec(),
            classes: self.shape.classes,
            bins: self.bins.clone(),
            labels: self.labels.clone(),
            weights: self.weights.clone(),
            groups: Vec::new(),
            side: Default::default(),
            keys: (0..rows as u32).map(|row| mix(row ^ salt)).collect(),
            parts: std::iter::once(0..rows).collect(),
        }
    }
}
