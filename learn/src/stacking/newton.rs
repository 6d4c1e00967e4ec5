//! Fits one set of stack weights, and prunes the members that do not pay their way.

use super::quadratic::Quadratic;
use super::{Derivatives, Weights};

const MOST_STEPS: u32 = 25;
/// Noisy losses cannot say when to stop. So a guarded job prunes after this many steps, and then takes as many more.
const NOISY_STEPS: u32 = 6;
/// The penalties in nats are half of these, times the square of a weight's distance from its prior and from the mean
/// of its family. Sites' versions of one learner are alike more often than not, and few rows cannot tell them apart.
const PRIOR_SHRINKAGE: f64 = 30.0;
const FAMILY_SHRINKAGE: f64 = 1500.0;
/// In nats. A member that saves less is pruned, however cheap it is.
const LEAST_GAIN: f64 = 0.2;
/// Keeps the bias of a class with no held-out row finite.
const BIAS_SHRINKAGE: f64 = 0.5;

/// What is known before any weights are fitted.
pub struct Aim {
    /// Each candidate's weight shrinks towards this.
    pub prior_weights: Vec<f64>,
    pub prior_bias: Vec<f32>,
    /// Each candidate's learner.
    pub families: Vec<&'static str>,
    /// The share of the loss that each candidate must save to be worth scoring.
    pub prices: Vec<f64>,
}

struct Evaluated {
    weights: Weights,
    loss: f64,
    /// The loss with the penalties.
    objective: f64,
}

pub struct Newton<'a> {
    aim: &'a Aim,
    /// Each candidate's loss alone on these rows.
    losses_alone: Vec<f64>,
    best: Option<Evaluated>,
    proposal: Option<Weights>,
    is_pruned: bool,
    is_noisy: bool,
    steps: u32,
}

impl<'a> Newton<'a> {
    pub fn new(aim: &'a Aim, losses_alone: Vec<f64>) -> Self {
        let candidates = (0..aim.prior_weights.len() as u32).map(|candidate| (candidate, 0.0)).collect();
        let proposal = Some(Weights { candidates, bias: aim.prior_bias.clone() });
        Self { aim, losses_alone, best: None, proposal, is_pruned: false, is_noisy: false, steps: 0 }
    }

    /// The weights whose derivatives are wanted next, or `None` when fitting is over.
    pub fn proposal(&self) -> Option<&Weights> {
        self.proposal.as_ref()
    }

    pub fn absorb(&mut self, derivatives: &Derivatives) {
        let Some(weights) = self.proposal.take() else { return };
        self.is_noisy = derivatives.noise > 0.0;
        self.steps += 1;
        if self.steps == 1 {
            self.proposal = Some(self.screen(weights, derivatives));
            return;
        }
        let (quadratic, evaluated) = self.expand(weights, derivatives);
        if self.is_noisy {
            return self.take_noisy_step(&quadratic, evaluated);
        }
        let proposal = match &self.best {
            Some(best)
                if best.weights.parameters() == evaluated.weights.parameters()
                    && evaluated.objective > best.objective + 1e-3 =>
            {
                Some(with_values(
                    &best.weights,
                    values(&best.weights).zip(values(&evaluated.weights)).map(|(a, b)| a.midpoint(b)),
                ))
            }
            _ => {
                let proposal = self.step(&quadratic, &evaluated);
                self.best = Some(evaluated);
                proposal
            }
        };
        self.proposal = proposal.filter(|_| self.steps < MOST_STEPS);
    }

    /// The last steps grow shorter, which averages their noise.
    fn take_noisy_step(&mut self, quadratic: &Quadratic, at: Evaluated) {
        let next = quadratic.minimum(&vec![true; quadratic.weights]).and_then(|minimum| {
            if self.steps == NOISY_STEPS {
                return self.prune(quadratic, &at, minimum);
            }
            let share = (2.0 / f64::from(self.steps.saturating_sub(NOISY_STEPS) + 1)).min(0.7);
            Some(with_values(
                &at.weights,
                values(&at.weights).zip(minimum).map(|(from, to)| from + share * (to - from)),
            ))
        });
        let weights = next.unwrap_or(at.weights);
        self.proposal = Some(weights.clone()).filter(|_| self.steps < 2 * NOISY_STEPS);
        self.best = Some(Evaluated { weights, ..at });
    }

    /// Given the derivatives at no weights, drops the candidates whose evidence follows the labels no better than
    /// chance, by two standard errors. Their family would otherwise lend them weight. A rule learned from noise may
    /// pass that by luck, so one that does harm by itself must also follow them a third as well as the best of its kin.
    fn screen(&self, mut weights: Weights, derivatives: &Derivatives) -> Weights {
        let Derivatives { loss, gradient, hessian, noise } = derivatives;
        let best = self.best_alone().map(|(candidate, _)| candidate);
        let standard_errors =
            |index: usize| -gradient[index] / (hessian[index][index] + noise * noise).sqrt().max(1e-9);
        let families = &self.aim.families;
        weights.candidates.retain_mut(|(candidate, weight)| {
            let index = *candidate as usize;
            *weight = self.aim.prior_weights[index] as f32;
            let kin = (0..families.len()).filter(|&other| families[other] == families[index]);
            let does_harm = self.losses_alone[index] > *loss;
            let of_kin = if does_harm { kin.map(standard_errors).fold(0.0, f64::max) / 3.0 } else { 0.0 };
            standard_errors(index) > of_kin.max(2.0) || Some(index) == best
        });
        weights
    }

