//! The two combiners that read a row's columns. Both are fitted by L-BFGS on summed gradients.

use jam_model::Classifier;
use jam_model::forms::{Form, Network, Pooling, Procedure, View};

use super::{Combination, Panel};
use crate::fixed::from_fixed;
use crate::job::JobError;
use crate::job::sites::Sites;
use crate::numeric_view::{Scaling, numeric_view};
use crate::protocol::Step;
use crate::stacking::{Combining, Entrant, Objective, Rows, Seating, Slopes, Weights};
use crate::stepped::dense::{Lbfgs, as_table};

const MOST_STEPS: usize = 80;
const TOLERANCE: f64 = 1e-5;
/// Past this many inputs, the rarest categories are left out.
const MOST_WIDTH: usize = 200;
/// A gate costs a weight for each expert and input, so only the members of lowest loss are experts.
const MOST_EXPERTS: usize = 32;

/// The penalties in nats are half of these, times the square of a parameter's distance from where it started. Members
/// have already read the columns, so what the class-attribute combiner adds of them must be well founded.
const ATTRIBUTE_SHRINKAGE: f32 = 100.0;
const MEMBER_SHRINKAGE: f32 = 30.0;
const GATE_SHRINKAGE: f32 = 3.0;
const BIAS_SHRINKAGE: f32 = 0.5;

/// After Chan and Stolfo (1993). Unlike the stack's, a member's weight may be negative, and none is pruned.
pub(super) fn class_attribute(panel: &mut Panel<'_>, sites: &mut Sites<'_>) -> Result<Combination, JobError> {
    let (view, shape) = (view(panel, "class-attribute", sites), panel.agreement.shape());
    let mut priors = vec![(0.0, ATTRIBUTE_SHRINKAGE); shape.classes * view.width()];
    priors.extend(panel.prior.iter().map(|&logit| (logit, BIAS_SHRINKAGE)));
    priors.extend(panel.prior_weights().into_iter().map(|weight| (weight as f32, MEMBER_SHRINKAGE)));
    let candidates = (0..panel.stacked as u32).collect();
    let slopes = Slopes { objective: Objective::ClassAttribute, candidates, view, points: Vec::new() };

    // The biases go to the stack, so that the clip on a member's evidence leaves them alone.
    let [first, second, both] = minimise(panel, &slopes, &priors, sites)?.map(|Minimum { point, .. }| {
        let (mut layer, weights) = slopes.split(&point, shape.classes);
        let biases = std::mem::replace(&mut layer.biases, panel.prior.clone());
        let bias = biases[1..].iter().map(|bias| bias - biases[0]).collect();
        let (form, log_prior) =
            (Form::Additive(as_table(&layer, &slopes.view, shape)), panel.prior.iter().copied().map(Some));
        (
            Weights { candidates: (0..).zip(weights.iter().copied()).collect(), bias },
            Classifier { form, log_prior: log_prior.collect() },
        )
    });
    let weights = [first.0, second.0, both.0];
    if slopes.view.width() == 0 {
        return Ok(panel.stacked(weights, None));
    }
    let attributes = panel.enter([first.1, second.1].map(Entrant::Classifier), sites)?;
    let mut combination = panel.stacked(weights, Some(both.1));
    combination.by_half.iter_mut().for_each(|weights| weights.candidates.push((attributes, 1.0)));
    Ok(combination)
}

