//! The coordinator's side of each combiner.

mod arbiters;
mod gradient;
mod stack;
mod votes;

use jam_learn::fixed::from_fixed;
use jam_learn::shard::{log_prior, prior_logits};
use jam_learn::stacking::{Candidate, Combining, Derivatives, Entrant, Rows, Seating, Weights};
use jam_model::forms::{Committee, Form};
use jam_model::{Classifier, Member, Stack, math};

use super::agree::Agreement;
use super::members::FittedMember;
use super::plan::Plan;
use super::sites::Sites;
use super::{JobError, Progress, Stage};
use crate::Meta;
use crate::protocol::Step;

/// The member that holds what the class-attribute combiner makes of the columns.
pub const ATTRIBUTES: &str = "attributes";

/// The members behind one candidate, each with its share.
type Group = Vec<(usize, f32)>;

/// A fitted combiner.
pub struct Combination {
    /// What was fitted on each half of the held-out rows, from which the sites give honest figures.
    pub by_half: [Weights; 2],
    /// One for each member.
    pub weights: Vec<f32>,
    /// For each class after the first.
    bias: Vec<f32>,
    head: Head,
}

enum Head {
    /// The members are the stack's own, beside any that reads the columns.
    Stack(Option<Classifier>),
    /// The weighted members sit on a committee, which has this weight as the stack's one member.
    Committee(Meta, Seating, f32),
}

impl Combination {
    /// The only member, with no held-out rows.
    pub fn of_one(agreement: &Agreement) -> Self {
        let alone = Weights::alone(0, &prior_and_bias(agreement).1);
        Self { weights: vec![1.0], bias: alone.bias.clone(), by_half: [alone.clone(), alone], head: Head::Stack(None) }
    }

    /// `members` have their [weights](Combination::weights), and those of weight 0 may be left out.
    pub fn into_stack(self, mut members: Vec<Member>) -> Stack {
        match self.head {
            Head::Stack(attributes) => {
                members.extend(attributes.map(|classifier| Member {
                    name: ATTRIBUTES.into(),
                    weight: 1.0,
                    classifier,
                }));
            }
            Head::Committee(meta, seating, weight) => {
                let (log_prior, seated) = (seating.log_prior(), members.extract_if(.., |member| member.weight > 0.0));
                let form = Form::Committee(Committee { members: seated.collect(), procedure: seating.procedure });
                members
                    .insert(0, Member { name: meta.name().into(), weight, classifier: Classifier { form, log_prior } });
            }
        }
        Stack { bias: [vec![0.0], self.bias].concat(), members }
    }
}

/// The log share of each class, and the stack's bias that gives those shares.
fn prior_and_bias(agreement: &Agreement) -> (Vec<f32>, Vec<f32>) {
    let prior = prior_logits(&log_prior(agreement.class_weights()));
    let bias = prior[1..].iter().map(|logit| logit - prior[0]).collect();
    (prior, bias)
}

/// The members, once every site has scored its held-out rows with them.
pub struct Panel<'a> {
    agreement: &'a Agreement,
    plan: &'a Plan,
    members: &'a [FittedMember],
    /// Those that a stack weighs and then, if those are means and a committee is to sit, each member by itself.
    groups: Vec<Group>,
    /// How many a stack weighs.
    stacked: usize,
    prior: Vec<f32>,
    prior_bias: Vec<f32>,
    /// In a guarded job.
    reach: Option<f32>,
    /// For each of [`Rows::EACH`], each candidate's loss alone.
    losses: [Vec<f64>; 3],
    /// The groups, and then the combiners that have entered.
    candidates: u32,
}

