//! The detectors that fit one Gaussian.

use std::f64::consts::TAU;

use jam_model::detect::{Ensemble, Form, Lens};
use jam_model::points::Points;
use rayon::prelude::*;
use smartcore::linalg::basic::arrays::Array;
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::linalg::traits::cholesky::CholeskyDecomposable;

use super::columns::by_dimension;
use super::{Fitting, bare_part, sum_of};
use crate::points::{extremes, standards};

pub(super) const MOST_DIMENSIONS: usize = 1000;

struct Gaussian {
    /// Through it the covariance is the identity.
    whitening: Lens,
    log_determinant: f64,
    /// What was added to each variance, since one-hots and repeated columns make the covariance singular.
    ridge: f64,
}

impl Gaussian {
    fn of(points: &Points) -> Self {
        let width = points.width;
        let origin: Vec<f32> = standards(points).iter().map(|standard| standard.mean).collect();
        let covariances = |first: usize| {
            let mut sums = vec![0.0; width];
            for point in points.iter() {
                let own = f64::from(point[first] - origin[first]) / points.rows() as f64;
                let offsets = point.iter().zip(&origin).map(|(value, mean)| f64::from(value - mean));
                sums.iter_mut().zip(offsets).for_each(|(sum, offset)| *sum += own * offset);
            }
            sums
        };
        let mut entries: Vec<f64> = (0..width).into_par_iter().flat_map_iter(covariances).collect();
        let ridge = 1e-6 * (entries.iter().step_by(width + 1).sum::<f64>() / width as f64).max(1e-3);
        entries.iter_mut().step_by(width + 1).for_each(|variance| *variance += ridge);
        let covariance = DenseMatrix::new(width, width, entries, false).expect("it is square");
        let lower = covariance.cholesky_mut().expect("the ridge makes it positive definite").L();

        let mut inverse: Vec<Vec<f64>> = Vec::with_capacity(width);
        for row in 0..width {
            let mut entries = vec![0.0; width];
            entries[row] = 1.0;
            for (column, earlier) in inverse.iter().enumerate() {
                add_times(&mut entries[..=column], -lower.get((row, column)), earlier);
            }
            inverse.push(entries.iter().map(|entry| entry / lower.get((row, row))).collect());
        }
        let directions = Points { width, values: inverse.iter().flatten().map(|&entry| entry as f32).collect() };
        let log_determinant = (0..width).map(|row| 2.0 * lower.get((row, row)).ln()).sum();
        Self { whitening: Lens::Projected { origin, directions }, log_determinant, ridge }
    }
}

fn add_times(sums: &mut [f64], factor: f64, numbers: &[f64]) {
    sums.iter_mut().zip(numbers).for_each(|(sum, number)| *sum += factor * number);
}

/// A covariance costs the square of the width for each row.
fn affordable_sample(fitting: &Fitting<'_>) -> Points {
    fitting.sample(5_000_000_000 / fitting.points.width.pow(2), "gaussian", 0)
}

pub(super) fn mahalanobis(fitting: &Fitting<'_>) -> Ensemble {
    let Gaussian { whitening, .. } = Gaussian::of(&affordable_sample(fitting));
    sum_of(vec![bare_part(whitening, fitting.points.width, Form::Squares { factor: 1.0, offset: 0.0 })])
}

/// After Eskin (2000). Rows are a mixture of a Gaussian and a uniform part over their bounding box, and score
/// ln (λ P_uniform) − ln ((1 − λ) P_Gaussian), under the Gaussian of the rows that stay in it.
pub(super) fn likelihood(fitting: &Fitting<'_>) -> Ensemble {
    let (points, share) = (affordable_sample(fitting), fitting.setting("share").unwrap_or(0.05));
    let of_all = Gaussian::of(&points);
    // In a constant dimension the two parts are equally dense, so it favours neither.
    let log_side = |numbers: Vec<f32>| {
        let (low, high) = extremes(numbers);
        f64::from(high - low).max((TAU * of_all.ridge).sqrt()).ln()
    };
    let log_odds = (share / (1.0 - share)).ln() - by_dimension(&points, log_side).iter().sum::<f64>();
    let staying = stayers(&of_all.whitening.show_points(&points), of_all.log_determinant, log_odds);
    let Gaussian { whitening, log_determinant, .. } = Gaussian::of(&points.select(&staying));
    let offset = log_odds + (log_determinant + points.width as f64 * TAU.ln()) / 2.0;
    sum_of(vec![bare_part(whitening, points.width, Form::Squares { factor: 0.5, offset: offset as f32 })])
}

/// Tries each whitened point in turn, least likely first, and moves it out of the Gaussian if the likelihood of all
/// the points rises. `log_odds` is what a point gains in the uniform part, before its density in the Gaussian.
fn stayers(points: &Points, mut log_determinant: f64, log_odds: f64) -> Vec<u32> {
    let (width, mut count) = (points.width, points.rows() as f64);
    let lengths: Vec<f32> = points.iter().map(|point| point.iter().map(|value| value * value).sum()).collect();
    let mut order: Vec<u32> = (0..points.rows() as u32).collect();
    order.sort_by(|&a, &b| lengths[b as usize].total_cmp(&lengths[a as usize]));
    let log_likelihood =
        |count: f64, log_determinant: f64| -count / 2.0 * (log_determinant + width as f64 * (TAU.ln() + 1.0));
    let (mut mean, mut inverse_scatter) = (vec![0.0; width], vec![vec![0.0; width]; width]);
    inverse_scatter.iter_mut().enumerate().for_each(|(row, entries)| entries[row] = 1.0 / count);
    order.retain(|&row| {
        let offset: Vec<f64> =
            points.row(row as usize).iter().zip(&mean).map(|(&x, mean)| f64::from(x) - mean).collect();
        let mut pull = vec![0.0; width];
        inverse_scatter.iter().zip(&offset).for_each(|(entries, &offset)| add_times(&mut pull, offset, entries));
        let growth = count / (count - 1.0);
        // The scatter's determinant without this point, over that with it.
        let left = (1.0 - growth * offset.iter().zip(&pull).map(|(a, b)| a * b).sum::<f64>()).max(1e-6);
        let without = log_determinant + left.ln() + width as f64 * growth.ln();
        let rise = log_odds + log_likelihood(count - 1.0, without) - log_likelihood(count, log_determinant);
        if rise <= 0.0 || count <= width as f64 + 2.0 {
            return true;
        }
        // Sherman and Morrison's update.
        inverse_scatter.iter_mut().zip(&pull).for_each(|(entries, own)| add_times(entries, growth / left * own, &pull));
        (count, log_determinant) = (count - 1.0, without);
        add_times(&mut mean, -1.0 / count, &offset);
        false
    });
    order
}