    fn best_alone(&self) -> Option<(usize, f64)> {
        self.losses_alone.iter().copied().enumerate().min_by(|a, b| a.1.total_cmp(&b.1))
    }

    fn expand(&self, weights: Weights, derivatives: &Derivatives) -> (Quadratic, Evaluated) {
        let Derivatives { loss, ref gradient, ref hessian, .. } = *derivatives;
        let weight_priors = weights
            .candidates
            .iter()
            .map(|&(candidate, _)| (self.aim.prior_weights[candidate as usize], PRIOR_SHRINKAGE));
        let priors = weight_priors.chain(self.aim.prior_bias.iter().map(|&bias| (bias.into(), BIAS_SHRINKAGE)));
        let point: Vec<f64> = values(&weights).collect();
        let mut quadratic = Quadratic { hessian: Vec::new(), pull: Vec::new(), weights: weights.candidates.len() };
        let family = |&(candidate, _): &(u32, f32)| self.aim.families[candidate as usize];
        let families: Vec<&str> = weights.candidates.iter().map(family).collect();
        let mut objective = loss;
        for (row, (prior, shrinkage)) in priors.enumerate() {
            let mut curvatures = hessian[row].clone();
            // The sums were taken in single precision, whose rounding could leave the matrix just short of definite.
            curvatures[row] = curvatures[row] * (1.0 + 1e-5) + shrinkage;
            let mut slope = gradient[row] + shrinkage * (point[row] - prior);
            if let Some(family) = families.get(row) {
                let kin: Vec<usize> = (0..families.len()).filter(|&other| families[other] == *family).collect();
                let offset = point[row] - kin.iter().map(|&other| point[other]).sum::<f64>() / kin.len() as f64;
                curvatures[row] += FAMILY_SHRINKAGE;
                kin.iter().for_each(|&other| curvatures[other] -= FAMILY_SHRINKAGE / kin.len() as f64);
                slope += FAMILY_SHRINKAGE * offset;
                objective += FAMILY_SHRINKAGE * offset * offset / 2.0;
            }
            quadratic.pull.push(curvatures.iter().zip(&point).map(|(h, x)| h * x).sum::<f64>() - slope);
            quadratic.hessian.push(curvatures);
            objective += shrinkage * (point[row] - prior).powi(2) / 2.0;
        }
        (quadratic, Evaluated { weights, loss, objective })
    }

    fn step(&mut self, quadratic: &Quadratic, at: &Evaluated) -> Option<Weights> {
        let minimum = quadratic.minimum(&vec![true; quadratic.weights])?;
        let step: Vec<f64> = minimum.iter().zip(values(&at.weights)).map(|(to, from)| to - from).collect();
        let bend = |(row, own): (&Vec<f64>, &f64)| own * row.iter().zip(&step).map(|(h, x)| h * x).sum::<f64>();
        let promise = quadratic.hessian.iter().zip(&step).map(bend).sum::<f64>() / 2.0;
        if self.is_pruned {
            return (promise > 0.01 + 1e-6 * at.loss).then(|| with_values(&at.weights, minimum));
        }
        if promise > 0.5 + 1e-3 * at.loss {
            return Some(with_values(&at.weights, minimum));
        }
        self.prune(quadratic, at, minimum)
    }

    fn prune(&mut self, quadratic: &Quadratic, at: &Evaluated, mut minimum: Vec<f64>) -> Option<Weights> {
        self.is_pruned = true;
        let mut allowed = vec![true; quadratic.weights];
        let price = |index: usize| LEAST_GAIN + at.loss * self.aim.prices[at.weights.candidates[index].0 as usize];
        loop {
            let worth = quadratic.gains(&minimum)?.into_iter().map(|(index, gain)| (index, gain / price(index)));
            let Some((index, _)) = worth.filter(|(_, worth)| *worth < 1.0).min_by(|a, b| a.1.total_cmp(&b.1)) else {
                break;
            };
            allowed[index] = false;
            minimum = quadratic.minimum(&allowed)?;
        }
        let mut pruned = with_values(&at.weights, minimum);
        pruned.candidates.retain(|&(_, weight)| weight > 0.0);
        Some(pruned)
    }

    /// Never worse than the best candidate alone, where losses are exact enough to tell.
    pub fn finish(self) -> Weights {
        let alone = self.best_alone();
        match (self.best, alone) {
            (Some(best), Some((_, loss))) if self.is_noisy || best.loss <= loss => best.weights,
            (_, alone) => Weights::alone(alone.map_or(0, |(candidate, _)| candidate), &self.aim.prior_bias),
        }
    }
}

fn values(weights: &Weights) -> impl Iterator<Item = f64> {
    weights.candidates.iter().map(|(_, weight)| weight).chain(&weights.bias).map(|&value| value.into())
}

fn with_values(like: &Weights, values: impl IntoIterator<Item = f64>) -> Weights {
    let mut values = values.into_iter().map(|value| value as f32);
    let candidates =
        like.candidates.iter().zip(&mut values).map(|(&(candidate, _), weight)| (candidate, weight.max(0.0)));
    Weights { candidates: candidates.collect(), bias: values.collect() }
}