/// A mixture of experts after Jacobs et al. (1991), with the members as fixed experts. Each round trip is one step of
/// generalised EM: sites sum the gradient of the expected loss, and the M step is one quasi-Newton step along it, which
/// is kept only if the penalised likelihood rose (after Lange 1995).
pub(super) fn experts(panel: &Panel<'_>, sites: &mut Sites<'_>) -> Result<[Seating; 3], JobError> {
    let mut candidates: Vec<u32> = panel.singles().collect();
    candidates.sort_by(|&a, &b| panel.losses[2][a as usize].total_cmp(&panel.losses[2][b as usize]));
    candidates.truncate(MOST_EXPERTS);
    candidates.sort_unstable();
    let view = view(panel, "experts", sites);
    let mut priors = vec![(0.0, GATE_SHRINKAGE); candidates.len() * view.width()];
    priors.resize(priors.len() + candidates.len(), (0.0, BIAS_SHRINKAGE));
    let objective = Objective::Experts { prior: panel.prior.clone() };
    let slopes = Slopes { objective, candidates, view, points: Vec::new() };
    Ok(minimise(panel, &slopes, &priors, sites)?.map(|Minimum { point, gates }| {
        let total = gates.iter().sum::<f64>().max(1e-9);
        let shares = gates.iter().map(|gate| (gate / total).clamp(1e-6, 1.0) as f32);
        let gate = Network { view: slopes.view.clone(), layers: vec![slopes.split(&point, panel.prior.len()).0] };
        let procedure = Procedure::plain(panel.prior.clone(), Pooling::Gate(gate));
        Seating { seats: slopes.candidates.iter().copied().zip(shares).collect(), procedure }
    }))
}

/// Sums over columns say as much as those for joint members, so only sites that give those give these.
fn view(panel: &Panel<'_>, combiner: &str, sites: &mut Sites<'_>) -> View {
    if panel.plan.summing.is_empty() {
        sites.notices.add(format!("{combiner} reads no columns, since --share models leaves no site to sum over them"));
        return View::default();
    }
    if panel.plan.summing != panel.agreement.active {
        sites.notices.add(format!("{combiner} is fitted only at the sites that give sums for joint members"));
    }
    numeric_view(&panel.agreement.encoding.features, Scaling::NormalScores, MOST_WIDTH)
}

struct Minimum {
    point: Vec<f32>,
    /// The total of each expert's gate there.
    gates: Vec<f64>,
}

struct Descent {
    optimiser: Lbfgs,
    /// The first loss. Dividing by it gives steps of a sane size, however rare a class is.
    scale: Option<f64>,
    gates: Vec<f64>,
}

/// On each of [`Rows::EACH`], together. `priors` has each parameter's start and shrinkage.
fn minimise(
    panel: &Panel<'_>,
    slopes: &Slopes,
    priors: &[(f32, f32)],
    sites: &mut Sites<'_>,
) -> Result<[Minimum; 3], JobError> {
    let answering = if slopes.view.width() == 0 { &panel.agreement.active } else { &panel.plan.summing };
    let (length, start) = (slopes.length(panel.prior.len()), || priors.iter().map(|prior| prior.0).collect());
    let mut descents = [(); 3].map(|()| Descent { optimiser: Lbfgs::new(start()), scale: None, gates: Vec::new() });
    for _ in 0..MOST_STEPS {
        let proposals = Rows::EACH.into_iter().zip(&descents);
        let points: Vec<_> =
            proposals.filter_map(|(rows, own)| Some((rows, own.optimiser.proposal.clone()?))).collect();
        if points.is_empty() {
            break;
        }
        let (total, ask) = (points.len() * length, Combining::Slopes(Slopes { points, ..slopes.clone() }));
        let sums: Vec<f64> = sites.sum(answering, Step::Combine(ask), total)?.into_iter().map(from_fixed).collect();
        let live = descents.iter_mut().filter(|descent| descent.optimiser.proposal.is_some());
        live.zip(sums.chunks(length)).for_each(|(descent, sums)| descent.absorb(sums, priors));
    }
    Ok(descents.map(|Descent { optimiser, gates, .. }| Minimum { point: optimiser.point, gates }))
}

impl Descent {
    fn absorb(&mut self, sums: &[f64], priors: &[(f32, f32)]) {
        let Some(point) = self.optimiser.proposal.clone() else { return };
        let (mut loss, scale) = (sums[0], *self.scale.get_or_insert(sums[0].max(1.0)));
        let mut gradient = Vec::with_capacity(point.len());
        for ((slope, value), (start, shrinkage)) in sums[1..].iter().zip(&point).zip(priors) {
            let pull = f64::from(shrinkage * (value - start));
            loss += pull * f64::from(value - start) / 2.0;
            gradient.push(((slope + pull) / scale) as f32);
        }
        self.optimiser.absorb(loss / scale, gradient, TOLERANCE);
        if self.optimiser.point == point {
            self.gates = sums[1 + point.len()..].to_vec();
        }
    }
}
