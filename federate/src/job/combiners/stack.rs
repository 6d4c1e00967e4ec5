//! The default combiner: weights of at least 0, by Newton steps.

use jam_learn::stacking::{Aim, Newton, Rows, Weights};

use super::{Group, Panel};
use crate::job::JobError;
use crate::job::sites::Sites;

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
        if points.is_empty() {
            return Ok(fits.map(Newton::finish));
        }
        let live = fits.iter_mut().filter(|fit| fit.proposal().is_some());
        live.zip(panel.derive(points, sites)?).for_each(|(fit, derivatives)| fit.absorb(&derivatives));
    }
}
