//! A Gaussian basis network: a mixture of Gaussians with diagonal covariances, fitted by EM.

use jam_learn::points::k_means;
use jam_model::points::Points;
use serde::{Deserialize, Serialize};

const ROUNDS: usize = 30;
/// Of standardised features. The greatest surprise takes few values, and a narrower basis would shrink onto one of them.
const LEAST_VARIANCE: f64 = 0.05;

#[derive(Serialize, Deserialize)]
struct Basis {
    /// The logarithm of its weighted density at its centre.
    log_peak: f64,
    /// The mean and variance of each feature.
    moments: Vec<(f64, f64)>,
}

impl Basis {
    /// `None` if hardly a point belongs to it.
    fn fit(points: &Points, memberships: impl Iterator<Item = f64> + Clone) -> Option<Self> {
        let total = Some(memberships.clone().sum::<f64>()).filter(|&total| total > 1e-6)?;
        let mean_of = |value: &dyn Fn(&[f32]) -> f64| {
            points.iter().zip(memberships.clone()).map(|(point, share)| share * value(point)).sum::<f64>() / total
        };
        let moments = |place: usize| {
            let mean = mean_of(&|point| point[place].into());
            (mean, mean_of(&|point| (f64::from(point[place]) - mean).powi(2)).max(LEAST_VARIANCE))
        };
        let moments: Vec<(f64, f64)> = (0..points.width).map(moments).collect();
        let log_volume: f64 = moments.iter().map(|(_, variance)| 0.5 * (std::f64::consts::TAU * variance).ln()).sum();
        Some(Self { log_peak: (total / points.rows() as f64).ln() - log_volume, moments })
    }

    fn log_density(&self, point: &[f32]) -> f64 {
        let squares = point
            .iter()
            .zip(&self.moments)
            .map(|(&value, (mean, variance))| (f64::from(value) - mean).powi(2) / variance);
        self.log_peak - 0.5 * squares.sum::<f64>()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Mixture(Vec<Basis>);

impl Mixture {
    pub fn fit(points: &Points, size: usize, seed: u64) -> Self {
        let members = k_means(points, size, seed).members;
        let around = |cluster: u32| Basis::fit(points, members.iter().map(move |&member| f64::from(member == cluster)));
        let mut mixture = Self((0..size as u32).filter_map(around).collect());
        for _ in 0..ROUNDS {
            let novelties: Vec<f64> = points.iter().map(|point| mixture.novelty(point)).collect();
            let refit = |basis: &Basis| {
                let shares =
                    points.iter().zip(&novelties).map(|(point, novelty)| (basis.log_density(point) + novelty).exp());
                Basis::fit(points, shares.collect::<Vec<f64>>().iter().copied())
            };
            mixture = Self(mixture.0.iter().filter_map(refit).collect());
        }
        mixture
    }

    /// −ln of the density.
    pub fn novelty(&self, point: &[f32]) -> f64 {
        let log_densities = || self.0.iter().map(|basis| basis.log_density(point));
        let highest = log_densities().fold(f64::MIN, f64::max);
        -highest - log_densities().map(|log_density| (log_density - highest).exp()).sum::<f64>().ln()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each clump has variance 1, so the density at its centre is its weight over √(2π).
    #[test]
    fn two_far_clumps_get_their_own_weights_and_moments() {
        let values = vec![-1.0, 1.0, -1.0, 1.0, -1.0, 1.0, 99.0, 101.0];
        let mixture = Mixture::fit(&Points { width: 1, values }, 2, 0);
        let densities =
            [0.0, 100.0, 2.0].map(|value| (-mixture.novelty(&[value])).exp() * std::f64::consts::TAU.sqrt());
        let expected = [0.75, 0.25, 0.75 * (-2f64).exp()];
        assert!(
            densities.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < 1e-9),
            "{densities:?}"
        );
    }
}
