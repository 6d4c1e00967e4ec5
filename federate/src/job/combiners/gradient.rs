//! The two combiners that read a row's columns. Both are fitted on summed gradients.

use jam_learn::fixed::from_fixed;
use jam_learn::numeric_view::{Scaling, numeric_view, typical_length};
use jam_learn::stacking::{Combining, Entrant, Objective, Rows, Seating, SlopeLimits, Slopes, Weights};
use jam_learn::stepped::dense::{Optimiser, as_table};
use jam_model::Classifier;
use jam_model::forms::{Form, Network, Pooling, Procedure, View};

use super::{Combination, Panel};
use crate::job::JobError;
use crate::job::sites::Sites;
use crate::protocol::Step;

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
/// With many columns and few rows those are too weak, so the columns' may be raised tenfold up to this many times.
const MOST_TIGHTENINGS: usize = 3;

/// After Chan and Stolfo (1993). Unlike the stack's, a member's weight may be negative, and none is pruned.
pub(super) fn class_attribute(panel: &mut Panel<'_>, sites: &mut Sites<'_>) -> Result<Combination, JobError> {
    let (view, shape) = (view(panel, "class-attribute", sites), panel.agreement.shape());
    let mut priors = vec![(0.0, ATTRIBUTE_SHRINKAGE); shape.classes * view.width()];
    priors.extend(panel.prior.iter().map(|&logit| (logit, BIAS_SHRINKAGE)));
    priors.extend(panel.prior_weights().into_iter().map(|weight| (weight as f32, MEMBER_SHRINKAGE)));
    let candidates = (0..panel.stacked as u32).collect();
    let slopes = slopes(panel, Objective::ClassAttribute, candidates, view);

    // The biases go to the stack, so that the clip on a member's evidence leaves them alone.
    let [first, second, both] = minimise(panel, &slopes, priors, sites)?.map(|Minimum { point, .. }| {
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
    let mut candidates: Vec<u32> = (0..panel.members.len()).map(|member| panel.single(member)).collect();
    candidates.sort_by(|&a, &b| panel.losses[2][a as usize].total_cmp(&panel.losses[2][b as usize]));
    candidates.truncate(MOST_EXPERTS);
    candidates.sort_unstable();
    let view = view(panel, "experts", sites);
    let mut priors = vec![(0.0, GATE_SHRINKAGE); candidates.len() * view.width()];
    priors.resize(priors.len() + candidates.len(), (0.0, BIAS_SHRINKAGE));
    let objective = Objective::Experts { prior: panel.prior.clone() };
    let slopes = slopes(panel, objective, candidates, view);
    Ok(minimise(panel, &slopes, priors, sites)?.map(|Minimum { point, gates }| {
        let total = gates.iter().sum::<f64>().max(1e-9);
        let shares = gates.iter().map(|gate| (gate / total).clamp(1e-6, 1.0) as f32);
        let gate = Network { view: slopes.view.clone(), layers: vec![slopes.split(&point, panel.prior.len()).0] };
        let procedure = Procedure::plain(panel.prior.clone(), Pooling::Gate(gate));
        Seating { seats: slopes.candidates.iter().copied().zip(shares).collect(), procedure }
    }))
}

fn slopes(panel: &Panel<'_>, objective: Objective, candidates: Vec<u32>, view: View) -> Slopes {
    let length = typical_length(&view, &panel.agreement.encoding.features);
    let limits = panel.reach.map(|reach| SlopeLimits { length, reach: 2.0 * reach });
    Slopes { objective, candidates, view, points: Vec::new(), limits }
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
    optimiser: Optimiser,
    /// The first loss. Dividing by it gives steps of a sane size, however rare a class is.
    scale: Option<f64>,
    gates: Vec<f64>,
}

/// On each of [`Rows::EACH`]. `priors` has each parameter's start and shrinkage. That of the columns' weights is raised
/// for as long as what is fitted on either half does better for it on the other.
fn minimise(
    panel: &Panel<'_>,
    slopes: &Slopes,
    mut priors: Vec<(f32, f32)>,
    sites: &mut Sites<'_>,
) -> Result<[Minimum; 3], JobError> {
    let mut best = descend(panel, slopes, &priors, sites)?;
    let column_weights = slopes.split(&best[0].point, panel.prior.len()).0.weights.len();
    if column_weights == 0 {
        return Ok(best);
    }
    let mut lowest = loss_across_halves(panel, slopes, &best, sites)?;
    for _ in 0..MOST_TIGHTENINGS {
        priors[..column_weights].iter_mut().for_each(|(_, shrinkage)| *shrinkage *= 10.0);
        let tighter = descend(panel, slopes, &priors, sites)?;
        let loss = loss_across_halves(panel, slopes, &tighter, sites)?;
        if loss >= lowest {
            break;
        }
        (best, lowest) = (tighter, loss);
    }
    Ok(best)
}

fn loss_across_halves(
    panel: &Panel<'_>,
    slopes: &Slopes,
    [first, second, _]: &[Minimum; 3],
    sites: &mut Sites<'_>,
) -> Result<f64, JobError> {
    let points = vec![(Rows::Half(1), first.point.clone()), (Rows::Half(0), second.point.clone())];
    Ok(sums_at(panel, slopes, points, sites)?.into_iter().step_by(slopes.length(panel.prior.len())).sum())
}

fn sums_at(
    panel: &Panel<'_>,
    slopes: &Slopes,
    points: Vec<(Rows, Vec<f32>)>,
    sites: &mut Sites<'_>,
) -> Result<Vec<f64>, JobError> {
    let answering = if slopes.view.width() == 0 { &panel.agreement.active } else { &panel.plan.summing };
    let ask = Combining::Slopes(Slopes { points, ..slopes.clone() });
    Ok(sites.sum(answering, Step::Combine(ask))?.into_iter().map(from_fixed).collect())
}

/// Runs the three fits together.
fn descend(
    panel: &Panel<'_>,
    slopes: &Slopes,
    priors: &[(f32, f32)],
    sites: &mut Sites<'_>,
) -> Result<[Minimum; 3], JobError> {
    let (length, start) = (slopes.length(panel.prior.len()), || priors.iter().map(|prior| prior.0).collect());
    let mut descents = [(); 3].map(|()| Descent {
        optimiser: Optimiser::new(start(), panel.reach.is_some()),
        scale: None,
        gates: Vec::new(),
    });
    for _ in 0..MOST_STEPS {
        let proposals = Rows::EACH.into_iter().zip(&descents);
        let points: Vec<_> =
            proposals.filter_map(|(rows, own)| Some((rows, own.optimiser.proposal()?.to_vec()))).collect();
        if points.is_empty() {
            break;
        }
        let sums = sums_at(panel, slopes, points, sites)?;
        let live = descents.iter_mut().filter(|descent| descent.optimiser.proposal().is_some());
        live.zip(sums.chunks(length)).for_each(|(descent, sums)| descent.absorb(sums, priors));
    }
    Ok(descents.map(|Descent { optimiser, gates, .. }| Minimum { point: optimiser.point().to_vec(), gates }))
}

impl Descent {
    fn absorb(&mut self, sums: &[f64], priors: &[(f32, f32)]) {
        let Some(point) = self.optimiser.proposal().map(<[f32]>::to_vec) else { return };
        let (mut loss, scale) = (sums[0], *self.scale.get_or_insert(sums[0].max(1.0)));
        let mut gradient = Vec::with_capacity(point.len());
        for ((slope, value), (start, shrinkage)) in sums[1..].iter().zip(&point).zip(priors) {
            let pull = f64::from(shrinkage * (value - start));
            loss += pull * f64::from(value - start) / 2.0;
            gradient.push(((slope + pull) / scale) as f32);
        }
        self.optimiser.absorb(loss / scale, gradient, TOLERANCE);
        if matches!(self.optimiser, Optimiser::Noisy { .. }) || self.optimiser.point() == point {
            self.gates = sums[1 + point.len()..].to_vec();
        }
    }
}
