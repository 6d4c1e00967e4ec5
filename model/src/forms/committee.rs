//! Classifiers of any form, and a procedure that makes one opinion of theirs: the ensembles, and most combiners.

use std::cell::Cell;

use jam_table::bins::Block;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::chair::Witness;
use super::{Chair, Fitted, Form, Network, Plan};
use crate::{Member, ScoreLane, Shape, Unsound, require, require_finite};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Committee {
    /// Those of an ensemble have no names.
    pub members: Vec<Member>,
    pub procedure: Procedure,
}

/// The logits are `sharpness` × what the pooling gives + `bias`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Procedure {
    /// A member's opinion is the softmax of these logits and its [`Testimony`](super::Testimony), so all speak of one
    /// mix of classes.
    pub prior: Vec<f32>,
    pub pooling: Pooling,
    pub sharpness: f32,
    pub bias: Vec<f32>,
}

/// Model files store a variant by its position, so new ones go last.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pooling {
    /// The log of the weighted mean opinion.
    Mean,
    /// The weight of the members that favour each class.
    Tally,
    /// The log of the last ballot's result.
    Ballots(Vec<Ballot>),
    /// As [`Pooling::Mean`], but a row's weights are the softmax of a network with an output for each member.
    Gate(Network),
}

/// A weighted vote, in which the mean opinion breaks ties. Its result is that mean, with the winner raised to the top.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    /// Numbers count the members, and then the results of earlier ballots.
    pub voters: Vec<u32>,
    /// Joins the voters on the rows that they dispute.
    pub arbiter: Option<Member>,
}

impl Ballot {
    /// Times a voter's weight, an arbiter's is one vote that also breaks ties.
    pub const ARBITERS_SAY: f32 = 1.5;

    /// The weight of each member and then of each [checked](Procedure::check) ballot, which is its voters' mean.
    pub(crate) fn weights(ballots: &[Self], mut weights: Vec<f32>) -> Vec<f32> {
        for Self { voters, .. } in ballots {
            weights.push(voters.iter().map(|&voter| weights[voter as usize]).sum::<f32>() / voters.len() as f32);
        }
        weights
    }
}

impl Procedure {
    /// With no sharpening and no bias.
    pub fn plain(prior: Vec<f32>, pooling: Pooling) -> Self {
        Self { bias: vec![0.0; prior.len()], prior, pooling, sharpness: 1.0 }
    }

    pub fn ballots(&self) -> &[Ballot] {
        if let Pooling::Ballots(ballots) = &self.pooling { ballots } else { &[] }
    }

    /// Whether it is safe to follow for members of these weights.
    pub fn check(&self, weights: &[f32], shape: Shape<'_>) -> Result<(), Unsound> {
        require((1..=Committee::MOST_MEMBERS).contains(&weights.len()), "a committee has too few or too many members")?;
        let fits = self.prior.len() == shape.classes && self.bias.len() == shape.classes;
        require(fits, "a committee has the wrong number of classes")?;
        require_finite(self.prior.iter().chain(&self.bias).chain([&self.sharpness]))?;
        let mut weights_in_use = weights.iter().chain(self.arbiters().map(|arbiter| &arbiter.weight));
        require(weights_in_use.all(|&weight| weight > 0.0 && weight < 1e12), "a committee has an absurd weight")?;
        match &self.pooling {
            Pooling::Mean | Pooling::Tally => Ok(()),
            Pooling::Gate(gate) => gate.check(Shape { classes: weights.len(), ..shape }),
            Pooling::Ballots(ballots) => {
                // Scoring may hold a lane for each class of each ballot.
                let count_fits = ballots.len() <= weights.len() && ballots.len() * shape.classes <= 1 << 16;
                require(!ballots.is_empty() && count_fits, "a committee has too few or too many ballots")?;
                let mut has_voted = vec![false; weights.len()];
                for Ballot { voters, .. } in ballots {
                    let is_fresh = |&voter: &u32| {
                        has_voted.get_mut(voter as usize).is_some_and(|has_voted| !std::mem::replace(has_voted, true))
                    };
                    require(!voters.is_empty() && voters.iter().all(is_fresh), "a ballot has the wrong voters")?;
                    has_voted.push(false);
                }
                self.arbiters().try_for_each(|arbiter| arbiter.classifier.check(shape))
            }
        }
    }

    fn arbiters(&self) -> impl Iterator<Item = &Member> {
        self.ballots().iter().filter_map(|ballot| ballot.arbiter.as_ref())
    }
}

impl Committee {
    pub const MOST_MEMBERS: usize = 4096;
    /// A combiner of ensembles.
    const MOST_DEPTH: u32 = 2;

    pub fn weights(&self) -> Vec<f32> {
        self.members.iter().map(|member| member.weight).collect()
    }

    /// The members, and then the arbiters.
    pub fn everyone(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().chain(self.procedure.arbiters())
    }

    pub(crate) fn everyone_mut(&mut self) -> impl Iterator<Item = &mut Member> {
        let ballots =
            if let Pooling::Ballots(ballots) = &mut self.procedure.pooling { &mut ballots[..] } else { &mut [] };
        self.members.iter_mut().chain(ballots.iter_mut().filter_map(|ballot| ballot.arbiter.as_mut()))
    }

    fn depth(&self) -> u32 {
        let depth =
            |member: &Member| if let Form::Committee(inner) = &member.classifier.form { inner.depth() } else { 0 };
        1 + self.everyone().map(depth).max().unwrap_or(0)
    }