impl<'a> Panel<'a> {
    /// With the candidates that these combiners need.
    pub fn score(
        agreement: &'a Agreement,
        plan: &'a Plan,
        members: &'a [FittedMember],
        combiners: &[Meta],
        sites: &mut Sites<'_>,
    ) -> Result<Self, JobError> {
        sites.report(Progress::starting(Stage::Stacking));
        let mut groups: Vec<Group> = Vec::new();
        if plan.averages_sites() && !combiners.iter().all(|meta| meta.seats_members()) {
            groups.extend(plan.learners().map(|learner| group_of(learner.name, members, agreement)));
        }
        let stacked = if groups.is_empty() { members.len() } else { groups.len() };
        if groups.is_empty() || combiners.iter().any(|meta| meta.seats_members()) {
            groups.extend((0..members.len()).map(|member| vec![(member, 1.0)]));
        }
        let (prior, prior_bias) = prior_and_bias(agreement);
        let folds = |member: usize| members[member].folds.iter().map(Classifier::without_covers).collect();
        let candidate = |group: &Group| Candidate {
            members: group.iter().map(|&(member, share)| (share, folds(member))).collect(),
        };
        let reach = agreement.reach(sites);
        let score =
            Step::Score { candidates: groups.iter().map(candidate).collect(), prior_bias: prior_bias.clone(), reach };
        let mut losses: Vec<f64> = sites.sum(&agreement.active, score)?.into_iter().map(from_fixed).collect();
        for half in losses.chunks_mut(groups.len()).filter(|_| reach.is_some()) {
            let first = half[0].max(1.0);
            half[0] = 0.0;
            half.iter_mut().for_each(|difference| *difference = (first + *difference).max(0.5));
        }
        let (losses, candidates) = (each_of_halves(&losses), groups.len() as u32);
        Ok(Self { agreement, plan, members, groups, stacked, prior, prior_bias, reach, losses, candidates })
    }

    /// The stack's derivatives at each of these points.
    fn derive(&self, points: Vec<(Rows, Weights)>, sites: &mut Sites<'_>) -> Result<Vec<Derivatives>, JobError> {
        let (reach, noise) = (self.reach, sites.weighted_noise());
        let sums = sites.sum(&self.agreement.active, Step::Derive { points: points.clone(), reach })?;
        let mut rest = sums.as_slice();
        let read = |(_, weights): &(Rows, Weights)| {
            let own = rest.split_off(..weights.derivatives_layout(reach, 1.0).length()).expect("the layout has them");
            weights.read_derivatives(own, reach, noise)
        };
        Ok(points.iter().map(read).collect())
    }

    /// One of the combiners that it was scored for.
    pub fn fit(&mut self, meta: Meta, sites: &mut Sites<'_>) -> Result<Combination, JobError> {
        let committees = match meta {
            Meta::None => return Ok(Combination::of_one(self.agreement)),
            Meta::Stack => return Ok(self.stacked(stack::fit(self, sites)?, None)),
            Meta::ClassAttribute => return gradient::class_attribute(self, sites),
            Meta::Vote => votes::equal(self, &votes::voters(self, sites)?),
            Meta::WeightedVote => votes::weighted(self, sites)?,
            Meta::Arbiter => arbiters::fit(self, self.members.len(), sites)?,
            Meta::ArbiterTree => arbiters::fit(self, 2, sites)?,
            Meta::Experts => gradient::experts(self, sites)?,
        };
        self.seated(meta, committees, sites)
    }

    /// The mean of one learner's members.
    pub fn mean_of(&self, learner: &str) -> Combination {
        let is_own = |&(_, group): &(u32, &Group)| self.members[group[0].0].learner.name == learner;
        let shares = group_of(learner, self.members, self.agreement);
        let share = |group: &Group| {
            shares.iter().filter(|own| group.iter().any(|other| other.0 == own.0)).map(|own| own.1).sum()
        };
        let candidates =
            (0..).zip(&self.groups[..self.stacked]).filter(is_own).map(|(candidate, group)| (candidate, share(group)));
        let weights = Weights { candidates: candidates.collect(), bias: self.prior_bias.clone() };
        self.stacked([weights.clone(), weights.clone(), weights], None)
    }

    /// Each member's total loss by itself, unless it was averaged with others.
    pub fn member_losses(&self) -> Vec<Option<f64>> {
        let mut losses = vec![None; self.members.len()];
        for (group, &loss) in self.groups.iter().zip(&self.losses[2]).filter(|(group, _)| group.len() == 1) {
            losses[group[0].0] = Some(loss);
        }
        losses
    }

    /// Before any fitting, the candidates within about 5% of the lowest loss are trusted alike.
    fn prior_weights(&self) -> Vec<f64> {
        let losses = &self.losses[2][..self.stacked];
        let lowest = losses.iter().copied().fold(f64::INFINITY, f64::min).max(1e-9);
        let trust = |loss: &f64| 1.0 / (1.0 + (20.0 * (loss / lowest - 1.0)).powi(4));
        let trusts: Vec<f64> = losses.iter().map(trust).collect();
        let total = trusts.iter().sum::<f64>().max(1e-9);
        trusts.iter().map(|trust| trust / total).collect()
    }

    /// The candidate of this member by itself.
    fn single(&self, member: usize) -> u32 {
        (self.groups.len() - self.members.len() + member) as u32
    }

