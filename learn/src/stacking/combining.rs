//! A site's side of the combiners other than the stack.
//!
//! Like the stack, each is fitted on either half of the held-out rows and on both. It then enters as one more
//! candidate, which on each half is what was fitted on the other, so that its figures come as the stack's do.

use jam_model::forms::{Chair, Pooling, Procedure, favourites};
use jam_model::{Classifier, Evidence, Member, ScoreLane, Shape, Unsound, require};
use jam_table::bins::{BLOCK_ROWS, Block, Lane};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::arbitration::Arbitration;
use super::held_out::Piece;
use super::slopes::Slopes;
use super::{HeldOut, Offer, Weights};
use crate::Context;
use crate::fixed::to_fixed;
use crate::kernels::sum;
use crate::shard::Shard;

/// Those with no answer named here are answered by sums.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Combining {
    /// For each half, sum its weight, and then the weight that each candidate classes wrongly.
    Mistakes {
        prior: Vec<f32>,
    },
    Slopes(Slopes),
    /// Answered by the arbiters that are this site's to fit.
    Arbitrate(Arbitration),
    /// Add a candidate, given what was fitted on each half. Answered by no notices.
    Enter(Box<[Entrant; 2]>),
    /// Sum the weight, and then for each of their [pairs](Combining::pairs) the weight that the two class differently.
    Disagreements(Vec<[Weights; 2]>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Entrant {
    Classifier(Classifier),
    Committee(Seating),
}

/// A committee of candidates.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seating {
    /// Each candidate and its weight, in ascending order.
    pub seats: Vec<(u32, f32)>,
    pub procedure: Procedure,
}

/// The answer to a [`Combining`].
pub enum Combined {
    Sums(Vec<i64>),
    Arbiters(Vec<Offer>),
    Entered,
}

impl Combining {
    /// Each of `count` models with each one before it.
    pub fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        (0..count).flat_map(|later| (0..later).map(move |earlier| (later, earlier)))
    }

    pub fn answer(
        &self,
        tag: u64,
        shard: &Shard,
        held_out: &mut HeldOut,
        context: &Context<'_>,
    ) -> Result<Combined, Unsound> {
        Ok(match self {
            Self::Mistakes { prior } => Combined::Sums(mistakes(held_out, prior)?),
            Self::Slopes(slopes) => Combined::Sums(slopes.sums(shard, held_out)?),
            Self::Arbitrate(arbitration) => Combined::Arbiters(arbitration.arbiters(tag, shard, held_out, context)?),
            Self::Enter(by_half) => enter(by_half, shard, held_out).map(|()| Combined::Entered)?,
            Self::Disagreements(models) => Combined::Sums(disagreements(held_out, models)?),
        })
    }
}

impl Seating {
    pub(super) fn chair(&self, held_out: &HeldOut, shape: Shape<'_>) -> Result<Chair, Unsound> {
        held_out.check_candidates(self.seats.iter().map(|seat| seat.0))?;
        let weights: Vec<f32> = self.seats.iter().map(|seat| seat.1).collect();
        self.procedure.check(&weights, shape).map(|()| Chair::new(&self.procedure, weights))
    }

    /// Without its arbiters' names and counts of rows.
    pub fn for_sites(&self) -> Self {
        let mut seating = self.clone();
        if let Pooling::Ballots(ballots) = &mut seating.procedure.pooling {
            ballots.iter_mut().for_each(|ballot| ballot.arbiter = ballot.arbiter.as_ref().map(Member::for_sites));
        }
        seating
    }

    /// As a member of a stack, the committee gives evidence against its own prior.
    pub fn log_prior(&self) -> Vec<Option<f32>> {
        self.procedure.prior.iter().copied().map(Some).collect()
    }
}

type WriteEvidence<'a> = Box<dyn Fn(&Piece, Block<'_>, &mut [ScoreLane]) + Sync + 'a>;

impl Entrant {
    fn compile(&self, held_out: &HeldOut, shape: Shape<'_>) -> Result<WriteEvidence<'_>, Unsound> {
        Ok(match self {
            Self::Classifier(classifier) => {
                let evidence = classifier.check(shape).map(|()| classifier.compile())?;
                Box::new(move |_, block, out| evidence.write(block, out))
            }
            Self::Committee(seating) => {
                let (chair, log_prior) = (seating.chair(held_out, shape)?, seating.log_prior());
                Box::new(move |piece, block, out| {
                    chair.logits(block, &|seat, lanes| piece.testify(seating.seats[seat].0, lanes), out);
                    Evidence::from_logits(&log_prior, out, block.rows);
                })
            }
        })
    }
}

fn enter([first, second]: &[Entrant; 2], shard: &Shard, held_out: &mut HeldOut) -> Result<(), Unsound> {
    let by_half = [first.compile(held_out, shard.shape())?, second.compile(held_out, shard.shape())?];
    held_out.pieces.par_iter_mut().for_each(|piece| {
        let (bins, mut lanes) = (shard.bins.slice(piece.rows.clone()), vec![[0.0; BLOCK_ROWS]; shard.classes]);
        by_half[1 - usize::from(piece.half)](piece, bins.block(0), &mut lanes);
        piece.add_candidate(&lanes);
    });
    held_out.candidates += 1;
    Ok(())
}

fn mistakes(held_out: &HeldOut, prior: &[f32]) -> Result<Vec<i64>, Unsound> {
    require(prior.len() == held_out.classes, "a prior has the wrong number of classes")?;
    let length = 1 + held_out.candidates;
    Ok(held_out.sum_pieces(2 * length, |piece, sums| {
        let (sums, mut lanes) = (&mut sums[usize::from(piece.half) * length..], vec![[0.0; BLOCK_ROWS]; prior.len()]);
        sums[0] = to_fixed(sum(&piece.weights).into());
        for (total, candidate) in sums[1..length].iter_mut().zip(0..) {
            piece.testify(candidate, &mut lanes);
            Chair::form_opinion(prior, &mut lanes, piece.labels.len());
            *total = differing_weight(piece, &favourites(&lanes, piece.labels.len()), &piece.labels);
        }
    }))
}

fn disagreements(held_out: &HeldOut, models: &[[Weights; 2]]) -> Result<Vec<i64>, Unsound> {
    require(models.len() <= 256, "it compares too many models")?;
    models.iter().flatten().try_for_each(|weights| held_out.check(weights))?;
    Ok(held_out.sum_pieces(1 + Combining::pairs(models.len()).count(), |piece, sums| {
        let mut lanes = vec![[0.0; BLOCK_ROWS]; held_out.classes];
        let predict = |by_half: &[Weights; 2]| {
            piece.log_probabilities(&by_half[1 - usize::from(piece.half)], &mut lanes);
            favourites(&lanes, piece.labels.len())
        };
        let predictions: Vec<Lane> = models.iter().map(predict).collect();
        sums[0] = to_fixed(sum(&piece.weights).into());
        for (total, (later, earlier)) in sums[1..].iter_mut().zip(Combining::pairs(models.len())) {
            *total = differing_weight(piece, &predictions[later], &predictions[earlier]);
        }
    }))
}

fn differing_weight(piece: &Piece, left: &[u8], right: &[u8]) -> i64 {
    let mut differing = [0.0; BLOCK_ROWS];
    for (((slot, left), right), &weight) in differing.iter_mut().zip(left).zip(right).zip(&piece.weights) {
        *slot = if left == right { 0.0 } else { weight };
    }
    to_fixed(sum(&differing).into())
}