    /// Without the limit, a few bytes of committees within committees would overflow the reader's stack.
    pub(super) fn read_within_depth<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        thread_local!(static DEPTH: Cell<u32> = const { Cell::new(0) });
        let depth = DEPTH.get();
        if depth == Self::MOST_DEPTH {
            return Err(de::Error::custom("committees are nested too deeply"));
        }
        DEPTH.set(depth + 1);
        let committee = Self::deserialize(deserializer);
        DEPTH.set(depth);
        committee
    }
}

impl Fitted for Committee {
    fn check(&self, shape: Shape<'_>) -> Result<(), Unsound> {
        require(self.depth() <= Self::MOST_DEPTH, "its committees are nested too deeply")?;
        self.procedure.check(&self.weights(), shape)?;
        self.members.iter().try_for_each(|member| member.classifier.check(shape))
    }

    fn operations(&self) -> f64 {
        let gate = if let Pooling::Gate(gate) = &self.procedure.pooling { gate.operations() } else { 0.0 };
        let opinion = 4.0 * self.procedure.prior.len() as f64;
        gate + self.everyone().map(|member| member.classifier.form.operations() + opinion).sum::<f64>()
    }

    fn compile(&self) -> Box<dyn Plan> {
        Box::new(CommitteePlan {
            members: self.members.iter().map(|member| Witness::new(&member.classifier)).collect(),
            chair: Chair::new(&self.procedure, self.weights()),
        })
    }
}

struct CommitteePlan {
    members: Vec<Witness>,
    chair: Chair,
}

impl Plan for CommitteePlan {
    fn logits(&self, block: Block<'_>, out: &mut [ScoreLane]) {
        self.chair.logits(block, &|member, lanes| self.members[member].testify(block, lanes), out);
    }
}

#[cfg(test)]
mod tests {
    use jam_table::bins::{BLOCK_ROWS, BinMatrix};

    use super::*;
    use crate::fixtures::Fixture;
    use crate::forms::AdditiveTable;
    use crate::{Classifier, math};

    fn seated(form: Form, weight: f32) -> Member {
        Member { name: String::new(), weight, classifier: Classifier { form, log_prior: vec![Some(0.0); 2] } }
    }

    /// A member that gives every row this chance of the second class.
    fn believing(chance: f32, weight: f32) -> Member {
        seated(Form::Additive(AdditiveTable::constant(vec![(1.0 - chance).ln(), chance.ln()])), weight)
    }

    fn committee(members: Vec<Member>, pooling: Pooling) -> Committee {
        Committee { members, procedure: Procedure::plain(vec![0.0; 2], pooling) }
    }

    fn ballot(voters: &[u32], arbiter: Option<Member>) -> Ballot {
        Ballot { voters: voters.into(), arbiter }
    }

    #[track_caller]
    fn check_chance(beliefs: &[f32], pooling: Pooling, expected: f32) {
        let members = beliefs.iter().map(|&chance| believing(chance, 1.0)).collect();
        let mut lanes = [[0.0; BLOCK_ROWS]; 2];
        committee(members, pooling).compile().logits(BinMatrix::new(1, 1).block(0), &mut lanes);
        math::softmax(&mut lanes, 1);
        assert!((lanes[1][0] - expected).abs() < 1e-5, "{}", lanes[1][0]);
    }

    #[test]
    fn each_pooling_gives_what_was_worked_by_hand() {
        let vote = |voters, arbiter| Pooling::Ballots(vec![ballot(voters, arbiter)]);
        check_chance(&[0.6, 0.6, 0.03], Pooling::Mean, 0.41);
        check_chance(&[0.6, 0.6, 0.03], Pooling::Tally, 1.0 / (1.0 + (-1f32).exp()));
        // The majority overrules the mean, and the mean breaks a tie.
        check_chance(&[0.6, 0.6, 0.03], vote(&[0, 1, 2], None), 1.02 / 2.02);
        check_chance(&[0.9, 0.3], vote(&[0, 1], None), 0.6);
        // The arbiter settles a dispute, and has no say without one.
        check_chance(&[0.9, 0.3], vote(&[0, 1], Some(believing(0.1, 2.0))), 0.35);
        check_chance(&[0.9, 0.7], vote(&[0, 1], Some(believing(0.1, 2.0))), 0.8);
        let tree = vec![ballot(&[0, 1], None), ballot(&[3, 2], Some(believing(0.2, 2.0)))];
        check_chance(&[0.9, 0.7, 0.4], Pooling::Ballots(tree), 0.4);
    }

    #[test]
    fn ballots_with_unknown_or_repeated_voters_are_refused() {
        let fixture = Fixture::new(2, 2, 0);
        let shape = Shape { features: &fixture.encoding.features, classes: 2 };
        let check = |ballots| committee(vec![believing(0.5, 1.0); 3], Pooling::Ballots(ballots)).check(shape);
        assert_eq!(check(vec![ballot(&[0, 1], None), ballot(&[2, 3], None)]), Ok(()));
        for voters in [&[][..], &[0, 0], &[0, 3]] {
            assert!(check(vec![ballot(voters, None)]).is_err());
        }
        assert!(check(Vec::new()).is_err());
    }

    #[test]
    fn deep_nesting_is_refused_before_it_can_overflow_the_stack() {
        let nested = |depth| {
            let around = |inner, _| seated(Form::Committee(committee(vec![inner], Pooling::Mean)), 1.0);
            postcard::to_extend(&(0..depth).fold(believing(0.5, 1.0), around), Vec::new()).unwrap()
        };
        // A nameless member, its weight, the form's number and a count of one member, over and over.
        let endless = nested(1)[..7].repeat(1_000_000);
        assert!(nested(3).starts_with(&endless[..21]));
        for (bytes, is_read) in [(endless, false), (nested(3), false), (nested(2), true)] {
            assert_eq!(postcard::from_bytes::<Member>(&bytes).is_ok(), is_read);
        }
    }
}
