//! What the three classifiers make of each row's label.

use std::sync::atomic::AtomicBool;

use jam_table::bins::BLOCK_ROWS;
use rayon::prelude::*;

use crate::classic::{Folds, labels_of_nearest};
use crate::hash::{mix, salt, unit};
use crate::shard::{class_aware_shares, log_prior, prior_logits};
use crate::{Context, Examples, Learner, Settings};

const FOLDS: u8 = 10;
/// Each fold's classifiers learn from at most about this many rows.
const MOST_ROWS: usize = 50_000;

#[derive(Clone, Copy)]
pub struct Verdict {
    /// How many judges give the row another class.
    pub objections: u8,
    /// For its label, from the judges that have probabilities.
    pub evidence: f32,
}

pub fn verdicts(examples: &Examples<'_>, seed: u64) -> Vec<Verdict> {
    if examples.labels.len() < 2 {
        return vec![Verdict { objections: 0, evidence: 0.0 }; examples.labels.len()];
    }
    let context =
        Context { settings: &Settings::default(), cohort: 1, seed, secret: None, stop: &AtomicBool::new(false) };
    let folds = Folds::counting(FOLDS, &examples.labels);
    let judge = |fold| judge_fold(examples, folds.divide(fold), &context);
    let (nearest, judged): (_, Vec<_>) =
        rayon::join(|| labels_of_nearest(examples), || (0..FOLDS).into_par_iter().flat_map_iter(judge).collect());
    let of_neighbour = |(nearest, label)| Verdict { objections: u8::from(nearest != label), evidence: 0.0 };
    let mut verdicts: Vec<Verdict> = nearest.iter().zip(&examples.labels).map(of_neighbour).collect();
    for (row, Verdict { objections, evidence }) in judged {
        verdicts[row as usize].objections += objections;
        verdicts[row as usize].evidence += evidence;
    }
    verdicts
}

/// The tree's and the linear machine's verdicts on the rows `held`.
///
/// A rare class is seldom the likeliest even where it belongs. So a judge objects only if it also finds the row less
/// like its class than the average row is.
fn judge_fold(
    examples: &Examples<'_>,
    (held, rest): (Vec<u32>, Vec<u32>),
    context: &Context<'_>,
) -> Vec<(u32, Verdict)> {
    let (prior, salt) = (prior_logits(&log_prior(examples.class_weights())), salt(context.seed, "sample"));
    let (bins, mut lanes) = (examples.bins.select(&held), vec![[0.0; BLOCK_ROWS]; prior.len()]);
    let mut verdicts = Vec::new();
    for learner in ["tree", "linear-machine"].into_iter().filter_map(Learner::named) {
        let shares =
            class_aware_shares(&examples.rows_before_sampling, learner.most_rows(examples.shape).min(MOST_ROWS));
        let is_drawn = |&row: &u32| unit(mix(row ^ salt)) < shares[usize::from(examples.labels[row as usize])];
        let sample: Vec<u32> = rest.iter().copied().filter(is_drawn).collect();
        let classifier = learner.fit(&examples.subset(&sample), context).compile();
        for (index, rows) in held.chunks(BLOCK_ROWS).enumerate() {
            classifier.write(bins.block(index), &mut lanes);
            verdicts.extend(rows.iter().enumerate().map(|(place, &row)| {
                let (own, logit) =
                    (usize::from(examples.labels[row as usize]), |class: usize| lanes[class][place] + prior[class]);
                let objects = lanes[own][place] < -0.01 && (0..prior.len()).any(|class| logit(class) > logit(own));
                (row, Verdict { objections: objects.into(), evidence: lanes[own][place] })
            }));
        }
    }
    verdicts
}
