//! Three-model boosting after Schapire (1990), and AdaBoost.M1 and M2 after Freund and Schapire (1996).

use jam_model::forms::{Ballot, Committee, Pooling, Procedure};
use jam_model::{Member, math};

use super::{Trainer, divide};
use crate::Examples;

const MEMBERS: usize = 50;
/// Learners sum weights in single precision, and take them to be positive.
const LEAST_WEIGHT: f32 = 1e-6;
/// A member whose error is no lower than this only repeats the last.
const USELESS_ERROR: f64 = 0.4999;

pub(super) fn three(trainer: &Trainer<'_>, examples: &Examples<'_>) -> Committee {
    let shares = vec![2.0 / 3.0; examples.shape.classes];
    let (rest, third) = divide(examples, &shares, &mut trainer.random("third"));
    let first = trainer.member(&examples.subset(&third), 0);
    let first_votes = trainer.votes(&first, &examples.bins);
    let alone = |first| committee(trainer, vec![first], Pooling::Mean);

    let mut balanced = examples.subset(&rest);
    let is_wrong = |&row: &u32| first_votes[row as usize] != examples.labels[row as usize];
    let wrong: Vec<bool> = rest.iter().map(is_wrong).collect();
    let error = error_of(&wrong, &balanced.weights);
    if !(error > 0.0 && error < 1.0) {
        return alone(first);
    }
    balance(&mut balanced.weights, &wrong, error);
    let second = trainer.member(&balanced, 1);

    let votes = first_votes.iter().zip(trainer.votes(&second, &examples.bins)).zip(0..);
    let disputed: Vec<u32> = votes.filter(|((first, second), _)| *first != second).map(|(_, row)| row).collect();
    if disputed.len() < trainer.context.cohort.max(1) as usize {
        return alone(first);
    }
    let arbiter = Member { weight: 0.5 * Ballot::ARBITERS_SAY, ..trainer.member(&examples.subset(&disputed), 2) };
    committee(
        trainer,
        vec![first, second],
        Pooling::Ballots(vec![Ballot { voters: vec![0, 1], arbiter: Some(arbiter) }]),
    )
}

pub(super) fn m1(trainer: &Trainer<'_>, examples: &Examples<'_>) -> Committee {
    let members = rounds(trainer, examples, |member, weights| {
        let votes = trainer.votes(member, &examples.bins);
        let wrong: Vec<bool> = votes.iter().zip(&examples.labels).map(|(vote, label)| vote != label).collect();
        let error = error_of(&wrong, weights);
        let say = say_of(error)?;
        balance(weights, &wrong, error);
        Some(say)
    });
    let mut committee = committee(trainer, members, Pooling::Tally);
    // Until it is calibrated, a unanimous vote of two classes is 98% sure.
    committee.procedure.sharpness = 4.0;
    committee
}

pub(super) fn m2(trainer: &Trainer<'_>, examples: &Examples<'_>) -> Committee {
    let (classes, class_weights) = (examples.shape.classes, examples.class_weights());
    // Row by row, the weight of mistaking it for each class.
    let mut pairs: Vec<f32> = Vec::with_capacity(examples.labels.len() * classes);
    for (&label, &weight) in examples.labels.iter().zip(&examples.weights) {
        let is_wrong = |class: usize| class != usize::from(label) && class_weights[class] > 0.0;
        pairs.extend((0..classes).map(|class| if is_wrong(class) { weight } else { 0.0 }));
    }
    let members = rounds(trainer, examples, |member, weights| {
        let opinions = trainer.opinions(member, &examples.bins);
        let mut losses = Vec::with_capacity(pairs.len());
        for (row, &label) in examples.labels.iter().enumerate() {
            let right = opinions.get(row, label.into());
            losses.extend(opinions.row(row).map(|wrong| 0.5 * (1.0 - right + wrong)));
        }
        let pseudo_loss =
            pairs.iter().zip(&losses).map(|(pair, loss)| f64::from(pair * loss)).sum::<f64>() / total(&pairs);
        let say = say_of(pseudo_loss)?;
        pairs.iter_mut().zip(&losses).for_each(|(pair, loss)| *pair *= math::exp(say * (loss - 1.0)));
        let scale = (weights.len() as f64 / total(&pairs)) as f32;
        for (weight, pairs) in weights.iter_mut().zip(pairs.chunks_mut(classes)) {
            pairs.iter_mut().for_each(|pair| *pair *= scale);
            *weight = pairs.iter().sum::<f32>().max(LEAST_WEIGHT);
        }
        Some(say)
    });
    committee(trainer, members, Pooling::Mean)
}

/// Fits members until `judge` gives one no say. Otherwise it also sets the rows' weights for the next.
fn rounds(
    trainer: &Trainer<'_>,
    examples: &Examples<'_>,
    mut judge: impl FnMut(&Member, &mut [f32]) -> Option<f32>,
) -> Vec<Member> {
    let (mut weighted, mut members) = (examples.clone(), Vec::new());
    for number in 0..trainer.members.unwrap_or(MEMBERS) {
        let member = trainer.member(&weighted, number);
        match judge(&member, &mut weighted.weights).filter(|_| !trainer.context.is_stopped()) {
            Some(weight) => members.push(Member { weight, ..member }),
            None if number == 0 => return vec![member],
            None => break,
        }
    }
    members
}

/// ln ((1 − e) / e), or `None` for a member that is flawless or useless.
fn say_of(error: f64) -> Option<f32> {
    (error > 0.0 && error < USELESS_ERROR).then(|| math::ln(((1.0 - error) / error).min(1e30) as f32))
}

fn total(weights: &[f32]) -> f64 {
    weights.iter().copied().map(f64::from).sum()
}

pub(super) fn error_of(wrong: &[bool], weights: &[f32]) -> f64 {
    let of_wrong = wrong.iter().zip(weights).map(|(&wrong, &weight)| if wrong { f64::from(weight) } else { 0.0 });
    of_wrong.sum::<f64>() / total(weights)
}

/// Gives the wrong rows half of the weight, and the mean row a weight of 1.
pub(super) fn balance(weights: &mut [f32], wrong: &[bool], error: f64) {
    let half = 0.5 * weights.len() as f64 / total(weights);
    let factors = [half / (1.0 - error), half / error].map(|factor| factor as f32);
    for (weight, &wrong) in weights.iter_mut().zip(wrong) {
        *weight = (*weight * factors[usize::from(wrong)]).max(LEAST_WEIGHT);
    }
}

/// With weights that sum to 1, so that the calibration of one run suits another.
fn committee(trainer: &Trainer<'_>, mut members: Vec<Member>, pooling: Pooling) -> Committee {
    let total: f32 = members.iter().map(|member| member.weight).sum();
    members.iter_mut().for_each(|member| member.weight /= total);
    Committee { members, procedure: Procedure::plain(trainer.prior.clone(), pooling) }
}
