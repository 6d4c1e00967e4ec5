//! Stacks the fitted members, reports how good the stack is, and has the members that it keeps refitted.

use jam_model::forms::Form;
use jam_model::{Member, MemberSummary, Stack};

use super::agree::Agreement;
use super::judge::judge;
use super::members::{self, FittedMember};
use super::plan::Plan;
use super::rival::not_paired;
use super::sites::Sites;
use super::{JobError, Progress, Stage};
use crate::fixed::from_fixed;
use crate::protocol::Step;
use crate::shard::{log_prior, prior_logits};
use crate::stacking::{Aim, Candidate, Newton, Pairing, Rows, Weights};
use crate::{JobSpec, Meta};

/// The share of the loss that a member must save for each operation that it adds to scoring a row.
const PRICE_OF_OPERATION: f64 = 1e-6;

/// The members behind one candidate, each with its share.
type Group = Vec<(usize, f32)>;

pub fn combine(
    spec: &JobSpec,
    agreement: &mut Agreement,
    plan: &Plan,
    mut members: Vec<FittedMember>,
    sites: &mut Sites<'_>,
) -> Result<Stack, JobError> {
    let groups = groups(&members, agreement, plan);
    let prior = prior_logits(&log_prior(agreement.class_weights()));
    let prior_bias: Vec<f32> = prior[1..].iter().map(|logit| logit - prior[0]).collect();
    let (weights, losses) = match plan.holdout.folds {
        0 => (Weights::alone(0, &prior_bias), vec![None]),
        _ => stack(spec, agreement, plan, &members, &groups, prior_bias, sites)?,
    };

    let summary_of = |member: &FittedMember| MemberSummary {
        name: member.name.clone(),
        learner: member.learner.name.to_owned(),
        site: member.site.map(|site| sites.names[site].clone()),
        weight: 0.0,
        log_loss: None,
    };
    let mut summaries: Vec<MemberSummary> = members.iter().map(summary_of).collect();
    for (group, loss) in groups.iter().zip(losses).filter(|(group, _)| group.len() == 1) {
        summaries[group[0].0].log_loss = loss;
    }
    for &(candidate, weight) in &weights.candidates {
        groups[candidate as usize]
            .iter()
            .for_each(|&(member, share)| summaries[member].weight = (weight * share).into());
    }
    if plan.refits(spec.meta) {
        sites.report(Progress::starting(Stage::Refitting));
        let kept = members.iter_mut().zip(&summaries).filter(|(_, summary)| summary.weight > 0.0);
        members::refit(kept.map(|(member, _)| member).collect(), agreement, sites)?;
    }
    let into_member = |(member, summary): (FittedMember, &MemberSummary)| {
        let classifier = member.on_all_rows.or_else(|| member.folds.into_iter().next())?;
        let stays = summary.weight > 0.0 || is_readable(&classifier.form);
        stays.then_some(Member { name: member.name, weight: summary.weight as f32, classifier })
    };
    let members = members.into_iter().zip(&summaries).filter_map(into_member).collect();
    agreement.summary.members = summaries;
    Ok(Stack { bias: [vec![0.0], weights.bias].concat(), members })
}

/// People learn from a tree or rules even when the stack has no use for them.
fn is_readable(form: &Form) -> bool {
    match form {
        Form::Trees(trees) => trees.trees.len() == 1,
        Form::Rules(_) => true,
        _ => false,
    }
}

fn groups(members: &[FittedMember], agreement: &Agreement, plan: &Plan) -> Vec<Group> {
    let alone = |index| vec![(index, 1.0)];
    if !plan.averages_sites() {
        return (0..members.len()).map(alone).collect();
    }
    let rows = |site: usize| agreement.descriptions[site].rows as f32;
    let all_rows: f32 = plan.offering.iter().map(|&site| rows(site)).sum();
    let averaged = plan.own.iter().map(|learner| {
        let of_learner = members.iter().enumerate().filter(|(_, member)| member.learner.name == learner.name);
        of_learner.filter_map(|(index, member)| Some((index, rows(member.site?) / all_rows))).collect()
    });
    (0..plan.joint.len()).map(alone).chain(averaged).collect()
}

