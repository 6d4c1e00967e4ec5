//! The default combiner: weights of at least 0, by Newton steps.

use super::{Group, Panel};
use crate::job::JobError;
use crate::job::sites::Sites;
use crate::protocol::Step;
use crate::stacking::{Aim, Newton, Rows, Weights};

/// The share of the loss that a member must save for each operation that it adds to scoring a row.
const PRICE_OF_OPERATION: f64 = 1e-6;

/// Runs the fits on each of [`Rows::EACH`] together.
pub(super) fn fit(panel: &Panel<'_>, sites: &mut Sites<'_>) -> Result<[Weights; 3], JobError> {
    let (members, groups) = (panel.members, &panel.groups[..panel.stacked]);
    let operations =
        |group: &Group| group.iter().map(|&(member, _)| members[member].folds[0].form.operations()).sum::<f64>();
    let aim = Aim {
        prior_weights: panel.prior_weights(),
        prior_bias: panel.prior_bias.clone(),
        families: groups.iter().map(|group| members[group[0].0].learner.name).collect(),
        prices: groups.iter().map(|group| PRICE_OF_OPERATION * operations(group)).collect(),
    };
    let mut fits = panel.losses.each_ref().map(|losses| Newton::new(&aim, losses[..groups.len()].to_vec()));
    loop {
        let proposals = Rows::EACH.into_iter().zip(&fits);
        let points: Vec<_> = proposals.filter_map(|(rows, fit)| Some((rows, fit.proposal()?.clone()))).collect();
        let length = points.iter().map(|(_, weights)| weights.derivatives_length()).sum();
        if length == 0 {
            return Ok(fits.map(Newton::finish));
        }
        let sums = sites.sum(&panel.agreement.active, Step::Derive(points), length)?;
        let mut rest = sums.as_slice();
        for fit in &mut fits {
            if let Some(own) = fit.proposal().and_then(|weights| rest.split_off(..weights.derivatives_length())) {
                fit.absorb(own);
            }
        }
    }
}
