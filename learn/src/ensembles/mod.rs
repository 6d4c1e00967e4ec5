//! Ensembles around any site learner. Each fits to a [`Committee`].
//!
//! A member always learns from distinct real rows with weights, never from repeated ones, so that what its learner
//! counts towards a cohort is still rows.

mod bagging;
mod boosting;
mod calibration;
#[cfg(test)]
mod tests;

use jam_model::forms::{Chair, Committee, Form, favourites};
use jam_model::{Classifier, Member, ScoreLane};
use jam_table::bins::{BLOCK_ROWS, BinMatrix, Block};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rayon::prelude::*;

use crate::examples::rows_by_class;
use crate::fitting::{is_ignorant, speak_for};
use crate::hash::derive_seed;
use crate::learner::EnsembleScheme;
use crate::shard::{log_prior, prior_logits};
use crate::{Context, Examples, Learner, Setting};

/// A way to make an ensemble. `SCHEME:X` names the learner that it makes around X.
pub struct Scheme {
    pub name: &'static str,
    pub about: &'static str,
    /// Its own. An ensemble also takes those of its X.
    pub settings: &'static [Setting],
    build: fn(&Trainer<'_>, &Examples<'_>) -> Committee,
}

const fn members(about: &'static str) -> Setting {
    Setting { key: "members", about, least: 1.0, most: 1000.0, whole: true }
}

const BOOSTING_SETTINGS: &[Setting] = &[members("the most members (50)")];

pub(crate) static SCHEMES: [Scheme; 4] = [
    Scheme {
        name: "bagging",
        about: "the mean of members that each learn from a bootstrap sample",
        settings: &[members("how many members (25)")],
        build: bagging::fit,
    },
    Scheme {
        name: "boost3",
        about: "two members, and a third for the rows on which they differ",
        settings: &[],
        build: |trainer, examples| calibration::on_rows_set_aside(boosting::three, trainer, examples),
    },
    Scheme {
        name: "adaboost-m1",
        about: "a vote of members that each stress the rows that the last got wrong",
        settings: BOOSTING_SETTINGS,
        build: |trainer, examples| calibration::on_rows_set_aside(boosting::m1, trainer, examples),
    },
    Scheme {
        name: "adaboost-m2",
        about: "AdaBoost for many classes, whose members need only beat a guess",
        settings: BOOSTING_SETTINGS,
        build: |trainer, examples| calibration::on_rows_set_aside(boosting::m2, trainer, examples),
    },
];

impl EnsembleScheme for Scheme {
    fn fit(&self, name: &str, base: &Learner, examples: &Examples<'_>, context: &Context<'_>) -> Classifier {
        let mut settings = context.settings.clone();
        for Setting { key, .. } in base.settings {
            settings.0.extend(context.settings.get(name, key).map(|value| (format!("{}.{key}", base.name), value)));
        }
        let (context, log_prior) = (Context { settings: &settings, ..*context }, log_prior(examples.class_weights()));
        if log_prior.iter().flatten().count() < 2 {
            return base.fit(examples, &context);
        }
        let members = settings.get(name, "members").map(|members| members as usize);
        let committee = (self.build)(&Trainer { base, context, members, prior: prior_logits(&log_prior) }, examples);
        // A lone member may have learned from only a part of the rows.
        if committee.members.iter().filter(|member| !is_ignorant(&member.classifier)).count() < 2 {
            return base.fit(examples, &context);
        }
        Classifier { form: Form::Committee(committee), log_prior }
    }
}

/// Fits and scores the members of one ensemble.
struct Trainer<'a> {
    base: &'a Learner,
    context: Context<'a>,
    /// As the settings say.
    members: Option<usize>,
    /// The committee's.
    prior: Vec<f32>,
}

impl Trainer<'_> {
    fn random(&self, purpose: &str) -> Xoshiro256PlusPlus {
        Xoshiro256PlusPlus::seed_from_u64(derive_seed(self.context.seed, purpose))
    }

    fn member(&self, examples: &Examples<'_>, number: usize) -> Member {
        let seed = derive_seed(self.context.seed, &number.to_string());
        let context = Context { seed, secret: self.context.secret.map(|secret| secret.with(&number)), ..self.context };
        let classifier = self.base.fit(examples, &context);
        let classifier = speak_for(classifier, examples.class_weights(), &self.prior);
        Member { name: String::new(), weight: 1.0, classifier }
    }

    /// The member's probabilities, as its committee will hear them.
    fn opinions(&self, member: &Member, bins: &BinMatrix) -> Scores {
        let evidence = member.classifier.compile();
        Scores::new(bins, self.prior.len(), |block, lanes| {
            evidence.write(block, lanes);
            Chair::form_opinion(&self.prior, lanes, block.rows);
        })
    }

    /// The class that the member votes for on each row.
    fn votes(&self, member: &Member, bins: &BinMatrix) -> Vec<u8> {
        let Scores { lanes, classes } = self.opinions(member, bins);
        lanes.chunks(classes).flat_map(|lanes| favourites(lanes, BLOCK_ROWS)).take(bins.rows()).collect()
    }
}

/// A number for each row and class.
struct Scores {
    /// Block by block, one for each class.
    lanes: Vec<ScoreLane>,
    classes: usize,
}

impl Scores {
    fn new(bins: &BinMatrix, classes: usize, write: impl Fn(Block<'_>, &mut [ScoreLane]) + Sync) -> Self {
        let mut lanes = vec![[0.0; BLOCK_ROWS]; bins.block_count() * classes];
        let blocks = lanes.par_chunks_mut(classes).enumerate().with_min_len(16);
        blocks.for_each(|(index, lanes)| write(bins.block(index), lanes));
        Self { lanes, classes }
    }

    fn get(&self, row: usize, class: usize) -> f32 {
        self.lanes[row / BLOCK_ROWS * self.classes + class][row % BLOCK_ROWS]
    }

    fn row(&self, row: usize) -> impl Iterator<Item = f32> {
        (0..self.classes).map(move |class| self.get(row, class))
    }
}

/// At random, `shares[class]` of each class's rows, rounded down, and then the other rows. Both are in order.
fn divide(examples: &Examples<'_>, shares: &[f32], random: &mut Xoshiro256PlusPlus) -> (Vec<u32>, Vec<u32>) {
    let mut is_drawn = vec![false; examples.labels.len()];
    for (rows, share) in rows_by_class(examples).iter().zip(shares) {
        let count = ((rows.len() as f32 * share) as usize).min(rows.len());
        rand::seq::index::sample(random, rows.len(), count).iter().for_each(|at| is_drawn[rows[at] as usize] = true);
    }
    (0..is_drawn.len() as u32).partition(|&row| is_drawn[row as usize])
}
