//! Follows a committee's procedure for a block of rows. It is apart from the members, since a site that fits a combiner
//! already has their evidence.

use jam_table::bins::{BLOCK_ROWS, Block, Lane};

use super::{Ballot, Link, Plan, Pooling, Procedure};
use crate::{Classifier, Evidence, ScoreLane, math, vectorised};

/// Writes the evidence and [doubts](Classifier::doubts) of the member with this number.
pub type Testimony<'a> = &'a dyn Fn(usize, &mut [ScoreLane]);

/// A classifier laid out to give its [`Testimony`].
pub(super) struct Witness {
    evidence: Evidence,
    doubts: Vec<f32>,
}

impl Witness {
    pub fn new(classifier: &Classifier) -> Self {
        Self { evidence: classifier.compile(), doubts: classifier.doubts() }
    }

    pub fn testify(&self, block: Block<'_>, out: &mut [ScoreLane]) {
        self.evidence.write(block, out);
        Chair::add(&self.doubts, out, block.rows);
    }
}

pub struct Chair {
    procedure: Procedure,
    members: usize,
    /// Of the members, and then of the ballots.
    weights: Vec<f32>,
    /// One for each ballot.
    arbiters: Vec<Option<(f32, Witness)>>,
}

struct Outcome {
    opinion: Vec<ScoreLane>,
    /// 1 for a row on which the voters differ, and else 0.
    disputed: ScoreLane,
}

impl Chair {
    /// Each later class needs this much more to be a favourite, so that rounding never settles a tie.
    pub(crate) const HANDICAP: f32 = 1e-5;
    /// Tallies this close are tied.
    pub(crate) const TIE: f32 = 1e-6;
    /// A ballot's winner is at least this many times as likely as any other class.
    pub(crate) const LEAD: f32 = 1.02;

    /// The procedure must have been [checked](Procedure::check) with these weights.
    pub fn new(procedure: &Procedure, weights: Vec<f32>) -> Self {
        let arbiter = |ballot: &Ballot| {
            ballot.arbiter.as_ref().map(|arbiter| (arbiter.weight, Witness::new(&arbiter.classifier)))
        };
        Self {
            members: weights.len(),
            weights: Ballot::weights(procedure.ballots(), weights),
            arbiters: procedure.ballots().iter().map(arbiter).collect(),
            procedure: procedure.clone(),
        }
    }

    /// Adds one logit to each class's lane.
    pub fn add(logits: &[f32], lanes: &mut [ScoreLane], rows: usize) {
        for (lane, logit) in lanes.iter_mut().zip(logits).filter(|(_, logit)| **logit != 0.0) {
            lane[..rows].iter_mut().for_each(|value| *value += logit);
        }
    }

    /// Turns a member's testimony into its probability of each class.
    pub fn form_opinion(prior: &[f32], lanes: &mut [ScoreLane], rows: usize) {
        Self::add(prior, lanes, rows);
        math::softmax(lanes, rows);
    }

    /// As [`Plan::logits`].
    pub fn logits(&self, block: Block<'_>, testimony: Testimony<'_>, out: &mut [ScoreLane]) {
        let Procedure { pooling, sharpness, bias, .. } = &self.procedure;
        let pooled = match pooling {
            Pooling::Ballots(_) => self.hold_ballots(block, testimony).pop().expect("there is a ballot").opinion,
            _ => self.weighted_sum(block, testimony),
        };
        let link = if matches!(pooling, Pooling::Tally) { Link::Logits } else { Link::Probabilities };
        for ((lane, pooled), bias) in out.iter_mut().zip(&pooled).zip(bias) {
            lane[..block.rows]
                .iter_mut()
                .zip(pooled)
                .for_each(|(logit, &sum)| *logit = sharpness * link.logit(sum) + bias);
        }
    }

    /// For each ballot, the rows of the block on which its voters differ.
    pub fn disputes(&self, block: Block<'_>, testimony: Testimony<'_>) -> Vec<Vec<usize>> {
        let rows = |outcome: &Outcome| (0..block.rows).filter(|&row| outcome.disputed[row] > 0.0).collect();
        self.hold_ballots(block, testimony).iter().map(rows).collect()
    }

    fn lanes(&self) -> Vec<ScoreLane> {
        vec![[0.0; BLOCK_ROWS]; self.procedure.prior.len()]
    }

    fn weighted_sum(&self, block: Block<'_>, testimony: Testimony<'_>) -> Vec<ScoreLane> {
        let (rows, mut sums, mut opinion, mut gates) = (block.rows, self.lanes(), self.lanes(), Vec::new());
        if let Pooling::Gate(gate) = &self.procedure.pooling {
            gates.resize(self.members, [0.0; BLOCK_ROWS]);
            gate.logits(block, &mut gates);
            math::softmax(&mut gates, rows);
        }
        for (member, &weight) in self.weights.iter().enumerate() {
            testimony(member, &mut opinion);
            Self::form_opinion(&self.procedure.prior, &mut opinion, rows);
            let even = [weight; BLOCK_ROWS];
            let weights = &gates.get(member).unwrap_or(&even)[..rows];
            match self.procedure.pooling {
                Pooling::Tally => add_votes(&mut sums, &favourites(&opinion, rows), weights),
                _ => add_opinion(&mut sums, &opinion, weights),
            }
        }
        sums
    }

