//! Combines the fitted members, reports how good that is, and has the members that it keeps refitted.

use jam_learn::stacking::Weights;
use jam_model::forms::Form;
use jam_model::{Member, MemberSummary, Stack};

use super::agree::Agreement;
use super::combiners::{ATTRIBUTES, Combination, Panel};
use super::judge::judge;
use super::members::{self, FittedMember};
use super::plan::Plan;
use super::rival::not_paired;
use super::sites::Sites;
use super::{JobError, Progress, Stage};
use crate::protocol::Step;
use crate::{JobSpec, Meta};

pub fn combine(
    spec: &JobSpec,
    agreement: &mut Agreement,
    plan: &Plan,
    mut members: Vec<FittedMember>,
    sites: &mut Sites<'_>,
) -> Result<Stack, JobError> {
    let (combination, losses) = if plan.holdout.folds == 0 {
        (Combination::of_one(agreement), vec![None])
    } else {
        let mut panel = Panel::score(agreement, plan, &members, &[spec.meta], sites)?;
        let (combination, losses) = (panel.fit(spec.meta, sites)?, panel.member_losses());
        let held_out_weight = judge(spec, agreement, plan.holdout.folds, &combination.by_half, sites)?;
        pair(agreement, &combination.by_half, sites)?;
        let mean = |loss: Option<f64>| loss.map(|loss| loss / held_out_weight).filter(|loss| loss.is_finite());
        (combination, losses.into_iter().map(mean).collect())
    };
    let summary_of = |((member, &weight), log_loss): ((&FittedMember, &f32), Option<f64>)| MemberSummary {
        name: member.name.clone(),
        learner: member.learner.name.to_owned(),
        site: member.site.map(|site| sites.names[site].clone()),
        weight: weight.into(),
        log_loss,
    };
    agreement.summary.members = members.iter().zip(&combination.weights).zip(losses).map(summary_of).collect();
    agreement.summary.meta = Some(spec.meta.name().into());

    if plan.refits(spec.meta) {
        sites.report(Progress::starting(Stage::Refitting));
        let kept = members.iter_mut().zip(&combination.weights).filter(|(_, weight)| **weight != 0.0);
        members::refit(kept.map(|(member, _)| member).collect(), agreement, sites)?;
    }
    let into_member = |(member, &weight): (FittedMember, &f32)| {
        let classifier = member.on_all_rows.or_else(|| member.folds.into_iter().next())?;
        // Only the stack prunes in order to be small.
        let stays = weight != 0.0 || spec.meta != Meta::Stack || is_readable(&classifier.form);
        stays.then_some(Member { name: member.name, weight, classifier })
    };
    let members = members.into_iter().zip(&combination.weights).filter_map(into_member).collect();
    let stack = combination.into_stack(members);
    let attributes = stack.members.last().filter(|member| member.name == ATTRIBUTES).map(|member| MemberSummary {
        name: member.name.clone(),
        learner: spec.meta.name().into(),
        site: None,
        weight: member.weight.into(),
        log_loss: None,
    });
    agreement.summary.members.extend(attributes);
    Ok(stack)
}

/// People learn from a tree or rules even when the stack has no use for them.
fn is_readable(form: &Form) -> bool {
    match form {
        Form::Trees(trees) => trees.trees.len() == 1,
        Form::Rules(_) | Form::Blended(_) => true,
        _ => false,
    }
}

/// Compares it with the serving model, if sites have scored that.
fn pair(agreement: &mut Agreement, by_half: &[Weights; 2], sites: &mut Sites<'_>) -> Result<(), JobError> {
    let reach = agreement.reach(sites);
    let Agreement { active, summary, pairing: Some(pairing), .. } = agreement else { return Ok(()) };
    let sums =
        sites.sum(active, Step::Pair { by_half: by_half.clone(), fingerprint: pairing.fingerprint.clone(), reach })?;
    summary.against_serving = pairing.result(&sums, sites.weighted_noise().0 * f64::from(reach.unwrap_or(0.0)));
    if summary.against_serving.is_none() {
        sites.notices.add(not_paired(&format!("too few held-out rows are newer than {}", pairing.last_day)));
    }
    Ok(())
}