    fn member_weights(&self, candidates: &[(u32, f32)]) -> Vec<f32> {
        let mut weights = vec![0.0; self.members.len()];
        for &(candidate, weight) in candidates {
            self.groups[candidate as usize].iter().for_each(|&(member, share)| weights[member] = weight * share);
        }
        weights
    }

    fn stacked(&self, [first, second, both]: [Weights; 3], attributes: Option<Classifier>) -> Combination {
        let weights = self.member_weights(&both.candidates);
        Combination { by_half: [first, second], weights, bias: both.bias, head: Head::Stack(attributes) }
    }

    /// Returns the new candidate's number.
    fn enter(&mut self, by_half: [Entrant; 2], sites: &mut Sites<'_>) -> Result<u32, JobError> {
        sites.tell(&self.agreement.active, Step::Combine(Combining::Enter(Box::new(by_half))))?;
        self.candidates += 1;
        Ok(self.candidates - 1)
    }

    /// The losses at these powers, up to a constant. Noise hides the differences between losses, but not their slopes.
    fn losses_by_slopes(&self, powers: &[f32], found: &[Derivatives]) -> Vec<f64> {
        let slope = |Derivatives { gradient, .. }: &Derivatives| {
            gradient[0]
                + gradient[1..].iter().zip(&self.prior_bias).map(|(slope, &bias)| slope * f64::from(bias)).sum::<f64>()
        };
        let rise_to = |&end: &f32| {
            let steps = powers.iter().zip(found).map(|(&power, found)| (power, slope(found) * f64::from(power)));
            steps
                .map(|(power, rise)| {
                    if power < end {
                        rise
                    } else if power == end {
                        rise / 2.0
                    } else {
                        0.0
                    }
                })
                .sum()
        };
        powers.iter().map(rise_to).collect()
    }

    /// Raises a committee's probabilities to the power that gives the lowest loss, which changes no prediction.
    fn seated(&mut self, meta: Meta, committees: [Seating; 3], sites: &mut Sites<'_>) -> Result<Combination, JobError> {
        let [first, second, both] = committees;
        let candidate = self.enter([first, second].map(|seating| Entrant::Committee(seating.for_sites())), sites)?;
        let raised = |power: f32| Weights {
            candidates: vec![(candidate, power)],
            bias: self.prior_bias.iter().map(|bias| power * bias).collect(),
        };
        // From 1 outwards, so that 1 wins a tie.
        let steps = std::iter::once(0).chain((1..=9i8).flat_map(|step| [step, -step]));
        let powers: Vec<f32> = steps.map(|step| math::exp(0.12 * f32::from(step))).collect();
        let points: Vec<_> =
            (0..2).flat_map(|half| powers.iter().map(move |&power| (Rows::Half(half), raised(power)))).collect();
        let found = self.derive(points, sites)?;
        let losses: Vec<f64> = match self.reach {
            None => found.iter().map(|found| found.loss).collect(),
            Some(_) => found.chunks(powers.len()).flat_map(|half| self.losses_by_slopes(&powers, half)).collect(),
        };
        let best =
            |losses: Vec<f64>| powers.iter().zip(losses).min_by(|a, b| a.1.total_cmp(&b.1)).map_or(1.0, |best| *best.0);
        let [on_first, on_second, power] = each_of_halves(&losses).map(best);
        Ok(Combination {
            by_half: [on_first, on_second].map(raised),
            weights: self.member_weights(&both.seats),
            bias: raised(power).bias,
            head: Head::Committee(meta, both, power),
        })
    }
}

/// A learner's members, with shares that follow their sites' rows.
fn group_of(learner: &str, members: &[FittedMember], agreement: &Agreement) -> Group {
    let rows = |member: &FittedMember| member.site.map_or(1.0, |site| agreement.descriptions[site].rows as f32);
    let own = || members.iter().enumerate().filter(|(_, member)| member.learner.name == learner);
    let all_rows: f32 = own().map(|(_, member)| rows(member)).sum();
    own().map(|(index, member)| (index, rows(member) / all_rows)).collect()
}

/// From one half's sums followed by the other's, to those of each of [`Rows::EACH`].
fn each_of_halves(sums: &[f64]) -> [Vec<f64>; 3] {
    let (first, second) = sums.split_at(sums.len() / 2);
    [first.to_vec(), second.to_vec(), first.iter().zip(second).map(|(first, second)| first + second).collect()]
}
