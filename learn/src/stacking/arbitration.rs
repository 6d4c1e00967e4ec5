//! Fits arbiters on the held-out rows of one site that their voters dispute.

use jam_model::forms::Committee;
use jam_model::{Classifier, Unsound, require};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::held_out::Piece;
use super::{HeldOut, Rows, Seating};
use crate::fitting::speak_for;
use crate::shard::Shard;
use crate::stacking::Offer;
use crate::{Context, Learner};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arbitration {
    /// The committee so far, as fitted on each of [`Rows::EACH`]. An offer has a classifier for each.
    pub committees: Box<[Seating; 3]>,
    /// The ballots that need an arbiter, each with the tag of the site that is to fit it.
    pub wanted: Vec<(u32, u64)>,
}

impl Arbitration {
    pub fn learner() -> &'static Learner {
        Learner::named("tree").expect("the default tree is on the list")
    }

    /// An arbiter with fewer disputed rows than the cohort has seen no class.
    pub(super) fn arbiters(
        &self,
        tag: u64,
        shard: &Shard,
        held_out: &HeldOut,
        context: &Context<'_>,
    ) -> Result<Vec<Offer>, Unsound> {
        require(self.wanted.len() <= Committee::MOST_MEMBERS, "it asks for too many arbiters")?;
        let own = self.wanted.iter().filter(|(_, fitter)| *fitter == tag);
        let ballots: Vec<usize> = own.map(|&(ballot, _)| ballot as usize).collect();
        let mut offers = vec![Offer { learner: Self::learner().name.into(), classifiers: Vec::new() }; ballots.len()];
        for (seating, rows) in self.committees.iter().zip(Rows::EACH) {
            let (chair, count) = (seating.chair(held_out, shard.shape())?, seating.procedure.ballots().len());
            require(ballots.iter().all(|&ballot| ballot < count), "an arbiter has no ballot")?;
            let disputes_of = |piece: &Piece| {
                let bins = shard.bins.slice(piece.rows.clone());
                let disputes =
                    chair.disputes(bins.block(0), &|seat, lanes| piece.testify(seating.seats[seat].0, lanes));
                (piece.rows.start, disputes)
            };
            let pieces = held_out.pieces.par_iter().filter(|piece| rows.include(piece.half));
            let disputes: Vec<(usize, Vec<Vec<usize>>)> = pieces.map(disputes_of).collect();
            offers.par_iter_mut().zip(&ballots).for_each(|(offer, &ballot)| {
                let rows = disputes.iter().flat_map(|(first, rows)| rows[ballot].iter().map(move |row| first + row));
                offer.classifiers.push(fit(
                    shard,
                    rows.map(|row| row as u32).collect(),
                    &seating.procedure.prior,
                    context,
                ));
            });
        }
        Ok(offers)
    }
}

fn fit(shard: &Shard, disputed: Vec<u32>, prior: &[f32], context: &Context<'_>) -> Classifier {
    let (learner, mut class_rows, mut class_weights) =
        (Arbitration::learner(), vec![0; shard.classes], vec![0.0; shard.classes]);
    for &row in &disputed {
        let class = usize::from(shard.labels[row as usize]);
        class_rows[class] += 1;
        class_weights[class] += f64::from(shard.weight(row as usize));
    }
    let step = disputed.len().div_ceil(learner.most_rows(shard.shape())).max(1);
    let rows: Vec<u32> = disputed.into_iter().step_by(step).collect();
    let context = Context { secret: context.secret.map(|secret| secret.with(&rows)), ..*context };
    let arbiter = learner.fit_at_site(shard, rows, class_rows, &context);
    speak_for(arbiter, class_weights, prior)
}