/// The final weights and each candidate's loss alone. Fills in the summary's figures.
fn stack(
    spec: &JobSpec,
    agreement: &mut Agreement,
    plan: &Plan,
    members: &[FittedMember],
    groups: &[Group],
    prior_bias: Vec<f32>,
    sites: &mut Sites<'_>,
) -> Result<(Weights, Vec<Option<f64>>), JobError> {
    sites.report(Progress::starting(Stage::Stacking));
    let active = &agreement.active;
    let candidate = |group: &Group| Candidate {
        members: group.iter().map(|&(member, share)| (share, members[member].folds.clone())).collect(),
    };
    let score = Step::Score { candidates: groups.iter().map(candidate).collect(), prior_bias: prior_bias.clone() };
    let losses: Vec<f64> = sites.sum(active, score, 2 * groups.len())?.into_iter().map(from_fixed).collect();
    let (first, second) = losses.split_at(groups.len());
    let both: Vec<f64> = first.iter().zip(second).map(|(first, second)| first + second).collect();

    let [by_first, by_second, weights] = if spec.meta == Meta::None {
        [(); 3].map(|()| Weights::alone(0, &prior_bias))
    } else {
        let aim = aim(members, groups, &both, prior_bias);
        fit_weights([first, second, &both].map(|losses| Newton::new(&aim, losses.to_vec())), active, sites)?
    };
    let by_half = [by_first, by_second];
    let held_out_weight = judge(spec, agreement, plan.holdout.folds, &by_half, sites)?;
    let Agreement { active, summary, pairing, .. } = agreement;
    if let Some(pairing) = pairing {
        let sums = sites.sum(active, Step::Pair(by_half.clone()), Pairing::length(summary.classes.len()))?;
        summary.against_serving = pairing.result(&sums);
        if summary.against_serving.is_none() {
            sites.notices.add(not_paired(&format!("too few held-out rows are newer than {}", pairing.last_day)));
        }
    }
    let mean = |loss: f64| (held_out_weight > 0.0).then(|| loss / held_out_weight);
    Ok((weights, both.into_iter().map(mean).collect()))
}

fn aim(members: &[FittedMember], groups: &[Group], losses: &[f64], prior_bias: Vec<f32>) -> Aim {
    // Before any fitting, the candidates within about 5% of the lowest loss are trusted alike.
    let lowest = losses.iter().copied().fold(f64::INFINITY, f64::min).max(1e-9);
    let trusts: Vec<f64> = losses.iter().map(|loss| 1.0 / (1.0 + (20.0 * (loss / lowest - 1.0)).powi(4))).collect();
    let total = trusts.iter().sum::<f64>().max(1e-9);
    let operations =
        |group: &Group| group.iter().map(|&(member, _)| members[member].folds[0].form.operations()).sum::<f64>();
    Aim {
        prior_weights: trusts.iter().map(|trust| trust / total).collect(),
        prior_bias,
        families: groups.iter().map(|group| members[group[0].0].learner.name).collect(),
        prices: groups.iter().map(|group| PRICE_OF_OPERATION * operations(group)).collect(),
    }
}

/// Runs the three fits together.
fn fit_weights(mut fits: [Newton<'_>; 3], active: &[usize], sites: &mut Sites<'_>) -> Result<[Weights; 3], JobError> {
    loop {
        let rows = [Rows::Half(0), Rows::Half(1), Rows::Both].into_iter();
        let points: Vec<_> = rows.zip(&fits).filter_map(|(rows, fit)| Some((rows, fit.proposal()?.clone()))).collect();
        let length = points.iter().map(|(_, weights)| weights.derivatives_length()).sum();
        if length == 0 {
            return Ok(fits.map(Newton::finish));
        }
        let sums = sites.sum(active, Step::Derive(points), length)?;
        let mut rest = sums.as_slice();
        for fit in &mut fits {
            if let Some(own) = fit.proposal().and_then(|weights| rest.split_off(..weights.derivatives_length())) {
                fit.absorb(own);
            }
        }
    }
}