    fn hold_ballots(&self, block: Block<'_>, testimony: Testimony<'_>) -> Vec<Outcome> {
        let (rows, prior, mut own) = (block.rows, &self.procedure.prior, self.lanes());
        let mut outcomes: Vec<Outcome> = Vec::new();
        for (Ballot { voters, .. }, arbiter) in self.procedure.ballots().iter().zip(&self.arbiters) {
            let (mut tally, mut sums) = (self.lanes(), self.lanes());
            let mut cast = |opinion: &[ScoreLane], weights: &ScoreLane| {
                let choices = favourites(opinion, rows);
                add_votes(&mut tally, &choices, &weights[..rows]);
                add_opinion(&mut sums, opinion, &weights[..rows]);
                choices
            };
            let (mut first, mut disputed) = (None, [0.0; BLOCK_ROWS]);
            for voter in voters.iter().map(|&voter| voter as usize) {
                if voter < self.members {
                    testimony(voter, &mut own);
                    Self::form_opinion(prior, &mut own, rows);
                }
                let opinion = voter.checked_sub(self.members).map_or(&own, |ballot| &outcomes[ballot].opinion);
                let choices = cast(opinion, &[self.weights[voter]; BLOCK_ROWS]);
                for ((disputed, choice), first) in
                    disputed[..rows].iter_mut().zip(&choices).zip(&*first.get_or_insert(choices))
                {
                    *disputed = if choice == first { *disputed } else { 1.0 };
                }
            }
            if let Some((weight, arbiter)) = arbiter.as_ref().filter(|_| disputed[..rows].contains(&1.0)) {
                arbiter.testify(block, &mut own);
                Self::form_opinion(prior, &mut own, rows);
                cast(&own, &disputed.map(|disputed| disputed * weight));
            }
            declare_winner(&mut tally, &mut sums, rows);
            outcomes.push(Outcome { opinion: sums, disputed });
        }
        outcomes
    }
}

vectorised! {
    /// The likeliest class of each row, given each class's probabilities.
    pub fn favourites(opinion: &[ScoreLane], rows: usize) -> Lane {
        let (mut choices, mut best) = ([0; BLOCK_ROWS], [f32::NEG_INFINITY; BLOCK_ROWS]);
        for (lane, class) in opinion.iter().zip(0..=u8::MAX) {
            for ((choice, best), chance) in choices.iter_mut().zip(&mut best).zip(&lane[..rows]) {
                let chance = chance - Chair::HANDICAP * f32::from(class);
                (*choice, *best) = if chance > *best { (class, chance) } else { (*choice, *best) };
            }
        }
        choices
    }
}

fn add_votes(tally: &mut [ScoreLane], choices: &Lane, weights: &[f32]) {
    for (lane, class) in tally.iter_mut().zip(0..=u8::MAX) {
        for ((votes, &choice), &weight) in lane.iter_mut().zip(choices).zip(weights) {
            *votes += if choice == class { weight } else { 0.0 };
        }
    }
}

fn add_opinion(sums: &mut [ScoreLane], opinion: &[ScoreLane], weights: &[f32]) {
    for (sums, chances) in sums.iter_mut().zip(opinion) {
        sums.iter_mut().zip(chances).zip(weights).for_each(|((sum, chance), weight)| *sum += weight * chance);
    }
}

/// Turns the sum of opinions into a ballot's result, and spends the tally.
fn declare_winner(tally: &mut [ScoreLane], opinion: &mut [ScoreLane], rows: usize) {
    normalise(opinion, rows);
    let most = across_classes(tally, rows, f32::max);
    for (tally, chances) in tally.iter_mut().zip(&*opinion) {
        for ((votes, most), chance) in tally[..rows].iter_mut().zip(&most).zip(chances) {
            *votes = chance + if *votes > most - Chair::TIE { 2.0 } else { 0.0 };
        }
    }
    let (winners, losers) = (favourites(tally, rows), tally);
    losers.copy_from_slice(opinion);
    (0..rows).for_each(|row| losers[usize::from(winners[row])][row] = 0.0);
    for (row, runner_up) in across_classes(losers, rows, f32::max)[..rows].iter().enumerate() {
        let chance = &mut opinion[usize::from(winners[row])][row];
        *chance = chance.max(Chair::LEAD * runner_up);
    }
    normalise(opinion, rows);
}

fn normalise(lanes: &mut [ScoreLane], rows: usize) {
    let totals = across_classes(lanes, rows, |total, share| total + share);
    for lane in lanes {
        lane[..rows].iter_mut().zip(&totals).for_each(|(share, total)| *share /= total);
    }
}

fn across_classes(lanes: &[ScoreLane], rows: usize, merge: impl Fn(f32, f32) -> f32) -> ScoreLane {
    let mut merged = lanes[0];
    for lane in &lanes[1..] {
        merged[..rows].iter_mut().zip(lane).for_each(|(merged, &value)| *merged = merge(*merged, value));
    }
    merged
}
